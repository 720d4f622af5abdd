from edgepack.backend._base cimport Launcher
from edgepack.memory.allocator._heap cimport Block
from edgepack.memory.arrays._call cimport Call
from edgepack.sampling._ops cimport BatchStatus, Opening
from edgepack.sampling._workspace cimport Workspace


cdef class Seeds:
    cdef readonly object seeding
    cdef readonly size_t result_bytes
    cdef Opening opening
    cdef dict vectors
    cdef bint strict

    cdef int plant(self, Launcher queue, Workspace space, size_t stream) except -1 nogil
    cdef int emit(self, Launcher queue, Workspace space, size_t out, size_t stream) except -1 nogil
    cdef int check(self, Call call, const BatchStatus* status) except -1
    cdef bint settle(self, Call call, Workspace space, const BatchStatus* status) except -1
    cdef tuple results(self, Block out, object dtype)
