"""Makes a table of a named kind around an image that is in memory already."""

from collections.abc import Mapping

from edgepack.memory.storage._storage import Storage
from edgepack.table._features import FeatureTable
from edgepack.table._format import Header, RowsHeader
from edgepack.table._graph import GraphTable
from edgepack.table._names import Names
from edgepack.table._rows import open_image
from edgepack.table._slots import SlotTable
from edgepack.table._stored import StoredGraph
from edgepack.table._typed import TypedGraph

Graph = GraphTable | TypedGraph
Table = Graph | FeatureTable | SlotTable

GRAPHS: dict[str, type[Graph]] = {"GraphTable": GraphTable, "TypedGraph": TypedGraph}
_ROWS: dict[str, type[FeatureTable | SlotTable]] = {"FeatureTable": FeatureTable, "SlotTable": SlotTable}


def open_graph(kind: str, header: Header, storage: Storage, names: Mapping[str, Names]) -> Graph:
    return GRAPHS[kind](header, storage, names)


def open_rows(kind: str, graph: StoredGraph, header: RowsHeader, storage: Storage) -> FeatureTable | SlotTable:
    return open_image(_ROWS[kind], graph, header, storage)
