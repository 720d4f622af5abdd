"""From a sampler's output to the Data or HeteroData that a loader yields."""

import copy
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data, HeteroData
from torch_geometric.loader.utils import index_select
from torch_geometric.sampler import SamplerOutput
from torch_geometric.typing import SparseTensor

from edgepack.integrations._torch_devices import to_device, to_host
from edgepack.integrations.pyg._sampler import origin_of
from edgepack.integrations.pyg._stores import FeatureStore, GraphStore, gather, tables_of
from edgepack.integrations.pyg._tables import edge_stores, ends, has_edges, node_stores
from edgepack.memory._reservation import Reservation
from edgepack.table._borrowed import gather_borrowed
from edgepack.table._rows import row_schema_of

_LARGE = 2**20


class _Rows:
    """Selects the rows ``ids`` of attributes, wherever those lie, and copies the ids there once."""

    def __init__(self, ids: Tensor, memory: Reservation) -> None:
        self._ids, self._memory, self._copies = ids, memory, {ids.device: ids}

    def on(self, device: object) -> Tensor:
        if (device := torch.device(device)) not in self._copies:
            self._copies[device] = to_device(self._ids, device)
        return self._copies[device]

    def of(self, value: Any, dim: int) -> Any:
        if isinstance(value, list | tuple):
            return [value[i] for i in self.on("cpu").tolist()]
        if isinstance(value, np.ndarray):
            rows = value.take(self.on("cpu").numpy(), dim)
            return torch.from_numpy(rows) if rows.dtype.kind in "biufc" else rows
        if dim == 0 and self._gathers_faster(value):
            raw = value.view(len(value), -1).view(torch.uint8).numpy()
            gathered = gather_borrowed(raw, self.on("cpu"), self._memory, "PyG attributes")
            return to_host(gathered).view(value.dtype).view(-1, *value.shape[1:])
        return index_select(value, self.on(value.device), dim)

    def _gathers_faster(self, value: Any) -> bool:
        """On the CPU, PyTorch takes fresh pages for each large result, and does not prefetch rows."""
        return bool(
            self._memory.devices == ("cpu",)
            and type(value) is Tensor
            and (value.is_cpu and value.layout == torch.strided and value.is_contiguous())
            and not (value.requires_grad or value.is_quantized or value.is_conj() or value.is_neg())
            and value.nbytes * len(self._ids) > _LARGE * len(value)
            and torch.utils.data.get_worker_info() is None  # A worker writes straight into shared memory.
        )


