"""From a caller's weights and times to the integers that are stored."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgepack._errors import InputError
from edgepack.memory.arrays._inputs import host_ids
from edgepack.table._dates import as_datetime64
from edgepack.table._dictionary import holds_text
from edgepack.table._edges import Words

_SIGN = np.uint64(2**63)


def _numbers(values: object, name: str, size: int, unit: str, stream: object) -> NDArray[Any]:
    numbers = host_ids(values, name, stream, any_number=True)
    if len(numbers) != size:
        raise InputError(f"{name} has {len(numbers)} entries, but there are {size} {unit}")
    return numbers


def _refuse_any(wrong: NDArray[np.bool_], values: NDArray[Any], name: str, rule: str) -> None:
    if wrong.any():
        raise InputError(f"{name}[{wrong.argmax()}] is {values[wrong.argmax()]}; {rule}")


def read_weights(values: object, name: str, size: int, unit: str, stream: object = None) -> NDArray[Any]:
    weights = _numbers(values, name, size, unit, stream)
    if weights.dtype.kind == "M":
        raise InputError(f"{name} must be numbers, not {weights.dtype}")
    if size and not 0 <= weights.min() <= weights.max() < np.inf:
        _refuse_any(~((weights >= 0) & (weights < np.inf)), weights, name, "a weight must be finite, and not negative")
    return weights


def read_times(values: object, name: str, size: int, unit: str, stream: object) -> NDArray[Any]:
    """Returns int64, uint64, float64 or datetime64, each of which holds its inputs exactly."""
    if holds_text(values):
        raise InputError(f"{name} holds text; give numbers, or dates such as np.datetime64 or pd.to_datetime make")
    times = _numbers(as_datetime64(values, name), name, size, unit, stream)
    _refuse_any(times != times, times, name, f"every {unit.removesuffix('s')} needs a time")
    widest = {"i": np.int64, "u": np.uint64, "f": np.float64}.get(times.dtype.kind, times.dtype)
    return times.astype(widest, copy=False)


def time_codes(times: NDArray[Any]) -> Words:
    """Returns unsigned numbers that order as the times do. cuda/ops/times.h does the same to a seed's time."""
    if times.dtype.kind == "f":
        bits = (times + 0.0).view(np.uint64)  # Adding zero makes -0.0 into 0.0.
        codes: Words = np.where(bits & _SIGN, ~bits, bits | _SIGN)
        return codes
    return times if times.dtype.kind == "u" else times.view(np.uint64) ^ _SIGN


def times_of_codes(codes: Words, dtype: np.dtype[Any]) -> NDArray[Any]:
    """The inverse of ``time_codes``."""
    if dtype.kind == "f":
        return np.where(codes & _SIGN, codes ^ _SIGN, ~codes).view(dtype)
    return codes if dtype.kind == "u" else (codes ^ _SIGN).view(dtype)
