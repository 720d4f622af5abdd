"""Lends a pool's bytes to a framework. This is the half that needs the GIL; `_cache.h` is the half that must not."""

cimport cython
from cpython.exc cimport PyErr_SetInterrupt
from libc.stdint cimport uintptr_t
from libcpp.map cimport map
from libcpp.string cimport string
from libcpp.vector cimport vector

from edgepack.backend._base cimport LEGACY_STREAM
from edgepack.memory.allocator._heap cimport Block, Heap, Py_IsFinalizing, Py_IsInitialized
from edgepack.memory.arrays._array cimport Array, view

import itertools

from edgepack._errors import EdgepackError, InputError, OutOfMemoryError
from edgepack._sizes import exact_size


cdef extern from "_torch_hooks.h" namespace "edgepack" nogil:
    cppclass Shelf:
        int lender
        uintptr_t stream
        size_t size

    cppclass Loan:
        uintptr_t address
        Shelf shelf
        vector[uintptr_t] other_streams

    cppclass BlockCache:
        @staticmethod
        BlockCache& get()
        Shelf shelf(int lender, int device, size_t nbytes, uintptr_t stream) except +
        uintptr_t reuse(const Shelf&) except +
        void lend(uintptr_t address, const Shelf&) except +
        void give_back(uintptr_t address) except +
        vector[Loan] take_unordered(int lender) except +
        vector[uintptr_t] take_all(int lender) except +
        void close(int lender) except +
        bint is_capturing()
        void set_routes(const map[int, int]&) except +

    uintptr_t (*lend_new)(const Shelf&, int device, string& error) noexcept
    void (*flush_all)(string& error) noexcept
    bint (*python_runs)() noexcept


cdef BlockCache* cache = &BlockCache.get()
cdef object numbers = itertools.count()
cdef dict lenders = {}  # By number. One that has blocks out must outlive whoever made it.


@cython.final
cdef class Lease:
    """A borrowed block, which is returned when this is dropped. It holds no object that the collector could clear."""

    cdef readonly uintptr_t address

    def __dealloc__(self):
        cache.give_back(self.address)


@cython.final
cdef class Lender:
    """One framework's account with one pool. What it has returned stays its own until the pool runs short."""

    cdef Heap pool
    cdef str owner
    cdef int number, device
    cdef dict blocks  # By address.
    cdef object __weakref__

    def __init__(self, Heap pool not None, str owner):
        self.pool, self.owner, self.number, self.blocks = pool, owner, next(numbers), {}
        self.device = pool.backend.dlpack_device[1]
        lenders[self.number] = self
        (<object>pool).caches.add(self)

    def allocate(self, size_t nbytes, uintptr_t stream):
        cdef Shelf shelf = cache.shelf(self.number, self.device, nbytes, stream)
        cdef Lease lease = Lease()
        if nbytes:
            lease.address = cache.reuse(shelf) or self.lend(shelf)
        return lease

    def flush(self):
        if self.pool.closed:
            cache.close(self.number)
        if cache.is_capturing():
            return
        cdef vector[uintptr_t] addresses = cache.take_all(self.number)
        if not addresses.empty():
            self.pool.backend.synchronize()  # Their streams may be gone. If this fails, the blocks are leaked.
            for address in addresses:
                del self.blocks[address]
        if self.pool.closed and not self.blocks:
            lenders.pop(self.number, None)

    cdef uintptr_t lend(self, const Shelf& shelf) except 0:
        cdef Block block
        self.pool.backend.check_process()
        if cache.is_capturing():
            block = self.already_mapped(shelf.size)
        else:
            self.release_unordered()
            block = self.pool.allocate(shelf.size, self.owner)
        self.blocks[block.address] = block
        cache.lend(block.address, shelf)
        return block.address

    cdef Block already_mapped(self, size_t size):
        """Makes no driver call, since one that polls or waits would spoil a capture."""
        cdef Block block = Block.__new__(Block)
        self.pool.check_open()
        block.address = self.pool.take(size)
        if not block.address:
            raise OutOfMemoryError(
                f"{self.owner} needs {exact_size(size)} on {self.pool.backend.name} while a CUDA graph is being "
                "captured, when the reservation cannot grow. Preallocate it, with a limit that has room for the graph."
            )
        block.heap, block.owner, block.size = self.pool, self.owner, size
        self.pool.charge(self.owner, size)
        return block

    cdef int release_unordered(self) except -1:
        cdef vector[Loan] loans = cache.take_unordered(self.number)
        cdef Block block
        for i in range(loans.size()):
            block = self.blocks[loans[i].address]
            try:
                block.record_stream(loans[i].shelf.stream)
                for stream in loans[i].other_streams:
                    block.record_stream(stream)
            except InputError:  # Another GPU's stream, which cannot read these pages.
                self.pool.backend.synchronize()
            del self.blocks[loans[i].address]
        return 0


def route_torch(list chosen):
    cdef Lender lender
    cache.set_routes({lender.device: lender.number for lender in chosen})


cdef bytes message(error):
    if isinstance(error, KeyboardInterrupt):
        PyErr_SetInterrupt()  # Python raises it again once PyTorch has unwound.
    # Programs that retry with a smaller batch look for these words.
    start = "CUDA out of memory. " if isinstance(error, OutOfMemoryError) else ""
    return f"{start}{error if isinstance(error, EdgepackError) else repr(error)}".encode(errors="replace")


cdef uintptr_t lend_with_gil(const Shelf& shelf, int device, string& error) noexcept with gil:
    try:
        if shelf.lender < 0:
            raise InputError(f"PyTorch asked for memory on cuda:{device}, which is not a device of its reservation")
        if shelf.lender not in lenders:
            raise InputError(f"the reservation on cuda:{device} is closed")
        return (<Lender>lenders[shelf.lender]).lend(shelf)
    except BaseException as failure:
        error.assign(<string>message(failure))
    return 0


cdef void flush_with_gil(string& error) noexcept with gil:
    try:
        for lender in list(lenders.values()):
            lender.flush()
    except BaseException as failure:
        error.assign(<string>message(failure))


cdef bint is_running() noexcept nogil:
    return Py_IsInitialized() and not Py_IsFinalizing()


lend_new, flush_all, python_runs = lend_with_gil, flush_with_gil, is_running


def alias(Array array not None, dtype=None, size_t alignment=1):
    cdef Array source = array
    if array.address % alignment:
        array.block.order_before(LEGACY_STREAM)
        source = array.copy(LEGACY_STREAM)
    return view(source.block, source.address - source.block.address, array.shape, dtype or array.dtype)


def pool_of(Array array not None):
    return array.block.heap
