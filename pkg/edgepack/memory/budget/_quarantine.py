"""Holds back the arrays that a framework has dropped, but may still be reading on a stream that it never named."""

from edgepack.backend._base import Backend
from edgepack.memory.arrays._array import Array

_MOST_ARRAYS, _MOST_BYTES = 256, 256 << 20


class Quarantine:
    """Only an idle device proves that they are free, so they are let go many at a time."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._arrays: list[Array] = []

    def add(self, array: Array) -> None:
        """Safe in a destructor."""
        self._arrays.append(array)

    def is_full(self) -> bool:
        return len(self._arrays) >= _MOST_ARRAYS or sum(array.nbytes for array in self._arrays) >= _MOST_BYTES

    def flush(self) -> None:
        taken, self._arrays = self._arrays, []
        if taken:
            try:
                self._backend.synchronize()
            except BaseException:
                self._arrays += taken
                raise
