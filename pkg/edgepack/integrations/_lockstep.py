"""What a loader does differently if one of its tables is partitioned, so that all ranks make the same calls."""

from collections.abc import Callable, Generator, Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import TypeVar

from edgepack.integrations._prefetch import one_ahead
from edgepack.partition._part import channel_of

S = TypeVar("S")
T = TypeVar("T")


class Lockstep:
    """It is true if any of the tables is partitioned. Otherwise this process is taken to be the only one."""

    def __init__(self, *tables: object) -> None:
        self._channel = channel_of(*tables)

    def __bool__(self) -> bool:
        return self._channel is not None

    def call(self, activity: str) -> AbstractContextManager[None]:
        """A scope that all ranks enter, and in which an error on one is raised on all."""
        return nullcontext() if self._channel is None else self._channel.call(activity)

    def largest(self, number: int) -> int:
        """The largest that any rank gives."""
        with self.call("a loader's poll"):
            return number if self._channel is None else max(self._channel.from_each(number))

    def each(self, make: Callable[[S], T], steps: Iterable[S], *, ahead: bool) -> Generator[T, None, None]:
        """Yields what ``make`` gives for each step. With ``ahead``, a thread makes the next while this one is used."""
        if not ahead:
            return (make(step) for step in steps)
        return one_ahead(make, steps, None if self._channel is None else self._channel.submit)
