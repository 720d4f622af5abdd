"""A weak collection that one thread may list while another adds to it, which a WeakSet does not allow."""

import weakref
from collections.abc import Iterator
from typing import Generic, TypeVar

T = TypeVar("T")


class WeakList(Generic[T]):
    def __init__(self) -> None:
        self._items: weakref.WeakValueDictionary[int, T] = weakref.WeakValueDictionary()

    def add(self, item: T) -> None:
        self._items[id(item)] = item

    def __iter__(self) -> Iterator[T]:
        """Over a snapshot, oldest first."""
        return iter([item for reference in self._items.valuerefs() if (item := reference()) is not None])
