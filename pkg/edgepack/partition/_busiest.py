"""Which rows of other ranks are most worth keeping: those of the nodes with the most edges, at either end."""

import bisect

import numpy as np
from numpy.typing import NDArray

from edgepack._errors import OutOfMemoryError
from edgepack.partition._part import channel_of
from edgepack.table._stored import StoredGraph, image_of

_AT_ONCE = 2**20


def edge_counts(graph: StoredGraph, node_type: int) -> NDArray[np.uint32]:
    """For each node of that type, on the host. On a partitioned graph it is collective."""
    try:
        counts = image_of(graph).host_edge_counts(node_type)
    except OutOfMemoryError as error:
        raise OutOfMemoryError(f"cache= must count each node's edges, which takes 4 bytes a node: {error}") from error
    if (channel := channel_of(graph)) is not None:
        channel.add_up(counts)
    return counts


def busiest(
    counts: NDArray[np.uint32], order: NDArray[np.uint32] | None, own: range, wanted: int
) -> NDArray[np.uint32]:
    """Up to ``wanted`` stored rows outside ``own``. ``order`` has each node's stored row, unless that is its index."""
    if order is not None:
        by_row = np.zeros_like(counts)
        by_row[order] = counts
        counts = by_row
    if not (wanted := min(wanted, len(counts) - len(own))):
        return np.empty(0, np.uint32)
    others = (0, counts[: own.start]), (own.stop, counts[own.stop :])

    def at_least(count: int) -> int:
        return sum(int(np.count_nonzero(part >= count)) for _, part in others)

    # Searching for the smallest count that is kept takes a pass for each of its bits, but no copy of the counts.
    least = bisect.bisect_left(range(int(counts.max()) + 1), True, key=lambda count: at_least(count) < wanted) - 1
    ties, rows = wanted - sum(int(np.count_nonzero(part > least)) for _, part in others), []
    for first, part in others:
        for start in range(0, len(part), _AT_ONCE):
            window = part[start : start + _AT_ONCE]
            tied = np.flatnonzero(window == least)[:ties]
            rows.append((first + start + np.concatenate([np.flatnonzero(window > least), tied])).astype(np.uint32))
            ties -= len(tied)
    return np.concatenate(rows)
