"""What samplers return."""

from dataclasses import dataclass
from typing import Any

from edgepack.memory.arrays._array import Array, columns
from edgepack.sampling._blocks import LayerBlock, blocks_of
from edgepack.sampling._random_seed import RandomSeed
from edgepack.table._format import EdgeType
from edgepack.table._schema import HasSchema, Schema


class _Sampled(HasSchema):
    __slots__ = ()
    nodes_per_hop: Any
    edges_per_hop: Any
    random_seed: RandomSeed
    _revisit: bool

    def blocks(self) -> list[LayerBlock]:
        """A ``LayerBlock`` for each hop, outermost first, as DGL has them. It needs ``revisit=True``.

        Examples
        --------
        >>> graph = ep.GraphTable.from_edges([20, 30], [10, 20], direction="in")
        >>> batch = ep.NeighborSampler(graph, [5, 5], revisit=True).sample([10])
        >>> [(block.num_src, block.num_dst, block.edge_index.tolist()) for block in batch.blocks()]
        [(3, 2, [[1, 2], [0, 1]]), (2, 1, [[1], [0]])]
        """
        return blocks_of(self, self._revisit, columns)

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}(nodes_per_hop={self.nodes_per_hop}, edges_per_hop={self.edges_per_hop}, "
            f"random_seed={self.random_seed})"
        )


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Batch(_Sampled):
    """A sampled subgraph. A *position* is a place in ``nodes``.

    Attributes
    ----------
    nodes : Array
        Keys: the seeds as they were given, then new nodes in order of first appearance.
    indices : Array
        The index of each of ``nodes``, or -1 for an unknown seed.
    seed_index : Array or None
        In a disjoint batch, for each node the position of its seed.
    nodes_per_hop : list of int
        The number of seeds, then of each hop's new nodes.
    edge_index : Array
        Of shape ``(2, edges)``, with the rows ``neighbor`` and ``center``. Grouped by hop, then by centre.
    neighbor, center : Array
        For each edge, the position of the sampled node, and of the node that it was sampled for.
    edge_ids : Array or None
        If the table keeps them, each edge's row in the input, as int64.
    edge_times, edge_weights : Array or None
        With ``edge_values=True``, whichever of them the table has, in the types of ``graph.edges()``. An edge without a
        time has its neighbour's; if that has none, the earliest value of the type, which for dates is NaT.
    edges_per_hop : list of int
    random_seed : int or tuple of int
        Passing this to ``sample`` repeats the batch.
    """

    nodes: Array
    indices: Array
    seed_index: Array | None
    nodes_per_hop: list[int]
    edge_index: Array
    neighbor: Array
    center: Array
    edge_ids: Array | None
    edge_times: Array | None
    edge_weights: Array | None
    edges_per_hop: list[int]
    random_seed: RandomSeed
    _schema: Schema
    _revisit: bool


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class TypedBatch(_Sampled):
    """A ``Batch`` of a ``TypedGraph``: each field is a mapping, by node type or by edge type.

    Every type is present, if only with no entries; but ``edge_ids``, ``edge_times`` and ``edge_weights`` have only the
    relations that keep them. ``seed_index`` counts the seeds of all types together, in the graph's order of types.

    Attributes
    ----------
    nodes, indices, seed_index, nodes_per_hop : dict
        By node type.
    edge_index, neighbor, center, edge_ids, edge_times, edge_weights, edges_per_hop : dict
        By edge type. Each end's position is among the nodes of its own type. Row 0 of ``edge_index`` has the
        neighbours and row 1 the centres, so only with ``direction="in"`` is row 0 of the source type, as PyG expects.
    random_seed : int or tuple of int
    """

    nodes: dict[str, Array]
    indices: dict[str, Array]
    seed_index: dict[str, Array] | None
    nodes_per_hop: dict[str, list[int]]
    edge_index: dict[EdgeType, Array]
    neighbor: dict[EdgeType, Array]
    center: dict[EdgeType, Array]
    edge_ids: dict[EdgeType, Array] | None
    edge_times: dict[EdgeType, Array] | None
    edge_weights: dict[EdgeType, Array] | None
    edges_per_hop: dict[EdgeType, list[int]]
    random_seed: RandomSeed
    _schema: Schema
    _revisit: bool


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class LinkBatch(Batch):
    """A ``Batch`` whose seeds are the distinct ends of links and of their negatives.

    In a disjoint batch every end is a seed of its own: sources, destinations, then the entries of ``neg_index``.

    Attributes
    ----------
    src_index, dst_index : Array
        The position of each link's ends.
    neg_index : Array or None
        Positions too. Binary: shape ``(2, links * k)``, sources and destinations, ``k`` for each link in turn.
        Triplet: shape ``(links, k)``, destinations.
    """

    src_index: Array
    dst_index: Array
    neg_index: Array | None


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class TypedLinkBatch(TypedBatch):
    """A ``TypedBatch`` with the fields of a ``LinkBatch``. Each end's position is among its own type's nodes.

    ``seed_index`` counts ends: sources, destinations, then the entries of ``neg_index``.

    Attributes
    ----------
    src_index, dst_index, neg_index : Array
        As in a ``LinkBatch``.
    """

    src_index: Array
    dst_index: Array
    neg_index: Array | None
