"""Where a matrix of numbers lies on a device. cuda/ops/matrix.h reads it."""

import math
from typing import Any, NamedTuple

import numpy as np


class Matrix(NamedTuple):
    """It owns nothing. A row has all the values after the first axis."""

    address: int
    shape: tuple[int, ...]
    kind: str  # NumPy's name for the type, or "bfloat16" or "scaled int8".
    pitch: int  # The bytes from one row to the next,
    step: int  # and from one value to the next.
    order: int = 0  # The address of the row of each index, or 0 where that is the index itself.

    @property
    def width(self) -> int:
        return math.prod(self.shape[1:])

    @property
    def sum_dtype(self) -> np.dtype[Any]:
        return np.dtype(np.float64 if self.kind == "float64" else np.float32)

    def overlaps(self, other: "Matrix") -> bool:
        """Whether a value may be in both. Different columns of one array are told apart."""
        if 0 in self.shape + other.shape:
            return False
        (start, size), (other_start, other_size) = self._span(self.shape[0]), other._span(other.shape[0])
        if start >= other_start + other_size or other_start >= start + size:
            return False
        if not (period := math.gcd(self.pitch, other.pitch)):
            return True
        (start, size), (other_start, other_size) = self._span(1), other._span(1)
        return (other_start - start) % period < size or (start - other_start) % period < other_size

    def _span(self, rows: int) -> tuple[int, int]:
        """The lowest address of the first rows, and the bytes from there to their end."""
        reaches = (rows - 1) * self.pitch, (self.width - 1) * self.step
        itemsize = {"bfloat16": 2, "scaled int8": 1}.get(self.kind) or np.dtype(self.kind).itemsize
        return self.address + sum(min(reach, 0) for reach in reaches), sum(map(abs, reaches)) + itemsize
