"""A table's bytes in a reservation: one region that every device reads, or a replica for each."""

import ctypes
import weakref
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgepack._locks import new_lock
from edgepack.backend._devices import visible_gpus
from edgepack.backend._limits import CannotShareError
from edgepack.memory._report import Holding
from edgepack.memory._reservation import Reservation
from edgepack.memory._sharing import TableHandle
from edgepack.memory.budget._pool import Pool
from edgepack.memory.sharing._socket import Offer, Parcel
from edgepack.memory.storage import _peers
from edgepack.memory.storage._region import HOST, Piece, Region

_shared_here: "weakref.WeakValueDictionary[TableHandle, Storage]" = weakref.WeakValueDictionary()


class Storage:
    """``parts`` gives the table's sections in address order, with their sizes."""

    def __init__(self, memory: Reservation, kind: str, parts: Mapping[str, int]) -> None:
        self.memory, self.parts = memory, dict(parts)
        self.nbytes = sum(parts.values())
        self.owner = memory._owner(kind)
        self._regions: dict[Pool, Region] = {}
        self._offer: Offer | None = None
        self._attached = False
        self._maker: Storage | None = None  # If it is in this process: its pages count toward its limit while we last.
        self._sharing = new_lock()

    def region(self, pool: Pool) -> Region:
        region = self._regions.get(pool)
        pool.check_open()
        assert region is not None
        return region

    @contextmanager
    def writing(self, placement: str, hot: int) -> Iterator[Callable[[int, NDArray[np.uint8]], None]]:
        """Take the pages, so that a table which does not fit fails early; then yield ``write(offset, data)``.

        Every byte must be written. It spills from its end, and its first ``hot`` bytes only after other tables' ends.
        """
        pools, spill = self.memory._pools, self.memory.settings.spill == "host"
        with self._admission():
            for group in [pools] if placement == "shard" else [[pool] for pool in pools]:
                self._new_region(group).place(hot=hot, spill=spill)
            yield self._write
            for pool in pools if spill else ():
                pool.spillers.add(self._regions[pool])

    @contextmanager
    def filling(self, placement: str, hot: int) -> Iterator[NDArray[np.uint8]]:
        """Like ``writing``, through a whole image on the host, which starts as zeros."""
        with self.writing(placement, hot) as write:
            image = np.zeros(self.nbytes, np.uint8)
            yield image
            write(0, image)

    def read(self, offset: int, out: NDArray[np.uint8]) -> None:
        self.region(self.memory._pools[0]).read(offset, out)

    def host_view(self) -> memoryview | None:
        """While ``writing``: the pages themselves, if the CPU has the one copy. The view does not keep them."""
        region, *replicas = self._distinct()
        if replicas or not region.pools[0].backend.on_host:
            return None
        return memoryview((ctypes.c_ubyte * self.nbytes).from_address(region.address)).cast("B")

    def share(self, table: Mapping[str, Any], arrays: Sequence[NDArray[np.uint8]] = ()) -> TableHandle:
        """Offer the pages to other processes, with what they need to read them: ``table``, as JSON, and ``arrays``."""
        self.memory._pools[0].backend.check_process()
        with self._sharing:
            regions = self._distinct()
            self.memory._pools[0].check_open()
            if self._offer is None or not self._offer.open:
                device = self.memory.devices[0].partition(":")[0]
                with Parcel({"table": table, "device": device, "regions": []}) as parcel:
                    for region in regions:
                        region.export(parcel.descriptors)
                        parcel.description["regions"].append([_describe(region, piece) for piece in region.pieces])
                    parcel.enclose(arrays)
                    offer = Offer(parcel)
                _shared_here[offer.handle] = self
                self._offer = offer
            return self._offer.handle

    def attach(self, parcel: Parcel) -> None:
        """Map what another table offers, and join in offering it."""
        descriptors = iter(parcel.descriptors)
        copies = [[(piece, next(descriptors).number) for piece in pieces] for pieces in parcel.description["regions"]]
        readers: defaultdict[int, list[Pool]] = defaultdict(list)
        for pool in self.memory._pools:
            local = [sum(p["size"] for p, _ in copy if p["uuid"] == pool.backend.uuid) for copy in copies]
            readers[local.index(max(local))].append(pool)
        self._attached = True
        with self._admission():
            for copy, pools in readers.items():
                _map_foreign(self._new_region(pools), copies[copy])
            self._offer = Offer(parcel)
            self._maker = _shared_here.get(self._offer.handle)

    def holdings(self) -> list[Holding]:
        held: Counter[tuple[str, str]] = Counter()
        start = 0
        for part, size in self.parts.items():
            for region in self._distinct():
                for piece in region.pieces:
                    held[part, piece.location] += piece.overlap(start, start + size)
            start += size
        return [Holding(self.owner, *where, nbytes, self._attached) for where, nbytes in held.items() if nbytes]

    def close(self) -> None:
        """Calls that are under way hold their region, which goes when the last of them ends."""
        self._regions, self._offer, self._maker = {}, None, None

    def discard(self) -> None:
        """Free the pages of a table that was never used: now, although a traceback still refers to them."""
        for region in self._distinct():
            region.close()
        self.close()

    @contextmanager
    def _admission(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.discard()
            raise
        self.memory._admit(self)

    def _write(self, offset: int, data: NDArray[np.uint8]) -> None:
        for region in self._distinct():
            region.write(offset, data)

    def _new_region(self, pools: list[Pool]) -> Region:
        region = Region(pools, self.nbytes, self.owner)
        self._regions |= dict.fromkeys(pools, region)
        return region

    def _distinct(self) -> list[Region]:
        return list(dict.fromkeys(self._regions.values()))


def _describe(region: Region, piece: Piece) -> dict[str, Any]:
    """With the piece's first bytes, by which an attaching GPU checks its link without writing to the table."""
    maker = region.range.chunks[piece.offset].maker
    head = np.empty(_peers.PROBE_BYTES, np.uint8)
    maker.read(region.address + piece.offset, head)
    return {
        "offset": piece.offset,
        "size": piece.size,
        "uuid": None if piece.location == HOST else maker.uuid,
        "head": head.tobytes().hex(),
    }


def _map_foreign(region: Region, pieces: list[tuple[dict[str, Any], int]]) -> None:
    backend = region.pools[0].backend
    names = {"cpu": "cpu"} if backend.on_host else {card.uuid: card.name for card in visible_gpus()[0]}
    for piece, descriptor in pieces:
        offset, size, uuid = piece["offset"], piece["size"], piece["uuid"]
        if uuid is not None and uuid not in names:
            raise CannotShareError(f"part of the shared table is on {uuid}, which CUDA_VISIBLE_DEVICES hides here")
        location = names.get(uuid, HOST)
        for pool in region.pools if uuid else ():
            _peers.require_access(pool.backend, location, uuid)
        region.range.adopt(offset, size, backend, descriptor)
        region.pieces.append(Piece(offset, size, location, None))
        for pool in region.pools:
            _peers.probe_reading(pool, location, region.address + offset, bytes.fromhex(piece["head"]))
