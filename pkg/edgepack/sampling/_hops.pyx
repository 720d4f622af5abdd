"""The launch sequence of a batch. cuda/ops/hop.h lists the operations of a step."""

from libc.string cimport memset
from libcpp.vector cimport vector

from edgepack.backend._base cimport Backend, Launcher, Sequence
from edgepack.backend._native cimport Op, u32, u64
from edgepack.memory.allocator._heap cimport Block
from edgepack.memory.arrays._array cimport view
from edgepack.memory.arrays._call cimport Call
from edgepack.sampling._ops cimport (
    BatchStatus,
    Bytes16,
    Clear,
    Emit,
    Form,
    FormLayout,
    Hop,
    Replant,
    form_layout,
    kInputShift,
    kNarrowFanout,
    kNoFault,
    kOwnTime,
)
from edgepack.sampling._seeds cimport Seeds
from edgepack.sampling._workspace cimport Plan, Step, Workspace, lay_out
from edgepack.table._view cimport GraphView

import numpy as np

from edgepack._errors import OutOfMemoryError
from edgepack.sampling._plan import COUNT_FIRST_ABOVE, first_stretch, next_stretch

cdef dict INDEX_TYPES = {4: np.dtype(np.int32), 8: np.dtype(np.int64)}
cdef object INT64 = INDEX_TYPES[8]


