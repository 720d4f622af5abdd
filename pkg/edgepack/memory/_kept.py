"""Blocks that an object keeps from one call to the next."""

from collections.abc import Hashable, Iterable

from edgepack.memory._report import Holding
from edgepack.memory._reservation import Reservation, register
from edgepack.memory.allocator._heap import Block


class BlockCache:
    """They are freed with this object, or when the reservation closes."""

    def __init__(self, memory: Reservation) -> None:
        self.blocks: dict[Hashable, Block] = {}
        register(memory, self)

    def close(self) -> None:
        self.blocks.clear()

    def holdings(self) -> Iterable[Holding]:
        return ()
