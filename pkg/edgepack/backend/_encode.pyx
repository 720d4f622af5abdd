# cython: boundscheck=False
"""The host's encoder. cuda/cpu/pack.h and encode.h describe each call; outputs have the sizes measured."""

from libcpp.algorithm cimport unique
from libcpp.memory cimport unique_ptr

from edgepack.backend._ids cimport host_view
from edgepack.backend._native cimport Group, Ids, ListCoding, u32, u64


cdef extern from "cpu/pack.h" namespace "edgepack::cpu" nogil:
    cppclass Ranker:
        Ranker(const u64* sorted, u64 first, u32 size) except +

    u64 c_pack_edges "edgepack::cpu::pack_edges"(Ids, Ids, const Ranker&, bint mirror, u64* out, int threads)


cdef extern from "cpu/encode.h" namespace "edgepack::cpu" nogil:
    const u32 kGroup "edgepack::Ascending::kGroup"

    u64 c_measure_keys "edgepack::cpu::measure_keys"(const u64* keys, u64 size)
    void c_encode_keys "edgepack::cpu::encode_keys"(const u64* keys, u64 size, Group* groups, u64* differences)

    cppclass CListEncoder "edgepack::cpu::ListEncoder":
        CListEncoder(const u64* edges, u64 size, u32 nodes, int threads) except +
        ListCoding coding
        u64 max_degree
        u64 difference_words
        u64 list_words
        void write(Group* groups, u64* differences, u64* bits)


def drop_repeats(values):
    """The distinct values of a sorted array, moved to its front."""
    cdef u64[::1] view = values
    cdef u64* begin = &view[0]
    cdef size_t size
    with nogil:
        size = unique(begin, begin + view.shape[0]) - begin
    return values[:size]


def pack_edges(
    rows, neighbors, const u64[::1] keys, u64 first_key, u32 num_nodes, bint mirror, u64[::1] out, int threads
):
    cdef Ids row_ids = host_view(rows), neighbor_ids = host_view(neighbors)
    cdef const u64* sorted_keys = NULL
    cdef unique_ptr[Ranker] rank
    cdef u64 packed
    if keys is not None:
        sorted_keys = &keys[0]
    with nogil:
        rank.reset(new Ranker(sorted_keys, first_key, num_nodes))
        packed = c_pack_edges(row_ids, neighbor_ids, rank.get()[0], mirror, &out[0], threads)
    return packed


def directory_words(size):
    return -(-size // kGroup) * (sizeof(Group) // sizeof(u64))


def measure_keys(const u64[::1] keys not None):
    cdef u64 words
    with nogil:
        words = c_measure_keys(&keys[0], keys.shape[0])
    return words


def encode_keys(const u64[::1] keys not None, u64[::1] groups not None, u64[::1] differences not None):
    with nogil:
        c_encode_keys(&keys[0], keys.shape[0], <Group*>&groups[0], &differences[0])


cdef class ListEncoder:
    cdef const u64[::1] edges
    cdef unique_ptr[CListEncoder] encoder
    cdef readonly dict coding
    cdef readonly u64 max_degree, difference_words, list_words

    def __init__(self, const u64[::1] edges not None, u32 num_nodes, int threads):
        self.edges = edges
        with nogil:
            self.encoder.reset(new CListEncoder(&edges[0], edges.shape[0], num_nodes, threads))
        self.coding = self.encoder.get().coding
        self.max_degree = self.encoder.get().max_degree
        self.difference_words = self.encoder.get().difference_words
        self.list_words = self.encoder.get().list_words

    def write(self, u64[::1] groups not None, u64[::1] differences not None, u64[::1] bits not None):
        with nogil:
            self.encoder.get().write(<Group*>&groups[0], &differences[0], &bits[0])
