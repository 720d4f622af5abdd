"""The threads on which edges are read, and tables are built and loaded.

A ThreadPoolExecutor would not do. It refuses work once the main thread has ended, fails where the system has no thread
to spare, and can be left holding a lock by Ctrl-C.
"""

import functools
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from queue import SimpleQueue
from typing import Any, Self, TypeVar

T = TypeVar("T")
R = TypeVar("R")


class _StoppedError(Exception):
    """Ends a job whose result nobody waits for."""


class Workers:
    """Up to ``threads`` threads, which start as jobs arrive. Without any, jobs run on the caller's thread.

    However the ``with`` block ends, no job runs after it, so the caller may then unmap what the jobs wrote to.
    """

    def __init__(self, name: str, threads: int) -> None:
        self._name, self._wanted = name, threads
        self._threads: list[threading.Thread] = []
        self._running: list[threading.Lock] = []  # Each thread holds its own while it runs a job.
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._stopped = False

    @property
    def in_flight(self) -> int:
        """The most items that ``map`` has drawn and not yet returned a result for."""
        return self._wanted + 1

    def map(self, work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """The results, or the first error, in the items' order. Items are drawn only as threads become free."""
        if not self._wanted:
            yield from map(work, items)
            return
        outcomes: deque[SimpleQueue[Any]] = deque()
        for item in items:
            outcomes.append(self._submit(work, item))
            if len(outcomes) >= self.in_flight:
                yield _result(outcomes.popleft())
        while outcomes:
            yield _result(outcomes.popleft())

    def start_all(self, work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """As ``map``, but every job is queued before this returns, so a slow one holds up no other."""
        return map(_result, [self._submit(work, item) for item in items])

    def raise_if_stopped(self) -> None:
        """A long job calls this now and then, so that an error or Ctrl-C need not wait for its end."""
        if self._stopped:
            raise _StoppedError

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopped = True
        self._jobs.put(None)
        interruption = None
        # A join that Ctrl-C has interrupted cannot be repeated reliably, so the locks are what is waited for.
        while self._running:
            try:
                with self._running[-1]:
                    self._running.pop()
            except BaseException as error:
                interruption = error
        try:
            for thread in self._threads:
                thread.join()
            if interruption is not None:
                raise interruption
        finally:
            del interruption  # See _result.

    def _submit(self, work: Callable[[T], R], item: T) -> SimpleQueue[Any]:
        """Returns the queue that will get the job's result or error."""
        if len(self._threads) < self._wanted:
            self._start_thread()
        outcome: SimpleQueue[Any] = SimpleQueue()
        if self._threads:
            self._jobs.put(functools.partial(self._run, work, item, outcome))
        else:
            outcome.put(work(item))
        return outcome

    def _start_thread(self) -> None:
        # The lock is listed first, because Ctrl-C may land between starting the thread and listing it.
        self._running.append(running := threading.Lock())
        thread = threading.Thread(target=self._serve, args=[running], name=self._name, daemon=True)
        try:
            thread.start()
        except RuntimeError:  # The system has no more threads, so those that we have do all the work.
            self._wanted = len(self._threads)
        else:
            self._threads.append(thread)

    def _serve(self, running: threading.Lock) -> None:
        while job := self._jobs.get():
            with running:
                job()
            del job  # Its item may be large, and the next job may be long in coming.
        self._jobs.put(None)  # This passes the signal to stop on to the next thread.

    def _run(self, work: Callable[[T], R], item: T, outcome: SimpleQueue[Any]) -> None:
        try:
            self.raise_if_stopped()
            outcome.put(work(item))
        except BaseException as error:
            outcome.put(error)
            del outcome  # See _result.


def _result(outcome: SimpleQueue[Any]) -> Any:
    if not isinstance(result := outcome.get(), BaseException):
        return result
    try:
        raise result
    finally:
        # A frame of the traceback must not refer to the error. That cycle would keep a table until the next collection.
        del result, outcome
