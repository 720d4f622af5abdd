"""Takes the images of an open file into a reservation, or maps them, and has them checked on the way."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from edgepack._errors import InputError, system_errors
from edgepack._progress import Advance, progress_bar
from edgepack._sizes import round_up
from edgepack.memory._reservation import Reservation
from edgepack.memory.storage._mapped import FileSpan, MappedStorage
from edgepack.memory.storage._storage import Storage
from edgepack.table._features import FeatureTable
from edgepack.table._format import VALUES_ALIGN, Header, RowsHeader, Sections, key_sections
from edgepack.table._kinds import Graph, open_graph, open_rows
from edgepack.table._names import Names, names_from_bytes
from edgepack.table._slots import SlotTable
from edgepack.table._stored import StoredGraph, image_of
from edgepack.table.saving import _verify
from edgepack.table.saving._container import Container, Path, opened
from edgepack.table.saving._schema import GRAPH, ROWS, Description, name_tensors
from edgepack.table.saving._upload import (
    DeviceTensor,
    HostTensor,
    Incoming,
    IncomingTensor,
    PeekedTensor,
    Transfer,
    upload,
)

_ALIGN = 16  # That of a section.
_KEY_BYTES_AT_ONCE = 2**22


@contextmanager
def reading(path: Path, progress: bool, label: str) -> Iterator["Reader"]:
    with (
        system_errors("read the table"),
        opened(path) as file,
        progress_bar(progress, label, sum(file.sizes.values()), "B") as advance,
    ):
        yield Reader(file, advance)


class Reader:
    def __init__(self, file: Container, advance: Advance) -> None:
        self.file, self._advance = file, advance
        self.description = Description(file.version, file.metadata, file.sizes)
        self._unread = dict.fromkeys(file.sizes)

    def graph(self, memory: Reservation, placement: str) -> Graph:
        header = self.description.graph
        return open_graph(self.description.graph_kind, header, *self.graph_image(memory, placement, header))

    def graph_image(self, memory: Reservation, placement: str, header: Header) -> tuple[Storage, dict[str, Names]]:
        """``header`` is the description's, or one that has only a part of each section."""
        kind, threads = self.description.graph_kind, memory.settings.threads
        storage, hot = Storage(memory, kind, header.parts), header.parts["keys"] + header.parts["row_index"]
        spans = {name: range(start := header.skipped.get(name, 0), start + size) for name, size in header.sizes.items()}
        with storage.writing(placement, hot) as write:
            _verify.upload_graph(header, self._incoming(GRAPH, header, spans, storage, write), threads)
            return storage, self.names(threads)

    def mapped_graph(self, memory: Reservation) -> Graph:
        kind, header, threads = self.description.graph_kind, self.description.graph, memory.settings.threads
        span = self._mappable(GRAPH, header)
        _verify.upload_graph(header, self.discarded(GRAPH), threads)
        names, storage = self.names(threads), MappedStorage(memory, kind, header.parts)
        storage.map(self.file.descriptor, span, np.empty(0, np.uint8))
        return open_graph(kind, header, storage, names)

    def names(self, threads: int) -> dict[str, Names]:
        found = {}
        for number in self.description.names:
            tensors = name_tensors(number, self.file.version)
            with system_errors(f"hold the names in {self.file.name}"):
                arrays = [np.empty(self.file.sizes[name], np.uint8) for name in tensors]
            upload(
                [HostTensor(self._take(name), each.data) for name, each in zip(tensors, arrays, strict=True)],
                [],
                threads,
            )
            names = found[self.description.graph.node_types[number].name] = names_from_bytes(*arrays)
            _verify.check_names(names)
        return found

    def rows(self, graph: StoredGraph, memory: Reservation, placement: str) -> FeatureTable | SlotTable:
        return open_rows(self.description.kind, graph, *self.rows_image(graph, memory, placement))

    def rows_image(
        self, graph: StoredGraph, memory: Reservation, placement: str, part: range | None = None
    ) -> tuple[RowsHeader, Storage]:
        """With ``part``, the values are only those of these stored rows of features."""
        saved, header = self._rows_headers(graph, memory)
        spans = {section: range(size) for section, size in saved.sizes.items()}
        if part is not None:
            spans["values"] = range(part.start * saved.stride, part.stop * saved.stride)
            header = replace(header, sizes=header.sizes | {"values": round_up(max(len(spans["values"]), 1), _ALIGN)})
        storage, threads = Storage(memory, self.description.kind, header.parts), memory.settings.threads
        with storage.writing(placement, hot=header.offsets["values"]) as write:
            for offset, piece in _own_keys(graph, header):
                write(offset, piece)
            for section, span in spans.items():
                write(header.offsets[section] + len(span), np.zeros(header.sizes[section] - len(span), np.uint8))
            _verify.upload_rows(saved, self._incoming(ROWS, header, spans, storage, write), threads)
            if part is None:  # If the graph was given, the file's copy is still unread. Damage to it is reported too.
                upload(self.discarded("").values(), [], threads)
        return header, storage

    def mapped_rows(self, graph: StoredGraph, memory: Reservation) -> FeatureTable | SlotTable:
        saved, header = self._rows_headers(graph, memory)
        header, span = replace(header, sizes=header.sizes | saved.sizes), self._mappable(ROWS, saved)
        _verify.upload_rows(saved, self.discarded(ROWS), memory.settings.threads, with_values=False)
        keys = np.concatenate([np.empty(0, np.uint8), *(piece for _, piece in _own_keys(graph, header))])
        storage = MappedStorage(memory, self.description.kind, header.parts)
        storage.map(self.file.descriptor, span, keys)
        return open_rows(self.description.kind, graph, header, storage)

    def discarded(self, prefix: str) -> dict[str, IncomingTensor]:
        """The unread tensors whose names start with ``prefix``, to be checked without being kept."""
        names = [name for name in self._unread if name.startswith(prefix)]
        return {name.removeprefix(prefix): IncomingTensor(self._take(name)) for name in names}

    def peeked(self, tensor: str) -> IncomingTensor:
        """A tensor from which a few bytes can be fetched, unchecked, before it is read."""
        return PeekedTensor(Incoming(self.file, tensor, range(self.file.sizes[tensor]), lambda count: None))

    def _mappable(self, prefix: str, header: Sections) -> FileSpan:
        file, starts = self.file, [self.file.starts[prefix + section] for section in header.sizes]
        if starts[0] % _ALIGN or [b - a for a, b in pairwise(starts)] != list(header.sizes.values())[:-1]:
            raise InputError(
                f"{file.name} cannot be mapped, since its sections are not aligned; "
                f'ep.load(OLD, ep.Reservation("cpu")).save(NEW) converts it'
            )
        return FileSpan(file.name, starts[0], file.nbytes, file.status.st_mtime_ns)

    def _rows_headers(self, graph: StoredGraph, memory: Reservation) -> tuple[RowsHeader, RowsHeader]:
        """That of the file, and that in memory. Outside its graph's reservation, a table needs its own keys."""
        saved = self.description.rows
        assert saved is not None
        sizes, first_key, of_graph = dict(saved.sizes), None, image_of(graph).header
        if memory is not graph.memory and not saved.edges:
            first_key = of_graph.node_types[saved.number].first_key
            if of_graph.node_types[saved.number].codec == "ascending":
                groups, differences = (of_graph.sizes[section] for section in key_sections(saved.number))
                sizes = {"keys/groups": groups, "keys/differences": differences} | sizes
        if before := list(sizes)[:-1]:
            sizes[before[-1]] += -sum(sizes[section] for section in before) % VALUES_ALIGN
        return saved, replace(saved, sizes=sizes, first_key=first_key)

    def _incoming(
        self, prefix: str, header: Sections, spans: Mapping[str, range], storage: Storage, write: Transfer
    ) -> _verify.IncomingImage:
        taken = {
            section: (self._take(prefix + section, span), header.offsets[section]) for section, span in spans.items()
        }
        if (image := storage.host_view()) is not None:
            return {section: HostTensor(incoming, image[at:]) for section, (incoming, at) in taken.items()}
        return {section: DeviceTensor(incoming, at, write, storage.read) for section, (incoming, at) in taken.items()}

    def _take(self, tensor: str, span: range | None = None) -> Incoming:
        del self._unread[tensor]
        return Incoming(self.file, tensor, range(self.file.sizes[tensor]) if span is None else span, self._advance)


def _own_keys(graph: StoredGraph, header: RowsHeader) -> Iterator[tuple[int, NDArray[np.uint8]]]:
    """Yields the offset and the bytes of each piece of a table's own keys, which are copied from its graph."""
    image = image_of(graph)
    for own, theirs in zip(("keys/groups", "keys/differences"), key_sections(header.number), strict=True):
        for at in range(0, header.sizes.get(own, 0), _KEY_BYTES_AT_ONCE):
            piece = np.zeros(min(header.sizes[own] - at, _KEY_BYTES_AT_ONCE), np.uint8)
            image.storage.read(image.header.offsets[theirs] + at, piece[: max(image.header.sizes[theirs] - at, 0)])
            yield header.offsets[own] + at, piece
