# cython: boundscheck=False
"""The host's encoders, which the headers of cuda/cpu/ describe. Each runs on its caller's thread, without the GIL."""

from libc.string cimport memcpy
from libcpp.algorithm cimport unique
from libcpp.memory cimport unique_ptr
from libcpp.vector cimport vector

from edgepack.backend._coding cimport Coding, native_coding, python_codings
from edgepack.backend._ids cimport host_view
from edgepack.backend._native cimport Group, Ids, Packed, i64, u32, u64

import numpy as np


cdef extern from "cpu/pack.h" namespace "edgepack::cpu" nogil:
    const u64 kUnknownKey
    const u32 kBatch "edgepack::cpu::Ranker::kBatch"

    cppclass CRanker "edgepack::cpu::Ranker":
        CRanker(u64 first, u32 size) except +
        CRanker(const u64* sorted, u32 size, u32* table) except +
        void rank(const Ids& ids, u64 begin, u32 count, u32* ranks)

    u64 table_words "edgepack::cpu::Ranker::table_words"(const u64* sorted, u32 size)
    u64 unknown_keys(Ids, const CRanker&, u64* out)
    u64 c_pack_edges "edgepack::cpu::pack_edges"(Ids, Ids, const CRanker&, const CRanker&, bint, const u64*, u32, u64*)
    void c_scatter "edgepack::cpu::scatter"(
        const u64* records, u64 size, u32 width, u32 first_row, u32 shift, u32 buckets, u64* out, u64* ends
    )


cdef extern from "cpu/encode.h" namespace "edgepack::cpu" nogil:
    const u32 kGroup "edgepack::Packed::kGroup"
    const u32 kPaddingWords "edgepack::kPaddingWords"

    struct CRows "edgepack::cpu::Rows":
        const u64* edges
        const u64* offsets
        u64 filled
        u32 first_row
        u32 count
        bint sparse
        u64 size() nogil
        u64 stored_rows()
        u64 most_words()

    u64 find_offsets "edgepack::cpu::Rows::find_offsets"(const u64* edges, u64 size, u64* offsets)

    struct ListShape:
        u32 targets
        u64 empty_rows
        bint sparse

    cppclass CListCandidates "edgepack::cpu::ListCandidates":
        CListCandidates() except +
        void add(const CRows& rows) except +
        vector[Coding] candidates(const ListShape& shape) except +

    cppclass CColumnCandidates "edgepack::cpu::ColumnCandidates":
        CColumnCandidates() except +
        void add(const CRows& rows, const u64* values) except +
        vector[Coding] candidates(bint searched) except +

    u64 c_measure_sequence "edgepack::cpu::measure_sequence"(const u64* numbers, u64 size, bint ascending)
    u64 c_encode_sequence "edgepack::cpu::encode_sequence"(const u64*, u64 size, bint, Group*, u64* differences)
    void c_decode_sequence "edgepack::cpu::decode_sequence"(Packed, u32 size, bint ascending, u64* numbers)
    u64 c_encode_fields "edgepack::cpu::encode_fields"(const u64* fields, u64 size, u32 width, u64* bits)
    vector[Coding] list_codecs(bint largest) except +
    vector[Coding] column_codecs(bint largest) except +
    vector[Coding] order_codecs(bint largest) except +
    bint can_encode_lists(const Coding&, const CRows& rows) except +
    bint can_encode_column(const Coding&, const CRows& rows, const u64* values) except +
    u64 encode_lists(const Coding&, const CRows& rows, u64* starts, u64* bits) except +
    u64 encode_column(const Coding&, const CRows& rows, const u64* values, u64* starts, u64* bits) except +
    u64 encode_order(const Coding&, const CRows& rows, const u64* entries, u64* starts, u64* bits) except +
    double c_most_list_bits "edgepack::cpu::most_list_bits"(double nodes, double edges)
    double c_most_column_bits "edgepack::cpu::most_column_bits"(double nodes, double edges, u32 width)


cdef extern from "cpu/columns.h" namespace "edgepack::cpu" nogil:
    const u32 kDefaultPrecision

    u64 c_sum_weights "edgepack::cpu::sum_weights"(const double* weights, u64 size, u32 precision, u64* sums)
    void order_by_time(const CRows& rows, const u64* times, const u64* ids, const u32* hints, u64* order) except +
    void sum_row_weights(const CRows& rows, const double* weights, u32 precision, u64* sums, u64* zeros, u64* scales)
    void permute_rows(const CRows& rows, const u64* values, const u64* order, u64* out)
    bint is_consecutive(const CRows& rows, const u64* values)


cdef extern from "cpu/interner.h" namespace "edgepack::cpu" nogil:
    cppclass CInterner "edgepack::cpu::Interner":
        vector[i64] offsets
        vector[char] text
        bint encode(const i64* starts, const char* text, u64 count, u32* codes) except +
        void free_table()


