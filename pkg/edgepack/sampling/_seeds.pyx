"""The two ways in which a batch starts: from nodes, and from links."""

cimport cython
from libc.string cimport memset
from libcpp.vector cimport vector

from edgepack.backend._native cimport NodeDraw, Op, u32, u64
from edgepack.memory.allocator._heap cimport aligned
from edgepack.memory.arrays._array cimport view
from edgepack.memory.arrays._inputs cimport Vector
from edgepack.sampling._ops cimport (
    EmitPositions,
    Links,
    Plant,
    Times,
    kDestinations,
    kFloatTime,
    kInputShift,
    kNoFault,
    kSignedTime,
    kSources,
    kUnsignedTime,
)
from edgepack.sampling._true_negatives cimport settle_negatives
from edgepack.table._view cimport GraphView

from edgepack._errors import InputError
from edgepack.sampling._plan import Seeding, check_items

cdef dict TIME_KINDS = {"i": kSignedTime, "u": kUnsignedTime, "f": kFloatTime}


cdef Times stage_times(Call call, values, str name, u64 size, str unit) except *:
    cdef Vector times = call.read(values, name, True)
    if times.ids.size != size:
        raise InputError(f"{name} has {times.ids.size} entries, but there are {size} {unit}")
    return Times(call.stage(times), TIME_KINDS[times.dtype.kind])


cdef class Seeds:
    """`vectors` has (Vector, its name, its times' name) for each input that a fault can name.

    `random` is the generator's state, or a vector on the device to make that from. The first `result_bytes` of the
    result are the seeds' to fill.
    """

    def __init__(self, Call call not None, options, random, bint strict):
        cdef Vector parts
        self.vectors, self.strict, self.opening.tallies = {}, strict, options.tallies
        if isinstance(random, int):
            self.opening.random = random
        else:
            parts = call.read(random, "random_seed")
            if parts.ids.size == 0:
                raise InputError("random_seed must have at least one entry")
            self.opening.parts = call.stage(parts)

    cdef int plant(self, Launcher queue, Workspace space, size_t stream) except -1 nogil:
        raise NotImplementedError

    cdef int emit(self, Launcher queue, Workspace space, size_t out, size_t stream) except -1 nogil:
        return 0

    cdef tuple results(self, Block out, object dtype):
        return ()

    cdef int check(self, Call call, const BatchStatus* status) except -1:
        cdef u64 place = (<u64>1 << kInputShift) - 1
        if self.strict and status.refused != kNoFault:
            values, name, _ = self.vectors[status.refused >> kInputShift]
            raise call.unknown_key(values, name, status.refused & place)
        if status.bad_time != kNoFault:
            raise InputError(f"{self.vectors[status.bad_time >> kInputShift][2]}[{status.bad_time & place}] is NaN")
        return 0

    cdef bint settle(self, Call call, Workspace space, const BatchStatus* status) except -1:
        """Find the seeds that `plant` could not. Returns whether there were any, and so it must be run again."""
        return False


@cython.final
cdef class NodeSeeds(Seeds):
    cdef vector[Plant] plants

    def __init__(self, Call call not None, GraphView table not None, options, random, bint strict, given):
        """`given` has (node type, label, keys, times) for at least one type, in their order."""
        cdef Plant plant
        cdef Vector keys
        Seeds.__init__(self, call, options, random, strict)
        memset(&plant, 0, sizeof(plant))
        counts = [0] * table.keys.size()
        for node_type, label, values, times in given:
            keys = call.read(values, f"seeds{label}")
            plant.first_tree += plant.seeds.size
            plant.keys, plant.seeds, plant.node_type = table.keys[node_type], call.stage(keys), node_type
            plant.cell, plant.tally = 1 + node_type, options.node_tally(node_type)
            if times is not None:
                plant.times = stage_times(call, times, f"seed_times{label}", keys.ids.size, "seeds")
            self.plants.push_back(plant)
            self.vectors[node_type] = keys, f"seeds{label}", f"seed_times{label}"
            counts[node_type] = keys.ids.size
        self.plants[0].opening = self.opening
        self.seeding = Seeding(tuple(counts))

    cdef int plant(self, Launcher queue, Workspace space, size_t stream) except -1 nogil:
        cdef Plant plant
        for plant in self.plants:
            plant.ledger, plant.seed_times = space.hop.ledger, space.seed_times
            plant.nodes = space.nodes[plant.node_type]
            queue.launch(Op.Plant, &plant, plant.seeds.size + 1, stream)
        return 0


cdef NodeDraw node_draw(GraphView table, int node_type, dict sums) except *:
    cdef Block block = sums.get(node_type)
    return NodeDraw(<const u64*>(0 if block is None else block.address), table.keys[node_type].size)


