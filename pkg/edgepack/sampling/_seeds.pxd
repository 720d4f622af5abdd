from edgepack.backend._native cimport Queue, u64
from edgepack.memory.allocator._heap cimport Block
from edgepack.memory.arrays._call cimport Call
from edgepack.sampling._native cimport Batch, BatchStatus, RandomSeed, Times


cdef Times stage_times(Call call, values, str name, u64 size, str unit) except *


cdef class Seeds:
    cdef readonly object counts
    cdef readonly size_t result_bytes
    cdef RandomSeed random
    cdef dict inputs
    cdef bint strict

    cdef int insert(self, Queue& queue, Batch& batch) except -1 nogil
    cdef int emit(self, Queue& queue, Batch& batch, char* out) except -1 nogil
    cdef object unknown(self, Call call, u64 number, u64 place)
    cdef int check(self, Call call, const BatchStatus* status) except -1
    cdef bint find_missing(self, Call call, Batch& batch, const BatchStatus* status) except -1
    cdef object link_fields(self, Block out)
