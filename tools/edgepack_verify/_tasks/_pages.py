"""Raw pages on a GPU, through the same calls that tables use."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from edgepack.backend._base import Backend
from edgepack.memory.allocator._range import AddressRange
from edgepack_verify._tasks._bytes import PATTERN_BYTES, fresh_pattern, require_same


@contextmanager
def mapped(size: int, owner: Backend, *readers: Backend) -> Iterator[int]:
    """The address of new pages of ``owner``."""
    space = AddressRange([owner, *readers], size)
    try:
        space.create(0, size, owner, "table")
        yield space.address
    except BaseException:
        space.discard()  # Its own errors must not hide this one.
        raise
    space.close()


def send_pattern(
    mover: Backend, source: tuple[Backend, int], target: tuple[Backend, int], finding: str, *, by_kernel: bool = False
) -> None:
    """Each end is written or read by the GPU that owns it, so only the move itself can cross a link."""
    (writer, origin), (reader, destination) = source, target
    pattern, seen = fresh_pattern(), np.empty(PATTERN_BYTES, np.uint8)
    writer.write(origin, pattern)
    mover.transfer(destination, origin, PATTERN_BYTES, by_kernel=by_kernel)
    reader.read(destination, seen)
    require_same(seen, pattern, "bytes", finding)