@cython.final
cdef class LinkSeeds(Seeds):
    cdef Links links
    cdef u32[2] types, tallies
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
        Seeds.__init__(self, call, options, random, strict)
        if destinations.ids.size != size:
            raise InputError(f"src has {size} entries but dst has {destinations.ids.size}")
        self.vectors = {0: (sources, "src", "seed_times"), 1: (destinations, "dst", "seed_times")}
        self.excludes, self.index_bytes = excludes, options.index_bytes
        sums = sums.copy()  # Closing the reservation clears the original.
        call.held.append(sums)

        memset(links, 0, sizeof(Links))
        stored = table.header.relations[relation]
        links.opening, links.graph, links.incoming = self.opening, table.relations[relation], stored.direction == "in"
        source, destination = (stored.targets, stored.rows) if links.incoming else (stored.rows, stored.targets)
        self.types, self.tallies = [source, destination], [options.node_tally(source), options.node_tally(destination)]
        links.src, links.dst, links.one_type = call.stage(sources), call.stage(destinations), source == destination
        if times is not None:
            links.times = stage_times(call, times, "seed_times", size, "links")
        if negatives is not None:
            links.k, links.triplet, links.true_only = negatives.k, negatives.mode == "triplet", negatives.true
            links.source_draw = node_draw(table, source, sums)
            links.destination_draw = node_draw(table, destination, sums)
        self.seeding = link_seeding(table.keys.size(), source, destination, size, negatives)
        check_items(sum(self.seeding.counts), self.index_bytes)
        self.result_bytes = link_bytes(self.seeding, self.index_bytes)

    cdef Links links_in(self, Workspace space) noexcept nogil:
        cdef Links links = self.links
        links.ledger, links.seed_times, links.ranks = space.hop.ledger, space.seed_times, space.end_ranks
        links.ends, links.slots, links.positions = space.ends, space.end_slots, space.end_positions
        if self.excludes:
            links.excluded = space.hop.links.pairs
        return links

    cdef int plant(self, Launcher queue, Workspace space, size_t stream) except -1 nogil:
        cdef Links links = self.links_in(space)
        cdef int side
        queue.launch(Op.FindLinks, &links, 2 * links.src.size + 1, stream)
        if links.k:
            queue.launch(Op.DrawNegatives, &links, links.negatives(), stream)
        for side in range(1 if links.one_type else 2):
            links.sides = kSources | kDestinations if links.one_type else kDestinations if side else kSources
            links.nodes = space.nodes[self.types[side]]
            links.cell, links.tally = 1 + self.types[side], self.tallies[side]
            queue.launch(Op.BidLinks, &links, links.count(), stream)
            queue.launch(Op.RankLinks, &links, links.count(), stream)
            queue.launch(Op.PlaceLinks, &links, links.count(), stream)
        return 0

    cdef int emit(self, Launcher queue, Workspace space, size_t out, size_t stream) except -1 nogil:
        cdef u64 size = self.links.src.size, part
        cdef EmitPositions emit
        for part in range(3 if self.links.k else 2):
            emit.positions, emit.index_bytes = space.end_positions + part * size, self.index_bytes
            emit.out = <void*>(out + part * aligned(size * self.index_bytes))
            emit.count = size if part < 2 else self.links.count() - 2 * size
            queue.launch(Op.EmitPositions, &emit, emit.count, stream)
        return 0

    cdef tuple results(self, Block out, object dtype):
        size, k, step = self.links.src.size, self.links.k, aligned(self.links.src.size * self.index_bytes)
        negatives = view(out, 2 * step, (size, k) if self.links.triplet else (2, size * k), dtype) if k else None
        return view(out, 0, (size,), dtype), view(out, step, (size,), dtype), negatives

    cdef bint settle(self, Call call, Workspace space, const BatchStatus* status) except -1:
        if status.exhausted == kNoFault:
            return False
        if not self.links.triplet:
            raise InputError(
                "no true negative was found in 1024 draws: nearly every pair that can be drawn is an edge. "
                "mode='triplet' finds the few that there are."
            )
        cdef size_t settled = call.scratch(self.links.negatives() * sizeof(u32)).address
        cdef u64 link = settle_negatives(call, self.links_in(space), status.exhausted, <u32*>settled)
        if link != kNoFault:
            key = call.item(self.vectors[0][0], link)
            raise InputError(f"src[{link}], {key}, has an edge to every node that could be a true negative")
        self.links.settled = <u32*>settled
        return True


def link_seeding(types, source, destination, links, negatives):
    counts, k = [0] * types, 0 if negatives is None else negatives.k
    counts[source] += links + (links * k if k and negatives.mode == "binary" else 0)
    counts[destination] += links + links * k
    return Seeding(tuple(counts), links, k)


def link_bytes(seeding, index_bytes):
    """For the positions of sources, of destinations and of negatives."""
    sizes = seeding.links, seeding.links, sum(seeding.counts) - 2 * seeding.links
    return sum([-(-size * index_bytes // 256) * 256 for size in sizes]) if seeding.links else 0
