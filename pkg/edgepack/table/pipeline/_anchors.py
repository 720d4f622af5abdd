"""Finds where each node's edges start in an input that is grouped by one end. Ids are then counted from there."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from edgepack.table._edges import Ids, Words
from edgepack.table.pipeline._context import BuildContext
from edgepack.table.pipeline._keys import KeySet, inputs_changed_error
from edgepack.table.pipeline._records import Edges
from edgepack.table.pipeline._vectors import Vector, pieces

# An input counts as grouped unless more than this share of its edges have another node than the edge before.
_MOST_CHANGES = 0.75


def find_anchors(edges: Edges[Vector], targets: KeySet, context: BuildContext) -> Words | None:
    """The id of each neighbour's first edge, by index; or None if the input is not grouped so that those would help."""
    if not edges.edge_ids or targets.size > len(edges.src):
        return None
    ends = {"in": [edges.src], "out": [edges.dst], "both": [edges.src, edges.dst]}[edges.direction]
    changes = [sum(int(np.count_nonzero(starts)) for _, starts in _group_starts(end, context)) for end in ends]
    if min(changes) > _MOST_CHANGES * len(edges.src):
        return None

    anchors, at = context.scratch.array(targets.size, np.uint64), 0  # Until the end, it holds one more than each id.
    for keys, starts in _group_starts(ends[changes.index(min(changes))], context):
        places = np.flatnonzero(starts)
        indices, firsts = np.unique(targets.ranker.ranks(keys[places]), return_index=True)
        if len(indices) and indices[-1] >= targets.size:
            raise inputs_changed_error()
        new = anchors[indices] == 0
        anchors[indices[new]] = at + places[firsts[new]] + 1
        at += len(keys)
    fill_gaps(anchors, context.piece_size)
    return anchors


def _group_starts(end: Vector, context: BuildContext) -> Iterator[tuple[Ids, NDArray[np.bool_]]]:
    """Yields each piece of ``end``, and where in it a key differs from the one before."""
    last = None
    for keys in pieces(end, context.piece_size):
        yield keys, np.concatenate([[last is None or keys[0] != last], keys[1:] != keys[:-1]])
        last = keys[-1]


def fill_gaps(anchors: Words, at_once: int) -> None:
    """Takes one more than each anchor, or 0 for a node without an edge, and leaves the anchors.

    Such a node takes the anchor of the node before it, which keeps their group narrow.
    """
    last = np.uint64(1)
    for piece in pieces(anchors, at_once):
        given = np.concatenate([[last], piece[piece != 0]])
        piece[:], last = given[np.cumsum(piece != 0)] - np.uint64(1), given[-1]


def anchored_ids(pairs: Words, ids: Words, anchors: Words, mirrored: bool) -> Words:
    """What cuda/table/edge_ids.h stores for each edge. Of a mirrored edge's two ends, the nearer anchor is taken."""
    from_neighbor: Words = ids - anchors[pairs.view(np.uint32)[::2]]
    if not mirrored:
        return from_neighbor
    from_row, one = ids - anchors[pairs.view(np.uint32)[1::2]], np.uint64(1)
    stored: Words = np.minimum(from_row, from_neighbor) << one | (from_neighbor < from_row)
    return stored
