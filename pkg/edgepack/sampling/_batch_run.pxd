from edgepack.backend._native cimport Arena
from edgepack.memory.allocator._heap cimport Block
from edgepack.memory.arrays._call cimport Call
from edgepack.sampling._compiled cimport CompiledRecipe, Plan
from edgepack.sampling._native cimport Batch
from edgepack.sampling._seeds cimport Seeds
from edgepack.table._view cimport GraphView


cdef class BatchRun:
    cdef Call call
    cdef GraphView table
    cdef Seeds seeds
    cdef list kept
    cdef str owner
    cdef CompiledRecipe compiled  # The batch points into it.
    cdef Batch batch
    cdef object capacity  # It is None until the first segment has run.
    cdef Block moved_arrays, out
    cdef bytes fetched  # A copy of some of the counters,
    cdef size_t fetched_from  # and their address on the device.

    cdef bint moves_for(self, Plan plan) except -1
    cdef const char* on_host(self, const void* counter) noexcept
    cdef Arena arena(self, size_t address) noexcept
    cdef int run(self, Plan plan) except -1
    cdef int run_first(self, Plan plan) except -1
    cdef int run_later(self, Plan plan) except -1
    cdef int take_result(self, Plan plan) except -1
    cdef int launch(self, Plan plan, bint is_first, size_t new_arrays, size_t scratch_address) except -1
