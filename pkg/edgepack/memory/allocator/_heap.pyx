"""A best-fit, coalescing allocator over pages that are already mapped.

The GIL is its lock: no method runs Python code or calls the driver while the free lists are inconsistent. So a block
may be dropped on any thread at any time, even by a garbage collection in the middle of an allocation.

The hot paths call `Heap.method(heap)`, which saves a virtual call or a search for an override in the Python subclass.
"""

cimport cython
from cython.operator cimport dereference, predecrement

from edgepack.backend._base cimport PER_THREAD_STREAM
from edgepack.memory.allocator._deferred cimport DeferredFree, of_bytes
from edgepack.memory.allocator._poison cimport poison, unpoison

from edgepack._errors import InputError

ctypedef pair[size_t, size_t] Pair


cdef class Heap:
    """The free lists of one device, and the count of who holds what.

    A subclass decides which pages are mapped. It supplies ``grow(nbytes, owner)``, which is called when nothing fits,
    and ``rebalance()``, which is called when a block is dropped after closing.
    """

    def __init__(self, Backend backend not None):
        self.backend = backend
        self.holders = {}
        self.claims = {}
        self.deferred = FreeQueue(backend)

    cpdef int check_open(self) except -1:
        if self.closed:
            raise InputError(f"the reservation on {self.backend.name} is closed")
        return 0

    cpdef Block allocate(self, size_t nbytes, str owner):
        Heap.check_open(self)
        if self.deferred.awaiting_events:
            Heap.reclaim(self, False)
        cdef Block block = Heap.allocate_mapped(self, nbytes, owner)
        while block is None:  # Another thread may take what `grow` adds.
            self.grow(aligned(max(nbytes, <size_t>1)), owner)
            block = self.allocate_mapped(nbytes, owner)
        return block

    cdef Block allocate_mapped(self, size_t nbytes, str owner):
        """A block from the bytes that are free now, or None. It makes no driver call, so it is safe during capture."""
        cdef size_t size = aligned(max(nbytes, <size_t>1))
        cdef Block block = Block.__new__(Block)
        block.address = Heap.take(self, size)
        if not block.address:
            return None
        block.heap, block.owner, block.size = self, owner, size
        poison(block.address + nbytes, size - nbytes)
        Heap.charge(self, owner, size)
        return block

    cdef int charge(self, str owner, Py_ssize_t nbytes) except -1:
        cdef Py_ssize_t held = <Py_ssize_t>self.holders.get(owner, 0) + nbytes
        if held:
            self.holders[owner] = held
        else:
            self.holders.pop(owner, None)
        Heap.add_used(self, nbytes)
        return 0

    cdef void add_used(self, Py_ssize_t nbytes) noexcept:
        self.used += nbytes
        self.peak = max(self.peak, self.used)

    cpdef int add(self, size_t address, size_t size) except -1:
        cdef size_t end = address + size
        poison(address, size)
        after = self.size_ending_at.upper_bound(address)
        if after != self.size_ending_at.begin():
            before = after
            predecrement(before)
            if dereference(before).first == address:
                size += self.unlist(before)
                self.size_ending_at.erase(before)
        if after != self.size_ending_at.end() and dereference(after).first - dereference(after).second == end:
            size += self.unlist(after)
            dereference(after).second, end = size, dereference(after).first
        else:
            self.size_ending_at[end] = size
        self.by_size.insert(Pair(size, end))
        return 0

    cpdef int reclaim(self, bint wait) except -1:
        cdef DeferredFree entry
        for entry in self.deferred.ready(wait):
            if self.deferred.remove(entry):
                if entry.size:
                    Heap.add(self, entry.address, entry.size)
                entry.objects = None
        return 0

    def reclaim_before_growing(self):
        if self.deferred.needs_wait():
            self.reclaim(True)

    def fits(self, size_t size):
        return self.by_size.lower_bound(Pair(size, 0)) != self.by_size.end()

    def free_before(self, size_t address):
        found = self.size_ending_at.find(address)
        return 0 if found == self.size_ending_at.end() else dereference(found).second

    def withdraw(self, size_t address, size_t size):
        found = self.size_ending_at.lower_bound(address + size)
        if found == self.size_ending_at.end() or dereference(found).first - dereference(found).second > address:
            return False
        cdef size_t end = dereference(found).first
        cdef size_t start = end - self.unlist(found)
        self.size_ending_at.erase(found)
        if start < address:
            self.add(start, address - start)
        if address + size < end:
            self.add(address + size, end - address - size)
        return True

    cdef size_t take(self, size_t size) except? 0:
        best = self.by_size.lower_bound(Pair(size, 0))
        if best == self.by_size.end():
            return 0
        cdef size_t free = dereference(best).first, end = dereference(best).second
        self.by_size.erase(best)
        if free == size:
            self.size_ending_at.erase(end)
        else:
            self.size_ending_at[end] = free - size
            self.by_size.insert(Pair(free - size, end))
        unpoison(end - free, size)
        return end - free

    cdef size_t unlist(self, map[size_t, size_t].iterator span) noexcept:
        """Take a free span out of `by_size`, and return its size."""
        self.by_size.erase(self.by_size.find(Pair(dereference(span).second, dereference(span).first)))
        return dereference(span).second


