from edgepack.backend._base cimport Backend


cdef class Tensor:
    cdef object source
    cdef size_t address
    cdef tuple shape
    cdef tuple strides  # In bytes.
    cdef size_t itemsize
    cdef str kind  # NumPy's name for the type, or "bfloat16".
    cdef bint writable


cdef Tensor tensor(object values, str name, Backend home, size_t stream)
