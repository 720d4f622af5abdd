"""A rank's part of a feature table, with its cache of other ranks' rows."""

import bisect
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from edgepack._sizes import format_size, round_up
from edgepack.memory._kept import BlockCache
from edgepack.memory._reservation import pool_on
from edgepack.memory.arrays._array import Array
from edgepack.memory.arrays._call import Call
from edgepack.memory.storage._storage import Storage
from edgepack.partition import _messages, _row_ops
from edgepack.partition._ask import Sizes, ask_owners
from edgepack.partition._part import Membership, Part, Partition, refuse
from edgepack.partition._routed import Routed
from edgepack.table._features import FeatureTable
from edgepack.table._format import RowsHeader
from edgepack.table._gather import RowsView
from edgepack.table._stored import StoredGraph

# A cache is filled in this many rounds, so that its messages take little more than it does.
_FILLING_ROUNDS = 16
_BLOCK_ALIGNMENT = 256


class PartitionedFeatures(Part, FeatureTable):
    """One rank's part of a saved ``FeatureTable``, which ``load`` returns. ``gather`` is collective.

    Its ``shape`` is that of the whole table, and its ``nbytes`` those of the part, without the cache.
    """

    def __init__(
        self,
        graph: StoredGraph,
        header: RowsHeader,
        storage: Storage,
        membership: Membership,
        cached: NDArray[np.uint32] | None,
    ) -> None:
        self._open(graph, header, storage)
        self._membership, self._own = membership, membership.own_rows(0)
        row_bytes = 4 if header.rows < 2**32 else 8
        self._sizes = Sizes(row_bytes, header.stride, row_bytes)
        self._cache, self._cached_rows = BlockCache(storage.memory), 0
        if cached is not None:
            self._fill_cache(cached)

    @property
    def partition(self) -> Partition:
        """Which rows this rank holds, and how many bytes all ranks have a copy of."""
        channel, replicated = self._membership.channel, self.footprint()
        return Partition(
            channel.rank, channel.ranks, self._own, replicated.pop("values"), replicated, self._cached_rows
        )

    def gather(self, keys: object, /, *, out: object = None, missing: str = "raise", stream: object = None) -> Any:
        """As ``FeatureTable.gather``, but it always waits. Every rank calls this, with its own keys or batch."""
        with self._membership.channel.call(f"gathering from the features {self._membership.file}"):
            return self._gather(self._gather_from_all, keys, missing, stream, out)

    def _gather_from_all(
        self,
        call: Call,
        view: RowsView,
        ids: object,
        by_key: bool,
        strict: bool,
        dtype: np.dtype[Any],
        out: object = None,
    ) -> Any:
        cache = self._cache.blocks.get("rows"), self._cached_rows
        located = call.nested(_row_ops.Located, view, ids, by_key, strict, self._own, self._sizes.row, *cache)
        replies, routed = self._ask(call, located.requests)
        return call.nested(located.gather, routed, replies, dtype, out)

    def _ask(self, call: Call, requests: Array) -> tuple[Array, Routed]:
        channel, _, (firsts,) = self._membership
        values = self._storage.address(pool_on(self.memory), self._header.offsets["values"])

        def answer(call: Call, inbox: Array) -> Any:
            return _messages.take_rows(call, values, self._own.start, self._header.stride, inbox, self._sizes.row)

        return ask_owners(channel, call, requests, firsts, self._sizes, answer)

    def _fill_cache(self, rows: NDArray[np.uint32]) -> None:
        """Fetch and keep these stored rows of other ranks, which may be none. It is collective."""
        pool, stride, owner = pool_on(self.memory), self._header.stride, f"{self._storage.owner} cache"
        with Call(pool, [self._storage.region(pool)], owner, None) as call:
            block = pool.allocate(_row_ops.cache_map_bytes(len(rows)) + len(rows) * stride, owner)
            call.nested(_row_ops.index_cache, block, rows)
            address = block.address + _row_ops.cache_map_bytes(len(rows))
            for some in np.array_split(rows, _FILLING_ROUNDS):
                replies, routed = self._ask(call, call.nested(_messages.upload, some))
                call.nested(_messages.in_order, replies, stride, routed, address)
                address += len(some) * stride
        if len(rows):
            self._cache.blocks["rows"], self._cached_rows = block, len(rows)

    def _stored_matrix(self) -> NoReturn:
        refuse("propagate", "Give it a whole table of features")

    def __repr__(self) -> str:
        channel, size = self._membership.channel, f"{format_size(self.nbytes)} on {self.memory.devices[0]}"
        contents = f"shape={self.shape}, dtype={self.dtype}, storage={self.storage!r}"
        return f"PartitionedFeatures({contents}, rank {channel.rank} of {channel.ranks}, {size})"


def rows_that_fit(nbytes: int, stride: int, rows: int) -> int:
    """How many of a table's rows a cache of at most this size holds."""

    def size(count: int) -> int:
        return _row_ops.cache_map_bytes(count) + round_up(count * stride, _BLOCK_ALIGNMENT)

    return bisect.bisect_right(range(1, rows + 1), nbytes, key=size)
