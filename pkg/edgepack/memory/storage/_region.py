"""One copy of a table: a range of addresses whose pages may lie on several devices and on the host."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgepack._descriptor import Descriptor, opened_by
from edgepack._errors import OutOfMemoryError
from edgepack._locks import new_lock
from edgepack._sizes import round_up
from edgepack.backend._base import Backend
from edgepack.memory.allocator._heap import Claim
from edgepack.memory.allocator._range import AddressRange
from edgepack.memory.budget._pool import Pool
from edgepack.memory.storage import _peers
from edgepack.memory.storage._placement import even_shares, stripe

HOST = "host"


@dataclass
class PlacedChunk:
    """Where the pages of one chunk of the range lie, and whose budget pays for them."""

    offset: int
    size: int
    location: str  # A device's name, or HOST.
    pool: Pool | None  # None if the pages are on the host, or were made by another table.

    def overlap(self, start: int, stop: int) -> int:
        return max(min(stop, self.offset + self.size) - max(start, self.offset), 0)


class Region:
    """Holds ``nbytes`` that all of ``pools`` can read. It has no pages until ``place`` or attaching maps some."""

    def __init__(self, pools: Sequence[Pool], nbytes: int, owner: str) -> None:
        self.pools, self.nbytes, self.owner = pools, nbytes, owner
        self.chunks: list[PlacedChunk] = []
        self._claim = Claim()
        self._hot = 0
        self._pinned = False
        self._lock = new_lock()  # Held while pages move, and while they must not.
        self._page = max(pool.backend.page for pool in pools)
        self.range = AddressRange([pool.backend for pool in pools], round_up(nbytes, self._page))
        self.address = self.range.address

    def place(self, *, hot: int, spill: bool) -> None:
        """Map pages evenly over the pools. With ``spill``, the first ``hot`` bytes are the last to leave them."""
        page, devices = self._page, len(self.pools)
        self._hot = hot
        wanted = even_shares(self.range.size // page, devices)
        hot_shares = even_shares(round_up(hot, page) // page, devices)
        for holder in (pool.backend for pool, share in zip(self.pools, wanted, strict=True) if share):
            for reader in self.pools:
                _peers.require_access(reader.backend, holder.name, holder.uuid)
        shares = [
            pool.claim(self._claim, share * page, self.owner, at_least=least * page if spill else None) // page
            for pool, share, least in zip(self.pools, wanted, hot_shares, strict=True)
        ]
        offset = 0
        for device, pages in stripe(sum(wanted), shares, divide=spill or devices > 1):
            pool, size = None if device is None else self.pools[device], pages * page
            backend = (pool or self.pools[0]).backend
            try:
                self.range.create(offset, size, backend, "table" if pool else "host")
            except OutOfMemoryError as error:
                if pool is None:
                    raise OutOfMemoryError(f"{self.owner} cannot pin {size} bytes of host memory: {error}") from error
                raise pool.out_of_memory(shares[self.pools.index(pool)] * page, self.owner, table=True) from error
            self.chunks.append(PlacedChunk(offset, size, backend.name if pool else HOST, pool))
            offset += size
        self._probe_links()
        self._account()

    def write(self, offset: int, data: NDArray[np.uint8]) -> None:
        for backend, address, part in self._split(offset, data):
            backend.write(address, part)

    def read(self, offset: int, out: NDArray[np.uint8]) -> None:
        with self._lock:
            for backend, address, part in self._split(offset, out):
                backend.read(address, part)

    def export(self, descriptors: list[Descriptor]) -> None:
        """Append a descriptor for each chunk. Other processes will map these pages, so they never move again."""
        with self._lock:
            for chunk in self.chunks:
                backend = self.range.chunks[chunk.offset].backend
                while (descriptor := opened_by(backend.export, self.range.chunks[chunk.offset].handle)) is None:
                    self.range.move(chunk.offset, backend, "shared")
                descriptors.append(descriptor)
            self._pinned = True

    def pin(self) -> None:
        """A captured graph reads these pages without our knowing, so they never move again."""
        with self._lock:
            self._pinned = True

    def spillable(self, pool: Pool, cold: bool) -> int:
        return sum(chunk.size for chunk in self._movable(pool, cold))

    def spill(self, pool: Pool, size: int, cold: bool) -> None:
        """Move at least ``size`` bytes from ``pool`` to the host, last chunks first, as far as there are any."""
        with self._lock:
            try:
                for chunk in reversed(self._movable(pool, cold)):
                    if size > 0:
                        self.range.move(chunk.offset, pool.backend, "host")
                        size -= chunk.size
                self._account()
            except BaseException:  # A `finally` would not cover Ctrl-C during the accounting itself.
                self._account()
                raise

    def close(self) -> None:
        self.chunks = []
        self.range.discard()
        self._account()
        for pool in self.pools:
            pool.rebalance()

    def __del__(self) -> None:
        if hasattr(self, "range") and not sys.is_finalizing():
            self.close()

    def _split(self, offset: int, data: NDArray[np.uint8]) -> Iterator[tuple[Backend, int, NDArray[np.uint8]]]:
        for chunk in self.chunks:
            if size := chunk.overlap(offset, offset + len(data)):
                start = max(offset, chunk.offset)
                yield self.range.chunks[chunk.offset].backend, self.address + start, data[start - offset :][:size]

    def _movable(self, pool: Pool, cold: bool) -> list[PlacedChunk]:
        start = self._hot if cold else 0
        return [] if self._pinned else [c for c in self.chunks if c.pool is pool and c.offset >= start]

    def _probe_links(self) -> None:
        for holder, chunk in {chunk.pool: chunk for chunk in self.chunks if chunk.pool}.items():
            for reader in self.pools:
                if reader is not holder:
                    _peers.probe(reader.backend, holder.backend, self.address + chunk.offset)

    def _account(self) -> None:
        for chunk in self.chunks:
            if self.range.chunks[chunk.offset].kind == "host":
                chunk.location, chunk.pool = HOST, None
        for pool in self.pools:
            chunks = [chunk for chunk in self.chunks if chunk.pool is pool]
            nbytes = sum(chunk.overlap(0, self.nbytes) for chunk in chunks)
            self._claim.update(pool, self.owner, sum(chunk.size for chunk in chunks), nbytes)
