# cython: boundscheck=False
"""The passes of an update, which cuda/cpu/merge.h describes. Each runs on its caller's thread, without the GIL."""

from libcpp cimport bool as cbool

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

    struct Merged:
        u64 size
        u64 repeats

    struct EncodedRows:
        const u64* starts
        const u64* bits

    Merged c_merge_rows "edgepack::cpu::merge_rows"(const OldRows&, const RowChanges&, u64*, u64*) except +
    u64 c_splice_rows "edgepack::cpu::splice_rows"(EncodedRows, EncodedRows, const cbool*, u32, u64* starts, u64* bits)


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
    cdef u64* first_source = &sources[0]
    cdef Merged merged
    if not with_sources:
        first_source = NULL
    try:
        with nogil:
            merged = c_merge_rows(old, changes, &pairs[0], first_source)
    except ValueError as error:
        raise InputError(f"the table is damaged: {error}") from None
    return pairs.base[: merged.size], sources.base[: merged.size].view(np.int64), merged.repeats


def splice_rows(old, fresh, const cbool[::1] is_fresh not None):
    cdef const u64[::1] old_starts = old[0], old_bits = np.append(old[1], np.uint64(0))
    cdef const u64[::1] fresh_starts = np.append(fresh[0], np.uint64(64 * len(fresh[1])))
    cdef const u64[::1] fresh_bits = np.append(fresh[1], np.uint64(0))
    cdef u32 count = is_fresh.shape[0]
    cdef u64[::1] starts = np.empty(count, np.uint64), bits = np.empty(len(old_bits) + len(fresh_bits), np.uint64)
    cdef u64 words
    with nogil:
        words = c_splice_rows(
            EncodedRows(&old_starts[0], &old_bits[0]), EncodedRows(&fresh_starts[0], &fresh_bits[0]), &is_fresh[0],
            count, &starts[0], &bits[0]
        )
    return starts.base, bits.base[:words]
