"""The CPU back end. Work is done by the time that it is queued, so streams mean nothing here."""

from cpython.exc cimport PyErr_CheckSignals
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.errno cimport ENOMEM, errno
from libc.string cimport memcpy, memset
from libcpp.string cimport string
from libcpp.vector cimport vector
from posix.mman cimport (
    MADV_HUGEPAGE,
    MAP_ANONYMOUS,
    MAP_FAILED,
    MAP_FIXED,
    MAP_PRIVATE,
    MAP_SHARED,
    PROT_NONE,
    PROT_READ,
    PROT_WRITE,
    madvise,
    mmap,
    munmap,
)
from posix.unistd cimport getpid

from edgepack.backend._base cimport Backend
from edgepack.backend._native cimport Queue

import importlib
import os
import resource

from edgepack._errors import DeviceError, OutOfMemoryError, system_errors
from edgepack._forks import forks_delayed


cdef extern from "cpu/launch.h" namespace "edgepack::cpu" nogil:
    struct Settings:
        int threads
        int (*poll)() except -1 nogil


cdef extern from "cpu/levels.h" namespace "edgepack::cpu" nogil:
    vector[string] runnable_levels() except +
    bint has_slow_pdep()


ctypedef Queue (*MakeQueue)(Settings& settings) noexcept nogil

LEVELS = tuple([level.decode() for level in runnable_levels()])
BEST_LEVEL = LEVELS[0] if has_slow_pdep() else LEVELS[-1]


# The system call is made directly, because portable builds of Python, such as conda's, lack os.memfd_create.
cdef extern from *:
    """
    #include <linux/memfd.h>
    #include <sys/syscall.h>
    #include <unistd.h>
    static int new_memory_file() { return syscall(SYS_memfd_create, "edgepack", MFD_CLOEXEC); }
    """
    int new_memory_file()


cdef extern from * nogil:
    """
    #include <sys/syscall.h>
    #include <unistd.h>
    static bool on_main_thread() { return syscall(SYS_gettid) == getpid(); }
    """
    bint on_main_thread()


cdef extern from *:
    """
    #ifdef __SANITIZE_THREAD__
    extern "C" void AnnotateIgnoreWritesBegin(const char*, int), AnnotateIgnoreWritesEnd(const char*, int);
    #define hide_writes(hide) (hide ? AnnotateIgnoreWritesBegin : AnnotateIgnoreWritesEnd)(__FILE__, __LINE__)
    #else
    #define hide_writes(hide) ((void)0)
    #endif
    """
    void hide_writes(bint hide)


cdef enum:
    PRIVATE = -1  # The handle of pages that exist only as a mapping. Other handles are file descriptors.


cdef object system_error(str doing, int code):
    return (OutOfMemoryError if code == ENOMEM else DeviceError)(f"cpu: cannot {doing}: {os.strerror(code)}")


cdef size_t map_pages(size_t address, size_t size, int protection, int handle) except 0:
    # Private pages are copied on write, so a forked child's batches cannot overwrite its parent's.
    cdef int flags = MAP_PRIVATE | MAP_ANONYMOUS if handle == PRIVATE else MAP_SHARED
    cdef void* mapped
    cdef int code
    with nogil:
        mapped = mmap(<void*>address, size, protection, flags | (MAP_FIXED if address else 0), handle, 0)
        code = errno
    if mapped == MAP_FAILED:
        raise system_error(f"map {size} bytes", code)
    return <size_t>mapped


cdef int handle_signals() except -1 nogil:
    """Run Python's signal handlers in the midst of an operation. If one raises, the launch ends with its error."""
    # Only the main thread runs them. Any other would be killed if it took the GIL while Python is exiting.
    if not on_main_thread():
        return 0
    cdef int process = getpid()
    with gil:
        PyErr_CheckSignals()
        if getpid() != process:
            raise DeviceError("cpu: a signal handler forked during this call, whose threads are in the parent")
    return 0


cdef object level_module(str level):
    with forks_delayed, system_errors("load the CPU's code"):
        return importlib.import_module(f"edgepack.backend._level_{level}")


level_module(BEST_LEVEL)  # Later there may be no descriptor or address space to spare for it.


