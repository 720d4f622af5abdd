"""The keywords that describe a graph, checked before any edge is touched."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from edgepack._arguments import choice, flag, instance, integer
from edgepack._errors import InputError
from edgepack.table._columns import read_times, read_weights
from edgepack.table._dictionary import read_ids
from edgepack.table._edges import MAX_NODES, Ids
from edgepack.table._format import FEWEST_WEIGHT_BITS, USUAL_WEIGHT_BITS, EdgeType
from edgepack.table._frames import is_frame
from edgepack.table.pipeline._node_times import GivenNodeTimes
from edgepack.table.pipeline._records import Edges
from edgepack.table.pipeline._vectors import Vector

V = TypeVar("V", bound=Vector)

DIRECTIONS = ("out", "in", "both")
NAMELESS = ("", "", "")  # The one relation of a GraphTable. Its one node type is "".


@dataclass(frozen=True)
class EdgeOptions:
    """The keywords that concern one relation. ``label`` follows the names of arguments in errors."""

    direction: str
    dedupe: bool
    edge_ids: bool = False
    weight_bits: int | None = None
    label: str = ""

    def __post_init__(self) -> None:
        choice(self.direction, f"direction{self.label}", DIRECTIONS)
        flag(self.dedupe, f"dedupe{self.label}")
        flag(self.edge_ids, f"edge_ids{self.label}")
        check_weight_bits(self.weight_bits, self.label)

    def read(self, src: object, dst: object, weights: object, times: object, stream: object) -> Edges[Any]:
        """Each end is keys or names."""
        label = self.label
        sources, targets = read_ids(src, f"src{label}", stream), read_ids(dst, f"dst{label}", stream)
        if len(targets) != len(sources):
            raise InputError(f"src{label} has {len(sources)} entries but dst{label} has {len(targets)}")
        return self.with_columns(sources, targets, weights, times, stream)

    def with_columns(self, sources: V, targets: V, weights: object, times: object, stream: object) -> Edges[V | Ids]:
        label, size = self.label, len(sources)
        if self.weight_bits is not None and weights is None and not label:  # In a TypedGraph, it may be for others.
            raise InputError("weight_bits needs weights")
        return self.of(
            sources,
            targets,
            None if weights is None else read_weights(weights, f"weights{label}", size, "edges", stream),
            None if times is None else read_times(times, f"times{label}", size, "edges", stream),
        )

    def of(self, src: V, dst: V, weights: V | None, times: V | None) -> Edges[V]:
        """The vectors must have been checked."""
        bits = check_weight_bits(self.weight_bits, self.label)
        return Edges(src, dst, self.direction, bool(self.dedupe), weights, times, bool(self.edge_ids), bits)


@dataclass
class NodeOptions:
    """The keywords that concern one node type."""

    num_nodes: int | None
    nodes: object
    node_times: object = None
    label: str = ""

    def __post_init__(self) -> None:
        if self.num_nodes is not None:
            self.num_nodes = integer(self.num_nodes, f"num_nodes{self.label}", 0, MAX_NODES)

    def read(self, stream: object) -> tuple[dict[str, Any], GivenNodeTimes | None]:
        """The keys or names that are nodes whether or not they have an edge, by argument; and the times."""
        name = f"nodes{self.label}"
        listed = {} if self.nodes is None else {name: read_ids(self.nodes, name, stream)}
        if self.node_times is None:
            return listed, None
        keys, times = pair_of(self.node_times, name := f"node_times{self.label}", "(keys, times)")
        ids = read_ids(keys, f"{name}[0]", stream)
        given = GivenNodeTimes(f"{name}[0]", ids, read_times(times, f"{name}[1]", len(ids), "keys", stream))
        return listed | {given.name: ids}, given


def num_nodes_with_names(cause: str, label: str) -> InputError:
    advice = "leave it out, and list any nodes without an edge in nodes="
    return InputError(f"{cause}, so num_nodes{label} cannot number them; {advice}")


def check_weight_bits(bits: int | None, label: str = "") -> int | None:
    return None if bits is None else integer(bits, f"weight_bits{label}", FEWEST_WEIGHT_BITS, USUAL_WEIGHT_BITS)


def pair_of(value: Any, name: str, parts: str) -> tuple[object, object]:
    if not (isinstance(value, tuple | list) and len(value) == 2):
        raise InputError(f"{name} must be a pair, {parts}, not a {type(value).__name__}")
    return value[0], value[1]


def edge_pair(value: Any, name: str) -> tuple[object, object]:
    """It may also be a matrix of two rows, as an edge_index is."""
    try:
        src, dst = [] if isinstance(value, Mapping | str) or is_frame(value) else value
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a pair, (src, dst)") from None
    return src, dst


def check_edge_type(name: Any) -> EdgeType:
    if not (isinstance(name, tuple) and len(name) == 3 and all(isinstance(part, str) for part in name)):
        raise InputError(f"an edge type must be three strings, (source type, relation, target type), not {name!r}")
    return name


def label_of(name: object) -> str:
    """What follows an argument's name where it is a mapping by type."""
    return f"[{name!r}]"


