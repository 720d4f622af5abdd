"""The launch sequences that read a range of a relation's rows whole. The caller has checked the numbers."""

from libc.string cimport memset

from edgepack.backend._native cimport Arena, Graph, Prefix, Row, Status, TimeSource, WeightValues, u32, u64
from edgepack.memory.arrays._array cimport Array
from edgepack.memory.arrays._call cimport Call
from edgepack.table._view cimport GraphView

import numpy as np


cdef extern from "ops/edges.h" namespace "edgepack" nogil:
    enum:
        kSignedTime, kUnsignedTime, kFloatTime

    struct EdgeArrays:
        u64* row_keys
        u64* neighbor_keys
        double* weights
        u64* times
        u64* ids
        u32* ranks

    struct EdgeRange:
        Graph graph
        WeightValues weights
        u32 time_kind, first, count
        const u32* chosen
        bint once, by_entry
        Status* stored
        Status* written
        Prefix[u64] stored_offsets, written_offsets
        Row* rows
        u32* degrees
        u32* lower
        u32* neighbors
        EdgeArrays out

    struct CountStoredEdges
    struct CountEdgesOnce
    struct ListNeighborIndices
    struct WriteEdges

    struct WriteInputTimes:
        Graph graph
        u32 time_kind
        const u64* ids
        u64 first, count
        u64* out


cdef object UINT32 = np.dtype(np.uint32)


cdef u32 time_kind(relation):
    return {"uint64": kUnsignedTime, "float64": kFloatTime}.get(relation.time_dtype, kSignedTime)


cdef size_t lay_out(EdgeRange* op, Arena arena) noexcept:
    op.written = op.stored = arena.take[Status](2)
    op.rows = arena.take[Row](op.count)
    op.written_offsets = op.stored_offsets = arena.take_prefix[u64](op.count, &op.stored.ticket)
    if op.once:
        op.written += 1
        op.lower = arena.take[u32](op.count)
        op.written_offsets = arena.take_prefix[u64](op.count, &op.written.ticket)
    return arena.nbytes()


cdef Array count(EdgeRange* op, Call call, GraphView table, int relation, rows, bint once):
    """Fills in `op` for a range or for contiguous uint32 indices, and launches the counting. Returns the degrees."""
    memset(op, 0, sizeof(EdgeRange))
    op.graph, op.weights = table.relations[relation], table.weight_values[relation]
    op.time_kind = time_kind(table.header.relations[relation])
    op.count, op.once = len(rows), once
    if isinstance(rows, range):
        op.first = rows.start
    else:
        op.chosen = <const u32*>call.stage(call.read(rows, "rows")).data
    lay_out(op, Arena(call.scratch(lay_out(op, Arena())).address))
    cdef Array found = call.result(op.count, UINT32)
    op.degrees = <u32*>found.address
    with nogil:
        call.backend.fill_ones(<size_t>op.stored, 2 * sizeof(Status), call.stream)
        call.queue.launch_as[CountStoredEdges](op[0], op.count)
        if once:
            call.queue.launch_as[CountEdgesOnce](op[0], op.count)
    return found


cdef tuple totals(EdgeRange* op, Call call):
    """Waits, and returns how many edges are stored in the rows, and how many will be written."""
    cdef const Status* both = <const Status*>call.fetch(<size_t>op.stored, 2 * sizeof(Status))
    return both[0].total, both[op.written - op.stored].total


cdef void* address(dict arrays, str name):
    return <void*>(<Array>arrays[name]).address if name in arrays else NULL


cdef dict write(EdgeRange* op, Call call, dict dtypes, u64 stored, u64 written):
    cdef dict arrays = {name: call.result(written, np.dtype(dtype)) for name, dtype in dtypes.items()}
    op.out = EdgeArrays(
        <u64*>address(arrays, "row_keys"),
        <u64*>address(arrays, "neighbor_keys"),
        <double*>address(arrays, "weights"),
        <u64*>address(arrays, "times"),
        <u64*>address(arrays, "ids"),
        <u32*>address(arrays, "ranks"),
    )
    cdef WriteInputTimes by_id = WriteInputTimes(op.graph, op.time_kind, op.out.ids, 0, written, op.out.times)
    cdef bint has_arrays = bool(arrays), has_times_by_id = op.graph.times.source == TimeSource.kInput
    if has_times_by_id:
        op.out.times = NULL
    with nogil:
        if has_arrays:
            call.queue.launch_as[WriteEdges](op[0], stored)
        if has_times_by_id:
            call.queue.launch(by_id, written)
        call.backend.wait(call.stream)
    return arrays


def degrees(Call call not None, GraphView table not None, int relation, rows):
    cdef EdgeRange op
    cdef Array found = count(&op, call, table, relation, rows, False)
    with nogil:
        call.backend.wait(call.stream)
    return found


def edges(Call call not None, GraphView table not None, int relation, rows, dict dtypes not None):
    cdef EdgeRange op
    count(&op, call, table, relation, rows, table.header.relations[relation].direction == "both")
    op.by_entry = op.once
    stored, written = totals(&op, call)
    return write(&op, call, dtypes, stored, written)


def stored_rows(Call call not None, GraphView table not None, int relation, rows, dict dtypes not None):
    cdef EdgeRange op
    cdef Array found = count(&op, call, table, relation, rows, False)
    cdef u64 stored = totals(&op, call)[0]
    cdef Array neighbors = call.result(stored, UINT32)
    op.neighbors, op.by_entry = <u32*>neighbors.address, True
    with nogil:
        call.queue.launch_as[ListNeighborIndices](op, stored)
    return {"degrees": found, "neighbors": neighbors} | write(&op, call, dtypes, stored, stored)


def input_times(Call call not None, GraphView table not None, int relation, u64 start, u64 stop):
    described = table.header.relations[relation]
    cdef Array out = call.result(stop - start, np.dtype(described.time_dtype))
    cdef WriteInputTimes op = WriteInputTimes(
        table.relations[relation], time_kind(described), NULL, start, stop - start, <u64*>out.address
    )
    with nogil:
        call.queue.launch(op, op.count)
        call.backend.wait(call.stream)
    return out
