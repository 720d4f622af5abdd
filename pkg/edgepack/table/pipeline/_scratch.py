"""Where a build keeps what grows with the graph: in memory up to its share of ``host_limit``, and then in a file."""

import contextlib
import heapq
import itertools
import mmap
import os
import tempfile
import threading
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from edgepack._descriptor import Descriptor, opened_by
from edgepack._errors import InputError, OutOfMemoryError
from edgepack._forks import forks_delayed

Bytes = NDArray[np.uint8]

BUFFER_BYTES = 2**16
_BUFFERS_PER_ARENA = 128  # An arena is mapped with one system call.


class Scratch:
    """Hands out numbered buffers and reuses them, lowest first, so each page is faulted in once.

    Of ``limit``, half is for buffers, a quarter for arrays, and a quarter is left for the threads' temporaries.
    Files have no name, so not even a killed process leaves one behind.
    """

    def __init__(self, limit: int | None = None, folder: str | None = None) -> None:
        self.limit, self._folder = limit, folder
        # Buffers with numbers below this are in memory, and the others are in the file.
        self._resident = 2**62 if limit is None else limit // 2 // BUFFER_BYTES
        self._arenas: list[tuple[mmap.mmap, Bytes]] = []
        self._arrays: list[weakref.ref[mmap.mmap]] = []  # A WeakSet's callback would swallow Ctrl-C.
        self._free: list[int] = []
        self._created = 0
        self._lock = threading.Lock()
        self._file = None if limit is None else self._open()

    def array(self, size: int, dtype: DTypeLike) -> NDArray[Any]:
        """An array of zeros. Beyond the arrays' share it is mapped from a file, so the kernel can evict its pages."""
        nbytes = max(size * np.dtype(dtype).itemsize, 1)
        if self.limit is None:
            pages = _anonymous(nbytes, huge=True)
        elif nbytes + sum(len(held() or b"") for held in self._arrays) <= self.limit // 4:
            pages = _anonymous(nbytes, huge=True)
            self._arrays = [*(held for held in self._arrays if held()), weakref.ref(pages)]
        else:
            with contextlib.closing(self._open()) as file, self._file_errors():
                os.posix_fallocate(file.number, 0, nbytes)  # Otherwise a full disk would raise SIGBUS.
                pages = mmap.mmap(file.number, nbytes)
        return np.frombuffer(pages, dtype, size)

    def allocate(self) -> int:
        with self._lock:
            if self._free:
                return heapq.heappop(self._free)
            if len(self._arenas) * _BUFFERS_PER_ARENA <= self._created < self._resident:
                count = min(_BUFFERS_PER_ARENA, self._resident - self._created)
                # The first arena has small pages, so that a small build touches little memory.
                pages = _anonymous(count * BUFFER_BYTES, huge=bool(self._arenas))
                self._arenas.append((pages, np.frombuffer(pages, np.uint8)))
            self._created += 1
            return self._created - 1

    def free(self, buffers: list[int]) -> None:
        with self._lock:
            for buffer in buffers:
                heapq.heappush(self._free, buffer)

    def write(self, buffer: int, offset: int, data: Bytes) -> None:
        if buffer < self._resident:
            start = buffer % _BUFFERS_PER_ARENA * BUFFER_BYTES + offset
            self._arenas[buffer // _BUFFERS_PER_ARENA][1][start : start + len(data)] = data
            return
        assert self._file is not None
        with self._file_errors():
            done = 0
            while done < len(data):
                done += os.pwrite(self._file.number, data.data[done:], self._position(buffer) + offset + done)

    def read(self, buffer: int, offset: int, out: Bytes) -> None:
        if buffer < self._resident:
            start = buffer % _BUFFERS_PER_ARENA * BUFFER_BYTES + offset
            out[:] = self._arenas[buffer // _BUFFERS_PER_ARENA][1][start : start + len(out)]
            return
        assert self._file is not None
        with self._file_errors():
            if os.preadv(self._file.number, [out.data], self._position(buffer) + offset) < len(out):
                raise OSError("it was cut short")

    def trim(self) -> None:
        """Give the pages of free buffers back to the system."""
        self._free.sort()
        resident = enumerate(buffer for buffer in self._free if buffer < self._resident)
        # In the sorted list, adjacent buffers all have the same difference between their number and their place.
        spans = itertools.groupby(resident, lambda pair: (pair[1] // _BUFFERS_PER_ARENA, pair[1] - pair[0]))
        for (arena, _), pairs in spans:
            adjacent = [buffer for _, buffer in pairs]
            start = adjacent[0] % _BUFFERS_PER_ARENA * BUFFER_BYTES
            with contextlib.suppress(OSError):  # The system refuses if the process has locked its pages.
                self._arenas[arena][0].madvise(mmap.MADV_DONTNEED, start, len(adjacent) * BUFFER_BYTES)

    def close(self) -> None:
        self._arenas.clear()
        if self._file is not None:
            self._file.close()

    def _position(self, buffer: int) -> int:
        return (buffer - self._resident) * BUFFER_BYTES

    def _open(self) -> Descriptor:
        with self._file_errors():
            with forks_delayed:  # The first call of gettempdir searches under a lock.
                folder = self._folder or tempfile.gettempdir()
            return _temporary_file(folder)

    @contextlib.contextmanager
    def _file_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            folder, cause = self._folder or tempfile.tempdir or "any usual folder", error.strerror or error
            raise InputError(f"cannot keep a temporary file in {folder}: {cause}; choose another temp_dir") from error


def _temporary_file(folder: str) -> Descriptor:
    """The tempfile module is avoided because its descriptor has no owner at first, so Ctrl-C can leak it."""
    flags = os.O_RDWR | os.O_EXCL
    with contextlib.suppress(OSError):  # Not every file system has nameless files.
        return opened_by(os.open, folder, flags | os.O_TMPFILE, 0o600)
    path = os.path.join(folder, f"edgepack-{os.urandom(8).hex()}")
    try:
        return opened_by(os.open, path, flags | os.O_CREAT, 0o600)
    finally:
        try:  # noqa: SIM105 (Ctrl-C could land in suppress(), before the name has gone)
            os.unlink(path)
        except FileNotFoundError:
            pass


def _anonymous(nbytes: int, huge: bool) -> mmap.mmap:
    """The pages come from mmap, because malloc may keep what is freed."""
    try:
        pages = mmap.mmap(-1, nbytes, mmap.MAP_PRIVATE)
    except OSError as error:
        raise OutOfMemoryError("the host has too little memory to build the table; see GraphBuilder") from error
    if huge:
        with contextlib.suppress(OSError):  # Not every kernel has huge pages.
            pages.madvise(mmap.MADV_HUGEPAGE)
    return pages
