"""FeatureTable: a row of numbers for each node or edge, in a reservation."""

import os
from dataclasses import replace
from typing import Any, Self, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from edgepack._arguments import choice, flag, tolerates_missing
from edgepack._errors import InputError, warn
from edgepack.memory._reservation import Reservation
from edgepack.memory.arrays._array import Array
from edgepack.memory.storage._storage import Storage
from edgepack.table import _gather
from edgepack.table._arrange import Arrangement, Destination
from edgepack.table._build import host_scratch
from edgepack.table._carry import carried_pieces, encoder_like, given_rows, old_rows, owner_in
from edgepack.table._feature_encoder import Encoder
from edgepack.table._format import RowsHeader
from edgepack.table._frames import feature_matrix, has_own_index, is_frame, is_integer_column
from edgepack.table._graph import GraphTable
from edgepack.table._propagate import StoredMatrix
from edgepack.table._rows import StoredRows, open_image
from edgepack.table._schema import Schema, schema_of
from edgepack.table._stored import check_graph
from edgepack.table._tensors import host_values
from edgepack.table._typed import TypedGraph
from edgepack.table.saving._container import Path

Out = TypeVar("Out")


class FeatureTable(StoredRows, StoredMatrix):
    """An immutable row of features for each node, or each edge, of one type.

    Parameters
    ----------
    graph : GraphTable or TypedGraph
    values : array, DataFrame or path
        A row of any shape along the first axis: booleans, integers, floats (bfloat16 too) or complex numbers, on
        the host or a GPU, contiguous or not. They are copied a few at a time, so a memory map, or the path of a
        ``.npy`` file, is never in host memory as a whole. The columns of a DataFrame or of a table of Arrow become
        one row, in their own order and of the type that holds them all. Their titles are not kept.
    keys : vector or str, optional
        The key or name of each row, or the title of the column that has them; where nodes have names, integers in
        that column stand for their digits. By default rows are in index order,
        with a warning if negative keys make that differ from the keys' own order. An edge's key is its id: its row in
        the graph's input.
    extra : {"raise", "ignore"}
        Whether a row of an unknown key is an error, or is skipped.
    missing : {"raise", "empty"}
        Whether a node without a row is an error, or gets zeros.
    node_type : str, optional
        Needed if the graph has several.
    edge_type : optional
        Makes it a table of edges: an edge type, or True for the graph's only one.
    storage : {"float16", "bfloat16", "int8"}, optional
        Store the values in fewer bytes, and gather them as float32. The first two round to nearest, and refuse a
        finite value that would become infinite. "int8" keeps a scale for each row and refuses what is not a finite
        float32; a value is then off by at most 1/253 of its row's largest magnitude, or 1e-38 if that is more.
    memory : Reservation, optional
        By default the graph's. If it may spill, the rows of the nodes with the most edges are the last to do so.
    placement : {"shard", "replicate"}, default "shard"
        With several GPUs: one copy spread over them, or a copy on each.
    stream : optional
        The stream on which GPU inputs are read.

    Examples
    --------
    >>> graph = ep.GraphTable.from_edges([10, 10], [20, 30])
    >>> features = ep.FeatureTable(graph, [[3.0, 3.5], [1.0, 1.5], [2.0, 2.5]], keys=[30, 10, 20])
    >>> features.gather([20, 10]).tolist()
    [[2.0, 2.5], [1.0, 1.5]]
    >>> ep.FeatureTable(graph, [7, 8], edge_type=True).gather([1]).tolist()
    [8]
    """

    _kind = "FeatureTable"

    def __init__(
        self,
        graph: GraphTable | TypedGraph,
        values: object,
        *,
        keys: object = None,
        extra: str = "raise",
        missing: str = "raise",
        node_type: str | None = None,
        edge_type: object = None,
        storage: str | None = None,
        memory: Reservation | None = None,
        placement: str | None = None,
        stream: object = None,
    ) -> None:
        rows = Arrangement(self._kind, graph, node_type, edge_type, Destination(memory, placement), stream)
        with host_scratch():
            stored = rows.store(**_encoded(rows, values, keys, extra, missing, storage, stream))
        self._open(graph, *stored)

    @classmethod
    def build(
        cls,
        graph: GraphTable | TypedGraph,
        values: object,
        *,
        to: Path,
        keys: object = None,
        extra: str = "raise",
        missing: str = "raise",
        node_type: str | None = None,
        edge_type: object = None,
        storage: str | None = None,
        stream: object = None,
        progress: bool = True,
    ) -> None:
        """Write the file that ``FeatureTable(graph, values, ...).save(to, graph=False)`` would, but hold no table.

        This is for features that are larger than memory, which ``load`` can then map. As there, ``keys`` says whose
        row each is, and without it the rows must be in index order.

        Examples
        --------
        >>> graph = ep.GraphTable.from_edges([10], [20])
        >>> ep.FeatureTable.build(graph, [1.0, 2.0], to="features.edgepack")
        >>> ep.load("features.edgepack", graph=graph, mmap=True).gather([20]).tolist()
        [2.0]
        """
        rows = Arrangement(cls._kind, graph, node_type, edge_type, None, stream)
        with host_scratch():
            rows.save(to, flag(progress, "progress"), **_encoded(rows, values, keys, extra, missing, storage, stream))

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of ``values``."""
        return self._header.rows, *self._header.shape

    @property
    def storage(self) -> str | None:
        """None if the values are kept, and gathered, as they were given."""
        return self._header.storage

    @overload
    def gather(self, keys: object, /, *, out: None = None, missing: str = "raise", stream: object = None) -> Array: ...
    @overload
    def gather(self, keys: object, /, *, out: Out, missing: str = "raise", stream: object = None) -> Out: ...
    def gather(self, keys: object, /, *, out: object = None, missing: str = "raise", stream: object = None) -> Any:
        """The row of each key, or of each node or edge of a batch.

        Parameters
        ----------
        keys : integer vector or batch
            In a batch, unknown seeds and padding get zeros.
        out : Array or anything with DLPack, optional
            Where to write, on a device of the table: of the result's shape, and of ``dtype`` or the 16-bit type
            that is stored. It is returned. With a batch on that device, or ``missing="empty"`` and keys there,
            the call then neither waits nor allocates, and can be captured in a CUDA graph.
        missing : {"raise", "empty"}
            Whether an unknown key is an error, or gets zeros.
        stream : optional

        Examples
        --------
        >>> graph = ep.GraphTable.from_edges([10], [20])
        >>> features = ep.FeatureTable(graph, [1.0, 2.0], storage="float16")
        >>> rows = features.gather(ep.NeighborSampler(graph, [1]).sample([10]))
        >>> rows.tolist(), features.gather([99, 10], out=rows, missing="empty").tolist()
        ([1.0, 2.0], [0.0, 1.0])
        """
        return self._gather(_gather.features, keys, missing, stream, out)

    def updated(
        self,
        graph: GraphTable | TypedGraph,
        values: object = None,
        *,
        keys: object = None,
        extra: str = "raise",
        memory: Reservation | None = None,
        placement: str | None = None,
        stream: object = None,
    ) -> Self:
        """A new table for ``graph``, in which each node keeps the row that it has here, whatever its index is now.

        A new node gets its row of ``values``, or zeros. Edges keep their rows by id, so for a table of edges ``graph``
        must come from ``updated``. This table stays as it is.

        Parameters
        ----------
        graph : GraphTable or TypedGraph
        values : array, DataFrame or path, optional
            They are converted to this table's type, and stored as its rows are. Columns go by position, not by title.
        keys : vector or str, optional
            Whose rows those are, in ``graph``; a node that had a row gets the new one. By default, ``values`` has a row
            for each new node, in index order.
        extra, placement, stream
            As for the constructor.
        memory : Reservation, optional
            By default this table's, unless it shares that with its graph; then that of ``graph``.

        Examples
        --------
        >>> old = ep.GraphTable.from_edges(["bo"], ["cy"])
        >>> new = old.updated(add=(["al"], ["cy"]))
        >>> features = ep.FeatureTable(old, [1.0, 2.0], keys=["bo", "cy"]).updated(new, [0.5], keys=["al"])
        >>> features.gather(new.names.encode(["al", "bo", "cy"])).tolist()
        [0.5, 1.0, 2.0]
        """
        header, skips_extra = self._header, _skips(extra)
        if values is None and keys is not None:
            raise InputError("keys says whose rows values has, but there are no values")
        if memory is None and self.memory is not self._graph.memory:
            memory = self.memory
        to = Destination(memory, self._storage.placement if placement is None else placement)
        rows = Arrangement(self._kind, graph, to=to, stream=stream, **owner_in(check_graph(graph), self._graph, header))
        with host_scratch():
            array, is_bfloat16, keys = _read_values(rows, [] if values is None else values, keys, stream)
            encoder, (old, old_keys) = encoder_like(header, array, is_bfloat16), old_rows(rows, self._graph, header)
            given = given_rows(rows, old, None if values is None else len(array), keys, skips_extra)
            order = rows.in_storage_order(None)
            given, old = (given, old) if order is None else (given[order], old[order])
            as_bytes = replace(header, dtype="uint8", storage=None, shape=(header.stride,))
            stored = open_image(FeatureTable, self._graph, as_bytes, self._storage)
            pieces = carried_pieces(encoder, given, old, old_keys, lambda keys: stored.gather(keys).numpy())
            fields = {name: getattr(header, name) for name in ("dtype", "storage", "shape", "stride")}
            return open_image(type(self), graph, *rows.store(rows.rows * header.stride, pieces, **fields))

    def _stored_matrix(self) -> tuple[Schema, RowsHeader, Storage]:
        return schema_of(self._graph), self._header, self._storage

    def __repr__(self) -> str:
        return self._describe(f"shape={self.shape}, dtype={self.dtype}, storage={self.storage!r}")


def _encoded(
    rows: Arrangement, values: object, keys: object, extra: str, missing: str, storage: str | None, stream: object
) -> dict[str, Any]:
    """The keywords with which ``rows`` stores or saves these values."""
    skips_extra, fills_missing = _skips(extra), tolerates_missing(missing)
    array, is_bfloat16, keys = _read_values(rows, values, keys, stream)
    encoder = Encoder(array, is_bfloat16, storage)
    sources = rows.sources(keys, len(array), "values", skips_extra=skips_extra, fills_missing=fills_missing)
    pieces = encoder.pieces(sources)
    described = {"dtype": encoder.dtype.name, "storage": encoder.storage, "shape": array.shape[1:]}
    return {"nbytes": rows.rows * encoder.stride, "values": pieces, "stride": encoder.stride, **described}


def _skips(extra: str) -> bool:
    return choice(extra, "extra", ("raise", "ignore")) == "ignore"


def _read_values(rows: Arrangement, values: object, keys: object, stream: object) -> tuple[NDArray[Any], bool, object]:
    """The array, whether it holds the bits of bfloat16 numbers, and the keys, which may have been among its columns."""
    if rows.has_names and is_integer_column(keys):
        warn(
            "keys is a column of integers, which are taken as keys: the ranks of the nodes' names. If they are the "
            "digits of names, give keys= as strings, or as the column's title. If they are keys, give a NumPy array."
        )
    if is_frame(values):
        if keys is None and not rows.of_edges and has_own_index(values):
            warn(
                "the rows of values are taken in the order of graph.keys(), whatever the DataFrame's own index says; "
                "give keys=values.index"
            )
        values, keys = feature_matrix(values, keys, rows.has_names)
    array, is_bfloat16 = host_values(
        _mapped(values) if isinstance(values, str | os.PathLike) else values, "values", stream
    )
    return array, is_bfloat16, keys


def _mapped(path: str | os.PathLike[str]) -> object:
    try:
        return np.lib.format.open_memmap(path, "r")
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(
            f"values must be an array or a .npy file of one, but {path} cannot be read: {cause}"
        ) from error
