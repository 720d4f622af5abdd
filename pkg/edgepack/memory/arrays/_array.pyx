"""The type of every result."""

cimport cython
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_IsValid, PyCapsule_New
from cpython.ref cimport Py_DECREF, Py_INCREF
from libc.stdint cimport int64_t
from libc.stdlib cimport calloc, free

from edgepack.backend._base cimport LEGACY_STREAM, Backend, stream_handle
from edgepack.memory.allocator._heap cimport Py_IsFinalizing, Py_IsInitialized
from edgepack.memory.arrays._dlpack cimport (
    DL_BOOL,
    DL_COMPLEX,
    DL_CPU,
    DL_FLOAT,
    DL_INT,
    DL_IS_COPIED,
    DL_UINT,
    DLManagedTensor,
    DLManagedTensorVersioned,
    DLTensor,
)

import math

import numpy as np

from edgepack._errors import system_errors


# DLPack has no dates, so those go as their integers.
cdef dict TYPE_CODES = {"i": DL_INT, "M": DL_INT, "u": DL_UINT, "f": DL_FLOAT, "c": DL_COMPLEX, "b": DL_BOOL}


@cython.final
cdef class Array:
    """A finished result in a reservation. Any framework takes it through DLPack, uncopied.

    Its memory is reused once the array and all that was made from it are gone, and the streams that it was
    exported to have finished what they had queued by then. A batch's arrays share one allocation. All are
    C-contiguous, but for the ``edge_index`` of a ``LayerBlock``.

    Attributes
    ----------
    shape : tuple of int
    dtype : numpy.dtype

    Examples
    --------
    >>> degrees = ep.GraphTable.from_edges([7, 7], [8, 9]).degree([7, 8])
    >>> degrees.shape, degrees.numpy()
    ((2,), array([2, 0]))
    """

    def __init__(self):
        raise TypeError("an Array is a result; Reservation.allocate makes an empty one")

    @property
    def device(self):
        """``"cpu"`` or ``"cuda:N"``."""
        return self.block.heap.backend.name

    @property
    def nbytes(self):
        """The bytes of its values."""
        return math.prod(self.shape) * self.dtype.itemsize

    def __len__(self):
        return self.shape[0]

    def __bool__(self):
        return bool(self.numpy())

    def __eq__(self, other):
        return self.numpy() == other

    def __ne__(self, other):
        return self.numpy() != other

    def __reduce__(self):
        raise TypeError("an edgepack Array cannot be pickled; send array.numpy(), or a framework's tensor")

    def __repr__(self):
        return f"Array(shape={self.shape}, dtype={self.dtype}, device={self.device!r})"

    def numpy(self, *, stream=None):
        """The values on the host: a view on the CPU, and from a GPU a copy, made on ``stream``."""
        cdef Backend backend = self.block.heap.backend
        if backend.on_host:
            return np.asarray(HostView(self))
        with system_errors("copy the array"):
            out = np.empty(self.shape, self.dtype)
        cdef size_t handle = stream_handle(stream)
        self.block.order_before(handle)
        for number, run in enumerate(out if self.pitch else [out.reshape(-1)]):
            backend.read(self.address + number * self.pitch, run.view(np.uint8), handle)
        return out

    def tolist(self):
        """The values as Python numbers."""
        with system_errors("list the array"):
            return self.numpy().tolist()

    def __array__(self, dtype=None, copy=None):
        if copy is False and not self.block.heap.backend.on_host:
            raise ValueError(f"an array on {self.device} cannot reach NumPy without a copy")
        return np.asarray(self.numpy(), dtype) if copy is None else np.array(self.numpy(), dtype, copy=copy)

    def record_stream(self, stream):
        """Say that work on ``stream`` uses this array, so that its memory is not reused under that work.

        DLPack does this for the stream that is current at the export. The stream must outlive the array; one
        that is given as an object is kept alive.
        """
        self.block.record_stream(stream_handle(stream), stream)

    def __dlpack_device__(self):
        return self.block.heap.backend.dlpack_device

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        if dl_device is not None and tuple(dl_device) != self.__dlpack_device__():
            if tuple(dl_device) != (DL_CPU, 0) or copy is False:
                raise BufferError(f"an array on {self.device} can only be exported there, or copied to the CPU")
            return export_host_copy(self.numpy(), max_version)
        self.block.heap.backend.check_process()
        # The consumer waits for any unfinished write, and reuse must wait for the consumer.
        # With -1 the consumer names no stream. We then assume the legacy one, with which most others are ordered.
        cdef size_t handle = stream_handle(None if stream == -1 else stream)
        if stream != -1 or copy:
            self.block.order_before(handle)
        cdef Array array = self.copy(handle) if copy else self
        array.block.record_stream(handle)
        return export(array, max_version is not None and max_version[0] >= 1, bool(copy))

    cdef Array copy(self, size_t stream):
        cdef Backend backend = self.block.heap.backend
        cdef size_t runs = self.shape[0] if self.pitch else 1, run, nbytes = self.nbytes, length = nbytes // runs
        backend.check_usable(stream)
        cdef Array out = view(self.block.heap.allocate(nbytes, self.block.owner), 0, self.shape, self.dtype)
        with nogil:
            for run in range(runs):
                backend.copy(out.address + run * length, self.address + run * self.pitch, length, stream)
        backend.finish(stream)
        return out


