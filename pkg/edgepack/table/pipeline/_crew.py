"""The threads of a build. Work comes in pieces of milliseconds, so Ctrl-C is prompt and temporaries are small."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import Self, TypeVar

from edgepack._progress import Advance, progress_bar

T = TypeVar("T")
R = TypeVar("R")

_SMALLEST, _LARGEST = 2**16, 2**19  # Words in a piece.
_LIMIT_A_THREAD = 2**24  # Of which a quarter holds a slab and what is made from it.
_COPIES = 4  # Of a piece, while it is worked on.


class Crew:
    """``ids`` is roughly how many the build will see."""

    def __init__(self, threads: int, limit: int | None, ids: int, progress: bool) -> None:
        if limit is not None:
            threads = min(threads, limit // _LIMIT_A_THREAD)
        # No executor takes work once the main thread has ended.
        alone = threads <= 1 or ids <= 2 * _SMALLEST or not threading.main_thread().is_alive()
        self._executor = None if alone else ThreadPoolExecutor(threads, "edgepack-build")
        self._ahead = 1 if alone else threads + 1
        spare = ids // 2 if limit is None else min(ids // 2, limit // 4)  # Bytes.
        self.piece = min(max(spare // (8 * _COPIES * self._ahead), _SMALLEST), _LARGEST)
        self.in_flight = self.piece * self._ahead
        self._progress, self._stopped = progress, False

    def map(self, work: Callable[[T], R], items: Iterable[T], *, eager: bool = False) -> Iterator[R]:
        """In order. Unless ``eager``, items are drawn only as threads become free."""
        if self._executor is None:
            yield from map(work, items)
            return
        waiting: deque[Future[R]] = deque()
        for item in items:
            waiting.append(self._executor.submit(work, item))
            if len(waiting) == self._ahead and not eager:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()

    def check(self) -> None:
        """For work that is long: ends it if the build has failed or been interrupted."""
        if self._stopped:
            raise CancelledError

    def stage(self, label: str, total: int, unit: str = " edges") -> AbstractContextManager[Advance]:
        return progress_bar(self._progress, label, total, unit)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopped = True
        if self._executor is not None:
            self._executor.shutdown(cancel_futures=True)
