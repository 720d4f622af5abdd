"""A bar on standard error, for work that turns out to be long."""

import functools
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from edgepack._errors import system_errors
from edgepack._forks import forks_delayed

Advance = Callable[[int], object]

_DELAY = 1.0  # Seconds.


@contextmanager
def progress_bar(shown: bool, label: str, total: int | None, unit: str) -> Iterator[Advance]:
    """Yields what to call, from any thread, with each amount done. Only a terminal gets a bar, which is erased."""
    if not (shown and sys.stderr is not None and sys.stderr.isatty()):
        yield lambda amount: None
        return
    with forks_delayed, system_errors("show a progress bar"):  # Making a bar has late imports too.
        bar = _bar()(desc=label, total=total, unit=unit, unit_scale=True, delay=_DELAY, leave=False, miniters=1)
    with bar:

        def advance(amount: int) -> None:
            with bar.get_lock():
                bar.update(amount)

        yield advance


@functools.cache
def _bar() -> Any:
    """As it comes, tqdm leaves a thread and a semaphore behind."""
    from tqdm import tqdm

    bar: Any = type("Bar", (tqdm,), {"monitor_interval": 0})
    bar.set_lock(threading.RLock())
    return bar


os.register_at_fork(after_in_child=_bar.cache_clear)  # Another thread may have held its lock.
