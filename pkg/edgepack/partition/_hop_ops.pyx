"""The launch sequences of a hop on a partitioned graph: the asking rank's, and the owner's."""

cimport cython
from libcpp.vector cimport vector

from edgepack.backend._native cimport Arena, Queue, u32, u64
from edgepack.memory.arrays._array cimport Array
from edgepack.memory.arrays._call cimport Call
from edgepack.partition._messages cimport new_bytes
from edgepack.sampling._batch_run cimport BatchRun
from edgepack.sampling._compiled cimport CompiledRecipe, Plan
from edgepack.sampling._native cimport Bounds, Frontier, Recipe, Relations, Replies, Reply, StepCounts, Time
from edgepack.table._view cimport GraphView

import numpy as np

from edgepack.sampling._plan import COUNT_FIRST_ABOVE, check_items


cdef extern from "partition/serve.h" namespace "edgepack" nogil:
    u32 center_words(bint temporal)

    struct ListCenters:
        Frontier centers
        const Time* seed_times
        u32* requests

    struct ReplyColumns:
        u32 id_bytes
        bint has_times, has_weights

    Reply reply_at "edgepack::Reply::at"(u64 address, u32 centers, u32 edges, ReplyColumns columns)

    struct DrawnEdges:
        pass

    struct WriteReply:
        DrawnEdges drawn
        Reply reply

    struct RequestedDraw:
        u32 step
        u64 random_state
        const u32* requests
        Bounds bounds
        ReplyColumns columns
        DrawnEdges drawn

    cppclass HopServer:
        vector[RequestedDraw] draws
        StepCounts* counts

        int launch(Queue& queue, Arena& arena, const Recipe& recipe, Relations stored, bint only_counts) except -1


def request_bytes(bint temporal):
    return sizeof(u32) * center_words(temporal)


cdef ReplyColumns columns_of(step) except *:
    return ReplyColumns(step.id_bytes, step.has_times, step.has_weights)


@cython.final
cdef class RemoteRun(BatchRun):
    """A batch whose edges other ranks draw. `draw_hop(run, first_step, centers)` has them do so, for each hop.

    It is given the number of centres of each of the hop's steps, and returns the number of edges.
    """

    cdef object draw_hop
    cdef object received  # What the steps that run next read.

    def __init__(self, call, table, seeds, kept, owner, draw_hop):
        BatchRun.__init__(self, call, table, seeds, kept, owner)
        self.draw_hop = draw_hop

    @property
    def random_state(self):
        return self.seeds.random.state

    def close(self):
        BatchRun.close(self)
        self.received = None

    def count(self, Plan plan not None):
        counts, ran = BatchRun.count(self, plan), plan.native.bounds.size()
        self.call.release(self.received)
        self.received = None
        picks = self.draw_hop(self, plan.native.first_step + ran, [each.centers for each in counts[ran:]])
        return counts[:ran] + [each._replace(picks=count) for each, count in zip(counts[ran:], picks)]

    def list_centers(self, Call call not None, list steps):
        """The requests for the centres of some steps, each of which is given by its number and its count of centres."""
        cdef size_t nbytes = request_bytes(self.compiled.native.temporal)
        cdef Array requests = new_bytes(call, nbytes * sum([count for _, count in steps]))
        cdef ListCenters op
        cdef u64 centers
        op.seed_times, op.requests = self.batch.seeds.times, <u32*>requests.address
        for number, centers in steps:
            op.centers = self.batch.centers_of(number)
            with nogil:
                call.queue.launch(op, centers)
            op.requests += centers * nbytes // sizeof(u32)
        with nogil:
            call.backend.wait(call.stream)
        return requests

    def receive(self, list steps, list kind_sizes, routed, Array inbox not None, edge_counts):
        """Point the hop's steps at their replies. `edge_counts` has a row for each rank, and a column for each step."""
        cdef const long long[:, :] centers = routed.counts, edges = edge_counts
        cdef const long long[:, :] ends = routed.counts.cumsum().reshape(routed.counts.shape)
        cdef size_t ranks = centers.shape[0], address = inbox.address, rank, number, kind, first
        cdef vector[Reply] table = vector[Reply](len(steps) * ranks)
        cdef Reply reply
        for rank in range(ranks):
            for number, step in enumerate(steps):
                kind = step.kind
                reply = reply_at(address, centers[rank, kind], edges[rank, number], columns_of(step))
                reply.first_slot = ends[rank, kind] - centers[rank, kind]
                table[number * ranks + rank] = reply
                address += reply.nbytes

        self.received = inbox, routed
        self.call.held.append(self.received)
        words = np.frombuffer((<const char*>table.data())[:table.size() * sizeof(Reply)], np.uint64)
        cdef const Reply* staged = <const Reply*>self.call.stage(self.call.read(words, "replies")).data
        cdef const u32* buckets = <const u32*>(<Array>routed.buckets).address
        cdef const u32* slots = <const u32*>(<Array>routed.slots).address
        self.batch.replies.clear()
        for number, step in enumerate(steps):
            first = sum(kind_sizes[:step.kind])
            self.batch.replies.push_back(
                Replies(staged + number * ranks, buckets + first, slots + first, centers.shape[1])
            )


