"""Prepares the next item on another thread."""

import os
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TypeVar

T = TypeVar("T")

# Seconds. The collector may close a generator on any thread, even one that holds a lock which the worker wants.
_PATIENCE = 10


def one_ahead(make: Callable[[int], T], steps: range) -> Generator[T, None, None]:
    """``map(make, steps)``. An error is raised in its turn. Closing or dropping it ends the thread.

    A forked child has no such thread, and makes the remaining items itself.
    """
    worker, process = ThreadPoolExecutor(1, "edgepack-loader"), os.getpid()
    pending = deque[Future[T]]()  # No local names an item, which would keep it alive for a step too long.
    try:
        pending.extend(worker.submit(make, step) for step in steps[:1])
        for following in range(1, len(steps) + 1):
            if os.getpid() != process:
                yield from map(make, steps[following - 1 :])
                return
            if pending[0].exception() is None and following < len(steps):
                pending.append(worker.submit(make, steps[following]))
            yield pending.popleft().result()
    finally:
        if os.getpid() == process:
            worker.shutdown(wait=not wait(pending, _PATIENCE).not_done)
        pending.clear()
