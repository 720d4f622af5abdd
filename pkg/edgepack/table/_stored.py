"""What GraphTable and TypedGraph have in common: an image in a reservation, whose types are known by number."""

from collections.abc import Callable
from dataclasses import asdict
from typing import TypeVar

from edgepack._arguments import integer
from edgepack._errors import InputError, warn
from edgepack._version import __version__
from edgepack.memory._reservation import pool_near
from edgepack.memory._sharing import TableHandle
from edgepack.memory.arrays._array import Array
from edgepack.memory.arrays._call import Call
from edgepack.memory.budget._pool import Pool
from edgepack.memory.storage._storage import Storage
from edgepack.table import _queries
from edgepack.table._format import Header
from edgepack.table._names import Names
from edgepack.table._table import StoredTable
from edgepack.table._view import GraphView
from edgepack.table.saving._save import Contents, graph_contents, name_tensors

T = TypeVar("T")


class StoredGraph(StoredTable):
    _typed = False

    def __init__(self, header: Header, storage: Storage, names: Names | None = None) -> None:
        if not isinstance(header, Header):
            raise TypeError(f"make one with {type(self).__name__}.from_edges")
        self._header, self._storage, self._names = header, storage, names
        self._kind = "TypedGraph" if self._typed else "GraphTable"
        self._views = {pool: GraphView(header, storage.region(pool).address) for pool in storage.pools}

    def _share(self) -> TableHandle:
        table = {"version": __version__, "kind": self._kind, "header": asdict(self._header)}
        return self._storage.share(table, list(name_tensors(self._names).values()))

    def _contents(self) -> Contents:
        return graph_contents(self._kind, self._header, self._storage, self._names)

    def _node_type(self, name: object) -> int:
        """The number of a node type. None stands for the only one."""
        return self._number(name, "node type", [node_type.name for node_type in self._header.node_types])

    def _relation(self, name: object) -> int:
        """The number of an edge type. None stands for the only one, and a relation's name if it is unique."""
        names = [relation.name for relation in self._header.relations]
        if isinstance(name, str) and len(named := [known for known in names if known[1] == name]) == 1:
            name = named[0]
        return self._number(tuple(name) if isinstance(name, list) else name, "edge type", list(names))

    def _number(self, name: object, what: str, known: list[object]) -> int:
        if name is None and len(known) == 1:
            return 0
        if not self._typed:
            raise InputError(f"a GraphTable has no {what} {name!r}; types belong to a TypedGraph")
        if not isinstance(name, str | tuple) or name not in known:
            problem = f"say which {what}" if name is None else f"unknown {what} {name!r}"
            raise InputError(f"{problem}; the graph has {', '.join(map(repr, known))}")
        return known.index(name)

    def _call(
        self, pool: Pool, owner: str, stream: object, keepalive: list[object] | None = None
    ) -> tuple[Call, GraphView]:
        return Call(pool, [self._storage.region(pool)], owner, stream, keepalive), self._views[pool]

    def _query(self, run: Callable[..., T], stream: object, number: int, first: object, *more: object) -> T:
        call, view = self._call(pool_near(self.memory, first), f"{self._storage.owner} queries", stream)
        with call:
            return run(call, view, number, first, *more)

    def _keys(self, node_type: int, start: int, stop: int | None, stream: object) -> Array:
        everyone = range(self._header.node_types[node_type].size)
        chosen = everyone[integer(start, "start") : None if stop is None else integer(stop, "stop")]
        return self._query(_queries.keys, stream, node_type, chosen.start, chosen.start + len(chosen))

    def _warn_of_signed_order(self, node_type: int, name: str, advice: str) -> None:
        """``name`` has an entry for each node in index order, which a caller may take for the order of the keys."""
        nodes = self._header.node_types[node_type]
        if nodes.key_dtype != "int64" or nodes.size < 2 or nodes.first_key >= 2**63:
            return
        if nodes.codec == "consecutive":
            has_negative = nodes.first_key + nodes.size > 2**63
        else:
            has_negative = self._keys(node_type, -1, None, None).tolist()[0] < 0
        if has_negative:
            warn(
                f"{name} is taken in index order, in which the graph's negative keys come after the others: its first "
                f"entry goes to the key {nodes.first_key}, not to the smallest. {advice}"
            )


def check_graph(graph: object) -> StoredGraph:
    if not isinstance(graph, StoredGraph):
        raise InputError(f"graph must be a GraphTable or a TypedGraph, not {graph!r}")
    return graph
