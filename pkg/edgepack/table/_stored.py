"""What GraphTable and TypedGraph have in common, and the doors through which other layers use either."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from edgepack._arguments import flag, tolerates_missing
from edgepack._errors import InputError, system_errors
from edgepack._settings import Settings
from edgepack._version import __version__
from edgepack.memory._reservation import Reservation, reservation_for
from edgepack.memory._sharing import TableHandle
from edgepack.memory.arrays._array import Array
from edgepack.memory.storage._storage import Storage
from edgepack.table import _queries
from edgepack.table._dictionary import Text
from edgepack.table._edge_reader import EdgeList, list_edges
from edgepack.table._edges import Ids
from edgepack.table._format import Header
from edgepack.table._image import GraphImage
from edgepack.table._indices import given_identities, identities, places_in
from edgepack.table._names import Names, name_bytes
from edgepack.table._propagate import Propagator, check_reduction
from edgepack.table._schema import HasSchema, Schema
from edgepack.table._table import StoredTable
from edgepack.table.saving._save import Contents, graph_contents, stored_sections
from edgepack.table.updating._changes import Arguments
from edgepack.table.updating._update import Update


class StoredGraph(StoredTable, HasSchema):
    _typed = False
    _is_whole: bool = True  # A part of a partitioned graph has only some of the lists.

    def __init__(self, header: Header, storage: Storage, names: Mapping[str, Names] | None = None) -> None:
        if not isinstance(header, Header):
            raise TypeError(f"make one with {type(self).__name__}.from_edges")
        self._header, self._storage = header, storage
        self._schema, self._image = Schema(header, self._typed, names or {}), GraphImage(header, storage)
        self._kind, self._propagator = kind_of(self._schema), Propagator(self._schema, self._image)

    def edges(
        self, edge_type: object = None, *, start: int = 0, stop: int | None = None, stream: object = None
    ) -> EdgeList:
        """The edges that are stored under the nodes of indices ``[start:stop]``, with their weights, times and ids.

        Each runs from its source to its target, whichever end it is stored under. With ``direction="both"`` it comes
        once, from the end of lower index, which is then its source. Edges come row by row, so ranges that follow each
        other give them all in pieces. It waits for the stream twice.

        Examples
        --------
        >>> graph = ep.GraphTable.from_edges([7, 5], [8, 9], times=[2020, 2024], direction="in")
        >>> edges = graph.edges()
        >>> edges.src.tolist(), edges.dst.tolist(), edges.times.tolist()
        ([7, 5], [8, 9], [2020, 2024])
        """
        return list_edges(self._image, self._schema.relation_number(edge_type), start, stop, stream)

    def propagate(
        self,
        x: object,
        *,
        reduce: str = "sum",
        normalize: str | None = None,
        weighted: bool = False,
        edge_type: object = None,
        start: int = 0,
        stop: int | None = None,
        out: object = None,
        stream: object = None,
    ) -> Any:
        """For each node of index ``[start:stop]``, the sum, mean or maximum of the rows of ``x`` that its list names.

        It reads the compressed lists, and needs about 2 MiB beside ``x`` and the result. A node with an empty list gets
        zeros, and a repeated edge counts each time. The result is an ``Array`` of float32, or of float64 if ``x`` is.
        Its bytes are the same on every device, on any number of threads, and in any ranges.

        Parameters
        ----------
        x : array or FeatureTable
            A row of real numbers for each node that the lists can name, in index order. An array that is not on the
            graph's GPU is copied there by each call; a ``FeatureTable`` is read where it lies, even if it has spilled.
        reduce : {"sum", "mean", "max"}
        normalize : {"symmetric"}, optional
            Divide the term for neighbour j of node i by ``sqrt(d_i * d_j)``, where ``d_i`` is the length of i's list
            and ``d_j`` the number of entries that name j; or if ``weighted``, the sums of their weights. No loops are
            added. A call for a range leaves 8 bytes a node in the reservation, for the other ranges.
        weighted : bool
            Multiply each term by its edge's weight. A mean then divides by the sum of the weights.
        edge_type : optional
            On a ``TypedGraph``, the relation. With ``direction="in"``, ``x`` is of its sources and the result of its
            targets.
        out : Array or anything with DLPack, optional
            Where to write, on a device of the graph. It is returned, and may not share values with ``x``.
        stream : optional

        Examples
        --------
        >>> graph = ep.GraphTable.from_edges([1, 2, 2], [0, 0, 1], direction="in")
        >>> graph.propagate([[1.0], [10.0], [20.0]], reduce="mean").tolist()
        [[15.0], [20.0], [0.0]]
        """
        relation = self._schema.relation_number(edge_type)
        how = check_reduction(self._schema, relation, reduce, normalize, weighted)
        return self._propagator.run(x, relation, how, start, stop, out, stream)

    def updated(
        self,
        *,
        add: object = None,
        nodes: object = None,
        node_times: object = None,
        remove: object = None,
        remove_nodes: object = None,
        before: object = None,
        dedupe: bool | None = None,
        missing: str = "raise",
        memory: Reservation | None = None,
        placement: str | None = None,
        stream: object = None,
    ) -> Self:
        """A new table with these changes. This one stays as it is, and may be sampled meanwhile.

        Removals come first. Mirrors and ``reverse=`` relations change with their originals. Edges that stay keep their
        ids, and new ones go on from the number of edges ever given. **Indices move** when nodes come or go, and so do
        the keys of names; ``indices_in`` says where. On a TypedGraph, the first six arguments are mappings by type.

        Parameters
        ----------
        add : (src, dst), or a dict or DataFrame of "src", "dst", "weights" and "times"
            It must have the weights and times that the stored edges have. An unknown end becomes a node.
        nodes : vector, optional
            More nodes, which need have no edge.
        node_times : (keys, times), optional
            These replace any stored times of those nodes.
        remove : (src, dst), optional
            Every edge between each pair goes. Its nodes stay.
        remove_nodes : vector, optional
            These go, with all their edges.
        before : number or date, optional
            Stored edges of an earlier time go. One value serves for all relations that have times.
        dedupe : bool, optional
            Whether an added edge is dropped if it repeats a stored or an earlier one. By default, as in the build.
        missing : {"raise", "empty"}
            Whether it is an error for a removal to name what is no node.
        memory : Reservation, optional
            By default this table's, which must then have room for both.
        placement : {"shard", "replicate"}, optional
            By default this table's.
        stream : optional
            The stream on which GPU inputs are read.

        Examples
        --------
        >>> graph = ep.GraphTable.from_edges(["ann", "bo"], ["bo", "cy"])
        >>> new = graph.updated(add=(["al"], ["cy"]), remove_nodes=["ann"])
        >>> list(new.names), new.num_edges, new.indices_in(graph).tolist()
        (['al', 'bo', 'cy'], 2, [-1, 1, 2])
        """
        memory = reservation_for(self.memory if memory is None else memory)
        placement = Settings.resolve(placement=self._storage.placement if placement is None else placement).placement
        dedupe, strict = None if dedupe is None else flag(dedupe, "dedupe"), not tolerates_missing(missing)
        arguments = Arguments(add, nodes, node_times, remove, remove_nodes, before)
        update = Update(self._schema, self._image, arguments, dedupe, strict, stream)
        return type(self)(*update.store(memory, self._kind, placement))

    def indices_in(self, old: object, node_type: str | None = None, *, stream: object = None) -> Array:
        """For each of this table's indices, the same node's index in ``old``, or -1 if it has none; as int64.

        Nodes are the same if their names are, or without names their keys. ``old`` is a table, or its keys or names in
        index order, so it is enough to save those beside a model.

        Examples
        --------
        >>> ep.GraphTable.from_edges([5, 7], [7, 9]).indices_in([7, 8, 9]).tolist()
        [-1, 0, 2]
        """
        number = self._schema.node_type_number(node_type)
        with system_errors("match the nodes"):
            places = places_in_old(self, number, old, stream)
        return self._image.query(_queries.uploaded, stream, number, places)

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


def check_whole(graph: object, user: str, has_collective_form: bool = False) -> StoredGraph:
    """``user`` names what would take the lists that are elsewhere for empty ones."""
    if not (checked := check_graph(graph))._is_whole:
        advice = ". Use the class of that name in edgepack.integrations.distributed." * has_collective_form
        raise InputError(f"{user} needs a whole table, and this graph is partitioned{advice}")
    return checked


def identities_in_old(new: StoredGraph, node_type: int, old: object, stream: object = None) -> Ids | Text:
    """The keys or names of that node type in ``old``, which is as ``indices_in`` takes it."""
    if not isinstance(old, StoredGraph):
        return given_identities(old, stream)
    name = new._schema.node_types[node_type].name if new._schema.typed and old._schema.typed else None
    return identities(old._schema, old._image, old._schema.node_type_number(name))


def places_in_old(new: StoredGraph, node_type: int, old: object, stream: object = None) -> NDArray[np.int64]:
    """What ``indices_in`` returns, on the host."""
    return places_in(identities(new._schema, new._image, node_type), identities_in_old(new, node_type, old, stream))


def kind_of(schema: Schema) -> str:
    return "TypedGraph" if schema.typed else "GraphTable"


def image_of(graph: StoredGraph) -> GraphImage:
    return graph._image


def contents_of(graph: StoredGraph) -> Contents:
    """What a file of the graph holds."""
    header = graph._header
    return graph_contents(graph._kind, header, stored_sections(header, graph._storage), graph._schema.names)
