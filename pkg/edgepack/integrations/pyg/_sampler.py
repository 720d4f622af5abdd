"""PyG's BaseSampler over a table."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.sampler import (
    BaseSampler,
    EdgeSamplerInput,
    HeteroSamplerOutput,
    NegativeSampling,
    NodeSamplerInput,
    SamplerOutput,
)
from torch_geometric.sampler.neighbor_sampler import edge_sample

import edgepack as ep
from edgepack._arguments import flag
from edgepack._errors import InputError
from edgepack.integrations.pyg._devices import check_device, current_stream, memory_for, to_tensor
from edgepack.integrations.pyg._inputs import as_keys, check_negatives
from edgepack.integrations.pyg._options import Options, as_vector, one_each, read_fanouts, subgraph_name
from edgepack.integrations.pyg._random import draw_negatives, draw_seed
from edgepack.integrations.pyg._stores import GraphStore, graph_store_of, node_counts, query, relations
from edgepack.integrations.pyg._tables import Source, ends
from edgepack.sampling._options import check_times
from edgepack.table._dates import as_datetime64
from edgepack.table._schema import schema_of


class Origin:
    """The batch behind an output. It has the nodes' indices, so features need not look their keys up again."""

    def __init__(self, batch: Any = None) -> None:
        self.batch = batch

    def __reduce__(self) -> tuple[Any, ...]:
        return Origin, ()  # A batch stays in its process.


class _TableNegatives:
    """Draws as ``negatives`` does, and takes each draw for an index: PyG would invent ids between sparse keys."""

    def __init__(self, negatives: NegativeSampling, graph: Any, edge_type: object) -> None:
        self.amount, self.is_binary, self.is_triplet = negatives.amount, negatives.is_binary, negatives.is_triplet
        self._negatives, self._graph = negatives, graph
        self._types = dict(zip(("src", "dst"), ends(edge_type), strict=True))

    def sample(self, num_samples: int, endpoint: str, num_nodes: int) -> Tensor:
        drawn = draw_negatives(self._negatives, num_samples, endpoint, num_nodes)
        if self._graph is None:
            return drawn
        return query(self._graph, "keys_at", drawn, self._types[endpoint]).view(torch.int64)


