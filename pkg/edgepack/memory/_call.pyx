"""The scope of one call on one stream: it holds whatever queued work touches until that work has ended."""

cimport cython

from edgepack.backend._base cimport stream_handle
from edgepack.backend._ids cimport host_view
from edgepack.memory._inputs cimport vector

import numpy as np

from edgepack._errors import EdgepackError, UnknownKeyError

# What calls held when their stream could not be waited for. Leaking is better than freeing under a kernel.
cdef list abandoned = []


@cython.final
cdef class Call:
    """A context manager, whose body must end by waiting for the stream, or raise.

    `table` is held for the call, so that closing the reservation on another thread cannot unmap it.
    Scratch memory is counted under `owner`.
    """

    def __init__(self, Heap heap not None, table, str owner, stream):
        self.heap, self.backend, self.owner = heap, heap.backend, owner
        self.stream = stream_handle(stream)
        self.backend.check_usable(self.stream)
        self.held = [table]

    def __enter__(self):
        return self

    def __exit__(self, kind, error, traceback):
        held, borrowed = self.held, self.borrowed
        self.held = self.borrowed = None  # A traceback may keep this object alive.
        if kind is not None:
            try:
                self.backend.finish(self.stream)
            except EdgepackError:
                abandoned.append((held, borrowed))
                return
        if borrowed is not None and not self.heap.closed:
            self.lender.append(borrowed)

    cdef Block allocate(self, size_t nbytes, str owner):
        cdef Block block = self.heap.allocate(nbytes, owner)
        self.held.append(block)
        return block

    cdef Block scratch(self, size_t nbytes, list kept=None):
        """Borrow the block in `kept` if it is there and large enough; otherwise allocate."""
        if kept and (<Block>kept[-1]).size >= nbytes:
            self.lender, self.borrowed = kept, kept.pop()
            return self.borrowed
        return self.allocate(nbytes, self.owner)

    cdef int release(self, Block block) except -1:
        """Let go of scratch early. No queued work may touch it."""
        self.held = [held for held in self.held if held is not block]
        return 0

    cdef Vector read(self, object values, str name):
        cdef Vector found = vector(values, name, self.backend, self.stream)
        self.held.append(found)
        return found

    cdef Ids stage(self, Vector values) except *:
        """A view that this call's operations can read."""
        if values.gpu is not None or self.backend.on_host or values.ids.size == 0:
            return values.ids
        compact = np.ascontiguousarray(values.source)
        self.held.append(compact)
        cdef Ids ids = host_view(compact)
        cdef size_t nbytes = compact.nbytes
        cdef size_t address = self.scratch(nbytes).address
        with nogil:
            self.backend.upload(address, ids.data, nbytes, self.stream)
        ids.data = <const char*>address
        return ids

    cdef const void* fetch(self, size_t address, size_t nbytes) except NULL:
        """Wait for the stream, and return a host copy of these bytes that lasts as long as the call."""
        cdef bytearray copy = bytearray(nbytes)
        cdef char* target = copy
        self.held.append(copy)
        with nogil:
            self.backend.download(target, address, nbytes, self.stream)
            self.backend.wait(self.stream)
        return target

    cdef object item(self, Vector values, size_t i):
        return int(values.to_host(i, 1, self.stream)[0])

    cdef object unknown_key(self, Vector values, str name, size_t i):
        key = self.item(values, i)
        return UnknownKeyError(
            f"{name}[{i}] is {key}, which is not a key of the table; missing='empty' allows unknown keys", key
        )
