"""The launch sequences of walks and of their pairs. Each waits for its stream once."""

from libc.string cimport memset
from libcpp.vector cimport vector

from edgepack.backend._native cimport Arena, Graph, Status, u32, u64
from edgepack.memory.allocator._heap cimport Block
from edgepack.memory.arrays._array cimport Array, view
from edgepack.memory.arrays._call cimport Call
from edgepack.memory.arrays._inputs cimport Vector
from edgepack.sampling._walk_ops cimport (
    CountPairs,
    ListPairs,
    NegativeSource,
    Node2vecWalk,
    PairNegatives,
    PathWalk,
    SkipGram,
    UniformWalk,
    Walk,
    WalkArray,
)
from edgepack.table._gather cimport new_status
from edgepack.table._view cimport GraphView

import math

import numpy as np

cdef u64 NOTHING_REFUSED = ~<u64>0


cdef list results(Call call, str owner, list forms):
    """An Array for each (shape, dtype), and None for None. What cannot fit is refused whole, with its size."""
    sizes = [math.prod(form[0]) * form[1].itemsize if form else 0 for form in forms]
    pool, total = <object>call.heap, sum(sizes)
    pool.check_open()
    if total > pool.budget.cap:
        raise pool.out_of_memory(total, owner)
    if not pool.fits(total):
        pool.check_fits(total, owner)
    return [view(call.allocate(size, owner), 0, form[0], form[1]) if form else None for form, size in zip(forms, sizes)]


cdef WalkArray integers(Array array) except *:
    return WalkArray(NULL, False) if array is None else WalkArray(<void*>array.address, array.dtype.itemsize == 8)


cdef const void* staged(Call call, words) except? NULL:
    """Put a NumPy vector where the call's operations can read it."""
    return call.stage(call.read(words, "words")).data


cdef const void* staged_structs(Call call, const void* structs, size_t nbytes) except? NULL:
    return staged(call, np.frombuffer((<const char*>structs)[:nbytes], np.uint64))


cdef tuple prepare_walks(Call call, GraphView table, plan, Vector starts, u64 state, str owner, Walk* arguments):
    """Take the results, which are returned, and fill in all the arguments but the path and the biases."""
    shape = (starts.ids.size, plan.steps + 1)
    arrays = results(call, owner, [(shape, plan.key_dtype), (shape, plan.index_dtype), (shape[:1], plan.index_dtype)])
    memset(arguments, 0, sizeof(Walk))
    arguments.graph, arguments.hops, arguments.columns = table.relations[plan.path[0]], len(plan.path), shape[1]
    arguments.weighted, arguments.restart, arguments.random.state = plan.weighted, plan.restart, state
    arguments.starts, arguments.status = call.stage(starts), new_status(call)
    arguments.nodes = <u64*>(<Array>arrays[0]).address
    arguments.indices, arguments.lengths = integers(arrays[1]), integers(arrays[2])
    return tuple(arrays)


cdef const Graph* staged_path(Call call, GraphView table, plan) except NULL:
    cdef vector[Graph] path
    for relation in plan.path:
        path.push_back(table.relations[relation])
    return <const Graph*>staged_structs(call, path.data(), path.size() * sizeof(Graph))


cdef int check_starts(Call call, const Walk* arguments, Vector starts, bint strict) except -1:
    """It waits for the stream."""
    cdef u64 refused = (<const Status*>call.fetch(<size_t>arguments.status, sizeof(Status))).refused
    if strict and refused != NOTHING_REFUSED:
        raise call.unknown_key(starts, "starts", refused)
    return 0


def walk(Call call not None, GraphView table not None, plan, starts, u64 state, bint strict, str owner):
    cdef Vector ids = call.read(starts, "starts")
    cdef Walk arguments
    arrays = prepare_walks(call, table, plan, ids, state, owner, &arguments)
    if plan.bias:
        arguments.bias = plan.bias
        with nogil:
            call.queue.launch_as[Node2vecWalk](arguments, arguments.starts.size)
    elif plan.weighted or len(plan.types) > 1:
        arguments.path = staged_path(call, table, plan)
        with nogil:
            call.queue.launch_as[PathWalk](arguments, arguments.starts.size)
    else:
        with nogil:
            call.queue.launch_as[UniformWalk](arguments, arguments.starts.size)
    check_starts(call, &arguments, ids, strict)
    return arrays


cdef size_t lay_out(SkipGram* arguments, Arena arena) noexcept:
    cdef size_t cells = arguments.walks * arguments.columns
    arguments.offsets = arena.take_prefix[u64](cells, &arguments.status.ticket)
    return arena.nbytes()


cdef const NegativeSource* negative_sources(Call call, GraphView table, dict sums) except? NULL:
    cdef vector[NegativeSource] sources = vector[NegativeSource](table.keys.size())
    cdef size_t number
    for number in range(sources.size()):
        sources[number].keys, sources[number].draw.size = table.keys[number], table.keys[number].size
        if number in sums:
            sources[number].draw.sums = <const u64*>(<Block?>sums[number]).address
    return <const NegativeSource*>staged_structs(call, sources.data(), sources.size() * sizeof(NegativeSource))


cdef Array first_rows(Array array, u64 rows):
    """Shorten an array to its real length, and free the rest of its block."""
    if array is not None:
        array.shape = (rows, *array.shape[1:])
        array.block.shrink(array.nbytes)
    return array


def pairs(
    Call call not None, GraphView table not None, plan, Array visited not None, Array lengths not None,
    dict sums not None, u64 state, str owner,
):
    """The results are allocated for the most pairs that there can be, and cut once the count is known."""
    walks, columns = visited.shape
    reach = min(plan.window, columns - 1)
    most = walks * reach * (2 * columns - reach - 1)
    node = (most,), visited.dtype
    node_type = ((most,), lengths.dtype) if plan.typed else None
    negative = ((most, plan.k), visited.dtype) if plan.k else None
    arrays = results(call, owner, [node, node, negative, node_type, node_type])
    sums = sums.copy()  # Closing the reservation clears the original.
    call.held.append((visited, lengths, sums))

    cdef SkipGram arguments
    memset(&arguments, 0, sizeof(arguments))
    arguments.visited, arguments.lengths = integers(visited), integers(lengths)
    arguments.walks, arguments.columns, arguments.period = walks, columns, len(plan.types)
    arguments.window, arguments.shrink, arguments.k, arguments.as_keys = plan.window, plan.shrink, plan.k, plan.keys
    arguments.random.state, arguments.status = state, new_status(call)
    arguments.center, arguments.context = integers(arrays[0]), integers(arrays[1])
    arguments.negatives = integers(arrays[2])
    arguments.center_type, arguments.context_type = integers(arrays[3]), integers(arrays[4])
    lay_out(&arguments, Arena(call.scratch(lay_out(&arguments, Arena())).address))
    if plan.typed:
        arguments.types = <const u32*>staged(call, plan.types)
    if plan.allowed is not None:
        arguments.allowed = <const u32*>staged(call, plan.allowed)
    if plan.k:
        arguments.sources = negative_sources(call, table, sums)

    cdef u64 bound = most
    with nogil:
        call.queue.launch_as[CountPairs](arguments, arguments.walks * arguments.columns)
        call.queue.launch_as[ListPairs](arguments, bound)
        if arguments.k:
            call.queue.launch_as[PairNegatives](arguments, bound * arguments.k)
    cdef u64 total = (<const Status*>call.fetch(<size_t>arguments.status, sizeof(Status))).total
    return tuple([first_rows(array, total) for array in arrays])
