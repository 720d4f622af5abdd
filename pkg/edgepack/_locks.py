"""Locks that are free in a forked child, where the threads that held them do not exist.

Take them with a plain ``with``: Ctrl-C can land inside a context manager written in Python, and leave one held.
"""

import os
import threading

from edgepack._weak import WeakList

_locks: "WeakList[threading.Lock]" = WeakList()


def new_lock() -> "threading.Lock":
    lock = threading.Lock()
    _locks.add(lock)
    return lock


def _after_fork() -> None:
    for lock in _locks:
        lock._at_fork_reinit()  # type: ignore[attr-defined]  # As the standard library does for its own.


os.register_at_fork(after_in_child=_after_fork)
