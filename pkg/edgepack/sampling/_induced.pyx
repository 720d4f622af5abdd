"""The launch sequence that finds the edges between a set of nodes. cuda/sampling/induced.h describes the operations."""

from libc.string cimport memset
from libcpp.vector cimport vector

from edgepack.backend._ids cimport ids_width
from edgepack.backend._native cimport Arena, Ids, Row, Status, u32, u64
from edgepack.memory.allocator._heap cimport Block
from edgepack.memory.arrays._array cimport Array
from edgepack.memory.arrays._call cimport Call
from edgepack.sampling._native cimport (
    CountCandidates,
    CountInduced,
    CountMembers,
    Induced,
    InducedTotals,
    InsertMembers,
    ListInduced,
    Members,
    PartLayout,
    PartShape,
    kNone,
    kSearchCost,
    part_layout,
)
from edgepack.sampling._results cimport edge_fields
from edgepack.table._view cimport GraphView

import numpy as np

from edgepack.sampling._plan import check_items

cdef u64 SLOTS_PER_MEMBER = 4  # Most look-ups find nothing, which is slow in a fuller map.
cdef u64 ENOUGH_PIECES = 2**16  # This many keep a GPU busy. There are more only if there are more centres.


cdef void* ones(Call call, size_t nbytes) except NULL:
    cdef size_t address = call.scratch(nbytes).address
    with nogil:
        call.backend.fill_ones(address, nbytes, call.stream)
    return <void*>address


cdef int insert_members(Call call, Members* members, u64 num_nodes) except -1:
    # This takes the smaller kind of map: a word for every node of the type, or two for each slot.
    cdef u64 slots = SLOTS_PER_MEMBER * members.indices.size
    members.positions.slots = slots if 2 * slots < num_nodes else 0
    members.positions.words = <u32*>ones(call, min(2 * slots, num_nodes) * sizeof(u32))
    with nogil:
        call.queue.launch_as[InsertMembers](members[0], members.indices.size)
    return 0


cdef u64 count_distinct(Call call, Members* members) except? 0:
    cdef u64 size = members.indices.size
    members.status = <Status*>ones(call, sizeof(Status))
    cdef Arena measured
    measured.take_prefix[u32](size, NULL)
    members.distinct = Arena(call.scratch(measured.nbytes()).address).take_prefix[u32](size, &members.status.ticket)
    with nogil:
        call.queue.launch_as[CountMembers](members[0], size)
    return (<const Status*>call.fetch(<size_t>members.status, sizeof(Status))).total


cdef Ids sort_distinct(Call call, Array indices) except *:
    """They are sorted on the host, since they are few beside the list in which they will be searched for."""
    ordered = np.sort(indices.numpy(stream=call.stream).astype(np.uint32))
    wanted = ordered != kNone
    wanted[1:] &= ordered[1:] != ordered[:-1]
    return call.stage(call.read(ordered[wanted], "indices"))


cdef Members prepare(Call call, Array indices, u64 num_nodes, u64 longest) except *:
    """`longest` bounds the lists in which these nodes will be looked for."""
    cdef Members members
    memset(&members, 0, sizeof(members))
    members.indices = Ids(<const char*>indices.address, indices.dtype.itemsize, len(indices), ids_width(indices.dtype))
    if longest:
        insert_members(call, &members, num_nodes)
    if longest > kSearchCost and longest > kSearchCost * count_distinct(call, &members):
        members.sorted = sort_distinct(call, indices)
    return members


cdef size_t lay_out(Induced* op, Arena arena) noexcept:
    cdef u64 centers = op.centers.indices.size
    op.rows = arena.take[Row](centers)
    op.candidates = arena.take_prefix[u64](centers, &op.totals.ticket)
    op.edges = arena.take_prefix[u64](op.max_pieces, &op.totals.ticket)
    op.parts = arena.take[u64](op.max_pieces)
    return arena.nbytes()


cdef u64 most_pieces(Induced* op, u64 max_degree) noexcept:
    """A bound on the number of pieces. It is zero if the relation can have no edge between these members."""
    cdef u64 centers = op.centers.indices.size
    cdef u64 candidates = centers * min(max_degree, kSearchCost * op.neighbors.indices.size)
    return min((candidates + op.min_piece_length - 1) // op.min_piece_length, max(centers, ENOUGH_PIECES))


cdef u64 count_edges(Call call, Induced* op) except? 0:
    with nogil:
        call.queue.launch_as[CountCandidates](op[0], op.centers.indices.size)
        call.queue.launch_as[CountInduced](op[0], op.max_pieces)
    return (<const InducedTotals*>call.fetch(<size_t>op.totals, sizeof(InducedTotals))).edges


cdef object list_edges(Call call, Induced* op, u64 count, bint ids, str owner):
    cdef PartShape shape = PartShape(0, count, op.index_bytes, False, ids, False, False)
    cdef PartLayout at = part_layout(shape)
    cdef Block out = call.allocate(at.end, owner)
    op.edge_index, op.ids = <void*>out.address, <u64*>(out.address + at.ids if ids else 0)
    if count:
        with nogil:
            call.queue.launch_as[ListInduced](op[0], op.max_pieces + count // op.min_piece_length)
    return edge_fields(out, 0, shape, None, [count])


def edges(Call call not None, GraphView table not None, list indices not None, str owner):
    """The EdgeFields of each relation. `indices` has the members of each node type."""
    cdef vector[Members] members
    cdef vector[Induced] ops = vector[Induced](table.relations.size())
    cdef Induced* op
    cdef size_t number, nbytes = 0
    relations, dtype, longest = table.header.relations, indices[0].dtype, [0] * len(indices)
    for relation in relations:
        if len(indices[relation.rows]) and len(indices[relation.targets]):
            longest[relation.targets] = max(longest[relation.targets], relation.max_degree)
    for number in range(table.keys.size()):
        members.push_back(prepare(call, indices[number], table.keys[number].size, longest[number]))

    cdef InducedTotals* totals = <InducedTotals*>ones(call, sizeof(InducedTotals))
    for number, relation in enumerate(relations):
        op = &ops[number]
        op.graph, op.centers, op.neighbors = table.relations[number], members[relation.rows], members[relation.targets]
        op.min_piece_length = 64 if call.backend.on_host else 16  # A CPU has fewer threads to keep busy.
        op.totals, op.index_bytes, op.max_pieces = totals, dtype.itemsize, most_pieces(op, relation.max_degree)
        nbytes = max(nbytes, lay_out(op, Arena()))

    cdef size_t scratch = call.scratch(nbytes).address  # The relations take turns in it.
    found, items = [], sum(map(len, indices))
    for number, relation in enumerate(relations):
        op = &ops[number]
        lay_out(op, Arena(scratch, call.backend.on_host))
        count = count_edges(call, op) if op.max_pieces else 0
        items += count
        check_items(items, op.index_bytes)
        found.append(list_edges(call, op, count, relation.edge_ids is not None, owner))
    with nogil:
        call.backend.wait(call.stream)
    return found