class Assembly:
    """Assembles one batch. In a graph without types, each type is None.

    ``device`` is where all of it goes. Without one, each attribute stays where it was and ids go to the CPU, as in
    PyG; from our own stores, everything stays where it was sampled.
    """

    def __init__(
        self, data: Any, out: Any, memory: Reservation, device: str | None, custom_cls: Any, origin: Any
    ) -> None:
        self._out, self._device, self._typed = out, device, not isinstance(out, SamplerOutput)
        self._nodes, self._row, self._col, self._edges = map(self._by_type, ("node", "row", "col", "edge"))
        if isinstance(data, Data | HeteroData):
            self._home, self._batch = device or "cpu", copy.copy(data)
            self._select(data, memory)
        else:
            is_ours = isinstance(data[1], GraphStore)
            self._home = device or (next(iter(self._nodes.values())).device if is_ours else "cpu")
            self._batch = (custom_cls or (HeteroData if self._typed else Data))()
            for name, values in getattr(out, "_edge_values", {}).items():
                for kind, each in (values if self._typed else {None: values}).items():
                    self.put(kind, **{name: each})
            self._fetch(data[0], origin if is_ours else None)
        for name in "batch", "num_sampled_nodes", "num_sampled_edges":
            for kind, value in self._by_type(name).items():
                self.put(kind, **{name: value})
        for kind, row in self._by_type("orig_row").items():
            if row is not None:
                self.put(kind, _orig_edge_index=_stacked(row, self._by_type("orig_col")[kind]))

    def put(self, kind: object, **values: Any) -> None:
        """None removes an attribute."""
        store = self._store(kind)
        for name, value in values.items():
            setattr(store, name, to_device(value, self._home) if isinstance(value, Tensor) else value)

    def finish(self) -> Any:
        if self._device is not None:
            for store in self._batch.stores:
                for name, value in list(store.items()):
                    if hasattr(value, "to") and (moved := to_device(value, self._device)) is not value:
                        store[name] = moved
        return self._batch

    def _by_type(self, field: str) -> dict[Any, Any]:
        return _by_type(self._out, field)

    def _store(self, kind: object) -> Any:
        return self._batch.stores[0] if kind is None else self._batch[kind]

    def _select(self, data: Any, memory: Reservation) -> None:
        """Attributes are read afresh for each batch, so they may be changed or trained meanwhile."""
        nothing = torch.empty(0, dtype=torch.int64)
        for kind, source in node_stores(data).items():
            store, ids = self._store(kind), self._nodes.setdefault(kind, nothing)
            rows = _Rows(ids, memory)
            for name, value in source.items():
                if name == "num_nodes":
                    store[name] = len(ids)
                elif name not in ("edge_index", "adj_t") and source.is_node_attr(name):
                    store[name] = rows.of(value, data.__cat_dim__(name, value, source))
            if "n_id" not in source:
                store["n_id"] = rows.on(self._home)

        for kind, source in edge_stores(data).items():
            row, col, ids = (each.get(kind, nothing) for each in (self._row, self._col, self._edges))
            sizes = [len(self._nodes[end]) for end in ends(kind)]
            if "adj_t" in source:  # Its values and the edge attributes must be in one order.
                order = (col * sizes[0] + row).argsort(stable=True)
                row, col, ids = row[order], col[order], None if ids is None else ids[order]
            store, edges = self._store(kind), None if ids is None else _Rows(ids, memory)
            for name, value in source.items() if has_edges(source) else ():
                if name == "edge_index":
                    store[name] = to_device(_stacked(row, col), self._device or value.device)
                elif name == "adj_t":
                    store[name] = _adjacency(value, row, col, edges, sizes)
                elif source.is_edge_attr(name):
                    store[name] = edges and edges.of(value, data.__cat_dim__(name, value, source))
            if edges is not None and "e_id" not in source:
                store["e_id"] = edges.on(self._home)

    def _fetch(self, features: Any, origin: Any) -> None:
        for kind, keys in self._nodes.items():
            self.put(kind, num_nodes=len(keys), n_id=keys)
        for kind, row in self._row.items():
            self.put(kind, edge_index=_stacked(row, self._col[kind]), e_id=self._edges.get(kind))
        if not isinstance(features, FeatureStore):
            wanted = []
            for attr in map(copy.copy, features.get_all_tensor_attrs()):
                of_edges = isinstance(attr.group_name, tuple) or attr.attr_name.startswith("edge_")
                if (ids := (self._edges if of_edges else self._nodes).get(attr.group_name)) is not None:
                    attr.index = ids.cpu()
                    wanted.append(attr)
            for attr, rows in zip(wanted, features.multi_get_tensor(wanted), strict=True):
                self._store(attr.group_name)[attr.attr_name] = rows
            return
        rows = getattr(self._out, "_gathered", None)
        for (kind, name), values in (_gathered(features, self._out, origin) if rows is None else rows).items():
            self._store(kind)[name] = values


def _by_type(out: Any, field: str) -> dict[Any, Any]:
    value = getattr(out, field)
    return {None: value} if isinstance(out, SamplerOutput) else dict(value or {})


def _gathered(features: FeatureStore, out: Any, origin: Any) -> dict[tuple[Any, str], Tensor]:
    found, nodes, edges = {}, _by_type(out, "node"), _by_type(out, "edge")
    for (kind, name), table in tables_of(features).items():
        of_edges = row_schema_of(table).edges
        if (ids := (edges if of_edges else nodes).get(kind)) is not None:
            found[kind, name] = gather(table, ids if origin is None or of_edges else origin)
    return found


def gather_ahead(features: Any, out: Any) -> None:
    """Gather now what an Assembly of this output will want. From a partitioned table, it would wait for other ranks."""
    if isinstance(features, FeatureStore):
        out._gathered = _gathered(features, out, origin_of(out))


def _stacked(row: Tensor, col: Tensor) -> Tensor:
    """Stack them, with no copy if they are still the two rows of the sampler's ``edge_index``."""
    both = row._base
    if both is not None and both.shape == (2, len(row)) and both[0].is_set_to(row) and both[1].is_set_to(col):
        return both
    return torch.stack([row, col])


def _adjacency(whole: Any, row: Tensor, col: Tensor, edges: _Rows | None, sizes: list[int]) -> Any:
    """The transposed adjacency matrix of edges that are sorted by ``col`` and ``row``, in the form of ``whole``."""
    shape = sizes[1], sizes[0]
    if isinstance(whole, SparseTensor):
        values, device = whole.storage.value(), whole.device()
        values = None if values is None or edges is None else edges.of(values, 0)
        return SparseTensor(col.to(device), col=row.to(device), value=values, sparse_sizes=shape, is_sorted=True)
    values = whole.values().new_ones(len(row)) if edges is None else edges.of(whole.values(), 0)
    options = {"size": (*shape, *values.shape[1:]), "device": whole.device, "check_invariants": False}
    if whole.layout == torch.sparse_coo:
        return torch.sparse_coo_tensor(torch.stack([col, row]), values, is_coalesced=True, **options)
    starts = torch.searchsorted(col, torch.arange(shape[0] + 1, device=col.device))
    return torch.sparse_csr_tensor(starts, row, values, **options)
