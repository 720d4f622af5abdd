"""The launch sequence that finds the edges between a set of nodes. cuda/ops/induced.h describes the operations."""

from libc.string cimport memset
from libcpp.vector cimport vector

from edgepack.backend._ids cimport ids_width
from edgepack.backend._native cimport Ids, Op, Row, Status, u32, u64
from edgepack.memory.allocator._carve cimport carve, tiles
from edgepack.memory.allocator._heap cimport Block
from edgepack.memory.arrays._array cimport Array, view
from edgepack.memory.arrays._call cimport Call
from edgepack.sampling._ops cimport (
    Form,
    FormLayout,
    Induced,
    InducedTotals,
    Members,
    form_layout,
    kNone,
    kSearchCost,
)
from edgepack.table._view cimport GraphView

import numpy as np

from edgepack.sampling._plan import check_items

cdef object INT64 = np.dtype(np.int64)
cdef u64 SLOTS_PER_MEMBER = 4  # Most look-ups find nothing, which is slow in a fuller map.
cdef u64 ENOUGH_PIECES = 2**16  # To keep a GPU busy. There are more only if there are more centres.


cdef void* ones(Call call, size_t nbytes) except NULL:
    cdef size_t address = call.scratch(nbytes).address
    with nogil:
        call.backend.fill_ones(address, nbytes, call.stream)
    return <void*>address


cdef int insert_members(Call call, Members* members, u64 num_nodes) except -1:
    # Whichever map is smaller: a word for every node of the type, or two for each slot.
    cdef u64 slots = SLOTS_PER_MEMBER * members.indices.size
    members.positions.slots = slots if 2 * slots < num_nodes else 0
    members.positions.words = <u32*>ones(call, min(2 * slots, num_nodes) * sizeof(u32))
    with nogil:
        call.backend.launch(Op.InsertMembers, members, members.indices.size, call.stream)
    return 0


cdef u64 count_distinct(Call call, Members* members) except? 0:
    cdef u64 size = members.indices.size
    members.status = <Status*>ones(call, sizeof(Status))
    cdef size_t sums = call.scratch((size + tiles(size)) * sizeof(u32)).address
    members.firsts.within, members.firsts.tiles = <u32*>sums, <u32*>sums + size
    members.firsts.ticket = &members.status.ticket
    with nogil:
        call.backend.launch(Op.CountMembers, members, size, call.stream)
    return (<const Status*>call.fetch(<size_t>members.status, sizeof(Status))).total


cdef Ids sort_distinct(Call call, Array indices) except *:
    """On the host, since they are few beside the list that they will be searched for in."""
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


cdef size_t lay_out(Induced* op, size_t cursor) noexcept:
    cdef u64 centers = op.centers.indices.size
    op.rows = <Row*>carve(&cursor, centers * sizeof(Row))
    op.candidates.within = <u64*>carve(&cursor, centers * sizeof(u64))
    op.candidates.tiles = <u64*>carve(&cursor, tiles(centers) * sizeof(u64))
    op.edges.within = <u64*>carve(&cursor, op.max_pieces * sizeof(u64))
    op.edges.tiles = <u64*>carve(&cursor, tiles(op.max_pieces) * sizeof(u64))
    op.parts = <u64*>carve(&cursor, op.max_pieces * sizeof(u64))
    op.candidates.ticket = op.edges.ticket = &op.totals.ticket
    return cursor


cdef u64 most_pieces(Induced* op, u64 max_degree) noexcept:
    """Zero if the relation can have no edge here."""
    cdef u64 centers = op.centers.indices.size
    cdef u64 candidates = centers * min(max_degree, kSearchCost * op.neighbors.indices.size)
    return min((candidates + op.min_piece_length - 1) // op.min_piece_length, max(centers, ENOUGH_PIECES))


cdef u64 count_edges(Call call, Induced* op) except? 0:
    with nogil:
        call.backend.launch(Op.CountCandidates, op, op.centers.indices.size, call.stream)
        call.backend.launch(Op.CountInduced, op, op.max_pieces, call.stream)
    return (<const InducedTotals*>call.fetch(<size_t>op.totals, sizeof(InducedTotals))).edges


cdef tuple list_edges(Call call, Induced* op, u64 count, dtype, bint ids, str owner):
    cdef FormLayout at = form_layout(Form(0, count, op.index_bytes, False, ids))
    cdef Block out = call.allocate(at.end, owner)
    op.edge_index, op.ids = <void*>out.address, <u64*>(out.address + at.ids if ids else 0)
    if count:
        with nogil:
            call.backend.launch(Op.ListInduced, op, op.max_pieces + count // op.min_piece_length, call.stream)
    return (
        view(out, 0, (2, count), dtype),
        view(out, 0, (count,), dtype),
        view(out, count * op.index_bytes, (count,), dtype),
        view(out, at.ids, (count,), INT64) if ids else None,
        [count],
    )


def edges(Call call not None, GraphView table not None, list indices not None, str owner):
    """For each relation: edge_index, its rows, edge ids, counts. `indices` has the members of each node type."""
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
        nbytes = max(nbytes, lay_out(op, 0))

    cdef size_t scratch = call.scratch(nbytes).address  # The relations take turns in it.
    found, items = [], sum(map(len, indices))
    for number, relation in enumerate(relations):
        op = &ops[number]
        lay_out(op, scratch)
        count = count_edges(call, op) if op.max_pieces else 0
        items += count
        check_items(items, op.index_bytes)
        found.append(list_edges(call, op, count, dtype, "edge_ids" in relation.columns, owner))
    with nogil:
        call.backend.wait(call.stream)
    return found