cdef dict parameter_ranges(list smallest, list largest):
    return {
        codec: {name: range(least, most[name] + 1) for name, least in parameters.items()}
        for (codec, parameters), (_, most) in zip(smallest, largest)
    }


GROUP = kGroup
PADDING_WORDS = kPaddingWords
LIST_CODECS = parameter_ranges(python_codings(list_codecs(False)), python_codings(list_codecs(True)))
COLUMN_CODECS = parameter_ranges(python_codings(column_codecs(False)), python_codings(column_codecs(True)))
ORDER_CODECS = parameter_ranges(python_codings(order_codecs(False)), python_codings(order_codecs(True)))


cdef u64[::1] words(size_t size):
    return np.empty(size, np.uint64)


def drop_repeats(values):
    """The distinct values of a sorted array, moved to its front."""
    cdef u64[::1] view = values
    cdef u64* begin = &view[0]
    cdef size_t size
    with nogil:
        size = unique(begin, begin + view.shape[0]) - begin
    return values[:size]


cdef class Ranker:
    cdef unique_ptr[CRanker] ranker
    cdef u32[::1] table

    @staticmethod
    def of_range(u64 first, u32 size):
        cdef Ranker made = Ranker()
        made.ranker.reset(new CRanker(first, size))
        return made

    @staticmethod
    def of_keys(const u64[::1] keys not None, zeros):
        cdef Ranker made = Ranker()
        made.table = zeros(table_words(&keys[0], keys.shape[0]), np.uint32)
        with nogil:
            made.ranker.reset(new CRanker(&keys[0], keys.shape[0], &made.table[0]))
        return made

    def ranks(self, ids):
        cdef Ids view = host_view(ids)
        cdef u32[::1] found = np.empty(view.size, np.uint32)
        cdef u64 begin = 0
        with nogil:
            while begin < view.size:
                self.ranker.get().rank(view, begin, min(view.size - begin, kBatch), &found[begin])
                begin += kBatch
        return found.base

    def unknown(self, ids):
        cdef Ids view = host_view(ids)
        cdef u64[::1] found = words(view.size)
        cdef u64 size
        with nogil:
            size = unknown_keys(view, self.ranker.get()[0], &found[0])
        return found.base[:size]


cdef object copied(const void* source, size_t nbytes):
    cdef unsigned char[::1] copy = np.empty(nbytes, np.uint8)
    if nbytes:
        memcpy(&copy[0], source, nbytes)
    return copy.base


cdef class Interner:
    cdef unique_ptr[CInterner] native

    def __cinit__(self):
        self.native.reset(new CInterner())

    def encode(self, const i64[::1] offsets not None, const unsigned char[::1] text not None):
        cdef u32[::1] codes = np.empty(offsets.shape[0] - 1, np.uint32)
        cdef bint fits
        with nogil:
            fits = self.native.get().encode(&offsets[0], <const char*>&text[0], codes.shape[0], &codes[0])
        return codes.base if fits else None

    def finish(self):
        cdef CInterner* full = self.native.get()
        full.free_table()
        offsets = copied(full.offsets.data(), full.offsets.size() * sizeof(i64)).view(np.int64)
        text = copied(full.text.data(), full.text.size())
        self.native.reset(new CInterner())
        return offsets, text


def pack_edges(rows, neighbors, Ranker first not None, Ranker second not None, bint mirror, const u64[:, ::1] extras):
    cdef Ids row_ids = host_view(rows), neighbor_ids = host_view(neighbors)
    cdef u32 width = 1 + extras.shape[1]
    cdef u64[:, ::1] out = np.empty((row_ids.size * (1 + mirror), width), np.uint64)
    cdef u64 size
    with nogil:
        size = c_pack_edges(
            row_ids, neighbor_ids, first.ranker.get()[0], second.ranker.get()[0], mirror, &extras[0, 0], width,
            &out[0, 0]
        )
    return None if size == kUnknownKey else out.base[:size]


def scatter(const u64[:, ::1] records not None, u32 first_row, u32 shift, u32 buckets):
    cdef u64[:, ::1] out = np.empty((records.shape[0], records.shape[1]), np.uint64)
    cdef u64[::1] ends = words(buckets)
    with nogil:
        c_scatter(&records[0, 0], records.shape[0], records.shape[1], first_row, shift, buckets, &out[0, 0], &ends[0])
    return out.base, ends.base.tolist()


def sum_weights(const double[::1] weights not None):
    cdef u64[::1] sums = words(weights.shape[0])
    with nogil:
        c_sum_weights(&weights[0], weights.shape[0], kDefaultPrecision, &sums[0])
    return sums.base


