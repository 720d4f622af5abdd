"""The CUDA back end: the only code that touches cuda.bindings."""

cimport cython
from cuda.bindings cimport cydriver as cu
from libc.stdint cimport intptr_t
from libc.string cimport memcmp, memset
from libcpp.string cimport string
from libcpp.unordered_map cimport unordered_map
from libcpp.vector cimport vector

from edgepack.backend._base cimport LEGACY_STREAM, PER_THREAD_STREAM, Backend, Sequence
from edgepack.backend._native cimport Copy, Launch, Queue, kThreads, operation_id, u32, u64

import ctypes
import os
import re
from collections import namedtuple
from importlib.resources import files
from pathlib import Path
from uuid import UUID

from edgepack._errors import DeviceError, EdgepackError, InputError, OutOfMemoryError
from edgepack.backend._limits import CannotShareError, CannotSpillError, UnsupportedGpuError

include "_driver.pxi"


cdef struct Kernel:
    cu.CUfunction function
    u32 argument_bytes
    u64 resident_blocks  # The largest grid that is worth launching.


cdef struct Grid:
    cu.CUfunction function
    u32 blocks


cdef extern from "<shared_mutex>" namespace "std" nogil:
    cppclass shared_mutex:
        void lock()
        void unlock()
        void lock_shared()
        void unlock_shared()


# Held shared by each launch, and exclusively while a table's pages are swapped. Taken without the GIL.
cdef shared_mutex launches

# In the PTX: a kernel's name, that of its operation, and the bytes of its one parameter.
ENTRY_POINT = rb"\.entry (edgepack_(\w+))\(\s*\.param [^[]*\[(\d+)\]"

cdef enum:
    JIT_LOG_BYTES = 4096


cdef cu.CUmodule load_module(bytes ptx) except NULL:
    """Have the driver compile the PTX for the current context. If it cannot, the error quotes the compiler."""
    cdef const char* image = ptx  # Python ends it in the NUL that the driver needs.
    cdef char[JIT_LOG_BYTES] log
    cdef cu.CUjit_option[2] options = [cu.CU_JIT_ERROR_LOG_BUFFER, cu.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]
    cdef (void*)[2] values = [<void*>log, <void*>(JIT_LOG_BYTES - 1)]
    cdef cu.CUmodule module = NULL
    cdef cu.CUresult result
    memset(log, 0, JIT_LOG_BYTES)
    with nogil:
        result = cu.cuModuleLoadDataEx(&module, image, 2, options, values)
    if result not in (cu.CUDA_SUCCESS, cu.CUDA_ERROR_OUT_OF_MEMORY) and log[0]:
        said = " ".join((<char*>log).decode("utf-8", "replace").split())
        raise DeviceError(
            f"cuModuleLoadDataEx failed with {describe(result)}. The driver's compiler said: {said}. "
            "Run edgepack-verify to check this machine."
        )
    check(result, "cuModuleLoadDataEx")
    return module


