"""A caller's arrays of any shape and numeric type, on the host or on a GPU."""

cimport cython
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_IsValid

from edgepack.backend._base cimport stream_handle
from edgepack.memory.arrays._array cimport Array
from edgepack.memory.arrays._dlpack cimport (
    DL_BFLOAT,
    DL_BOOL,
    DL_COMPLEX,
    DL_FLOAT,
    DL_INT,
    DL_IS_COPIED,
    DL_READ_ONLY,
    DL_UINT,
    DLManagedTensorVersioned,
    DLTensor,
)
from edgepack.memory.arrays._inputs cimport capsule_of, tensor_in

import math
import sys

from numbers import Integral

import numpy as np

from edgepack._errors import InputError
from edgepack.backend._devices import gpu
from edgepack.memory.arrays._columns import from_arrow
from edgepack.memory.arrays._inputs import gpu_of, host_ids
from edgepack.memory.arrays._lazy import as_array

# DLPack's host memory: plain, and pinned.
cdef tuple ON_HOST = (1, 3)
cdef dict KINDS = {(DL_BOOL, 8): "bool", (DL_BFLOAT, 16): "bfloat16"} | {
    (code, bits): f"{stem}{bits}"
    for code, stem, widths in [
        (DL_INT, "int", (8, 16, 32, 64)),
        (DL_UINT, "uint", (8, 16, 32, 64)),
        (DL_FLOAT, "float", (16, 32, 64)),
        (DL_COMPLEX, "complex", (64, 128)),
    ]
    for bits in widths
}


@cython.final
cdef class Tensor:
    """Describes the memory of `source`, a DLPack capsule that is held rather than consumed."""

    @property
    def __array_interface__(self):
        """This lets NumPy view a tensor on the host. NumPy has no bfloat16, so it sees those numbers' bits."""
        typestr = np.dtype("uint16" if self.kind == "bfloat16" else self.kind).str
        data = self.address, True
        return {"version": 3, "shape": self.shape, "strides": self.strides, "typestr": typestr, "data": data}


cdef object host_capsule(values, str name):
    try:
        try:
            return values.__dlpack__(max_version=(1, 0))
        except TypeError:  # The producer is older than version 1 of DLPack.
            return values.__dlpack__()
    except (ValueError, TypeError, BufferError, RuntimeError) as error:
        raise InputError(f"{name} could not be exported through DLPack: {error}") from error


