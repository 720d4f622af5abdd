"""The launch sequence of a batch. cuda/ops/hop.h lists its steps."""

cimport cython
from libc.string cimport memset
from libcpp.vector cimport vector

from edgepack.backend._base cimport Backend
from edgepack.backend._native cimport (
    BatchLayout,
    Emit,
    Ends,
    Hop,
    Op,
    Row,
    Status,
    batch_layout,
    kNarrowFanout,
    u32,
    u64,
)
from edgepack.memory._array cimport view
from edgepack.memory._call cimport Call
from edgepack.memory._carve cimport carve, tiles
from edgepack.memory._heap cimport Block, aligned
from edgepack.memory._inputs cimport Vector
from edgepack.table._view cimport GraphView

import numpy as np

from edgepack.sampling._plan import Extent, first_stretch, stretch

cdef dict INDEX_TYPES = {4: np.dtype(np.int32), 8: np.dtype(np.int64)}


cdef struct Step:
    u32 draws
    bint replace
    bint may_collide
    u64 centers
    u64 edges


cdef inline bint proposes(Step step) noexcept nogil:
    return step.may_collide and step.draws > kNarrowFanout


@cython.final
cdef class Plan:
    """A Stretch as C values, and the workspace that it needs."""

    cdef vector[Step] steps
    cdef bint finishes
    cdef Step following  # Unless it finishes.
    cdef Ends end
    cdef size_t hops, num_nodes

    def __init__(self, recipe, planned):
        steps, end, following = planned
        for step in steps:
            self.steps.push_back(Step(step[0], step[1], step[2], step[3], step[4]))
        self.finishes = following is None
        if not self.finishes:
            self.following = Step(following[0], following[1], False, following[3], 0)
        self.end = Ends(end[0], end[1])
        self.hops, self.num_nodes = len(recipe.fanouts), recipe.num_nodes

    cdef size_t lay_out(self, Hop* hop, size_t cursor) noexcept:
        """All before `nodes` starts as ones; all before `positions` is what the host reads back."""
        cdef u64 centers = self.following.centers, edges = 0, proposals = 0
        for step in self.steps:
            centers, edges = max(centers, step.centers), max(edges, step.edges)
            proposals = max(proposals, step.edges if proposes(step) else 0)
        # Whichever map is smaller: a word for every node of the table, or two for each slot at a load of 2/3.
        cdef u64 slots = self.end.nodes + self.end.nodes // 2 + 1
        cdef bint direct = self.num_nodes <= 2 * slots

        hop.status = <Status*>carve(&cursor, sizeof(Status))
        hop.ends = <Ends*>carve(&cursor, (self.hops + 2) * sizeof(Ends))
        hop.positions.slots = 0 if direct else slots
        hop.positions.words = <u32*>carve(&cursor, (self.num_nodes if direct else 2 * slots) * sizeof(u32))
        hop.nodes = <u32*>carve(&cursor, self.end.nodes * sizeof(u32))
        hop.neighbor = <u32*>carve(&cursor, self.end.edges * sizeof(u32))
        hop.center = <u32*>carve(&cursor, self.end.edges * sizeof(u32))
        hop.rows = <Row*>carve(&cursor, centers * sizeof(Row))
        hop.offsets.within = <u64*>carve(&cursor, centers * sizeof(u64))
        hop.offsets.tiles = <u64*>carve(&cursor, tiles(centers) * sizeof(u64))
        hop.drawn = <u32*>carve(&cursor, edges * sizeof(u32))
        hop.slots = hop.drawn if direct else <u32*>carve(&cursor, edges * sizeof(u32))
        hop.ranks.within = <u32*>carve(&cursor, edges * sizeof(u32))
        hop.ranks.tiles = <u32*>carve(&cursor, tiles(edges) * sizeof(u32))
        hop.proposals = <u32*>carve(&cursor, proposals * 4 * sizeof(u32))
        hop.offsets.ticket = hop.ranks.ticket = &hop.status.ticket
        return cursor

    cdef size_t workspace(self) noexcept:
        cdef Hop unused
        return self.lay_out(&unused, 0)


def workspace_bytes(recipe, planned):
    return Plan(recipe, planned).workspace()


def batch_bytes(recipe, planned):
    return aligned(max(batch_layout(Plan(recipe, planned).end, recipe.index_bytes).end, <u64>1))


cdef inline size_t between(const void* start, const void* stop) noexcept nogil:
    return <size_t>stop - <size_t>start


cdef int count(Backend backend, Hop* hop, Step step, size_t stream) except -1 nogil:
    hop.fanout, hop.replace = step.draws, step.replace
    return backend.launch(Op.Count, hop, step.centers, stream)


