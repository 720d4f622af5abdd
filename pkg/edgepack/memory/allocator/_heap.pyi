from collections.abc import Callable
from threading import Lock
from typing import final

from edgepack.backend._base import Backend
from edgepack.memory.allocator._deferred import FreeQueue

@final
class Block:
    @property
    def owner(self) -> str: ...
    @property
    def address(self) -> int: ...
    @property
    def size(self) -> int: ...
    def record_stream(self, handle: int, keep: object = None) -> int:
        """Once the block is dropped, delay its reuse until this stream has done what was queued by then.

        ``keep`` is the stream's object, if it has one. The block keeps it alive, so that the handle stays valid.
        """
    def record_unknown_stream(self) -> int:
        """Once the block is dropped, delay its reuse until the device has been idle. This may wait for the device."""
    def shrink(self, nbytes: int) -> int:
        """Free all but the first ``nbytes``. No queued work may touch the rest."""

class Heap:
    closed: bool
    def __init__(self, backend: Backend) -> None: ...
    @property
    def backend(self) -> Backend: ...
    @property
    def used(self) -> int: ...
    @property
    def peak(self) -> int: ...
    @property
    def holders(self) -> dict[str, int]:
        """The bytes of each owner's blocks."""
    @property
    def claims(self) -> dict[int, tuple[int, int, str]]:
        """For each ``Claim``: the bytes of its pages, the bytes of them that are in use, and its owner."""
    @property
    def deferred(self) -> FreeQueue: ...
    def check_open(self) -> int: ...
    def allocate(self, nbytes: int, owner: str) -> Block: ...
    def add(self, address: int, size: int) -> int:
        """Make mapped bytes available."""
    def withdraw(self, address: int, size: int) -> bool:
        """Take these bytes out of the heap if all of them are free, and say whether they were."""
    def reclaim(self, wait: bool) -> int:
        """Carry out the deferred frees whose work has finished. With ``wait``, wait for all of them."""
    def reclaim_before_growing(self) -> None:
        """Wait for the device if some deferred free cannot be polled, since otherwise it would never come back."""
    def fits(self, size: int) -> bool:
        """Whether some free span has ``size`` bytes."""
    def free_before(self, address: int) -> int:
        """The length of the free span that ends at ``address``, or 0."""

@final
class Claim:
    def update(self, heap: Heap, owner: str, size: int, nbytes: int) -> None:
        """From now on, claim ``size`` bytes of pages, of which ``nbytes`` count as used. Safe in a destructor."""

def call_if_free(lock: Lock, work: Callable[[], None]) -> bool:
    """Call ``work`` under ``lock`` unless that is held, and say whether it was called."""