cdef class CpuBackend(Backend):
    cdef Settings settings
    cdef MakeQueue make_queue

    def __init__(self, int threads, str level=BEST_LEVEL):
        if level not in LEVELS:
            raise DeviceError(f"this processor cannot run the cpu_level {level!r}; it has {', '.join(LEVELS)}")
        self.make_queue = <MakeQueue>PyCapsule_GetPointer(level_module(level).make_queue, "make_queue")
        self.name = self.uuid = "cpu"
        self.model = f"{threads} thread{'s' if threads > 1 else ''}, {level}"
        self.dlpack_device = (1, 0)
        self.on_host = True
        self.page = resource.getpagesize()
        # Under `ulimit -v`, unused address space is taken from the rest of the process.
        unlimited = resource.getrlimit(resource.RLIMIT_AS)[0] == resource.RLIM_INFINITY
        self.address_space = 2**36 if unlimited else 2**28
        self.settings.threads, self.settings.poll = threads, handle_signals

    def memory_info(self):
        with system_errors("read /proc/meminfo"), open("/proc/meminfo") as lines:
            kibibytes = dict(line.split()[:2] for line in lines)
        return int(kibibytes["MemAvailable:"]) * 1024, int(kibibytes["MemTotal:"]) * 1024

    def can_read(self, str uuid):
        return uuid == self.uuid

    def reserve(self, size_t size):
        return map_pages(0, size, PROT_NONE, PRIVATE)

    def unreserve(self, size_t address, size_t size):
        if munmap(<void*>address, size):
            raise system_error(f"unmap {size} bytes", errno)

    def create(self, size_t size, str kind):
        # Shared memory seldom gets huge pages, so a table moves there only when it is shared.
        if kind in ("heap", "table"):
            return PRIVATE
        cdef int descriptor = new_memory_file()
        if descriptor < 0:
            raise system_error("create shared memory", errno)
        try:
            os.posix_fallocate(descriptor, 0, size)
            return descriptor
        except BaseException as error:
            os.close(descriptor)
            if not isinstance(error, OSError):
                raise
            raise system_error(f"create {size} bytes of shared memory", error.errno) from None

    def release(self, int handle):
        if handle != PRIVATE:
            os.close(handle)

    def map(self, size_t address, size_t size, int handle, readers, bint writable):
        map_pages(address, size, PROT_READ | (PROT_WRITE if writable else 0), handle)
        madvise(<void*>address, size, MADV_HUGEPAGE)  # Huge pages help because the TLB limits random reads.

    def unmap(self, size_t address, size_t size):
        map_pages(address, size, PROT_NONE, PRIVATE)

    def remap(self, size_t address, size_t size, int old, int new, readers):
        # ThreadSanitizer treats a mapping as a write. This one swaps in equal bytes atomically, so readers are safe.
        hide_writes(True)
        try:
            self.map(address, size, new, readers, False)
        finally:
            hide_writes(False)

    def export(self, int handle):
        return None if handle == PRIVATE else self.adopt(handle)

    def adopt(self, int descriptor):
        try:
            return os.dup(descriptor)
        except OSError as error:
            raise system_error("keep shared memory open", error.errno) from None

    def synchronize(self):
        pass

    def fence(self, size_t stream):
        return None

    def order(self, size_t first, size_t second):
        pass

    cdef int upload(self, size_t target, const void* source, size_t nbytes, size_t stream) except -1 nogil:
        memcpy(<void*>target, source, nbytes)
        return 0

    cdef int download(self, void* target, size_t source, size_t nbytes, size_t stream) except -1 nogil:
        memcpy(target, <void*>source, nbytes)
        return 0

    cdef int copy(self, size_t target, size_t source, size_t nbytes, size_t stream) except -1 nogil:
        memcpy(<void*>target, <void*>source, nbytes)
        return 0

    cdef int fill_ones(self, size_t target, size_t nbytes, size_t stream) except -1 nogil:
        memset(<void*>target, 0xff, nbytes)
        return 0

    cdef Queue queue(self, size_t stream) except *:
        return self.make_queue(self.settings)

    cdef int wait(self, size_t stream) except -1 nogil:
        return 0
