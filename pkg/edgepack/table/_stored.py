"""What GraphTable and TypedGraph have in common, and the doors through which other layers use either."""

from collections.abc import Mapping
from dataclasses import asdict

from edgepack._errors import InputError
from edgepack._version import __version__
from edgepack.memory._sharing import TableHandle
from edgepack.memory.storage._storage import Storage
from edgepack.table._format import Header
from edgepack.table._image import GraphImage
from edgepack.table._names import Names, name_bytes
from edgepack.table._schema import HasSchema, Schema
from edgepack.table._table import StoredTable
from edgepack.table.saving._save import Contents, graph_contents, stored_sections


class StoredGraph(StoredTable, HasSchema):
    _typed = False

    def __init__(self, header: Header, storage: Storage, names: Mapping[str, Names] | None = None) -> None:
        if not isinstance(header, Header):
            raise TypeError(f"make one with {type(self).__name__}.from_edges")
        self._header, self._storage = header, storage
        self._schema, self._image = Schema(header, self._typed, names or {}), GraphImage(header, storage)
        self._kind = kind_of(self._schema)

    def _share(self) -> TableHandle:
        names = self._schema.names
        table = {"version": __version__, "kind": self._kind, "header": asdict(self._header), "named": list(names)}
        return self._storage.share(table, [array for each in names.values() for array in name_bytes(each)])

    def _contents(self, graph: bool) -> Contents:
        if not graph:
            raise InputError(f"graph=False is for feature and slot tables, and this is a {self._kind}")
        return contents_of(self)


def check_graph(graph: object) -> StoredGraph:
    if not isinstance(graph, StoredGraph):
        raise InputError(f"graph must be a GraphTable or a TypedGraph, not {graph!r}")
    return graph


def kind_of(schema: Schema) -> str:
    return "TypedGraph" if schema.typed else "GraphTable"


def image_of(graph: StoredGraph) -> GraphImage:
    return graph._image


def contents_of(graph: StoredGraph) -> Contents:
    """What a file of the graph holds."""
    header = graph._header
    return graph_contents(graph._kind, header, stored_sections(header, graph._storage), graph._schema.names)
