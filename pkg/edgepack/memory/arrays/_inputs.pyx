"""Vectors of ids from a caller: lists, columns, NumPy arrays and anything with DLPack, on the host or on a GPU."""

cimport cython
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_IsValid

from edgepack.backend._base cimport LEGACY_STREAM, PER_THREAD_STREAM, stream_handle
from edgepack.backend._ids cimport host_view, ids_width
from edgepack.backend._native cimport i64
from edgepack.memory.arrays._array cimport Array, export
from edgepack.memory.arrays._dlpack cimport (
    DL_CUDA,
    DL_CUDA_MANAGED,
    DL_FLOAT,
    DL_INT,
    DL_UINT,
    DLManagedTensor,
    DLManagedTensorVersioned,
)

import sys
from contextlib import nullcontext
from numbers import Integral, Real

import numpy as np

from edgepack._arguments import integer
from edgepack._errors import EdgepackError, InputError, system_errors
from edgepack.backend._devices import gpu
from edgepack.memory.arrays._columns import from_arrow
from edgepack.memory.arrays._lazy import as_array, check_host_memory

TYPE_NAMES = {2: "float", 4: "bfloat", 5: "complex", 6: "bool"}


@cython.final
cdef class Vector:
    """A one-dimensional input. `ids` points into `source`: a NumPy array or, if `gpu` is set, a DLPack capsule.

    The capsule is held rather than consumed, so its own destructor tells the producer when we are done.
    """

    cdef object to_host(self, size_t start, size_t size, size_t stream):
        if self.gpu is None:
            return self.source[start:start + size]
        if size == 0:
            return np.empty(0, self.dtype)
        cdef i64 reach = <i64>(size - 1) * self.ids.stride
        span = np.empty(abs(reach) + self.dtype.itemsize, np.uint8)
        self.gpu.read(<size_t>(self.ids.data + <i64>start * self.ids.stride + min(reach, 0)), span, stream)
        return np.ndarray(size, self.dtype, span, max(-reach, 0), (self.ids.stride,))


def gpu_of(values):
    """The ordinal of the GPU that `values` lies on, or None."""
    if isinstance(values, np.ndarray) or not hasattr(values, "__dlpack_device__"):
        return None
    try:
        kind, ordinal = values.__dlpack_device__()
    except Exception as error:
        if hasattr(values, "__arrow_c_array__"):  # It is on the host. An older PyArrow says so only of plain numbers.
            return None
        raise InputError(f"cannot tell which device a {type(values).__name__} is on: {error}") from error
    return int(ordinal) if int(kind) in (DL_CUDA, DL_CUDA_MANAGED) else None


def host_ids(values, str name, stream=None, *, bint any_number=False):
    """`values` as a NumPy array of integers, copied only if need be. `any_number` also allows floats and datetimes."""
    ordinal = gpu_of(values)
    if ordinal is None:
        return on_host(values, name, any_number).source
    cdef size_t handle = stream_handle(stream)
    gpu(ordinal).check_usable(handle)
    cdef Vector found = on_gpu(values, name, gpu(ordinal), handle, any_number)
    return found.to_host(0, found.ids.size, handle)


cdef Vector vector(object values, str name, Backend reader, size_t stream, bint any_number):
    """Leave `values` in place, ready for `stream`, if it is on the GPU of `reader`. Otherwise bring it to the host."""
    ordinal = gpu_of(values)
    if ordinal is None:
        return on_host(values, name, any_number)
    if reader.dlpack_device == (DL_CUDA, ordinal):
        return on_gpu(values, name, reader, stream, any_number)
    return on_host(host_ids(values, name, any_number=any_number), name, any_number)


cdef object exact_numbers(values, array, str name):
    """Accept floats, datetimes or a mask, but refuse any value that NumPy had to round to make `array`."""
    if array.dtype.kind == "M":
        return array
    if array.dtype.kind == "b":
        return array.view(np.uint8)
    if array.dtype.kind == "f" and array.dtype.itemsize <= 8 and hasattr(values, "dtype"):
        return array if array.dtype.itemsize > 2 else array.astype(np.float32)
    check_host_memory(values, name)
    if all([isinstance(value, Integral) for value in values]):
        numbers = exact_integers(values, name)
        if numbers.tolist() != [int(value) for value in values]:
            raise InputError(f"{name} has both negative numbers and some of 2**63 or more, which no 64-bit type holds")
        return numbers
    for i, value in enumerate(values):
        if isinstance(value, Integral):
            value = integer(value, f"{name}[{i}]", -2**63, 2**64 - 1)
        if not isinstance(value, Real) or (value == value and float(value) != value):
            raise InputError(f"{name}[{i}] is {value!r}, which is no number that a 64-bit float holds")
    return np.array(values, np.float64)


cdef object exact_integers(values, str name):
    """Convert item by item, since NumPy would round a sequence such as [-1, 2**63] through a float."""
    if isinstance(first := next(iter(values)), str):
        raise InputError(
            f"{name}[0] must be an integer, not {first!r}; if the graph has names, graph.names.encode gives their keys"
        )
    check_host_memory(values, name)
    numbers = [integer(value, f"{name}[{i}]", -2**63, 2**64 - 1) for i, value in enumerate(values)]
    patterns = np.array([number % 2**64 for number in numbers], np.uint64)
    return patterns if min(numbers) >= 0 and max(numbers) >= 2**63 else patterns.view(np.int64)


cdef Vector on_host(values, str name, bint any_number):
    try:
        return read_on_host(values, name, any_number)
    except MemoryError:  # The context is entered only now, since it would slow every small call.
        with system_errors(f"read {name}"):
            raise


