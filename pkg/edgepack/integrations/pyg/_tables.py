"""From a Data or HeteroData to a table of its edges."""

from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.typing import SparseTensor

from edgepack._errors import InputError
from edgepack.integrations._torch_devices import current_stream
from edgepack.integrations.pyg._options import Options, one_each
from edgepack.integrations.pyg._sharing import fingerprint, shared_table
from edgepack.memory._reservation import Reservation
from edgepack.table._graph import GraphTable
from edgepack.table._stored import StoredGraph
from edgepack.table._typed import TypedGraph

_LINK_LABELS = "edge_label", "edge_label_index", "edge_label_time"  # A link loader puts its own into each batch.


def node_stores(data: Any) -> dict[Any, Any]:
    """The stores by type. The type of a ``Data``'s only store is None."""
    return dict(data.node_items()) if isinstance(data, HeteroData) else {None: data.stores[0]}


def edge_stores(data: Any) -> dict[Any, Any]:
    return dict(data.edge_items()) if isinstance(data, HeteroData) else {None: data.stores[0]}


def ends(edge_type: Any) -> tuple[Any, Any]:
    """The node types of an edge type's sources and of its destinations."""
    return (None, None) if edge_type is None else (edge_type[0], edge_type[-1])


def has_edges(store: Any) -> bool:
    return "edge_index" in store or "adj_t" in store


def _label(kind: object, attribute: str) -> str:
    return f"data.{attribute}" if kind is None else f"data[{kind!r}].{attribute}"


def edges_of(store: Any, edge_type: object) -> tuple[Tensor, Tensor]:
    """Sources and destinations, in the order of the edge attributes."""
    if "adj" in store:
        raise InputError(f"{_label(edge_type, 'adj')} is not supported; give edge_index or adj_t")
    if "adj_t" in store:
        adjacency = store["adj_t"]
        if isinstance(adjacency, SparseTensor):
            dst, src, _ = adjacency.coo()
        elif (layout := getattr(adjacency, "layout", None)) == torch.sparse_csr:
            src, dst = adjacency.col_indices(), torch.repeat_interleave(adjacency.crow_indices().diff())
        elif layout == torch.sparse_coo and adjacency.is_coalesced():
            dst, src = adjacency.indices()
        else:
            raise InputError(f"{_label(edge_type, 'adj_t')} must be a SparseTensor, or sparse CSR or coalesced COO")
        return src, dst
    edge_index = store.get("edge_index", torch.empty(2, 0, dtype=torch.int64))
    if not (isinstance(edge_index, Tensor) and edge_index.dim() == 2 and len(edge_index) == 2):
        found = tuple(edge_index.shape) if isinstance(edge_index, Tensor) else f"a {type(edge_index).__name__}"
        raise InputError(f"{_label(edge_type, 'edge_index')} must be a tensor of shape (2, edges), not {found}")
    return edge_index[0], edge_index[1]


def _vectors(stores: dict[Any, Any], name: str, sizes: dict[Any, int], unit: str) -> dict[Any, Tensor]:
    """The attribute ``name`` of each type that has it."""
    having = (kind for kind, store in stores.items() if name in store)
    found: dict[Any, Any] = {
        kind: one_each(stores[kind][name], _label(kind, name), sizes[kind], unit) for kind in having
    }
    return {kind: values.float() if values.dtype == torch.bfloat16 else values for kind, values in found.items()}


def _check_needs_no_ids(stores: dict[Any, Any], options: Options) -> None:
    """Without edge ids, no attribute of an edge can be found. Those that steer sampling, and links' labels, may go."""
    for kind, store in stores.items():
        spared = "edge_index", "adj_t", *_LINK_LABELS, options.time_attr, options.weight_attr
        lost = [name for name in store if name not in spared and has_edges(store) and store.is_edge_attr(name)]
        if (adjacency := store.get("adj_t")) is not None:
            values = adjacency.storage.value() if isinstance(adjacency, SparseTensor) else adjacency.values()
            lost += ["adj_t"] * (values is not None and bool((values != 1).any()))
        if lost:
            raise InputError(
                f"with edge_ids=False, batches cannot have the values of {_label(kind, lost[0])}; "
                "delete that attribute, or keep the ids"
            )


