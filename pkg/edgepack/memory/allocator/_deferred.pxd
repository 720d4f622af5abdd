from edgepack.backend._base cimport Backend


cdef class DeferredFree:
    cdef size_t address, size
    cdef list objects
    cdef list fences
    cdef bint batched


cdef class FreeQueue:
    cdef Backend backend
    # Both are used as ordered sets of DeferredFree.
    cdef dict awaiting_events
    cdef dict awaiting_idle

    cdef int after_fences(self, DeferredFree entry, list fences) except -1
    cdef int after_idle(self, DeferredFree entry, bint batched) except -1
    cdef list ready(self, bint wait)
    cdef bint remove(self, DeferredFree entry) except -1
    cdef bint needs_wait(self) except -1


cdef DeferredFree of_bytes(size_t address, size_t size)
cdef DeferredFree of_objects(list objects)
