"""The one owner of address space and of the pages mapped into it."""

import contextlib
import sys
import warnings
from collections.abc import Sequence
from typing import NamedTuple

from edgepack._errors import EdgepackError
from edgepack.backend._base import Backend

# Ranges that the driver would not take back from a destructor. `trim` and `close` try them again.
_leftovers: "list[AddressRange]" = []


class Chunk(NamedTuple):
    """One mapping: the unit in which pages are given back, moved and shared."""

    size: int
    handle: int
    maker: Backend


class AddressRange:
    """Addresses that never move, readable by ``readers``. The owner serialises calls.

    Each step is recorded as it succeeds, so after a failure ``close`` knows what is left to undo.
    """

    def __init__(self, readers: Sequence[Backend], size: int) -> None:
        self.address = 0
        self.size = size
        self.mapped = 0
        self.chunks: dict[int, Chunk] = {}  # By offset.
        self._readers = list(dict.fromkeys(readers))
        self._backend = readers[0]
        self._unmapped: list[tuple[Backend, int]] = []
        self.address = self._backend.reserve(size)

    def map(self, offset: int, size: int, maker: Backend, handle: int, *, writable: bool = True) -> None:
        """Takes over ``handle``, even if it fails."""
        try:
            maker.map(self.address + offset, size, handle, self._readers, writable)
        except BaseException:
            self._release(maker, handle)
            raise
        self.chunks[offset] = Chunk(size, handle, maker)
        self.mapped += size

    def move(self, offset: int, maker: Backend, handle: int) -> None:
        """Put a chunk's content into the pages of ``handle``, and those in its place."""
        old = self.chunks[offset]
        try:
            staging = AddressRange([maker], old.size)
        except BaseException:
            self._release(maker, handle)
            raise
        try:
            staging.map(0, old.size, maker, handle)
            maker.transfer(staging.address, self.address + offset, old.size, by_kernel=True)
            maker.remap(self.address + offset, old.size, old.handle, handle, self._readers)
            # From here on the staging range answers for the old handle, and this one for the new.
            self.chunks[offset], staging.chunks[0] = staging.chunks[0], old
        finally:
            staging.discard()

    def synchronize(self) -> None:
        for reader in self._readers:
            reader.synchronize()

    def unmap(self, offset: int) -> None:
        """The caller has synchronised."""
        self._backend.unmap(self.address + offset, self.chunks[offset].size)
        chunk = self.chunks.pop(offset)
        self.mapped -= chunk.size
        self._release(chunk.maker, chunk.handle)

    def _release(self, maker: Backend, handle: int) -> None:
        self._unmapped.append((maker, handle))
        self.release_unmapped()

    def release_unmapped(self) -> None:
        while self._unmapped:
            maker, handle = self._unmapped[-1]
            maker.release(handle)
            self._unmapped.pop()

    def close(self) -> None:
        if self.chunks:
            self.synchronize()
        for offset in list(self.chunks):
            self.unmap(offset)
        self.release_unmapped()
        if self.address:
            self._backend.unreserve(self.address, self.size)
            self.address = 0

    def discard(self) -> None:
        """Close where nothing can be raised: in a destructor, or while another error is on its way."""
        try:
            self.close()
        except EdgepackError as error:
            _leftovers.append(self)
            warnings.warn(f"could not give back device memory: {error}", ResourceWarning, stacklevel=2)

    def __del__(self) -> None:
        if not sys.is_finalizing():
            self.discard()


def close_leftovers() -> None:
    for _ in range(len(_leftovers)):
        with contextlib.suppress(IndexError):  # Another thread took it.
            _leftovers.pop(0).discard()
