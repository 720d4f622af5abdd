"""The launch sequences that make, sort and pick apart messages, which are vectors of bytes. Each of them waits."""

from libc.string cimport memset

from edgepack.backend._native cimport Arena, Prefix, Status, u32
from edgepack.table._feature_ops cimport Codec, Gather
from edgepack.table._gather cimport aim

import numpy as np

from edgepack._errors import OutOfMemoryError
from edgepack.partition._routed import Routed
from edgepack.sampling._plan import MAX_ITEMS


cdef extern from "partition/route.h" namespace "edgepack" nogil:
    struct FindOwners:
        Ids rows
        const u64* firsts
        u32 ranks, kinds, kind
        u32* buckets

    cppclass Routing:
        const u32* requests
        u32 count, words
        const u32* buckets
        u32 bucket_count
        u32* tallies
        Prefix[u32] starts
        u32* slots
        u32* sorted
        u32* bucket_starts

        u32 tiles()
        u64 tally_count()

    struct TallyBuckets
    struct SumTallies
    struct SortRequests


cdef object BYTE = np.dtype(np.uint8)


cpdef Array new_bytes(Call call, size_t nbytes):
    return call.result(nbytes, BYTE)


def upload(Call call not None, values, Array into=None):
    """The bytes of a NumPy array, on the call's device."""
    cdef const unsigned char[::1] data = np.ascontiguousarray(values).reshape(-1).view(BYTE)
    cdef Array out = new_bytes(call, data.shape[0]) if into is None else into
    call.held.append(data.base)
    if data.shape[0]:
        with nogil:
            call.backend.upload(out.address, &data[0], data.shape[0], call.stream)
            call.backend.wait(call.stream)
    return out


def download(Call call not None, Array array not None):
    """On the CPU, this is a view."""
    return array.numpy(stream=call.stream)


cdef size_t lay_out(Routing* routing, Status** status, Arena arena) noexcept:
    status[0] = arena.take[Status](1)
    routing.tallies = arena.take[u32](routing.tally_count())
    routing.starts = arena.take_prefix[u32](routing.tally_count(), &status[0].ticket)
    routing.bucket_starts = arena.take[u32](routing.bucket_count + 1)
    return arena.nbytes()


def route(Call call not None, Array requests not None, size_t request_bytes, int row_bytes, list kinds):
    """Sort requests by the owners of their rows.

    `kinds` has, for each run of the requests, its length and the first row of each rank, with the end of the last.
    """
    count = len(requests) // request_bytes
    if count > MAX_ITEMS:
        raise OutOfMemoryError(f"a rank can ask for at most {MAX_ITEMS} rows at once, not {count}")
    cdef Array buckets = new_bytes(call, 4 * count), slots = new_bytes(call, 4 * count)
    cdef Array ordered = new_bytes(call, len(requests))
    cdef FindOwners find
    cdef size_t start = 0
    firsts = np.array([each for _, each in kinds], np.uint64)
    find.firsts = <const u64*>call.stage(call.read(firsts.ravel(), "firsts")).data
    find.kinds, find.ranks = firsts.shape[0], firsts.shape[1] - 1
    for kind, (length, _) in enumerate(kinds):
        find.rows = numbers_at(requests.address + start * request_bytes, length, request_bytes, row_bytes)
        find.kind, find.buckets = kind, <u32*>buckets.address + start
        with nogil:
            call.queue.launch(find, find.rows.size)
        find.firsts += find.ranks + 1
        start += find.rows.size

    cdef Routing routing
    cdef Status* status
    routing.requests, routing.count, routing.words = <const u32*>requests.address, count, request_bytes // 4
    routing.buckets, routing.bucket_count = <const u32*>buckets.address, find.ranks * find.kinds
    routing.slots, routing.sorted = <u32*>slots.address, <u32*>ordered.address
    lay_out(&routing, &status, Arena(call.scratch(lay_out(&routing, &status, Arena())).address))
    with nogil:
        call.backend.fill_ones(<size_t>status, sizeof(Status), call.stream)
        call.queue.launch_as[TallyBuckets](routing, routing.tiles())
        call.queue.launch_as[SumTallies](routing, routing.tally_count())
        call.queue.launch_as[SortRequests](routing, routing.count + routing.bucket_count)
    cdef size_t nbytes = sizeof(u32) * (routing.bucket_count + 1)
    starts = np.frombuffer((<const char*>call.fetch(<size_t>routing.bucket_starts, nbytes))[:nbytes], np.uint32)
    ordered.shape = (int(starts[-1]) * request_bytes,)
    ordered.block.shrink(ordered.nbytes)
    return ordered, Routed(buckets, slots, np.diff(starts).astype(np.int64).reshape(find.ranks, find.kinds))


def take_rows(Call call not None, size_t values, u64 first, size_t stride, Array rows, int row_bytes, size_t target=0):
    """Copy the rows of these numbers from a matrix at the address `values`, whose first row has the number `first`.

    A number of all ones gives zeros. The rows are returned, unless they go to the address `target`.
    """
    cdef Gather op
    cdef u64 count = len(rows) // row_bytes
    cdef Array out = None if target else new_bytes(call, count * stride)
    memset(&op, 0, sizeof(op))
    op.selection.ids = numbers_at(rows.address, count, row_bytes, row_bytes)
    op.selection.rows = ~<u64>0 >> 64 - 8 * row_bytes
    op.values, op.stride = <const char*>(values - first * stride), stride
    aim(&op, Codec.kVerbatim, stride, 1, target if target else out.address, stride, 1)
    with nogil:
        call.queue.launch(op, op.lanes())
        call.backend.wait(call.stream)
    return out


def in_order(Call call not None, Array answers not None, size_t answer_bytes, routed, size_t target=0):
    """Put answers into the order that their requests had before routing. One that named no row gets zeros."""
    return take_rows(call, answers.address, 0, answer_bytes, routed.slots, sizeof(u32), target)
