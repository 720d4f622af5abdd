"""What a batch starts from, and how it starts from nodes. `_link_seeds.pyx` has the other way."""

cimport cython
from libc.string cimport memset
from libcpp.vector cimport vector

from edgepack.memory.arrays._inputs cimport Vector
from edgepack.sampling._native cimport InsertSeeds, kFloatTime, kInputShift, kNoFault, kSignedTime, kUnsignedTime
from edgepack.table._view cimport GraphView

from edgepack._errors import InputError
from edgepack.sampling._plan import SeedCounts


cdef extern from "ops/random.h" namespace "edgepack":
    cppclass Random:
        u64 state
        Random operator[](u64 counter)


cdef dict TIME_KINDS = {"i": kSignedTime, "u": kUnsignedTime, "f": kFloatTime}


cdef Times stage_times(Call call, values, str name, u64 size, str unit) except *:
    cdef Vector times = call.read(values, name, True)
    if times.ids.size != size:
        raise InputError(f"{name} has {times.ids.size} entries, but there are {size} {unit}")
    return Times(call.stage(times), TIME_KINDS[times.dtype.kind])


cdef class Seeds:
    """What a batch starts from. The first `result_bytes` of the batch's result are for this object to fill.

    `random` is the generator's state, or a vector on the device to make that from. For each input that a fault can
    name, `inputs` has its Vector, its name and the name of its times.
    """

    def __init__(self, Call call not None, random, bint strict):
        cdef Vector parts
        self.inputs, self.strict = {}, strict
        if isinstance(random, int):
            self.random.state = random
        else:
            parts = call.read(random, "random_seed")
            if parts.ids.size == 0:
                raise InputError("random_seed must have at least one entry")
            self.random.parts = call.stage(parts)

    cdef int insert(self, Queue& queue, Batch& batch) except -1 nogil:
        """Launch what gives the seeds their positions in a batch that has just been started."""
        raise NotImplementedError

    cdef int emit(self, Queue& queue, Batch& batch, char* out) except -1 nogil:
        return 0

    cdef object link_fields(self, Block out):
        return None

    cdef object unknown(self, Call call, u64 number, u64 place):
        """The error for an item of the input of that number, which names nothing."""
        values, name, _ = self.inputs[number]
        return call.unknown_key(values, name, place)

    cdef int check(self, Call call, const BatchStatus* status) except -1:
        cdef u64 place = (<u64>1 << kInputShift) - 1
        if self.strict and status.refused != kNoFault:
            raise self.unknown(call, status.refused >> kInputShift, status.refused & place)
        if status.bad_time != kNoFault:
            _, _, name = self.inputs[status.bad_time >> kInputShift]
            raise InputError(f"{name}[{status.bad_time & place}] is NaN")
        return 0

    cdef bint find_missing(self, Call call, Batch& batch, const BatchStatus* status) except -1:
        """Find the seeds that `insert` could not. Returns whether there were any, and so the batch must restart."""
        return False


@cython.final
cdef class NodeSeeds(Seeds):
    cdef vector[InsertSeeds] inserts

    def __init__(self, Call call not None, GraphView table not None, random, bint strict, given):
        """`given` has the SeedsOfType of at least one node type, in the order of the types."""
        cdef InsertSeeds op
        cdef Vector keys
        Seeds.__init__(self, call, random, strict)
        memset(&op, 0, sizeof(op))
        counts = [0] * table.keys.size()
        for node_type, label, values, times in given:
            keys = call.read(values, f"seeds{label}")
            op.first_tree += op.seeds.size
            op.keys, op.seeds, op.node_type = table.keys[node_type], call.stage(keys), node_type
            if times is not None:
                op.times = stage_times(call, times, f"seed_times{label}", keys.ids.size, "seeds")
            self.inserts.push_back(op)
            self.inputs[node_type] = keys, f"seeds{label}", f"seed_times{label}"
            counts[node_type] = keys.ids.size
        self.counts = tuple.__new__(SeedCounts, (tuple(counts), 0, 0))  # This skips a call into Python.

    cdef int insert(self, Queue& queue, Batch& batch) except -1 nogil:
        cdef InsertSeeds op
        for op in self.inserts:
            op.nodes, op.seed_count = batch.arrays.nodes[op.node_type], batch.seed_count(op.node_type)
            op.status, op.seed_times = batch.counters.status, batch.seeds.times
            queue.launch(op, op.seeds.size)
        return 0


def mix(u64 state, u64 counter):
    """One step of the kernels' generator, after which nearby counters are unrelated."""
    cdef Random random
    random.state = state
    return random[counter].state
