from libcpp.vector cimport vector

from edgepack.backend._native cimport Graph, Keys, WeightValues


cdef class GraphView:
    cdef vector[Keys] keys  # By node type.
    cdef list key_dtypes
    cdef vector[Graph] relations
    cdef vector[WeightValues] weight_values  # By relation.
    cdef object header
