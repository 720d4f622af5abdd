# cython: boundscheck=False
"""Merges stored rows with the changes to them, on its caller's thread and without the GIL; see cuda/cpu/merge.h."""

from libcpp cimport bool as cbool
from libcpp.memory cimport unique_ptr

from edgepack.backend._native cimport u32, u64

import numpy as np

from edgepack._errors import InputError


cdef extern from "cpu/merge.h" namespace "edgepack::cpu" nogil:
    struct OldRows:
        u32 first
        u32 count
        const u32* degrees
        const u32* neighbors
        const cbool* expired

    struct RowChanges:
        const u32* row_map
        const u32* neighbor_map
        const u64* removed
        const u64* removed_end
        const u64* added
        const u64* added_end
        bint dedupe

    cppclass Merge:
        Merge(const RowChanges& changes, u64* pairs, u64* sources) except +
        u64 run(const OldRows& old) except +
        u64 repeats()


def merge_rows(
    u32 first,
    const u32[::1] degrees not None,
    const u32[::1] neighbors not None,
    const cbool[::1] expired,
    *,
    const u32[::1] row_map,
    const u32[::1] neighbor_map,
    const u64[::1] removed not None,
    const u64[::1] added not None,
    bint dedupe,
    bint with_sources,
):
    cdef OldRows old = OldRows(first, degrees.shape[0], &degrees[0], &neighbors[0], NULL)
    cdef RowChanges changes = RowChanges(
        NULL, NULL, &removed[0], &removed[0] + removed.shape[0], &added[0], &added[0] + added.shape[0], dedupe
    )
    if expired is not None:
        old.expired = &expired[0]
    if row_map is not None:
        changes.row_map = &row_map[0]
    if neighbor_map is not None:
        changes.neighbor_map = &neighbor_map[0]

    cdef u64 size = neighbors.shape[0] + added.shape[0]
    cdef u64[::1] pairs = np.empty(size, np.uint64), sources = np.empty(size * with_sources, np.uint64)
    cdef unique_ptr[Merge] merge
    merge.reset(new Merge(changes, &pairs[0], &sources[0] if with_sources else NULL))
    try:
        with nogil:
            size = merge.get().run(old)
    except ValueError as error:
        raise InputError(f"the table is damaged: {error}") from None
    return pairs.base[:size], sources.base[:size].view(np.int64), merge.get().repeats()
