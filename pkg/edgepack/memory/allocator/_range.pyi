from collections.abc import Sequence
from typing import final

from edgepack.backend._base import Backend, PageKind
from edgepack.memory.allocator._heap import Heap

@final
class Chunk:
    size: int
    handle: int
    backend: Backend  # The one that created or imported the pages.
    kind: PageKind
    def __init__(self, size: int, handle: int, backend: Backend, kind: PageKind) -> None: ...

@final
class AddressRange:
    address: int
    size: int
    mapped: int
    chunks: dict[int, Chunk]  # Keyed by offset.
    def __init__(self, readers: Sequence[Backend], size: int) -> None: ...
    def __del__(self) -> None: ...
    def create(self, offset: int, size: int, backend: Backend, kind: PageKind, heap: Heap | None = None) -> None:
        """Map new pages, and add them to ``heap`` if one is given."""
    def adopt(self, offset: int, size: int, backend: Backend, descriptor: int) -> None:
        """Map exported pages read-only. The caller still owns the descriptor."""
    def move(self, offset: int, backend: Backend, kind: PageKind) -> None:
        """Copy a chunk into new pages, and map those at the same address."""
    def release_free(self, heap: Heap, wanted: int) -> int:
        """Unmap chunks that are free in ``heap``, last first, until ``wanted`` bytes are gone. Returns the bytes."""
    def release_unmapped(self) -> None:
        """Try again to release the handles that the driver would not take back."""
    def close(self) -> None: ...
    def discard(self) -> None:
        """Close, but warn rather than raise. This is for a destructor, or for when another error is being raised."""

def retry_failed_closes() -> None:
    """Try again to close each range that ``discard`` could not."""
