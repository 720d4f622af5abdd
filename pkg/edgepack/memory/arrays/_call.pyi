from collections.abc import Callable
from typing import Protocol, Self, TypeVar, TypeVarTuple, final, type_check_only

from edgepack.memory.allocator._heap import Heap

_T = TypeVar("_T")
_Arguments = TypeVarTuple("_Arguments")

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
    def nested(self, function: Callable[[Call, *_Arguments], _T], *arguments: *_Arguments) -> _T: ...
