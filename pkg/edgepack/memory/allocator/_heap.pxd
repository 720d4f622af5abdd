from libcpp.map cimport map
from libcpp.pair cimport pair
from libcpp.set cimport set as ordered_set

from edgepack.backend._base cimport Backend
from edgepack.memory.allocator._deferred cimport FreeQueue


cdef extern from "Python.h" nogil:
    """
    #if PY_VERSION_HEX < 0x030D0000
    #define Py_IsFinalizing _Py_IsFinalizing
    #endif
    """
    bint Py_IsInitialized()
    bint Py_IsFinalizing()


cdef class Block


cdef class Heap:
    cdef readonly Backend backend
    cdef readonly size_t used
    cdef readonly size_t peak
    cdef readonly dict holders
    cdef readonly dict claims
    cdef readonly FreeQueue deferred
    cdef public bint closed
    # Free spans are keyed by their ends. Blocks are cut from a span's start, so its key stays the same.
    cdef map[size_t, size_t] size_ending_at
    cdef ordered_set[pair[size_t, size_t]] by_size  # (size, end)

    cpdef int check_open(self) except -1
    cpdef Block allocate(self, size_t nbytes, str owner)
    cdef Block allocate_mapped(self, size_t nbytes, str owner)
    cdef int charge(self, str owner, Py_ssize_t nbytes) except -1
    cdef void add_used(self, Py_ssize_t nbytes) noexcept
    cpdef int add(self, size_t address, size_t size) except -1
    cpdef int reclaim(self, bint wait) except -1
    cdef size_t take(self, size_t size) except? 0
    cdef size_t unlist(self, map[size_t, size_t].iterator span) noexcept


cdef class Block:
    cdef Heap heap
    cdef readonly str owner
    cdef readonly size_t address
    cdef readonly size_t size
    cdef dict streams  # Each handle that was recorded, with the stream's object or None.
    cdef bint has_unknown_stream
    cdef size_t writer  # The stream of a write that nobody waited for, or 0.

    cpdef int record_stream(self, size_t handle, object keep=*) except -1
    cpdef int record_unknown_stream(self) except -1
    cdef int order_before(self, size_t stream) except -1
    cpdef int shrink(self, size_t nbytes) except -1


cdef inline size_t aligned(size_t nbytes) noexcept nogil:
    """Every block starts on a multiple of 256 bytes, as DLPack asks."""
    return (nbytes + 255) & ~<size_t>255
