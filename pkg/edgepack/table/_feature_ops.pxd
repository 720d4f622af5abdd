# The C++ types of cuda/ops/features.h.

from edgepack.backend._native cimport Ascending, Ids, Keys, Lists, Op, Prefix, Row, Status, i64, u32, u64


cdef extern from "ops/ops.h" namespace "edgepack" nogil:
    const Op GATHER "edgepack::Op::Gather"
    const Op FIND_ROWS "edgepack::Op::FindRows"
    const Op COUNT_SLOTS "edgepack::Op::CountSlots"
    const Op SLOT_OFFSETS "edgepack::Op::SlotOffsets"
    const Op SLOT_VALUES "edgepack::Op::SlotValues"
    const Op CLEAR_TALLY "edgepack::Op::ClearTally"
    const Op TALLY_ROWS "edgepack::Op::TallyRows"
    const Op TALLY_NEIGHBORS "edgepack::Op::TallyNeighbors"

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
        Codec codec
        char* out
        i64 pitch
        i64 step
        u32 unit
        u32 units

        u64 lanes()

    cppclass Slots:
        Selection selection
        Ascending starts
        Ids values
        u32 slots
        u32 out_width
        Status* status
        u64* rows
        u64* firsts
        Prefix[u64] offsets
        void* out

        u64 items()

    cppclass Tally:
        Lists lists
        u32 start
        u32 count
        bint of_rows
        u32* counts
        Status* status
        Row* rows
        Prefix[u64] offsets
