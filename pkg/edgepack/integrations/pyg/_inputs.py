"""A loader's seeds, in any of PyG's forms, as checked keys on the host."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.sampler import NegativeSampling

from edgepack._errors import InputError, UnknownKeyError, warn
from edgepack.integrations._masks import AT_ONCE, is_mask, masked_keys
from edgepack.integrations._torch_devices import current_stream
from edgepack.integrations.pyg._foreign import as_data
from edgepack.integrations.pyg._options import Options, as_vector, edge_type_named
from edgepack.integrations.pyg._stores import graph_store_of, node_counts, query, relations
from edgepack.integrations.pyg._tables import edge_stores, edges_of, ends
from edgepack.memory.arrays._inputs import host_ids
from edgepack.table._schema import schema_of
from edgepack.table._stored import StoredGraph


def as_keys(values: Any, name: str) -> Tensor:
    """The values as int64, in which PyTorch can index and sort any 64-bit pattern."""
    ids = host_ids(values.detach().cpu() if isinstance(values, Tensor) else values, name)
    return torch.from_numpy(ids.astype(np.int64))


def _known_keys(graph: StoredGraph, values: Any, node_type: str | None, name: str) -> Tensor:
    keys = as_keys(values, name)
    known = torch.cat([query(graph, "contains", part, node_type) for part in keys.split(AT_ONCE)])
    if not known.all():
        at = int(known.byte().argmin())
        key = values[at].item() if hasattr(values[at], "item") else values[at]
        of_type = "" if node_type is None else f" of type {node_type!r}"
        raise UnknownKeyError(f"{name}[{at}] is {key}, which is not a node{of_type}", key)
    return keys


def _node_type(graph: StoredGraph, name: object, argument: str) -> Any:
    known = list(node_counts(graph))
    if name in known:
        return name
    if "" in schema_of(graph).names:
        raise InputError(f"{argument} must be keys, not {name!r}; graph.names.encode gives those of names")
    if not schema_of(graph).typed:
        raise InputError(f"{argument} names the node type {name!r}, but the graph has no types")
    problem = f"{argument} must name a type" if name is None else f"unknown node type {name!r} in {argument}"
    raise InputError(f"{problem}; the graph has {', '.join(map(repr, known))}")


def _is_type(value: object) -> bool:
    return isinstance(value, str) or (
        isinstance(value, tuple | list) and len(value) > 0 and all(isinstance(part, str) for part in value)
    )


def _split(value: Any) -> tuple[Any, Any]:
    """``(type, values)``, of which either may have been left out."""
    if _is_type(value):
        return value, None
    if isinstance(value, tuple | list) and len(value) == 2 and (value[0] is None or _is_type(value[0])):
        return value[0], value[1]
    return None, value


def read_nodes(
    graph: StoredGraph, input_nodes: Any, argument: str = "input_nodes"
) -> tuple[str | None, Tensor, Tensor | None]:
    """The input nodes' type and keys, and for a mask the places that are set."""
    name, values = _split(input_nodes)
    node_type = _node_type(graph, name, argument)
    values = as_vector(values.cpu() if isinstance(values, Tensor) else values)
    if values is not None and not is_mask(values):
        return node_type, _known_keys(graph, values, node_type, argument), None
    stream = current_stream(graph.memory.devices[0])
    keys, mask = masked_keys(graph, schema_of(graph).node_type_number(node_type), values, argument, stream)
    places = None if mask is None else torch.from_numpy(np.flatnonzero(mask))
    return node_type, torch.from_numpy(keys.view(np.int64)), places


def _type_of_links(name: Any, edge_types: list[Any]) -> Any:
    """The links need not be of a type that the graph has. Returns None for a short name of one that it has."""
    if isinstance(name, str) or len(name) not in (2, 3):
        return None
    if len(name) == 3:
        return tuple(name)
    return None if any(kind[::2] == tuple(name) for kind in edge_types) else (name[0], "to", name[1])


def read_links(graph: StoredGraph, data: Any, edge_label_index: Any) -> tuple[Any, Tensor]:
    """The input links' edge type, and their sources and destinations as two rows."""
    edge_type, values = _split(edge_label_index)
    if not schema_of(graph).typed:
        _node_type(graph, edge_type, "edge_label_index")
    elif edge_type is None:
        raise InputError(f"edge_label_index must name an edge type; the graph has {list(relations(graph))}")
    elif values is not None and (new_type := _type_of_links(edge_type, list(relations(graph)))):
        edge_type = new_type
        for end in ends(edge_type):
            _node_type(graph, end, "edge_label_index")
    else:
        edge_type = edge_type_named(edge_type, list(relations(graph)), "edge_label_index")
    if values is None:
        if graph_store_of(data) is not None:
            raise InputError("edge_label_index must hold the links, since a GraphStore is never decompressed")
        return edge_type, torch.stack(
            edges_of(edge_stores(as_data(data, Options()))[edge_type], edge_type)
        ).cpu().long()
    if not (hasattr(values, "__len__") and len(values) == 2 and all(map(np.iterable, values))):
        raise InputError("edge_label_index must have two rows: sources and destinations")
    src, dst = (_known_keys(graph, values[i], end, f"edge_label_index[{i}]") for i, end in enumerate(ends(edge_type)))
    if len(src) != len(dst):
        raise InputError(f"edge_label_index has {len(src)} sources but {len(dst)} destinations")
    return edge_type, torch.stack([src, dst])


def read_negatives(neg_sampling: Any, ratio: Any) -> NegativeSampling | None:
    if ratio and neg_sampling is not None:
        warn("neg_sampling is ignored, as in PyG, since there is a neg_sampling_ratio; give only one of them")
    try:
        negatives = NegativeSampling("binary", ratio) if ratio else NegativeSampling.cast(neg_sampling)
    except (TypeError, ValueError) as error:
        raise InputError(f"{'neg_sampling_ratio' if ratio else 'neg_sampling'} is wrong: {error}") from error
    if negatives is not None and negatives.is_triplet() and negatives.src_weight is not None:
        warn("the src_weight of neg_sampling is ignored, as in PyG, since triplets draw only destinations")
    return negatives


def check_negatives(negatives: NegativeSampling, graph: StoredGraph, edge_type: object) -> None:
    for name, end in list(zip(("src_weight", "dst_weight"), ends(edge_type), strict=True))[negatives.is_triplet() :]:
        weights, count = getattr(negatives, name), node_counts(graph)[end]
        if weights is not None and not (isinstance(weights, Tensor) and weights.shape == (count,)):
            raise InputError(f"neg_sampling's {name} must be a tensor with one weight for each of {count} nodes")