# Blocks are hidden from the cycle collector, so that it never clears a heap to which a block still points.
@cython.no_gc
@cython.freelist(16)
@cython.final
cdef class Block:
    """An allocation. It keeps its heap alive, and frees its bytes when it is dropped."""

    def __dealloc__(self):
        if self.heap is None or Py_IsFinalizing():
            return
        if self.has_unknown_stream:
            self.heap.deferred.after_idle(of_bytes(self.address, self.size), True)
        elif self.streams is None or self.heap.backend.on_host:
            Heap.add(self.heap, self.address, self.size)
        else:
            fences = [self.heap.backend.fence(stream) for stream in self.streams]
            fences = [fence for fence in fences if fence is not None]
            self.heap.deferred.after_fences(of_bytes(self.address, self.size), fences)
        Heap.charge(self.heap, self.owner, -<Py_ssize_t>self.size)
        if self.heap.closed:
            self.heap.rebalance()

    cpdef int record_stream(self, size_t handle, object keep=None) except -1:
        if handle > PER_THREAD_STREAM and (self.streams is None or handle not in self.streams):
            self.heap.backend.is_capturing(handle)  # This raises for another GPU's stream, which cannot be fenced.
        if self.streams is None:
            self.streams = {}
        if self.streams.get(handle) is None:
            self.streams[handle] = keep
        return 0

    cpdef int record_unknown_stream(self) except -1:
        self.has_unknown_stream = True
        return self.heap.reclaim(True) if self.heap.deferred.batch_is_full() else 0

    cdef int order_before(self, size_t stream) except -1:
        """Make `stream` wait for any unfinished write. Under capture, that is left to whoever replays the graph."""
        if self.writer and self.writer != stream and not self.heap.backend.is_capturing(stream):
            self.heap.backend.order(self.writer, stream)
        return 0

    cpdef int shrink(self, size_t nbytes) except -1:
        cdef size_t size = aligned(max(nbytes, <size_t>1))
        if size < self.size:
            Heap.add(self.heap, self.address + size, self.size - size)
            self.heap.charge(self.owner, -<Py_ssize_t>(self.size - size))
            self.size = size
        return 0


@cython.no_gc
@cython.final
cdef class Claim:
    """The share of one or more budgets that a table's own pages take.

    It is compiled so that no signal handler runs while it ends. The share thus comes back when the table is dropped,
    even if Ctrl-C cuts the table's own destructor short.
    """

    cdef set heaps

    def __cinit__(self):
        self.heaps = set()

    def __dealloc__(self):
        if not Py_IsFinalizing():
            for heap in self.heaps:
                set_claim(heap, <size_t><void*>self, (0, 0, ""))

    def update(self, Heap heap not None, owner, size, nbytes):
        self.heaps.add(heap)
        set_claim(heap, <size_t><void*>self, (size, nbytes, owner))


cdef int set_claim(Heap heap, object key, tuple entry) except -1:
    size, nbytes, _ = entry
    heap.add_used(nbytes - (heap.claims[key][1] if key in heap.claims else 0))
    if size:
        heap.claims[key] = entry
    else:
        heap.claims.pop(key, None)
    return 0


def call_if_free(lock, work):
    # This is compiled because, in Python, Ctrl-C could land between taking the lock and entering the `try`.
    if not lock.acquire(False):
        return False
    try:
        work()
    finally:
        lock.release()
    return True
