"""The launch sequences of `propagate`. See cuda/ops/propagate.h. The caller has checked all but the two arrays."""

from libc.string cimport memset

from edgepack.backend._ids cimport ids_width
from edgepack.backend._native cimport Arena, Graph, Prefix, Queue, Row, Status, WeightValues, i64, u32, u64
from edgepack.memory.allocator._heap cimport Block
from edgepack.memory.arrays._array cimport Array, view
from edgepack.memory.arrays._call cimport Call
from edgepack.table._tensors cimport Tensor, destination, spacing, tensor
from edgepack.table._view cimport GraphView

import math

import numpy as np

from edgepack._errors import InputError
from edgepack.memory.arrays._inputs import gpu_of
from edgepack.table._matrix import Matrix as DescribedMatrix
from edgepack.table._tensors import host_values


cdef extern from "ops/propagate.h" namespace "edgepack" nogil:
    const u32 kPieceSize

    enum class Element(u32):
        kFloat32
        kFloat64
        kFloat16
        kBfloat16
        kScaledInt8
        kInteger

    enum class Reduce(u32):
        kSum
        kMean
        kMax

    struct Matrix:
        const char* data
        i64 pitch, step
        const u32* order
        Element element
        int integer_width

    struct Terms:
        Graph graph
        WeightValues weights
        bint weighted
        u32 first, count
        Row* rows
        Prefix[u64] offsets
        Status* status

    struct CountTerms:
        Terms terms
        u32 piece_size, skipped

    struct NeighborTotals:
        u64* largest
        u64* high
        u64* low

    struct AddToNeighbors:
        Terms terms
        NeighborTotals totals
        bint finds_largest

    struct InvertTotals:
        NeighborTotals totals
        u32 count

    struct Propagation:
        Terms terms
        Matrix x
        u32 width
        Reduce reduce
        const double* neighbor_scales
        char* out
        i64 out_pitch, out_step
        u64 first_later, later
        void* partial_sums
        double* first_totals
        double* later_totals

    int launch_pieces(Queue& queue, const Propagation& op) except -1


# These two bound the scratch: the rows that are decoded at a time, and the bytes of the sums that wait to be folded.
WINDOW_ROWS, SLICE_BYTES = 2**15, 2**20

cdef dict REDUCTIONS = {"sum": <u32>Reduce.kSum, "mean": <u32>Reduce.kMean, "max": <u32>Reduce.kMax}
cdef dict ELEMENTS = {
    "float32": <u32>Element.kFloat32,
    "float64": <u32>Element.kFloat64,
    "float16": <u32>Element.kFloat16,
    "bfloat16": <u32>Element.kBfloat16,
    "scaled int8": <u32>Element.kScaledInt8,
}


cdef size_t lay_out(Terms* terms, u32 rows, Arena arena) noexcept:
    terms.status = arena.take[Status](1)
    terms.rows = arena.take[Row](rows)
    terms.offsets = arena.take_prefix[u64](rows, &terms.status.ticket)
    return arena.nbytes()


cdef Terms open_terms(Call call, GraphView table, int relation, bint weighted, u64 rows) except *:
    """They have scratch for a window of the `rows` that will be read."""
    cdef Terms terms
    memset(&terms, 0, sizeof(terms))
    terms.graph, terms.weights, terms.weighted = table.relations[relation], table.weight_values[relation], weighted
    rows = min(rows, WINDOW_ROWS)
    lay_out(&terms, rows, Arena(call.scratch(lay_out(&terms, rows, Arena())).address))
    with nogil:
        call.backend.fill_ones(<size_t>terms.status, sizeof(Status), call.stream)
    return terms


cdef u64* words_of_ones(Call call, Block block, u64 count) except? NULL:
    with nogil:
        call.backend.fill_ones(block.address, 8 * count, call.stream)
    return <u64*>block.address


def neighbor_scales(Call call not None, GraphView table not None, int relation, bint weighted, str owner):
    """A block with a double for each node that can be a neighbour: the inverse root of its total."""
    cdef u32 rows = table.relations[relation].keys.size, nodes = table.relations[relation].targets.size
    cdef u64 edges = table.header.relations[relation].num_edges
    cdef Block scales = call.allocate(8 * <u64>nodes, owner)
    cdef AddToNeighbors add
    add.terms = open_terms(call, table, relation, weighted, rows)
    add.totals = NeighborTotals(NULL, words_of_ones(call, scales, nodes), NULL)
    if weighted:
        add.totals.largest = words_of_ones(call, call.scratch(8 * <u64>nodes), nodes)
        add.totals.low = words_of_ones(call, call.scratch(8 * <u64>nodes), nodes)
    for finds_largest in [True, False] if weighted else [False]:
        for first in range(0, rows, WINDOW_ROWS):
            add.terms.first, add.terms.count, add.finds_largest = first, min(rows - first, WINDOW_ROWS), finds_largest
            with nogil:
                call.queue.launch(CountTerms(add.terms, 1, 0), add.terms.count)
                call.queue.launch(add, edges)
    with nogil:
        call.queue.launch(InvertTotals(add.totals, nodes), nodes)
        call.backend.wait(call.stream)
    return scales


