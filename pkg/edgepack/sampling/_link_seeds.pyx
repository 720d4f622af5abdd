"""How a batch starts from links. See cuda/sampling/links.h."""

cimport cython
from libc.string cimport memset
from libcpp.vector cimport vector

from edgepack.backend._ids cimport ids_width
from edgepack.backend._native cimport Ids, NodeDraw, Queue, u32, u64
from edgepack.memory.allocator._heap cimport Block, aligned
from edgepack.memory.arrays._array cimport view
from edgepack.memory.arrays._call cimport Call
from edgepack.memory.arrays._inputs cimport Vector
from edgepack.sampling._native cimport (
    Batch,
    BatchStatus,
    DrawNegatives,
    EmitPositions,
    FindLinkEnds,
    GivenNegatives,
    InsertExcludedIds,
    InsertLinkEnds,
    Links,
    PlaceLinkEnds,
    RankLinkEnds,
    kDestinationKeys,
    kDestinations,
    kExcludedIds,
    kNegativeKeys,
    kNoFault,
    kSourceKeys,
    kSources,
)
from edgepack.sampling._results cimport index_dtype
from edgepack.sampling._seeds cimport Seeds, stage_times
from edgepack.sampling._true_negatives cimport find_negatives
from edgepack.table._tensors cimport Tensor, tensor
from edgepack.table._view cimport GraphView

import numpy as np

from edgepack._errors import InputError, UnknownKeyError
from edgepack.memory.arrays._inputs import gpu_of
from edgepack.sampling._fields import LinkFields
from edgepack.sampling._link_inputs import LinkShape, shape_of_negatives, unknown_edge_id
from edgepack.sampling._plan import check_items
from edgepack.sampling._negatives import no_binary_negative, no_triplet_negative
from edgepack.table._tensors import host_values


cdef NodeDraw node_draw(GraphView table, int node_type, dict sums) except *:
    cdef Block block = sums.get(node_type)
    return NodeDraw(<const u64*>(0 if block is None else block.address), table.keys[node_type].size)


cdef object stage_negatives(Call call, values, u64 links, GivenNegatives* given):
    """Point `given` at the caller's own negatives, and return their LinkShape."""
    cdef Tensor found = None
    if gpu_of(values) is not None and call.backend.name == f"cuda:{gpu_of(values)}":
        found = tensor(values, "negatives", call.backend, call.stream)
    if found is not None and "int" in found.kind and found.address % found.itemsize == 0:
        shape, strides = shape_of_negatives(found.shape, links), found.strides
        given.row = Ids(<const char*>found.address, 0, shape.k, ids_width(np.dtype(found.kind)))
        call.held.append(found)
    else:
        array = np.array(host_values(values, "negatives", call.stream_object)[0], order="C")
        shape, strides = shape_of_negatives(array.shape, links), array.strides
        given.row = call.stage(call.read(array.ravel(), "negatives"))
    if len(strides) == 1:
        strides = *strides, 0
    given.side_pitch, given.pitch, given.row.stride = (0, *strides)[-3:]
    given.row.size = shape.k
    return shape


