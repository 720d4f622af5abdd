# cython: boundscheck=False
"""The checks of a saved table, which cuda/cpu/check.h describes. A fault is a plain ValueError."""

cimport cython
from libc.string cimport memset

from edgepack.backend._coding cimport assign, native_coding
from edgepack.backend._native cimport ColumnCodec, ListCodec, i64, u32, u64


cdef extern from "cpu/checksum.h" nogil:
    u32 c_crc32c "edgepack::cpu::crc32c"(const unsigned char* bytes, u64 size)


cdef extern from "cpu/check.h" namespace "edgepack::cpu" nogil:
    struct Section:
        u64 (*fetch)(void* context, u64 first, u64 count, const u64** words) except 0 nogil
        void* context
        u64 size

    struct AscendingSections:
        Section groups
        Section differences
        u64 size

    struct ColumnSections:
        AscendingSections starts
        Section bits
        ColumnCodec codec

    struct RelationSections:
        AscendingSections starts
        Section bits
        Section far_bits
        ListCodec codec
        ColumnSections weights
        ColumnSections zeros
        ColumnSections times
        ColumnSections order
        ColumnSections edge_ids
        u64 targets
        u64 inputs

    struct Degrees:
        u64 sum
        u64 largest
        u64 histogram[33]

    # Where `fetch` has raised, `except +` lets that error through.
    void c_check_ascending "edgepack::cpu::check_ascending"(const AscendingSections&, u64, u64, u64 highest) except +
    Degrees c_check_rows "edgepack::cpu::check_rows"(const RelationSections&, u64 begin, u64 end) except +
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
    found.fetch, found.context, found.size = fetch, <void*>window, source.size // 8
    return found


cdef AscendingSections ascending(sources, u64 size, list windows) except *:
    return AscendingSections(section(sources[0], windows), section(sources[1], windows), size)


cdef ColumnSections column(stream, u64 rows, list windows) except *:
    cdef ColumnSections found
    memset(&found, 0, sizeof(found))
    if stream is not None:
        sources, coding = stream
        assign(found.codec, native_coding(coding))
        found.starts, found.bits = ascending(sources, rows, windows), section(sources[2], windows)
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


def check_rows(streams, u64 rows, u64 targets, u64 inputs, u64 begin, u64 end):
    cdef list windows = []
    cdef RelationSections relation
    cdef Degrees degrees
    sources, coding = streams["lists"]
    assign(relation.codec, native_coding(coding))
    relation.starts, relation.targets, relation.inputs = ascending(sources, rows, windows), targets, inputs
    relation.bits, relation.far_bits = section(sources[2], windows), section(sources[2], windows)
    relation.weights = column(streams.get("weights"), rows, windows)
    relation.zeros = column(streams.get("zeros"), rows, windows)
    relation.times = column(streams.get("times"), rows, windows)
    relation.order = column(streams.get("order"), rows, windows)
    relation.edge_ids = column(streams.get("edge_ids"), rows, windows)
    with nogil:
        degrees = c_check_rows(relation, begin, end)
    return degrees.sum, degrees.largest, degrees.histogram


def first_misplaced_name(const i64[::1] offsets not None, const unsigned char[::1] text not None):
    cdef u64 place
    with nogil:
        place = c_first_misplaced_name(&offsets[0], offsets.shape[0] - 1, &text[0])
    return place
