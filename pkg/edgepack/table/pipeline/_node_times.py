"""Puts a node type's times in index order, as cuda/table/edge_times.h stores them."""

from typing import NamedTuple

import numpy as np

from edgepack._errors import InputError
from edgepack.table._columns import time_codes
from edgepack.table._edges import Ids, Indices, Words
from edgepack.table._format import NodeTimes
from edgepack.table.pipeline._keys import KeySet, inputs_changed_error
from edgepack.table.pipeline._scratch import Scratch


class GivenNodeTimes(NamedTuple):
    """Checked vectors on the host. ``name`` is that of the argument, for errors."""

    name: str
    keys: Ids
    times: Ids


def check_one_time_each(given: GivenNodeTimes, indices: Indices) -> None:
    ordered = np.sort(indices)
    if (repeats := ordered[1:] == ordered[:-1]).any():
        first, second = np.flatnonzero(indices == ordered[repeats.argmax()])[:2]
        raise InputError(f"{given.name} has the key {given.keys[first]} at {first} and {second}; a node has one time")


def stored_node_times(given: GivenNodeTimes, nodes: KeySet, scratch: Scratch) -> tuple[NodeTimes, Words]:
    """The description, and a number for each node. The numbers order as the times do, with the timeless first."""
    indices = nodes.ranker.ranks(given.keys)
    if (indices >= nodes.size).any():
        raise inputs_changed_error()
    check_one_time_each(given, indices)

    codes, gaps = time_codes(given.times), len(indices) < nodes.size
    floor = codes.min() if len(codes) else np.uint64(0)
    step = max(np.gcd.reduce(codes - floor), np.uint64(1))
    steps = (codes - floor) // step
    if gaps and (steps == 2**64 - 1).any():
        raise InputError(f"{given.name} spans all 64 bits, which leaves none to mark the nodes that have no time")
    stored = scratch.array(nodes.size, np.uint64)
    stored[indices] = steps + np.uint64(gaps)
    return NodeTimes(str(given.times.dtype), int(floor), int(step), gaps), stored