class NeighborSampler(BaseSampler):
    """PyG's ``NeighborSampler``, on a compressed table. It serves PyG's own ``NodeLoader`` and ``LinkLoader`` too.

    It takes PyG's arguments, and ``edge_ids``, ``device`` and ``memory`` as ``NeighborLoader`` does. Outputs are on
    the device that samples, and their ``metadata`` on the CPU. Each call takes its seed from PyTorch's generator.

    Examples
    --------
    >>> from torch_geometric.loader import NodeLoader
    >>> data = Data(edge_index=torch.tensor([[1, 2], [0, 1]]), num_nodes=3)
    >>> [batch.n_id.tolist() for batch in NodeLoader(data, NeighborSampler(data, [5]))]
    [[0, 1], [1, 2], [2]]
    """

    def __init__(
        self,
        data: Any,
        num_neighbors: Any,
        subgraph_type: Any = "directional",
        replace: bool = False,
        disjoint: bool = False,
        temporal_strategy: str = "uniform",
        time_attr: str | None = None,
        weight_attr: str | None = None,
        is_sorted: bool = False,
        share_memory: bool = False,
        directed: bool = True,
        sample_direction: str = "forward",
        *,
        edge_ids: bool = True,
        device: object = None,
        memory: ep.Reservation | None = None,
    ) -> None:
        flag(is_sorted, "is_sorted")  # The builder sorts the edges anyway.
        flag(share_memory, "share_memory")  # Workers always share the table.
        if sample_direction != "forward":
            raise InputError(f"sample_direction is {sample_direction!r}, but the table lists only incoming edges")
        name, wanted = subgraph_name(subgraph_type, directed), check_device(device)
        self._options = Options(name, replace, disjoint, temporal_strategy, time_attr, weight_attr, edge_ids)
        self._node_times: dict[Any, Tensor] = {}
        self._timeless: list[Any] = []
        store = graph_store_of(data)
        self._keyed = store is not None
        if store is None:
            source = Source(data, self._options)
            read_fanouts(num_neighbors, source.edge_types, replace)  # Refuse bad fanouts before building.
            self._node_times, self._timeless = source.node_times, source.timeless
            store = GraphStore(source.table(memory_for(data, wanted, memory), private=memory is None))
        elif memory is not None:
            raise InputError("memory is for a Data or HeteroData; a GraphStore's table has its reservation already")
        else:
            _check_columns(store.graph, self._options, num_neighbors)
        self._store = store
        self._device = wanted if wanted in store.graph.memory.devices else None
        self.num_neighbors = num_neighbors

    @property
    def graph(self) -> Any:
        """The ``GraphTable`` or ``TypedGraph`` that is sampled."""
        return self._store.graph

    @property
    def device(self) -> str:
        """The device that samples."""
        return self._sampler.device

    @property
    def num_neighbors(self) -> Any:
        """A list, or a mapping by edge type. It can be set."""
        return self._sampler.fanouts

    @num_neighbors.setter
    def num_neighbors(self, num_neighbors: Any) -> None:
        options, stored = self._options, relations(self.graph)
        fanouts = read_fanouts(num_neighbors, list(stored), options.replace)
        if options.temporal_strategy == "last":
            for kind in self._timeless:
                if any(0 < fanout < stored[kind].max_degree for fanout in fanouts[kind]):
                    raise InputError(
                        f"temporal_strategy='last' cannot choose among edges of type {kind!r}, which have no "
                        f"{options.time_attr!r}; give them one, or num_neighbors of 0 or -1"
                    )
        self._sampler = ep.NeighborSampler(
            self.graph,
            fanouts,
            replace=options.replace,
            weighted=options.weight_attr is not None,
            disjoint=options.disjoint,
            temporal=None if options.time_attr is None else options.temporal_strategy,
            device=self._device,
        )

    def sample_from_nodes(self, index: NodeSamplerInput) -> SamplerOutput | HeteroSamplerOutput:
        kind, times = index.input_type, index.time
        check_node_times(self, kind, times)
        if times is None and self._node_times:
            times = self._node_times[kind][index.node]
        out = self._sample(index.node, times) if kind is None else self._sample({kind: index.node}, {kind: times})
        out.metadata = index.input_id, index.time
        return self._finish(out)

    def sample_from_edges(
        self, index: EdgeSamplerInput, neg_sampling: NegativeSampling | None = None
    ) -> SamplerOutput | HeteroSamplerOutput:
        graph, kind, negatives = self.graph, index.input_type, None
        check_link_times(self, index.time)
        if neg_sampling is not None:
            check_negatives(neg_sampling, graph, kind)
            negatives = _TableNegatives(neg_sampling, graph if self._keyed else None, kind)
        src, dst = as_keys(index.row, "edge_label_index"), as_keys(index.col, "edge_label_index")
        links = EdgeSamplerInput(index.input_id, src, dst, index.label, index.time, kind)
        node_times = (self._node_times or None) if schema_of(graph).typed else self._node_times.get(None)
        # PyG's own function lays out seeds, labels and negatives, so they are the same in every mode.
        return self._finish(
            edge_sample(links, self._sample, graph.num_nodes, self._options.trees, node_times, negatives)
        )

    def _sample(self, seeds: Any, times: Any) -> SamplerOutput | HeteroSamplerOutput:
        stream = current_stream(self.device)
        batch = edges = self._sampler.sample(seeds, random_seed=draw_seed(), seed_times=times, stream=stream)
        counts = batch.nodes_per_hop, batch.edges_per_hop
        if self._options.subgraph_type == "induced":
            edges, counts = (
                ep.induced_subgraph(self.graph, batch.nodes, device=self.device, stream=stream),
                (None, None),
            )
        node, pairs, ids, trees = map(_tensors, (batch.nodes, edges.edge_index, edges.edge_ids, batch.seed_index))
        if not schema_of(self.graph).typed:
            out = SamplerOutput(node, pairs[0], pairs[1], ids, trees, *counts)
        else:
            row, col = ({kind: both[end] for kind, both in pairs.items()} for end in (0, 1))
            ids = {kind: (ids or {}).get(kind) for kind in pairs}
            if trees is not None and list(seeds) != [kind for kind in node_counts(self.graph) if kind in seeds]:
                sources, destinations = map(len, seeds.values())  # PyG counts sources first, whatever their type.
                trees = {kind: (each + sources) % (sources + destinations) for kind, each in trees.items()}
            out = HeteroSamplerOutput(node, row, col, ids, trees, *counts)
        out._origin = Origin(batch)
        return out

    def _finish(self, out: Any) -> Any:
        return out.to_bidirectional() if self._options.subgraph_type == "bidirectional" else out

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_sampler": self.num_neighbors}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = state | {"_device": None}
        self.num_neighbors = state["_sampler"]

    def __repr__(self) -> str:
        return f"{type(self).__name__}(num_neighbors={self.num_neighbors}, device={self.device!r})"