cdef Tensor tensor(object values, str name, Backend home, size_t stream):
    """`values` where it lies: on the GPU `home`, ready for `stream`, or on the host if that is None."""
    cdef Tensor found = Tensor.__new__(Tensor)
    found.source = host_capsule(values, name) if home is None else capsule_of(values, name, home, stream)
    cdef DLTensor* given = tensor_in(found.source, name)
    if home is None and given.device_type not in ON_HOST:
        raise InputError(f"{name} is on DLPack device type {given.device_type}, which is neither the host nor CUDA")
    found.kind = KINDS.get((given.code, given.bits))
    if found.kind is None or given.lanes != 1:
        raise InputError(f"{name} must hold plain numbers, not DLPack type {given.code} of width {given.bits}")
    found.address, found.itemsize = <size_t>given.data + given.byte_offset, given.bits // 8
    found.shape = tuple([given.shape[axis] for axis in range(given.ndim)])
    found.strides = tuple([
        (given.strides[axis] if given.strides else math.prod(found.shape[axis + 1:])) * (given.bits // 8)
        for axis in range(given.ndim)
    ])
    if PyCapsule_IsValid(found.source, "dltensor_versioned"):
        flags = (<DLManagedTensorVersioned*>PyCapsule_GetPointer(found.source, "dltensor_versioned")).flags
        found.writable = not flags & (DL_READ_ONLY | DL_IS_COPIED)
    else:  # JAX's arrays are immutable, but its capsules are of the older kind, which cannot say so.
        found.writable = not isinstance(values, getattr(sys.modules.get("jax"), "Array", ()))
    return found


cdef bint is_local(Call call, values) except -1:
    return type(values) is Array and (<Array>values).block.heap.backend.name == call.backend.name


cdef Tensor destination(Call call, out, str name, tuple shape, list kinds):
    """`out`, which must be on the call's device, writable and of one of these types. No `shape` means any vector."""
    cdef Tensor found
    if is_local(call, out) and not (<Array>out).pitch:
        found = Tensor.__new__(Tensor)
        found.address, found.shape, found.writable = (<Array>out).address, out.shape, True
        found.kind, found.itemsize = out.dtype.name, out.dtype.itemsize
    elif not hasattr(out, "__dlpack__"):
        raise InputError(f"{name} must be an Array or support DLPack, not a {type(out).__name__}")
    else:
        ordinal = gpu_of(out)
        device = "cpu" if ordinal is None else f"cuda:{ordinal}"
        if device != call.backend.name:
            raise InputError(f"{name} is on {device}, but the table is on {call.backend.name}")
        found = tensor(out, name, None if ordinal is None else call.backend, call.stream)
        call.held.append(found)
    if found.kind not in kinds or (len(found.shape) != 1 if shape is None else found.shape != shape):
        wanted = "with one axis" if shape is None else f"of shape {shape}"
        raise InputError(f"{name} must be {' or '.join(kinds)} {wanted}, not {found.kind} of shape {found.shape}")
    if not found.writable:
        raise InputError(f"{name} is read-only")
    return found


cdef tuple spacing(Tensor matrix, str name, bint may_be_broadcast):
    """The bytes from one row to the next, and from one value to the next. A row has all axes but the first."""
    if matrix.strides is None or 0 in matrix.shape:
        return math.prod(matrix.shape[1:]) * matrix.itemsize, matrix.itemsize
    axes = [(size, stride) for size, stride in zip(matrix.shape[1:], matrix.strides[1:]) if size > 1]
    pitch, step = matrix.strides[0] if matrix.shape[0] > 1 else 0, axes[-1][1] if axes else matrix.itemsize
    if any([outer[1] != inner[0] * inner[1] for outer, inner in zip(axes, axes[1:])]):
        raise InputError(f"the values in a row of {name} must be evenly spaced, but its strides are {matrix.strides}")
    if not may_be_broadcast and (step == 0 or (pitch == 0 and matrix.shape[0] > 1)):
        raise InputError(f"{name} is a broadcast view, with strides {matrix.strides}")
    return pitch, step


cdef object from_dlpack(values, str name, stream):
    ordinal = gpu_of(values)
    cdef Backend home = None if ordinal is None else gpu(ordinal)
    cdef size_t handle = stream_handle(stream)
    if home is not None:
        home.check_usable(handle)
    cdef Tensor found = tensor(values, name, home, handle)
    dtype = found.__array_interface__["typestr"]
    if 0 in found.shape:
        array = np.empty(found.shape, dtype)
    elif home is None:
        array = np.asarray(found)
    else:
        reaches = [(size - 1) * stride for size, stride in zip(found.shape, found.strides)]
        behind = -sum([min(reach, 0) for reach in reaches])
        span = np.empty(sum(map(abs, reaches)) + found.itemsize, np.uint8)
        home.read(found.address - behind, span, handle)
        array = np.ndarray(found.shape, dtype, span, behind, found.strides)
    return array, found.kind == "bfloat16"


def host_values(values, str name, stream):
    """`values` as a NumPy array, copied only from a GPU; and whether it holds the bits of bfloat16 numbers."""
    values = from_arrow(values)
    if not isinstance(values, np.ndarray) and hasattr(values, "__dlpack__"):
        return from_dlpack(values, name, stream)
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        raise InputError(f"{name}{np.argwhere(values.mask)[0].tolist()} is masked")
    try:
        array = as_array(values, name)
    except (ValueError, TypeError) as error:
        raise InputError(f"{name} must be a rectangular array of numbers: {error}") from error
    if array.dtype.kind == "f" and array.size and not hasattr(values, "dtype") and not (abs(array) < 2**53).all():
        items = np.array(values, object).ravel().tolist()
        if all([isinstance(item, Integral) for item in items]):  # NumPy has rounded them through a float.
            array = host_ids(items, name, any_number=True).reshape(array.shape)
    if array.dtype.name not in KINDS.values():
        raise InputError(f"{name} must be an array of numbers, not of {array.dtype}")
    return (array.view(np.uint16), True) if array.dtype.name == "bfloat16" else (array, False)