class Source:
    """What sampling needs of a ``Data`` or ``HeteroData``, checked."""

    def __init__(self, data: Any, options: Options) -> None:
        time_attr, weight_attr, self._edge_ids = options.time_attr, options.weight_attr, options.edge_ids
        nodes, edges = node_stores(data), edge_stores(data)
        self._typed = isinstance(data, HeteroData)
        self._direction = "in" if options.sample_direction == "forward" else "out"
        self._counts = {kind: store.num_nodes for kind, store in nodes.items()}
        for kind in [*nodes, *(end for edge_type in edges for end in ends(edge_type))]:
            if self._counts.get(kind) is None:
                raise InputError(f"the number of nodes is not known; set {_label(kind, 'num_nodes')}")
        self._edges = {kind: edges_of(store, kind) for kind, store in edges.items()}
        self._sizes = {kind: len(src) for kind, (src, _) in self._edges.items()}
        for kind, pair in self._edges.items():
            for ids, count in zip(pair, (self._counts[end] for end in ends(kind)), strict=True):
                if len(ids) and not 0 <= (low := int(ids.min())) <= (high := int(ids.max())) < count:
                    raise InputError(
                        f"{_label(kind, 'edge_index')} has the node {low if low < 0 else high}, "
                        f"but there are {count} nodes"
                    )
        if not options.edge_ids:
            _check_needs_no_ids(edges, options)

        self._weights = {} if weight_attr is None else _vectors(edges, weight_attr, self._sizes, "edges")
        if weight_attr is not None and not self._weights:
            raise InputError(f"weight_attr is {weight_attr!r}, but data has no such edge attribute")

        self.node_times: dict[Any, Tensor] = {}
        self._edge_times: dict[Any, Tensor] = {}
        if time_attr is not None:
            of_nodes, of_edges = (any(time_attr in store for store in each.values()) for each in (nodes, edges))
            if of_nodes and not self._typed:
                of_nodes, of_edges = data.is_node_attr(time_attr), data.is_edge_attr(time_attr)
            if of_nodes == of_edges:
                how = "both nodes and edges" if of_nodes else "neither nodes nor edges"
                raise InputError(f"time_attr is {time_attr!r}, which is an attribute of {how}")
            if of_edges:
                self._edge_times = _vectors(edges, time_attr, self._sizes, "edges")
            else:
                self.node_times = {k: v.cpu() for k, v in _vectors(nodes, time_attr, self._counts, "nodes").items()}

    @property
    def restricts_any_edge(self) -> bool:
        """Whether some edge has a time, or a neighbour that has."""
        neighbors = {ends(kind)[self._direction == "out"] for kind in self._edges}
        return bool(self._edge_times or neighbors & self.node_times.keys())

    @property
    def edge_types(self) -> list[Any]:
        return list(self._edges)

    def table(self, memory: Reservation, private: bool) -> StoredGraph:
        """It reuses an equal table in ``memory``, or if that is ``private``, in any private reservation like it."""
        # Tables are built on the host. Copying through PyTorch keeps the order of its streams, on any of its devices.
        edges = {kind: (src.cpu().numpy(), dst.cpu().numpy()) for kind, (src, dst) in self._edges.items()}
        weights, times = {}, {}
        for kind, size in self._sizes.items():
            if self._weights:
                weights[kind] = self._weights[kind].cpu().numpy() if kind in self._weights else np.ones(size, np.uint8)
            if kind in self._edge_times:
                times[kind] = self._edge_times[kind].cpu().numpy()
        node_times = {kind: (np.arange(len(each)), each.numpy()) for kind, each in self.node_times.items()}
        by_type: dict[str, Any] = {
            "num_nodes": self._counts,
            "weights": weights,
            "times": times,
            "node_times": node_times,
        }

        def build() -> StoredGraph:
            options: dict[str, Any] = {"direction": self._direction, "edge_ids": self._edge_ids, "memory": memory}
            options["stream"] = current_stream(memory.devices[0])
            if self._typed:
                return TypedGraph.from_edges(edges, **by_type, **options)
            src, dst = edges[None]
            return GraphTable.from_edges(
                src, dst, **{name: each.get(None) for name, each in by_type.items()}, **options
            )

        vectors = [
            *chain(*edges.values()),
            *weights.values(),
            *times.values(),
            *(each for _, each in node_times.values()),
        ]
        shape = (
            tuple(self._counts.items()),
            tuple(edges),
            tuple(weights),
            tuple(times),
            tuple(node_times),
            self._edge_ids,
            self._direction,
        )
        place = (memory.devices, repr(memory.settings)) if private else id(memory)
        return shared_table((place, shape, fingerprint(vectors)), build)
