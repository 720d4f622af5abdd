"""Reads a relation's edges back from a table, on whichever device holds it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgepack._arguments import integer
from edgepack._errors import InputError
from edgepack.memory.arrays._array import Array
from edgepack.table import _edge_ops
from edgepack.table._format import Relation
from edgepack.table._image import GraphImage

_ROWS_AT_ONCE = 2**15  # So few take little of the graph's reservation.


@dataclass(frozen=True, eq=False)
class EdgeList:
    """What ``graph.edges()`` returns: arrays on the table's device, with an item for each edge.

    Attributes
    ----------
    src, dst : Array
        The keys of each edge's ends, as it was given.
    weights : Array or None
        As float64.
    times : Array or None
        As int64, uint64, float64 or ``datetime64``. DLPack exports dates as their integers.
    edge_ids : Array or None
        As int64.

    Examples
    --------
    >>> edges = ep.GraphTable.from_edges([7, 5], [8, 9], weights=[0.5, 2]).edges()
    >>> len(edges), edges.src.tolist(), edges.weights.tolist(), edges.times
    (2, [5, 7], [2.0, 0.5], None)
    """

    src: Array
    dst: Array
    weights: Array | None
    times: Array | None
    edge_ids: Array | None

    def __len__(self) -> int:
        return len(self.src)


def list_edges(image: GraphImage, number: int, start: int, stop: int | None, stream: object) -> EdgeList:
    relation, node_types = image.header.relations[number], image.header.node_types
    rows = row_range(image, number, start, stop)
    keys = {"row_keys": node_types[relation.rows].key_dtype, "neighbor_keys": node_types[relation.targets].key_dtype}
    dtypes = keys | attribute_types(relation)
    found = image.query(_edge_ops.edges, stream, number, rows, dtypes)
    ends = [found["row_keys"], found["neighbor_keys"]]
    src, dst = ends[::-1] if relation.direction == "in" else ends
    return EdgeList(src, dst, found.get("weights"), found.get("times"), found.get("ids"))


def row_range(image: GraphImage, number: int, start: int, stop: int | None) -> range:
    """The indices ``[start:stop]`` of the nodes whose lists the relation stores."""
    everyone = range(image.header.node_types[image.header.relations[number].rows].size)
    return everyone[integer(start, "start") : None if stop is None else integer(stop, "stop")]


def check_readable_weights(relation: Relation) -> None:
    if relation.weights and not relation.weights.scaled:
        raise InputError(
            "the table was first saved in format version 1, which kept only the proportions among a node's weights, so "
            "the weights cannot be read back; build it again from its source"
        )


def attribute_types(relation: Relation) -> dict[str, str]:
    """What can be read of its edges beside their ends. It refuses a relation of which that is not everything."""
    check_readable_weights(relation)
    dtypes = {
        "weights": relation.weights and "float64",
        "times": relation.has_own_times and relation.time_dtype,
        "ids": relation.edge_ids and "int64",
    }
    return {name: dtype for name, dtype in dtypes.items() if isinstance(dtype, str)}


def row_degrees(image: GraphImage, number: int) -> NDArray[np.uint32]:
    """The length of each of the relation's lists, by index."""
    degrees = np.empty(image.header.node_types[image.header.relations[number].rows].size, np.uint32)
    for start in range(0, len(degrees), _ROWS_AT_ONCE):
        stop = min(start + _ROWS_AT_ONCE, len(degrees))
        degrees[start:stop] = image.query(_edge_ops.degrees, None, number, range(start, stop)).numpy()
    return degrees
