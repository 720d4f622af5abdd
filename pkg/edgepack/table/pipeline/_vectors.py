"""A build's inputs: arrays, or vectors that never exist whole."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgepack.table.pipeline._queue import ByteQueue
from edgepack.table.pipeline._scratch import Scratch

_AT_ONCE = 2**17


class LazyVector(ABC):
    """A vector that can only be read in order, a piece at a time."""

    dtype: np.dtype[Any]

    @abstractmethod
    def __len__(self) -> int: ...
    @abstractmethod
    def pieces(self, size: int, last: bool) -> Iterator[NDArray[Any]]: ...


Vector = NDArray[Any] | LazyVector


def pieces(vector: Vector, size: int, *, last: bool = False) -> Iterator[NDArray[Any]]:
    """Yields ``size`` items at a time. If this is the ``last`` reading, a lazy vector may free what it has read."""
    if isinstance(vector, LazyVector):
        return vector.pieces(size, last)
    return (vector[start : start + size] for start in range(0, len(vector), size))


def narrowed(values: NDArray[Any]) -> NDArray[Any]:
    """The values as uint32 if they are integers that fit, which halves the scratch space that they take."""
    fits = values.dtype.kind in "iu" and (not len(values) or 0 <= int(values.min()) <= int(values.max()) < 2**32)
    return values.astype(np.uint32, copy=False) if fits else values


class CsrRows(LazyVector):
    """The row of each entry of a CSR matrix, from a checked ``indptr``."""

    dtype = np.dtype(np.uint32)

    def __init__(self, indptr: NDArray[Any]) -> None:
        self._indptr = np.ascontiguousarray(indptr, np.int64)

    def __len__(self) -> int:
        return int(self._indptr[-1])

    def pieces(self, size: int, last: bool) -> Iterator[NDArray[Any]]:
        for start in range(0, len(self), size):
            stop = min(start + size, len(self))
            first, end = self._indptr.searchsorted([start, stop - 1], "right")
            counts = np.diff(self._indptr[first - 1 : end + 1].clip(start, stop))
            yield np.repeat(np.arange(first - 1, end, dtype=np.uint32), counts)


class ChunkedVector(LazyVector):
    """Chunks of any types, read back as ``dtype``, which the owner sets to one that holds them all."""

    def __init__(self, scratch: Scratch) -> None:
        self.dtype = np.dtype(np.uint32)
        self._queue = ByteQueue(scratch)
        self._spans: list[tuple[np.dtype[Any], int]] = []  # Each has a type, and the offset at which it ends.
        self._committed = self._size = 0

    def __len__(self) -> int:
        return self._size

    @property
    def narrow(self) -> bool:
        return all(dtype == np.uint32 for dtype, _ in self._spans)

    def write(self, values: NDArray[Any]) -> list[tuple[np.dtype[Any], int]]:
        """The values count only once the result is given to ``commit``, so a chunk that fails leaves no trace."""
        self._queue.stop = self._committed
        spans = []
        for piece in map(narrowed, pieces(values, _AT_ONCE)):
            self._queue.append(piece)
            spans.append((piece.dtype, self._queue.stop))
        return spans

    def commit(self, spans: list[tuple[np.dtype[Any], int]]) -> None:
        for dtype, stop in spans:
            if self._spans and self._spans[-1][0] == dtype:
                self._spans.pop()
            self._spans.append((dtype, stop))
            self._size, self._committed = self._size + (stop - self._committed) // dtype.itemsize, stop

    def pieces(self, size: int, last: bool) -> Iterator[NDArray[Any]]:
        parts, wanted, at = [], size, 0
        for dtype, stop in self._spans:
            while count := min(wanted, (stop - at) // dtype.itemsize):
                part = self._queue.pop(count, dtype) if last else self._queue.peek(at, count, dtype)
                parts.append(part.astype(self.dtype, copy=False))
                at, wanted = at + part.nbytes, wanted - count
                if not wanted or at == self._committed:
                    yield parts[0] if len(parts) == 1 else np.concatenate(parts)
                    parts, wanted = [], size


class RecodedVector(LazyVector):
    """``codes[ids]``, computed a piece at a time."""

    def __init__(self, ids: Vector, codes: NDArray[Any]) -> None:
        self._ids, self._codes, self.dtype = ids, codes, codes.dtype

    def __len__(self) -> int:
        return len(self._ids)

    def pieces(self, size: int, last: bool) -> Iterator[NDArray[Any]]:
        return map(self._codes.take, pieces(self._ids, size, last=last))
