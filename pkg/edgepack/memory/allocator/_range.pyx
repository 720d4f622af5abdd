"""The one owner of address space and of the pages mapped into it.

This is Cython because a signal handler can raise between any two lines of Python. Here no bytecode runs between a
driver call and the record of it, so no handle, mapping or free stretch is ever half made.
"""

cimport cython

from edgepack.memory.allocator._heap cimport Py_IsFinalizing
from edgepack.memory.allocator._poison cimport unpoison

import warnings

from edgepack._errors import EdgepackError

# Ranges that the driver would not take back from a destructor. `trim` and `close` try them again.
cdef list leftovers = []


@cython.final
cdef class Chunk:
    """One mapping: the unit in which pages are given back, moved and shared."""

    cdef readonly object size, handle, maker, kind

    def __init__(self, size, handle, maker, kind):
        self.size, self.handle, self.maker, self.kind = size, handle, maker, kind


cdef class AddressRange:
    """Addresses that never move, readable by ``readers``. The owner serialises calls.

    Each step is recorded as it succeeds, so after a failure ``close`` knows what is left to undo.
    """

    cdef readonly size_t address, size, mapped
    cdef readonly dict chunks
    cdef list readers, unmapped
    cdef object backend

    def __init__(self, readers, size_t size):
        self.size, self.chunks, self.unmapped = size, {}, []
        self.readers = list(dict.fromkeys(readers))
        self.backend = readers[0]
        self.address = self.backend.reserve(size)

    def create(self, offset, size, maker, kind, heap=None):
        self.map(offset, Chunk(size, maker.create(size, kind), maker, kind), True)
        if heap is not None:
            heap.add(self.address + offset, size)

    def adopt(self, offset, size, maker, descriptor):
        self.map(offset, Chunk(size, maker.adopt(descriptor), maker, "shared"), False)

    def move(self, offset, maker, kind):
        cdef Chunk old = self.chunks[offset]
        cdef AddressRange staging = AddressRange([maker], old.size)
        try:
            staging.create(0, old.size, maker, kind)
            maker.transfer(staging.address, self.address + offset, old.size, by_kernel=True)
            maker.remap(self.address + offset, old.size, old.handle, staging.chunks[0].handle, self.readers)
            # From here on the staging range answers for the old handle, and this one for the new.
            self.chunks[offset], staging.chunks[0] = staging.chunks[0], old
        finally:
            staging.discard()

    def release_free(self, heap, wanted):
        released = 0
        for offset in sorted(self.chunks, reverse=True):
            size = self.chunks[offset].size
            if released < wanted and heap.withdraw(self.address + offset, size):
                try:
                    if not released:
                        self.synchronize()
                    self.unmap(offset)
                finally:
                    if offset in self.chunks:
                        heap.add(self.address + offset, size)
                released += size
        return released

    def release_unmapped(self):
        cdef Chunk chunk
        while self.unmapped:
            chunk = self.unmapped[-1]
            chunk.maker.release(chunk.handle)
            self.unmapped.pop()

    def close(self):
        if self.chunks:
            self.synchronize()
            for offset in list(self.chunks):
                self.unmap(offset)
        self.release_unmapped()
        if self.address:
            self.backend.unreserve(self.address, self.size)
            self.address = 0

    def discard(self):
        try:
            self.close()
        except EdgepackError as error:
            leftovers.append(self)
            warnings.warn(f"could not give back device memory: {error}", ResourceWarning)

    def __del__(self):
        if not Py_IsFinalizing():
            self.discard()

    cdef map(self, offset, Chunk chunk, writable):
        """Takes over the chunk's handle, even if it fails."""
        try:
            chunk.maker.map(self.address + offset, chunk.size, chunk.handle, self.readers, writable)
        except BaseException:
            self.release(chunk)
            raise
        self.chunks[offset] = chunk
        self.mapped += chunk.size

    cdef synchronize(self):
        for reader in self.readers:
            reader.synchronize()

    cdef unmap(self, offset):
        """The caller has synchronised."""
        cdef Chunk chunk = self.chunks[offset]
        unpoison(self.address + offset, chunk.size)
        self.backend.unmap(self.address + offset, chunk.size)
        del self.chunks[offset]
        self.mapped -= chunk.size
        self.release(chunk)

    cdef release(self, Chunk chunk):
        self.unmapped.append(chunk)
        self.release_unmapped()


def close_leftovers():
    for _ in range(len(leftovers)):
        if leftovers:  # Unless another thread took it.
            leftovers.pop(0).discard()