def read_matrix(Call call not None, values):
    """Describe `values` where the call's device can read them. The call holds them, or its copy of them."""
    cdef Tensor found
    if gpu_of(values) is not None and call.backend.name == f"cuda:{gpu_of(values)}":
        found = tensor(values, "x", call.backend, call.stream)
        if found.shape and found.address % found.itemsize == 0:
            call.held.append(found)
            return DescribedMatrix(found.address, found.shape, found.kind, *spacing(found, "x", True))

    array, is_bfloat16 = host_values(values, "x", call.stream_object)
    if not array.ndim:
        raise InputError(f"x must have a row for each node, not be a single {type(values).__name__}")
    rows = array.reshape(len(array), math.prod(array.shape[1:]))
    is_readable = rows.strides[1] == rows.itemsize and rows.dtype.isnative and rows.flags.aligned
    if not (is_readable and call.backend.on_host):
        rows = np.require(rows, rows.dtype.newbyteorder("="), "CA")
    call.held.append(rows)
    cdef size_t address = rows.ctypes.data, nbytes = rows.nbytes, source = address
    if nbytes and not call.backend.on_host:
        address = call.scratch(nbytes).address
        with nogil:
            call.backend.upload(address, <const void*>source, nbytes, call.stream)
    kind = "bfloat16" if is_bfloat16 else rows.dtype.name
    return DescribedMatrix(address, array.shape, kind, rows.strides[0], rows.itemsize)


cdef Matrix native_matrix(x) except *:
    cdef Matrix matrix = Matrix(
        <const char*><size_t>x.address, x.pitch, x.step, <const u32*><size_t>x.order, Element.kInteger, 0
    )
    if x.kind in ELEMENTS:
        matrix.element = <Element><u32>ELEMENTS[x.kind]
    else:
        matrix.integer_width = ids_width(np.dtype("uint8" if x.kind == "bool" else x.kind))
    return matrix


cdef object aim(Propagation* op, Call call, x, tuple shape, out):
    """Point the operation at `out`, or at a new array. Returns that."""
    dtype = x.sum_dtype
    if out is None:
        out = view(call.allocate(math.prod(shape) * dtype.itemsize, call.owner), 0, shape, dtype)
    cdef Tensor target = destination(call, out, "out", shape, [dtype.name])
    pitch, step = spacing(target, "out", False)
    if math.gcd(target.address, pitch, step) % dtype.itemsize:
        raise InputError(f"out is not aligned to its {dtype.itemsize}-byte values")
    if x.overlaps(DescribedMatrix(target.address, shape, dtype.name, pitch, step)):
        raise InputError("out shares memory with x, whose rows are still read after the first of out are written")
    if type(out) is Array:
        (<Array>out).block.order_before(call.stream)
    op.out, op.out_pitch, op.out_step = <char*>target.address, pitch, step
    return out


cdef int reduce_later_pieces(Propagation op, Call call, size_t row_bytes) except -1:
    """It waits, and frees its scratch."""
    cdef u64 total = (<const Status*>call.fetch(<size_t>op.terms.status, sizeof(Status))).total
    cdef u64 at_once = min(max(SLICE_BYTES // row_bytes, 1), total)
    if total == 0:
        return 0
    cdef Block sums = call.scratch(at_once * row_bytes), totals = call.scratch(total * sizeof(double))
    op.partial_sums, op.later_totals = <void*>sums.address, <double*>totals.address
    with nogil:
        while op.first_later < total:
            op.later = min(at_once, total - op.first_later)
            launch_pieces(call.queue, op)
            op.first_later += op.later
        call.backend.wait(call.stream)
    call.release(sums)
    return call.release(totals)


def propagate(
    Call call not None, GraphView table not None, int relation, rows, x, str reduce, bint weighted, Block scales, out
):
    cdef Propagation op
    memset(&op, 0, sizeof(op))
    out = aim(&op, call, x, (len(rows), *x.shape[1:]), out)
    op.terms = open_terms(call, table, relation, weighted, len(rows))
    op.x, op.width, op.reduce = native_matrix(x), x.width, <Reduce><u32>REDUCTIONS[reduce]
    if scales is not None:
        op.neighbor_scales = <const double*>scales.address
    cdef Block first_totals = call.scratch(min(len(rows), WINDOW_ROWS) * sizeof(double))
    op.first_totals = <double*>first_totals.address
    for first in rows[::WINDOW_ROWS] if op.width else ():
        op.terms.first, op.terms.count = first, min(rows.stop - first, WINDOW_ROWS)
        with nogil:
            call.queue.launch(CountTerms(op.terms, kPieceSize, 1), op.terms.count)
            launch_pieces(call.queue, op)
        if table.header.relations[relation].max_degree > kPieceSize:
            reduce_later_pieces(op, call, x.width * x.sum_dtype.itemsize)
        op.out += op.terms.count * op.out_pitch
    with nogil:
        call.backend.wait(call.stream)
    return out
