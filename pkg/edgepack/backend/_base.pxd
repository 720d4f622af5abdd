from edgepack.backend._native cimport Queue


cdef enum:
    LEGACY_STREAM = 1
    PER_THREAD_STREAM = 2


cdef class Backend:
    cdef readonly str name
    cdef readonly str uuid
    cdef readonly str model
    cdef readonly tuple dlpack_device
    cdef readonly bint on_host
    cdef readonly size_t page
    cdef readonly size_t address_space

    cpdef int check_process(self) except -1
    cpdef bint is_capturing(self, size_t stream) except -1
    cpdef int check_usable(self, size_t stream=*) except -1
    cdef Queue queue(self, size_t stream) except *
    cdef int upload(self, size_t target, const void* source, size_t nbytes, size_t stream) except -1 nogil
    cdef int download(self, void* target, size_t source, size_t nbytes, size_t stream) except -1 nogil
    cdef int copy(self, size_t target, size_t source, size_t nbytes, size_t stream) except -1 nogil
    cdef int fill_ones(self, size_t target, size_t nbytes, size_t stream) except -1 nogil
    cdef int wait(self, size_t stream) except -1 nogil
    cdef int finish(self, size_t stream) except -1
    cdef Sequence sequence(self)


cdef class Sequence:
    cdef Backend backend
    cdef bytearray fetched

    cdef Queue queue(self, size_t stream) except *
    cdef const void* fetch(self, size_t address, size_t nbytes, size_t stream) except NULL


cpdef size_t stream_handle(object stream) except 0
