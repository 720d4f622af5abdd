from edgepack.backend._native cimport u32, u64
from edgepack.memory._call cimport Call
from edgepack.sampling._native cimport Links


cdef u64 settle_negatives(Call call, Links links, u64 first_failed, u32* out) except? 0
