"""A caching allocator through which a framework draws from a pool.

This half calls the pool, and so needs the GIL. Freeing and reusing must work without it, and are in `_block_cache.h`.
"""

cimport cython
from cpython.exc cimport PyErr_SetInterrupt
from libc.stdint cimport uintptr_t
from libcpp.map cimport map
from libcpp.string cimport string
from libcpp.vector cimport vector

from edgepack.memory.allocator._heap cimport Block, Heap, Py_IsFinalizing, Py_IsInitialized

import itertools

from edgepack._errors import EdgepackError, InputError, OutOfMemoryError
from edgepack._sizes import exact_size


cdef extern from "_torch_hooks.h" namespace "edgepack" nogil:
    cppclass BlockKey:
        int allocator
        uintptr_t stream
        size_t size

    cppclass CachedBlock:
        uintptr_t address
        BlockKey key
        vector[uintptr_t] other_streams

    cppclass BlockCache:
        @staticmethod
        BlockCache& get()
        BlockKey key_for(int allocator, int device, size_t nbytes, uintptr_t stream) except +
        uintptr_t reuse(const BlockKey&) except +
        void add(uintptr_t address, const BlockKey&) except +
        void free(uintptr_t address) except +
        vector[CachedBlock] take_multi_stream(int allocator) except +
        vector[uintptr_t] take_all(int allocator) except +
        void close(int allocator) except +
        bint is_capturing()
        void set_routes(const map[int, int]&) except +

    uintptr_t (*allocate_new)(const BlockKey&, int device, string& error) noexcept
    void (*flush_all)(string& error) noexcept
    bint (*python_runs)() noexcept


cdef BlockCache* cache = &BlockCache.get()
cdef object numbers = itertools.count()
# Allocators by number. They are kept here, because one with live blocks must outlive whoever made it.
cdef dict allocators = {}


@cython.final
cdef class Allocation:
    """A block that goes back to the cache when this is dropped. It holds no object that the collector could clear."""

    cdef readonly uintptr_t address

    def __dealloc__(self):
        cache.free(self.address)


@cython.final
cdef class CachingAllocator:
    """One framework's blocks in one pool. Those that it frees stay cached for it until the pool runs short."""

    cdef Heap pool
    cdef str owner
    cdef int number, device
    cdef dict blocks  # Every block, live or cached, keyed by its address.
    cdef object __weakref__

    def __init__(self, Heap pool not None, str owner):
        self.pool, self.owner, self.number, self.blocks = pool, owner, next(numbers), {}
        self.device = pool.backend.dlpack_device[1]
        allocators[self.number] = self
        (<object>pool).caches.add(self)

    def allocate(self, size_t nbytes, uintptr_t stream):
        cdef BlockKey key = cache.key_for(self.number, self.device, nbytes, stream)
        cdef Allocation allocation = Allocation()
        if nbytes:
            allocation.address = cache.reuse(key) or self.allocate_new(key)
        return allocation

    def flush(self):
        if self.pool.closed:
            cache.close(self.number)
        if cache.is_capturing():
            return
        cdef vector[uintptr_t] addresses = cache.take_all(self.number)
        if not addresses.empty():
            # Their streams may have been destroyed, so no event can be recorded. If this fails, the blocks are leaked.
            self.pool.backend.synchronize()
            for address in addresses:
                del self.blocks[address]
        if self.pool.closed and not self.blocks:
            allocators.pop(self.number, None)

    cdef uintptr_t allocate_new(self, const BlockKey& key) except 0:
        cdef Block block
        self.pool.backend.check_process()
        if cache.is_capturing():
            block = self.allocate_in_capture(key.size)
        else:
            self.release_multi_stream()
            block = self.pool.allocate(key.size, self.owner)
        self.blocks[block.address] = block
        cache.add(block.address, key)
        return block.address

    cdef Block allocate_in_capture(self, size_t size):
        """This makes no driver call, since one that polls or waits would spoil a capture."""
        self.pool.check_open()
        cdef Block block = self.pool.allocate_mapped(size, self.owner)
        if block is None:
            raise OutOfMemoryError(
                f"{self.owner} needs {exact_size(size)} on {self.pool.backend.name} while a CUDA graph is being "
                "captured, when the reservation cannot grow. Preallocate it, with a limit that has room for the graph."
            )
        return block

    cdef int release_multi_stream(self) except -1:
        """Pass the blocks that were used on several streams to the pool, which waits for an event on each."""
        cdef vector[CachedBlock] returned = cache.take_multi_stream(self.number)
        cdef Block block
        for i in range(returned.size()):
            block = self.blocks[returned[i].address]
            try:
                block.record_stream(returned[i].key.stream)
                for stream in returned[i].other_streams:
                    block.record_stream(stream)
            except InputError:  # The stream is another GPU's, which cannot read these pages.
                self.pool.backend.synchronize()
            del self.blocks[returned[i].address]
        return 0


def route_torch(list chosen):
    cdef CachingAllocator allocator
    cache.set_routes({allocator.device: allocator.number for allocator in chosen})


cdef bytes message(error):
    if isinstance(error, KeyboardInterrupt):
        PyErr_SetInterrupt()  # Python raises it again once PyTorch has unwound.
    # Programs that retry with a smaller batch look for these words.
    start = "CUDA out of memory. " if isinstance(error, OutOfMemoryError) else ""
    return f"{start}{error if isinstance(error, EdgepackError) else repr(error)}".encode(errors="replace")


cdef uintptr_t allocate_with_gil(const BlockKey& key, int device, string& error) noexcept with gil:
    try:
        if key.allocator < 0:
            raise InputError(f"PyTorch asked for memory on cuda:{device}, which is not a device of its reservation")
        if key.allocator not in allocators:
            raise InputError(f"the reservation on cuda:{device} is closed")
        return (<CachingAllocator>allocators[key.allocator]).allocate_new(key)
    except BaseException as failure:
        error.assign(<string>message(failure))
    return 0


cdef void flush_with_gil(string& error) noexcept with gil:
    try:
        for allocator in list(allocators.values()):
            allocator.flush()
    except BaseException as failure:
        error.assign(<string>message(failure))


cdef bint is_running() noexcept nogil:
    return Py_IsInitialized() and not Py_IsFinalizing()


allocate_new, flush_all, python_runs = allocate_with_gil, flush_with_gil, is_running
