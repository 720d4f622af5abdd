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

EXTENT = 2**16
_ARENA = 128  # Extents that are mapped at once.


class Scratch:
    """Hands out numbered extents and reuses them, lowest first, so each page is faulted in once.

    Of ``limit``, half is for extents, a quarter for arrays, and a quarter is left for the threads' temporaries.
    Files have no name, so not even a killed process leaves one behind.
    """

    def __init__(self, limit: int | None = None, folder: str | None = None) -> None:
        self.limit, self._folder = limit, folder
        self._resident = 2**62 if limit is None else limit // 2 // EXTENT  # Extents from this one on are in the file.
        self._arenas: list[tuple[mmap.mmap, Bytes]] = []
        self._arrays: list[weakref.ref[mmap.mmap]] = []  # A WeakSet's callback would swallow Ctrl-C.
        self._free: list[int] = []
        self._made = 0
        self._lock = threading.Lock()
        self._file = None if limit is None else self._open()

    def array(self, size: int, dtype: DTypeLike) -> NDArray[Any]:
        """Zeros, for random access. Beyond the share they are mapped from a file, so the kernel can evict them."""
        nbytes = max(size * np.dtype(dtype).itemsize, 1)
        if self.limit is None:
            pages = _anonymous(nbytes, huge=True)
        elif nbytes + sum(len(held() or b"") for held in self._arrays) <= self.limit // 4:
            pages = _anonymous(nbytes, huge=True)
            self._arrays = [*(held for held in self._arrays if held()), weakref.ref(pages)]
        else:
            with contextlib.closing(self._open()) as file, self._explaining():
                os.posix_fallocate(file.number, 0, nbytes)  # Or a full disk would be a SIGBUS.
                pages = mmap.mmap(file.number, nbytes)
        return np.frombuffer(pages, dtype, size)

    def take(self) -> int:
        with self._lock:
            if self._free:
                return heapq.heappop(self._free)
            if len(self._arenas) * _ARENA <= self._made < self._resident:
                pages = _anonymous(min(_ARENA, self._resident - self._made) * EXTENT, huge=bool(self._arenas))
                self._arenas.append((pages, np.frombuffer(pages, np.uint8)))
            self._made += 1
            return self._made - 1

    def give_back(self, extents: list[int]) -> None:
        with self._lock:
            for extent in extents:
                heapq.heappush(self._free, extent)

    def write(self, extent: int, offset: int, data: Bytes) -> None:
        if extent < self._resident:
            start = extent % _ARENA * EXTENT + offset
            self._arenas[extent // _ARENA][1][start : start + len(data)] = data
            return
        assert self._file is not None
        with self._explaining():
            done = 0
            while done < len(data):
                done += os.pwrite(self._file.number, data.data[done:], self._position(extent) + offset + done)

    def read(self, extent: int, offset: int, out: Bytes) -> None:
        if extent < self._resident:
            start = extent % _ARENA * EXTENT + offset
            out[:] = self._arenas[extent // _ARENA][1][start : start + len(out)]
            return
        assert self._file is not None
        with self._explaining():
            if os.preadv(self._file.number, [out.data], self._position(extent) + offset) < len(out):
                raise OSError("it was cut short")

    def trim(self) -> None:
        """Give the pages of free extents back to the system."""
        self._free.sort()
        resident = enumerate(extent for extent in self._free if extent < self._resident)
        for (arena, _), pairs in itertools.groupby(resident, lambda pair: (pair[1] // _ARENA, pair[1] - pair[0])):
            run = [extent for _, extent in pairs]
            with contextlib.suppress(OSError):  # Locked pages stay.
                self._arenas[arena][0].madvise(mmap.MADV_DONTNEED, run[0] % _ARENA * EXTENT, len(run) * EXTENT)

    def close(self) -> None:
        self._arenas.clear()
        if self._file is not None:
            self._file.close()

    def _position(self, extent: int) -> int:
        return (extent - self._resident) * EXTENT

    def _open(self) -> Descriptor:
        with self._explaining():
            with forks_delayed:  # The first call searches under a lock.
                folder = self._folder or tempfile.gettempdir()
            return _temporary_file(folder)

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            folder, cause = self._folder or tempfile.tempdir or "any usual folder", error.strerror or error
            raise InputError(f"cannot keep a temporary file in {folder}: {cause}; choose another temp_dir") from error


def _temporary_file(folder: str) -> Descriptor:
    """Not tempfile's, whose descriptor has no owner at first, so that Ctrl-C can leak it."""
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
    """Not from malloc, which may keep what is freed."""
    try:
        pages = mmap.mmap(-1, nbytes, mmap.MAP_PRIVATE)
    except OSError as error:
        raise OutOfMemoryError("the host has too little memory to build the table; see GraphBuilder") from error
    if huge:
        with contextlib.suppress(OSError):  # A kernel need not have them.
            pages.madvise(mmap.MADV_HUGEPAGE)
    return pages


class Tape:
    """A queue of bytes, for one thread at a time. ``start`` and ``stop`` count from its beginning."""

    def __init__(self, scratch: Scratch) -> None:
        self._scratch = scratch
        self._extents: list[int] = []
        self.start = self.stop = 0

    def append(self, values: NDArray[Any]) -> None:
        data = values.ravel().view(np.uint8)
        while len(data):
            number, offset = divmod(self.stop, EXTENT)
            if number == len(self._extents):
                self._extents.append(self._scratch.take())
            piece, data = data[: EXTENT - offset], data[EXTENT - offset :]
            self._scratch.write(self._extents[number], offset, piece)
            self.stop += len(piece)

    def peek(self, at: int, size: int, dtype: DTypeLike) -> NDArray[Any]:
        values = np.empty(size, dtype)
        out = values.view(np.uint8)
        while len(out):
            number, offset = divmod(at, EXTENT)
            piece, out = out[: EXTENT - offset], out[EXTENT - offset :]
            self._scratch.read(self._extents[number], offset, piece)
            at += len(piece)
        return values

    def pop(self, size: int, dtype: DTypeLike) -> NDArray[Any]:
        """Nothing may be appended once the last byte has been popped."""
        values, first = self.peek(self.start, size, dtype), self.start // EXTENT
        self.start += values.nbytes
        self._scratch.give_back(self._extents[first : None if self.start == self.stop else self.start // EXTENT])
        if self.start == self.stop:
            self._extents = []
        return values

    def __len__(self) -> int:
        return self.stop - self.start
