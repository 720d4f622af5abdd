from typing import final

from edgepack.memory.budget._pool import Pool

@final
class Allocation:
    @property
    def address(self) -> int: ...

@final
class CachingAllocator:
    def __init__(self, pool: Pool, owner: str) -> None: ...
    def allocate(self, nbytes: int, stream: int) -> Allocation:
        """A block that may be dropped while work on ``stream`` still uses it. An empty one has the address 0."""
    def flush(self) -> None:
        """Give the cached blocks back to the pool. If there are any, this waits for the device."""

def route_torch(chosen: list[CachingAllocator]) -> None:
    """From now on PyTorch's hooks draw from these allocators, of which there is one for each device."""
