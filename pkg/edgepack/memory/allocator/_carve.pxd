# Laying arrays out in one block. Run from address 0 to measure the block, and then from the block's address.

from edgepack.backend._native cimport kSmallestTile
from edgepack.memory.allocator._heap cimport aligned
from edgepack.memory.allocator._poison cimport RED_ZONE, poison, unpoison


cdef inline void* carve(size_t* cursor, size_t nbytes) noexcept nogil:
    cdef size_t start = cursor[0]
    cursor[0] += aligned(nbytes + RED_ZONE)
    unpoison(start, nbytes)
    poison(start + nbytes, cursor[0] - start - nbytes)
    return <void*>start


cdef inline size_t tiles(size_t items) noexcept nogil:
    return (items + kSmallestTile - 1) // kSmallestTile
