"""The scope of one call on one stream: it holds whatever queued work touches until that work has ended."""

cimport cython

from edgepack.backend._base cimport stream_handle
from edgepack.backend._ids cimport host_view
from edgepack.memory.allocator._deferred cimport of_objects
from edgepack.memory.arrays._array cimport view
from edgepack.memory.arrays._inputs cimport vector

import numpy as np

from edgepack._errors import EdgepackError, InputError, UnknownKeyError

# A broadcast view can be of any length. Below this one, no size that follows from it wraps.
cdef size_t MAX_IDS = 2**36


@cython.final
cdef class Call:
    """A context manager, whose body must end by waiting for the stream, or raise.

    `regions` are the tables that it reads, held so that closing the reservation on another thread cannot unmap
    them. Scratch memory is counted under `owner`.

    With a `keepalive` list, the body need not wait, and may be captured. What it held is then released once the stream
    has passed it. After a capture it goes into `keepalive` instead, and the regions are pinned, since a replay can come
    at any time.
    """

    def __init__(self, Heap heap not None, list regions not None, str owner, stream, list keepalive=None):
        self.heap, self.backend, self.owner, self.keepalive = heap, heap.backend, owner, keepalive
        self.stream, self.stream_object = stream_handle(stream), stream
        self.queue, self.held = self.backend.queue(self.stream), [regions]
        if keepalive is None:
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
            self.keepalive.append(held[1:])
        elif kind is not None:
            try:
                self.backend.finish(self.stream)
            except EdgepackError:  # The work may still be queued, and now only an idle device can show that it ended.
                self.heap.deferred.after_idle(of_objects([held, borrowed]), False)
                return
        elif self.keepalive is not None:
            # The regions are left out, because unmapping one waits for the device anyway.
            self.release_after_stream(held[1:])
        if borrowed is not None and not self.heap.closed:
            self.borrowed_from.append(borrowed)

    def nested(self, function, *arguments):
        """`function(call, *arguments)`, in a call of its own on this stream, whose scratch is freed when it returns."""
        with Call(self.heap, self.held[0], self.owner, self.stream_object) as call:
            return function(call, *arguments)

    cdef int release_after_stream(self, list held) except -1:
        """Keep what others own until the stream has passed it. For our own blocks, recording it is enough."""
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
            self.heap.deferred.after_fences(of_objects(foreign), [fence])
        return self.heap.reclaim(False)

    cdef int writes(self, Block block) except -1:
        """Note that this call writes `block` without waiting, so that later readers wait for its stream."""
        block.order_before(self.stream)
        block.writer = 0 if self.capturing else self.stream
        if not self.capturing:
            block.record_stream(self.stream, self.stream_object)  # This keeps the writer's stream alive.
        self.held.append(block)
        return 0

    cdef Block allocate(self, size_t nbytes, str owner):
        if self.capturing:
            raise InputError(f"nothing can be allocated during capture: keep every input on {self.backend.name}")
        cdef Block block = self.heap.allocate(nbytes, owner)
        self.held.append(block)
        return block

    cdef Array result(self, size_t size, object dtype):
        """A vector in a block of its own."""
        return view(self.allocate(size * <size_t>dtype.itemsize, self.owner), 0, (size,), dtype)

    cdef Block scratch(self, size_t nbytes, list kept=None):
        """Borrow the block in `kept` if it is there and large enough; otherwise allocate."""
        if kept and (<Block>kept[-1]).size >= nbytes:
            self.borrowed_from, self.borrowed = kept, kept.pop()
            return self.borrowed
        return self.allocate(nbytes, self.owner)

    cdef int release(self, object item) except -1:
        """Free a block before the call ends. No queued work may touch it."""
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
        """A view of `values` that this call's operations can read. Values on the host are uploaded to a GPU."""
        if values.gpu is not None or self.backend.on_host or values.ids.size == 0:
            return values.ids
        cdef size_t nbytes = values.source.nbytes
        cdef size_t address = self.scratch(nbytes).address  # This comes first, so that the host copies only what fits.
        # A call that does not wait must not see what the caller writes there next.
        compact = np.ascontiguousarray(values.source) if self.keepalive is None else np.array(values.source, order="C")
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
