"""The two ways in which a batch starts: from nodes, and from links."""

cimport cython
from libc.string cimport memset
from libcpp.vector cimport vector

from edgepack.backend._native cimport NodeDraw, u32, u64
from edgepack.memory.allocator._heap cimport aligned
from edgepack.memory.arrays._array cimport view
from edgepack.memory.arrays._inputs cimport Vector
from edgepack.sampling._native cimport (
    DrawNegatives,
    EmitPositions,
    FindLinkEnds,
    InsertLinkEnds,
    InsertSeeds,
    Links,
    PlaceLinkEnds,
    RankLinkEnds,
    kDestinations,
    kFloatTime,
    kInputShift,
    kNoFault,
    kSignedTime,
    kSources,
    kUnsignedTime,
)
from edgepack.sampling._results cimport index_dtype
from edgepack.sampling._true_negatives cimport find_negatives
from edgepack.table._view cimport GraphView

from edgepack._errors import InputError
from edgepack.sampling._fields import LinkFields
from edgepack.sampling._plan import SeedCounts, check_items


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

    cdef int check(self, Call call, const BatchStatus* status) except -1:
        cdef u64 place = (<u64>1 << kInputShift) - 1
        if self.strict and status.refused != kNoFault:
            values, name, _ = self.inputs[status.refused >> kInputShift]
            raise call.unknown_key(values, name, status.refused & place)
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


cdef NodeDraw node_draw(GraphView table, int node_type, dict sums) except *:
    cdef Block block = sums.get(node_type)
    return NodeDraw(<const u64*>(0 if block is None else block.address), table.keys[node_type].size)


@cython.final
cdef class LinkSeeds(Seeds):
    cdef Links links
    cdef u32[2] types
    cdef u32 index_bytes
    cdef bint excludes

    def __init__(
        self, Call call not None, GraphView table not None, options, random, bint strict, int relation, src, dst,
        times, negatives, dict sums, bint excludes,
    ):
        """`sums` has a block of running weights for some node types. `excludes` asks for the set of the links."""
        cdef Links* links = &self.links
        cdef Vector sources = call.read(src, "src"), destinations = call.read(dst, "dst")
        cdef u64 size = sources.ids.size
        Seeds.__init__(self, call, random, strict)
        if destinations.ids.size != size:
            raise InputError(f"src has {size} entries but dst has {destinations.ids.size}")
        self.inputs = {0: (sources, "src", "seed_times"), 1: (destinations, "dst", "seed_times")}
        self.excludes, self.index_bytes = excludes, options.index_bytes
        sums = sums.copy()  # Closing the reservation clears the original.
        call.held.append(sums)

        memset(links, 0, sizeof(Links))
        stored = table.header.relations[relation]
        links.graph, links.incoming = table.relations[relation], stored.direction == "in"
        source, destination = (stored.targets, stored.rows) if links.incoming else (stored.rows, stored.targets)
        self.types = [source, destination]
        links.src, links.dst, links.one_type = call.stage(sources), call.stage(destinations), source == destination
        if times is not None:
            links.times = stage_times(call, times, "seed_times", size, "links")
        if negatives is not None:
            links.k, links.triplet, links.true_only = negatives.k, negatives.mode == "triplet", negatives.true
            links.source_draw = node_draw(table, source, sums)
            links.destination_draw = node_draw(table, destination, sums)
        self.counts = link_seed_counts(table.keys.size(), source, destination, size, negatives)
        check_items(sum(self.counts.by_type), self.index_bytes)
        self.result_bytes = link_bytes(self.counts, self.index_bytes)

    cdef Links links_in(self, Batch& batch) noexcept nogil:
        cdef Links links = self.links
        links.status, links.seed_times, links.ends = batch.counters.status, batch.seeds.times, batch.seeds.ends
        if self.excludes:
            links.excluded = batch.seeds.links.pairs
        return links

    cdef int insert(self, Queue& queue, Batch& batch) except -1 nogil:
        cdef Links links = self.links_in(batch)
        cdef int side
        queue.launch_as[FindLinkEnds](links, 2 * links.src.size)
        if links.k:
            queue.launch_as[DrawNegatives](links, links.negatives())
        for side in range(1 if links.one_type else 2):
            links.sides = kSources | kDestinations if links.one_type else kDestinations if side else kSources
            links.nodes, links.seed_count = batch.arrays.nodes[self.types[side]], batch.seed_count(self.types[side])
            queue.launch_as[InsertLinkEnds](links, links.count())
            queue.launch_as[RankLinkEnds](links, links.count())
            queue.launch_as[PlaceLinkEnds](links, links.count())
        return 0

    cdef int emit(self, Queue& queue, Batch& batch, char* out) except -1 nogil:
        """Write the positions of the sources, of the destinations and of the negatives."""
        cdef u64 size = self.links.src.size, part
        cdef EmitPositions op
        for part in range(3 if self.links.k else 2):
            op.positions, op.index_bytes = batch.seeds.ends.positions + part * size, self.index_bytes
            op.out = out + part * aligned(size * self.index_bytes)
            op.count = size if part < 2 else self.links.count() - 2 * size
            queue.launch(op, op.count)
        return 0

    cdef object link_fields(self, Block out):
        size, k, dtype = self.links.src.size, self.links.k, index_dtype(self.index_bytes)
        step = aligned(size * self.index_bytes)
        negatives = view(out, 2 * step, (size, k) if self.links.triplet else (2, size * k), dtype) if k else None
        return LinkFields(view(out, 0, (size,), dtype), view(out, step, (size,), dtype), negatives)

    cdef bint find_missing(self, Call call, Batch& batch, const BatchStatus* status) except -1:
        if status.exhausted == kNoFault:
            return False
        if not self.links.triplet:
            raise InputError(
                "no true negative was found in 1024 draws: nearly every pair that can be drawn is an edge. "
                "mode='triplet' finds the few that there are."
            )
        cdef size_t found = call.scratch(self.links.negatives() * sizeof(u32)).address
        cdef u64 link = find_negatives(call, self.links_in(batch), status.exhausted, <u32*>found)
        if link != kNoFault:
            key = call.item(self.inputs[0][0], link)
            raise InputError(f"src[{link}], {key}, has an edge to every node that could be a true negative")
        self.links.found = <u32*>found
        return True


def link_seed_counts(types, source, destination, links, negatives):
    counts, k = [0] * types, 0 if negatives is None else negatives.k
    counts[source] += links + (links * k if k and negatives.mode == "binary" else 0)
    counts[destination] += links + links * k
    return SeedCounts(tuple(counts), links, k)


def link_bytes(counts, index_bytes):
    """What the positions of sources, of destinations and of negatives take."""
    sizes = counts.links, counts.links, sum(counts.by_type) - 2 * counts.links
    return sum([aligned(size * index_bytes) for size in sizes]) if counts.links else 0


def mix(u64 state, u64 counter):
    """One step of the kernels' generator, after which nearby counters are unrelated."""
    cdef Random random
    random.state = state
    return random[counter].state
