"""The arguments of ``updated``, checked and sorted by node type and relation."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from edgepack._errors import InputError
from edgepack.table._columns import read_times
from edgepack.table._dictionary import Text, read_ids
from edgepack.table._edges import Ids
from edgepack.table._format import Relation
from edgepack.table._frames import columns_of, is_frame
from edgepack.table._options import EdgeOptions, NodeOptions, as_mapping, edge_pair, label_of
from edgepack.table._schema import Schema
from edgepack.table.pipeline._node_times import GivenNodeTimes
from edgepack.table.pipeline._records import Edges

_NOTHING = np.empty(0, np.int64)


class Arguments(NamedTuple):
    add: object
    nodes: object
    node_times: object
    remove: object
    remove_nodes: object
    before: object


@dataclass
class NodeChange:
    """Each column of keys or names is under the name of its argument."""

    added: dict[str, Ids | Text] = field(default_factory=dict)  # These will be nodes.
    removed: dict[str, Ids | Text] = field(default_factory=dict)
    unlinked: dict[str, Ids | Text] = field(default_factory=dict)  # These are ends of edges that are removed.
    times: GivenNodeTimes | None = None


@dataclass
class EdgeChange:
    """Its ends are in the NodeChange of their types, under these names."""

    added: Edges[Any]
    added_ends: tuple[str, str] | None = None
    removed_ends: tuple[str, str] | None = None
    before: Ids | None = None  # One time.

    def reversed(self) -> "EdgeChange":
        added, removed = (ends and ends[::-1] for ends in (self.added_ends, self.removed_ends))
        return EdgeChange(self.added.reversed(), added, removed, self.before)


class Changes:
    """``nodes`` and ``edges`` have an item for every node type and relation, by number."""

    def __init__(self, schema: Schema, arguments: Arguments, stream: object) -> None:
        self._schema, self._stream = schema, stream
        self.nodes = [NodeChange() for _ in schema.node_types]
        self.edges = [EdgeChange(_no_edges(relation)) for relation in schema.relations]
        self._read_nodes(arguments)
        for number, label, value in self._by_relation(arguments.add, "add"):
            self._add(number, f"add{label}", value)
        for number, label, value in self._by_relation(arguments.remove, "remove"):
            self._remove(number, f"remove{label}", value)
        self._read_before(arguments.before)
        for number, relation in enumerate(schema.relations):
            if relation.reverse is not None and not schema.is_reverse(number):
                self.edges[relation.reverse] = self.edges[number].reversed()

    def _read_nodes(self, arguments: Arguments) -> None:
        for number, label, value in self._by_node_type(arguments.nodes, "nodes"):
            self.nodes[number].added |= NodeOptions(None, value, None, label).read(self._stream)[0]
        for number, label, value in self._by_node_type(arguments.node_times, "node_times"):
            keys, self.nodes[number].times = NodeOptions(None, None, value, label).read(self._stream)
            self.nodes[number].added |= keys
        for number, label, value in self._by_node_type(arguments.remove_nodes, "remove_nodes"):
            self.nodes[number].removed[f"remove_nodes{label}"] = read_ids(value, f"remove_nodes{label}", self._stream)

    def _add(self, number: int, name: str, value: Any) -> None:
        relation, change = self._schema.relations[number], self.edges[number]
        if isinstance(value, str | PathLike):
            raise InputError(f"{name} is a path, but must be the edges; the command `edgepack update` reads files")
        if is_frame(value):
            value = dict(columns_of(value, name))
        given = value if isinstance(value, Mapping) else dict(zip(("src", "dst"), edge_pair(value, name), strict=True))
        given = {key: column for key, column in given.items() if column is not None}
        wanted = ["src", "dst", *(key for key in ("weights", "times") if getattr(change.added, key) is not None)]
        if given.keys() != set(wanted):
            has, needs = (", ".join(map(str, keys)) for keys in (given, wanted))
            raise InputError(f"{name} has {has or 'nothing'}, but must be a dict or DataFrame with exactly {needs}")
        options = EdgeOptions(relation.direction, False, label=f" of {name}")
        read = options.read(given["src"], given["dst"], given.get("weights"), given.get("times"), self._stream)
        change.added = replace(change.added, src=read.src, dst=read.dst, weights=read.weights, times=read.times)
        change.added_ends = f"src of {name}", f"dst of {name}"
        for nodes, end, ids in zip(self._ends(relation), change.added_ends, (read.src, read.dst), strict=True):
            nodes.added[end] = ids

    def _remove(self, number: int, name: str, value: object) -> None:
        relation = self._schema.relations[number]
        read = EdgeOptions("out", False, label=f" of {name}").read(*edge_pair(value, name), None, None, self._stream)
        self.edges[number].removed_ends = ends = f"src of {name}", f"dst of {name}"
        for nodes, end, ids in zip(self._ends(relation), ends, (read.src, read.dst), strict=True):
            nodes.unlinked[end] = ids

    def _read_before(self, before: object) -> None:
        """One time serves for every relation that has times."""
        relations = self._schema.relations
        if before is None or isinstance(before, Mapping):
            limits = self._by_relation(before, "before")
        else:
            timed = [number for number, relation in enumerate(relations) if relation.has_own_times]
            limits = [(number, "", before) for number in timed or range(len(relations))]
        for number, label, value in limits:
            if not relations[number].has_own_times:
                raise InputError(f"before{label} drops edges by their times, but these have none of their own")
            is_array = hasattr(value, "shape") and not isinstance(value, np.generic)
            time = getattr(value, "reshape")(-1) if is_array else [value]  # noqa: B009
            self.edges[number].before = read_times(time, f"before{label}", 1, "limits", self._stream)

    def _ends(self, relation: Relation) -> list[NodeChange]:
        """The changes to the source type and to the target type."""
        ends = [self.nodes[relation.rows], self.nodes[relation.targets]]
        return ends[::-1] if relation.direction == "in" else ends

    def _by_node_type(self, value: object, name: str) -> list[tuple[int, str, Any]]:
        if not self._schema.typed:
            return [] if value is None else [(0, "", value)]
        given = as_mapping(value, name).items()
        return [(self._schema.node_type_number(key), label_of(key), item) for key, item in given if item is not None]

    def _by_relation(self, value: object, name: str) -> list[tuple[int, str, Any]]:
        if not self._schema.typed:
            return [] if value is None else [(0, "", value)]
        found: dict[int, tuple[int, str, Any]] = {}
        for key, item in as_mapping(value, name).items():
            relation = self._schema.relations[number := self._schema.relation_number(key)]
            if relation.reverse is not None and self._schema.is_reverse(number):
                original = self._schema.relations[relation.reverse].name
                raise InputError(f"{name} has {key!r}, which changes with its original; give {original!r} instead")
            if number in found:
                raise InputError(f"{name} has {relation.name!r} twice")
            found[number] = number, label_of(key), item
        return [each for each in found.values() if each[2] is not None]


def _no_edges(relation: Relation) -> Edges[Any]:
    weights = np.empty(0) if relation.weights else None
    times = np.empty(0, relation.time_dtype) if relation.has_own_times else None
    has_ids = relation.edge_ids is not None
    return Edges(_NOTHING, _NOTHING, relation.direction, relation.dedupe, weights, times, has_ids, relation.weight_bits)
