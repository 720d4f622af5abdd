"""The launch sequences of a table's queries. With `strict`, an unknown key is an error.

`relation` and `node_type` are numbers that the caller has checked.
"""

from libc.string cimport memset

from edgepack.backend._native cimport Arena, Copy, Graph, Ids, Keys, Prefix, Row, Status, u32, u64
from edgepack.memory.arrays._array cimport Array
from edgepack.memory.arrays._call cimport Call
from edgepack.memory.arrays._inputs cimport Vector
from edgepack.table._view cimport GraphView

import numpy as np

from edgepack._errors import InputError


cdef extern from "ops/neighbors.h" namespace "edgepack" nogil:
    struct KeyRange:
        Keys keys
        u64* out
        u32 start, stop

    cppclass Neighbors:
        Lookup lookup
        Row* rows
        Prefix[u64] offsets

    struct CountNeighbors
    struct ListOffsets
    struct ListNeighbors


cdef object INT64 = np.dtype(np.int64)
cdef object BOOL = np.dtype(np.bool_)
cdef u64 NOTHING_REFUSED = ~<u64>0


cdef Graph keys_only(GraphView table, int node_type) noexcept:
    cdef Graph graph
    memset(&graph, 0, sizeof(graph))
    graph.keys = table.keys[node_type]
    return graph


cdef Lookup prepare(Call call, Graph graph, Array out, Vector ids, Vector others=None) except *:
    cdef Lookup lookup
    memset(&lookup, 0, sizeof(lookup))
    lookup.graph, lookup.ids = graph, call.stage(ids)
    if out is not None:
        lookup.out = <void*>out.address
    if others is not None:
        lookup.others = call.stage(others)
    cdef size_t status = call.scratch(sizeof(Status)).address
    lookup.status = <Status*>status
    with nogil:
        call.backend.fill_ones(status, sizeof(Status), call.stream)
    return lookup


cdef const Status* finished(Call call, Status* status) except NULL:
    return <const Status*>call.fetch(<size_t>status, sizeof(Status))


cdef int check_keys(Call call, const Status* status, Vector keys, bint strict, str name="keys") except -1:
    if strict and status.refused != NOTHING_REFUSED:
        raise call.unknown_key(keys, name, status.refused)
    return 0


def index(Call call not None, GraphView table not None, int node_type, keys, bint strict, str name="keys"):
    cdef Vector ids = call.read(keys, name)
    cdef Array out = call.result(ids.ids.size, INT64)
    cdef Lookup lookup = prepare(call, keys_only(table, node_type), out, ids)
    with nogil:
        call.queue.launch_as[Index](lookup, lookup.ids.size)
    check_keys(call, finished(call, lookup.status), ids, strict, name)
    return out


def degree(Call call not None, GraphView table not None, int relation, keys, bint strict):
    cdef Vector ids = call.read(keys, "keys")
    cdef Array out = call.result(ids.ids.size, INT64)
    cdef Lookup lookup = prepare(call, table.relations[relation], out, ids)
    with nogil:
        call.queue.launch_as[Degree](lookup, lookup.ids.size)
    check_keys(call, finished(call, lookup.status), ids, strict)
    return out


def contains(Call call not None, GraphView table not None, int node_type, keys):
    cdef Vector ids = call.read(keys, "keys")
    cdef Array out = call.result(ids.ids.size, BOOL)
    cdef Lookup lookup = prepare(call, keys_only(table, node_type), out, ids)
    with nogil:
        call.queue.launch_as[Contains](lookup, lookup.ids.size)
        call.backend.wait(call.stream)
    return out


def has_edges(Call call not None, GraphView table not None, int relation, src, dst, bint strict):
    cdef Vector sources = call.read(src, "src"), targets = call.read(dst, "dst")
    cdef u64 size = sources.ids.size
    if targets.ids.size != size:
        raise InputError(f"src has {size} entries but dst has {targets.ids.size}")
    incoming = table.header.relations[relation].direction == "in"
    columns = [(targets, "dst"), (sources, "src")] if incoming else [(sources, "src"), (targets, "dst")]
    cdef Array out = call.result(size, BOOL)
    cdef Lookup lookup = prepare(call, table.relations[relation], out, columns[0][0], columns[1][0])
    with nogil:
        call.queue.launch_as[HasEdges](lookup, size)
    cdef u64 refused = finished(call, lookup.status).refused
    if strict and refused != NOTHING_REFUSED:
        column, name = columns[refused // size]
        raise call.unknown_key(column, name, refused % size)
    return out


def keys_at(Call call not None, GraphView table not None, int node_type, indices):
    cdef Vector ids = call.read(indices, "indices")
    cdef Array out = call.result(ids.ids.size, table.key_dtypes[node_type])
    cdef Lookup lookup = prepare(call, keys_only(table, node_type), out, ids)
    with nogil:
        call.queue.launch_as[KeysAt](lookup, lookup.ids.size)
    cdef u64 refused = finished(call, lookup.status).refused
    if refused != NOTHING_REFUSED:
        raise InputError(
            f"indices[{refused}] is {call.item(ids, refused)}, but the table has {table.keys[node_type].size} nodes"
        )
    return out


def keys(Call call not None, GraphView table not None, int node_type, u32 start, u32 stop):
    cdef Array out = call.result(stop - start, table.key_dtypes[node_type])
    cdef KeyRange arguments = KeyRange(table.keys[node_type], <u64*>out.address, start, stop)
    with nogil:
        call.queue.launch(arguments, stop - start)
        call.backend.wait(call.stream)
    return out


def uploaded(Call call not None, GraphView table, int node_type, numbers):
    cdef Ids source = call.stage(call.read(numbers, "numbers"))
    cdef Array out = call.result(source.size, INT64)
    cdef Copy copy = Copy(<const u64*>source.data, <u64*>out.address, source.size)
    with nogil:
        call.queue.launch(copy, copy.words)
        call.backend.wait(call.stream)
    return out


cdef size_t lay_out(Neighbors* arguments, Arena arena) noexcept:
    cdef size_t size = arguments.lookup.ids.size
    arguments.rows = arena.take[Row](size)
    arguments.offsets = arena.take_prefix[u64](size, &arguments.lookup.status.ticket)
    return arena.nbytes()


def neighbors(Call call not None, GraphView table not None, int relation, keys, bint strict):
    cdef Vector ids = call.read(keys, "keys")
    cdef u64 size = ids.ids.size
    cdef Neighbors arguments
    arguments.lookup = prepare(call, table.relations[relation], None, ids)
    lay_out(&arguments, Arena(call.scratch(lay_out(&arguments, Arena())).address))
    with nogil:
        call.queue.launch_as[CountNeighbors](arguments, size)
    cdef const Status* status = finished(call, arguments.lookup.status)
    check_keys(call, status, ids, strict)

    key_dtype = table.key_dtypes[table.header.relations[relation].targets]
    cdef Array offsets = call.result(size + 1, INT64), found = call.result(status.total, key_dtype)
    with nogil:
        arguments.lookup.out = <void*>offsets.address
        call.queue.launch_as[ListOffsets](arguments, size + 1)
        arguments.lookup.out = <void*>found.address
        call.queue.launch_as[ListNeighbors](arguments, status.total)
        call.backend.wait(call.stream)
    return offsets, found
