"""The launch sequence that counts each node's edges, at either end and in every relation."""

from edgepack.backend._native cimport Arena, Row, Status, u32, u64
from edgepack.memory.arrays._array cimport Array
from edgepack.memory.arrays._call cimport Call
from edgepack.table._feature_ops cimport AddNeighborDegrees, AddRowDegrees, ClearDegrees, DegreeCount
from edgepack.table._view cimport GraphView

import numpy as np

cdef u32 WINDOW = 2**15  # This many rows are counted at a time, which bounds the scratch.


cdef size_t lay_out(DegreeCount* op, Arena arena) noexcept:
    op.status = arena.take[Status](1)
    op.rows = arena.take[Row](WINDOW)
    op.offsets = arena.take_prefix[u64](WINDOW, &op.status.ticket)
    return arena.nbytes()


def degrees(Call call not None, GraphView table not None, int node_type):
    cdef u32 size = table.keys[node_type].size
    cdef Array out = call.result(size, np.dtype(np.uint32))
    cdef DegreeCount op
    cdef u64 edges
    lay_out(&op, Arena(call.scratch(lay_out(&op, Arena())).address))
    op.counts, op.count = <u32*>out.address, size
    with nogil:
        call.backend.fill_ones(<size_t>op.status, sizeof(Status), call.stream)
        call.queue.launch_as[ClearDegrees](op, size)
    for number, relation in enumerate(table.header.relations):
        op.lists, op.of_rows, edges = table.relations[number].lists, relation.rows == node_type, relation.num_edges
        rows = table.relations[number].keys.size if node_type in (relation.rows, relation.targets) else 0
        for start in range(0, rows, WINDOW):
            op.start, op.count = start, min(rows - start, WINDOW)
            with nogil:
                call.queue.launch_as[AddRowDegrees](op, op.count)
            if relation.targets == node_type:
                with nogil:
                    call.queue.launch_as[AddNeighborDegrees](op, edges)
    with nogil:
        call.backend.wait(call.stream)
    return out
