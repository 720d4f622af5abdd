# cython: boundscheck=False
"""The interface that both back ends implement."""

from edgepack.backend._native cimport Copy, u64

from edgepack._arguments import integer
from edgepack._errors import InputError


cdef class Backend:
    """One device. Addresses are integers, and mean something only to that device.

    The C methods queue work on a stream and return; only ``wait`` says that it is done. Host memory given to
    them must live until then. ``_base.pyi`` describes the methods that Python calls.
    """

    cpdef int check_process(self) except -1:
        return 0

    def has_watchdog(self):
        return False

    cpdef bint is_capturing(self, size_t stream) except -1:
        return False

    cpdef int check_usable(self, size_t stream=LEGACY_STREAM) except -1:
        if self.is_capturing(stream):
            raise InputError(f"stream {stream:#x} is being captured, and this call has to wait for its result")
        return 0

    cdef Queue queue(self, size_t stream) except *:
        """Where operations are launched. The back end must outlive it."""
        raise NotImplementedError

    cdef int upload(self, size_t target, const void* source, size_t nbytes, size_t stream) except -1 nogil:
        raise NotImplementedError

    cdef int download(self, void* target, size_t source, size_t nbytes, size_t stream) except -1 nogil:
        raise NotImplementedError

    cdef int copy(self, size_t target, size_t source, size_t nbytes, size_t stream) except -1 nogil:
        raise NotImplementedError

    cdef int fill_ones(self, size_t target, size_t nbytes, size_t stream) except -1 nogil:
        raise NotImplementedError

    cdef int wait(self, size_t stream) except -1 nogil:
        raise NotImplementedError

    def write(self, size_t address, const unsigned char[::1] data not None):
        if data.shape[0]:
            with nogil:
                self.upload(address, &data[0], data.shape[0], LEGACY_STREAM)
            self.finish(LEGACY_STREAM)

    def read(self, size_t address, unsigned char[::1] out not None, size_t stream=LEGACY_STREAM):
        self.check_usable(stream)
        if out.shape[0]:
            with nogil:
                self.download(&out[0], address, out.shape[0], stream)
            self.finish(stream)

    def transfer(self, size_t target, size_t source, size_t nbytes, *, bint by_kernel=False):
        cdef Copy copy = Copy(<const u64*>source, <u64*>target, nbytes // sizeof(u64))
        cdef Queue queue = self.queue(LEGACY_STREAM)
        with nogil:
            if by_kernel:
                queue.launch(copy, copy.words)
            else:
                self.copy(target, source, nbytes, LEGACY_STREAM)
        self.finish(LEGACY_STREAM)

    cdef int finish(self, size_t stream) except -1:
        """Wait. If that fails the work may still be queued, so drain the device before buffers are dropped."""
        try:
            with nogil:
                self.wait(stream)
        except BaseException:
            self.synchronize()
            raise
        return 0

    cdef Sequence sequence(self):
        return Sequence(self)


cdef class Sequence:
    """Launches that end in a fetch, and come again with other arguments. A back end may replay them as one.

    It is for one thread at a time, and of no use after an error. In its first run, each launch is queued at once.
    """

    def __init__(self, Backend backend not None):
        self.backend = backend

    cdef Queue queue(self, size_t stream) except *:
        """Start a run."""
        return self.backend.queue(stream)

    cdef const void* fetch(self, size_t address, size_t nbytes, size_t stream) except NULL:
        """End the run, wait for it, and return a host copy of these words that lasts until the next.

        `nbytes` is the same in every run.
        """
        if self.fetched is None:
            self.fetched = bytearray(nbytes)
        cdef char* target = self.fetched
        with nogil:
            self.backend.download(target, address, nbytes, stream)
            self.backend.wait(stream)
        return target


cpdef size_t stream_handle(object stream) except 0:
    """The handle of a caller's stream. Never 0, whose meaning an environment variable can change."""
    if stream is None:
        return LEGACY_STREAM
    protocol = getattr(stream, "__cuda_stream__", None)
    if protocol is not None:
        stream = (protocol() if callable(protocol) else protocol)[1]
    return integer(stream, "stream (a handle, or an object with __cuda_stream__)", 0, 2**64 - 1) or LEGACY_STREAM
