"""From a GraphStore that is not ours to a Data or HeteroData, whose edges can be compressed."""

import copy
from typing import Any

import torch
from torch_geometric.data import Data, EdgeLayout, HeteroData

from edgepack._errors import InputError
from edgepack.integrations.pyg._options import Options
from edgepack.integrations.pyg._tables import ends

# Of several layouts of one edge type, PyG samples the first of these. An edge's id is its place in that layout.
_LAYOUTS = EdgeLayout.CSC, EdgeLayout.COO, EdgeLayout.CSR


def as_data(data: Any, options: Options) -> Any:
    """A Data or HeteroData stays as it is. Stores give one with only their edges, sizes, and what steers sampling."""
    if isinstance(data, Data | HeteroData):
        return data
    features, store = data
    layouts: dict[Any, Any] = {}
    for attr in sorted(store.get_all_edge_attrs(), key=lambda attr: _LAYOUTS.index(attr.layout)):
        layouts.setdefault(attr.edge_type, attr)
    if not layouts:
        raise InputError("data's GraphStore has no edges")
    layouts = {attr.edge_type: layouts[attr.edge_type] for attr in store.get_all_edge_attrs()}  # In the store's order.
    found = Data() if None in layouts else HeteroData()
    counts = _node_counts(features, layouts)
    for kind, attr in layouts.items():
        _store_of(found, kind).edge_index = edge_index = _edge_index(store, attr)
        for end, ids in zip(ends(kind), edge_index, strict=True):
            counts[end] = max(counts.get(end, 0), int(ids.max()) + 1 if len(ids) and attr.size is None else 0)
    for kind, count in counts.items():
        _store_of(found, kind).num_nodes = count
    for attr in map(copy.copy, features.get_all_tensor_attrs()):
        if attr.attr_name in (options.time_attr, options.weight_attr) and attr.group_name in (*counts, *layouts):
            attr.index = None
            _store_of(found, attr.group_name)[attr.attr_name] = features.get_tensor(attr)
    return found


def _store_of(data: Any, kind: object) -> Any:
    return data.stores[0] if kind is None else data[kind]


def _node_counts(features: Any, layouts: dict[Any, Any]) -> dict[Any, int]:
    """The sizes of the edge types say them, or else the features of the nodes."""
    counts: dict[Any, int] = {}
    for kind, attr in layouts.items():
        for end, count in zip(ends(kind), attr.size or (), strict=False):
            counts[end] = max(counts.get(end, 0), count)
    for attr in map(copy.copy, features.get_all_tensor_attrs()):
        kind, attr.index = attr.group_name, None
        is_node_type = kind is None if None in layouts else isinstance(kind, str)
        if is_node_type and kind not in counts and "edge" not in attr.attr_name:
            counts[kind] = features.get_tensor_size(attr)[0]
    return counts


def _edge_index(store: Any, attr: Any) -> Any:
    row, col = map(torch.as_tensor, store.get_edge_index(attr))
    if attr.layout == EdgeLayout.CSR:
        row = torch.repeat_interleave(row.diff())
    elif attr.layout == EdgeLayout.CSC:
        col = torch.repeat_interleave(col.diff())
    return torch.stack([row, col])
