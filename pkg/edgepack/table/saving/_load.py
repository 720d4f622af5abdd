"""Reads a saved table into a reservation, or only checks it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from edgepack._arguments import flag
from edgepack._errors import InputError, system_errors
from edgepack._progress import Advance, progress_bar
from edgepack._settings import Settings
from edgepack.memory._reservation import Reservation, reservation_for
from edgepack.memory.storage._storage import Storage
from edgepack.table._features import FeatureTable
from edgepack.table._format import VALUES_ALIGN, RowsHeader, Sections, key_sections
from edgepack.table._graph import GraphTable
from edgepack.table._kinds import Graph, Table, open_graph, open_rows
from edgepack.table._names import Names
from edgepack.table._schema import schema_of
from edgepack.table._slots import SlotTable
from edgepack.table._stored import StoredGraph, check_graph, image_of, kind_of
from edgepack.table._typed import TypedGraph
from edgepack.table.saving import _verify
from edgepack.table.saving._container import Container, Path, opened
from edgepack.table.saving._save import name_tensors
from edgepack.table.saving._schema import GRAPH, NAME_OFFSETS, NAME_TEXT, ROWS, Description
from edgepack.table.saving._upload import DeviceTensor, HostTensor, IncomingTensor, Transfer, upload


def load(
    path: Path,
    memory: Reservation | None = None,
    *,
    placement: str | None = None,
    graph: GraphTable | TypedGraph | None = None,
    progress: bool = True,
) -> Table:
    """Read what a table's ``save`` wrote, straight into a reservation.

    Every byte is checked on the way, and a file that is damaged or forged raises ``InputError``.

    Parameters
    ----------
    path : str or path
    memory : Reservation, optional
        By default that of ``graph``, or else a private one on "auto".
    placement : {"shard", "replicate"}, default "shard"
        With several GPUs: one copy spread over them, or a copy on each.
    graph : GraphTable or TypedGraph, optional
        For a feature or slot table: its graph, if that is in memory already, in any reservation. Otherwise the
        file's own copy is loaded too, as ``.graph``.
    progress : bool
        Whether a long load shows a bar, if standard error is a terminal.

    Examples
    --------
    >>> graph = ep.GraphTable.from_edges([1, 1], [2, 3])
    >>> graph.save("graph.edgepack")
    >>> ep.FeatureTable(graph, [0.5, 1.5, 2.5]).save("features.edgepack")
    >>> loaded = ep.load("graph.edgepack")
    >>> loaded.degree([1]).tolist(), ep.load("features.edgepack", graph=loaded).gather([3]).tolist()
    ([2], [2.5])
    """
    placement = Settings.resolve(placement=placement).placement
    given = None if graph is None else check_graph(graph)
    with _reading(path, flag(progress, "progress"), "loading") as reader:
        if given is not None:
            reader.require_graph(given)
        memory = reservation_for(given.memory if memory is None and given is not None else memory)
        if given is not None:
            return reader.rows(given, memory, placement)
        loaded = reader.graph(memory, placement)
        try:
            return loaded if reader.description.rows is None else reader.rows(loaded, memory, placement)
        except BaseException:
            image_of(loaded).storage.discard()
            raise


class FileSummary(NamedTuple):
    description: Description
    sizes: dict[str, int]  # Of the file's tensors.
    file_bytes: int
    histograms: list[list[int]]  # For each relation: how many degrees have each number of bits.
    slot_values: int


def check_file(path: Path, progress: bool = True) -> FileSummary:
    """Check a file as ``load`` would, keeping nothing but its names, and those not for long."""
    threads = Settings.resolve().threads
    with _reading(path, progress, "checking") as reader:
        described = reader.description
        histograms = _verify.upload_graph(described.graph, reader.discarded(GRAPH), threads)
        reader.names(threads)
        values = 0 if described.rows is None else _verify.upload_rows(described.rows, reader.discarded(ROWS), threads)
        return FileSummary(described, reader.file.sizes, reader.file.nbytes, histograms, values)


@contextmanager
def _reading(path: Path, progress: bool, label: str) -> Iterator["_Reader"]:
    with (
        system_errors("read the table"),
        opened(path) as file,
        progress_bar(progress, label, sum(file.sizes.values()), "B") as advance,
    ):
        yield _Reader(file, advance)


class _Reader:
    def __init__(self, file: Container, advance: Advance) -> None:
        self.file, self._advance = file, advance
        self.description = Description(file.metadata, file.sizes)
        self._unread = dict.fromkeys(file.sizes)

    def require_graph(self, graph: StoredGraph) -> None:
        described, name = self.description, self.file.name
        if described.rows is None:
            raise InputError(f"graph= is for feature and slot tables, and {name} holds a {described.kind}")
        names = name_tensors(schema_of(graph).names)
        given = kind_of(schema_of(graph)), image_of(graph).header, bool(names)
        if given != (described.graph_kind, described.graph, described.named) or any(
            not self.file.holds(tensor, array.data) for tensor, array in names.items()
        ):
            upload(self.discarded("names/").values(), [], 0)  # If their checksums are at fault, this says so.
            raise InputError(
                f"the {described.kind} in {name} belongs to another graph than {graph!r}; "
                "pass the one that it was made with, or leave graph= out to load the file's own copy"
            )

    def graph(self, memory: Reservation, placement: str) -> Graph:
        kind, header, threads = self.description.graph_kind, self.description.graph, memory.settings.threads
        storage, hot = Storage(memory, kind, header.parts), header.parts["keys"] + header.parts["row_index"]
        with storage.writing(placement, hot) as write:
            tensors = {section: GRAPH + section for section in header.sizes}
            _verify.upload_graph(header, self._incoming(header, tensors, storage, write), threads)
            names = self.names(threads)
        return open_graph(kind, header, storage, names)

    def names(self, threads: int) -> Names | None:
        if not self.description.named:
            return None
        with system_errors(f"hold the names in {self.file.name}"):
            arrays = {name: np.empty(self.file.sizes[name], np.uint8) for name in (NAME_OFFSETS, NAME_TEXT)}
        upload([HostTensor(*self._take(name), array.data) for name, array in arrays.items()], [], threads)
        names = Names(arrays[NAME_OFFSETS].view(np.int64), arrays[NAME_TEXT])
        _verify.check_names(names)
        return names

    def rows(self, graph: StoredGraph, memory: Reservation, placement: str) -> FeatureTable | SlotTable:
        header, tensors = self._rows_image(own_keys=memory is not graph.memory)
        storage, threads = Storage(memory, self.description.kind, header.parts), memory.settings.threads
        with storage.writing(placement, hot=header.offsets["values"]) as write:
            for section, tensor in tensors.items():
                size = self.file.sizes[tensor]
                write(header.offsets[section] + size, np.zeros(header.sizes[section] - size, np.uint8))
            _verify.upload_rows(header, self._incoming(header, tensors, storage, write), threads)
            # If the graph was given, the file's copy is still unread. Damage to it is reported all the same.
            upload(self.discarded("").values(), [], threads)
        return open_rows(self.description.kind, graph, header, storage)

    def discarded(self, prefix: str) -> dict[str, IncomingTensor]:
        """The unread tensors whose names start with ``prefix``, to be checked without being kept."""
        names = [name for name in self._unread if name.startswith(prefix)]
        return {name.removeprefix(prefix): IncomingTensor(*self._take(name)) for name in names}

    def _rows_image(self, own_keys: bool) -> tuple[RowsHeader, dict[str, str]]:
        """The header, and each section's tensor. Outside its graph's reservation, a table needs its own keys."""
        header = self.description.rows
        assert header is not None
        tensors, first_key = {section: ROWS + section for section in header.sizes}, None
        if own_keys and not header.edges:
            nodes = self.description.graph.node_types[header.number]
            first_key = nodes.first_key
            if nodes.codec == "ascending":
                groups, differences = key_sections(header.number)
                tensors = {"keys/groups": GRAPH + groups, "keys/differences": GRAPH + differences} | tensors
        sizes = {section: self.file.sizes[tensor] for section, tensor in tensors.items()}
        if before := list(sizes)[:-1]:
            sizes[before[-1]] += -sum(sizes[section] for section in before) % VALUES_ALIGN
        return replace(header, sizes=sizes, first_key=first_key), tensors

    def _incoming(
        self, header: Sections, tensors: Mapping[str, str], storage: Storage, write: Transfer
    ) -> _verify.IncomingImage:
        starts = {section: header.offsets[section] for section in tensors}
        if (image := storage.host_view()) is not None:
            return {section: HostTensor(*self._take(tensors[section]), image[at:]) for section, at in starts.items()}
        return {
            section: DeviceTensor(*self._take(tensors[section]), at, write, storage.read)
            for section, at in starts.items()
        }

    def _take(self, tensor: str) -> tuple[Container, str, Advance]:
        del self._unread[tensor]
        return self.file, tensor, self._advance
