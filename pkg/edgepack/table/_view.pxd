from edgepack.backend._native cimport Graph


cdef class GraphView:
    cdef Graph graph
    cdef object key_dtype
