"""TypedGraph: node types with keys of their own, and relations between them, in one table."""

import dataclasses
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any, Self

from edgepack._arguments import flag, instance, tolerates_missing
from edgepack._errors import InputError
from edgepack._settings import Settings
from edgepack._sizes import format_size
from edgepack.memory._reservation import Reservation
from edgepack.memory.arrays._array import Array
from edgepack.table import _queries
from edgepack.table._build import EdgeOptions, NodeOptions, building, host_scratch, memory_near, read_node_times
from edgepack.table._edges import Ids
from edgepack.table._format import EdgeType
from edgepack.table._names import Names
from edgepack.table._stored import StoredGraph
from edgepack.table._time_types import in_one_unit
from edgepack.table.pipeline._node_times import GivenNodeTimes
from edgepack.table.pipeline._records import Edges


class TypedGraph(StoredGraph):
    """A compressed graph with node and edge types. Each node type has its own keys: user 5 is not item 5.

    An edge type is ``(source type, relation, target type)``; where a relation's name is unique, that will do. The
    queries are those of ``GraphTable``, with the type as a further argument.

    Examples
    --------
    >>> graph = ep.TypedGraph.from_edges({("user", "buys", "item"): ([5, 5, 6], [5, 9, 9])}, reverse=True)
    >>> graph.num_nodes, graph.edge_types
    ({'user': 2, 'item': 2}, [('user', 'buys', 'item'), ('item', 'rev_buys', 'user')])
    >>> graph.degree([5, 9], "rev_buys").tolist()
    [1, 2]
    """

    _typed = True

    @classmethod
    def from_edges(
        cls,
        edges: Mapping[EdgeType, Any],
        *,
        reverse: bool | Mapping[EdgeType, bool | str] = False,
        direction: str | Mapping[EdgeType, str] = "out",
        num_nodes: Mapping[str, int] | None = None,
        nodes: Mapping[str, object] | None = None,
        weights: Mapping[EdgeType, object] | None = None,
        weight_bits: int | Mapping[EdgeType, int] | None = None,
        times: Mapping[EdgeType, object] | None = None,
        node_times: Mapping[str, tuple[object, object]] | None = None,
        edge_ids: bool | Mapping[EdgeType, bool] = False,
        dedupe: bool | Mapping[EdgeType, bool] = False,
        memory: Reservation | None = None,
        placement: str | None = None,
        stream: object = None,
    ) -> Self:
        """Build a graph from ``{(source type, relation, target type): (src, dst)}``.

        The keywords are those of ``GraphTable.from_edges``, as mappings by type; a type that is left out gets the
        default. Flags, ``direction`` and ``weight_bits`` may also be one value for all. A node type that has no
        relation may be given in ``nodes`` or ``num_nodes``.

        Parameters
        ----------
        reverse : bool, or mapping to bool or str
            Add ``(target type, "rev_" + relation, source type)``, or a relation of the name given. It has the same
            weights, times and edge ids as its original.
        """
        names = [_edge_type(name) for name in instance(edges, "edges", Mapping)]  # type: ignore[type-abstract]
        pairs = {name: _pair(name, edges[name]) for name in names}
        settings = {
            "direction": _by_type(direction, "direction", names, "out"),
            "dedupe": _by_type(dedupe, "dedupe", names, False),
            "edge_ids": _by_type(edge_ids, "edge_ids", names, False),
            "weights": _by_type(_mapping(weights, "weights"), "weights", names, None),
            "weight_bits": _by_type(weight_bits, "weight_bits", names, None),
            "times": _by_type(_mapping(times, "times"), "times", names, None),
        }
        options = {n: EdgeOptions(**{key: by[n] for key, by in settings.items()}, label=f"[{n!r}]") for n in names}
        reverses = _reverses(_by_type(reverse, "reverse", names, False), options)
        counts, extras = _mapping(num_nodes, "num_nodes"), _mapping(nodes, "nodes")
        node_types = dict.fromkeys([*(end for name in names for end in name[::2]), *counts, *extras])
        if not node_types:
            raise InputError("a TypedGraph needs at least one type")
        if stray := [name for name in _mapping(node_times, "node_times") if name not in node_types]:
            raise InputError(
                f"unknown node type {stray[0]!r} in node_times; the graph has {', '.join(map(repr, node_types))}"
            )
        placement = Settings.resolve(placement=placement).placement

        memory = memory_near(memory, (vector for pair in pairs.values() for vector in pair))
        with host_scratch():
            read = {name: options[name].read(*pairs[name], stream) for name in names}
            given = {name: read_node_times(pair, f"[{name!r}]", stream) for name, pair in (node_times or {}).items()}
            read, timed = _in_one_unit(read, {name: each for name, each in given.items() if each is not None})
        ends: defaultdict[str, dict[str, Ids]] = defaultdict(dict)  # The columns that hold each node type's keys.
        for end, place in ("src", 0), ("dst", 2):
            for name in names:
                ends[name[place]][f"{end}[{name!r}]"] = getattr(read[name], end)
        with building(memory, sum(2 * len(relation.src) for relation in read.values())) as image:
            for node_type in node_types:
                label = f"[{instance(node_type, 'a node type', str)!r}]"
                node_options = NodeOptions(counts.get(node_type), extras.get(node_type), label)
                columns = node_options.extra(timed.get(node_type), stream) | ends[node_type]
                node_options.add_to(image, node_type, columns, timed.get(node_type))
            numbers = {name: number for number, name in enumerate([*names, *reverses.values()])}
            for name in names:
                image.add_edges(name, read[name], numbers[reverses[name]] if name in reverses else None)
            for name, reversed_name in reverses.items():
                swapped = dataclasses.replace(read[name], src=read[name].dst, dst=read[name].src)
                image.add_edges(reversed_name, swapped, numbers[name])
            return cls(*image.store(memory, "TypedGraph", placement))

    @property
    def node_types(self) -> list[str]:
        return [node_type.name for node_type in self._header.node_types]

    @property
    def edge_types(self) -> list[EdgeType]:
        """The edge types that were given, and then the reverse ones."""
        return [relation.name for relation in self._header.relations]

    @property
    def num_nodes(self) -> dict[str, int]:
        return {node_type.name: node_type.size for node_type in self._header.node_types}

    @property
    def num_edges(self) -> dict[EdgeType, int]:
        return {relation.name: relation.num_edges for relation in self._header.relations}

    @property
    def direction(self) -> dict[EdgeType, str]:
        return {relation.name: relation.direction for relation in self._header.relations}

    @property
    def names(self) -> dict[str, Names | None]:
        """For each node type: the dictionary whose codes are its keys, or None if its ids are integers."""
        return {name: self._schema.names.get(name) for name in self.node_types}

    def degree(self, keys: object, edge_type: object = None, *, missing: str = "raise", stream: object = None) -> Array:
        """``keys`` are of the type whose lists are stored: the source type, or with "in" the target type."""
        return self._image.query(
            _queries.degree, stream, self._schema.relation_number(edge_type), keys, not tolerates_missing(missing)
        )

    def neighbors(
        self, keys: object, edge_type: object = None, *, missing: str = "raise", stream: object = None
    ) -> tuple[Array, Array]:
        return self._image.query(
            _queries.neighbors, stream, self._schema.relation_number(edge_type), keys, not tolerates_missing(missing)
        )

    def has_edges(
        self, src: object, dst: object, edge_type: object = None, *, missing: str = "raise", stream: object = None
    ) -> Array:
        strict = not tolerates_missing(missing)
        return self._image.query(_queries.has_edges, stream, self._schema.relation_number(edge_type), src, dst, strict)

    def contains(self, keys: object, node_type: str | None = None, *, stream: object = None) -> Array:
        return self._image.query(_queries.contains, stream, self._schema.node_type_number(node_type), keys)

    def index(
        self, keys: object, node_type: str | None = None, *, missing: str = "raise", stream: object = None
    ) -> Array:
        return self._image.query(
            _queries.index, stream, self._schema.node_type_number(node_type), keys, not tolerates_missing(missing)
        )

    def keys(
        self, node_type: str | None = None, start: int = 0, stop: int | None = None, *, stream: object = None
    ) -> Array:
        return self._image.keys(self._schema.node_type_number(node_type), start, stop, stream)

    def keys_at(self, indices: object, node_type: str | None = None, *, stream: object = None) -> Array:
        return self._image.query(_queries.keys_at, stream, self._schema.node_type_number(node_type), indices)

    def __repr__(self) -> str:
        return (
            f"TypedGraph(nodes={self.num_nodes}, edges={self.num_edges}, "
            f"{format_size(self.nbytes)} on {', '.join(self.memory.devices)})"
        )


