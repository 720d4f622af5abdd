"""A batch in fixed buffers. Their one block starts with the result, and the workspace follows."""

from edgepack.backend._native cimport Arena, Queue, u64
from edgepack.memory.allocator._heap cimport Block
from edgepack.memory.arrays._array cimport view
from edgepack.memory.arrays._call cimport Call
from edgepack.sampling._compiled cimport Plan
from edgepack.sampling._native cimport Batch, BatchStatus, Relations, kInputShift, kNoFault, kNone
from edgepack.sampling._results cimport add_fields
from edgepack.sampling._seeds cimport Seeds
from edgepack.table._view cimport GraphView

import numpy as np

from edgepack.sampling._fields import BatchFields, Faults, Overflow, SeedFault

cdef object INT64 = np.dtype(np.int64)


cdef Arena lay_out(Batch& batch, Plan plan, Block block) except *:
    """Returns the scratch. Every plan for one block has the status and the sums of the hops in the same place."""
    cdef Arena workspace = Arena(block.address + plan.result_bytes, block.heap.backend.on_host)
    if plan.result_bytes + plan.workspace_bytes > block.size:
        raise RuntimeError("a plan needs more memory than its buffers have")
    batch.lay_out(workspace, plan.compiled.native, plan.native_seeds, plan.native.capacity)
    return workspace


cdef list matrix_rows(Block block, u64* matrix, size_t rows, size_t columns):
    return [view(block, <size_t>(matrix + row * columns) - block.address, (columns,), INT64) for row in range(rows)]


def arrays(GraphView table not None, Plan plan not None, Block block not None):
    """The fields of the buffers, and their status."""
    cdef Batch batch
    cdef size_t hops = plan.compiled.native.hops
    lay_out(batch, plan, block)
    nodes_per_hop = matrix_rows(block, batch.counters.nodes_per_hop, plan.native.nodes.size(), hops + 1)
    edges_per_hop = matrix_rows(block, batch.counters.edges_per_hop, plan.native.edges.size(), hops)
    fields = BatchFields([], [])
    add_fields(
        fields, table, plan.compiled.native, block, 0, plan.native.nodes, plan.native.edges, nodes_per_hop,
        edges_per_hop,
    )
    return fields, view(block, <size_t>&batch.counters.status.outcome - block.address, (1,), INT64)


def launch(
    Call call not None, GraphView table not None, Plan plan not None, Seeds seeds not None, Block block,
    Block of_seeds=None,
):
    """Queue the batch, and do not wait for it. What the seeds add to the result goes into `of_seeds`."""
    cdef Batch batch
    cdef Arena scratch = lay_out(batch, plan, block)
    cdef Queue queue = call.queue
    cdef char* seeds_out = NULL
    call.writes(block)
    if of_seeds is not None:
        call.writes(of_seeds)
        seeds_out = <char*>of_seeds.address
    with nogil:
        batch.start(queue, seeds.random)
        seeds.insert(queue, batch)
        batch.launch(queue, scratch, plan.native, Relations(table.relations.data(), table.weight_values.data()))
        seeds.emit(queue, batch, seeds_out)
        batch.emit(queue, plan.native, table.keys.data(), <char*>block.address, seeds.strict)


cdef object seed_fault(u64 item):
    return None if item == kNoFault else SeedFault(item >> kInputShift, item % (<u64>1 << kInputShift))


def faults(Plan plan not None, Block block not None, stream):
    """Wait for the stream, and read what the last batch left in its status."""
    words = view(block, plan.result_bytes, (sizeof(BatchStatus),), np.dtype(np.uint8))
    cdef bytes copy = words.numpy(stream=stream).tobytes()
    cdef const BatchStatus* status = <const BatchStatus*><const char*>copy
    hop, node_type, relation = [
        None if number == kNone else number
        for number in (status.overflow.hop, status.overflow.node_type, status.overflow.relation)
    ]
    overflow = None if hop is None else Overflow(hop, node_type, relation)
    exhausted = None if status.exhausted == kNoFault else status.exhausted
    return Faults(seed_fault(status.refused), seed_fault(status.bad_time), exhausted, overflow)
