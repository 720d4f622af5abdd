# The C++ types of a batch's operations.

from edgepack.backend._native cimport Graph, Ids, Keys, NodeDraw, Prefix, Row, Status, u32, u64


cdef extern from "ops/ops.h" namespace "edgepack" nogil:
    const u32 kNone, kNarrowFanout, kOwnTime, kInputShift, kSearchCost
    const u64 kNoFault

    enum:
        kSignedTime, kUnsignedTime, kFloatTime
        kSources, kDestinations

    struct Time:
        u64 bits

    struct Times:
        Ids values
        u32 kind

    struct Firsts:
        u32* words
        u32 slots

    struct PairSet:
        u64* words
        u32 slots

    struct SeedLinks:
        PairSet pairs
        const u32* ends
        u32 count, k

    struct BatchStatus:
        u64 refused, total, bad_time, exhausted, overflow, outcome
        u32 ticket

    struct Ledger:
        BatchStatus* status
        u64* cells
        u64* tallies

    struct Nodes:
        u32* indices
        u64* strangers
        u32* trees
        Firsts positions

    struct Edges:
        u32* neighbor
        u32* center
        u64* ids

    struct Opening:
        u32 tallies
        u64 random
        Ids parts

    struct Bytes16:
        u64 x

    struct Clear:
        Bytes16* start
        u64 nbytes

    struct Plant:
        Ledger ledger
        Opening opening
        Keys keys
        Nodes nodes
        Ids seeds
        Times times
        Time* seed_times
        u32 node_type, first_tree, cell, tally

    struct Replant:
        Nodes nodes
        u64 count

    cppclass Links:
        Ledger ledger
        Opening opening
        Graph graph
        Ids src, dst
        Times times
        Time* seed_times
        PairSet excluded
        NodeDraw source_draw, destination_draw
        u32 k
        bint triplet, true_only, incoming, one_type, persist
        const u32* settled
        u32* ends
        u32* slots
        u32* positions
        Prefix[u32] ranks
        Nodes nodes
        u32 sides, cell, tally
        u64 negatives()
        u64 count()

    cppclass NegativeScan:
        Links links
        u64 link
        Prefix[u64] weights
        Ids waiting
        u64 spans()

    struct Cells:
        u32 first_center, last_center, known, first_edge, picked, last_edge, last_node, node_tally, edge_tally

    struct Choices:
        u32 count

    struct Pick:
        u32 center

    cppclass Hop:
        Graph graph
        Ledger ledger
        Cells cells
        Nodes centers_type "from"
        Nodes neighbors_type "to"
        Edges out
        u64 max_nodes, max_edges
        Row* rows
        Choices* choices
        Prefix[u64] offsets
        Pick* picks
        u32* drawn
        u32* slots
        Prefix[u32] ranks
        u64* spare
        const Time* seed_times
        SeedLinks links
        u64 draws
        u32 fanout, temporal, time_kind, filter
        bint replace, weighted, last

    struct Form:
        u64 nodes, edges
        u32 index_bytes
        bint trees, ids

    struct FormLayout:
        u64 indices, trees, edge_index, ids, end

    FormLayout form_layout(Form form)

    struct Unlabelled:
        Prefix[u32] ranks
        const u32* drawn
        const u32* center_trees
        u32 known_cell, first_edge_cell

    struct Emit:
        Ledger ledger
        Keys keys
        Nodes nodes
        Edges edges
        Unlabelled rest
        Form form
        char* out
        u32 node_cell, edge_cell, start_cell, end_cell
        bint padded, strict

    struct EmitPositions:
        const u32* positions
        void* out
        u64 count
        u32 index_bytes

    cppclass Members:
        Ids indices, sorted
        Firsts positions
        Prefix[u32] firsts
        Status* status

    struct InducedTotals:
        u64 edges
        u32 ticket

    cppclass Induced:
        Graph graph
        Members centers "from"
        Members neighbors "to"
        InducedTotals* totals
        Row* rows
        Prefix[u64] candidates, edges
        u64 max_pieces, min_piece_length
        u64* parts
        void* edge_index
        u32 index_bytes
        u64* ids
