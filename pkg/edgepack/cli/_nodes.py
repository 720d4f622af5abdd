"""Nodes and edge types, as they are written on the command line."""

import csv
from typing import Any

from edgepack._errors import InputError, UnknownKeyError
from edgepack.cli._input import Graph
from edgepack.cli._options import integers
from edgepack.table._format import EdgeType
from edgepack.table._names import Names
from edgepack.table._schema import schema_of
from edgepack.table._typed import TypedGraph

NODES_HELP = """keys or names, such as 35,1033 or 'ann,"Lee, Bo"'"""


def keys_from(text: str, option: str, graph: Graph, node_type: int) -> list[int]:
    """Names are a row of CSV."""
    if (known := names_of(graph, node_type)) is None:
        try:
            return integers(text)
        except ValueError:
            raise InputError(f"{option} must be integers, as the graph's ids are, not {text!r}") from None
    try:
        names = [name for name in next(csv.reader([text.strip()], skipinitialspace=True, strict=True)) if name]
    except csv.Error:
        raise InputError(f"the quotes of {option} do not pair up in {text!r}") from None
    keys: list[int] = known.encode(names, missing="empty").tolist()
    if -1 in keys:
        raise not_a_node(option, names[keys.index(-1)])
    return keys


def not_a_node(option: str, node: Any) -> UnknownKeyError:
    return UnknownKeyError(f"{option} holds {node!r}, which is not a node of the graph", node)


def names_of(graph: Graph, node_type: int) -> Names | None:
    return schema_of(graph).names.get(schema_of(graph).node_types[node_type].name)


def keys_or_names(keys: Any, graph: Graph, node_type: int = 0) -> list[Any]:
    names = names_of(graph, node_type)
    listed: list[Any] = keys.tolist() if names is None else names.decode(keys)
    return listed


def label(edge_type: EdgeType) -> str:
    return ":".join(edge_type)


def metapath_from(text: str | None, graph: Graph) -> list[EdgeType] | None:
    """Hops are relations, or source:relation:target, between commas or, as in PGLBox, hyphens."""
    if text is None:
        return None
    if not isinstance(graph, TypedGraph):
        raise InputError("--metapath needs a typed graph")
    known: dict[str, object] = {each[1]: each[1] for each in graph.edge_types}
    known |= {label(each): each for each in graph.edge_types}
    words = [word.strip() for word in text.split(",")]
    hops = [hop for word in words for hop in ([word] if word in known else word.split("-"))]
    return [graph.edge_types[schema_of(graph).relation_number(known.get(hop, hop))] for hop in hops]


def start_type(graph: Graph, metapath: list[EdgeType] | None) -> int:
    """The number of the node type whose lists the first hop reads."""
    relations = schema_of(graph).relations
    return relations[schema_of(graph).relation_number(metapath[0]) if metapath else 0].rows if relations else 0


def keys_at(graph: Graph, indices: object, node_type: int) -> Any:
    if isinstance(graph, TypedGraph):
        return graph.keys_at(indices, graph.node_types[node_type])
    return graph.keys_at(indices)
