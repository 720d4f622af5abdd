# The C++ types of cuda/, as far as the host fills them in or reads them.

cdef extern from "target.h" namespace "edgepack" nogil:
    ctypedef unsigned int u32
    ctypedef unsigned long long u64
    ctypedef long long i64


cdef extern from "table/graph.h" namespace "edgepack" nogil:
    struct Group "edgepack::Ascending::Group":
        u64 first

    struct Ascending:
        const Group* groups
        const u64* differences

    struct Keys:
        Ascending sorted
        u64 first
        u32 size

    struct ListCodec:  # _coding.pxd fills in both kinds of codec.
        pass

    struct Lists:
        Ascending starts
        const u64* bits
        ListCodec codec

    struct ColumnCodec:
        pass

    struct Column:
        Ascending starts
        const u64* bits
        ColumnCodec codec

    struct Graph:
        Keys keys
        Keys targets
        Lists lists
        Column weights
        Column zeros
        Column times
        Column order
        Column edge_ids

    struct Row:
        u32 degree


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
