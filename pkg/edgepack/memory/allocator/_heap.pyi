from collections.abc import Callable
from threading import Lock

from edgepack.backend._base import Backend

class Block:
    owner: str
    address: int
    size: int
    def record_stream(self, handle: int, keep: object = ...) -> int:
        """Reuse must wait for what is queued on this stream when the block is dropped. Holds ``keep``."""
    def shrink(self, nbytes: int) -> int:
        """Free the tail, which no queued work may touch."""

class Heap:
    backend: Backend
    used: int
    peak: int
    holders: dict[str, int]  # Of blocks.
    closed: bool
    def __init__(self, backend: Backend) -> None: ...
    def check_open(self) -> int: ...
    def allocate(self, nbytes: int, owner: str) -> Block: ...
    def count(self, nbytes: int) -> int:
        """Add to ``used``, or take from it, for bytes outside the heap."""
    def add(self, address: int, size: int) -> int:
        """Make mapped bytes available."""
    def withdraw(self, address: int, size: int) -> bool:
        """Take these bytes out of the heap, if all of them are free."""
    def reclaim(self, wait: bool) -> int:
        """Free the dropped blocks whose streams have passed them; with ``wait``, all."""
    def stalled(self) -> bool:
        """Whether memory is held by a fence that was never recorded, and so passes only if it is waited for."""
    def fits(self, size: int) -> bool: ...
    def free_before(self, address: int) -> int:
        """The length of the free stretch that ends at ``address``."""

class Claim:
    def book(self, heap: Heap, ledger: dict[int, tuple[int, int, str]], size: int, nbytes: int, owner: str) -> None:
        """Set this claim's entry in a heap's ledger, and count ``nbytes`` as used, in one step."""

def call_if_free(lock: Lock, work: Callable[[], None]) -> bool:
    """Call ``work`` under ``lock``, unless that is held. In Python, Ctrl-C could land before the ``try``."""
