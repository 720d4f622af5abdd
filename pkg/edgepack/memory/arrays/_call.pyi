from typing import Protocol, Self, final, type_check_only

from edgepack.memory.allocator._heap import Heap

@type_check_only
class TablePages(Protocol):
    def pin(self) -> None:
        """Never move these pages again."""

@final
class Call:
    def __init__(
        self, heap: Heap, regions: list[TablePages], owner: str, stream: object, keepalive: list[object] | None = None
    ) -> None: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, kind: object, error: object, traceback: object) -> None: ...
