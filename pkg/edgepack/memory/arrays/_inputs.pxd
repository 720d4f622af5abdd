from edgepack.backend._base cimport Backend
from edgepack.backend._native cimport Ids
from edgepack.memory.arrays._dlpack cimport DLTensor


cdef class Vector:
    cdef Ids ids
    cdef object dtype
    cdef object source
    cdef Backend gpu
    cdef bint ours  # It was exported by an Array, so recording the stream on that Array's block protects it.

    cdef object to_host(self, size_t start, size_t size, size_t stream)


cdef Vector vector(object values, str name, Backend reader, size_t stream, bint any_number)
cdef object capsule_of(values, str name, Backend home, size_t stream)
cdef DLTensor* tensor_in(capsule, str name) except NULL
