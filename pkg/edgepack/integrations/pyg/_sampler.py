"""PyG's BaseSampler over a table."""

import copy
import operator
from collections.abc import Callable, Mapping
from typing import Any, Self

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
from torch_geometric.sampler.base import SubgraphType
from torch_geometric.sampler.neighbor_sampler import edge_sample

import edgepack as ep
from edgepack._errors import InputError
from edgepack.integrations._torch_devices import current_stream, to_tensor
from edgepack.integrations.pyg._devices import check_device, memory_for
from edgepack.integrations.pyg._foreign import as_data
from edgepack.integrations.pyg._inputs import as_keys, check_negatives
from edgepack.integrations.pyg._links import (
    LinkOptions,
    TableNegatives,
    link_metadata,
    link_of_tree,
    metadata_of_no_links,
)
from edgepack.integrations.pyg._node_times import stored_node_times
from edgepack.integrations.pyg._options import (
    Options,
    as_vector,
    check_is_sorted,
    one_each,
    read_fanouts,
    subgraph_name,
    switch,
)
from edgepack.integrations.pyg._pickling import pickled
from edgepack.integrations.pyg._random import draw_seed
from edgepack.integrations.pyg._stores import graph_store_of, node_counts, relations
from edgepack.integrations.pyg._tables import Source
from edgepack.partition import _samplers
from edgepack.partition._graph import PartitionedGraph
from edgepack.sampling._options import check_times
from edgepack.table._dates import as_datetime64
from edgepack.table._schema import schema_of
from edgepack.table._stored import check_whole


class Origin:
    """The batch behind an output. It has the nodes' indices, so features need not look their keys up again."""

    def __init__(self, batch: Any = None) -> None:
        self.batch = batch

    def __reduce__(self) -> tuple[Any, ...]:
        return Origin, ()  # A batch stays in its process.


def origin_of(out: Any) -> Any:
    """The batch that an output was made from, if it is still at hand."""
    return getattr(out, "_origin", Origin()).batch


