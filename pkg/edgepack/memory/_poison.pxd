from edgepack.backend._native cimport u64


cdef extern from "ops/poison.h" namespace "edgepack" nogil:
    void poison(u64 address, u64 nbytes)
    void unpoison(u64 address, u64 nbytes)
