"""TypedGraph: node types with keys of their own, and relations between them, in one table."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from edgepack._arguments import instance, tolerates_missing
from edgepack._sizes import format_size
from edgepack.memory._reservation import Reservation
from edgepack.memory.arrays._array import Array
from edgepack.table import _options, _queries
from edgepack.table._build import Build, GivenEdges
from edgepack.table._format import EdgeType
from edgepack.table._names import Names
from edgepack.table._stored import StoredGraph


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
        relation may be given in ``nodes`` or ``num_nodes``. Each node type has integer keys, or names if any of its ids
        are strings.

        Parameters
        ----------
        reverse : bool, or mapping to bool or str
            Add ``(target type, "rev_" + relation, source type)``, or a relation of the name given. It has the same
            weights, times and edge ids as its original.
        """
        names = list(map(_options.check_edge_type, instance(edges, "edges", Mapping)))  # type: ignore[type-abstract]
        pairs = {name: _options.edge_pair(edges[name], f"edges[{name!r}]") for name in names}
        options = _options.typed_edge_options(
            names, direction=direction, dedupe=dedupe, edge_ids=edge_ids, weight_bits=weight_bits
        )
        weights = _options.by_edge_type(_options.as_mapping(weights, "weights"), "weights", names, None)
        times = _options.by_edge_type(_options.as_mapping(times, "times"), "times", names, None)
        given = {name: GivenEdges(options[name], *pairs[name], weights[name], times[name]) for name in names}
        reverses = _options.reverse_relations(reverse, options)
        ends = (end for name in names for end in name[::2])
        node_types = _options.typed_node_options(ends, num_nodes, nodes, node_times)
        return cls(*Build("TypedGraph", memory, placement, stream).from_edges(node_types, given, reverses))

    @property
    def node_types(self) -> list[str]:
        """Their names, in the order in which batches and walks number them."""
        return [node_type.name for node_type in self._header.node_types]

    @property
    def edge_types(self) -> list[EdgeType]:
        """The edge types that were given, and then the reverse ones."""
        return [relation.name for relation in self._header.relations]

    @property
    def num_nodes(self) -> dict[str, int]:
        """The number of keys, by node type."""
        return {node_type.name: node_type.size for node_type in self._header.node_types}

    @property
    def num_edges(self) -> dict[EdgeType, int]:
        """The edges that are stored, by edge type."""
        return {relation.name: relation.num_edges for relation in self._header.relations}

    @property
    def direction(self) -> dict[EdgeType, str]:
        """Whose neighbours are stored, by edge type."""
        return {relation.name: relation.direction for relation in self._header.relations}

    @property
    def time_dtype(self) -> dict[EdgeType, np.dtype[Any] | None]:
        """The type of each edge type's times, which for dates tells their unit, or None for one without times."""
        return {each.name: np.dtype(each.time_dtype) if each.time_dtype else None for each in self._header.relations}

    @property
    def names(self) -> dict[str, Names | None]:
        """The dictionary between names and keys of each node type, or None for one whose ids are integers."""
        return {name: self._schema.names.get(name) for name in self.node_types}

    def degree(self, keys: object, edge_type: object = None, *, missing: str = "raise", stream: object = None) -> Array:
        """``keys`` are of the type whose lists are stored: the source type, or with "in" the target type."""
        return self._image.query(
            _queries.degree, stream, self._schema.relation_number(edge_type), keys, not tolerates_missing(missing)
        )

    def neighbors(
        self, keys: object, edge_type: object = None, *, missing: str = "raise", stream: object = None
    ) -> tuple[Array, Array]:
        """As ``GraphTable.neighbors``, in one relation. ``keys`` are of the type that ``degree`` takes."""
        return self._image.query(
            _queries.neighbors, stream, self._schema.relation_number(edge_type), keys, not tolerates_missing(missing)
        )

    def has_edges(
        self, src: object, dst: object, edge_type: object = None, *, missing: str = "raise", stream: object = None
    ) -> Array:
        """As ``GraphTable.has_edges``. ``src`` is of the source type, and ``dst`` of the target type."""
        strict = not tolerates_missing(missing)
        return self._image.query(_queries.has_edges, stream, self._schema.relation_number(edge_type), src, dst, strict)

    def contains(self, keys: object, node_type: str | None = None, *, stream: object = None) -> Array:
        """Whether each key is a node of that type, as bool."""
        return self._image.query(_queries.contains, stream, self._schema.node_type_number(node_type), keys)

    def index(
        self, keys: object, node_type: str | None = None, *, missing: str = "raise", stream: object = None
    ) -> Array:
        """Each key's index within that node type, as int64."""
        return self._image.query(
            _queries.index, stream, self._schema.node_type_number(node_type), keys, not tolerates_missing(missing)
        )

    def keys(
        self, node_type: str | None = None, start: int = 0, stop: int | None = None, *, stream: object = None
    ) -> Array:
        """The keys of that node type in index order, cut as by the slice ``[start:stop]``."""
        return self._image.keys(self._schema.node_type_number(node_type), start, stop, stream)

    def keys_at(self, indices: object, node_type: str | None = None, *, stream: object = None) -> Array:
        """The key at each index of that node type."""
        return self._image.query(_queries.keys_at, stream, self._schema.node_type_number(node_type), indices)

    def __repr__(self) -> str:
        return (
            f"TypedGraph(nodes={self.num_nodes}, edges={self.num_edges}, "
            f"{format_size(self.nbytes)} on {', '.join(self.memory.devices)})"
        )
