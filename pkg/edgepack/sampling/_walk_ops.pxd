# The C++ types of cuda/ops/walks.h, as far as the host fills them in.

from edgepack.backend._native cimport Graph, Ids, Keys, NodeDraw, Op, Prefix, Random, Status, u32, u64


cdef extern from "ops/ops.h" namespace "edgepack" nogil:
    const Op UniformWalk "edgepack::Op::UniformWalk"
    const Op PathWalk "edgepack::Op::PathWalk"
    const Op Node2vecWalk "edgepack::Op::Node2vecWalk"
    const Op CountPairs "edgepack::Op::CountPairs"
    const Op ListPairs "edgepack::Op::ListPairs"
    const Op PairNegatives "edgepack::Op::PairNegatives"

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
