# The C++ types of the operations on feature and slot tables.

from edgepack.backend._native cimport Ascending, Ids, Keys, Lists, Prefix, Row, Status, i64, u32, u64


cdef extern from "ops/gather.h" namespace "edgepack" nogil:
    enum class Codec(u32):
        kVerbatim
        kFloat16
        kBfloat16
        kInt8

    struct Selection:
        Ids ids
        Keys keys
        u64 rows
        const u32* order
        Status* status

    cppclass Gather:
        Selection selection
        const char* values
        u64 stride
        const char** sources
        Codec codec
        char* out
        i64 pitch
        i64 step
        u32 unit
        u32 units

        u64 lanes()


cdef extern from "ops/slots.h" namespace "edgepack" nogil:
    cppclass Slots:
        Selection selection
        Ascending starts
        Ids values
        u32 slots
        u32 out_width
        Status* status
        u64* rows
        u64* value_starts
        Prefix[u64] offsets
        void* out
        u64 capacity

        u64 items()

    struct FindRows
    struct CountSlots
    struct SlotOffsets
    struct SlotValues
    struct PadSlotValues


cdef extern from "ops/degrees.h" namespace "edgepack" nogil:
    cppclass DegreeCount:
        Lists lists
        u32 start
        u32 count
        bint of_rows
        u32* counts
        Status* status
        Row* rows
        Prefix[u64] offsets

    struct ClearDegrees
    struct AddRowDegrees
    struct AddNeighborDegrees
