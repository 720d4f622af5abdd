"""PyG's NeighborLoader and LinkNeighborLoader. They inherit its iteration, and replace its sampling and gathering."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import torch_geometric.loader as pyg
from torch import Tensor

from edgepack._arguments import integer
from edgepack._errors import InputError, warn
from edgepack.integrations._lockstep import Lockstep
from edgepack.integrations.pyg._ahead import AheadOnThread
from edgepack.integrations.pyg._batches import Assembly
from edgepack.integrations.pyg._devices import check_device
from edgepack.integrations.pyg._foreign import as_data
from edgepack.integrations.pyg._inputs import check_negatives, read_links, read_negatives, read_nodes
from edgepack.integrations.pyg._links import LinkOptions
from edgepack.integrations.pyg._options import Options, check_is_sorted, one_each, read_fanouts, subgraph_name, switch
from edgepack.integrations.pyg._sampler import (
    NeighborSampler,
    check_link_times,
    check_node_times,
    options_of,
    origin_of,
    samples_stores,
    tensor_of_times,
    with_link_options,
)
from edgepack.integrations.pyg._stores import (
    FeatureStore,
    GraphStore,
    graph_store_of,
    is_data,
    node_counts,
    relations,
    tables_of,
)
from edgepack.integrations.pyg._tables import edge_stores, ends, has_edges, node_stores
from edgepack.memory._reservation import Reservation
from edgepack.table._rows import row_schema_of
from edgepack.table._schema import schema_of

Transform = Callable[[Any], Any]


class NeighborLoader(AheadOnThread, pyg.NeighborLoader):
    """``torch_geometric.loader.NeighborLoader``, sampling from a compressed table: on a GPU, if there is one.

    It takes PyG's arguments and yields PyG's batches. An argument that it cannot honour is an ``InputError``, and
    one that PyG ignores gives an ``EdgepackWarning``.

    Parameters
    ----------
    data : Data, HeteroData or (FeatureStore, GraphStore)
        Unless the store is this module's, the edges are compressed into a table, and their attributes stay where they
        are. Loaders over the same edges share that table, whatever their fanouts.
    neighbor_sampler : NeighborSampler, optional
        One of this module, such as another loader's ``node_sampler``, whose table is then not built again.
    edge_ids : bool
        With False, the table is smaller and sampling is faster, but batches have no ``e_id``, ``time_attr`` or
        ``weight_attr`` for their edges. Any other attribute of the edges is then an error.
    edge_values : bool
        With this module's ``GraphStore``, give batches the table's times and weights as ``edge_time`` and
        ``edge_weight``, so that no ``FeatureStore`` need hold them again.
    device : str or torch.device, optional
        Where to sample, and to put all of each batch. By default sampling is on the GPU that ``data`` or PyTorch
        uses, else on "auto", and each tensor of a batch is where PyG would put it.
    memory : Reservation, optional
        Holds the table and the sampler's work, and so decides where sampling runs.
    num_workers : int
        On the CPU, PyTorch's worker processes. On a GPU or with a partitioned table, any number above 0 starts one
        thread instead, which prepares the next batch while this one is used. The other worker keywords are then
        accepted, and have no effect.

    Examples
    --------
    >>> data = Data(x=torch.tensor([0.5, 1.5, 2.5, 3.5]), edge_index=torch.tensor([[1, 2, 3], [0, 0, 2]]))
    >>> batch = next(iter(NeighborLoader(data, [10, 10], input_nodes=torch.tensor([2]))))
    >>> batch.x.tolist(), batch.edge_index.tolist(), batch.e_id.tolist()
    ([2.5, 3.5], [[1], [0]], [2])
    """

    def __init__(
        self,
        data: Any,
        num_neighbors: Any,
        input_nodes: Any = None,
        input_time: Tensor | None = None,
        replace: bool = False,
        subgraph_type: Any = "directional",
        disjoint: bool = False,
        temporal_strategy: str = "uniform",
        time_attr: str | None = None,
        weight_attr: str | None = None,
        transform: Transform | None = None,
        transform_sampler_output: Transform | None = None,
        is_sorted: bool = False,
        filter_per_worker: bool | None = None,
        neighbor_sampler: NeighborSampler | None = None,
        directed: bool = True,
        *,
        edge_ids: bool = True,
        edge_values: bool = False,
        device: object = None,
        memory: Reservation | None = None,
        **kwargs: Any,
    ) -> None:
        self._lockstep = _lockstep_for(data)
        with self._lockstep.call("making a loader"):
            check_is_sorted(is_sorted)
            name, self._device = subgraph_name(subgraph_type, directed), check_device(device)
            options = Options(name, replace, disjoint, temporal_strategy, time_attr, weight_attr, edge_ids, edge_values)
            sampler, self._gpus = _sampler_for(
                data, num_neighbors, options, neighbor_sampler, self._device, memory, kwargs
            )
            node_type, keys, places = read_nodes(sampler.graph, input_nodes)
            check_node_times(sampler, node_type, input_time)
            input_id = one_each(kwargs.pop("input_id", None), "input_id", len(keys), "seeds", rows=True)
            pyg.NodeLoader.__init__(
                self,
                data,
                sampler,
                input_nodes=keys if node_type is None else (node_type, keys),
                input_time=tensor_of_times(sampler, input_time, "input_time", len(keys), "seeds"),
                transform=transform,
                transform_sampler_output=transform_sampler_output,
                filter_per_worker=filter_per_worker,
                input_id=places if input_id is None else input_id,
                **_shuffling_only_if(len(keys) or not self._lockstep, kwargs),
            )
            _untie(self)
            self._agree_on_steps()

    def _sample(self, seeds: Any) -> Any:
        return self.node_sampler.sample_from_nodes(seeds)

    def filter_fn(self, out: Any) -> Any:
        batch, (input_id, seed_time, *_) = _assemble(self, self.node_sampler, out)
        batch.put(self.input_data.input_type, input_id=input_id, seed_time=seed_time, batch_size=len(input_id))
        return _transformed(self, batch)


class LinkNeighborLoader(AheadOnThread, pyg.LinkNeighborLoader):
    """``torch_geometric.loader.LinkNeighborLoader``, sampling from a compressed table. See ``NeighborLoader``.

    Negatives are drawn from the table's nodes, so their weights are in index order.

    Parameters
    ----------
    exclude_seed_edges : bool, "any_time" or "own_time"
        Hide a batch's own links from it, as ``edgepack.LinkSampler`` does. By default they are not hidden, as in PyG.
    reverse_edge_type : optional
        As for ``edgepack.LinkSampler``. A relation named as ``ToUndirected`` names it is found without this.
    true_negatives : bool
        Draw no negative that is an edge, or a node with itself. By default one may happen to be, as in PyG.

    Examples
    --------
    >>> data = Data(edge_index=torch.tensor([[1, 2, 3], [0, 0, 2]]), num_nodes=4)
    >>> batch = next(iter(LinkNeighborLoader(data, [10], neg_sampling="binary", batch_size=2)))
    >>> batch.n_id[batch.edge_label_index[:, :2]].tolist(), batch.edge_label.tolist()
    ([[1, 2], [0, 0]], [1.0, 1.0, 0.0, 0.0])
    """

    def __init__(
        self,
        data: Any,
        num_neighbors: Any,
        edge_label_index: Any = None,
        edge_label: Tensor | None = None,
        edge_label_time: Tensor | None = None,
        replace: bool = False,
        subgraph_type: Any = "directional",
        disjoint: bool = False,
        temporal_strategy: str = "uniform",
        neg_sampling: Any = None,
        neg_sampling_ratio: float | None = None,
        time_attr: str | None = None,
        weight_attr: str | None = None,
        transform: Transform | None = None,
        transform_sampler_output: Transform | None = None,
        is_sorted: bool = False,
        filter_per_worker: bool | None = None,
        neighbor_sampler: NeighborSampler | None = None,
        directed: bool = True,
        *,
        exclude_seed_edges: bool | str = False,
        reverse_edge_type: Any = None,
        true_negatives: bool = False,
        edge_ids: bool = True,
        edge_values: bool = False,
        device: object = None,
        memory: Reservation | None = None,
        **kwargs: Any,
    ) -> None:
        self._lockstep = _lockstep_for(data)
        with self._lockstep.call("making a loader"):
            check_is_sorted(is_sorted)
            name, self._device = subgraph_name(subgraph_type, directed), check_device(device)
            options = Options(name, replace, disjoint, temporal_strategy, time_attr, weight_attr, edge_ids, edge_values)
            negatives = read_negatives(neg_sampling, neg_sampling_ratio)
            if negatives is not None and negatives.is_triplet() and edge_label is not None:
                raise InputError("triplets have no edge_label; a batch has src_index, dst_pos_index and dst_neg_index")
            sampler, self._gpus = _sampler_for(
                data, num_neighbors, options, neighbor_sampler, self._device, memory, kwargs
            )
            check_link_times(sampler, edge_label_time)
            edge_type, links = read_links(sampler.graph, data, edge_label_index)
            if negatives is not None:
                check_negatives(negatives, sampler.graph, edge_type)
            hiding = (
                exclude_seed_edges
                if isinstance(exclude_seed_edges, str)
                else switch(exclude_seed_edges, "exclude_seed_edges")
            )
            wanted = LinkOptions(edge_type, hiding, reverse_edge_type, switch(true_negatives, "true_negatives"))
            sampler, count = with_link_options(sampler, _check_link_options(wanted, sampler, negatives)), links.shape[1]
            labels = one_each(edge_label, "edge_label", count, "links", rows=True)
            pyg.LinkLoader.__init__(
                self,
                data,
                sampler,
                edge_label_index=(edge_type, links) if edge_type or not is_data(data) else links,
                edge_label=None if self._lockstep else labels,
                edge_label_time=tensor_of_times(sampler, edge_label_time, "edge_label_time", count, "links"),
                neg_sampling=negatives,
                transform=transform,
                transform_sampler_output=transform_sampler_output,
                filter_per_worker=filter_per_worker,
                input_id=one_each(kwargs.pop("input_id", None), "input_id", count, "links", rows=True),
                **_shuffling_only_if(count or not self._lockstep, kwargs),
            )
            if self._lockstep:
                self.input_data.label = _labels_among_ranks(labels, negatives, self._lockstep)
            _untie(self)
            self._agree_on_steps()

    def _sample(self, seeds: Any) -> Any:
        return self.link_sampler.sample_from_edges(seeds, neg_sampling=self.neg_sampling)

    def filter_fn(self, out: Any) -> Any:
        batch, (input_id, *labels) = _assemble(self, self.link_sampler, out)
        edge_type = self.input_data.input_type
        batch.put(edge_type, input_id=input_id)
        if self.neg_sampling is None or self.neg_sampling.is_binary():
            batch.put(edge_type, edge_label_index=labels[0], edge_label=labels[1], edge_label_time=labels[2])
        else:
            source, destination = ends(edge_type)
            batch.put(source, src_index=labels[0], seed_time=labels[3])
            batch.put(destination, dst_pos_index=labels[1], dst_neg_index=labels[2], seed_time=labels[3])
            batch.put(edge_type, edge_label_index=None, edge_label_time=None)
        return _transformed(self, batch)


def _lockstep_for(data: Any) -> Lockstep:
    stores = data if isinstance(data, tuple | list) else ()
    features = [table for store in stores if isinstance(store, FeatureStore) for table in tables_of(store).values()]
    return Lockstep(*features, *(store.graph for store in stores if isinstance(store, GraphStore)))


def _labels_among_ranks(labels: Tensor | None, negatives: Any, lockstep: Lockstep) -> Tensor | None:
    """If the lowest label is 0, PyG adds 1 to all, and keeps 0 for negatives. Here that is the lowest of any rank."""
    lowest = 1 if labels is None or not labels.numel() else float(labels.min())
    has_zero, has_lower = lockstep.largest(lowest == 0), lockstep.largest(lowest < 0)
    makes_room = has_zero and not has_lower and negatives is not None and negatives.is_binary()
    return labels + 1 if labels is not None and makes_room else labels


def _shuffling_only_if(wanted: object, keywords: dict[str, Any]) -> dict[str, Any]:
    """PyTorch refuses to shuffle no seeds, but a rank of a partitioned table may have none."""
    return keywords if wanted else keywords | {"shuffle": False}


def _check_link_options(wanted: LinkOptions, sampler: NeighborSampler, negatives: object) -> LinkOptions | None:
    """Returns None if they ask for nothing that PyG lacks."""
    if not (wanted.exclude_seed_edges or wanted.true_negatives or wanted.reverse_edge_type):
        return None
    if wanted.true_negatives and negatives is None:
        raise InputError("true_negatives needs neg_sampling")
    if wanted.exclude_seed_edges and options_of(sampler).subgraph_type == "induced":
        raise InputError(
            "subgraph_type='induced' has every edge among a batch's nodes, so it cannot exclude_seed_edges"
        )
    if wanted.exclude_seed_edges == "own_time" and options_of(sampler).time_attr is None:
        raise InputError("exclude_seed_edges='own_time' needs time_attr; without time, give True")
    if wanted.edge_type not in relations(sampler.graph):
        argument = "true_negatives" if wanted.true_negatives else "exclude_seed_edges"
        raise InputError(
            f"{argument} looks at edges of the type of edge_label_index, but there is no {wanted.edge_type!r}"
        )
    return wanted


def _untie(loader: Any) -> None:
    """PyG stores a bound method on its own loader. That cycle would hold the table until the next collection."""
    del loader.collate_fn


def _assemble(loader: Any, sampler: NeighborSampler, out: Any) -> tuple[Assembly, Any]:
    origin = origin_of(out)
    if loader.transform_sampler_output is not None:
        out, origin = loader.transform_sampler_output(out), None
    return Assembly(loader.data, out, sampler.graph.memory, loader._device, loader.custom_cls, origin), out.metadata


def _transformed(loader: Any, batch: Assembly) -> Any:
    return batch.finish() if loader.transform is None else loader.transform(batch.finish())


def _sampler_for(
    data: Any,
    num_neighbors: Any,
    options: Options,
    given: NeighborSampler | None,
    device: str | None,
    memory: Reservation | None,
    keywords: dict[str, Any],
) -> tuple[NeighborSampler, list[str]]:
    """The sampler, and the GPUs that the loader uses. What can be refused is refused before the wait for a table."""
    store = graph_store_of(data)
    if given is not None:
        _check_reuse(given, data, num_neighbors, options, memory)
        options, reservations = options_of(given), [given.graph.memory]
    elif store is None:
        reservations = []  # The sampler's device is added below.
    else:
        reservations = [store.graph.memory]
    if is_data(data):
        _check_data(data, options, keywords)
    elif isinstance(data[0], FeatureStore):
        reservations += [table.memory for table in tables_of(data[0]).values()]
        for (kind, name), table in tables_of(data[0]).items():
            if store is not None and row_schema_of(table).edges and not relations(store.graph)[kind].edge_ids:
                raise InputError(f"the edge attribute {name!r} needs a graph that was built with edge_ids=True")
    _check_keywords(keywords, device)
    sampler = given or NeighborSampler(data, num_neighbors, **asdict(options), device=device, memory=memory)
    used = dict.fromkeys([*(each.devices[0] for each in reservations), sampler.device, device or "cpu"])
    return sampler, [name for name in used if name != "cpu"]


def _check_reuse(given: Any, data: Any, num_neighbors: Any, options: Options, memory: Reservation | None) -> None:
    if not isinstance(given, NeighborSampler):
        kind = type(given)
        raise InputError(f"neighbor_sampler must be one of edgepack.integrations.pyg, not {kind.__module__}'s")
    options.warn_of_differences(options_of(given))
    if read_fanouts(num_neighbors, list(relations(given.graph)), False) != given.num_neighbors:
        warn(f"num_neighbors is {num_neighbors}, but that of neighbor_sampler is {given.num_neighbors}, which is used")
    if memory not in (None, given.graph.memory):
        raise InputError("memory is not the reservation of neighbor_sampler")
    if (store := graph_store_of(data)) is not None:
        same = schema_of(store.graph) == schema_of(given.graph)
    else:
        data = as_data(data, Options())
        counts = {kind: each.num_nodes for kind, each in node_stores(data).items()}
        sizes = {kind: relation.num_inputs for kind, relation in relations(given.graph).items()}
        edges = {kind: each.num_edges if has_edges(each) else 0 for kind, each in edge_stores(data).items()}
        same = not samples_stores(given) and (counts, edges) == (node_counts(given.graph), sizes)
    if not same:
        raise InputError("neighbor_sampler was made for another graph than data's")


def _check_data(data: Any, options: Options, keywords: dict[str, Any]) -> None:
    if keywords.pop("custom_cls", None) is not None:
        warn("custom_cls is ignored, as in PyG, since the batches of a Data or HeteroData have its class")
    if options.replace and any(isinstance(each.get("adj_t"), Tensor) for each in edge_stores(data).values()):
        raise InputError("replace=True repeats edges, which PyTorch's sparse adj_t cannot hold; use edge_index")


def _check_keywords(keywords: dict[str, Any], device: str | None) -> None:
    """Check the keywords that go to ``torch.utils.data.DataLoader``."""
    integer(keywords.get("num_workers", 0), "num_workers", 0)
    if keywords.get("pin_memory") and device not in (None, "cpu"):
        raise InputError(f"pin_memory is for batches on the CPU, but device is {device!r}")
    if keywords.get("batch_size", 1) is None:
        raise InputError("batch_size cannot be None; for batches of your own, give batch_sampler")
    # Lightning remakes a loader from the attributes of the last one, which have these two.
    remade = isinstance(getattr(keywords.get("collate_fn"), "__self__", None), NeighborLoader | LinkNeighborLoader)
    if keywords.get("collate_fn") is not None and not remade:
        warn("collate_fn is ignored, as in PyG, since the loader's own is what samples; use transform")
    if not isinstance(keywords.get("dataset", range(0)), range):
        warn("dataset is ignored, as in PyG, since the loader's own numbers the seeds")
