"""The launch sequences of feature and slot tables.

`ids` are keys if `by_key`, and otherwise indices or edge ids. With `strict`, an unknown one is an error.
"""

cimport cython
from libc.string cimport memset

from edgepack.backend._ids cimport ids_width
from edgepack.backend._native cimport Arena, Ascending, Group, Ids, Status, u32, u64
from edgepack.memory.allocator._heap cimport Block
from edgepack.memory.arrays._array cimport Array, view
from edgepack.memory.arrays._call cimport Call
from edgepack.memory.arrays._inputs cimport Vector
from edgepack.table._feature_ops cimport (
    Codec, CountSlots, FindRows, Gather, PadSlotValues, Selection, SlotOffsets, Slots, SlotValues
)
from edgepack.table._tensors cimport Tensor, destination, is_local, spacing
from edgepack.table._view cimport GraphView

import math

import numpy as np

from edgepack._errors import InputError, OutOfMemoryError

cdef object INT64 = np.dtype(np.int64)
cdef u64 NOTHING_REFUSED = ~<u64>0
cdef dict DECODERS = {"float16": <u32>Codec.kFloat16, "bfloat16": <u32>Codec.kBfloat16, "int8": <u32>Codec.kInt8}


cdef Ascending ascending(dict at, str part) except *:
    return Ascending(<const Group*><size_t>at[f"{part}/groups"], <const u64*><size_t>at[f"{part}/differences"])


@cython.final
cdef class RowsView:
    """It owns nothing. A Call holds the sections, whose addresses `at` has, and `graph` if its keys are borrowed."""

    def __init__(self, header, dict at not None, GraphView graph):
        self.header, self.width = header, math.prod(header.shape)
        self.values = <const char*><size_t>at["values"]
        self.selection.rows, self.selection.order = header.rows, <const u32*><size_t>at.get("order", 0)
        if graph is not None:
            self.selection.keys = graph.keys[header.number]
        elif not header.edges:
            self.selection.keys.first, self.selection.keys.size = header.first_key, header.rows
            if "keys/groups" in at:
                self.selection.keys.sorted = ascending(at, "keys")
        if header.slots is not None:
            self.starts = ascending(at, "offsets")


cdef Vector read(Call call, values):
    """A batch's arrays need no round trip through DLPack."""
    if call.backend.on_host or not is_local(call, values) or len(values.shape) != 1 or values.dtype.kind not in "iu":
        return call.read(values, "keys")
    cdef Array array = values
    cdef Vector found = Vector.__new__(Vector)
    array.block.order_before(call.stream)
    call.held.append(array)
    found.source, found.dtype, found.gpu = array, array.dtype, call.backend
    found.ids = Ids(<const char*>array.address, array.dtype.itemsize, array.shape[0], ids_width(array.dtype))
    return found


cdef Selection select(Call call, RowsView table, Vector ids, bint by_key) except *:
    cdef Selection selection = table.selection
    selection.ids = call.stage(ids)
    if not by_key:
        selection.keys.size = 0
    return selection


cdef Status* new_status(Call call) except NULL:
    cdef size_t status = call.scratch(sizeof(Status)).address
    with nogil:
        call.backend.fill_ones(status, sizeof(Status), call.stream)
    return <Status*>status


cdef Status checked(Call call, Status* on_device, Vector ids) except *:
    cdef Status status = (<const Status*>call.fetch(<size_t>on_device, sizeof(Status)))[0]
    if status.refused != NOTHING_REFUSED:
        raise call.unknown_key(ids, "keys", status.refused)
    return status


cdef Array result(Call call, tuple shape, dtype):
    return view(call.allocate(math.prod(shape) * dtype.itemsize, call.owner), 0, shape, dtype)


cdef int aim(Gather* op, Codec codec, size_t width, size_t itemsize, size_t address, pitch, step) except -1:
    """Write in the widest units that the destination allows."""
    cdef size_t unit = itemsize
    aligned = math.gcd(16, address, pitch, width * itemsize if step == itemsize else step)
    if step == itemsize and (codec == Codec.kVerbatim or aligned == 16):
        unit = step = aligned
    if aligned < unit:
        raise InputError(f"out is not aligned to its {itemsize}-byte values")
    op.codec, op.out, op.pitch, op.step = codec, <char*>address, pitch, step
    op.unit, op.units = unit, width * itemsize // unit
    return 0


cdef object aim_at_result(Call call, RowsView table, u64 count, dtype, out, Gather* op):
    """Fill in all of `op` but which rows it reads. Returns `out`, or without one a new array for `count` rows."""
    cdef Tensor target
    cdef size_t itemsize = dtype.itemsize
    header = table.header
    shape, storage = (count, *header.shape), header.storage
    cdef Codec codec = Codec.kVerbatim if storage is None else <Codec><u32>DECODERS[storage]
    memset(op, 0, sizeof(Gather))
    op.values, op.stride = table.values, header.stride
    if out is None:
        out = result(call, shape, dtype)
        aim(op, codec, table.width, itemsize, (<Array>out).address, table.width * itemsize, itemsize)
    else:
        target = destination(call, out, "out", shape, [header.dtype] + [storage] * (storage in ("float16", "bfloat16")))
        pitch, step = spacing(target, "out", False)
        if target.kind == storage:
            codec = Codec.kVerbatim
        aim(op, codec, table.width, target.itemsize, target.address, pitch, step)
        if type(out) is Array:
            call.writes((<Array>out).block)
    return out