cdef Vector read_on_host(values, str name, bint any_number):
    wanted = "numbers" if any_number else "integers"
    try:
        if isinstance(values, np.ndarray) or (type(values) is list and values and type(values[0]) is int):
            array = np.asarray(values)
        else:
            values = from_arrow(values)
            is_tensor = hasattr(values, "__dlpack__") and not isinstance(values, np.ndarray)
            array = np.from_dlpack(values) if is_tensor else as_array(values, name)
    except (ValueError, TypeError, BufferError, RuntimeError) as error:
        raise InputError(f"{name} must be a one-dimensional array of {wanted}: {error}") from error
    if array.ndim != 1:
        got = f"shape {array.shape}" if array.ndim else f"a single {type(values).__name__}"
        raise InputError(f"{name} must be a one-dimensional array of {wanted}, not {got}")
    if type(values) is not np.ndarray and isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        raise InputError(f"{name}[{values.mask.argmax()}] is masked")
    kind = array.dtype.kind
    if kind not in "iu":
        if array.size == 0 and not (any_number and kind == "M"):
            array = np.empty(0, np.int64)
        elif any_number:
            array = exact_numbers(values, array, name)
        elif kind == "O" or not hasattr(values, "dtype"):
            array = exact_integers(values, name)
        else:
            at = (array != array).argmax()  # One gap, which is NaN, turns a whole column of integers into floats.
            raise InputError(f"{name} must be integers, not {array.dtype} ({name}[{at}] is {array[at].item()!r})")
    if not (array.dtype.isnative and array.flags.aligned):
        array = array.astype(array.dtype.newbyteorder("="))
    cdef Vector found = Vector.__new__(Vector)
    found.dtype, found.source = array.dtype, array
    found.ids = host_view(array.view(np.int64) if kind == "M" else array)
    return found


cdef DLTensor* tensor_in(capsule, str name) except NULL:
    cdef DLManagedTensorVersioned* versioned
    if PyCapsule_IsValid(capsule, "dltensor"):
        return &(<DLManagedTensor*>PyCapsule_GetPointer(capsule, "dltensor")).tensor
    if PyCapsule_IsValid(capsule, "dltensor_versioned"):
        versioned = <DLManagedTensorVersioned*>PyCapsule_GetPointer(capsule, "dltensor_versioned")
        if versioned.major == 1:
            return &versioned.tensor
    raise InputError(f"{name}.__dlpack__ did not return a fresh capsule of DLPack 1.x or earlier")


cdef object current_in_pytorch(values):
    """PyTorch exports only from its current GPU, which it remembers for itself rather than read from the context."""
    torch = sys.modules.get("torch")
    return torch.cuda.device(values.device) if isinstance(values, getattr(torch, "Tensor", ())) else nullcontext()


cdef object capsule_of(values, str name, Backend home, size_t stream):
    """Export `values` from the GPU `home`, ready for `stream`."""
    if type(values) is Array:
        # The stream is not recorded, since it may be destroyed before the array. A call that does not wait records it.
        home.check_process()
        (<Array>values).block.order_before(stream)
        return export(<Array>values, True, False)
    if stream == PER_THREAD_STREAM:  # PyTorch refuses it, and it waits for the legacy stream anyway.
        stream = LEGACY_STREAM
    try:
        with current_in_pytorch(values):
            try:  # A producer takes the default stream to be that of the current context.
                return home.call_in_context(values.__dlpack__, stream=stream, max_version=(1, 0))
            except TypeError:  # This is how the protocol recognises a producer from before version 1.
                return home.call_in_context(values.__dlpack__, stream=stream)
    except EdgepackError:
        raise
    except (ValueError, TypeError, BufferError, RuntimeError) as error:
        raise InputError(f"{name} could not be exported through DLPack: {error}") from error


cdef Vector on_gpu(values, str name, Backend home, size_t stream, bint any_number):
    cdef Vector found = Vector.__new__(Vector)
    wanted = "integers, float32 or float64" if any_number else "integers"
    found.source = capsule_of(values, name, home, stream)
    cdef DLTensor* tensor = tensor_in(found.source, name)
    if tensor.ndim != 1:
        shape = tuple([tensor.shape[axis] for axis in range(tensor.ndim)])
        raise InputError(f"{name} must be a one-dimensional array of {wanted}, not shape {shape}")
    if tensor.shape[0] == 0:
        found.dtype = np.dtype(np.int64)
    elif tensor.code in (DL_INT, DL_UINT) and tensor.bits in (8, 16, 32, 64) and tensor.lanes == 1:
        found.dtype = np.dtype(f"{'i' if tensor.code == DL_INT else 'u'}{tensor.bits // 8}")
    elif any_number and tensor.code == DL_FLOAT and tensor.bits in (32, 64) and tensor.lanes == 1:
        found.dtype = np.dtype(f"f{tensor.bits // 8}")
    else:
        kind = TYPE_NAMES.get(tensor.code, f"DLPack type {tensor.code} of width ")
        raise InputError(f"{name} must be {wanted}, not {kind}{tensor.bits}")
    found.gpu = home
    found.ids.data = <const char*>tensor.data + tensor.byte_offset
    found.ids.stride = (tensor.strides[0] if tensor.strides else 1) * found.dtype.itemsize
    found.ids.size = tensor.shape[0]
    found.ids.width = ids_width(found.dtype)
    if found.ids.size and <size_t>found.ids.data % found.dtype.itemsize:
        # A misaligned load would break CUDA for the whole process, so the values go through the host.
        return on_host(found.to_host(0, found.ids.size, stream), name, any_number)
    return found
