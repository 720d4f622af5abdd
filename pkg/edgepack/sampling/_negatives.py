"""Negatives: how to draw negative examples, for links and for skip-gram pairs."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass

import numpy as np

from edgepack._arguments import choice, flag, integer
from edgepack._errors import InputError
from edgepack.backend._encode import sum_weights
from edgepack.memory.allocator._heap import Block
from edgepack.memory.budget._pool import Pool
from edgepack.table._columns import read_weights
from edgepack.table._schema import schema_of
from edgepack.table._stored import StoredGraph

TRIES = 1024  # The most draws for one true negative. It is kTries in cuda/sampling/negatives.h.


@dataclass(frozen=True, eq=False)
class Negatives:
    """``k`` negative examples for each positive one, drawn from the graph's own nodes.

    Parameters
    ----------
    k : int
    mode : {"binary", "triplet"}
        "binary" draws both ends of each negative pair. "triplet" keeps the positive's source and draws targets.
    true : bool
        Draw no pair that is an edge of the graph, or a node with itself.
    weights : vector, or mapping from node type to vector, optional
        In index order, such as ``graph.degree(graph.keys())``. By default all nodes are equally likely.
    """

    k: int
    mode: str = "binary"
    _: KW_ONLY
    true: bool = False
    weights: object = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "k", integer(self.k, "k", 1, 2**31 - 1))
        choice(self.mode, "mode", ("binary", "triplet"))
        flag(self.true, "true")


def no_binary_negative() -> InputError:
    return InputError(
        f"no true negative was found in {TRIES} draws: nearly every pair that can be drawn is an edge. "
        "mode='triplet' finds the few that there are."
    )


def no_triplet_negative(link: int, source: int) -> InputError:
    return InputError(f"src[{link}], {source}, has an edge to every node that could be a true negative")


def upload_weights(negatives: Negatives, graph: StoredGraph, pool: Pool, owner: str) -> dict[int, Block]:
    """For each node type that has weights, by number: the running sums that cuda/ops/node_draw.h reads."""
    if negatives.weights is None:
        return {}
    given = negatives.weights if isinstance(negatives.weights, Mapping) else {None: negatives.weights}
    sums = {}
    for node_type, values in given.items():
        number, name = (
            schema_of(graph).node_type_number(node_type),
            "weights" if node_type is None else f"weights[{node_type!r}]",
        )
        weights = read_weights(values, name, schema_of(graph).node_types[number].size, "nodes")
        if not weights.any():
            raise InputError(f"{name} are all zero, so no negative can be drawn")
        sums[number] = sum_weights(np.ascontiguousarray(weights, np.float64)).view(np.uint8)
    blocks: dict[int, Block] = {}
    try:
        for number, data in sums.items():
            blocks[number] = pool.allocate(len(data), owner)
            pool.backend.write(blocks[number].address, data)
    except BaseException:
        blocks.clear()  # Otherwise a traceback would keep their memory.
        raise
    return blocks
