from edgepack.memory.allocator._heap cimport Block


cdef class Array:
    cdef Block block
    cdef size_t address
    cdef size_t pitch  # The bytes from one row of a matrix to the next, or 0 if the array is contiguous.
    cdef readonly tuple shape
    cdef readonly object dtype
    cdef object __weakref__

    cdef Array copy(self, size_t stream)


cdef Array view(Block block, size_t offset, tuple shape, object dtype)
cdef object export(Array array, bint versioned, bint copied)
