# cython: boundscheck=False
"""The host's encoders, which the headers of cuda/cpu/ describe. Each runs on its caller's thread, without the GIL."""

from libcpp.algorithm cimport unique
from libcpp.memory cimport unique_ptr
from libcpp.vector cimport vector

from edgepack.backend._coding cimport Coding, native_coding, python_codings
from edgepack.backend._ids cimport host_view
from edgepack.backend._native cimport Group, Ids, u32, u64

import numpy as np


cdef extern from "cpu/pack.h" namespace "edgepack::cpu" nogil:
    const u64 kUnknownKey

    cppclass CRanker "edgepack::cpu::Ranker":
        CRanker(u64 first, u32 size) except +
        CRanker(const u64* sorted, u32 size, u32* table) except +

    u64 table_words "edgepack::cpu::Ranker::table_words"(const u64* sorted, u32 size)
    u64 unknown_keys(Ids, const CRanker&, u64* out)
    u64 c_pack_edges "edgepack::cpu::pack_edges"(Ids, Ids, const CRanker&, const CRanker&, bint, const u64*, u32, u64*)
    void c_scatter "edgepack::cpu::scatter"(
        const u64* records, u64 size, u32 width, u32 first_row, u32 shift, u32 buckets, u64* out, u64* ends
    )


cdef extern from "cpu/encode.h" namespace "edgepack::cpu" nogil:
    const u32 kGroup "edgepack::Ascending::kGroup"
    const u32 kPaddingWords "edgepack::kPaddingWords"

    struct CRows "edgepack::cpu::Rows":
        const u64* edges
        u64 size
        u32 first_row
        u32 count
        u64 max_degree() nogil
        u64 most_words()

    cppclass CListCandidates "edgepack::cpu::ListCandidates":
        CListCandidates() except +
        void add(const CRows& rows) except +
        vector[Coding] candidates(u32 targets) except +

    cppclass CColumnCandidates "edgepack::cpu::ColumnCandidates":
        CColumnCandidates() except +
        void add(const CRows& rows, const u64* values) except +
        vector[Coding] candidates() except +

    u64 c_measure_keys "edgepack::cpu::measure_keys"(const u64* keys, u64 size)
    u64 c_encode_keys "edgepack::cpu::encode_keys"(const u64* keys, u64 size, Group* groups, u64* differences)
    vector[Coding] list_codecs() except +
    vector[Coding] column_codecs() except +
    u64 encode_lists(const Coding&, const CRows& rows, u64* starts, u64* bits) except +
    u64 encode_column(const Coding&, const CRows& rows, const u64* values, u64* starts, u64* bits) except +
    double c_most_list_bits "edgepack::cpu::most_list_bits"(double nodes, double edges)
    double c_most_column_bits "edgepack::cpu::most_column_bits"(double nodes, double edges, u32 width)


cdef extern from "cpu/columns.h" namespace "edgepack::cpu" nogil:
    void c_sum_weights "edgepack::cpu::sum_weights"(const double* weights, u64 size, u64* sums)
    void order_by_time(const CRows& rows, const u64* times, const u64* ids, u64* order)
    void sum_row_weights(const CRows& rows, const double* weights, u64* sums, u64* zeros)
    void permute_rows(const CRows& rows, const u64* values, const u64* order, u64* out)


GROUP = kGroup
PADDING_WORDS = kPaddingWords
LIST_CODECS = dict(python_codings(list_codecs()))
COLUMN_CODECS = dict(python_codings(column_codecs()))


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

    def unknown(self, ids):
        cdef Ids view = host_view(ids)
        cdef u64[::1] found = words(view.size)
        cdef u64 size
        with nogil:
            size = unknown_keys(view, self.ranker.get()[0], &found[0])
        return found.base[:size]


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
        c_sum_weights(&weights[0], weights.shape[0], &sums[0])
    return sums.base


def directory_words(size):
    return -(-size // kGroup) * (sizeof(Group) // sizeof(u64))


def measure_keys(const u64[::1] keys not None):
    cdef u64 count
    with nogil:
        count = c_measure_keys(&keys[0], keys.shape[0])
    return count


def encode_keys(const u64[::1] keys not None, u64[::1] groups not None, u64[::1] differences not None):
    cdef u64 count
    with nogil:
        count = c_encode_keys(&keys[0], keys.shape[0], <Group*>&groups[0], &differences[0])
    return count


def most_list_bits(double nodes, double edges):
    return c_most_list_bits(nodes, edges)


def most_column_bits(double nodes, double edges, u32 width):
    return c_most_column_bits(nodes, edges, width)


cdef class Rows:
    """A sorted run. Every array that a method takes has an item for each edge."""

    cdef const u64[::1] edges
    cdef CRows rows

    def __init__(self, const u64[::1] edges not None, u32 first_row, u32 count):
        self.edges = edges
        self.rows.edges, self.rows.size = &edges[0], edges.shape[0]
        self.rows.first_row, self.rows.count = first_row, count

    @property
    def max_degree(self):
        cdef u64 degree
        with nogil:
            degree = self.rows.max_degree()
        return degree

    def order_by_time(self, const u64[::1] times not None, const u64[::1] ids not None):
        cdef u64[::1] order = words(self.rows.size)
        with nogil:
            order_by_time(self.rows, &times[0], &ids[0], &order[0])
        return order.base

    def permute(self, const u64[::1] values not None, const u64[::1] order not None):
        cdef u64[::1] out = words(self.rows.size)
        with nogil:
            permute_rows(self.rows, &values[0], &order[0], &out[0])
        return out.base

    def sum_weights(self, const double[::1] weights not None):
        cdef u64[::1] sums = words(self.rows.size), zeros = words(self.rows.size)
        with nogil:
            sum_row_weights(self.rows, &weights[0], &sums[0], &zeros[0])
        return sums.base, zeros.base

    def encode_lists(self, coding):
        cdef Coding native = native_coding(coding)
        cdef u64[::1] starts = words(self.rows.count), bits = words(self.rows.most_words())
        cdef u64 size
        with nogil:
            size = encode_lists(native, self.rows, &starts[0], &bits[0])
        return starts.base, bits.base[:size]

    def encode_column(self, const u64[::1] values not None, coding):
        cdef Coding native = native_coding(coding)
        cdef u64[::1] starts = words(self.rows.count), bits = words(self.rows.most_words())
        cdef u64 size
        with nogil:
            size = encode_column(native, self.rows, &values[0], &starts[0], &bits[0])
        return starts.base, bits.base[:size]


cdef class ListCandidates:
    cdef CListCandidates native

    def add(self, Rows rows not None):
        with nogil:
            self.native.add(rows.rows)

    def candidates(self, u32 targets):
        return python_codings(self.native.candidates(targets))


cdef class ColumnCandidates:
    cdef CColumnCandidates native

    def add(self, Rows rows not None, const u64[::1] values not None):
        with nogil:
            self.native.add(rows.rows, &values[0])

    def candidates(self):
        return python_codings(self.native.candidates())