cdef int clear(Launcher queue, Workspace space, size_t stream) except -1 nogil:
    cdef Clear op = Clear(<Bytes16*>space.hop.ledger.status, space.cleared_bytes)
    return queue.launch(Op.Clear, &op, op.nbytes // sizeof(Bytes16), stream)


cdef int draw(Launcher queue, const Hop* hop, const Step* step, size_t stream) except -1 nogil:
    if hop.weighted and step.may_collide:
        return queue.launch(Op.PickSuccessive, hop, step.centers, stream)
    if hop.weighted:
        return queue.launch(Op.PickWeighted, hop, step.edges, stream)
    if step.draws <= kNarrowFanout:
        return queue.launch(Op.DrawNarrow, hop, (step.centers // (kNarrowFanout // step.draws) + 1) * 32, stream)
    if step.may_collide:
        queue.launch(Op.ClearProposals, hop, 2 * step.edges, stream)
        queue.launch(Op.Propose, hop, step.edges, stream)
    return queue.launch(Op.DrawWide, hop, step.edges, stream)


cdef int run_steps(
    Launcher queue, GraphView table, Plan plan, Workspace space, bint padded, size_t stream
) except -1 nogil:
    cdef Hop hop = space.hop
    cdef const Step* step
    cdef size_t i
    hop.weighted, hop.temporal = plan.weighted, plan.temporal
    hop.max_nodes = hop.max_edges = ~<u64>0
    for i in range(plan.steps.size()):
        step = &plan.steps[i]
        hop.graph, hop.cells, hop.out = table.relations[step.relation], step.cells, space.edges[step.relation]
        hop.centers_type, hop.neighbors_type = space.nodes[step.rows], space.nodes[step.targets]
        hop.fanout, hop.replace, hop.filter, hop.last = step.draws, step.replace, step.filter, step.last
        hop.draws, hop.time_kind = <u64>step.relation << 32 | step.hop, step.time_kind
        hop.choices = space.hop.choices
        if step.plain:
            hop.choices = NULL
        if padded:
            hop.max_nodes, hop.max_edges = plan.nodes[step.targets], plan.edges[step.relation]

        queue.launch(Op.Count if step.plain else Op.CountChoices, &hop, step.centers, stream)
        if i + 1 == plan.steps.size() and not plan.finishes:
            break
        draw(queue, &hop, step, stream)
        if step.filter & kOwnTime:
            queue.launch(Op.DropOwnLinks, &hop, step.edges, stream)
        if step.filter:
            queue.launch(Op.Keep, &hop, step.edges, stream)
        if not step.plain:
            queue.launch(Op.Admit, &hop, step.edges, stream)
        if plan.disjoint:
            queue.launch(Op.BidInTrees, &hop, step.edges, stream)
        queue.launch(Op.Rank, &hop, step.edges, stream)
        if i + 1 < plan.steps.size() or not plan.emit_relabels:
            queue.launch(Op.Relabel, &hop, step.edges, stream)
    return 0


cdef int emit_all(
    Launcher queue, GraphView table, Plan plan, Workspace space, size_t out, bint padded, bint strict, size_t stream
) except -1 nogil:
    """The i-th launch writes the i-th node type and the i-th relation."""
    cdef Emit emit
    cdef const Step* last
    cdef size_t i
    memset(&emit, 0, sizeof(emit))
    emit.ledger, emit.out, emit.padded, emit.strict = space.hop.ledger, <char*>out, padded, strict
    for i in range(plan.forms.size()):
        emit.form, emit.node_cell, emit.edge_cell = plan.forms[i], 0, 0
        if i < plan.nodes.size():
            emit.keys, emit.nodes, emit.node_cell = table.keys[i], space.nodes[i], plan.node_cells[i]
        if i < plan.edges.size():
            emit.edges, emit.edge_cell = space.edges[i], plan.edge_cells[i]
        emit.rest.known_cell, emit.rest.first_edge_cell = emit.node_cell, emit.edge_cell
        if plan.emit_relabels and i == plan.steps.back().relation:
            last = &plan.steps.back()
            emit.rest.ranks, emit.rest.drawn = space.hop.ranks, space.hop.drawn
            emit.rest.center_trees = space.nodes[last.rows].trees
            emit.rest.known_cell, emit.rest.first_edge_cell = last.cells.known, last.cells.first_edge
        emit.start_cell, emit.end_cell = emit.end_cell, 1 + plan.nodes.size() + i
        queue.launch(Op.Emit, &emit, max(emit.form.nodes, emit.form.edges), stream)
    return 0


cdef int carry(Backend backend, void* target, const void* source, size_t nbytes, size_t stream) except -1 nogil:
    return backend.copy(<size_t>target, <size_t>source, nbytes, stream) if source and nbytes else 0


cdef int move(Backend backend, Workspace old, Workspace new, vector[Form]& sizes, size_t stream) except -1 nogil:
    """Carry the batch so far into a cleared workspace."""
    cdef Replant replant
    cdef size_t i
    carry(backend, new.hop.ledger.status, old.hop.ledger.status, old.lasting_bytes, stream)
    for i in range(old.nodes.size()):
        replant.nodes, replant.count = new.nodes[i], sizes[i].nodes
        carry(backend, new.nodes[i].indices, old.nodes[i].indices, replant.count * sizeof(u32), stream)
        carry(backend, new.nodes[i].trees, old.nodes[i].trees, replant.count * sizeof(u32), stream)
        backend.launch(Op.Replant, &replant, replant.count, stream)
    for i in range(old.edges.size()):
        carry(backend, new.edges[i].neighbor, old.edges[i].neighbor, sizes[i].edges * sizeof(u32), stream)
        carry(backend, new.edges[i].center, old.edges[i].center, sizes[i].edges * sizeof(u32), stream)
        carry(backend, new.edges[i].ids, old.edges[i].ids, sizes[i].edges * sizeof(u64), stream)
    return 0


cdef int require_room(Call call, Plan plan, Seeds seeds, list kept, str owner) except -1:
    """Refuse before taking anything, since taking the workspace alone could spill a table for nothing."""
    cdef size_t nbytes = seeds.result_bytes + plan.result_bytes if plan.finishes else 0
    if not (kept and (<Block>kept[-1]).size >= plan.workspace_bytes):
        nbytes += plan.workspace_bytes
    if nbytes and not call.heap.fits(nbytes):
        call.heap.check_fits(nbytes, owner)
    return 0


cdef bytes run_stretch(
    Call call, GraphView table, Plan plan, Seeds seeds, Workspace space, Workspace previous, vector[Form]& sizes,
    Block out,
):
    """Start from the seeds, or from a batch of these `sizes` in a `previous` workspace. Returns the ledger."""
    cdef Sequence queue = plan.sequences.pop() if plan.sequences else call.backend.sequence()
    call.held.append(queue)
    with nogil:
        clear(queue, space, call.stream)
        if previous is None:
            seeds.plant(queue, space, call.stream)
        else:  # This plan is new, so the clearing has been queued.
            move(call.backend, previous, space, sizes, call.stream)
        run_steps(queue, table, plan, space, False, call.stream)
        if plan.finishes:
            seeds.emit(queue, space, out.address, call.stream)
            emit_all(queue, table, plan, space, out.address + seeds.result_bytes, False, False, call.stream)
    ledger = (<const char*>queue.fetch(space.block.address, space.ledger_bytes, call.stream))[:space.ledger_bytes]
    plan.sequences.append(queue)
    return ledger


def sample(
    Call call not None, GraphView table not None, Plan plan not None, Seeds seeds not None, list kept, str owner
):
    """A finished batch, as `fields` gives it. `kept` may hold a workspace; `owner` is the result's."""
    cdef Workspace space = None, previous
    cdef Block out = None
    cdef bytes ledger
    cdef const BatchStatus* status
    cdef const u64* cells
    cdef vector[Form] sizes
    cdef size_t i, hops = plan.recipe.options.hops
    patience, so_far = COUNT_FIRST_ABOVE, None

    while True:  # Once, and once more for each step that is counted first.
        try:
            require_room(call, plan, seeds, kept, owner)
        except OutOfMemoryError:
            if not patience:
                raise
            patience = 0  # The worst case does not fit, but the real batch may: count every step first.
            stretch = first_stretch(plan.recipe, seeds.seeding, 0) if space is None else next_stretch(*so_far, 0)
            plan = Plan(plan.recipe, stretch)
            continue
        previous, space = space, lay_out(plan, call.scratch(plan.workspace_bytes, kept))
        if plan.finishes:
            out = call.allocate(seeds.result_bytes + plan.result_bytes, owner)
        ledger = run_stretch(call, table, plan, seeds, space, previous, sizes, out)
        status = <const BatchStatus*><const char*>ledger
        seeds.check(call, status)
        if seeds.settle(call, space, status):  # This can happen only in the first stretch.
            ledger = run_stretch(call, table, plan, seeds, space, None, sizes, out)
            status = <const BatchStatus*><const char*>ledger
        cells = <const u64*>(<size_t>status + <size_t>space.hop.ledger.cells - space.block.address)
        tallies = [cells[plan.cells + i] for i in range(plan.tallies)]
        nodes = [tallies[i * (hops + 1):(i + 1) * (hops + 1)] for i in range(plan.nodes.size())]
        edges = [tallies[len(nodes) * (hops + 1) + i * hops:][:hops] for i in range(plan.edges.size())]
        sizes = plan.forms
        for i in range(sizes.size()):
            sizes[i].nodes = sum(nodes[i]) if i < plan.nodes.size() else 0
            sizes[i].edges = sum(edges[i]) if i < plan.edges.size() else 0
        if plan.finishes:
            found, end = fields(table, out, seeds.result_bytes, sizes, nodes, edges)
            out.shrink(end)
            return *found, seeds.results(out, INDEX_TYPES[sizes[0].index_bytes])
        if previous is not None:
            call.release(previous.block)
        previous = kept = None
        so_far = plan.recipe, plan.stretch, tallies, cells[plan.steps.back().cells.picked]
        plan = Plan(plan.recipe, next_stretch(*so_far, patience))


cdef tuple fields(GraphView table, Block out, size_t offset, vector[Form]& sizes, list node_counts, list edge_counts):
    """Views of what Emit wrote, and the offset at which that ends.

    For each node type: keys, indices, seed_index, counts. For each relation: edge_index, its rows, edge ids, counts.
    """
    cdef Form form
    cdef FormLayout at
    cdef size_t i
    nodes, edges = [], []
    for i in range(sizes.size()):
        form, at = sizes[i], form_layout(sizes[i])
        dtype = INDEX_TYPES[form.index_bytes]
        if i < table.keys.size():
            shape = (form.nodes,)
            trees = view(out, offset + at.trees, shape, dtype) if form.trees else None
            keys = view(out, offset, shape, table.key_dtypes[i])
            nodes.append((keys, view(out, offset + at.indices, shape, dtype), trees, node_counts[i]))
        if i < table.relations.size():
            shape = (form.edges,)
            edges.append((
                view(out, offset + at.edge_index, (2, form.edges), dtype),
                view(out, offset + at.edge_index, shape, dtype),
                view(out, offset + at.edge_index + form.edges * form.index_bytes, shape, dtype),
                view(out, offset + at.ids, shape, INT64) if form.ids else None,
                edge_counts[i],
            ))
        offset += at.end
    return (nodes, edges), offset


# The fixed-shape form. Its one block starts with the result, and the workspace follows.

def fixed_fields(GraphView table not None, Plan plan not None, Block block not None):
    """As `fields`, with the counts as arrays on the device; and the status."""
    cdef Workspace space = lay_out(plan, block, plan.result_bytes)
    cdef size_t tallies = <size_t>space.hop.ledger.tallies - block.address
    options, hops = plan.recipe.options, plan.recipe.options.hops
    nodes = [view(block, tallies + 8 * options.node_tally(i), (hops + 1,), INT64) for i in range(plan.nodes.size())]
    edges = [view(block, tallies + 8 * options.edge_tally(i), (hops,), INT64) for i in range(plan.edges.size())]
    status = view(block, <size_t>&space.hop.ledger.status.outcome - block.address, (1,), INT64)
    return *fields(table, block, 0, plan.forms, nodes, edges)[0], status


def sample_into(Call call not None, GraphView table not None, Plan plan not None, Seeds seeds not None, Block block):
    cdef Workspace space = lay_out(plan, block, plan.result_bytes)
    call.writes(block)
    with nogil:
        clear(call.backend, space, call.stream)
        seeds.plant(call.backend, space, call.stream)
        run_steps(call.backend, table, plan, space, True, call.stream)
        emit_all(call.backend, table, plan, space, block.address, True, seeds.strict, call.stream)


def fixed_faults(Plan plan not None, Block block not None, stream):
    """The first unknown seed and the first NaN time, as (node type, place); and the tally that overflowed."""
    words = view(block, plan.result_bytes, (sizeof(BatchStatus),), np.dtype(np.uint8))
    cdef bytes copy = words.numpy(stream=stream).tobytes()
    cdef const BatchStatus* status = <const BatchStatus*><const char*>copy
    faults = status.refused, status.bad_time
    items = [None if item == kNoFault else divmod(item, <u64>1 << kInputShift) for item in faults]
    return *items, None if status.overflow == kNoFault else status.overflow
