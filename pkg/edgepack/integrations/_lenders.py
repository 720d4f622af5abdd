"""Opens a framework's accounts with a reservation."""

from edgepack._arguments import instance
from edgepack._errors import InputError
from edgepack.integrations._caching import Lender
from edgepack.memory._reservation import Reservation

# By framework. A reservation closes when it is dropped, and the caller need not keep it.
_in_use: dict[str, Reservation] = {}


def check_lendable(memory: Reservation, framework: str) -> None:
    instance(memory, "memory", Reservation)._pools[0].check_open()
    if memory.devices == ("cpu",):
        raise InputError(f"{framework} can only draw GPU memory from a reservation, and this one is on the CPU")


def lenders(memory: Reservation, framework: str) -> dict[int, Lender]:
    """By the GPU's number."""
    _in_use[framework] = memory
    pools = [memory._pool(device) for device in dict.fromkeys(memory.devices)]
    return {pool.backend.dlpack_device[1]: Lender(pool, framework) for pool in pools}
