"""Checks that one GPU can really use another's memory, before a table depends on it."""

import numpy as np

from edgepack._errors import DeviceError
from edgepack.backend._base import Backend
from edgepack.backend._limits import CannotShareError
from edgepack.memory.allocator._heap import Heap

PROBE_BYTES = 256


def broken_link(reader: Backend, owner: str, fault: str, kind: type[DeviceError] = DeviceError) -> DeviceError:
    return kind(
        f"{reader.name} {fault} the memory of {owner}, so they cannot share one copy of a table. "
        "Use placement='replicate', and run edgepack-verify to check the links."
    )


def require_access(reader: Backend, owner: str, uuid: str) -> None:
    if not reader.can_read(uuid):
        raise broken_link(reader, owner, "has no peer access to", CannotShareError)


def probe(reader: Backend, owner: Backend, address: int) -> None:
    """Send fresh patterns through the link, overwriting ``2 * PROBE_BYTES`` of the owner's at ``address``."""
    rng = np.random.default_rng()
    seen = np.empty(PROBE_BYTES, np.uint8)

    pattern = rng.integers(256, size=PROBE_BYTES, dtype=np.uint8)
    reader.write(address, pattern)
    owner.read(address, seen)
    if not np.array_equal(seen, pattern):
        raise broken_link(reader, owner.name, "loses or corrupts what it writes to")

    pattern = rng.integers(256, size=PROBE_BYTES, dtype=np.uint8)
    owner.write(address, pattern)
    reader.transfer(address + PROBE_BYTES, address, PROBE_BYTES, by_kernel=True)
    owner.read(address + PROBE_BYTES, seen)
    if not np.array_equal(seen, pattern):
        raise broken_link(reader, owner.name, "gets wrong bytes from")


def probe_reading(reader: Heap, owner: str, address: int, expected: bytes) -> None:
    """Check a link by reading alone: shared pages are read-only, and their GPU may have no context here."""
    seen = np.empty(len(expected), np.uint8)
    block = reader.allocate(len(expected), "link check")
    try:
        reader.backend.transfer(block.address, address, len(expected), by_kernel=True)
        reader.backend.read(block.address, seen)
    finally:
        del block  # Otherwise a traceback would keep the block allocated.
    if seen.tobytes() != expected:
        raise broken_link(reader.backend, owner, "gets wrong bytes from")