def as_mapping(value: Any, name: str) -> Mapping[Any, Any]:
    if value is not None and not isinstance(value, Mapping):
        raise InputError(f"{name} must be a mapping by type, not a {type(value).__name__}")
    return value or {}


def by_edge_type(value: Any, name: str, known: Collection[EdgeType], default: Any) -> dict[EdgeType, Any]:
    """``value`` is one for all, or a mapping by edge type or by the unique name of a relation."""
    if not isinstance(value, Mapping):
        return dict.fromkeys(known, value)
    found = dict.fromkeys(known, default)
    by_relation: defaultdict[str, list[EdgeType]] = defaultdict(list)
    for edge_type in known:
        by_relation[edge_type[1]].append(edge_type)
    for key, item in value.items():
        named = [key] if key in found else by_relation[key]
        if len(named) != 1:
            raise InputError(f"unknown edge type {key!r} in {name}; the graph has {', '.join(map(repr, known))}")
        found[named[0]] = item
    return found


def typed_edge_options(names: Collection[EdgeType], **keywords: object) -> dict[EdgeType, EdgeOptions]:
    """The keywords are the fields of EdgeOptions, each one for all or by type."""
    defaults = {"direction": "out", "dedupe": False, "edge_ids": False, "weight_bits": None}
    settings = {key: by_edge_type(keywords[key], key, names, default) for key, default in defaults.items()}
    return {
        name: EdgeOptions(**{key: by[name] for key, by in settings.items()}, label=label_of(name)) for name in names
    }


def typed_node_options(
    ends: Iterable[str], num_nodes: object, nodes: object, node_times: object
) -> dict[str, NodeOptions]:
    """The node types are the ``ends`` of the relations, and then any others that have nodes."""
    counts, extras, times = (
        as_mapping(num_nodes, "num_nodes"),
        as_mapping(nodes, "nodes"),
        as_mapping(node_times, "node_times"),
    )
    if not (known := dict.fromkeys([*ends, *counts, *extras])):
        raise InputError("a TypedGraph needs at least one type")
    if stray := [name for name in times if name not in known]:
        raise InputError(f"unknown node type {stray[0]!r} in node_times; the graph has {', '.join(map(repr, known))}")
    return {
        name: NodeOptions(
            counts.get(name), extras.get(name), times.get(name), label_of(instance(name, "a node type", str))
        )
        for name in known
    }


def reverse_relations(reverse: object, options: Mapping[EdgeType, EdgeOptions]) -> dict[EdgeType, EdgeType]:
    """The edge type that ``reverse`` adds for each relation that gets one."""
    reverses: dict[EdgeType, EdgeType] = {}
    taken = set(options)
    for name, value in by_edge_type(reverse, "reverse", options, False).items():
        source, relation, target = name
        if options[name].direction == "both" and source != target:
            raise InputError(f"direction 'both' needs one node type, but {name!r} joins two; use reverse=")
        if isinstance(value, str) or flag(value, f"reverse[{name!r}]"):
            new = target, value if isinstance(value, str) else f"rev_{relation}", source
            if new in taken:
                raise InputError(f"the reverse of {name!r} would be {new!r}, which exists; name it in reverse=")
            reverses[name] = new
            taken.add(new)
    return reverses
