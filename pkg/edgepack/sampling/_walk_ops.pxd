# The C++ types of cuda/walks/, as far as the host fills them in.

from edgepack.backend._native cimport Graph, Ids, Keys, NodeDraw, Prefix, Random, Status, u32, u64


cdef extern from "walks/node2vec.h" namespace "edgepack" nogil:
    struct WalkArray:
        void* data
        bint wide

    struct Walk:
        Graph graph
        const Graph* path
        u32 hops
        u32 columns
        bint weighted
        u64 restart
        u64 bias[8][3]
        Random random
        Ids starts
        Status* status
        u64* nodes
        WalkArray indices
        WalkArray lengths

    struct UniformWalk
    struct PathWalk
    struct Node2vecWalk


cdef extern from "walks/pairs.h" namespace "edgepack" nogil:
    struct NegativeSource:
        Keys keys
        NodeDraw draw

    cppclass SkipGram:
        WalkArray visited
        WalkArray lengths
        u64 walks
        u32 columns
        u32 window
        bint shrink
        const u32* types
        u32 period
        const u32* allowed
        const NegativeSource* sources
        u32 k
        bint as_keys
        Random random
        Status* status
        Prefix[u64] offsets
        WalkArray center
        WalkArray context
        WalkArray negatives
        WalkArray center_type
        WalkArray context_type

    struct CountPairs
    struct ListPairs
    struct PairNegatives