def directory_words(size):
    return -(-size // kGroup) * (sizeof(Group) // sizeof(u64))


def measure_sequence(const u64[::1] numbers not None, bint ascending):
    cdef u64 count
    with nogil:
        count = c_measure_sequence(&numbers[0], numbers.shape[0], ascending)
    return count


def sequence_words(numbers, ascending):
    return directory_words(len(numbers)) + measure_sequence(numbers, ascending) - kPaddingWords


def encode_sequence(const u64[::1] numbers not None, bint ascending, u64[::1] groups not None, u64[::1] out not None):
    cdef u64 count
    with nogil:
        count = c_encode_sequence(&numbers[0], numbers.shape[0], ascending, <Group*>&groups[0], &out[0])
    return count


def decode_sequence(const u64[::1] groups not None, const u64[::1] differences not None, u32 size, bint ascending):
    cdef u64[::1] numbers = words(size)
    with nogil:
        c_decode_sequence(Packed(<const Group*>&groups[0], &differences[0]), size, ascending, &numbers[0])
    return numbers.base


def encode_fields(const u64[::1] fields not None, u32 width):
    cdef u64[::1] bits = words(fields.shape[0])
    cdef u64 count
    with nogil:
        count = c_encode_fields(&fields[0], fields.shape[0], width, &bits[0])
    return bits.base[:count]


def most_list_bits(double nodes, double edges):
    return c_most_list_bits(nodes, edges)


def most_column_bits(double nodes, double edges, u32 width):
    return c_most_column_bits(nodes, edges, width)


cdef class Rows:
    """A sorted run. Every array that a method takes has an item for each edge."""

    cdef const u64[::1] edges
    cdef u64[::1] first_edges
    cdef CRows rows

    def __init__(self, const u64[::1] edges not None, u32 first_row, u32 count, bint sparse=False):
        self.edges, self.first_edges = edges, words(min(edges.shape[0], count) + 2)
        self.rows.edges, self.rows.offsets = &edges[0], &self.first_edges[0]
        self.rows.first_row, self.rows.count, self.rows.sparse = first_row, count, sparse
        with nogil:
            self.rows.filled = find_offsets(self.rows.edges, edges.shape[0], &self.first_edges[0])

    @property
    def offsets(self):
        return self.first_edges.base[: self.rows.filled + 1].view(np.int64)

    def order_by_time(self, const u64[::1] times not None, const u64[::1] ids not None, const u32[::1] hints):
        cdef u64[::1] order = words(self.rows.size())
        cdef const u32* first_hint = NULL
        if hints is not None:
            first_hint = &hints[0]
        with nogil:
            order_by_time(self.rows, &times[0], &ids[0], first_hint, &order[0])
        return order.base

    def permute(self, const u64[::1] values not None, const u64[::1] order not None):
        cdef u64[::1] out = words(self.rows.size())
        with nogil:
            permute_rows(self.rows, &values[0], &order[0], &out[0])
        return out.base

    def is_consecutive(self, const u64[::1] values not None):
        cdef bint holds
        with nogil:
            holds = is_consecutive(self.rows, &values[0])
        return holds

    def sum_weights(self, const double[::1] weights not None, bits):
        cdef u64[::1] sums = words(self.rows.size()), zeros = words(self.rows.size()), scales = words(self.rows.filled)
        cdef u32 precision = kDefaultPrecision if bits is None else bits
        with nogil:
            sum_row_weights(self.rows, &weights[0], precision, &sums[0], &zeros[0], &scales[0])
        return sums.base, zeros.base, scales.base

    def can_encode(self, coding, const u64[::1] values):
        cdef Coding native = native_coding(coding)
        cdef bint is_list = values is None, fits = coding[0] in ORDER_CODECS
        with nogil:
            if is_list:
                fits = can_encode_lists(native, self.rows)
            elif not fits:
                fits = can_encode_column(native, self.rows, &values[0])
        return fits

    def encode(self, coding, const u64[::1] values):
        cdef u64[::1] starts = words(self.rows.stored_rows()), bits = words(self.rows.most_words() + 1)
        return starts.base, bits.base[: self.write(coding, values, &starts[0], &bits[0])]

    def measure(self, coding, const u64[::1] values):
        cdef u64[::1] starts = words(self.rows.stored_rows())
        return self.write(coding, values, &starts[0], NULL) + sequence_words(starts.base, True)

    cdef u64 write(self, coding, const u64[::1] values, u64* starts, u64* bits) except? 0:
        cdef Coding native = native_coding(coding)
        cdef bint is_list = values is None, is_order = coding[0] in ORDER_CODECS
        with nogil:
            if is_list:
                return encode_lists(native, self.rows, starts, bits)
            if is_order:
                return encode_order(native, self.rows, &values[0], starts, bits)
            return encode_column(native, self.rows, &values[0], starts, bits)


cdef class ListCandidates:
    cdef CListCandidates native

    def add(self, Rows rows not None):
        with nogil:
            self.native.add(rows.rows)

    def candidates(self, u32 targets, u64 empty_rows, bint sparse):
        return python_codings(self.native.candidates(ListShape(targets, empty_rows, sparse)))


cdef class ColumnCandidates:
    cdef CColumnCandidates native

    def add(self, Rows rows not None, const u64[::1] values not None):
        with nogil:
            self.native.add(rows.rows, &values[0])

    def candidates(self, bint searched):
        return python_codings(self.native.candidates(searched))
