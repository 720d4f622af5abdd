from edgepack.backend._base cimport Backend
from edgepack.memory.arrays._call cimport Call


cdef class Tensor:
    cdef object source
    cdef size_t address
    cdef tuple shape
    cdef tuple strides  # In bytes.
    cdef size_t itemsize
    cdef str kind  # NumPy's name for the type, or "bfloat16".
    cdef bint writable


cdef Tensor tensor(object values, str name, Backend home, size_t stream)
cdef bint is_local(Call call, values) except -1
cdef Tensor destination(Call call, out, str name, tuple shape, list kinds)
cdef tuple spacing(Tensor matrix, str name, bint may_be_broadcast)
