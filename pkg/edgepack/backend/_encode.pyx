# cython: boundscheck=False
"""The host's encoders. The headers of cuda/cpu/ describe each call; outputs have the sizes measured."""

from libcpp.algorithm cimport unique
from libcpp.memory cimport unique_ptr

from edgepack.backend._ids cimport host_view
from edgepack.backend._native cimport ColumnCoding, Group, Ids, ListCoding, u32, u64

import numpy as np


cdef extern from "cpu/pack.h" namespace "edgepack::cpu" nogil:
    cppclass Ranker:
        Ranker(const u64* sorted, u64 first, u32 size) except +

    u64 c_pack_edges "edgepack::cpu::pack_edges"(Ids, Ids, const Ranker&, const Ranker&, bint, u64* out, int threads)


cdef extern from "cpu/encode.h" namespace "edgepack::cpu" nogil:
    const u32 kGroup "edgepack::Ascending::kGroup"

    u64 c_measure_keys "edgepack::cpu::measure_keys"(const u64* keys, u64 size)
    void c_encode_keys "edgepack::cpu::encode_keys"(const u64* keys, u64 size, Group* groups, u64* differences)

    cppclass CRows "edgepack::cpu::Rows":
        CRows(const u64* edges, u64 size, u32 count, int threads) except +

    cppclass CListEncoder "edgepack::cpu::ListEncoder":
        CListEncoder(const CRows& rows, u32 targets) except +
        ListCoding coding
        u64 max_degree, difference_words, stream_words
        void write(Group* groups, u64* differences, u64* bits)


cdef extern from "cpu/columns.h" namespace "edgepack::cpu" nogil:
    u64 c_sort_with_ids "edgepack::cpu::sort_with_ids"(const u64*, u64, u64, u32, u64* sorted, u64* ids, int) except +
    void c_sum_weights "edgepack::cpu::sum_weights"(const double* weights, u64 size, u64* sums)
    void order_by_time(const CRows& rows, const u64* times, const u64* ids, u64* order)
    void sum_row_weights(const CRows& rows, const double* weights, u64* sums, u64* zeros)
    void permute_rows(const CRows& rows, const u64* values, const u64* order, u64* out)

    cppclass CColumnEncoder "edgepack::cpu::ColumnEncoder":
        CColumnEncoder(const CRows& rows, const u64* values, u64 size) except +
        ColumnCoding coding
        u64 difference_words, stream_words
        void write(Group* groups, u64* differences, u64* bits)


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


cdef Ranker* ranker(keys) except NULL:
    cdef const u64[::1] listed = keys.sorted
    cdef const u64* start = NULL
    cdef u64 first = keys.first
    cdef u32 size = keys.size
    if listed is not None:
        start = &listed[0]
    with nogil:
        return new Ranker(start, first, size)


def pack_edges(rows, neighbors, row_keys, neighbor_keys, bint mirror, u64[::1] out not None, int threads):
    cdef Ids row_ids = host_view(rows), neighbor_ids = host_view(neighbors)
    cdef unique_ptr[Ranker] first, second
    cdef u64 packed
    first.reset(ranker(row_keys))
    cdef Ranker* other = first.get()
    if neighbor_keys is not row_keys:
        second.reset(ranker(neighbor_keys))
        other = second.get()
    with nogil:
        packed = c_pack_edges(row_ids, neighbor_ids, first.get()[0], other[0], mirror, &out[0], threads)
    return packed


def sort_with_ids(const u64[::1] edges not None, u64 inputs, u32 rows, int threads):
    cdef u64[::1] ordered = words(edges.shape[0]), ids = words(edges.shape[0])
    cdef u64 size
    with nogil:
        size = c_sort_with_ids(&edges[0], edges.shape[0], inputs, rows, &ordered[0], &ids[0], threads)
    return ordered.base[:size], ids.base[:size]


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
    with nogil:
        c_encode_keys(&keys[0], keys.shape[0], <Group*>&groups[0], &differences[0])


cdef class Rows:
    """Every array given or returned has an item for each edge."""

    cdef const u64[::1] edges
    cdef unique_ptr[CRows] rows

    def __init__(self, const u64[::1] edges not None, u32 count, int threads):
        self.edges = edges
        with nogil:
            self.rows.reset(new CRows(&edges[0], edges.shape[0], count, threads))

    def order_by_time(self, const u64[::1] times not None, const u64[::1] ids not None):
        cdef u64[::1] order = words(times.shape[0])
        with nogil:
            order_by_time(self.rows.get()[0], &times[0], &ids[0], &order[0])
        return order.base

    def permute(self, const u64[::1] values not None, const u64[::1] order not None):
        cdef u64[::1] out = words(values.shape[0])
        with nogil:
            permute_rows(self.rows.get()[0], &values[0], &order[0], &out[0])
        return out.base

    def sum_weights(self, const double[::1] weights not None):
        cdef u64[::1] sums = words(weights.shape[0]), zeros = words(weights.shape[0])
        with nogil:
            sum_row_weights(self.rows.get()[0], &weights[0], &sums[0], &zeros[0])
        return sums.base, zeros.base


cdef class ListEncoder:
    cdef Rows rows
    cdef unique_ptr[CListEncoder] encoder
    cdef readonly dict coding
    cdef readonly u64 max_degree, difference_words, stream_words

    def __init__(self, Rows rows not None, u32 targets):
        self.rows = rows
        with nogil:
            self.encoder.reset(new CListEncoder(rows.rows.get()[0], targets))
        cdef CListEncoder* encoder = self.encoder.get()
        self.coding, self.max_degree = encoder.coding, encoder.max_degree
        self.difference_words, self.stream_words = encoder.difference_words, encoder.stream_words

    def write(self, u64[::1] groups not None, u64[::1] differences not None, u64[::1] bits not None):
        with nogil:
            self.encoder.get().write(<Group*>&groups[0], &differences[0], &bits[0])


cdef class ColumnEncoder:
    cdef Rows rows
    cdef const u64[::1] values
    cdef unique_ptr[CColumnEncoder] encoder
    cdef readonly dict coding
    cdef readonly u64 difference_words, stream_words

    def __init__(self, Rows rows not None, const u64[::1] values not None):
        self.rows, self.values = rows, values
        with nogil:
            self.encoder.reset(new CColumnEncoder(rows.rows.get()[0], &values[0], values.shape[0]))
        cdef CColumnEncoder* encoder = self.encoder.get()
        self.coding = encoder.coding
        self.difference_words, self.stream_words = encoder.difference_words, encoder.stream_words

    def write(self, u64[::1] groups not None, u64[::1] differences not None, u64[::1] bits not None):
        with nogil:
            self.encoder.get().write(<Group*>&groups[0], &differences[0], &bits[0])
