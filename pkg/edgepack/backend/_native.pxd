# The C++ types of cuda/, as far as the host fills them in or reads them.

cdef extern from "target.h" namespace "edgepack" nogil:
    ctypedef unsigned int u32
    ctypedef unsigned long long u64
    ctypedef long long i64


cdef extern from "table/graph.h" namespace "edgepack" nogil:
    struct Group "edgepack::Packed::Group":
        u64 first

    struct Packed:
        const Group* groups
        const u64* differences

    struct Ascending:
        const Group* groups
        const u64* differences

    struct Keys:
        Ascending sorted
        u64 first
        u32 size

    struct RowMap:
        Ascending buckets
        const u64* lows
        u32 low_width
        u32 first
        u32 count

    struct Stream:
        Ascending starts
        const u64* bits

    struct ListCodec:  # _coding.pxd fills in every kind of codec.
        pass

    struct Lists:
        ListCodec codec
        RowMap rows

    struct ColumnCodec:
        pass

    struct Column:
        ColumnCodec codec

    struct OrderCodec:
        pass

    struct TimeOrder:
        OrderCodec codec

    enum class Anchor(u32):
        kNothing
        kRow
        kNeighbor
        kEither

    struct EdgeIds:
        Column column
        Packed anchors
        u64 largest
        Anchor anchor
        u32 by_rank

    enum class TimeSource(u32):
        kNothing
        kColumn
        kInput
        kNeighbor

    struct NodeTimes:
        Packed stored
        u64 floor
        u64 step
        u32 gaps

    struct EdgeTimes:
        Column column
        NodeTimes of_neighbors
        TimeSource source
        u32 in_order

    struct Graph:
        Keys keys
        Keys targets
        Lists lists
        Column weights
        Column zeros
        TimeOrder order
        EdgeTimes times
        EdgeIds ids

    struct Row:
        u32 degree


cdef extern from "table/weight_values.h" namespace "edgepack" nogil:
    struct WeightValues:
        Packed scales
        Column codes
        const double* table
        u32 distinct


cdef extern from "ops/node_draw.h" namespace "edgepack" nogil:
    struct Random:
        u64 state

    struct NodeDraw:
        const u64* sums
        u32 size


cdef extern from "ops/ids.h" namespace "edgepack" nogil:
    struct Ids:
        const char* data
        i64 stride
        u64 size
        int width


cdef extern from "ops/status.h" namespace "edgepack" nogil:
    struct Status:
        u64 refused
        u64 total
        u32 ticket


cdef extern from "ops/arena.h" namespace "edgepack" nogil:
    cppclass Prefix[T]:
        T* within
        T* tiles
        u32* ticket

    cppclass Arena:
        Arena()
        Arena(u64 address)
        Arena(u64 address, bint red_zones)
        T* take[T](u64 count)
        Prefix[T] take_prefix[T](u64 items, u32* ticket)
        u64 mark()
        u64 nbytes()


cdef extern from "ops/queue.h" namespace "edgepack" nogil:
    const u32 kThreads

    u64 operation_id(const char* name)

    struct Launch:
        const char* name
        u64 id
        const void* arguments
        u32 argument_bytes
        u64 blocks

    # The C++ compiler checks the arguments of the two ways to launch: an operation, or its base; and then the items.
    cppclass Queue:
        int (*submit)(void* backend, const Launch& launch, u64 stream) except -1 nogil
        void* backend
        u64 stream

        int launch(...) except -1
        int launch_as[Op](...) except -1


cdef extern from "ops/copy.h" namespace "edgepack" nogil:
    struct Copy:
        const u64* source
        u64* out
        u64 words
