from typing import Any

import numpy as np

from edgepack.memory.arrays._array import Array
from edgepack.memory.budget._pool import Pool

class Lease:
    @property
    def address(self) -> int: ...

class Lender:
    def __init__(self, pool: Pool, owner: str) -> None: ...
    def allocate(self, nbytes: int, stream: int) -> Lease:
        """A block for work on ``stream``, which may still be queued when it is dropped. No bytes are at address 0."""
    def flush(self) -> None:
        """Give the pool what has been freed. If there is any, it waits for the device."""

def route_torch(chosen: list[Lender]) -> None:
    """From now on the C functions of this module draw from these, one for each device."""

def alias(array: Array, dtype: np.dtype[Any] | None = None, alignment: int = 1) -> Array:
    """Another array over the same bytes, or over a copy if they are misaligned. ``dtype`` must be as wide."""

def pool_of(array: Array) -> Pool: ...
