"""The launch sequences of a table's queries. With `strict`, an unknown key is an error.

`relation` and `node_type` are numbers that the caller has checked.
"""

from libc.string cimport memset

from edgepack.backend._native cimport Graph, KeyRange, Lookup, Neighbors, Op, Row, Status, u32, u64
from edgepack.memory.allocator._carve cimport carve, tiles
from edgepack.memory.arrays._array cimport Array, view
from edgepack.memory.arrays._call cimport Call
from edgepack.memory.arrays._inputs cimport Vector
from edgepack.table._view cimport GraphView

import numpy as np

from edgepack._errors import InputError

cdef object INT64 = np.dtype(np.int64)
cdef object BOOL = np.dtype(np.bool_)
cdef u64 NOTHING_REFUSED = ~<u64>0


cdef Array result(Call call, size_t size, dtype):
    return view(call.allocate(size * <size_t>dtype.itemsize, call.owner), 0, (size,), dtype)


cdef Graph keys_only(GraphView table, int node_type) noexcept:
    cdef Graph graph
    memset(&graph, 0, sizeof(graph))
    graph.keys = table.keys[node_type]
    return graph


cdef Lookup prepare(Call call, Graph graph, Vector ids, Vector others=None) except *:
    cdef Lookup lookup
    memset(&lookup, 0, sizeof(lookup))
    lookup.graph, lookup.ids = graph, call.stage(ids)
    if others is not None:
        lookup.others = call.stage(others)
    cdef size_t status = call.scratch(sizeof(Status)).address
    lookup.status = <Status*>status
    with nogil:
        call.backend.fill_ones(status, sizeof(Status), call.stream)
    return lookup


cdef Status run(Call call, Op op, const void* arguments, u64 items, Status* status) except *:
    with nogil:
        call.backend.launch(op, arguments, items, call.stream)
    return (<const Status*>call.fetch(<size_t>status, sizeof(Status)))[0]


cdef u64 answer(Call call, Op op, Lookup lookup, Array out) except? 0:
    """Returns the first item refused."""
    lookup.out = <void*>out.address
    return run(call, op, &lookup, lookup.ids.size, lookup.status).refused


cdef Array for_each_key(Call call, Graph graph, Op op, keys, dtype, bint strict):
    cdef Vector ids = call.read(keys, "keys")
    cdef Array out = result(call, ids.ids.size, dtype)
    cdef u64 refused = answer(call, op, prepare(call, graph, ids), out)
    if strict and refused != NOTHING_REFUSED:
        raise call.unknown_key(ids, "keys", refused)
    return out


def index(Call call not None, GraphView table not None, int node_type, keys, bint strict):
    return for_each_key(call, keys_only(table, node_type), Op.Index, keys, INT64, strict)


def degree(Call call not None, GraphView table not None, int relation, keys, bint strict):
    return for_each_key(call, table.relations[relation], Op.Degree, keys, INT64, strict)


def contains(Call call not None, GraphView table not None, int node_type, keys):
    return for_each_key(call, keys_only(table, node_type), Op.Contains, keys, BOOL, False)


def has_edges(Call call not None, GraphView table not None, int relation, src, dst, bint strict):
    cdef Vector sources = call.read(src, "src"), targets = call.read(dst, "dst")
    cdef u64 size = sources.ids.size
    if targets.ids.size != size:
        raise InputError(f"src has {size} entries but dst has {targets.ids.size}")
    incoming = table.header.relations[relation].direction == "in"
    columns = [(targets, "dst"), (sources, "src")] if incoming else [(sources, "src"), (targets, "dst")]
    cdef Array out = result(call, size, BOOL)
    cdef Lookup lookup = prepare(call, table.relations[relation], columns[0][0], columns[1][0])
    cdef u64 refused = answer(call, Op.HasEdges, lookup, out)
    if strict and refused != NOTHING_REFUSED:
        column, name = columns[refused // size]
        raise call.unknown_key(column, name, refused % size)
    return out


def keys_at(Call call not None, GraphView table not None, int node_type, indices):
    cdef Vector ids = call.read(indices, "indices")
    cdef Array out = result(call, ids.ids.size, table.key_dtypes[node_type])
    cdef u64 refused = answer(call, Op.KeysAt, prepare(call, keys_only(table, node_type), ids), out)
    if refused != NOTHING_REFUSED:
        raise InputError(
            f"indices[{refused}] is {call.item(ids, refused)}, but the table has {table.keys[node_type].size} nodes"
        )
    return out


def keys(Call call not None, GraphView table not None, int node_type, u32 start, u32 stop):
    cdef Array out = result(call, stop - start, table.key_dtypes[node_type])
    cdef KeyRange arguments = KeyRange(table.keys[node_type], <u64*>out.address, start, stop)
    with nogil:
        call.backend.launch(Op.KeyRange, &arguments, stop - start, call.stream)
        call.backend.wait(call.stream)
    return out


cdef size_t lay_out(Neighbors* arguments, size_t cursor) noexcept:
    cdef size_t size = arguments.lookup.ids.size
    arguments.rows = <Row*>carve(&cursor, size * sizeof(Row))
    arguments.offsets.within = <u64*>carve(&cursor, size * sizeof(u64))
    arguments.offsets.tiles = <u64*>carve(&cursor, tiles(size) * sizeof(u64))
    arguments.offsets.ticket = &arguments.lookup.status.ticket
    return cursor


def neighbors(Call call not None, GraphView table not None, int relation, keys, bint strict):
    cdef Vector ids = call.read(keys, "keys")
    cdef u64 size = ids.ids.size
    cdef Neighbors arguments
    arguments.lookup = prepare(call, table.relations[relation], ids)
    lay_out(&arguments, call.scratch(lay_out(&arguments, 0)).address)
    cdef Status status = run(call, Op.CountNeighbors, &arguments, size, arguments.lookup.status)
    if strict and status.refused != NOTHING_REFUSED:
        raise call.unknown_key(ids, "keys", status.refused)

    key_dtype = table.key_dtypes[table.header.relations[relation].targets]
    cdef Array offsets = result(call, size + 1, INT64), found = result(call, status.total, key_dtype)
    with nogil:
        arguments.lookup.out = <void*>offsets.address
        call.backend.launch(Op.ListOffsets, &arguments, size + 1, call.stream)
        arguments.lookup.out = <void*>found.address
        call.backend.launch(Op.ListNeighbors, &arguments, status.total, call.stream)
        call.backend.wait(call.stream)
    return offsets, found
