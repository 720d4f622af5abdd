# Starts the driver, checks its results, and makes the queries that need no context. _cuda.pyx includes this file.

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

# The first driver release that supports each CUDA version for which the kernels are compiled.
RELEASES = {12000: 525, 12030: 545}

GpuInfo = namedtuple("GpuInfo", ["name", "model", "uuid", "total"])


class NoGpuError(DeviceError):
    """The machine has no driver or no GPU, as opposed to a broken one."""


class RefusedError(DeviceError):
    """The driver declined a call's arguments, as it does where it lacks a feature. The device is not at fault."""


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
        refused = result in (
            cu.CUDA_ERROR_INVALID_VALUE,
            cu.CUDA_ERROR_INVALID_DEVICE,  # It also means that a sound device cannot do what was asked.
            cu.CUDA_ERROR_NOT_SUPPORTED,
            cu.CUDA_ERROR_NOT_PERMITTED,
        )
        raise (RefusedError if refused else DeviceError)(f"{failure}. Run edgepack-verify to check this machine.")


cdef extern from * nogil:
    """
    static thread_local unsigned long long saved_capture_modes;
    """
    u64 saved_capture_modes  # A stack of the modes to restore, with two bits for each, since calls can nest.


cdef void relax_capture_mode(cu.CUstreamCaptureMode mode) noexcept nogil:
    """In the default mode, a thread that waits, polls or allocates ends the capture of any other thread."""
    global saved_capture_modes
    cdef cu.CUstreamCaptureMode theirs = mode
    cu.cuThreadExchangeStreamCaptureMode(&theirs)
    saved_capture_modes = saved_capture_modes << 2 | <u64>theirs
    if theirs > mode:  # The caller's mode was more relaxed than ours, so it is put back.
        cu.cuThreadExchangeStreamCaptureMode(&theirs)


cdef void restore_capture_mode() noexcept nogil:
    global saved_capture_modes
    cdef cu.CUstreamCaptureMode theirs = <cu.CUstreamCaptureMode>(saved_capture_modes & 3)
    saved_capture_modes >>= 2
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
    except RuntimeError as error:  # This is how the bindings say that they could not attach to a driver.
        found = ctypes.c_int()
        try:
            library = ctypes.CDLL("libcuda.so.1")
        except OSError:
            raise NoGpuError("no NVIDIA driver is installed (libcuda.so.1 was not found)") from None
        if hasattr(library, "cuDriverGetVersion") and library.cuDriverGetVersion(ctypes.byref(found)) == 0:
            require_driver(found.value, min(RELEASES))
        raise DeviceError(f"the NVIDIA driver is unusable: {error}. Run edgepack-verify.") from None
    if result == cu.CUDA_ERROR_STUB_LIBRARY:
        raise NoGpuError("no NVIDIA driver is installed (libcuda.so.1 is the toolkit's stub)")
    if result == cu.CUDA_ERROR_NO_DEVICE:
        raise NoGpuError(f"no GPU is visible (CUDA_VISIBLE_DEVICES={os.environ.get('CUDA_VISIBLE_DEVICES')!r})")
    if result == cu.CUDA_ERROR_NOT_INITIALIZED:  # This process was forked after another library started CUDA.
        raise DeviceError(f"cuInit failed with {describe(result)}. {FORK_ADVICE}")
    check(result, "cuInit")
    started = True
    check(cu.cuDriverGetVersion(&version), "cuDriverGetVersion")
    require_driver(version, min(RELEASES))
    return version


def version_name(int version):
    return f"{version // 1000}.{version % 1000 // 10}"


def require_driver(int found, int needed):
    if found < needed:
        raise UnsupportedGpuError(
            f"the driver supports CUDA {version_name(found)}, and edgepack needs {version_name(needed)}, which came "
            f"with driver {RELEASES[needed]}"
        )


def ptx_requirements(bytes ptx):
    """The oldest driver's CUDA version and the lowest compute capability, as in 70, that can load this PTX."""
    header = re.search(rb"^\.version 8\.([03])\n\.target sm_(\d+)$", ptx, re.MULTILINE)
    if header is None:
        raise DeviceError("kernels.ptx is damaged. Reinstall edgepack.")
    return 12000 + 10 * int(header[1]), int(header[2])


cdef cu.CUdevice device_at(int ordinal) except? -1:
    cdef cu.CUdevice device
    check(cu.cuDeviceGet(&device, ordinal), "cuDeviceGet")
    return device


cdef int attribute(cu.CUdevice device, cu.CUdevice_attribute which) except? -1:
    cdef int value
    check(cu.cuDeviceGetAttribute(&value, which, device), "cuDeviceGetAttribute")
    return value


cdef object optional_attribute(cu.CUdevice device, cu.CUdevice_attribute which):
    """An attribute that came after CUDA 12.0, or None if this driver does not know it."""
    try:
        return attribute(device, which)
    except RefusedError:
        return None


cdef list host_locations(cu.CUdevice device):
    """Where host pages may come from, best first, as a location's type and number.

    NUMA pages come first, since only they can be shared with other processes. They come from the one node named, which
    may be full, have no memory, or be outside this container, so the GPU's own node is followed by all the others.
    """
    nearest = optional_attribute(device, cu.CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID)  # It came with NUMA pages, in CUDA 12.2.
    has_numa = optional_attribute(device, cu.CU_DEVICE_ATTRIBUTE_HOST_NUMA_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED)
    locations = []
    if nearest is not None and has_numa != 0:
        listed = sorted([int(path.name[4:]) for path in Path("/sys/devices/system/node").glob("node[0-9]*")])
        nodes = dict.fromkeys([max(nearest, 0), *listed, 0])  # A machine without NUMA has node 0.
        locations += [(cu.CU_MEM_LOCATION_TYPE_HOST_NUMA, node) for node in nodes]
    if optional_attribute(device, cu.CU_DEVICE_ATTRIBUTE_HOST_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED):
        locations.append((cu.CU_MEM_LOCATION_TYPE_HOST, 0))
    return locations


cdef cu.CUmemAllocationProp page_properties(tuple location, bint shareable) except *:
    cdef cu.CUmemAllocationProp properties
    memset(&properties, 0, sizeof(properties))
    properties.type = cu.CU_MEM_ALLOCATION_TYPE_PINNED
    properties.location.type, properties.location.id = location
    if shareable:
        properties.requestedHandleTypes = cu.CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR
    return properties


def list_gpus():
    """The visible GPUs. Listing them creates no context."""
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
        found.append(GpuInfo(f"cuda:{ordinal}", model.decode(), f"GPU-{UUID(bytes=identity.bytes[:16])}", total))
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
