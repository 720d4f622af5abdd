"""Which rows of other ranks are most worth keeping: those of the nodes with the most edges, at either end."""

import numpy as np
from numpy.typing import NDArray

from edgepack.partition._part import channel_of
from edgepack.table._stored import StoredGraph, image_of


def edge_counts(graph: StoredGraph, node_type: int) -> NDArray[np.uint32]:
    """For each node of that type, on the host. On a partitioned graph it is collective."""
    counts = image_of(graph).host_edge_counts(node_type)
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
    others = np.delete(counts, slice(own.start, own.stop))
    if not (wanted := min(wanted, len(others))):
        return np.empty(0, np.uint32)
    least = np.partition(others, -wanted)[-wanted]
    above = np.flatnonzero(others > least)
    places = np.sort(np.concatenate([above, np.flatnonzero(others == least)[: wanted - len(above)]]))
    return np.array(places + len(own) * (places >= own.start), np.uint32)
