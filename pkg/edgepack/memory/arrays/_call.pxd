from edgepack.backend._base cimport Backend
from edgepack.backend._native cimport Ids, Queue
from edgepack.memory.allocator._heap cimport Block, Heap
from edgepack.memory.arrays._array cimport Array
from edgepack.memory.arrays._inputs cimport Vector


cdef class Call:
    cdef Heap heap
    cdef Backend backend
    cdef size_t stream
    cdef Queue queue
    cdef str owner
    cdef object stream_object
    cdef list held
    cdef list keepalive
    cdef bint capturing
    cdef list borrowed_from
    cdef Block borrowed

    cdef Block allocate(self, size_t nbytes, str owner)
    cdef Array result(self, size_t size, object dtype)
    cdef Block scratch(self, size_t nbytes, list kept=*)
    cdef int release(self, object item) except -1
    cdef int release_after_stream(self, list held) except -1
    cdef int writes(self, Block block) except -1
    cdef Vector read(self, object values, str name, bint any_number=*)
    cdef Ids stage(self, Vector values) except *
    cdef const void* fetch(self, size_t address, size_t nbytes) except NULL
    cdef object item(self, Vector values, size_t i)
    cdef object unknown_key(self, Vector values, str name, size_t i)
