# The C++ types of cuda/, as far as the host fills them in or reads them.

cdef extern from "ops/ops.h" namespace "edgepack" nogil:
    ctypedef unsigned int u32
    ctypedef unsigned long long u64
    ctypedef long long i64

    const u32 kSmallestTile

    enum class Op:
        Clear
        Plant
        Replant
        FindLinks
        DrawNegatives
        WeighNegatives
        PickNegatives
        BidLinks
        RankLinks
        PlaceLinks
        Count
        CountChoices
        DrawNarrow
        ClearProposals
        Propose
        DrawWide
        PickWeighted
        PickSuccessive
        DropOwnLinks
        Keep
        Admit
        BidInTrees
        Rank
        Relabel
        Emit
        EmitPositions
        InsertMembers
        CountMembers
        CountCandidates
        CountInduced
        ListInduced
        Index
        Contains
        Degree
        HasEdges
        KeysAt
        KeyRange
        CountNeighbors
        ListOffsets
        ListNeighbors
        Copy

    struct Group "edgepack::Ascending::Group":
        u64 first

    struct Ascending:
        const Group* groups
        const u64* differences

    struct Keys:
        Ascending sorted
        u64 first
        u32 size

    struct ListCoding:
        u32 degree_order
        u32 first_order
        u32 relative
        u32 index_width

    struct Lists:
        Ascending starts
        const u64* bits
        ListCoding coding

    struct ColumnCoding:
        u64 floor
        u64 step
        u32 base_width

    struct Column:
        Ascending starts
        const u64* bits
        ColumnCoding coding

    struct Graph:
        Keys keys
        Keys targets
        Lists lists
        Column weights
        Column zeros
        Column times
        Column order
        Column edge_ids

    struct Random:
        u64 state

    struct NodeDraw:
        const u64* sums
        u32 size

    struct Row:
        u32 degree

    struct Ids:
        const char* data
        i64 stride
        u64 size
        int width

    struct Status:
        u64 refused
        u64 total
        u32 ticket

    cppclass Prefix[T]:
        T* within
        T* tiles
        u32* ticket

    struct Lookup:
        Graph graph
        Ids ids
        Ids others
        Status* status
        void* out

    struct KeyRange:
        Keys keys
        u64* out
        u32 start
        u32 stop

    cppclass Neighbors:
        Lookup lookup
        Row* rows
        Prefix[u64] offsets

    struct Copy:
        const u64* source
        u64* out
        u64 words
