"""A table on the CPU whose bytes stay in its file, and are read through a mapping as they are used."""

import mmap
import os
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from edgepack._descriptor import opened_by
from edgepack._errors import InputError
from edgepack.memory._report import Holding
from edgepack.memory.budget._pool import Pool
from edgepack.memory.sharing._socket import SharedTable
from edgepack.memory.storage._region import Region
from edgepack.memory.storage._storage import Storage

FILE = "file"


class FileSpan(NamedTuple):
    """Where an image starts in a file, and how that file was when it was checked."""

    name: str
    offset: int
    file_bytes: int
    modified_ns: int


class _Mapping:
    """It stands in for a Region. A call holds it, and the file is unmapped when the last holder has gone.

    The image starts with ``head``, which is not in the file, and which is kept in the reservation.
    """

    def __init__(self, storage: Storage, descriptor: int, span: FileSpan, head: NDArray[np.uint8]) -> None:
        self.span, self.file = span, opened_by(os.dup, descriptor)
        self.check()
        start = span.offset - span.offset % mmap.ALLOCATIONGRANULARITY
        size = span.offset - start + storage.nbytes - len(head)
        pages = mmap.mmap(descriptor, size, access=mmap.ACCESS_READ, offset=start)
        with suppress(OSError):  # Reading ahead would fill the page cache with rows that nobody asked for.
            pages.madvise(mmap.MADV_RANDOM)
        self.mapped, self.head = np.frombuffer(pages, np.uint8)[span.offset - start :], head
        if len(head):
            self.head = np.from_dlpack(storage.memory.allocate(len(head), owner=storage.owner)).view(np.uint8)
            storage.pools[0].backend.write(self.head.ctypes.data, head)
        self.address = self.mapped.ctypes.data - len(head)

    def check(self) -> None:
        status = os.fstat(self.file.number)
        if (status.st_size, status.st_mtime_ns) != (self.span.file_bytes, self.span.modified_ns):
            raise InputError(f"{self.span.name} has been changed since it was loaded with mmap=True; load it again")

    def read(self, offset: int, out: NDArray[np.uint8]) -> None:
        early = self.head[offset:][: len(out)]
        out[: len(early)] = early
        out[len(early) :] = self.mapped[max(offset - len(self.head), 0) :][: len(out) - len(early)]

    def close(self) -> None:
        self.file.close()


class MappedStorage(Storage):
    """Its reservation must be on the CPU."""

    def map(self, descriptor: int, span: FileSpan, head: NDArray[np.uint8]) -> None:
        with self._register_or_discard():
            self._map(descriptor, span, head)

    def region(self, pool: Pool) -> Region:
        """Every call starts here, so this is where a file that was written over is noticed."""
        self._mapping(region := super().region(pool)).check()
        return region

    def address(self, pool: Pool, offset: int) -> int:
        mapping = self._mapping(self.region(pool))
        return (mapping.head.ctypes.data if offset < len(mapping.head) else mapping.address) + offset

    def holdings(self) -> list[Holding]:
        """The head is left out, since the reservation lists its own blocks."""
        held, start = [], 0
        for region in self._copies():
            for part, size in self.parts.items():
                if size and start >= len(self._mapping(region).head):
                    held.append(Holding(self.owner, part, FILE, size, self._attached))
                start += size
        return held

    def _export_pages(self, shared: SharedTable, regions: list[Region], arrays: Sequence[NDArray[np.uint8]]) -> None:
        """Only a table without arrays of its own has a head."""
        mapping = self._mapping(regions[0])
        shared.descriptors.append(opened_by(os.dup, mapping.file.number))
        shared.description |= {"file": mapping.span, "has_head": bool(len(mapping.head))}
        shared.add_arrays([mapping.head] if len(mapping.head) else arrays)

    def _import_pages(self, shared: SharedTable) -> None:
        head = shared.arrays()[0] if shared.description["has_head"] else np.empty(0, np.uint8)
        self._map(shared.descriptors[0].number, FileSpan(*shared.description["file"]), head)

    def _map(self, descriptor: int, span: FileSpan, head: NDArray[np.uint8]) -> None:
        self._regions = {self.pools[0]: cast(Region, _Mapping(self, descriptor, span, head))}

    @staticmethod
    def _mapping(region: Region) -> _Mapping:
        return cast(_Mapping, region)
