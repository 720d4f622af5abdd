"""The one owner of address space and of the pages mapped into it.

This is Cython because a signal handler can raise between any two lines of Python. Here no bytecode runs between a
driver call and the record of it, so no handle, mapping or free span is ever half made.
"""

cimport cython

from edgepack.memory.allocator._heap cimport Py_IsFinalizing
from edgepack.memory.allocator._poison cimport unpoison

import warnings

from edgepack._errors import EdgepackError

# Ranges that the driver would not take back from a destructor. A reservation's `trim` and `close` try them again.
cdef list failed_closes = []


@cython.final
cdef class Chunk:
    """One mapping: the unit in which pages are given back, moved and shared."""

    cdef readonly object size, handle, backend, kind

    def __init__(self, size, handle, backend, kind):
        self.size, self.handle, self.backend, self.kind = size, handle, backend, kind


@cython.final
cdef class AddressRange:
    """Addresses that never move, readable by ``readers``. It has no lock, so its owner serialises calls.

    Each step is recorded as it succeeds, so after a failure ``close`` knows what is left to undo.
    """

    cdef readonly size_t address, size, mapped
    cdef readonly dict chunks
    cdef list readers
    cdef list unmapped  # Chunks whose handles have yet to be released.
    cdef object reserver  # The back end that reserved the addresses.

    def __init__(self, readers, size_t size):
        self.size, self.chunks, self.unmapped = size, {}, []
        self.readers = list(dict.fromkeys(readers))
        self.reserver = readers[0]
        self.address = self.reserver.reserve(size)

    def create(self, offset, size, backend, kind, heap=None):
        self.map(offset, Chunk(size, backend.create(size, kind), backend, kind), True)
        if heap is not None:
            heap.add(self.address + offset, size)

    def adopt(self, offset, size, backend, descriptor):
        self.map(offset, Chunk(size, backend.adopt(descriptor), backend, "shared"), False)

    def move(self, offset, backend, kind):
        cdef Chunk old = self.chunks[offset]
        cdef AddressRange staging = AddressRange([backend], old.size)
        try:
            staging.create(0, old.size, backend, kind)
            backend.transfer(staging.address, self.address + offset, old.size, by_kernel=True)
            backend.remap(self.address + offset, old.size, old.handle, staging.chunks[0].handle, self.readers)
            # From here on the staging range owns the old handle, and this range owns the new one.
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
            chunk.backend.release(chunk.handle)
            self.unmapped.pop()

    def close(self):
        if self.chunks:
            self.synchronize()
            for offset in list(self.chunks):
                self.unmap(offset)
        self.release_unmapped()
        if self.address:
            self.reserver.unreserve(self.address, self.size)
            self.address = 0

    def discard(self):
        try:
            self.close()
        except EdgepackError as error:
            failed_closes.append(self)
            warnings.warn(f"could not give back device memory: {error}", ResourceWarning)

    def __del__(self):
        if not Py_IsFinalizing():
            self.discard()

    cdef map(self, offset, Chunk chunk, writable):
        """The range owns the chunk's handle from now on, so it releases the handle if mapping fails."""
        try:
            chunk.backend.map(self.address + offset, chunk.size, chunk.handle, self.readers, writable)
        except BaseException:
            self.release(chunk)
            raise
        self.chunks[offset] = chunk
        self.mapped += chunk.size

    cdef synchronize(self):
        for reader in self.readers:
            reader.synchronize()

    cdef unmap(self, offset):
        """The caller must have synchronised every reader, since the driver does not wait for them."""
        cdef Chunk chunk = self.chunks[offset]
        unpoison(self.address + offset, chunk.size)
        self.reserver.unmap(self.address + offset, chunk.size)
        del self.chunks[offset]
        self.mapped -= chunk.size
        self.release(chunk)

    cdef release(self, Chunk chunk):
        self.unmapped.append(chunk)
        self.release_unmapped()


def retry_failed_closes():
    for _ in range(len(failed_closes)):
        if failed_closes:  # Another thread may have emptied the list.
            failed_closes.pop(0).discard()
