"""The scope of one call on one stream: it holds whatever queued work touches until that work has ended."""

cimport cython

from edgepack.backend._base cimport stream_handle
from edgepack.backend._ids cimport host_view
from edgepack.memory._array cimport Array
from edgepack.memory._inputs cimport vector

import numpy as np

from edgepack._errors import EdgepackError, InputError, UnknownKeyError

# What calls held when their stream could not be waited for. Leaking is better than freeing under a kernel.
cdef list abandoned = []
# A broadcast view can be of any length. Below this one, no size that follows from it wraps.
cdef size_t MAX_IDS = 2**36


@cython.final
cdef class Call:
    """A context manager, whose body must end by waiting for the stream, or raise.

    `regions` are the tables that it reads, held so that closing the reservation on another thread cannot unmap
    them. Scratch memory is counted under `owner`.

    With a `keeper`, the body need not wait, and may be captured. What it held is then let go once the stream has
    passed it; or, if captured, is pinned and put into `keeper`, since a replay can come at any time.
    """

    def __init__(self, Heap heap not None, list regions not None, str owner, stream, list keeper=None):
        self.heap, self.backend, self.owner, self.keeper = heap, heap.backend, owner, keeper
        self.stream, self.stream_object = stream_handle(stream), stream
        self.queue, self.held = self.backend.queue(self.stream), [regions]
        if keeper is None:
            self.backend.check_usable(self.stream)
        elif self.backend.is_capturing(self.stream):
            self.capturing = True
            for region in regions:
                region.pin()

    def __enter__(self):
        return self

    def __exit__(self, kind, error, traceback):
        held, borrowed = self.held, self.borrowed
        self.held = self.borrowed = None  # A traceback may keep this object alive.
        if self.capturing:
            self.keeper.append(held[1:])
        elif kind is not None:
            try:
                self.backend.finish(self.stream)
            except EdgepackError:
                abandoned.append((held, borrowed))
                return
        elif self.keeper is not None:
            self.lend(held[1:])  # Not the regions: unmapping one waits for the device anyway.
        if borrowed is not None and not self.heap.closed:
            self.lender.append(borrowed)

    cdef int lend(self, list held) except -1:
        """Keep what others own until the stream has passed it. Our own blocks need only know of the stream."""
        foreign = []
        for item in held:
            if type(item) is Array:
                item = (<Array>item).block
            if type(item) is Block and (<Block>item).heap.backend is self.backend:
                (<Block>item).record_stream(self.stream, self.stream_object)
            elif not (type(item) is Vector and (<Vector>item).ours):
                foreign.append(item)
        fence = self.backend.fence(self.stream) if foreign else None
        if fence is not None:
            self.heap.lent[fence] = foreign
        return self.heap.reclaim(False)

    cdef int writes(self, Block block) except -1:
        """A call that does not wait is about to write `block`."""
        block.order_before(self.stream)
        block.writer = 0 if self.capturing else self.stream
        if not self.capturing:
            block.record_stream(self.stream, self.stream_object)  # Keeps `writer` alive.
        self.held.append(block)
        return 0

    cdef Block allocate(self, size_t nbytes, str owner):
        if self.capturing:
            raise InputError(f"nothing can be allocated during capture: keep every input on {self.backend.name}")
        cdef Block block = self.heap.allocate(nbytes, owner)
        self.held.append(block)
        return block

    cdef Block scratch(self, size_t nbytes, list kept=None):
        """Borrow the block in `kept` if it is there and large enough; otherwise allocate."""
        if kept and (<Block>kept[-1]).size >= nbytes:
            self.lender, self.borrowed = kept, kept.pop()
            return self.borrowed
        return self.allocate(nbytes, self.owner)

    cdef int release(self, object item) except -1:
        """Let go of scratch early. No queued work may touch it."""
        self.held = [held for held in self.held if held is not item]
        return 0

    cdef Vector read(self, object values, str name, bint any_number=False):
        cdef Vector found = vector(values, name, self.backend, self.stream, any_number)
        if found.ids.size > MAX_IDS:
            raise InputError(f"{name} must have at most {MAX_IDS} entries, not {found.ids.size}")
        found.ours = found.gpu is not None and type(values) is Array
        self.held += (found, values) if found.ours else (found,)
        return found

    cdef Ids stage(self, Vector values) except *:
        """A view that this call's operations can read."""
        if values.gpu is not None or self.backend.on_host or values.ids.size == 0:
            return values.ids
        cdef size_t nbytes = values.source.nbytes
        cdef size_t address = self.scratch(nbytes).address  # First, so that the host copies only what fits.
        # A call that does not wait must not see what the caller writes there next.
        compact = np.ascontiguousarray(values.source) if self.keeper is None else np.array(values.source, order="C")
        self.held.append(compact)
        cdef Ids ids = host_view(compact)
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