cdef int run_stretch(Backend backend, Plan plan, Hop* hop, Emit* emit, size_t stream) except -1 nogil:
    cdef Step step
    for step in plan.steps:
        hop.last = hop.hop + 1 == plan.hops
        count(backend, hop, step, stream)
        if step.edges and step.draws <= kNarrowFanout:
            backend.launch(Op.DrawNarrow, hop, (step.centers // (kNarrowFanout // step.draws) + 1) * 32, stream)
        elif step.edges:
            if proposes(step):
                backend.fill_ones(<size_t>hop.proposals, step.edges * 4 * sizeof(u32), stream)
                backend.launch(Op.Propose, hop, step.edges, stream)
            backend.launch(Op.DrawWide, hop, step.edges, stream)
        backend.launch(Op.Rank, hop, step.edges, stream)
        backend.launch(Op.Relabel, hop, step.edges, stream)
        hop.hop += 1
    if not plan.finishes:
        return count(backend, hop, plan.following, stream)
    emit.batch = hop[0]
    return backend.launch(Op.Emit, emit, max(plan.end.nodes, plan.end.edges), stream)


cdef int move(Backend backend, const Hop* old, const Hop* hop, Ends size, size_t stream) except -1 nogil:
    """Carry the batch so far into a cleared workspace."""
    backend.copy(<size_t>hop.status, <size_t>old.status, between(old.status, old.positions.words), stream)
    if size.nodes:
        backend.copy(<size_t>hop.nodes, <size_t>old.nodes, size.nodes * sizeof(u32), stream)
    if size.edges:
        backend.copy(<size_t>hop.neighbor, <size_t>old.neighbor, size.edges * sizeof(u32), stream)
        backend.copy(<size_t>hop.center, <size_t>old.center, size.edges * sizeof(u32), stream)
    return backend.launch(Op.Replant, hop, size.nodes, stream)


def sample(
    Call call not None, GraphView table not None, recipe, seeds, u64 state, bint strict, list kept, str owner
):
    """The fields of a Batch, up to its random seed. `kept` may hold a workspace; `owner` is the result's."""
    cdef Backend backend = call.backend
    cdef Vector ids = call.read(seeds, "seeds")
    cdef Plan plan = Plan(recipe, first_stretch(recipe, ids.ids.size))
    cdef Block workspace = None, previous, out = None
    cdef Hop hop, old
    cdef Emit emit
    cdef Ends so_far
    cdef const Status* status
    cdef const Ends* ends

    memset(&hop, 0, sizeof(hop))
    hop.graph, hop.seeds, hop.random.state, hop.revisit = table.relations[0], call.stage(ids), state, recipe.revisit
    emit.index_bytes = recipe.index_bytes
    while True:  # Once, and once more for each hop that is counted first.
        previous, old = workspace, hop
        workspace = call.scratch(plan.workspace(), kept if previous is None else None)
        plan.lay_out(&hop, workspace.address)
        if plan.finishes:
            out = call.allocate(batch_layout(plan.end, emit.index_bytes).end, owner)
            emit.out = <char*>out.address
        with nogil:
            backend.fill_ones(<size_t>hop.status, between(hop.status, hop.nodes), call.stream)
            if previous is None:
                backend.launch(Op.Plant, &hop, hop.seeds.size + 1, call.stream)
            else:
                move(backend, &old, &hop, so_far, call.stream)
            run_stretch(backend, plan, &hop, &emit, call.stream)

        status = <const Status*>call.fetch(<size_t>hop.status, between(hop.status, hop.positions.words))
        ends = <const Ends*>(<const char*>status + between(hop.status, hop.ends))
        so_far = ends[hop.hop + 1]
        if strict and status.refused < hop.seeds.size:
            raise call.unknown_key(ids, "seeds", status.refused)
        if plan.finishes:
            return fields(out, table, ends, plan.hops, emit.index_bytes)
        if previous is not None:
            call.release(previous)
        extent = Extent(so_far.nodes, so_far.edges, so_far.nodes - (0 if hop.revisit else ends[hop.hop].nodes))
        plan = Plan(recipe, stretch(recipe, hop.seeds.size, hop.hop, extent, ends[hop.hop + 2].edges - so_far.edges))


cdef tuple fields(Block out, GraphView table, const Ends* ends, size_t hops, u32 index_bytes):
    cdef Ends size = ends[hops + 1]
    cdef BatchLayout layout = batch_layout(size, index_bytes)
    cdef size_t i
    out.shrink(layout.end)
    dtype = INDEX_TYPES[index_bytes]
    return (
        view(out, 0, (size.nodes,), table.key_dtypes[0]),
        view(out, layout.indices, (size.nodes,), dtype),
        view(out, layout.edge_index, (2, size.edges), dtype),
        view(out, layout.edge_index, (size.edges,), dtype),
        view(out, layout.edge_index + size.edges * index_bytes, (size.edges,), dtype),
        [ends[i + 1].nodes - ends[i].nodes for i in range(hops + 1)],
        [ends[i + 2].edges - ends[i + 1].edges for i in range(hops)],
    )
