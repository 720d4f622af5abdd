from collections.abc import Sequence

from edgepack.backend._base import Backend, PageKind
from edgepack.memory.allocator._heap import Heap

class Chunk:
    size: int
    handle: int
    maker: Backend
    kind: PageKind

class AddressRange:
    address: int
    size: int
    mapped: int
    chunks: dict[int, Chunk]  # By offset.
    def __init__(self, readers: Sequence[Backend], size: int) -> None: ...
    def create(self, offset: int, size: int, maker: Backend, kind: PageKind, heap: Heap | None = None) -> None:
        """Map new pages, and add them to ``heap``."""
    def adopt(self, offset: int, size: int, maker: Backend, descriptor: int) -> None:
        """Map exported pages read-only. The descriptor stays the caller's."""
    def move(self, offset: int, maker: Backend, kind: PageKind) -> None:
        """Put a chunk's content into new pages, and those in its place."""
    def release_free(self, heap: Heap, wanted: int) -> int:
        """Unmap chunks that are free in ``heap``, from the top, until ``wanted`` bytes. Returns how many it was."""
    def release_unmapped(self) -> None:
        """Try again to release the handles that the driver would not take back."""
    def close(self) -> None: ...
    def discard(self) -> None:
        """Close where nothing can be raised: in a destructor, or while another error is on its way."""

def close_leftovers() -> None: ...
