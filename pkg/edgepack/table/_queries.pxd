from edgepack.backend._native cimport Graph, Ids, Status


cdef extern from "ops/lookup.h" namespace "edgepack" nogil:
    struct Lookup:
        Graph graph
        Ids ids, others
        Status* status
        void* out

    struct Index
    struct Contains
    struct Degree
    struct HasEdges
    struct KeysAt
