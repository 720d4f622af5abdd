"""A best-fit, coalescing allocator over pages that are already mapped.

The GIL is its lock: no method runs Python code or calls the driver while the free lists are inconsistent.
So a block may be dropped on any thread at any time, a collection in the middle of an allocation included.

The hot paths call `Heap.method(heap)`, which spares looking for an override in the Python subclass.
"""

cimport cython
from cython.operator cimport dereference, predecrement

from edgepack.backend._base cimport PER_THREAD_STREAM
from edgepack.memory.allocator._poison cimport poison, unpoison

from edgepack._errors import InputError

ctypedef pair[size_t, size_t] Pair


cdef class Heap:
    """The fast half of a Pool, which supplies ``grow`` and ``settle``."""

    def __init__(self, Backend backend not None):
        self.backend = backend
        self.holders = {}
        self.waiting = {}
        self.lent = {}

    cpdef int check_open(self) except -1:
        if self.closed:
            raise InputError(f"the reservation on {self.backend.name} is closed")
        return 0

    cpdef Block allocate(self, size_t nbytes, str owner):
        cdef size_t size = aligned(max(nbytes, <size_t>1))
        cdef Block block = Block.__new__(Block)
        Heap.check_open(self)
        if self.waiting or self.lent:
            self.reclaim(False)
        block.address = self.take(size)
        while not block.address:  # Another thread may take what `grow` adds.
            self.grow(size, owner)
            block.address = self.take(size)
        block.heap, block.owner, block.size = self, owner, size
        poison(block.address + nbytes, size - nbytes)
        self.charge(owner, size)
        return block

    cdef int charge(self, str owner, Py_ssize_t nbytes) except -1:
        cdef Py_ssize_t held = <Py_ssize_t>self.holders.get(owner, 0) + nbytes
        if held:
            self.holders[owner] = held
        else:
            self.holders.pop(owner, None)
        return Heap.count(self, nbytes)

    cpdef int count(self, Py_ssize_t nbytes) except -1:
        self.used += nbytes
        self.peak = max(self.peak, self.used)
        return 0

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
        for fence in self.lent.copy():
            if wait:
                fence.wait()
            if wait or fence.passed():
                self.lent.pop(fence, None)
        for address, entry in self.waiting.copy().items():
            size, fences = entry
            for fence in fences:
                if wait:
                    fence.wait()
                elif not fence.passed():
                    break
            else:
                if self.waiting.get(address) is entry:  # No other thread was quicker.
                    del self.waiting[address]
                    self.add(address, size)
        return 0

    def stalled(self):
        fences = list(self.lent)
        for _, more in self.waiting.copy().values():
            fences += more
        return not all([fence.recorded for fence in fences])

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

    cdef size_t unlist(self, map[size_t, size_t].iterator stretch) noexcept:
        """Take a free stretch out of `by_size`, and return its size."""
        self.by_size.erase(self.by_size.find(Pair(dereference(stretch).second, dereference(stretch).first)))
        return dereference(stretch).second


# Hidden from the cycle collector, which therefore never clears a heap that a block still points to.
@cython.no_gc
@cython.freelist(16)
@cython.final
cdef class Block:
    """Owns its bytes, and keeps its heap alive."""

    def __dealloc__(self):
        if self.heap is None or Py_IsFinalizing():
            return
        if self.streams is None:
            Heap.add(self.heap, self.address, self.size)
        else:
            fences = [self.heap.backend.fence(stream) for stream in self.streams]
            self.heap.waiting[self.address] = (self.size, [fence for fence in fences if fence is not None])
        self.heap.charge(self.owner, -<Py_ssize_t>self.size)
        if self.heap.closed:
            self.heap.settle()

    cpdef int record_stream(self, size_t handle, object keep=None) except -1:
        if handle > PER_THREAD_STREAM and (self.streams is None or handle not in self.streams):
            self.heap.backend.is_capturing(handle)  # Refuses another GPU's stream, which cannot be fenced.
        if self.streams is None:
            self.streams = {}
        if self.streams.get(handle) is None:
            self.streams[handle] = keep
        return 0

    cdef int order_before(self, size_t stream) except -1:
        """Make `stream` see finished values. Under capture, that is for whoever replays the graph."""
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
    """A table's share of its pools' budgets. It ends when dropped, even if Ctrl-C cuts the table's destructor."""

    cdef dict ledgers  # By heap.

    def __cinit__(self):
        self.ledgers = {}

    def __dealloc__(self):
        if not Py_IsFinalizing():
            for heap, ledger in self.ledgers.items():
                rebook(heap, ledger, <size_t><void*>self, (0, 0, ""))

    def book(self, Heap heap not None, dict ledger not None, size, nbytes, owner):
        self.ledgers[heap] = ledger
        rebook(heap, ledger, <size_t><void*>self, (size, nbytes, owner))


cdef int rebook(Heap heap, dict ledger, object key, tuple entry) except -1:
    heap.count(entry[1] - (ledger[key][1] if key in ledger else 0))
    if entry[0]:
        ledger[key] = entry
    else:
        ledger.pop(key, None)
    return 0


def call_if_free(lock, work):
    if not lock.acquire(False):
        return False
    try:
        work()
    finally:
        lock.release()
    return True
