"""What a graph consists of, for the layers above tables. They know its types by number."""

from collections.abc import Mapping

from edgepack._errors import InputError
from edgepack.table._format import EdgeType, Header
from edgepack.table._names import Names


class Schema:
    """It is read-only. Two schemas are equal if their graphs have the same bytes.

    ``names`` has the node types that have any. That of a GraphTable is called "".
    """

    __slots__ = ("_header", "_node_numbers", "_relation_numbers", "names", "node_types", "relations", "typed")

    def __init__(self, header: Header, typed: bool, names: Mapping[str, Names]) -> None:
        self._header, self.typed, self.names = header, typed, names
        self.node_types, self.relations = header.node_types, header.relations
        self._node_numbers: dict[object, int] = {each.name: number for number, each in enumerate(self.node_types)}
        self._relation_numbers: dict[object, int] = {each.name: number for number, each in enumerate(self.relations)}

    def __setattr__(self, name: str, value: object) -> None:
        if hasattr(self, name):
            raise AttributeError("a schema cannot be changed")
        super().__setattr__(name, value)

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Schema) and self._header == other._header)

    def node_type_number(self, name: object) -> int:
        """None stands for the only node type."""
        return self._number(name, "node type", self._node_numbers)

    def relation_number(self, name: object) -> int:
        """None stands for the only edge type, and a relation's name for its edge type if there is only one such."""
        if isinstance(name, str) and len(named := [each.name for each in self.relations if each.name[1] == name]) == 1:
            name = named[0]
        name = tuple(name) if isinstance(name, list) else name
        return self._number(name, "edge type", self._relation_numbers, where=" in edge_type=")

    def is_reverse(self, relation: int) -> bool:
        """Whether ``reverse=`` made it from another."""
        other = self.relations[relation].reverse
        return other is not None and other < relation

    def reverse_made_from(self, relation: int) -> EdgeType | None:
        """The relation that ``reverse=`` added for this one, and that has its edge ids. It always comes later."""
        other = self.relations[relation].reverse
        return self.relations[other].name if other is not None and other > relation else None

    def _number(self, name: object, what: str, numbers: dict[object, int], where: str = "") -> int:
        if name is None and len(numbers) == 1:
            return 0
        if not self.typed:
            raise InputError(f"a GraphTable has no {what} {name!r}; types belong to a TypedGraph")
        parts = name if isinstance(name, tuple) else (name,)
        if not all(isinstance(part, str) for part in parts) or name not in numbers:
            problem = f"say which {what}{where}" if name is None else f"unknown {what} {name!r}"
            raise InputError(f"{problem}; the graph has {', '.join(map(repr, numbers))}")
        return numbers[name]


class HasSchema:
    """A graph, or something that was sampled from one."""

    __slots__ = ()
    _schema: Schema


def schema_of(owner: HasSchema) -> Schema:
    return owner._schema
