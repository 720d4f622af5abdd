"""Encodes rows of features on the host. cuda/table/values.h decodes them."""

import math
import mmap
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgepack._arguments import choice
from edgepack._errors import InputError
from edgepack.table._format import row_stride

_STORAGES = ("float16", "bfloat16", "int8")
_MAX_ROW_BYTES = 2**31 - 1
_VALUES_AT_ONCE = 2**18
_PIECES_MAPPED = 16  # After so many, the pages of a memory map are given back.
_FLOAT32 = np.finfo(np.float32)


class Encoder:
    """NumPy has no bfloat16, so with ``is_bfloat16``, ``values`` holds the bits of such numbers."""

    def __init__(self, values: NDArray[Any], is_bfloat16: bool, storage: str | None) -> None:
        if values.ndim == 0:
            raise InputError("values must have a row for each node or edge, not be a single number")
        if storage is not None:
            choice(storage, "storage", _STORAGES)
            if values.dtype.kind == "c":
                raise InputError(f"storage={storage!r} cannot hold {values.dtype}")
        self._values, self._is_bfloat16, self._width = values, is_bfloat16, math.prod(values.shape[1:])
        self._mapping = _shared_mapping(values)
        self.storage = "bfloat16" if is_bfloat16 and storage is None else storage
        self.dtype = np.dtype(np.float32) if self.storage else values.dtype.newbyteorder("=")
        if (nbytes := self._width * self.dtype.itemsize) > _MAX_ROW_BYTES:
            raise InputError(f"a row of values has {nbytes} bytes; a table holds at most {_MAX_ROW_BYTES} a row")
        self.stride = row_stride(self._width, self.dtype.itemsize, self.storage)

    def pieces(self, sources: NDArray[np.intp] | None) -> Iterator[NDArray[np.uint8]]:
        """The stored rows, of which number i is ``values[sources[i]]``, or zeros where that is negative.

        They come a few at a time, and are not kept.
        """
        if not self._width:
            return
        step = max(_VALUES_AT_ONCE // self._width, 1)
        for number, start in enumerate(range(0, len(self._values if sources is None else sources), step), 1):
            piece = slice(start, start + step)
            rows = (self._values[piece] if sources is None else self._take(sources[piece])).reshape(-1, self._width)
            if self._is_bfloat16:
                rows = (rows.astype(np.uint32) << 16).view(np.float32)
            with np.errstate(all="ignore"):
                refused = self._encode(rows, stored := np.zeros((len(rows), self.stride), np.uint8))
            if refused is not None and refused.any():
                row, column = map(int, np.argwhere(refused)[0])
                place = start + row if sources is None else sources[start + row]
                index = ", ".join(map(str, (place, *np.unravel_index(column, self._values.shape[1:]))))
                raise InputError(
                    f"values[{index}] is {rows[row, column]!s}, which storage={self.storage!r} cannot hold"
                )
            yield stored.ravel()
            if self._mapping is not None and number % _PIECES_MAPPED == 0:
                with suppress(OSError):  # The system refuses if the process has locked its pages.
                    self._mapping.madvise(mmap.MADV_DONTNEED)

    def _take(self, sources: NDArray[np.intp]) -> NDArray[Any]:
        if (given := sources >= 0).all():
            return self._values[sources]
        rows = np.zeros((len(sources), *self._values.shape[1:]), self._values.dtype)
        rows[given] = self._values[sources[given]]
        return rows

    def _encode(self, rows: NDArray[Any], out: NDArray[np.uint8]) -> NDArray[np.bool_] | None:
        """Returns a mask of the values that the stored type cannot hold, or None if it holds any."""
        if self.storage is None:
            out.view(self.dtype)[:] = rows
            return None
        if self.storage == "int8":
            return _to_int8(rows.astype(np.float64), out)
        if self.storage == "float16":
            out.view(np.float16)[:] = rows
            infinite = np.isinf(out.view(np.float16))
        else:
            out.view(np.uint16)[:] = _to_bfloat16(rows)
            infinite = out.view(np.uint16) & 0x7FFF == 0x7F80
        return np.logical_and(infinite, np.isfinite(rows))  # type: ignore[no-any-return]


def _shared_mapping(values: Any) -> mmap.mmap | None:
    """The mapping of a file that ``values`` is a view of, unless it is a private one, whose pages may hold changes."""
    while isinstance(values, np.ndarray):
        if isinstance(values, np.memmap) and isinstance(values.base, mmap.mmap):
            return None if values.mode == "c" else values.base
        values = values.base
    return None


def _to_bfloat16(rows: NDArray[Any]) -> NDArray[Any]:
    """Rounds to nearest, with ties to even. Wider numbers are first rounded to odd, so that no false tie arises."""
    floats = rows.astype(np.float32)
    bits = floats.view(np.uint32)
    if not np.can_cast(rows.dtype, np.float32):
        bits = bits - (np.abs(floats) > np.abs(rows.astype(np.float64))) | (floats != rows)
    return np.where(np.isnan(floats), bits >> 16 | 0x40, bits + 0x7FFF + (bits >> 16 & 1) >> 16)


def _to_int8(rows: NDArray[np.float64], out: NDArray[np.uint8]) -> NDArray[np.bool_]:
    magnitudes = np.abs(rows)
    peaks = magnitudes.max(axis=1, keepdims=True)
    scales = (peaks / 127).astype(np.float32)
    # A scale is rounded down, so that no product overflows. It is never subnormal, which a CPU may be told to flush.
    scales = np.where(127.0 * scales.astype(np.float64) > peaks, np.nextafter(scales, np.float32(0)), scales)
    scales = np.maximum(scales, _FLOAT32.smallest_normal)
    out[:, :4] = scales.view(np.uint8)
    out[:, 4 : 4 + rows.shape[1]] = np.rint(rows / scales).astype(np.int8).view(np.uint8)
    return ~(magnitudes <= _FLOAT32.max)
