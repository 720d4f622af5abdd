from edgepack.backend._native cimport u32, u64
from edgepack.memory.arrays._call cimport Call
from edgepack.sampling._native cimport Links


cdef u64 find_negatives(Call call, Links links, u64 first_failed, u32* out) except? 0