@cython.no_gc_clear  # Destructors use it, at exit too.
cdef class CudaBackend(Backend):
    """One GPU's primary context and kernels. Made once, and kept for the life of the process.

    Each method makes that context current, and eases the thread's capture mode, only for its own driver calls.
    """

    cdef cu.CUdevice device
    cdef cu.CUcontext context
    cdef unordered_map[u64, Kernel] kernels  # By the id of their operation.
    cdef vector[cu.CUevent] spare_events
    cdef dict spare_mailboxes  # Pinned host memory, by size.
    cdef bint can_share

    def __init__(self, int ordinal):
        self.name, self.model, self.uuid, _ = cards()[ordinal]
        self.dlpack_device = (2, ordinal)
        self.address_space = 2**39
        self.spare_mailboxes = {}
        self.device = device_at(ordinal)
        ptx = files("edgepack.backend").joinpath("kernels.ptx").read_bytes()
        self.require_support(ptx)
        self.can_share = attribute(self.device, cu.CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED)
        with nogil:
            check(cu.cuDevicePrimaryCtxRetain(&self.context, self.device), "cuDevicePrimaryCtxRetain")
        try:
            self.page = self.granularity((cu.CU_MEM_LOCATION_TYPE_DEVICE, self.device), self.can_share)
            self.load_kernels(ptx)
        except BaseException:
            cu.cuDevicePrimaryCtxRelease(self.device)
            raise

    cdef int require_support(self, bytes ptx) except -1:
        """The driver would only say that PTX for a newer GPU is invalid."""
        driver, needed = needs_of(ptx)
        require_driver(driver_version(), driver)
        major = attribute(self.device, cu.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)
        minor = attribute(self.device, cu.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)
        if 10 * major + minor < needed:
            raise UnsupportedGpuError(
                f"{self.name} ({self.model}) has compute capability {major}.{minor}, and edgepack needs "
                f"{needed // 10}.{needed % 10} or later"
            )
        if not attribute(self.device, cu.CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED):
            raise UnsupportedGpuError(f"{self.name} ({self.model}) does not support virtual memory management")
        return 0

    cdef int load_kernels(self, bytes ptx) except -1:
        cdef int processors = attribute(self.device, cu.CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)
        cdef cu.CUmodule module = NULL
        cdef Kernel kernel
        cdef const char* symbol
        cdef int blocks
        self.enter()
        try:
            module = load_module(ptx)
            for entry, name, argument_bytes in re.findall(ENTRY_POINT, ptx):
                symbol = entry
                with nogil:
                    check(cu.cuModuleGetFunction(&kernel.function, module, symbol), "cuModuleGetFunction")
                    check(
                        cu.cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel.function, kThreads, 0),
                        "cuOccupancyMaxActiveBlocksPerMultiprocessor",
                    )
                kernel.argument_bytes, kernel.resident_blocks = int(argument_bytes), max(blocks, 1) * processors
                self.kernels[operation_id(name)] = kernel
        except BaseException:
            if module:
                cu.cuModuleUnload(module)
            raise
        finally:
            self.leave()
        return 0

    cpdef int check_process(self) except -1:
        if forked:
            raise DeviceError(FORK_ADVICE)
        return 0

    cdef int enter(self, cu.CUstreamCaptureMode mode=cu.CU_STREAM_CAPTURE_MODE_RELAXED) except -1 nogil:
        if forked:
            with gil:
                self.check_process()
        check(cu.cuCtxPushCurrent(self.context), "cuCtxPushCurrent")
        ease_capture_mode(mode)
        return 0

    cdef int enter_to_wait(self) except -1 nogil:
        """A call from the very thread that is capturing must fail, or the graph would silently lack its work."""
        return self.enter(cu.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)

    cdef int leave(self, cu.CUresult result=cu.CUDA_SUCCESS, const char* call="") except -1 nogil:
        """Restore the caller's context, and only then check the call that was made in ours."""
        cdef cu.CUcontext ours
        restore_capture_mode()
        cdef cu.CUresult popped = cu.cuCtxPopCurrent(&ours)
        check(result, call)
        return check(popped, "cuCtxPopCurrent")

    cpdef bint is_capturing(self, size_t stream) except -1:
        cdef cu.CUstreamCaptureStatus status = cu.CU_STREAM_CAPTURE_STATUS_NONE
        cdef cu.CUcontext owner = self.context
        with nogil:
            self.enter()
            self.leave(cu.cuStreamIsCapturing(<cu.CUstream>stream, &status), "cuStreamIsCapturing")
        if stream > PER_THREAD_STREAM:
            check(cu.cuStreamGetCtx(<cu.CUstream>stream, &owner), "cuStreamGetCtx")
        if owner != self.context:
            raise InputError(f"stream {stream:#x} does not belong to the primary context of {self.name}")
        return status != cu.CU_STREAM_CAPTURE_STATUS_NONE

    def call_within(self, function, /, **keywords):
        self.enter()
        try:
            return function(**keywords)
        finally:
            self.leave()

    def has_watchdog(self):
        return bool(attribute(self.device, cu.CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT))

    # Memory. A forked child owns none of it, so there the calls that give memory back do nothing.

    def memory_info(self):
        cdef size_t free = 0, total = 0
        with nogil:
            self.enter()
            self.leave(cu.cuMemGetInfo(&free, &total), "cuMemGetInfo")
        return free, total

    def can_read(self, str uuid):
        cdef int access = uuid == self.uuid
        for ordinal, card in enumerate(cards()):
            if not access and card.uuid == uuid:
                check(cu.cuDeviceCanAccessPeer(&access, self.device, device_at(ordinal)), "cuDeviceCanAccessPeer")
        return bool(access)

    cdef size_t granularity(self, tuple location, bint shareable) except 0:
        """The size of a page that serves with and, if the driver allows it, without sharing."""
        cdef cu.CUmemAllocationProp properties = page_properties(location, shareable)
        cdef size_t size = 0, private = self.granularity(location, False) if shareable else 0
        self.enter()
        try:
            self.leave(
                cu.cuMemGetAllocationGranularity(&size, &properties, cu.CU_MEM_ALLOC_GRANULARITY_MINIMUM),
                "cuMemGetAllocationGranularity",
            )
        except RefusedError:
            if not shareable:
                raise
        return max(size, private)

    def reserve(self, size_t size):
        cdef cu.CUdeviceptr address = 0
        with nogil:
            self.enter()
            self.leave(cu.cuMemAddressReserve(&address, size, self.page, 0, 0), "cuMemAddressReserve")
        return address

    def unreserve(self, size_t address, size_t size):
        if not forked:
            with nogil:
                self.enter()
                self.leave(cu.cuMemAddressFree(address, size), "cuMemAddressFree")

    def create(self, size_t size, str kind):
        if kind == "host":
            return self.create_on_host(size)
        return self.create_at(size, (cu.CU_MEM_LOCATION_TYPE_DEVICE, self.device), self.can_share and kind != "heap")

    cdef object create_on_host(self, size_t size):
        reason, full = "driver 535 or later has them, unless a container or a virtual machine hides them", None
        for location in host_locations(self.device):
            shareable = self.can_share and location[0] == cu.CU_MEM_LOCATION_TYPE_HOST_NUMA
            try:
                if self.page % self.granularity(location, shareable) == 0:
                    return self.create_at(size, location, shareable)
                reason = "the host's pages are larger than the GPU's"
            except OutOfMemoryError as error:
                full = error
            except RefusedError:
                reason = "the driver refuses them, as it may in a container or a virtual machine"
        raise full or CannotSpillError(
            f"{self.name} cannot spill, since it gets no host pages: {reason}. "
            "Raise the limit, or shard the table over more GPUs."
        )

    cdef object create_at(self, size_t size, tuple location, bint shareable):
        cdef cu.CUmemAllocationProp properties = page_properties(location, shareable)
        cdef cu.CUmemGenericAllocationHandle handle = 0
        try:
            with nogil:
                self.enter()
                self.leave(cu.cuMemCreate(&handle, size, &properties, 0), "cuMemCreate")
        except RefusedError:
            if not shareable:
                raise
            return self.create_at(size, location, False)  # WSL2 advertises descriptors, and may refuse them.
        return handle

    def release(self, cu.CUmemGenericAllocationHandle handle):
        if not forked:
            with nogil:
                self.enter()
                self.leave(cu.cuMemRelease(handle), "cuMemRelease")

    def map(self, size_t address, size_t size, cu.CUmemGenericAllocationHandle handle, readers, bint writable):
        cdef vector[cu.CUmemAccessDesc] rights
        cdef cu.CUmemAccessDesc right
        cdef cu.CUmemAllocationProp made
        cdef CudaBackend reader
        right.location.type = cu.CU_MEM_LOCATION_TYPE_DEVICE
        right.flags = cu.CU_MEM_ACCESS_FLAGS_PROT_READWRITE if writable else cu.CU_MEM_ACCESS_FLAGS_PROT_READ
        for reader in dict.fromkeys(readers):
            right.location.id = reader.device
            rights.push_back(right)
        with nogil:
            self.enter()
            self.leave(
                cu.cuMemGetAllocationPropertiesFromHandle(&made, handle), "cuMemGetAllocationPropertiesFromHandle"
            )
            # The driver may copy from host to host with the CPU, whichever process made the pages.
            if made.location.type in (cu.CU_MEM_LOCATION_TYPE_HOST_NUMA, cu.CU_MEM_LOCATION_TYPE_HOST):
                right.location, right.flags = made.location, cu.CU_MEM_ACCESS_FLAGS_PROT_READWRITE
                rights.push_back(right)
            self.enter()
            self.leave(cu.cuMemMap(address, size, 0, handle, 0), "cuMemMap")
        try:
            with nogil:
                self.enter()
                self.leave(cu.cuMemSetAccess(address, size, rights.data(), rights.size()), "cuMemSetAccess")
        except BaseException:
            self.unmap(address, size)
            raise

    def unmap(self, size_t address, size_t size):
        if not forked:
            with nogil:
                self.enter()
                self.leave(cu.cuMemUnmap(address, size), "cuMemUnmap")

    def remap(self, size_t address, size_t size, old, new, readers):
        with nogil:
            launches.lock()
        try:
            for reader in readers:
                reader.synchronize()
            self.unmap(address, size)
            try:
                self.map(address, size, new, readers, True)
            except BaseException:
                self.map(address, size, old, readers, True)
                raise
        finally:
            launches.unlock()

    def export(self, cu.CUmemGenericAllocationHandle handle):
        cdef int descriptor = -1
        try:
            with nogil:
                self.enter()
                self.leave(
                    cu.cuMemExportToShareableHandle(
                        &descriptor, handle, cu.CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0
                    ),
                    "cuMemExportToShareableHandle",
                )
        except RefusedError as error:
            raise CannotShareError(
                f"{self.name} cannot share this table between processes, since the driver gives no file descriptor for "
                "its pages. Load a copy in each process."
            ) from error
        os.set_inheritable(descriptor, False)
        return descriptor

    def adopt(self, intptr_t descriptor):
        cdef cu.CUmemGenericAllocationHandle handle = 0
        with nogil:
            self.enter()
            self.leave(
                cu.cuMemImportFromShareableHandle(
                    &handle, <void*>descriptor, cu.CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR
                ),
                "cuMemImportFromShareableHandle",
            )
        return handle

    # Work.

    def synchronize(self):
        if not forked:
            with nogil:
                self.enter()
                self.leave(cu.cuCtxSynchronize(), "cuCtxSynchronize")

    def fence(self, size_t stream):
        if forked:
            return None
        cdef Fence fence = Fence.__new__(Fence)
        fence.backend = self
        try:
            # The last reference may go on any thread, and the legacy stream waits for every thread's own.
            fence.record(LEGACY_STREAM if stream == PER_THREAD_STREAM else stream)
        except EdgepackError:
            pass  # An unrecorded fence stands for all the device's work.
        return fence

    def order(self, size_t first, size_t second):
        cdef Fence fence = self.fence(first)
        if not fence.recorded:
            return self.synchronize()
        with nogil:
            self.enter()
            self.leave(cu.cuStreamWaitEvent(<cu.CUstream>second, fence.event, 0), "cuStreamWaitEvent")

    cdef int upload(self, size_t target, const void* source, size_t nbytes, size_t stream) except -1 nogil:
        self.enter()
        return self.leave(cu.cuMemcpyHtoDAsync(target, source, nbytes, <cu.CUstream>stream), "cuMemcpyHtoDAsync")

    cdef int download(self, void* target, size_t source, size_t nbytes, size_t stream) except -1 nogil:
        self.enter()
        return self.leave(cu.cuMemcpyDtoHAsync(target, source, nbytes, <cu.CUstream>stream), "cuMemcpyDtoHAsync")

    cdef int copy(self, size_t target, size_t source, size_t nbytes, size_t stream) except -1 nogil:
        self.enter()
        return self.leave(cu.cuMemcpyDtoDAsync(target, source, nbytes, <cu.CUstream>stream), "cuMemcpyDtoDAsync")

    cdef int fill_ones(self, size_t target, size_t nbytes, size_t stream) except -1 nogil:
        self.enter()
        return self.leave(cu.cuMemsetD8Async(target, 0xff, nbytes, <cu.CUstream>stream), "cuMemsetD8Async")

    cdef Queue queue(self, size_t stream) except *:
        cdef Queue queue
        queue.submit, queue.backend, queue.stream = launch_at_once, <void*>self, stream
        return queue

    cdef int find_grid(self, const Launch& launch, Grid* grid) except -1 nogil:
        cdef const Kernel* kernel = &self.kernels[launch.id] if self.kernels.count(launch.id) else NULL
        if not kernel or kernel.argument_bytes != launch.argument_bytes:
            with gil:
                raise DeviceError(
                    f"kernels.ptx has no {launch.name.decode()} that fits this build. Reinstall edgepack."
                )
        grid.function, grid.blocks = kernel.function, min(max(launch.blocks, <u64>1), kernel.resident_blocks)
        return 0

    cdef int launch_grid(self, Grid grid, const void* arguments, size_t stream) except -1 nogil:
        cdef void* parameter = <void*>arguments
        cdef cu.CUresult result
        self.enter()
        launches.lock_shared()
        result = cu.cuLaunchKernel(
            grid.function, grid.blocks, 1, 1, kThreads, 1, 1, 0, <cu.CUstream>stream, &parameter, NULL
        )
        launches.unlock_shared()
        return self.leave(result, "cuLaunchKernel")

    cdef int wait(self, size_t stream) except -1 nogil:
        self.enter_to_wait()
        return self.leave(cu.cuStreamSynchronize(<cu.CUstream>stream), "cuStreamSynchronize")

    cdef Sequence sequence(self):
        cdef Replay replay = Replay(self)
        replay.gpu = self
        return replay


