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
from edgepack.memory._reservation import Reservation, new_owner, pools_of, register
from edgepack.memory._sharing import TableHandle
from edgepack.memory.budget._pool import Pool
from edgepack.memory.sharing._socket import Export, SharedTable
from edgepack.memory.storage import _peers
from edgepack.memory.storage._region import HOST, PlacedChunk, Region

_shared_here: "weakref.WeakValueDictionary[TableHandle, Storage]" = weakref.WeakValueDictionary()


class Storage:
    """The pages of one table. ``parts`` gives its sections in address order, with their sizes."""

    def __init__(self, memory: Reservation, kind: str, parts: Mapping[str, int]) -> None:
        self.memory, self.pools, self.parts = memory, pools_of(memory), dict(parts)
        self.nbytes = sum(parts.values())
        self.owner = new_owner(memory, kind)
        self._regions: dict[Pool, Region] = {}
        self._export: Export | None = None
        self._attached = False
        # A table that is attached within one process keeps the original alive, so that its pages stay in a budget.
        self._origin: Storage | None = None
        self._sharing = new_lock()

    def region(self, pool: Pool) -> Region:
        """The copy that ``pool``'s device reads."""
        region = self._regions.get(pool)  # It is fetched first, because another thread may close it after the check.
        pool.check_open()
        assert region is not None
        return region

    @property
    def placement(self) -> str:
        return "replicate" if len(self._copies()) > 1 else "shard"

    def address(self, pool: Pool, offset: int) -> int:
        """Where ``pool``'s device finds the section that starts at ``offset``."""
        return self.region(pool).address + offset

    @contextmanager
    def writing(self, placement: str, hot: int) -> Iterator[Callable[[int, NDArray[np.uint8]], None]]:
        """Take the pages, so that a table which does not fit fails early; then yield ``write(offset, data)``.

        Every byte must be written. The table spills from its end, and its first ``hot`` bytes spill only after the
        ends of all other tables.
        """
        pools, spill = self.pools, self.memory.settings.spill == "host"
        with self._register_or_discard():
            for group in [pools] if placement == "shard" else [[pool] for pool in pools]:
                self._new_region(group).place(hot=hot, spill=spill)
            yield self._write
            for pool in pools if spill else ():
                pool.spillable_tables.add(self._regions[pool])

    def read(self, offset: int, out: NDArray[np.uint8]) -> None:
        self.region(self.pools[0]).read(offset, out)

    def host_view(self) -> memoryview | None:
        """The pages themselves, if the only copy is on the CPU. The view is valid only inside ``writing``."""
        region, *replicas = self._copies()
        if replicas or not region.pools[0].backend.on_host:
            return None
        return memoryview((ctypes.c_ubyte * self.nbytes).from_address(region.address)).cast("B")

    def share(self, table: Mapping[str, Any], arrays: Sequence[NDArray[np.uint8]] = ()) -> TableHandle:
        """Export the pages to other processes, with what they need to read them: ``table``, as JSON, and ``arrays``."""
        self.pools[0].backend.check_process()
        with self._sharing:
            regions = self._copies()
            self.pools[0].check_open()
            if self._export is None or not self._export.open:
                device = self.memory.devices[0].partition(":")[0]
                with SharedTable({"table": table, "device": device}) as shared:
                    self._export_pages(shared, regions, arrays)
                    export = Export(shared)
                _shared_here[export.handle] = self
                self._export = export
            return self._export.handle

    def attach(self, shared: SharedTable) -> None:
        """Map another table's pages, and serve its handle too, so that the handle outlives the first process."""
        self._attached = True
        with self._register_or_discard():
            self._import_pages(shared)
            self._export = Export(shared)
            self._origin = _shared_here.get(self._export.handle)

    def holdings(self) -> list[Holding]:
        held: Counter[tuple[str, str]] = Counter()
        start = 0
        for part, size in self.parts.items():
            for region in self._copies():
                for chunk in region.chunks:
                    held[part, chunk.location] += chunk.overlap(start, start + size)
            start += size
        return [Holding(self.owner, *where, nbytes, self._attached) for where, nbytes in held.items() if nbytes]

    def close(self) -> None:
        """Calls that are under way hold their region, which goes when the last of them ends."""
        self._regions, self._export, self._origin = {}, None, None

    def discard(self) -> None:
        """Free the pages of a table that was never used. This acts at once, though a traceback may refer to them."""
        for region in self._copies():
            region.close()
        self.close()

    def _export_pages(self, shared: SharedTable, regions: list[Region], arrays: Sequence[NDArray[np.uint8]]) -> None:
        shared.description["regions"] = []
        for region in regions:
            region.export(shared.descriptors)
            shared.description["regions"].append([_describe(region, chunk) for chunk in region.chunks])
        shared.add_arrays(arrays)

    def _import_pages(self, shared: SharedTable) -> None:
        """Each device reads the copy of which it holds the most."""
        descriptors = iter(shared.descriptors)
        copies = [[(chunk, next(descriptors).number) for chunk in chunks] for chunks in shared.description["regions"]]
        readers: defaultdict[int, list[Pool]] = defaultdict(list)
        for pool in self.pools:
            local = [sum(c["size"] for c, _ in copy if c["uuid"] == pool.backend.uuid) for copy in copies]
            readers[local.index(max(local))].append(pool)
        for copy, pools in readers.items():
            _map_shared(self._new_region(pools), copies[copy])

    @contextmanager
    def _register_or_discard(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.discard()
            raise
        register(self.memory, self)

    def _write(self, offset: int, data: NDArray[np.uint8]) -> None:
        for region in self._copies():
            region.write(offset, data)

    def _new_region(self, pools: Sequence[Pool]) -> Region:
        region = Region(pools, self.nbytes, self.owner)
        self._regions |= dict.fromkeys(pools, region)
        return region

    def _copies(self) -> list[Region]:
        return list(dict.fromkeys(self._regions.values()))


def _describe(region: Region, chunk: PlacedChunk) -> dict[str, Any]:
    """Includes the chunk's first bytes, by which an attaching GPU checks its link without writing to the table."""
    backend = region.range.chunks[chunk.offset].backend
    head = np.empty(_peers.PROBE_BYTES, np.uint8)
    backend.read(region.address + chunk.offset, head)
    return {
        "offset": chunk.offset,
        "size": chunk.size,
        "uuid": None if chunk.location == HOST else backend.uuid,
        "head": head.tobytes().hex(),
    }


def _map_shared(region: Region, chunks: list[tuple[dict[str, Any], int]]) -> None:
    backend = region.pools[0].backend
    names = {"cpu": "cpu"} if backend.on_host else {info.uuid: info.name for info in visible_gpus()[0]}
    for chunk, descriptor in chunks:
        offset, size, uuid = chunk["offset"], chunk["size"], chunk["uuid"]
        if uuid is not None and uuid not in names:
            raise CannotShareError(f"part of the shared table is on {uuid}, which CUDA_VISIBLE_DEVICES hides here")
        location = names.get(uuid, HOST)
        for pool in region.pools if uuid else ():
            _peers.require_access(pool.backend, location, uuid)
        region.range.adopt(offset, size, backend, descriptor)
        region.chunks.append(PlacedChunk(offset, size, location, None))
        for pool in region.pools:
            _peers.probe_reading(pool, location, region.address + offset, bytes.fromhex(chunk["head"]))
