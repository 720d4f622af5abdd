"""A planned stretch as C values, and the layout of the workspace that it runs in."""

cimport cython
from libc.string cimport memset

from edgepack.backend._native cimport Row
from edgepack.memory.allocator._carve cimport carve, tiles
from edgepack.memory.allocator._poison cimport unpoison
from edgepack.sampling._ops cimport BatchStatus, Choices, Pick, form_layout, kNarrowFanout


@cython.final
cdef class Plan:
    """Threads share it. Only `sequences` changes."""

    def __init__(self, recipe, stretch):
        cdef Step c
        options, room = recipe.options, stretch.room
        self.recipe, self.stretch, self.finishes = recipe, stretch, stretch.following is None
        self.weighted, self.disjoint, self.temporal = options.weighted, options.disjoint, options.temporal
        self.cells, self.tallies, self.num_nodes = options.cells, options.tallies, options.num_nodes
        self.node_cells, self.edge_cells = recipe.node_cells, recipe.edge_cells
        self.seeds, self.links, self.k = room.seeding
        self.nodes, self.bidders, self.edges = room.nodes, room.bidders, room.edges
        self.centers, self.step_edges = room.centers, room.step_edges

        bounds = stretch.bounds if self.finishes else (*stretch.bounds, (stretch.following, 0))
        for step, (centers, edges) in zip(recipe.steps[stretch.start:], bounds):
            relation = options.relations[step.relation]
            c.cells, c.hop, c.relation, c.draws, c.filter = step.cells, step.hop, step.relation, step.draws, step.filter
            c.rows, c.targets, c.time_kind = relation.rows, relation.targets, relation.time_kind
            c.replace, c.may_collide, c.plain, c.last = step.replace, step.may_collide, step.plain, step.last
            c.centers, c.edges = centers, edges
            self.steps.push_back(c)
            self.chooses |= not c.plain
            if c.may_collide and (self.weighted or c.draws > kNarrowFanout):
                self.spare_words = 3 if self.weighted else 2

        self.sequences = []
        self.emit_relabels = self.finishes and not self.steps.empty() and c.relation == c.targets

        for i in range(max(len(room.nodes), len(room.edges))):
            has_nodes, has_edges = i < len(room.nodes), i < len(room.edges)
            self.forms.push_back(Form(
                room.nodes[i] if has_nodes else 0,
                room.edges[i] if has_edges else 0,
                options.index_bytes,
                has_nodes and self.disjoint,
                has_edges and options.relations[i].edge_ids,
            ))
            self.result_bytes += form_layout(self.forms.back()).end
        self.workspace_bytes = lay_out(self, None).nbytes


@cython.final
cdef class Workspace:
    pass


cdef inline u32* words(size_t* cursor, u64 count) noexcept:
    return <u32*>carve(cursor, count * sizeof(u32))


cdef inline u64* wide_words(size_t* cursor, u64 count) noexcept:
    return <u64*>carve(cursor, count * sizeof(u64))


cdef Workspace lay_out(Plan plan, Block block, size_t offset=0):
    """With no block, only the sizes mean anything."""
    cdef Workspace space = Workspace.__new__(Workspace)
    cdef Hop* hop = &space.hop
    cdef size_t start = 0 if block is None else block.address + offset, cursor = start, i
    cdef u64 seeds = 0, slots
    cdef bint hashed = False
    memset(hop, 0, sizeof(Hop))
    space.block = block
    space.nodes.resize(plan.nodes.size())
    space.edges.resize(plan.edges.size())

    hop.ledger.status = <BatchStatus*>carve(&cursor, sizeof(BatchStatus))
    hop.ledger.cells = wide_words(&cursor, plan.cells + plan.tallies)
    hop.ledger.tallies = hop.ledger.cells + plan.cells
    space.ledger_bytes = cursor - start

    for i in range(plan.nodes.size()):
        space.nodes[i].strangers = wide_words(&cursor, plan.seeds[i])
        seeds += plan.seeds[i]
    if plan.temporal:
        hop.seed_times = space.seed_times = <Time*>carve(&cursor, seeds * sizeof(Time))
    hop.links.pairs.slots = 2 * plan.links + 1
    hop.links.pairs.words = wide_words(&cursor, hop.links.pairs.slots)
    if not plan.links:
        seeds = 0
    space.ends, space.end_slots = words(&cursor, seeds), words(&cursor, seeds)
    space.end_positions = words(&cursor, seeds)
    hop.links.ends, hop.links.count, hop.links.k = space.ends, plan.links, plan.k
    space.end_ranks.within, space.end_ranks.tiles = words(&cursor, seeds), words(&cursor, tiles(seeds))
    space.lasting_bytes = cursor - start

    for i in range(plan.nodes.size()):
        # Whichever map is smaller: a word for every node of the type, or two for each slot at a load of 2/3.
        slots = min(plan.bidders[i] + plan.bidders[i] // 2 + 1, <u64>0xffffffff)
        if plan.disjoint or 2 * slots < plan.num_nodes[i]:
            space.nodes[i].positions.slots, hashed = slots, True
            space.nodes[i].positions.words = words(&cursor, 2 * slots)
        else:
            space.nodes[i].positions.words = words(&cursor, plan.num_nodes[i])
    space.cleared_bytes = cursor - start
    unpoison(start, space.cleared_bytes)  # These parts are cleared and copied as one.

    for i in range(plan.nodes.size()):
        space.nodes[i].indices = words(&cursor, plan.nodes[i])
        if plan.disjoint:
            space.nodes[i].trees = words(&cursor, plan.nodes[i])
    for i in range(plan.edges.size()):
        space.edges[i].neighbor, space.edges[i].center = words(&cursor, plan.edges[i]), words(&cursor, plan.edges[i])
        if plan.forms[i].ids:
            space.edges[i].ids = wide_words(&cursor, plan.edges[i])

    hop.rows = <Row*>carve(&cursor, plan.centers * sizeof(Row))
    hop.offsets.within, hop.offsets.tiles = wide_words(&cursor, plan.centers), wide_words(&cursor, tiles(plan.centers))
    hop.drawn = words(&cursor, plan.step_edges)
    hop.slots = words(&cursor, plan.step_edges) if hashed else hop.drawn
    hop.ranks.within, hop.ranks.tiles = words(&cursor, plan.step_edges), words(&cursor, tiles(plan.step_edges))
    hop.spare = wide_words(&cursor, plan.spare_words * plan.step_edges)
    if plan.chooses:
        hop.choices = <Choices*>carve(&cursor, plan.centers * sizeof(Choices))
        hop.picks = <Pick*>carve(&cursor, plan.step_edges * sizeof(Pick))
    if block is not None:
        hop.offsets.ticket = hop.ranks.ticket = space.end_ranks.ticket = &hop.ledger.status.ticket
    space.nbytes = cursor - start
    return space
