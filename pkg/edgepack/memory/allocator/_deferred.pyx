"""What has been dropped, but may still be in use by work that is queued on the device.

An entry waits in one of two ways. If its streams are known, it waits for an event on each, and events are cheap to
poll. Otherwise it waits until the device has been idle, which only a synchronisation can show.

The GIL is the only lock, so entries may be added from a destructor on any thread.
"""

cimport cython
from cpython.ref cimport Py_INCREF

# A synchronisation stalls the device, so batched entries share one until this many of them, or of their bytes, wait.
cdef size_t BATCH_ENTRIES = 256, BATCH_BYTES = 256 << 20


# The cycle collector must not clear `objects`, which would free them without waiting.
@cython.no_gc
@cython.final
cdef class DeferredFree:
    """Bytes of a heap, or references to objects whose destructors free something."""

    def __dealloc__(self):
        # If the wait never succeeded, leaking is better than freeing memory under a kernel.
        if self.objects is not None:
            Py_INCREF(self.objects)


cdef DeferredFree of_bytes(size_t address, size_t size):
    cdef DeferredFree entry = DeferredFree.__new__(DeferredFree)
    entry.address, entry.size = address, size
    return entry


cdef DeferredFree of_objects(list objects):
    cdef DeferredFree entry = DeferredFree.__new__(DeferredFree)
    entry.objects = objects
    return entry


@cython.final
cdef class FreeQueue:
    """The deferred frees of one heap."""

    def __init__(self, Backend backend not None):
        self.backend, self.awaiting_events, self.awaiting_idle = backend, {}, {}

    def batch_is_full(self):
        entries = list(self.awaiting_idle)
        return len(entries) >= BATCH_ENTRIES or sum([(<DeferredFree>entry).size for entry in entries]) >= BATCH_BYTES

    cdef int after_fences(self, DeferredFree entry, list fences) except -1:
        """Hold `entry` until each fence has passed. One that could not be recorded stands for the whole device."""
        for fence in fences:
            if not fence.recorded:
                return self.after_idle(entry, False)
        entry.fences = fences
        self.awaiting_events[entry] = None
        return 0

    cdef int after_idle(self, DeferredFree entry, bint batched) except -1:
        """Hold `entry` until the device has been synchronised.

        The heap does that before it next grows. For a `batched` entry it grows instead, as long as its limit allows,
        and whoever adds such entries watches `batch_is_full`.
        """
        entry.batched = batched
        self.awaiting_idle[entry] = None
        return 0

    cdef list ready(self, bint wait):
        """The entries that can be freed now. With `wait`, that is all of them.

        They stay queued until they are removed, so that another thread that is short of memory also waits for them.
        """
        cdef DeferredFree entry
        cdef list entries = list(self.awaiting_events), passed = []
        if wait and self.awaiting_idle:
            entries += list(self.awaiting_idle)  # The wait says nothing about entries that arrive during it.
            self.backend.synchronize()
            return entries
        for entry in entries:
            for fence in entry.fences:
                if wait:
                    fence.wait()
                elif not fence.passed():
                    break
            else:
                passed.append(entry)
        return passed

    cdef bint remove(self, DeferredFree entry) except -1:
        """Take a ready entry out of the queue. Returns False if another thread has already done so."""
        cdef dict entries = self.awaiting_idle if entry.fences is None else self.awaiting_events
        if entry not in entries:
            return False
        del entries[entry]
        return True

    cdef bint needs_wait(self) except -1:
        """Whether there are entries that neither polling nor a full batch would ever free."""
        return not all([(<DeferredFree>entry).batched for entry in list(self.awaiting_idle)])
