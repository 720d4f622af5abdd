"""A batch as DGL has it: a bipartite graph for each layer of a model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from edgepack._errors import InputError

_BY_EDGE = "edge_index", "edge_ids", "edge_times", "edge_weights"


@dataclass(frozen=True, eq=False)
class LayerBlock:
    """The edges of one layer, as ``batch.blocks()`` lists them. On a ``TypedGraph`` each field is a mapping by type.

    The layer reads the first ``num_src`` of the batch's nodes, and writes the first ``num_dst``. Its arrays are views
    of the batch's.

    Attributes
    ----------
    edge_index : Array
        Of shape ``(2, edges)``: the positions of the neighbours, which are below ``num_src``, and those of the centres,
        which are below ``num_dst``. Its two rows are apart in memory, unless it has all of the batch's edges.
    edge_ids, edge_times, edge_weights : Array or None
    num_src, num_dst : int
    """

    edge_index: Any
    edge_ids: Any
    edge_times: Any
    edge_weights: Any
    num_src: Any
    num_dst: Any


def blocks_of(batch: Any, revisit: bool, columns: Callable[[Any, int, int], Any]) -> list[LayerBlock]:
    """``columns(array, start, stop)`` is ``array[..., start:stop]``, for whichever arrays the batch has."""
    if not revisit:
        raise InputError(
            "blocks() needs a sampler with revisit=True, in which each layer has edges of its own for all its nodes. "
            "Without it, give every layer the whole edge_index, as in PyG."
        )
    typed = isinstance(batch.nodes_per_hop, Mapping)
    nodes, edges = (each if typed else {None: each} for each in (batch.nodes_per_hop, batch.edges_per_hop))

    def of_hop(arrays: Any, hop: int) -> Any:
        if arrays is None:
            return None
        found = {
            kind: columns(array, sum(edges[kind][:hop]), sum(edges[kind][: hop + 1]))
            for kind, array in (arrays if typed else {None: arrays}).items()
        }
        return found if typed else found[None]

    def nodes_before(hop: int) -> Any:
        counts = {kind: sum(per_hop[: hop + 1]) for kind, per_hop in nodes.items()}
        return counts if typed else counts[None]

    def block(hop: int) -> LayerBlock:
        by_edge = {name: of_hop(getattr(batch, name), hop) for name in _BY_EDGE}
        return LayerBlock(**by_edge, num_src=nodes_before(hop + 1), num_dst=nodes_before(hop))

    return [block(hop) for hop in reversed(range(max(map(len, nodes.values()), default=1) - 1))]
