"""A best-fit, coalescing allocator over pages that are already mapped.

The GIL is its lock: no method runs Python code or calls the driver while the free lists are inconsistent.
So a block may be dropped on any thread at any time, a collection in the middle of an allocation included.
"""

cimport cython
from cython.operator cimport dereference, predecrement

import sys

from edgepack._errors import InputError

ctypedef pair[size_t, size_t] Extent

cdef object is_finalizing = sys.is_finalizing


cdef class Heap:
    """The fast half of a Pool, which supplies ``grow`` and ``settle``."""

    def __init__(self, Backend backend not None):
        self.backend = backend
        self.holders = {}
        self.waiting = {}

    cpdef int check_open(self) except -1:
        if self.closed:
            raise InputError(f"the reservation on {self.backend.name} is closed")
        return 0

    cpdef Block allocate(self, size_t nbytes, str owner):
        cdef size_t size = aligned(max(nbytes, <size_t>1))
        cdef Block block = Block.__new__(Block)
        self.check_open()
        if self.waiting:
            self.reclaim(False)
        block.address = self.take(size)
        while not block.address:  # Another thread may take what `grow` adds.
            self.grow(size, owner)
            block.address = self.take(size)
        block.heap, block.owner, block.size = self, owner, size
        self.charge(owner, size)
        return block

    cdef int charge(self, str owner, Py_ssize_t nbytes) except -1:
        cdef Py_ssize_t held = <Py_ssize_t>self.holders.get(owner, 0) + nbytes
        if held:
            self.holders[owner] = held
        else:
            self.holders.pop(owner, None)
        return self.count(nbytes)

    cpdef int count(self, Py_ssize_t nbytes) except -1:
        self.used += nbytes
        self.peak = max(self.peak, self.used)
        return 0

    cpdef int add(self, size_t address, size_t size) except -1:
        cdef size_t before = self.free_before(address)
        after = self.free_at.find(address + size)
        if after != self.free_at.end():
            size += dereference(after).second
            self.erase(dereference(after).first, dereference(after).second)
        if before:
            self.erase(address - before, before)
        return self.insert(address - before, before + size)

    cpdef int reclaim(self, bint wait) except -1:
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

    def fits(self, size_t size):
        return self.free_by_size.lower_bound(Extent(size, 0)) != self.free_by_size.end()

    cpdef size_t free_before(self, size_t address) noexcept:
        cdef Extent extent = self.last_before(address)
        return extent.second if extent.first + extent.second == address else 0

    def withdraw(self, size_t address, size_t size):
        cdef Extent extent = self.last_before(address + 1)
        cdef size_t end = extent.first + extent.second
        if end < address + size:
            return False
        self.erase(extent.first, extent.second)
        self.insert(extent.first, address - extent.first)
        self.insert(address + size, end - address - size)
        return True

    cdef Extent last_before(self, size_t address) noexcept:
        """The last free (address, size) that starts below `address`, or zeros."""
        at = self.free_at.lower_bound(address)
        if at == self.free_at.begin():
            return Extent(0, 0)
        predecrement(at)
        return Extent(dereference(at).first, dereference(at).second)

    cdef size_t take(self, size_t size) except? 0:
        best = self.free_by_size.lower_bound(Extent(size, 0))
        if best == self.free_by_size.end():
            return 0
        cdef size_t free = dereference(best).first, address = dereference(best).second
        self.erase(address, free)
        self.insert(address + size, free - size)
        return address

    cdef int insert(self, size_t address, size_t size) except -1:
        if size:
            self.free_at[address] = size
            self.free_by_size.insert(Extent(size, address))
        return 0

    cdef void erase(self, size_t address, size_t size) noexcept:
        self.free_at.erase(address)
        self.free_by_size.erase(Extent(size, address))


# Hidden from the cycle collector, which therefore never clears a heap that a block still points to.
@cython.no_gc
@cython.final
cdef class Block:
    """Owns its bytes, and keeps its heap alive."""

    def __dealloc__(self):
        if self.heap is None or is_finalizing is None or is_finalizing():
            return
        if self.streams is None:
            self.heap.add(self.address, self.size)
        else:
            fences = [self.heap.backend.fence(stream) for stream in self.streams]
            self.heap.waiting[self.address] = (self.size, [fence for fence in fences if fence is not None])
        self.heap.charge(self.owner, -<Py_ssize_t>self.size)
        if self.heap.closed:
            self.heap.settle()

    cpdef int record_stream(self, size_t handle, object keep=None) except -1:
        if self.streams is None:
            self.streams = {}
        if self.streams.get(handle) is None:
            self.streams[handle] = keep
        return 0

    cpdef int shrink(self, size_t nbytes) except -1:
        cdef size_t size = aligned(max(nbytes, <size_t>1))
        if size < self.size:
            self.heap.add(self.address + size, self.size - size)
            self.heap.charge(self.owner, -<Py_ssize_t>(self.size - size))
            self.size = size
        return 0
