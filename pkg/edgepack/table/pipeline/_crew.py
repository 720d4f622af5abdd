"""The threads of a build. Work comes in pieces of milliseconds, so Ctrl-C is prompt and temporaries are small.

They are not a ThreadPoolExecutor's, which refuses work once the main thread has ended, fails where the system has no
thread to spare, and can be left holding a lock by Ctrl-C.
"""

import functools
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from queue import SimpleQueue
from typing import Any, Self, TypeVar

from edgepack._progress import Advance, progress_bar

T = TypeVar("T")
R = TypeVar("R")

_SMALLEST, _LARGEST = 2**16, 2**19  # Words in a piece.
_LIMIT_A_THREAD = 2**24  # Of which a quarter holds a slab and what is made from it.
_COPIES = 4  # Of a piece, while it is worked on.


class _StoppedError(Exception):
    """Ends work whose result nobody waits for."""


class Crew:
    """``ids`` is roughly how many the build will see."""

    def __init__(self, threads: int, limit: int | None, ids: int, progress: bool) -> None:
        if limit is not None:
            threads = min(threads, limit // _LIMIT_A_THREAD)
        self._wanted = 0 if threads <= 1 or ids <= 2 * _SMALLEST else threads
        self._threads: list[threading.Thread] = []
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._ahead = self._wanted + 1
        spare = ids // 2 if limit is None else min(ids // 2, limit // 4)  # Bytes.
        self.piece = min(max(spare // (8 * _COPIES * self._ahead), _SMALLEST), _LARGEST)
        self.in_flight = self.piece * self._ahead
        self._progress, self._stopped = progress, False

    def map(self, work: Callable[[T], R], items: Iterable[T], *, eager: bool = False) -> Iterator[R]:
        """In order. Unless ``eager``, items are drawn only as threads become free."""
        if not self._threads:
            yield from map(work, items)
            return
        waiting: deque[SimpleQueue[Any]] = deque()
        for item in items:
            waiting.append(SimpleQueue())
            self._jobs.put(functools.partial(self._run, work, item, waiting[-1]))
            if len(waiting) == self._ahead and not eager:
                yield _result(waiting.popleft())
        while waiting:
            yield _result(waiting.popleft())

    def check(self) -> None:
        """For work that is long: ends it if the build has failed or been interrupted."""
        if self._stopped:
            raise _StoppedError

    def stage(self, label: str, total: int, unit: str = " edges") -> AbstractContextManager[Advance]:
        return progress_bar(self._progress, label, total, unit)

    def __enter__(self) -> Self:
        try:
            while len(self._threads) < self._wanted:
                thread = threading.Thread(target=self._serve, name="edgepack-build", daemon=True)
                thread.start()
                self._threads.append(thread)
        except RuntimeError:  # The system has no more threads; those we have do all the work.
            pass
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopped = True
        self._jobs.put(None)
        for thread in self._threads:
            thread.join()

    def _serve(self) -> None:
        while job := self._jobs.get():
            job()
            del job
        self._jobs.put(None)  # For the next thread.

    def _run(self, work: Callable[[T], R], item: T, outcome: SimpleQueue[Any]) -> None:
        try:
            self.check()
            outcome.put(work(item))
        except BaseException as error:
            outcome.put(error)
            del outcome  # Or the error's traceback would refer to the error.


def _result(outcome: SimpleQueue[Any]) -> Any:
    if not isinstance(result := outcome.get(), BaseException):
        return result
    try:
        raise result
    finally:
        del result  # As in Crew._run.
