# The C++ types of cuda/sampling/, as far as Cython fills them in or reads them.

from libcpp.vector cimport vector

from edgepack.backend._native cimport (
    Arena, Graph, Ids, Keys, NodeDraw, Prefix, Queue, Row, Status, WeightValues, i64, u32, u64
)


cdef extern from "sampling/batch.h" namespace "edgepack" nogil:
    const u32 kNone, kInputShift
    const u64 kNoFault

    enum:
        kSignedTime, kUnsignedTime, kFloatTime
        kSources, kDestinations
        kSourceKeys, kDestinationKeys, kNegativeKeys, kExcludedIds

    # The plan.

    struct Method:
        pass

    struct RelationRecipe:
        bint has_ids, has_times, gives_times, gives_weights
        u32 time_kind
        u64 first_id

    struct StepRecipe:
        u32 hop, relation, center_type, neighbor_type, fanout, exclusion
        bint is_last_of_type
        Method method

    cppclass Recipe:
        vector[u64] num_nodes
        vector[RelationRecipe] relations
        vector[StepRecipe] steps
        u32 hops, index_bytes
        bint revisit, disjoint, temporal, is_remote

    cppclass SeedCounts:
        vector[u64] by_type
        u64 links
        u64 excluded_ids

    cppclass Capacity:
        vector[u64] nodes, map_entries, edges

    struct Bounds:
        u64 centers, picks

    cppclass Segment:
        u32 first_step
        vector[Bounds] bounds
        vector[u64] counted_centers, nodes, edges
        Capacity capacity
        bint is_fixed

    struct Footprint:
        u64 counters_and_seeds, arrays, scratch, result

    Footprint measure(const Recipe& recipe, const SeedCounts& seeds, const Segment& segment) except +

    # The batch on the device.

    struct Overflow:
        u32 hop, node_type, relation

    struct BatchStatus:
        u64 refused, total, bad_time, exhausted, outcome
        Overflow overflow
        u32 ticket

    struct StepCounts:
        u64 centers, picks, edges_end, nodes_end

    struct BatchCounters:
        BatchStatus* status
        u64* nodes_per_hop
        u64* edges_per_hop
        u64* part_offsets
        StepCounts* steps

    struct Time:
        u64 bits

    struct Times:
        Ids values
        u32 kind

    struct PositionMap:
        u32* words
        u32 slots

    struct PairSet:
        u64* words
        u32 slots

    struct SeedLinks:
        PairSet pairs, excluded_ids
        u32 count, k

    struct LinkEnds:
        u32* indices
        u32* positions

    struct Nodes:
        u32* indices

    struct RandomSeed:
        u64 state
        Ids parts

    cppclass SeedArrays:
        Time* times
        LinkEnds ends
        SeedLinks links

    cppclass BatchArrays:
        vector[Nodes] nodes

    struct Relations:
        const Graph* graphs
        const WeightValues* weights

    struct Frontier:
        pass

    struct Reply:
        u64 nbytes
        u32 first_slot

    struct Replies:
        const Reply* by_rank
        const u32* buckets
        const u32* slots
        u32 kinds

    cppclass Batch:
        BatchCounters counters
        SeedArrays seeds
        BatchArrays arrays
        vector[Replies] replies

        void lay_out(Arena& arena, const Recipe& recipe, const SeedCounts& seeds, const Capacity& capacity) except +
        u64* seed_count(u32 node_type)
        Frontier centers_of(u64 step) except +
        void start(Queue& queue, const RandomSeed& seed) except +
        void move(Queue& queue, Arena& arena, const Capacity& capacity) except +
        int launch(Queue& queue, Arena& scratch, const Segment& segment, Relations stored) except -1
        int emit(Queue& queue, const Segment& segment, const Keys* keys, char* out, bint strict) except -1

    # The result.

    struct PartShape:
        u64 nodes, edges
        u32 index_bytes
        bint has_trees, has_ids, has_times, has_weights

    struct PartLayout:
        u64 indices, trees, edge_index, ids, times, weights, end

    u64 part_count(const Recipe& recipe)
    PartShape part_shape(const Recipe& recipe, const vector[u64]& nodes, const vector[u64]& edges, u64 part)
    PartLayout part_layout(PartShape shape)

    # Seeds.

    struct InsertSeeds:
        Keys keys
        Ids seeds
        Times times
        u32 node_type, first_tree
        Nodes nodes
        Time* seed_times
        u64* seed_count
        BatchStatus* status

    struct GivenNegatives:
        Ids row
        i64 pitch, side_pitch

    cppclass Links:
        BatchStatus* status
        Graph graph
        Ids src, dst
        GivenNegatives given
        Times times
        Time* seed_times
        PairSet excluded
        NodeDraw source_draw, destination_draw
        u32 k
        bint triplet, true_only, incoming, one_type, tries_all
        const u32* found
        LinkEnds ends
        Nodes nodes
        u32 sides
        u64* seed_count

        u64 negatives()
        u64 count()
        u64 given_ends()

    struct FindLinkEnds
    struct InsertLinkEnds
    struct RankLinkEnds
    struct PlaceLinkEnds

    struct EmitPositions:
        const u32* positions
        void* out
        u64 count, capacity
        u32 rows, index_bytes

    struct InsertExcludedIds:
        Ids ids
        u64 first_id, num_inputs
        u32 relation
        PairSet excluded
        BatchStatus* status


cdef extern from "sampling/negatives.h" namespace "edgepack" nogil:
    cppclass NegativeScan:
        Links links
        u64 link
        Prefix[u64] weights
        Ids waiting

        u64 spans()

    struct DrawNegatives
    struct WeighNegatives
    struct PickNegatives


cdef extern from "sampling/induced.h" namespace "edgepack" nogil:
    const u32 kSearchCost

    cppclass Members:
        Ids indices, sorted
        PositionMap positions
        Prefix[u32] distinct
        Status* status

    struct InducedTotals:
        u64 candidates, edges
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

    struct InsertMembers
    struct CountMembers
    struct CountCandidates
    struct CountInduced
    struct ListInduced
