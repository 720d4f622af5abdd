"""The launch sequences of feature and slot tables.

`ids` are keys if `by_key`, and otherwise indices or edge ids. With `strict`, an unknown one is an error.
"""

cimport cython
from libc.string cimport memset

from edgepack.backend._ids cimport ids_width
from edgepack.backend._native cimport Arena, Ascending, Group, Ids, Status, u32, u64
from edgepack.memory.arrays._array cimport Array, view
from edgepack.memory.arrays._call cimport Call
from edgepack.memory.arrays._inputs cimport Vector
from edgepack.table._feature_ops cimport Codec, CountSlots, FindRows, Gather, Selection, SlotOffsets, Slots, SlotValues
from edgepack.table._tensors cimport Tensor, tensor
from edgepack.table._view cimport GraphView

import math

import numpy as np

from edgepack._errors import InputError
from edgepack.memory.arrays._inputs import gpu_of

cdef object INT64 = np.dtype(np.int64)
cdef u64 NOTHING_REFUSED = ~<u64>0
cdef dict DECODERS = {"float16": <u32>Codec.kFloat16, "bfloat16": <u32>Codec.kBfloat16, "int8": <u32>Codec.kInt8}


cdef Ascending ascending(dict at, str part) except *:
    return Ascending(<const Group*><size_t>at[f"{part}/groups"], <const u64*><size_t>at[f"{part}/differences"])


@cython.final
cdef class RowsView:
    """It owns nothing. A Call holds the sections, whose addresses `at` has, and `graph` if its keys are borrowed."""

    cdef object header
    cdef Selection selection
    cdef Ascending starts
    cdef const char* values
    cdef size_t width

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


cdef bint is_local(Call call, values) except -1:
    return type(values) is Array and (<Array>values).block.heap.backend.name == call.backend.name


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


cdef Tensor destination(Call call, out):
    cdef Tensor found
    if is_local(call, out):
        found = Tensor.__new__(Tensor)
        found.address, found.shape, found.writable = (<Array>out).address, out.shape, True
        found.kind, found.itemsize = out.dtype.name, out.dtype.itemsize
        return found
    if not hasattr(out, "__dlpack__"):
        raise InputError(f"out must be an Array or support DLPack, not a {type(out).__name__}")
    ordinal = gpu_of(out)
    device = "cpu" if ordinal is None else f"cuda:{ordinal}"
    if device != call.backend.name:
        raise InputError(f"out is on {device}, but the table is on {call.backend.name}")
    found = tensor(out, "out", None if ordinal is None else call.backend, call.stream)
    call.held.append(found)
    return found


cdef tuple spacing(Tensor out, size_t width):
    """The bytes from one row to the next, and from one value to the next."""
    if out.strides is None or 0 in out.shape:
        return width * out.itemsize, out.itemsize
    axes = [(size, stride) for size, stride in zip(out.shape[1:], out.strides[1:]) if size > 1]
    pitch, step = out.strides[0] if out.shape[0] > 1 else 0, axes[-1][1] if axes else out.itemsize
    if any([outer[1] != inner[0] * inner[1] for outer, inner in zip(axes, axes[1:])]):
        raise InputError(f"the values in a row of out must be evenly spaced, but its strides are {out.strides}")
    if step == 0 or (pitch == 0 and out.shape[0] > 1):
        raise InputError(f"out is a broadcast view, with strides {out.strides}")
    return pitch, step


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


def features(Call call not None, RowsView table not None, keys, bint by_key, bint strict, dtype, out=None):
    """It waits, unless there is an `out` and nothing to refuse."""
    cdef Vector ids = read(call, keys)
    cdef bint waits = out is None
    cdef Gather op
    cdef Tensor target
    cdef size_t itemsize = dtype.itemsize
    header = table.header
    shape, storage = (ids.ids.size, *header.shape), header.storage
    cdef Codec codec = Codec.kVerbatim if storage is None else <Codec><u32>DECODERS[storage]
    if out is None:
        out = result(call, shape, dtype)
        aim(&op, codec, table.width, itemsize, (<Array>out).address, table.width * itemsize, itemsize)
    else:
        target = destination(call, out)
        kinds = [header.dtype] + [storage] * (storage in ("float16", "bfloat16"))
        if target.shape != shape or target.kind not in kinds:
            raise InputError(
                f"out must be {' or '.join(kinds)} of shape {shape}, not {target.kind} of shape {target.shape}"
            )
        if not target.writable:
            raise InputError("out is read-only")
        pitch, step = spacing(target, table.width)
        if target.kind == storage:
            codec = Codec.kVerbatim
        aim(&op, codec, table.width, target.itemsize, target.address, pitch, step)
        if type(out) is Array:
            call.writes((<Array>out).block)

    op.selection, op.values, op.stride = select(call, table, ids, by_key), table.values, header.stride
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
    op.rows = arena.take[u64](op.selection.ids.size)
    op.value_starts = arena.take[u64](op.items())
    op.offsets = arena.take_prefix[u64](op.items(), &op.status.ticket)
    return arena.nbytes()


def slots(Call call not None, RowsView table not None, keys, bint by_key, bint strict, dtype):
    cdef Vector ids = read(call, keys)
    cdef Slots op
    memset(&op, 0, sizeof(op))
    stored = np.dtype(table.header.storage)
    op.selection, op.status = select(call, table, ids, by_key), new_status(call)
    op.selection.status = op.status if strict else NULL
    op.starts, op.values = table.starts, Ids(table.values, stored.itemsize, 0, ids_width(stored))
    op.slots, op.out_width = len(table.header.slots), dtype.itemsize
    lay_out(&op, Arena(call.scratch(lay_out(&op, Arena())).address))
    with nogil:
        call.queue.launch_as[FindRows](op, ids.ids.size)
        call.queue.launch_as[CountSlots](op, op.items())
    cdef u64 total = checked(call, op.status, ids).total

    cdef Array offsets = result(call, (op.items() + 1,), INT64), values = result(call, (total,), dtype)
    with nogil:
        op.out = <void*>offsets.address
        call.queue.launch_as[SlotOffsets](op, op.items() + 1)
        op.out = <void*>values.address
        call.queue.launch_as[SlotValues](op, total)
        call.backend.wait(call.stream)
    return offsets, values
