"""What keeps a forked child from waiting for a lock whose holder, another thread, exists only in the parent.

Python holds a lock on a module while it imports it. So an import inside a function is made ``with forks_delayed``.
Take that with a plain ``with``: Ctrl-C can land inside a context manager written in Python, and leave it held.
"""

import concurrent.futures.thread  # noqa: F401 (see the end of the file)
import functools
import os
import threading
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, TypeVar

import numpy.ma  # noqa: F401 (NumPy would import it at its first use, on any thread)

T = TypeVar("T")


class cached_property(functools.cached_property[T]):
    """Without the lock that, on Python 3.11, all instances of a class share. Two threads may both compute the value."""

    def __init__(self, function: Callable[[Any], T]) -> None:
        super().__init__(function)
        self.lock = nullcontext()


forks_delayed = threading.RLock()

# The hook that was registered last runs first. Those of concurrent.futures and logging, which are imported above, take
# locks that an import may need, so they must run only after this one has waited for that import.
os.register_at_fork(
    before=forks_delayed.acquire,
    after_in_parent=forks_delayed.release,
    after_in_child=forks_delayed._at_fork_reinit,  # type: ignore[attr-defined]
)
