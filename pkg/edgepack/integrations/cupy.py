"""CuPy: a loader, and an allocator that draws from a reservation."""

import functools
from typing import Any

from edgepack._errors import InputError
from edgepack.integrations._allocators import check_gpu_reservation, open_allocators
from edgepack.integrations._loader import BaseLoader
from edgepack.integrations._require import require
from edgepack.memory._reservation import Reservation
from edgepack.memory.arrays._array import Array

cupy = require("cupy", "cupy")

__all__ = ["Loader", "use_reservation"]


class Loader(BaseLoader):
    __doc__ = BaseLoader.__doc__

    def _side_stream(self, gpu: int) -> object:
        return _side_stream(gpu).ptr

    def _tensor(self, array: Any) -> Any:
        if not isinstance(array, Array):
            return array
        if array.device == "cpu":
            raise InputError("CuPy has no arrays on the CPU; keep the tables in ep.Reservation('cuda')")
        with cupy.cuda.Device(array.__dlpack_device__()[1]):
            array.record_stream(cupy.cuda.get_current_stream())  # CuPy destroys a stream that nobody holds.
            return cupy.from_dlpack(array)


@functools.cache
def _side_stream(gpu: int) -> Any:
    with cupy.cuda.Device(gpu):
        return cupy.cuda.Stream(non_blocking=True)


def use_reservation(memory: Reservation) -> None:
    """From now on, take CuPy's arrays from ``memory``, whose report shows them as "CuPy".

    ``cupy.cuda.set_allocator(cupy.get_default_memory_pool().malloc)`` undoes it.
    """
    check_gpu_reservation(memory, "CuPy")
    allocators = open_allocators(memory, "CuPy")

    # PythonFunctionAllocator would not do, since it never frees an array that is collected in a cycle.
    def allocate(nbytes: int) -> Any:
        if (gpu := cupy.cuda.runtime.getDevice()) not in allocators:
            raise InputError(f"CuPy asked for memory on cuda:{gpu}, which is not a device of its reservation")
        stream = cupy.cuda.get_current_stream()
        if stream.ptr and stream.is_capturing():  # CuPy does not say how long a graph lives.
            raise InputError("CuPy cannot allocate from a reservation during capture; make the arrays beforehand")
        allocation = allocators[gpu].allocate(nbytes, stream.ptr)
        return cupy.cuda.MemoryPointer(cupy.cuda.UnownedMemory(allocation.address, nbytes, allocation, gpu), 0)

    cupy.cuda.set_allocator(allocate)
