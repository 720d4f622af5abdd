"""One copy of a table: a range of addresses whose pages may lie on several cards and on the host."""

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
class Piece:
    """Where one chunk lies."""

    offset: int
    size: int
    location: str  # A device's name, or HOST.
    pool: Pool | None  # Whose budget pays for it: none on the host, or in another process.

    def overlap(self, start: int, stop: int) -> int:
        return max(min(stop, self.offset + self.size) - max(start, self.offset), 0)


class Region:
    """Holds ``nbytes`` that all of ``pools`` can read. It starts without pages; ``place`` gives it its own."""

    def __init__(self, pools: Sequence[Pool], nbytes: int, owner: str) -> None:
        self.pools, self.nbytes, self.owner = pools, nbytes, owner
        self.pieces: list[Piece] = []
        self._key = Claim()
        self._hot = 0
        self._pinned = False
        self._lock = new_lock()  # Around moving pages.
        self._page = max(pool.backend.page for pool in pools)
        self.range = AddressRange([pool.backend for pool in pools], round_up(nbytes, self._page))
        self.address = self.range.address

    def place(self, *, hot: int, spill: bool) -> None:
        """Map pages evenly over the pools. With ``spill``, the first ``hot`` bytes are the last to leave them."""
        page, cards = self._page, len(self.pools)
        self._hot = hot
        wanted = even_shares(self.range.size // page, cards)
        hot_shares = even_shares(round_up(hot, page) // page, cards)
        for holder in (pool.backend for pool, share in zip(self.pools, wanted, strict=True) if share):
            for reader in self.pools:
                _peers.require_access(reader.backend, holder.name, holder.uuid)
        shares = [
            pool.claim(self._key, share * page, self.owner, at_least=least * page if spill else None) // page
            for pool, share, least in zip(self.pools, wanted, hot_shares, strict=True)
        ]
        offset = 0
        for card, pages in stripe(sum(wanted), shares, divide=spill or cards > 1):
            pool, size = None if card is None else self.pools[card], pages * page
            maker = (pool or self.pools[0]).backend
            try:
                self.range.create(offset, size, maker, "table" if pool else "host")
            except OutOfMemoryError as error:
                if pool is None:
                    raise OutOfMemoryError(f"{self.owner} cannot pin {size} bytes of host memory: {error}") from error
                raise pool.refusal(shares[self.pools.index(pool)] * page, self.owner, table=True) from error
            self.pieces.append(Piece(offset, size, maker.name if pool else HOST, pool))
            offset += size
        self._probe_links()
        self._account()

    def write(self, offset: int, data: NDArray[np.uint8]) -> None:
        for maker, address, part in self._split(offset, data):
            maker.write(address, part)

    def read(self, offset: int, out: NDArray[np.uint8]) -> None:
        with self._lock:
            for maker, address, part in self._split(offset, out):
                maker.read(address, part)

    def export(self, descriptors: list[Descriptor]) -> None:
        """Append a descriptor for each piece. Other processes will map these pages, so they never move again."""
        with self._lock:
            for piece in self.pieces:
                maker = self.range.chunks[piece.offset].maker
                while (descriptor := opened_by(maker.export, self.range.chunks[piece.offset].handle)) is None:
                    self.range.move(piece.offset, maker, "shared")
                descriptors.append(descriptor)
            self._pinned = True

    def pin(self) -> None:
        """A captured graph reads these pages without our knowing, so they never move again."""
        with self._lock:
            self._pinned = True

    def spillable(self, pool: Pool, cold: bool) -> int:
        return sum(piece.size for piece in self._movable(pool, cold))

    def spill(self, pool: Pool, size: int, cold: bool) -> None:
        """Move at least ``size`` bytes from ``pool`` to the host, last pieces first, as far as there are any."""
        with self._lock:
            try:
                for piece in reversed(self._movable(pool, cold)):
                    if size > 0:
                        self.range.move(piece.offset, pool.backend, "host")
                        size -= piece.size
                self._account()
            except BaseException:  # Not `finally`, which would not cover Ctrl-C during the accounting itself.
                self._account()
                raise

    def close(self) -> None:
        self.pieces = []
        self.range.discard()
        self._account()
        for pool in self.pools:
            pool.settle()

    def __del__(self) -> None:
        if hasattr(self, "range") and not sys.is_finalizing():
            self.close()

    def _split(self, offset: int, data: NDArray[np.uint8]) -> Iterator[tuple[Backend, int, NDArray[np.uint8]]]:
        for piece in self.pieces:
            if size := piece.overlap(offset, offset + len(data)):
                start = max(offset, piece.offset)
                yield self.range.chunks[piece.offset].maker, self.address + start, data[start - offset :][:size]

    def _movable(self, pool: Pool, cold: bool) -> list[Piece]:
        start = self._hot if cold else 0
        return [] if self._pinned else [p for p in self.pieces if p.pool is pool and p.offset >= start]

    def _probe_links(self) -> None:
        for holder, piece in {piece.pool: piece for piece in self.pieces if piece.pool}.items():
            for reader in self.pools:
                if reader is not holder:
                    _peers.probe(reader.backend, holder.backend, self.address + piece.offset)

    def _account(self) -> None:
        for piece in self.pieces:
            if self.range.chunks[piece.offset].kind == "host":
                piece.location, piece.pool = HOST, None
        for pool in self.pools:
            pieces = [piece for piece in self.pieces if piece.pool is pool]
            nbytes = sum(piece.overlap(0, self.nbytes) for piece in pieces)
            pool.account(self._key, self.owner, sum(piece.size for piece in pieces), nbytes)
