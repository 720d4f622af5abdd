"""The container of everything in a build that grows with the edges."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from edgepack.table.pipeline._scratch import BUFFER_BYTES, Scratch


class ByteQueue:
    """Bytes in buffers of scratch space, for one thread at a time. Popping them frees their buffers for the next step.

    ``start``, ``stop`` and the offset that ``peek`` takes all count from the first byte that was ever appended.
    """

    def __init__(self, scratch: Scratch) -> None:
        self._scratch = scratch
        self._buffers: list[int] = []
        self.start = self.stop = 0

    def append(self, values: NDArray[Any]) -> None:
        data = values.ravel().view(np.uint8)
        while len(data):
            number, offset = divmod(self.stop, BUFFER_BYTES)
            if number == len(self._buffers):
                self._buffers.append(self._scratch.allocate())
            piece, data = data[: BUFFER_BYTES - offset], data[BUFFER_BYTES - offset :]
            self._scratch.write(self._buffers[number], offset, piece)
            self.stop += len(piece)

    def peek(self, at: int, size: int, dtype: DTypeLike) -> NDArray[Any]:
        values = np.empty(size, dtype)
        out = values.view(np.uint8)
        while len(out):
            number, offset = divmod(at, BUFFER_BYTES)
            piece, out = out[: BUFFER_BYTES - offset], out[BUFFER_BYTES - offset :]
            self._scratch.read(self._buffers[number], offset, piece)
            at += len(piece)
        return values

    def pop(self, size: int, dtype: DTypeLike) -> NDArray[Any]:
        """Nothing may be appended once the last byte has been popped."""
        values, first = self.peek(self.start, size, dtype), self.start // BUFFER_BYTES
        self.start += values.nbytes
        self._scratch.free(self._buffers[first : None if self.start == self.stop else self.start // BUFFER_BYTES])
        if self.start == self.stop:
            self._buffers = []
        return values

    def __len__(self) -> int:
        return self.stop - self.start
