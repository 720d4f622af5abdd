"""What FeatureTable and SlotTable have in common: an image with a row for each node or edge of one type."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any, TypeVar

import numpy as np

from edgepack._arguments import tolerates_missing
from edgepack._errors import InputError
from edgepack._sizes import format_size
from edgepack._version import __version__
from edgepack.memory._reservation import pool_near, pools_of
from edgepack.memory._sharing import TableHandle
from edgepack.memory.arrays._array import Array
from edgepack.memory.arrays._call import Call
from edgepack.memory.storage._storage import Storage
from edgepack.table._format import RowsHeader
from edgepack.table._gather import RowsView
from edgepack.table._schema import HasSchema, schema_of
from edgepack.table._stored import StoredGraph, contents_of, image_of
from edgepack.table._table import StoredTable
from edgepack.table.saving._save import Contents, rows_contents, stored_sections

R = TypeVar("R", bound="StoredRows")


class StoredRows(StoredTable):
    def _open(self, graph: StoredGraph, header: RowsHeader, storage: Storage) -> None:
        self._graph, self._header, self._storage = graph, header, storage
        self._dtype = np.dtype(header.dtype)
        self._captured: list[object] = []  # Captured CUDA graphs use these, and may be replayed at any time.
        self._borrows_keys = not header.edges and header.first_key is None
        self._views = {
            pool: RowsView(
                header,
                {section: storage.address(pool, offset) for section, offset in header.offsets.items()},
                image_of(graph).views[pool] if self._borrows_keys else None,
            )
            for pool in storage.pools
        }

    @property
    def graph(self) -> Any:
        """The GraphTable or TypedGraph that the rows belong to."""
        return self._graph

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the values that ``gather`` returns."""
        return self._dtype

    def _share(self) -> TableHandle:
        graph = {"handle": self._graph.share().name, "on_host": self._graph.memory.devices[0] == "cpu"}
        header = asdict(self._header)
        return self._storage.share({"version": __version__, "kind": self._kind, "header": header, "graph": graph})

    def _contents(self, graph: bool) -> Contents:
        sections = stored_sections(self._header, self._storage)
        return rows_contents(self._kind, self._header, sections, contents_of(self._graph), graph)

    def _describe(self, contents: str) -> str:
        return f"{self._kind}({contents}, {format_size(self.nbytes)} on {', '.join(self.memory.devices)})"

    def _gather(self, run: Callable[..., Any], wanted: object, missing: str, stream: object, out: object = None) -> Any:
        of_batch = self._ids_of_batch(wanted)
        by_key = of_batch is None
        ids, strict = wanted if by_key else of_batch, not tolerates_missing(missing) and by_key
        keepalive = None if strict or out is None else self._captured
        pools = pools_of(self.memory)
        pool = pools[0] if len(pools) == 1 else pool_near(self.memory, _placed_by(ids, out))
        read = [self._storage, image_of(self._graph).storage] if by_key and self._borrows_keys else [self._storage]
        # No local may name the regions, or a traceback would keep them mapped.
        with Call(pool, [each.region(pool) for each in read], results_owner(self), stream, keepalive) as call:
            return run(call, self._views[pool], ids, by_key, strict, self._dtype, *(() if out is None else (out,)))

    def _ids_of_batch(self, batch: Any) -> Array | None:
        """Returns None for anything but a batch. That is known by its fields, as samplers are a layer above."""
        if not isinstance(getattr(batch, "indices", None), Array | Mapping):
            return None
        if hasattr(batch, "lengths"):
            raise InputError("gather takes a batch or a vector of keys, not walks; flatten walks.nodes")
        graph, number = schema_of(self._graph), self._header.number
        if isinstance(batch, HasSchema) and schema_of(batch) != graph:
            raise InputError(f"the batch was sampled from another graph than this {self._kind}'s")
        ids: Any
        name: object
        if self._header.edges:
            ids, name = getattr(batch, "edge_ids", None), graph.relations[number].name
        else:
            ids, name = batch.indices, graph.node_types[number].name
        found: Array | None = ids.get(name) if isinstance(ids, Mapping) else ids
        if found is None:
            of_type = f" of type {name!r}" if graph.typed else ""
            if self._header.edges:
                raise InputError(f"the batch has no edge ids{of_type}; build the graph with edge_ids=True")
            raise InputError(f"the batch has no nodes{of_type}")
        return found


def _placed_by(ids: object, out: object) -> object:
    """The array on whose device a gather runs."""
    return ids if out is None else out[0] if isinstance(out, tuple) else out


def open_image(kind: type[R], graph: StoredGraph, header: RowsHeader, storage: Storage) -> R:
    """Make a table around an image that is in memory already."""
    table = object.__new__(kind)
    table._open(graph, header, storage)
    return table


def row_schema_of(table: StoredRows) -> RowsHeader:
    """It is read-only, and says among other things whose rows these are."""
    return table._header


def results_owner(table: StoredRows) -> str:
    """What the reservation's report calls the results of its gathers."""
    return f"{table._storage.owner} results"


def ids_of(table: StoredRows, wanted: object) -> Any:
    """The vector that a gather of these keys, or of this batch, reads."""
    ids = table._ids_of_batch(wanted)
    return wanted if ids is None else ids


def gathering_device(table: StoredRows, wanted: object) -> str:
    """Where that gather runs: on the vector's own GPU if it can, else on the first."""
    return pool_near(table.memory, ids_of(table, wanted)).backend.name