cdef size_t measure(HopServer& server, CompiledRecipe compiled, Relations stored, bint only_counts) except? 0:
    cdef Queue nowhere
    cdef Arena arena
    server.launch(nowhere, arena, compiled.native, stored, only_counts)
    return arena.nbytes()


cdef const StepCounts* run_draws(
    Call call, HopServer& server, CompiledRecipe compiled, Relations stored, bint only_counts
) except NULL:
    cdef Arena arena = Arena(call.scratch(measure(server, compiled, stored, only_counts)).address, call.backend.on_host)
    with nogil:
        server.launch(call.queue, arena, compiled.native, stored, only_counts)
    return <const StepCounts*>call.fetch(<size_t>server.counts, server.draws.size() * sizeof(StepCounts))


def serve(
    Call call not None, GraphView table not None, CompiledRecipe compiled not None, list steps, Array inbox not None,
    random_states, center_counts,
):
    """Draw the edges of the centres in `inbox`, of which `center_counts` has the number for each rank and kind.

    Returns the replies, the bytes of each rank's, and the number of edges for each rank and step.
    """
    cdef Relations stored = Relations(table.relations.data(), table.weight_values.data())
    cdef HopServer server
    cdef RequestedDraw draw
    cdef const StepCounts* counts
    cdef size_t i, nbytes = request_bytes(compiled.native.temporal)
    ranks, places, bound, is_loose = len(center_counts), [], 0, False
    sizes, edges = np.zeros(ranks, np.int64), np.zeros((ranks, len(steps)), np.int64)
    starts = (center_counts.cumsum().reshape(center_counts.shape) - center_counts).tolist()
    for rank, centers in enumerate(center_counts.tolist()):
        for number, step in enumerate(steps):
            if centers[step.kind]:
                recipe = compiled.recipe.steps[step.number]
                draw.step, draw.columns, draw.random_state = step.number, columns_of(step), random_states[rank]
                draw.requests = <const u32*>(inbox.address + <size_t>starts[rank][step.kind] * nbytes)
                draw.bounds = Bounds(centers[step.kind], centers[step.kind] * recipe.fanout)
                bound, is_loose = bound + draw.bounds.picks, is_loose or recipe.takes_all
                server.draws.push_back(draw)
                places.append((rank, number))
    if server.draws.empty():
        return new_bytes(call, 0), sizes, edges

    # The replies need room too, and are smaller than the arrays that they are drawn into.
    if is_loose or bound > COUNT_FIRST_ABOVE or not call.heap.has_room(2 * measure(server, compiled, stored, False)):
        for i in range(server.draws.size()):
            server.draws[i].bounds.picks = 0
        counts = run_draws(call, server, compiled, stored, True)
        for i in range(server.draws.size()):
            check_items(counts[i].picks, sizeof(u32))
            server.draws[i].bounds.picks = counts[i].picks
    counts = run_draws(call, server, compiled, stored, False)

    for i, (rank, number) in enumerate(places):
        edges[rank, number] = counts[i].picks
        sizes[rank] += reply_at(0, counts[i].centers, counts[i].picks, server.draws[i].columns).nbytes
    cdef Array outbox = new_bytes(call, sizes.sum())
    cdef size_t address = outbox.address
    cdef WriteReply write
    with nogil:
        for i in range(server.draws.size()):
            write.drawn = server.draws[i].drawn
            write.reply = reply_at(address, counts[i].centers, counts[i].picks, server.draws[i].columns)
            call.queue.launch(write, counts[i].centers + counts[i].picks)
            address += write.reply.nbytes
        call.backend.wait(call.stream)
    return outbox, sizes, edges
