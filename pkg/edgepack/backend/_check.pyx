# cython: boundscheck=False
"""The checks of a saved table, which cuda/cpu/check.h describes. A fault is a plain ValueError."""

cimport cython
from libc.string cimport memset

from edgepack.backend._coding cimport assign, native_coding
from edgepack.backend._native cimport ColumnCodec, ListCodec, OrderCodec, i64, u32, u64


cdef extern from "cpu/checksum.h" nogil:
    u32 c_crc32c "edgepack::cpu::crc32c"(const unsigned char* bytes, u64 size)


cdef extern from "cpu/check.h" namespace "edgepack::cpu" nogil:
    struct Section:
        u64 (*fetch)(void* context, u64 first, u64 count, const u64** words) except 0 nogil
        void* context
        u64 begin
        u64 end

    struct AscendingSections:
        Section groups
        Section differences
        u64 size

    struct StreamSections:
        AscendingSections starts
        Section bits
        Section far_bits

    struct ColumnSections:
        StreamSections stream
        ColumnCodec codec

    struct RelationSections:
        StreamSections lists
        StreamSections order
        ListCodec list_codec
        OrderCodec order_codec
        ColumnSections weights
        ColumnSections zeros
        ColumnSections weight_codes
        ColumnSections times
        ColumnSections edge_ids
        u64 targets
        u64 inputs
        bint anchored
        bint sparse

    struct Degrees:
        u64 sum
        u64 largest
        u64 histogram[33]

    # Where `fetch` has raised, `except +` lets that error through.
    void c_check_ascending "edgepack::cpu::check_ascending"(const AscendingSections&, u64, u64, u64 highest) except +
    Degrees c_check_rows "edgepack::cpu::check_rows"(const RelationSections&, u64 begin, u64 end) except +
    void c_check_sequence_rows "edgepack::cpu::check_sequence_rows"(const ColumnSections&, u64 size, u64, u64) except +
    u64 c_first_misplaced_name "edgepack::cpu::first_misplaced_name"(const i64*, u64 count, const unsigned char*)


@cython.final
cdef class Window:
    """Keeps alive the bytes that one window shows."""

    cdef object source
    cdef const unsigned char[::1] shown


cdef u64 fetch(void* context, u64 first, u64 count, const u64** words) except 0 with gil:
    cdef Window window = <Window>context
    window.shown = window.source.fetch(8 * first, 8 * count)
    if <u64>window.shown.shape[0] < 8 * count:
        raise BufferError("a section gave less than was asked for")
    words[0] = <const u64*>&window.shown[0]
    return window.shown.shape[0] // 8


cdef Section section(source, list windows) except *:
    cdef Window window = Window()
    cdef Section found
    window.source = source
    windows.append(window)
    found.fetch, found.context = fetch, <void*>window
    found.begin, found.end = source.span.start // 8, source.span.stop // 8
    return found


cdef AscendingSections ascending(sources, u64 size, list windows) except *:
    return AscendingSections(section(sources[0], windows), section(sources[1], windows), size)


cdef StreamSections stream(sources, u64 rows, list windows) except *:
    return StreamSections(ascending(sources, rows, windows), section(sources[2], windows), section(sources[2], windows))


cdef ColumnSections column(stored, u64 rows, list windows) except *:
    cdef ColumnSections found
    memset(&found, 0, sizeof(found))
    if stored is not None:
        found.stream = stream(stored[0], rows, windows)
        assign(found.codec, native_coding(stored[1]))
    return found


def crc32c(const unsigned char[::1] data not None):
    cdef u32 crc
    with nogil:
        crc = c_crc32c(&data[0], data.shape[0])
    return crc


def check_ascending(groups, differences, u64 size, u64 highest, u64 begin, u64 end):
    cdef list windows = []
    cdef AscendingSections numbers = ascending((groups, differences), size, windows)
    with nogil:
        c_check_ascending(numbers, begin, end, highest)


def check_sequence_rows(stored, u64 rows, u64 size, u64 begin, u64 end):
    cdef list windows = []
    cdef ColumnSections sequence = column(stored, rows, windows)
    with nogil:
        c_check_sequence_rows(sequence, size, begin, end)


def check_rows(streams, u64 rows, u64 targets, u64 inputs, bint anchored, bint sparse, u64 begin, u64 end):
    cdef list windows = []
    cdef RelationSections relation
    cdef Degrees degrees
    memset(&relation, 0, sizeof(relation))
    relation.targets, relation.inputs, relation.anchored, relation.sparse = targets, inputs, anchored, sparse
    relation.lists = stream(streams["lists"][0], rows, windows)
    assign(relation.list_codec, native_coding(streams["lists"][1]))
    if "order" in streams:
        relation.order = stream(streams["order"][0], rows, windows)
        assign(relation.order_codec, native_coding(streams["order"][1]))
    relation.weights = column(streams.get("weights"), rows, windows)
    relation.zeros = column(streams.get("zeros"), rows, windows)
    relation.weight_codes = column(streams.get("weight_codes"), rows, windows)
    relation.times = column(streams.get("times"), rows, windows)
    relation.edge_ids = column(streams.get("edge_ids"), rows, windows)
    with nogil:
        degrees = c_check_rows(relation, begin, end)
    return degrees.sum, degrees.largest, degrees.histogram


def first_misplaced_name(const i64[::1] offsets not None, const unsigned char[::1] text not None):
    cdef u64 place
    with nogil:
        place = c_first_misplaced_name(&offsets[0], offsets.shape[0] - 1, &text[0])
    return place
