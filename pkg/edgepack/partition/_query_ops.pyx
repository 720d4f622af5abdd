"""The launch sequences that answer questions about this rank's lists, and that list the tries for true negatives."""

from libc.string cimport memset

from edgepack.backend._native cimport Ids, NodeDraw, Random, u32, u64
from edgepack.memory.arrays._array cimport Array
from edgepack.memory.arrays._call cimport Call
from edgepack.partition._messages cimport new_bytes, numbers_at
from edgepack.sampling._link_seeds cimport node_draw
from edgepack.table._gather cimport new_status
from edgepack.table._queries cimport Degree, HasEdges, Lookup
from edgepack.table._view cimport GraphView

import numpy as np


cdef extern from "sampling/negatives.h" namespace "edgepack" nogil:
    Random negative_random(Random batch, u64 j)
    u64 native_scan_point "edgepack::scan_point"(Random negative, u64 total)

    struct ListTries:
        Random random
        NodeDraw source_draw, destination_draw
        Ids negatives
        u32 first_try, tries
        u32* pairs


cdef Lookup by_index(Call call, GraphView table, int relation, Array out) except *:
    """A lookup whose keys are indices."""
    cdef Lookup lookup
    memset(&lookup, 0, sizeof(lookup))
    lookup.graph.lists = table.relations[relation].lists
    lookup.graph.keys.size = table.relations[relation].keys.size
    lookup.graph.targets.size = table.relations[relation].targets.size
    lookup.status, lookup.out = new_status(call), <void*>out.address
    return lookup


def degrees(GraphView table not None, int relation, Call call not None, Array requests not None):
    """Each request is a row's index, and each answer an int64."""
    cdef u64 count = len(requests) // 4
    cdef Array out = new_bytes(call, 8 * count)
    cdef Lookup lookup = by_index(call, table, relation, out)
    lookup.ids = numbers_at(requests.address, count, 4, 4)
    with nogil:
        call.queue.launch_as[Degree](lookup, count)
        call.backend.wait(call.stream)
    return out


def holds(GraphView table not None, int relation, Call call not None, Array requests not None):
    """Each request is the index of a row and that of a neighbour, and each answer a bool."""
    cdef u64 count = len(requests) // 8
    cdef Array out = new_bytes(call, count)
    cdef Lookup lookup = by_index(call, table, relation, out)
    lookup.ids, lookup.others = numbers_at(requests.address, count, 8, 4), numbers_at(requests.address + 4, count, 8, 4)
    with nogil:
        call.queue.launch_as[HasEdges](lookup, count)
        call.backend.wait(call.stream)
    return out


def list_tries(Call call not None, GraphView table not None, ends, dict sums, u64 state, negatives, tries):
    """On the host, for each of these negatives and each try in a range: the indices of a source and a destination."""
    cdef ListTries op
    cdef u64 count = len(negatives) * len(tries)
    cdef Array pairs = new_bytes(call, 8 * count)
    op.random.state, op.negatives = state, call.stage(call.read(negatives, "negatives"))
    op.source_draw, op.destination_draw = node_draw(table, ends[0], sums), node_draw(table, ends[1], sums)
    op.first_try, op.tries, op.pairs = tries.start, len(tries), <u32*>pairs.address
    with nogil:
        call.queue.launch(op, count)
        call.backend.wait(call.stream)
    return pairs.numpy(stream=call.stream).view(np.uint32).reshape(len(negatives), len(tries), 2).copy()


def scan_point(u64 state, u64 negative, u64 total):
    return native_scan_point(negative_random(Random(state), negative), total)