def features(Call call not None, RowsView table not None, keys, bint by_key, bint strict, dtype, out=None):
    """It waits, unless there is an `out` and nothing to refuse."""
    cdef Vector ids = read(call, keys)
    cdef bint waits = out is None
    cdef Gather op
    out = aim_at_result(call, table, ids.ids.size, dtype, out, &op)
    op.selection = select(call, table, ids, by_key)
    if strict:
        op.selection.status = new_status(call)
    with nogil:
        call.queue.launch(op, op.lanes())
        if waits and not strict:
            call.backend.wait(call.stream)
    if strict:
        checked(call, op.selection.status, ids)
    return out


cdef size_t lay_out(Slots* op, Arena arena) noexcept:
    op.status = arena.take[Status](1)
    op.rows = arena.take[u64](op.selection.ids.size)
    op.value_starts = arena.take[u64](op.items())
    op.offsets = arena.take_prefix[u64](op.items(), &op.status.ticket)
    return arena.nbytes()


cdef Slots slots_of(Call call, RowsView table, Vector ids, bint by_key, dtype) except *:
    cdef Slots op
    memset(&op, 0, sizeof(op))
    stored = np.dtype(table.header.storage)
    op.selection = select(call, table, ids, by_key)
    op.starts, op.values = table.starts, Ids(table.values, stored.itemsize, 0, ids_width(stored))
    op.slots, op.out_width = len(table.header.slots), dtype.itemsize
    return op


cdef int count_slots(Call call, Slots* op, Arena scratch, bint strict) except -1:
    lay_out(op, scratch)
    op.selection.status = op.status if strict else NULL
    with nogil:
        call.backend.fill_ones(<size_t>op.status, sizeof(Status), call.stream)
        call.queue.launch_as[FindRows](op[0], op.selection.ids.size)
        call.queue.launch_as[CountSlots](op[0], op.items())
    return 0


cdef int write_slots(Call call, Slots* op, size_t offsets, size_t values, u64 capacity) except -1 nogil:
    op.out, op.capacity = <void*>offsets, capacity
    call.queue.launch_as[SlotOffsets](op[0], op.items() + 1)
    op.out = <void*>values
    return call.queue.launch_as[SlotValues](op[0], capacity)


def slots(Call call not None, RowsView table not None, keys, bint by_key, bint strict, dtype):
    cdef Vector ids = read(call, keys)
    cdef Slots op = slots_of(call, table, ids, by_key, dtype)
    count_slots(call, &op, Arena(call.scratch(lay_out(&op, Arena())).address), strict)
    cdef u64 total = checked(call, op.status, ids).total
    cdef Array offsets = result(call, (op.items() + 1,), INT64), values = result(call, (total,), dtype)
    with nogil:
        write_slots(call, &op, offsets.address, values.address, total)
        call.backend.wait(call.stream)
    return offsets, values


cdef Tensor contiguous_destination(Call call, out, str name, tuple shape, dtype):
    cdef Tensor target = destination(call, out, name, shape, [dtype.name])
    if target.shape[0] > 1 and spacing(target, name, False)[0] != target.itemsize or target.address % target.itemsize:
        raise InputError(f"{name} must be contiguous, and aligned to its {target.itemsize}-byte values")
    if type(out) is Array:
        call.writes((<Array>out).block)
    return target


# So many calls, each with its own `out`, can be prepared for one capture.
KEPT_WORKSPACES = 8


cdef tuple slot_workspace(Call call, size_t nbytes, size_t out, dict kept):
    """Takes a workspace from `kept`, whose keys are a heap, the `out` last written, and whether a capture uses it.

    Calls that write the same `out` cannot run at once, so they share one even with a captured call. A capture may also
    take any that no capture uses. An eager call may not, so each call of a step prepares one of its own.
    """
    cdef Block block
    spare = [key for key in list(kept) if key[0] is call.heap and not key[2]] if call.capturing else []
    for key in (call.heap, out, True), (call.heap, out, False), *spare:
        if (block := kept.get(key)) is not None and block.size >= nbytes and kept.pop(key, None) is block:
            call.writes(block)
            return block, key[2] or call.capturing
    if call.capturing:
        raise InputError("slots need a workspace, which a capture cannot allocate: make the same call once before")
    call.writes(block := call.allocate(nbytes, call.owner))
    return block, False


def slots_into(Call call not None, RowsView table not None, keys, bint by_key, bint strict, dtype, out, *, dict kept):
    """It waits only if there are keys to refuse."""
    cdef Vector ids = read(call, keys)
    cdef Slots op = slots_of(call, table, ids, by_key, dtype)
    cdef Tensor offsets = contiguous_destination(call, out[0], "out[0]", (op.items() + 1,), INT64)
    cdef Tensor values = contiguous_destination(call, out[1], "out[1]", None, dtype)
    cdef u64 capacity = values.shape[0]
    cdef Block workspace
    workspace, is_captured = slot_workspace(call, lay_out(&op, Arena()), offsets.address, kept)
    count_slots(call, &op, Arena(workspace.address, call.backend.on_host), strict)
    with nogil:
        write_slots(call, &op, offsets.address, values.address, capacity)
        call.queue.launch_as[PadSlotValues](op, capacity)
    if strict and (total := checked(call, op.status, ids).total) > capacity:
        raise OutOfMemoryError(f"the slots have {total} values, but out[1] holds {capacity}")
    kept[call.heap, offsets.address, is_captured] = workspace
    for oldest in list(kept)[:-KEPT_WORKSPACES]:
        kept.pop(oldest, None)
    return out
