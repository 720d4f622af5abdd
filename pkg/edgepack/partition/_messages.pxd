from edgepack.backend._native cimport Ids, u64
from edgepack.memory.arrays._array cimport Array
from edgepack.memory.arrays._call cimport Call


cpdef Array new_bytes(Call call, size_t nbytes)


cdef inline Ids numbers_at(size_t address, u64 count, size_t stride, int width) noexcept:
    """Unsigned numbers of `width` bytes, which lie `stride` bytes apart."""
    return Ids(<const char*>address, stride, count, width)