cdef int launch_at_once(void* backend, const Launch& launch, u64 stream) except -1 nogil:
    cdef Grid grid
    (<CudaBackend>backend).find_grid(launch, &grid)
    return (<CudaBackend>backend).launch_grid(grid, launch.arguments, stream)


include "_replay.pxi"


@cython.final
@cython.no_gc_clear
cdef class Fence:
    """An event, borrowed from the back end's spares."""

    cdef CudaBackend backend
    cdef cu.CUevent event
    cdef readonly bint recorded

    def __dealloc__(self):
        if self.event:
            self.backend.spare_events.push_back(self.event)

    cdef int record(self, size_t stream) except -1:
        cdef CudaBackend backend = self.backend
        backend.check_usable(stream)  # An event recorded during capture would become part of the graph.
        if not backend.spare_events.empty():
            self.event = backend.spare_events.back()
            backend.spare_events.pop_back()
        with nogil:
            if not self.event:
                backend.enter()
                backend.leave(cu.cuEventCreate(&self.event, cu.CU_EVENT_DISABLE_TIMING), "cuEventCreate")
            backend.enter()
            backend.leave(cu.cuEventRecord(self.event, <cu.CUstream>stream), "cuEventRecord")
        self.recorded = True
        return 0

    def passed(self):
        cdef cu.CUresult result
        if not self.recorded:
            return False
        with nogil:
            self.backend.enter()
            result = cu.cuEventQuery(self.event)
            self.backend.leave(cu.CUDA_SUCCESS if result == cu.CUDA_ERROR_NOT_READY else result, "cuEventQuery")
        return result == cu.CUDA_SUCCESS

    def wait(self):
        if not self.recorded or forked:
            return self.backend.synchronize()
        with nogil:
            self.backend.enter()
            self.backend.leave(cu.cuEventSynchronize(self.event), "cuEventSynchronize")
