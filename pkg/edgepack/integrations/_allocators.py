"""Makes the allocators through which a framework draws from a reservation."""

from edgepack._arguments import instance
from edgepack._errors import InputError
from edgepack.integrations._caching import CachingAllocator
from edgepack.memory._reservation import Reservation, pool_on

# Each framework's reservation is kept here, since it would close if the caller dropped it.
_in_use: dict[str, Reservation] = {}


def check_gpu_reservation(memory: Reservation, framework: str) -> None:
    pool_on(instance(memory, "memory", Reservation)).check_open()
    if memory.devices == ("cpu",):
        raise InputError(f"{framework} can only draw GPU memory from a reservation, and this one is on the CPU")


def open_allocators(memory: Reservation, framework: str) -> dict[int, CachingAllocator]:
    """One allocator for each GPU of ``memory``, keyed by the GPU's number."""
    _in_use[framework] = memory
    pools = [pool_on(memory, device) for device in dict.fromkeys(memory.devices)]
    return {pool.backend.dlpack_device[1]: CachingAllocator(pool, framework) for pool in pools}
