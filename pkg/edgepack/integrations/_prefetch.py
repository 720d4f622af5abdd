"""Prepares the next item on another thread."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from itertools import chain, islice
from typing import TypeVar

S = TypeVar("S")
T = TypeVar("T")

# The wait for the worker is limited to this many seconds, because the garbage collector may close a generator on any
# thread, even one that holds a lock which the worker wants.
_PATIENCE = 10


def one_ahead(
    make: Callable[[S], T], steps: Iterable[S], submit: Callable[[Callable[[S], T], S], Future[T]] | None = None
) -> Generator[T, None, None]:
    """``map(make, steps)``. An error is raised in its turn. Closing or dropping it ends the thread.

    ``steps`` is advanced on the caller's thread. A forked child has no other, and makes the remaining items itself.
    With ``submit``, the items are made on the thread that it stands for, and none is started.
    """
    worker, process, steps = ThreadPoolExecutor(1, "edgepack-loader"), os.getpid(), iter(steps)
    start = worker.submit if submit is None else submit
    pending = deque[Future[T]]()  # No local names an item, which would keep it alive for a step too long.
    try:
        ahead = list(islice(steps, 1))
        pending.extend(start(make, step) for step in ahead)
        while pending:
            if os.getpid() != process:
                yield from map(make, chain(ahead, steps))
                return
            if pending[0].exception() is None:
                ahead = list(islice(steps, 1))
                pending.extend(start(make, step) for step in ahead)
            yield pending.popleft().result()
    finally:
        if os.getpid() == process:
            worker.shutdown(wait=not wait(pending, _PATIENCE).not_done)
        pending.clear()
