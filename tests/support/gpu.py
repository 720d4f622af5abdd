"""What a framework does with streams and DLPack, on the driver API alone, so that it runs on any driver."""

import ctypes
import weakref
from contextlib import contextmanager

import numpy as np
from cuda.bindings import driver as cu

_pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_rename = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(("PyCapsule_SetName", ctypes.pythonapi))
_USED = b"used_dltensor"
_USLEEP = ctypes.cast(ctypes.CDLL(None).usleep, ctypes.c_void_p).value


class ManagedTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("dtype", ctypes.c_uint8 * 4),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
        ("owner", ctypes.c_void_p),
        ("deleter", ctypes.CFUNCTYPE(None, ctypes.c_void_p)),
    )


def ok(result):
    assert result[0] == cu.CUresult.CUDA_SUCCESS, result[0].name
    return result[1] if len(result) == 2 else result[1:]


@contextmanager
def context(ordinal=0):
    """It stays retained, as a framework's does: its last release would destroy all that was made in it."""
    ok(cu.cuInit(0))
    primary = ok(cu.cuDevicePrimaryCtxRetain(ordinal))
    ok(cu.cuCtxPushCurrent(primary))
    try:
        yield primary
    finally:
        ok(cu.cuCtxPopCurrent())


def free_bytes(ordinal=0):
    with context(ordinal):
        return ok(cu.cuMemGetInfo())[0]


class Stream:
    """A stream that orders with no other. Make it inside `context`."""

    def __init__(self):
        self.handle = int(ok(cu.cuStreamCreate(cu.CUstream_flags.CU_STREAM_NON_BLOCKING)))

    def __cuda_stream__(self):
        return 0, self.handle

    def delay(self):
        ok(cu.cuLaunchHostFunc(self.handle, cu.CUhostFn(_USLEEP), 30_000))

    def copy(self, target, source, nbytes):
        ok(cu.cuMemcpyDtoDAsync(target, source, nbytes, self.handle))

    def synchronize(self):
        ok(cu.cuStreamSynchronize(self.handle))

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.synchronize()
        ok(cu.cuStreamDestroy(self.handle))


class Tensor:
    """A copy of a NumPy array on a GPU. It is a producer from before DLPack 1.0, and exports `view` of itself."""

    def __init__(self, values, view=lambda array: array, *, ordinal=0, stream=None):
        self.host, self.ordinal, self.stream = np.array(values), ordinal, stream
        self.view = view(self.host)
        with context(ordinal):
            self.address = int(ok(cu.cuMemAlloc(max(self.host.nbytes, 1))))
            if self.host.nbytes:
                ok(cu.cuMemcpyHtoD(self.address, self.host.ctypes.data, self.host.nbytes))
            ok(cu.cuStreamSynchronize(0))

    def numpy(self):
        with context(self.ordinal):
            ok(cu.cuMemcpyDtoH(self.host.ctypes.data, self.address, self.host.nbytes))
        return self.host

    def __dlpack_device__(self):
        return 2, self.ordinal

    def __dlpack__(self, *, stream):
        assert stream != 0
        assert int(ok(cu.cuCtxGetDevice())) == self.ordinal  # As CuPy assumes, in reading `stream`.
        if self.stream:
            with context(self.ordinal):
                event = ok(cu.cuEventCreate(0))
                ok(cu.cuEventRecord(event, self.stream.handle))
                ok(cu.cuStreamWaitEvent(stream, event, 0))
                ok(cu.cuEventDestroy(event))
        capsule = self.view.__dlpack__()
        tensor = ManagedTensor.from_address(_pointer_in(capsule, b"dltensor"))
        tensor.data, tensor.byte_offset = self.address, self.view.ctypes.data - self.host.ctypes.data
        tensor.device[:] = self.__dlpack_device__()
        return capsule

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        with context(self.ordinal):
            ok(cu.cuCtxSynchronize())
            ok(cu.cuMemFree(self.address))


def consume(array, stream=None):
    """Take an array as a framework would. Call `delete` on the result, on any thread, to let it go."""
    capsule = array.__dlpack__(stream=stream)
    tensor = ManagedTensor.from_address(_pointer_in(capsule, b"dltensor"))
    _rename(capsule, _USED)
    return tensor


class _Requested:
    def __init__(self, array, request):
        self.array, self.request = array, request

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options | self.request)


def numpy_of(array, **request):
    """`np.from_dlpack` with a request for a device or a copy, which NumPy itself can make only from 2.1 on."""
    return np.from_dlpack(_Requested(array, request))


def delete(tensor):
    tensor.deleter(ctypes.addressof(tensor))  # ctypes releases the GIL around this.


def address_of(array):
    tensor = consume(array)
    address = tensor.data
    delete(tensor)
    return address


def flags_of(capsule):
    """They follow the version, the owner and the deleter."""
    return ctypes.c_uint64.from_address(_pointer_in(capsule, b"dltensor_versioned") + 24).value


@contextmanager
def marker(stream):
    """An event after the stream's queued work."""
    event = ok(cu.cuEventCreate(0))
    ok(cu.cuEventRecord(event, stream.handle))
    yield event
    ok(cu.cuEventDestroy(event))


def has_passed(event):
    return cu.cuEventQuery(event)[0] == cu.CUresult.CUDA_SUCCESS


@contextmanager
def captured(stream):
    """Captures what the body queues. Afterwards, calling the result replays that and waits."""
    graphs = []

    def replay():
        executable = ok(cu.cuGraphInstantiate(graphs[0], 0))
        ok(cu.cuGraphLaunch(executable, stream.handle))
        stream.synchronize()
        ok(cu.cuGraphExecDestroy(executable))

    ok(cu.cuStreamBeginCapture(stream.handle, cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL))
    try:
        yield replay
    finally:
        graphs.append(ok(cu.cuStreamEndCapture(stream.handle)))
        weakref.finalize(replay, cu.cuGraphDestroy, graphs[0])
