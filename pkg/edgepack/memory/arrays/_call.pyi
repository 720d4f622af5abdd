from typing import Self

from edgepack.memory.allocator._heap import Heap
from edgepack.memory.storage._region import Region

class Call:
    def __init__(
        self, heap: Heap, regions: list[Region], owner: str, stream: object, keeper: list[object] | None = None
    ) -> None: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *exception: object) -> None: ...