def _check_columns(graph: Any, options: Options, num_neighbors: Any) -> None:
    fanouts = read_fanouts(num_neighbors, list(relations(graph)), options.replace)
    if not options.edge_ids and any(relation.edge_ids for relation in relations(graph).values()):
        raise InputError(
            "edge_ids=False is for a Data or HeteroData; build a GraphStore's table without edge_ids instead"
        )
    for argument, own, column in ("time_attr", "edge_time", "times"), ("weight_attr", "edge_weight", "weights"):
        if (given := getattr(options, argument)) is None:
            continue
        if given != own:
            raise InputError(f"{argument} is {given!r}, but a GraphStore samples by its table's {column}, {own!r}")
        for kind, relation in relations(graph).items():
            if column not in relation.attributes and (kind is None or (any(fanouts[kind]) and relation.num_edges)):
                where = "the table" if kind is None else f"edge type {kind!r}"
                raise InputError(f"{argument} needs {column}, and {where} was built without {column}=")


def _tensors(arrays: Any) -> Any:
    if isinstance(arrays, Mapping):
        return {kind: to_tensor(array) for kind, array in arrays.items()}
    return None if arrays is None else to_tensor(arrays)


def check_node_times(sampler: NeighborSampler, node_type: object, times: object) -> None:
    time_attr = sampler._options.time_attr
    if times is not None and time_attr is None:
        raise InputError("input_time needs time_attr")
    if times is None and time_attr is not None and node_type not in sampler._node_times:
        raise InputError(f"the seeds have no {time_attr!r} of their own, so time_attr needs input_time")


def tensor_of_times(sampler: NeighborSampler, times: object, name: str, count: int, unit: str) -> Tensor | None:
    """A tensor holds no dates, so those become counts of the table's unit."""
    times = as_datetime64(as_vector(times), name)
    if isinstance(times, np.ndarray) and times.dtype.kind == "M":
        times = check_times(schema_of(sampler.graph), sampler._options.time_attr is not None, times, name)
    return one_each(times, name, count, unit)


def check_link_times(sampler: NeighborSampler, times: object) -> None:
    if (times is None) != (sampler._options.time_attr is None):
        raise InputError("edge_label_time and time_attr must be given together")


def options_of(sampler: NeighborSampler) -> Options:
    return sampler._options


def samples_stores(sampler: NeighborSampler) -> bool:
    """Whether it was made for a GraphStore, whose node ids are keys, rather than for a Data or HeteroData."""
    return sampler._keyed