class NeighborSampler(BaseSampler):
    """PyG's ``NeighborSampler``, on a compressed table. It serves PyG's own ``NodeLoader`` and ``LinkLoader`` too.

    It takes PyG's arguments, and ``edge_ids``, ``edge_values``, ``device`` and ``memory`` as ``NeighborLoader`` does.
    Outputs are on the device that samples, and their ``metadata`` on the CPU. Each call takes its seed from PyTorch's
    generator.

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
        edge_values: bool = False,
        device: object = None,
        memory: ep.Reservation | None = None,
    ) -> None:
        check_is_sorted(is_sorted)
        switch(share_memory, "share_memory")  # Workers always share the table.
        name, wanted = subgraph_name(subgraph_type, directed), check_device(device)
        self._options = options = Options(
            name, replace, disjoint, temporal_strategy, time_attr, weight_attr, edge_ids, edge_values, sample_direction
        )
        self._link_options: LinkOptions | None = None
        self._node_times: Mapping[Any, Any] = {}
        store = graph_store_of(data)
        self._keyed, self._is_temporal = store is not None, time_attr is not None
        if store is None:
            if options.edge_values:
                raise InputError("edge_values is for a GraphStore of edgepack's; other edges keep their attributes")
            source = Source(data := as_data(data, options), options)
            read_fanouts(num_neighbors, source.edge_types, options.replace)  # Refuse bad fanouts before building.
            self._node_times, self._is_temporal = source.node_times, source.restricts_any_edge
            self._graph = source.table(memory_for(data, wanted, memory), private=memory is None)
        elif memory is not None:
            raise InputError("memory is for a Data or HeteroData; a GraphStore's table has its reservation already")
        else:
            _check_store(store.graph, options, num_neighbors)
            self._graph = store.graph
            self._node_times = stored_node_times(store.graph) if self._is_temporal else {}
        self._device = wanted if wanted in self._graph.memory.devices else None
        self.num_neighbors = num_neighbors

    @property
    def graph(self) -> Any:
        """The ``GraphTable`` or ``TypedGraph`` that is sampled."""
        return self._graph

    @property
    def device(self) -> str:
        """The device that samples."""
        return self._sampler.device

    @property
    def disjoint(self) -> bool:
        """Whether each seed has a tree of its own."""
        return self._options.trees

    @property
    def is_temporal(self) -> bool:
        """Whether it has a ``time_attr``."""
        return self._options.time_attr is not None

    @property
    def subgraph_type(self) -> SubgraphType:
        """Which edges a batch has."""
        return SubgraphType(self._options.subgraph_type)

    @property
    def num_neighbors(self) -> Any:
        """A list, or a mapping by edge type. It can be set."""
        return self._sampler.fanouts

    @num_neighbors.setter
    def num_neighbors(self, num_neighbors: Any) -> None:
        options, links = self._options, self._link_options
        fanouts = read_fanouts(num_neighbors, list(relations(self.graph)), options.replace)
        shared: dict[str, Any] = {
            "replace": options.replace,
            "weighted": options.weight_attr is not None,
            "disjoint": options.trees,
            "temporal": options.temporal_strategy if self._is_temporal else None,
            "edge_values": options.edge_values,
            "device": self._device,
        }
        samplers: Any = _samplers if isinstance(self.graph, PartitionedGraph) else ep
        self._sampler: ep.NeighborSampler[Any] = samplers.NeighborSampler(self.graph, fanouts, **shared)
        self._link_sampler = links and samplers.LinkSampler(
            self.graph,
            fanouts,
            edge_type=links.edge_type,
            exclude_seed_edges=links.exclude_seed_edges,
            reverse_edge_type=links.reverse_edge_type,
            **shared,
        )

    def sample_from_nodes(self, index: NodeSamplerInput) -> SamplerOutput | HeteroSamplerOutput:
        kind, times = index.input_type, index.time
        check_node_times(self, kind, times)
        if times is None and (own := self._node_times.get(kind)) is not None:
            times = own.of_seeds(index.node) if self._keyed else own[index.node]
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
            negatives = TableNegatives(neg_sampling, graph, self._keyed, kind)
        src, dst = as_keys(index.row, "edge_label_index"), as_keys(index.col, "edge_label_index")
        links = EdgeSamplerInput(index.input_id, src, dst, index.label, index.time, kind)
        if self._link_options is not None:
            return self._finish(self._sample_links(links, negatives, self._link_options.true_negatives))
        if not len(src):  # PyG's function cannot shape the results for no links.
            out = self._sample({}, {}) if schema_of(graph).typed else self._sample(src, index.time)
            out.metadata = metadata_of_no_links(links, negatives)
            return self._finish(out)
        node_times = (self._node_times or None) if schema_of(graph).typed else self._node_times.get(None)
        # PyG's own function lays out seeds, labels and negatives, so they are the same in every mode.
        return self._finish(
            edge_sample(links, self._sample, graph.num_nodes, self._options.trees, node_times, negatives)
        )

    def _sample(self, seeds: Any, times: Any) -> SamplerOutput | HeteroSamplerOutput:
        out = self._output(self._sampler.sample(seeds, **self._call_options(times)))
        kinds = node_counts(self.graph)
        if isinstance(out.batch, dict) and list(seeds) != [kind for kind in kinds if kind in seeds]:
            sources, destinations = map(len, seeds.values())  # PyG counts sources first, whatever their type.
            out.batch = {kind: (each + sources) % (sources + destinations) for kind, each in out.batch.items()}
        return out

    def _sample_links(self, links: EdgeSamplerInput, negatives: TableNegatives | None, true_only: bool) -> Any:
        drawn = None if negatives is None else negatives.for_links(links, self._node_times, true_only)
        assert self._link_sampler is not None
        batch = self._link_sampler.sample(links.row, links.col, negatives=drawn, **self._call_options(links.time))
        out, k = self._output(batch), 0 if drawn is None else drawn.shape[-1]
        out.batch = _each(lambda trees: link_of_tree(trees, len(links.row), k), out.batch)
        out.metadata = link_metadata(batch, links, negatives)
        return out

    def _call_options(self, times: object) -> dict[str, Any]:
        times = times if self._is_temporal else None
        return {"random_seed": draw_seed(), "seed_times": times, "stream": current_stream(self.device)}

    def _output(self, batch: Any) -> SamplerOutput | HeteroSamplerOutput:
        edges, counts = batch, (batch.nodes_per_hop, batch.edges_per_hop)
        if self._options.subgraph_type == "induced":
            stream = current_stream(self.device)
            edges, counts = (
                ep.induced_subgraph(self.graph, batch.nodes, device=self.device, stream=stream),
                (None, None),
            )
        node, pairs, ids, trees = (
            _each(to_tensor, arrays) for arrays in (batch.nodes, edges.edge_index, edges.edge_ids, batch.seed_index)
        )
        sources = int(self._options.sample_direction == "backward")  # The row of edge_index that has them.
        row, col = (_each(operator.itemgetter(end), pairs) for end in (sources, 1 - sources))
        if schema_of(self.graph).typed:
            out = HeteroSamplerOutput(node, row, col, {kind: (ids or {}).get(kind) for kind in pairs}, trees, *counts)
        else:
            out = SamplerOutput(node, row, col, ids, trees, *counts)
        weights = _each(lambda array: to_tensor(array).to(torch.get_default_dtype()), batch.edge_weights)
        values = {"edge_time": _each(to_tensor, batch.edge_times), "edge_weight": weights}
        out._origin, out._edge_values = Origin(batch), {name: each for name, each in values.items() if each is not None}
        return out

    def _finish(self, out: Any) -> Any:
        return out.to_bidirectional() if self._options.subgraph_type == "bidirectional" else out

    def __getstate__(self) -> dict[str, Any]:
        remade = {"_sampler": self.num_neighbors, "_link_sampler": None, "_graph": pickled(self._graph)}
        return self.__dict__ | remade | ({"_node_times": {}} if self._keyed else {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = state | {
            "_device": state["_device"] if state["_device"] in state["_graph"].memory.devices else None
        }
        if self._keyed and self._is_temporal:
            self._node_times = stored_node_times(self._graph)
        self.num_neighbors = state["_sampler"]

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__ |= self.__dict__
        return twin

    def __repr__(self) -> str:
        return f"{type(self).__name__}(num_neighbors={self.num_neighbors}, device={self.device!r})"


def _check_store(graph: Any, options: Options, num_neighbors: Any) -> None:
    stored = relations(graph)
    fanouts = read_fanouts(num_neighbors, list(stored), options.replace)
    if options.subgraph_type == "induced":
        check_whole(graph, "subgraph_type='induced'")
    if not options.edge_ids and any(relation.edge_ids for relation in stored.values()):
        raise InputError(
            "edge_ids=False is for a Data or HeteroData; build a GraphStore's table without edge_ids instead"
        )
    if options.sample_direction == "backward" and any(relation.direction == "in" for relation in stored.values()):
        raise InputError("sample_direction is 'backward', but the GraphStore's table lists only incoming edges")
    for argument, names, column in (
        ("time_attr", ("edge_time", "time"), "times"),
        ("weight_attr", ("edge_weight",), "weights"),
    ):
        if (given := getattr(options, argument)) is None:
            continue
        if given not in names:
            raise InputError(
                f"{argument} is {given!r}, but a GraphStore samples by its table's {column}, "
                + " or ".join(map(repr, names))
            )
        if column == "times" and any(relation.times for relation in stored.values()):
            continue  # A relation without times allows all its edges.
        for kind, relation in stored.items():
            if column not in relation.attributes and (kind is None or (any(fanouts[kind]) and relation.num_edges)):
                where = "the table" if kind is None else f"edge type {kind!r}"
                raise InputError(f"{argument} needs {column}, and {where} was built without {column}=")


def _each(convert: Callable[[Any], Any], field: Any) -> Any:
    """Converts a field of a batch, which may be absent or a mapping by type."""
    if isinstance(field, Mapping):
        return {kind: convert(value) for kind, value in field.items()}
    return None if field is None else convert(field)


def with_link_options(sampler: NeighborSampler, links: LinkOptions | None) -> NeighborSampler:
    """A sampler that has these, on the same table. Other loaders may be using this one."""
    if links == sampler._link_options:
        return sampler
    twin = copy.copy(sampler)
    twin._link_options = links
    twin.num_neighbors = sampler.num_neighbors
    return twin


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
