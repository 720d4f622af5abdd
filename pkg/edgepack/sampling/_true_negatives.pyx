"""The launch sequence for triplets whose true negatives are too rare for rejection. See cuda/sampling/negatives.h."""

from edgepack.backend._native cimport Arena, Ids
from edgepack.sampling._native cimport (
    BatchStatus,
    DrawNegatives,
    NegativeScan,
    PickNegatives,
    WeighNegatives,
    kNoFault,
    kNone,
)

import numpy as np


cdef size_t lay_out(NegativeScan* scan, Arena arena) noexcept:
    scan.weights = arena.take_prefix[u64](scan.spans(), &scan.links.status.ticket)
    return arena.nbytes()


cdef bint weigh(Call call, NegativeScan* scan, u64 link) except -1:
    """Scan the destinations for this link's source. Returns whether any is allowed."""
    scan.link = link
    with nogil:
        call.queue.launch_as[WeighNegatives](scan[0], scan.spans())
    return (<const BatchStatus*>call.fetch(<size_t>scan.links.status, sizeof(BatchStatus))).total > 0


cdef tuple failures(Call call, Links* links):
    """The negatives that have no destination, grouped by source in order of first failure; and each group's size."""
    cdef size_t nbytes = links.count() * sizeof(u32)
    ends = np.frombuffer((<const char*>call.fetch(<size_t>links.ends.indices, nbytes))[:nbytes], np.uint32)
    failed = np.flatnonzero(ends[2 * links.src.size:] == kNone)
    sources = ends[failed // links.k]
    _, earliest, groups, sizes = np.unique(sources, return_index=True, return_inverse=True, return_counts=True)
    return failed[np.argsort(earliest[groups], kind="stable")], sizes[np.argsort(earliest)].tolist()


cdef u64 find_negatives(Call call, Links links, u64 first_failed, u32* out) except? 0:
    """Write every negative's destination to `out`, after a DrawNegatives that gave up at the link `first_failed`.

    Returns the first link whose source has no true negative, at which it stops; or else kNoFault.
    """
    cdef NegativeScan scan
    scan.links = links
    lay_out(&scan, Arena(call.scratch(lay_out(&scan, Arena())).address))
    if not weigh(call, &scan, first_failed):  # If this link has none, the other links need not be tried.
        return first_failed

    links.tries_all = True
    with nogil:
        call.queue.launch_as[DrawNegatives](links, links.negatives())
    failed, sizes = failures(call, &links)
    cdef Ids staged = call.stage(call.read(failed, "negatives"))
    cdef u64 link, start = 0
    for size in sizes:
        link = failed[start] // links.k
        if link != scan.link and not weigh(call, &scan, link):
            return link
        scan.waiting = Ids(staged.data + start * staged.stride, staged.stride, size, staged.width)
        with nogil:
            call.queue.launch_as[PickNegatives](scan, scan.waiting.size)
        start += scan.waiting.size
    cdef u32* drawn = links.ends.indices + 2 * links.src.size
    with nogil:
        call.backend.copy(<size_t>out, <size_t>drawn, links.negatives() * sizeof(u32), call.stream)
    return kNoFault
