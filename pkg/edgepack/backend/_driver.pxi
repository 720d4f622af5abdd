# Starting the driver, checking its results, and what it says without a context. Part of _cuda.pyx.

cdef bint started = False
cdef bint forked = False  # This process is a child, forked after the driver was started.

FORK_ADVICE = (
    "CUDA cannot be used in a process that was forked after CUDA was started. "
    "Start workers with the 'spawn' method, or keep the table on the CPU."
)
CAPTURE_ADVICE = (
    "A CUDA graph is being captured on another stream. Make this call before or after the capture, "
    "or use sample_into or gather(out=) on the stream that is being captured."
)

Card = namedtuple("Card", ["name", "model", "uuid", "total"])


class NoGpuError(DeviceError):
    """The machine has no driver or no GPU, as opposed to a broken one."""


def _note_fork():
    global forked
    forked = started


os.register_at_fork(after_in_child=_note_fork)


cdef str describe(cu.CUresult result):
    cdef const char* name = NULL
    cdef const char* text = NULL
    cu.cuGetErrorName(result, &name)
    cu.cuGetErrorString(result, &text)
    return f"{name.decode()} ({text.decode()})" if name and text else f"error {<int>result}"


cdef int check(cu.CUresult result, const char* call) except -1 nogil:
    if result == cu.CUDA_SUCCESS:
        return 0
    with gil:
        failure = f"{call.decode()} failed with {describe(result)}"
        if result == cu.CUDA_ERROR_OUT_OF_MEMORY:
            raise OutOfMemoryError(failure)
        if cu.CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED <= result <= cu.CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD:
            raise DeviceError(f"{failure}. {CAPTURE_ADVICE}")
        raise DeviceError(f"{failure}. Run edgepack-verify to check this machine.")


cdef extern from * nogil:
    """
    static thread_local unsigned long long callers_modes;
    """
    u64 callers_modes  # A stack, with two bits for each.


cdef void ease_capture_mode(cu.CUstreamCaptureMode mode) noexcept nogil:
    """In the default mode, a thread that waits, polls or allocates ends the capture of any other thread."""
    global callers_modes
    cdef cu.CUstreamCaptureMode theirs = mode
    cu.cuThreadExchangeStreamCaptureMode(&theirs)
    callers_modes = callers_modes << 2 | <u64>theirs
    if theirs > mode:  # Easier still.
        cu.cuThreadExchangeStreamCaptureMode(&theirs)


cdef void restore_capture_mode() noexcept nogil:
    global callers_modes
    cdef cu.CUstreamCaptureMode theirs = <cu.CUstreamCaptureMode>(callers_modes & 3)
    callers_modes >>= 2
    cu.cuThreadExchangeStreamCaptureMode(&theirs)


def driver_version():
    """Start the driver, and return the CUDA version that it supports, as 1000 * major + 10 * minor."""
    global started
    cdef cu.CUresult result
    cdef int version
    if forked:
        raise DeviceError(FORK_ADVICE)
    try:
        with nogil:
            result = cu.cuInit(0)
    except RuntimeError as error:  # How the bindings say that they could not attach to a driver.
        try:
            ctypes.CDLL("libcuda.so.1")
        except OSError:
            raise NoGpuError("no NVIDIA driver is installed (libcuda.so.1 was not found)") from None
        raise DeviceError(f"the NVIDIA driver is unusable: {error}. Run edgepack-verify.") from None
    if result == cu.CUDA_ERROR_STUB_LIBRARY:
        raise NoGpuError("no NVIDIA driver is installed (libcuda.so.1 is the toolkit's stub)")
    if result == cu.CUDA_ERROR_NO_DEVICE:
        raise NoGpuError(f"no GPU is visible (CUDA_VISIBLE_DEVICES={os.environ.get('CUDA_VISIBLE_DEVICES')!r})")
    if result == cu.CUDA_ERROR_NOT_INITIALIZED:  # Forked after another library started it.
        raise DeviceError(f"cuInit failed with {describe(result)}. {FORK_ADVICE}")
    check(result, "cuInit")
    started = True
    check(cu.cuDriverGetVersion(&version), "cuDriverGetVersion")
    return version


cdef cu.CUdevice device_at(int ordinal) except? -1:
    cdef cu.CUdevice device
    check(cu.cuDeviceGet(&device, ordinal), "cuDeviceGet")
    return device


cdef int attribute(cu.CUdevice device, cu.CUdevice_attribute which) except? -1:
    cdef int value
    check(cu.cuDeviceGetAttribute(&value, which, device), "cuDeviceGetAttribute")
    return value


cdef list host_nodes(cu.CUdevice device):
    """The NUMA nodes, starting with the GPU's own. A machine without NUMA has node 0."""
    nearest = max(attribute(device, cu.CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID), 0)
    listed = sorted([int(path.name[4:]) for path in Path("/sys/devices/system/node").glob("node[0-9]*")])
    return list(dict.fromkeys([nearest, *listed, 0]))


def cards():
    """The visible GPUs. Creates no context."""
    cdef int count
    cdef char[256] model
    cdef cu.CUuuid identity
    cdef size_t total
    driver_version()
    check(cu.cuDeviceGetCount(&count), "cuDeviceGetCount")
    found = []
    for ordinal in range(count):
        device = device_at(ordinal)
        check(cu.cuDeviceGetName(model, sizeof(model), device), "cuDeviceGetName")
        check(cu.cuDeviceGetUuid(&identity, device), "cuDeviceGetUuid")
        check(cu.cuDeviceTotalMem(&total, device), "cuDeviceTotalMem")
        found.append(Card(f"cuda:{ordinal}", model.decode(), f"GPU-{UUID(bytes=identity.bytes[:16])}", total))
    return found


def current_ordinal():
    """The GPU of this thread's current context, else 0."""
    cdef cu.CUcontext context
    cdef cu.CUdevice device = 0
    driver_version()
    check(cu.cuCtxGetCurrent(&context), "cuCtxGetCurrent")
    if context:
        check(cu.cuCtxGetDevice(&device), "cuCtxGetDevice")
    return device