def _edge_type(name: Any) -> EdgeType:
    if not (isinstance(name, tuple) and len(name) == 3 and all(isinstance(part, str) for part in name)):
        raise InputError(f"an edge type must be three strings, (source type, relation, target type), not {name!r}")
    return name


def _pair(name: EdgeType, value: Any) -> tuple[object, object]:
    try:
        src, dst = value
    except (TypeError, ValueError):
        raise InputError(f"edges[{name!r}] must be a pair, (src, dst)") from None
    return src, dst


def _mapping(value: Any, name: str) -> Mapping[Any, Any]:
    if value is not None and not isinstance(value, Mapping):
        raise InputError(f"{name} must be a mapping by type, not a {type(value).__name__}")
    return value or {}


def _by_type(value: Any, name: str, known: Collection[EdgeType], default: Any) -> dict[EdgeType, Any]:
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


def _reverses(wanted: dict[EdgeType, Any], options: dict[EdgeType, EdgeOptions]) -> dict[EdgeType, EdgeType]:
    reverses: dict[EdgeType, EdgeType] = {}
    taken = set(options)
    for name, value in wanted.items():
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


def _in_one_unit(
    relations: dict[EdgeType, Edges[Ids]], nodes: dict[str, GivenNodeTimes]
) -> tuple[dict[EdgeType, Edges[Ids]], dict[str, GivenNodeTimes]]:
    """One seed time is compared with every relation and node type, so dates must share their unit."""
    of_edges = {f"times[{name!r}]": edges.times for name, edges in relations.items() if edges.times is not None}
    times = in_one_unit(of_edges | {f"node_times[{name!r}]": given.times for name, given in nodes.items()})
    return (
        {name: dataclasses.replace(edges, times=times.get(f"times[{name!r}]")) for name, edges in relations.items()},
        {name: given._replace(times=times[f"node_times[{name!r}]"]) for name, given in nodes.items()},
    )
