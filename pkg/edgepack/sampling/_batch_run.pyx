"""Takes the memory of one batch, and launches the segments that `_draw.py` plans."""

from libcpp.vector cimport vector

from edgepack.backend._base cimport Sequence
from edgepack.backend._native cimport Arena, Queue, u64
from edgepack.memory.allocator._heap cimport Block
from edgepack.memory.arrays._call cimport Call
from edgepack.sampling._compiled cimport Plan
from edgepack.sampling._native cimport BatchStatus, Relations, StepCounts
from edgepack.sampling._results cimport add_fields
from edgepack.sampling._seeds cimport Seeds
from edgepack.table._view cimport GraphView

from edgepack.sampling import _plan
from edgepack.sampling._fields import BatchFields


cdef list read_sums(const u64* sums, size_t rows, size_t columns, vector[u64]& totals):
    """A list for each row of a matrix. The sum of each goes into `totals`."""
    cdef size_t row, column
    totals.assign(rows, 0)
    for row in range(rows):
        for column in range(columns):
            totals[row] += sums[row * columns + column]
    return [[sums[row * columns + column] for column in range(columns)] for row in range(rows)]


cdef class BatchRun:
    """The first segment takes one block, or borrows the one in `kept`. That block has the counters, and lasts.

    Each later segment takes its own scratch, and new arrays if its capacity is not that of the segment before it.
    The result is counted under `owner`.
    """

    def __init__(self, Call call not None, GraphView table not None, Seeds seeds not None, list kept, str owner):
        self.call, self.table, self.seeds, self.kept, self.owner = call, table, seeds, kept, owner

    def close(self):
        self.moved_arrays = self.out = self.seeds = None

    def check_fits(self, Plan plan not None):
        """Refuse before taking anything, since taking the workspace alone could spill a table for nothing."""
        cdef size_t nbytes = self.seeds.result_bytes + plan.result_bytes if plan.finishes else 0
        if self.capacity is not None:
            nbytes += plan.footprint.scratch + (plan.footprint.arrays if self.moves_for(plan) else 0)
        elif not (self.kept and (<Block>self.kept[-1]).size >= plan.workspace_bytes):
            nbytes += plan.workspace_bytes
        if nbytes and not self.call.heap.fits(nbytes):
            self.call.heap.check_fits(nbytes, self.owner)

    def count(self, Plan plan not None):
        """Run a segment that ends by counting a hop. Returns the counts of its steps, and then of that hop's."""
        self.run(plan)
        cdef const StepCounts* steps = self.batch.counters.steps + plan.native.first_step
        steps = <const StepCounts*>self.on_host(steps)
        return [
            _plan.StepCounts(step.centers, step.picks, step.edges_end, step.nodes_end)
            for step in steps[:plan.native.bounds.size() + plan.native.counted_centers.size()]
        ]

    def finish(self, Plan plan not None):
        """Run the last segment. The result was taken for its bound, and gives back what it did not need."""
        cdef vector[u64] nodes, edges
        self.run(plan)
        cdef size_t hops = self.compiled.native.hops
        cdef const u64* node_sums = <const u64*>self.on_host(self.batch.counters.nodes_per_hop)
        cdef const u64* edge_sums = <const u64*>self.on_host(self.batch.counters.edges_per_hop)
        nodes_per_hop = read_sums(node_sums, plan.native.nodes.size(), hops + 1, nodes)
        edges_per_hop = read_sums(edge_sums, plan.native.edges.size(), hops, edges)
        fields = tuple.__new__(BatchFields, ([], [], self.seeds.link_fields(self.out)))
        cdef size_t end = add_fields(
            fields, self.table, self.compiled.native, self.out, self.seeds.result_bytes, nodes, edges, nodes_per_hop,
            edges_per_hop,
        )
        self.out.shrink(end)
        return fields

    cdef bint moves_for(self, Plan plan) except -1:
        return plan.segment.capacity is not self.capacity

    cdef const char* on_host(self, const void* counter) noexcept:
        return <const char*>self.fetched + (<size_t>counter - self.fetched_from)

    cdef Arena arena(self, size_t address) noexcept:
        return Arena(address, self.call.backend.on_host)

    cdef int run(self, Plan plan) except -1:
        if self.capacity is None:
            self.run_first(plan)
        else:
            self.run_later(plan)
        self.capacity = plan.segment.capacity
        return 0

    cdef int run_first(self, Plan plan) except -1:
        cdef Arena workspace = self.arena(self.call.scratch(plan.workspace_bytes, self.kept).address)
        self.compiled = plan.compiled
        self.batch.lay_out(workspace, self.compiled.native, plan.native_seeds, plan.native.capacity)
        self.take_result(plan)
        self.launch(plan, True, 0, workspace.mark())
        cdef const BatchStatus* status = <const BatchStatus*>self.on_host(self.batch.counters.status)
        self.seeds.check(self.call, status)
        if self.seeds.find_missing(self.call, self.batch, status):
            self.launch(plan, True, 0, workspace.mark())
        return 0

    cdef int run_later(self, Plan plan) except -1:
        cdef Block arrays = self.call.scratch(plan.footprint.arrays) if self.moves_for(plan) else None
        cdef Block scratch = self.call.scratch(plan.footprint.scratch)
        self.take_result(plan)
        self.launch(plan, False, 0 if arrays is None else arrays.address, scratch.address)
        self.call.release(scratch)
        if arrays is not None:
            self.call.release(self.moved_arrays)
            self.moved_arrays = arrays
        return 0

    cdef int take_result(self, Plan plan) except -1:
        if plan.finishes:
            self.out = self.call.allocate(self.seeds.result_bytes + plan.result_bytes, self.owner)
        return 0

    cdef int launch(self, Plan plan, bint is_first, size_t new_arrays, size_t scratch_address) except -1:
        """Queue the segment, wait for it, and fetch the counters that the host needs next."""
        cdef Call call = self.call
        cdef Sequence sequence = plan.idle_sequences.pop() if plan.idle_sequences else call.backend.sequence()
        cdef Queue queue = sequence.queue(call.stream)
        cdef Arena arrays = self.arena(new_arrays), scratch = self.arena(scratch_address)
        cdef char* out = <char*>self.out.address if plan.finishes else NULL
        cdef Relations relations = Relations(self.table.relations.data(), self.table.weight_values.data())
        call.held.append(sequence)
        with nogil:
            if is_first:
                self.batch.start(queue, self.seeds.random)
                self.seeds.insert(queue, self.batch)
            elif new_arrays:
                self.batch.move(queue, arrays, plan.native.capacity)
            self.batch.launch(queue, scratch, plan.native, relations)
            if plan.finishes:
                self.seeds.emit(queue, self.batch, out)
                self.batch.emit(queue, plan.native, self.table.keys.data(), out + self.seeds.result_bytes, False)

        cdef StepCounts* steps = self.batch.counters.steps + plan.native.first_step
        cdef size_t begin = <size_t>self.batch.counters.status if is_first or plan.finishes else <size_t>steps
        cdef size_t end = <size_t>self.batch.counters.part_offsets
        if not plan.finishes:
            end = <size_t>(steps + plan.native.bounds.size() + plan.native.counted_centers.size())
        self.fetched = (<const char*>sequence.fetch(begin, end - begin, call.stream))[:end - begin]
        self.fetched_from = begin
        plan.idle_sequences.append(sequence)
        if not is_first:
            call.release(sequence)
        return 0
