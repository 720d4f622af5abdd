"""The launch sequence that counts each node's edges, at either end and in every relation."""

from edgepack.backend._native cimport Row, Status, u32, u64
from edgepack.memory.allocator._carve cimport carve, tiles
from edgepack.memory.arrays._array cimport Array, view
from edgepack.memory.arrays._call cimport Call
from edgepack.table._feature_ops cimport CLEAR_TALLY, TALLY_NEIGHBORS, TALLY_ROWS, Tally
from edgepack.table._view cimport GraphView

import numpy as np

cdef u32 WINDOW = 2**15  # Rows at a time, which bounds the scratch.


cdef size_t lay_out(Tally* op, size_t cursor) noexcept:
    op.status = <Status*>carve(&cursor, sizeof(Status))
    op.rows = <Row*>carve(&cursor, WINDOW * sizeof(Row))
    op.offsets.within = <u64*>carve(&cursor, WINDOW * sizeof(u64))
    op.offsets.tiles = <u64*>carve(&cursor, tiles(WINDOW) * sizeof(u64))
    return cursor


def degrees(Call call not None, GraphView table not None, int node_type):
    cdef u32 size = table.keys[node_type].size
    cdef Array out = view(call.allocate(size * sizeof(u32), call.owner), 0, (size,), np.dtype(np.uint32))
    cdef Tally op
    cdef u64 edges
    lay_out(&op, call.scratch(lay_out(&op, 0)).address)
    op.counts, op.count, op.offsets.ticket = <u32*>out.address, size, &op.status.ticket
    with nogil:
        call.backend.fill_ones(<size_t>op.status, sizeof(Status), call.stream)
        call.backend.launch(CLEAR_TALLY, &op, size, call.stream)
    for number, relation in enumerate(table.header.relations):
        op.lists, op.of_rows, edges = table.relations[number].lists, relation.rows == node_type, relation.num_edges
        rows = table.relations[number].keys.size if node_type in (relation.rows, relation.targets) else 0
        for start in range(0, rows, WINDOW):
            op.start, op.count = start, min(rows - start, WINDOW)
            with nogil:
                call.backend.launch(TALLY_ROWS, &op, op.count, call.stream)
            if relation.targets == node_type:
                with nogil:
                    call.backend.launch(TALLY_NEIGHBORS, &op, edges, call.stream)
    with nogil:
        call.backend.wait(call.stream)
    return out
