from edgepack.backend._native cimport Ascending, Status, u64
from edgepack.memory.arrays._call cimport Call
from edgepack.memory.arrays._inputs cimport Vector
from edgepack.table._feature_ops cimport Codec, Gather, Selection


cdef class RowsView:
    cdef object header
    cdef Selection selection
    cdef Ascending starts
    cdef const char* values
    cdef size_t width


cdef Vector read(Call call, values)
cdef Selection select(Call call, RowsView table, Vector ids, bint by_key) except *
cdef Status* new_status(Call call) except NULL
cdef Status checked(Call call, Status* on_device, Vector ids) except *
cdef int aim(Gather* op, Codec codec, size_t width, size_t itemsize, size_t address, pitch, step) except -1
cdef object aim_at_result(Call call, RowsView table, u64 count, dtype, out, Gather* op)
