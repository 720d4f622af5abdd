"""A file's tensors on their way into memory, and the threads that bring and check them.

A block is read once, by the first thread to want it. The checks then see it where it has been put, not the file
again, so the bytes that pass them are the bytes that kernels will read, whatever happens to the file meanwhile.
"""

import functools
import itertools
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from edgepack._progress import Advance
from edgepack._sizes import round_up
from edgepack.table.saving._container import BLOCK, Container, blocks

Task = Callable[[], object]
Transfer = Callable[[int, NDArray[np.uint8]], None]

_WINDOW = 2**18  # The most that a check copies at once.


class Arrival:
    """A tensor that is checked, and not kept."""

    def __init__(self, file: Container, name: str, advance: Advance) -> None:
        self._file, self.name, self._advance, self.size = file, name, advance, file.sizes[name]
        self._awaited = {offset: threading.Lock() for offset in blocks(self.size)}

    def bring(self, offset: int) -> None:
        if lock := self._awaited.get(offset):
            with lock:
                if offset in self._awaited:
                    self._receive(offset, size := min(BLOCK, self.size - offset))
                    del self._awaited[offset]
                    self._advance(size)

    def fetch(self, offset: int, size: int, /) -> memoryview:
        """At least ``size`` bytes."""
        end = min(self._reach(offset, size), self.size)
        for block in range(offset - offset % BLOCK, end, BLOCK):
            self.bring(block)
        return self._show(offset, end - offset)

    def _reach(self, offset: int, size: int) -> int:
        return offset + max(size, min(self.size // 128 * 8, _WINDOW))

    def _receive(self, offset: int, size: int) -> None:
        self._file.read_block(self.name, offset, np.empty(size, np.uint8).data)

    def _show(self, offset: int, size: int) -> memoryview:
        out = np.empty(size, np.uint8).data
        self._file.read_unchecked(self.name, offset, out)
        return out


class HostArrival(Arrival):
    """Is read straight into ``target``, and checked there."""

    def __init__(self, file: Container, name: str, advance: Advance, target: memoryview) -> None:
        super().__init__(file, name, advance)
        self._target = target

    def _reach(self, offset: int, size: int) -> int:
        return round_up(offset + size, BLOCK)

    def _receive(self, offset: int, size: int) -> None:
        self._file.read_block(self.name, offset, self._target[offset : offset + size])

    def _show(self, offset: int, size: int) -> memoryview:
        return self._target[offset : offset + size]


class DeviceArrival(Arrival):
    """Is uploaded to ``start``, and read back a window at a time for the checks."""

    def __init__(
        self, file: Container, name: str, advance: Advance, start: int, write: Transfer, read: Transfer
    ) -> None:
        super().__init__(file, name, advance)
        self._start, self._write, self._read = start, write, read

    def _receive(self, offset: int, size: int) -> None:
        block = np.empty(size, np.uint8)
        self._file.read_block(self.name, offset, block.data)
        self._write(self._start + offset, block)

    def _show(self, offset: int, size: int) -> memoryview:
        out = np.empty(size, np.uint8)
        self._read(self._start + offset, out)
        return out.data


def receive(arrivals: Iterable[Arrival], checks: Sequence[Task], threads: int) -> None:
    """Bring every block and run every check. However it ends, no thread is at work afterwards.

    The caller's thread reads the file in order, which keeps a disk busy, while the others check what has come.
    """
    arrivals = list(arrivals)
    reads = iter([functools.partial(each.bring, offset) for each in arrivals for offset in blocks(each.size)])
    checking, errors, stopped = iter(checks), list[BaseException](), False
    at_work = [threading.Lock() for _ in range(min(threads, sum(each.size for each in arrivals) // (2 * BLOCK)))]

    def work(tasks: Iterator[Task]) -> None:
        while not (stopped or errors) and (task := next(tasks, None)):
            task()

    def assist(lock: threading.Lock) -> None:
        with lock:
            try:
                work(itertools.chain(checking, reads))
            except BaseException as error:
                errors.append(error)

    assistants = [threading.Thread(target=assist, args=[lock], name="edgepack-load") for lock in at_work]
    try:
        for assistant in assistants:
            with suppress(RuntimeError):  # The system has no more threads; those we have do all the work.
                assistant.start()
        work(itertools.chain(reads, checking))
    finally:
        stopped = True
        while at_work:  # The caller may unmap what they write to, so this outlasts Ctrl-C.
            try:
                with at_work[-1]:
                    at_work.pop()
            except BaseException as error:
                errors.insert(0, error)
        for assistant in filter(threading.Thread.is_alive, assistants):
            assistant.join()
    try:
        if errors:
            raise errors[0]
    finally:
        errors.clear()  # Or the traceback would refer to itself, and keep a table until the next collection.