@cython.final
cdef class LinkSeeds(Seeds):
    cdef readonly object shape
    cdef Links links
    cdef u32[2] types
    cdef u32 index_bytes
    cdef u64 capacity  # The links that the result has room for.
    cdef bint needs_set
    cdef vector[InsertExcludedIds] id_inserts
    cdef object own_negatives

    def __init__(self, Call call not None, GraphView table not None, options, random, bint strict, given, dict sums):
        """`given` is the GivenLinks, and `sums` has a block of running weights for some node types."""
        cdef Links* links = &self.links
        cdef Vector sources = call.read(given.src, "src"), destinations = call.read(given.dst, "dst")
        cdef u64 size = sources.ids.size
        Seeds.__init__(self, call, random, strict)
        if destinations.ids.size != size:
            raise InputError(f"src has {size} entries but dst has {destinations.ids.size}")
        self.inputs[kSourceKeys] = sources, "src", "seed_times"
        self.inputs[kDestinationKeys] = destinations, "dst", "seed_times"
        self.needs_set, self.index_bytes, self.capacity = given.needs_set, options.index_bytes, size
        sums = sums.copy()  # Closing the reservation clears the original.
        call.held.append(sums)

        memset(links, 0, sizeof(Links))
        stored = table.header.relations[given.relation]
        links.graph, links.incoming = table.relations[given.relation], stored.direction == "in"
        source, destination = (stored.targets, stored.rows) if links.incoming else (stored.rows, stored.targets)
        self.types = [source, destination]
        links.src, links.dst, links.one_type = call.stage(sources), call.stage(destinations), source == destination
        if given.times is not None:
            links.times = stage_times(call, given.times, "seed_times", size, "links")
        self.shape, self.own_negatives = LinkShape.of(size, given.drawn), given.own_negatives
        if given.own_negatives is not None:
            self.shape = stage_negatives(call, given.own_negatives, size, &links.given)
        elif given.drawn is not None:
            links.true_only = given.drawn.true
            links.source_draw = node_draw(table, source, sums)
            links.destination_draw = node_draw(table, destination, sums)
        links.k, links.triplet = self.shape.k, self.shape.triplet
        excluded = self.stage_excluded_ids(call, table, options, given.excluded_ids)
        self.counts = self.shape.seed_counts(table.keys.size(), (source, destination), excluded)
        check_items(sum(self.counts.by_type) + excluded, self.index_bytes)
        self.result_bytes = link_bytes(self.counts, self.index_bytes)

    cdef object stage_excluded_ids(self, Call call, GraphView table, options, given):
        """Returns their number."""
        cdef InsertExcludedIds op
        cdef Vector ids
        total = 0
        memset(&op, 0, sizeof(op))
        for relation, name, values in given:
            ids = call.read(values, name)
            op.ids, op.relation, op.first_id = call.stage(ids), relation, options.relations[relation].first_id
            op.num_inputs = table.header.relations[relation].num_inputs
            self.inputs[kExcludedIds + relation] = ids, name, op.num_inputs
            if ids.ids.size and self.links.src.size:
                self.id_inserts.push_back(op)
            total += ids.ids.size
        return total

    def pad_to(self, u64 links):
        """Write the result for fixed buffers of so many links. There, no scan follows a negative that is not found."""
        self.capacity, self.links.tries_all = links, True

    cdef Links links_in(self, Batch& batch) noexcept nogil:
        cdef Links links = self.links
        links.status, links.seed_times, links.ends = batch.counters.status, batch.seeds.times, batch.seeds.ends
        if self.needs_set:
            links.excluded = batch.seeds.links.pairs
        return links

    cdef int insert(self, Queue& queue, Batch& batch) except -1 nogil:
        cdef Links links = self.links_in(batch)
        cdef InsertExcludedIds insert_ids
        cdef int side
        batch.seeds.links.count, batch.seeds.links.k = links.src.size, links.k
        for insert_ids in self.id_inserts:
            insert_ids.excluded, insert_ids.status = batch.seeds.links.excluded_ids, links.status
            queue.launch(insert_ids, insert_ids.ids.size)
        queue.launch_as[FindLinkEnds](links, links.given_ends())
        if links.k and not links.given.row.size:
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
        cdef u64 size = self.links.src.size, part, per_link
        cdef EmitPositions op
        for part in range(3 if self.links.k else 2):
            per_link = 1 if part < 2 else self.links.k
            op.positions, op.index_bytes = batch.seeds.ends.positions + part * size, self.index_bytes
            op.out = out + part * aligned(self.capacity * self.index_bytes)
            op.count, op.capacity = size * per_link, self.capacity * per_link
            op.rows = 1 if part < 2 or self.links.triplet else 2
            queue.launch(op, op.rows * op.capacity)
        return 0

    cdef object link_fields(self, Block out):
        return link_fields(out, self.shape, self.index_bytes)

    cdef object unknown(self, Call call, u64 number, u64 place):
        if number >= kExcludedIds:
            ids, name, count = self.inputs[number]
            return unknown_edge_id(name, place, call.item(ids, place), count)
        if number != kNegativeKeys:
            return Seeds.unknown(self, call, number, place)
        keys = host_values(self.own_negatives, "negatives", call.stream_object)[0]
        at, key = list(map(int, np.unravel_index(place, keys.shape))), int(keys.flat[place])
        return UnknownKeyError(
            f"negatives{at} is {key}, which is not a key of the table; missing='empty' allows unknown keys", key
        )

    cdef bint find_missing(self, Call call, Batch& batch, const BatchStatus* status) except -1:
        if status.exhausted == kNoFault:
            return False
        if not self.links.triplet:
            raise no_binary_negative()
        cdef size_t found = call.scratch(self.links.negatives() * sizeof(u32)).address
        cdef u64 link = find_negatives(call, self.links_in(batch), status.exhausted, <u32*>found)
        if link != kNoFault:
            raise no_triplet_negative(link, call.item(self.inputs[kSourceKeys][0], link))
        self.links.found = <u32*>found
        return True


def link_fields(Block out not None, shape, size_t index_bytes):
    """Arrays over the positions that `LinkSeeds.emit` writes for links of this LinkShape."""
    (size, k, triplet), dtype = shape, index_dtype(index_bytes)
    step = aligned(size * index_bytes)
    negatives = view(out, 2 * step, (size, k) if triplet else (2, size * k), dtype) if k else None
    return LinkFields(view(out, 0, (size,), dtype), view(out, step, (size,), dtype), negatives)


def link_bytes(counts, index_bytes):
    """What the positions of sources, of destinations and of negatives take."""
    sizes = counts.links, counts.links, sum(counts.by_type) - 2 * counts.links
    return sum([aligned(size * index_bytes) for size in sizes]) if counts.links else 0
