"""Moves a file's tensors into memory, while other threads check them.

A block is read once, by the first thread to need it. The checks then read it where it has been put, and not from the
file, so the bytes that pass them are the bytes that kernels will read, whatever happens to the file meanwhile.
"""

import functools
import itertools
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgepack._progress import Advance
from edgepack._sizes import round_up
from edgepack._workers import Workers
from edgepack.table.saving._container import BLOCK, Container, DamageError

Task = Callable[[], object]
Transfer = Callable[[int, NDArray[np.uint8]], None]

_WINDOW_BYTES = 2**18  # The most that a check copies at once.
_BYTES_PER_THREAD = 2 * BLOCK


class Incoming(NamedTuple):
    """A tensor of an open file. Only the bytes of ``span`` are wanted, and only the blocks that hold them are read."""

    file: Container
    name: str
    span: range
    advance: Advance


class IncomingTensor:
    """A tensor that is checked and then dropped. The subclasses keep theirs."""

    def __init__(self, incoming: Incoming) -> None:
        self._file, self.name, self.span, self._advance = incoming
        self.size = len(self.span)
        self.blocks = range(self.span.start - self.span.start % BLOCK, self.span.stop, BLOCK)
        self._unread = {offset: threading.Lock() for offset in self.blocks}

    def load_block(self, offset: int) -> None:
        """Returns once the block is in place, whichever thread has read it."""
        if lock := self._unread.get(offset):
            with lock:
                if offset in self._unread:
                    self._store(offset, size := min(BLOCK, self._file.sizes[self.name] - offset))
                    del self._unread[offset]
                    self._advance(size)

    def fetch(self, offset: int, size: int, /) -> memoryview:
        """At least ``size`` bytes from ``offset`` on, all of which have matched their checksums."""
        if offset < self.span.start or offset + size > self.span.stop:
            raise DamageError(f"something points outside {self.name}")
        end = min(self._window_end(offset, size), self.span.stop)
        for block in range(offset - offset % BLOCK, end, BLOCK):
            self.load_block(block)
        return self._view(offset, end - offset)

    def _window_end(self, offset: int, size: int) -> int:
        """A window is a copy, so it is kept to a sixteenth of the tensor, in whole words."""
        return offset + max(size, min(self.size // 128 * 8, _WINDOW_BYTES))

    def _store(self, offset: int, size: int) -> None:
        self._wanted_part(offset, size)

    def _wanted_part(self, offset: int, size: int) -> tuple[int, NDArray[np.uint8]]:
        """Reads a block. Returns the bytes of it that are in the span, and where they start in the span."""
        block, start = np.empty(size, np.uint8), max(offset, self.span.start)
        self._file.read_block(self.name, offset, block.data)
        return start - self.span.start, block[start - offset : self.span.stop - offset]

    def _view(self, offset: int, size: int) -> memoryview:
        out = np.empty(size, np.uint8).data
        self._file.read_unchecked(self.name, offset, out)
        return out


class PeekedTensor(IncomingTensor):
    """A tensor of which only the very bytes that are fetched are read. They are not checked, and may be anything."""

    def load_block(self, offset: int) -> None:
        pass

    def _window_end(self, offset: int, size: int) -> int:
        return offset + size


class HostTensor(IncomingTensor):
    """A tensor that is read straight into ``target``, and checked there."""

    def __init__(self, incoming: Incoming, target: memoryview) -> None:
        super().__init__(incoming)
        self._target = target

    def _window_end(self, offset: int, size: int) -> int:
        return round_up(offset + size, BLOCK)

    def _store(self, offset: int, size: int) -> None:
        if self.span.start <= offset and offset + size <= self.span.stop:
            self._file.read_block(self.name, offset, self._view(offset, size))
        else:
            start, part = self._wanted_part(offset, size)
            self._target[start : start + len(part)] = part.data

    def _view(self, offset: int, size: int) -> memoryview:
        return self._target[offset - self.span.start :][:size]


class DeviceTensor(IncomingTensor):
    """A tensor that is copied to ``start`` on a GPU, and read back a window at a time for the checks."""

    def __init__(self, incoming: Incoming, start: int, write: Transfer, read: Transfer) -> None:
        super().__init__(incoming)
        self._start, self._write, self._read = start, write, read

    def _store(self, offset: int, size: int) -> None:
        start, part = self._wanted_part(offset, size)
        self._write(self._start + start, part)

    def _view(self, offset: int, size: int) -> memoryview:
        out = np.empty(size, np.uint8)
        self._read(self._start + offset - self.span.start, out)
        return out.data


def upload(tensors: Iterable[IncomingTensor], checks: Sequence[Task], threads: int) -> None:
    """Load every block and run every check.

    The caller's thread reads the file in order, which keeps a disk busy, while the workers check what has come.
    Whoever runs out of one kind of task helps with the other.
    """
    tensors = list(tensors)
    loads: list[Task] = [functools.partial(each.load_block, at) for each in tensors for at in each.blocks]
    unread, unchecked = iter(loads), iter(checks)
    threads = min(threads, sum(each.size for each in tensors) // _BYTES_PER_THREAD)
    with Workers("edgepack-load", threads) as workers:

        def run(tasks: Iterator[Task]) -> None:
            try:
                for task in tasks:
                    workers.raise_if_stopped()
                    task()
            finally:
                deque(tasks, maxlen=0)  # After an error, this leaves no task for the other threads to start.

        helping = workers.start_all(run, [itertools.chain(unchecked, unread) for _ in range(threads)])
        run(itertools.chain(unread, unchecked))
        for _ in helping:
            pass
