"""The launch sequences of a gather from a partitioned feature table. See cuda/partition/rows.h."""

cimport cython
from libc.string cimport memset

from edgepack.backend._native cimport Ids, u32, u64
from edgepack.memory.allocator._heap cimport Block, aligned
from edgepack.memory.arrays._array cimport Array
from edgepack.memory.arrays._call cimport Call
from edgepack.memory.arrays._inputs cimport Vector
from edgepack.partition._messages cimport new_bytes
from edgepack.sampling._native cimport PairSet, PositionMap
from edgepack.table._feature_ops cimport Gather, Selection
from edgepack.table._gather cimport RowsView, aim_at_result, checked, new_status, read, select

from edgepack._errors import OutOfMemoryError
from edgepack.sampling._plan import MAX_ITEMS


cdef extern from "partition/rows.h" namespace "edgepack" nogil:
    struct RowCache:
        PositionMap places
        const char* values

    struct IndexCache:
        Ids rows
        PositionMap places

    struct LocateRows:
        Selection selection
        u64 stride, first_own, own_count
        const char* own_values
        RowCache cache
        PairSet requested
        u32* askers
        u32* set_slots
        u32* requests
        u32 words
        const char** sources

    struct LocateReplies:
        u64 count, stride
        const u32* askers
        const u32* set_slots
        const u32* slots
        const char* replies
        const char** sources


cdef u64 map_slots(u64 rows) noexcept:
    return min(rows + rows // 2 + 1, 0xFFFFFFFFu)


def cache_map_bytes(u64 rows):
    """A cache is one block. It has a map of this size, and then the rows."""
    return aligned(2 * sizeof(u32) * map_slots(rows))


cdef RowCache cache_in(Block block, u64 rows) except *:
    cdef RowCache cache
    memset(&cache, 0, sizeof(cache))
    if block is not None:
        cache.places.words, cache.places.slots = <u32*>block.address, map_slots(rows)
        cache.values = <const char*>block.address + <size_t>cache_map_bytes(rows)
    return cache


def index_cache(Call call not None, Block block not None, rows):
    """Fill the map of a cache that has the rows of these numbers."""
    cdef IndexCache op
    op.rows = call.stage(call.read(rows, "rows"))
    op.places = cache_in(block, op.rows.size).places
    cdef size_t nbytes = cache_map_bytes(op.rows.size)
    with nogil:
        call.backend.fill_ones(block.address, nbytes, call.stream)
        call.queue.launch(op, op.rows.size)
        call.backend.wait(call.stream)


@cython.final
cdef class Located:
    """The rows that one gather wants. `requests` asks for those that are elsewhere."""

    cdef readonly Array requests
    cdef Array askers, set_slots, sources
    cdef Block cache
    cdef RowsView table
    cdef u64 count

    def __init__(
        self, Call call not None, RowsView table not None, keys, bint by_key, bint strict, own, int row_bytes,
        Block cache, u64 cached_rows,
    ):
        """`own` is the range of the rows that are in `table`."""
        cdef Vector ids = read(call, keys)
        cdef LocateRows op
        self.table, self.cache, self.count = table, cache, ids.ids.size
        if self.count > MAX_ITEMS:
            raise OutOfMemoryError(f"a rank can gather at most {MAX_ITEMS} rows at once, not {self.count}")
        op.requested.slots = map_slots(self.count)
        self.requests = new_bytes(call, row_bytes * self.count)
        self.askers = new_bytes(call, sizeof(u32) * op.requested.slots)
        self.set_slots, self.sources = new_bytes(call, 4 * self.count), new_bytes(call, 8 * self.count)
        op.selection = select(call, table, ids, by_key)
        op.selection.status = new_status(call)
        op.stride, op.first_own, op.own_count, op.own_values = table.header.stride, own.start, len(own), table.values
        op.cache = cache_in(cache, cached_rows)
        cdef size_t words = call.scratch(sizeof(u64) * op.requested.slots).address
        op.requested.words = <u64*>words
        op.askers, op.set_slots = <u32*>self.askers.address, <u32*>self.set_slots.address
        op.requests, op.words = <u32*>self.requests.address, row_bytes // 4
        op.sources = <const char**>self.sources.address
        with nogil:
            call.backend.fill_ones(words, sizeof(u64) * op.requested.slots, call.stream)
            call.queue.launch(op, self.count)
            call.backend.wait(call.stream)
        if strict:
            checked(call, op.selection.status, ids)

    def gather(self, Call call not None, routed, Array replies not None, dtype, out):
        """Decode all the rows, once the requested ones have come."""
        cdef LocateReplies locate
        cdef Gather op
        locate.count, locate.stride, locate.replies = self.count, self.table.header.stride, <const char*>replies.address
        locate.askers, locate.set_slots = <const u32*>self.askers.address, <const u32*>self.set_slots.address
        locate.slots, locate.sources = <const u32*>(<Array>routed.slots).address, <const char**>self.sources.address
        out = aim_at_result(call, self.table, self.count, dtype, out, &op)
        op.selection.ids.size, op.sources = self.count, locate.sources
        with nogil:
            call.queue.launch(locate, locate.count)
            call.queue.launch(op, op.lanes())
            call.backend.wait(call.stream)
        return out