cdef Array view(Block block, size_t offset, tuple shape, object dtype):
    cdef Array array = Array.__new__(Array)
    array.block, array.address, array.shape, array.dtype = block, block.address + offset, shape, dtype
    return array


def as_vector(Block block not None, size_t size, dtype):
    return view(block, 0, (size,), np.dtype(dtype))


def block_of(Array array not None):
    return array.block


def alias(Array array not None, dtype=None, size_t alignment=1):
    cdef Array source = array
    if array.pitch or array.address % alignment:
        array.block.order_before(LEGACY_STREAM)
        source = array.copy(LEGACY_STREAM)
    return view(source.block, source.address - source.block.address, array.shape, dtype or array.dtype)


def columns(Array array not None, size_t start, size_t stop):
    cdef size_t itemsize = array.dtype.itemsize, length = array.shape[-1]
    if not start <= stop <= length or array.pitch:
        raise ValueError(f"{array!r} has no columns {start} to {stop}")
    cdef size_t offset = array.address - array.block.address + start * itemsize
    cdef Array part = view(array.block, offset, (*array.shape[:-1], stop - start), array.dtype)
    if len(array.shape) == 2 and 0 < stop - start < length:
        part.pitch = length * itemsize
    return part


@cython.final
cdef class HostView:
    """The base of a NumPy view of an Array. DLPack is not used, since older NumPy makes such views read-only."""

    cdef Array array

    def __init__(self, Array array):
        self.array = array

    @property
    def __array_interface__(self):
        cdef Array array = self.array
        strides, data = (array.pitch, array.dtype.itemsize) if array.pitch else None, (array.address, False)
        return {"version": 3, "shape": array.shape, "strides": strides, "typestr": array.dtype.str, "data": data}


ctypedef fused Managed:
    DLManagedTensor
    DLManagedTensorVersioned


cdef void delete(Managed* managed) noexcept nogil:
    # A consumer may call this on any thread, or after Python has shut down, when there is nothing left to free.
    if Py_IsInitialized() and not Py_IsFinalizing():
        with gil:
            Py_DECREF(<object>managed.owner)
    free(managed)


cdef void delete_unused(object capsule) noexcept:
    """Free a capsule that nobody took. A consumer renames the one that it takes, and calls the deleter itself."""
    if PyCapsule_IsValid(capsule, "dltensor"):
        delete(<DLManagedTensor*>PyCapsule_GetPointer(capsule, "dltensor"))
    elif PyCapsule_IsValid(capsule, "dltensor_versioned"):
        delete(<DLManagedTensorVersioned*>PyCapsule_GetPointer(capsule, "dltensor_versioned"))


cdef object export_host_copy(values, max_version):
    values = values.view(np.int64) if values.dtype.kind == "M" else values
    try:
        capsule = values.__dlpack__(max_version=max_version)
    except TypeError:  # NumPy before 2.1 exports only the older kind of capsule.
        return values.__dlpack__()
    if PyCapsule_IsValid(capsule, "dltensor_versioned"):
        (<DLManagedTensorVersioned*>PyCapsule_GetPointer(capsule, "dltensor_versioned")).flags |= DL_IS_COPIED
    return capsule


cdef object export(Array array, bint versioned, bint copied):
    cdef DLTensor tensor
    cdef int axis
    cdef int64_t stride = 1
    owner = None if 0 in array.shape else array  # An empty tensor has no address, and holds no memory.
    # DLPack asks for an aligned pointer and an offset, but several frameworks ignore the offset.
    tensor.data = NULL if owner is None else <void*>array.address
    tensor.byte_offset, tensor.ndim = 0, len(array.shape)
    tensor.device_type, tensor.device_id = array.__dlpack_device__()
    tensor.code, tensor.bits, tensor.lanes = TYPE_CODES[array.dtype.kind], 8 * array.dtype.itemsize, 1

    # One allocation holds the header, which may be of either kind, then the shape, and then the strides.
    cdef char* memory = <char*>calloc(1, sizeof(DLManagedTensorVersioned) + 2 * tensor.ndim * sizeof(int64_t))
    if not memory:
        raise MemoryError
    tensor.shape = <int64_t*>(memory + sizeof(DLManagedTensorVersioned))
    tensor.strides = tensor.shape + tensor.ndim
    for axis in reversed(range(tensor.ndim)):
        tensor.shape[axis], tensor.strides[axis] = array.shape[axis], stride
        stride *= max(tensor.shape[axis], 1)
    if array.pitch:
        tensor.strides[0] = array.pitch // array.dtype.itemsize

    Py_INCREF(owner)
    if versioned:
        (<DLManagedTensorVersioned*>memory)[0] = DLManagedTensorVersioned(
            1, 0, <void*>owner, delete[DLManagedTensorVersioned], DL_IS_COPIED if copied else 0, tensor
        )
        return PyCapsule_New(memory, "dltensor_versioned", delete_unused)
    (<DLManagedTensor*>memory)[0] = DLManagedTensor(tensor, <void*>owner, delete[DLManagedTensor])
    return PyCapsule_New(memory, "dltensor", delete_unused)
