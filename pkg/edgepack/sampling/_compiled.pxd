from edgepack.sampling._native cimport Footprint, Recipe, SeedCounts, Segment


cdef class CompiledRecipe:
    cdef readonly object recipe
    cdef Recipe native


cdef class Plan:
    cdef readonly CompiledRecipe compiled
    cdef readonly object seeds, segment
    cdef readonly bint finishes
    cdef readonly size_t workspace_bytes, result_bytes
    cdef SeedCounts native_seeds
    cdef Segment native
    cdef Footprint footprint
    cdef list idle_sequences  # Each has run this plan, and a back end may replay it.
