"""From Arrow's columns of text to weights, times and integers, with no rounding of what must be exact."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from edgepack._errors import InputError

Where = Callable[[int], str]

_DATE = r"^\d{4}-\d\d-\d\d"
_ZONED = r"[T ].*(Z|[+-][\d:]+)$"


def narrowed(ids: NDArray[Any]) -> NDArray[Any]:
    """uint64 only if it has to be."""
    return ids.view(np.int64) if ids.dtype == np.uint64 and ids.max(initial=0) < 2**63 else ids


def integers(text: Any) -> NDArray[Any]:
    """Raises ArrowInvalid unless all are decimal. Left alone, Arrow would read 0x10."""
    if pc.any(pc.match_substring(pc.ascii_lower(text), "x")).as_py():
        raise pa.ArrowInvalid("hexadecimal")
    with contextlib.suppress(pa.ArrowInvalid):
        return narrowed(text.cast(pa.uint64()).to_numpy())
    signed: NDArray[np.int64] = pc.replace_substring_regex(text, r"^\+(\d)", r"\1").cast(pa.int64()).to_numpy()
    return signed


def floats(text: Any) -> NDArray[Any]:
    values: NDArray[np.float64] = text.cast(pa.float64()).to_numpy()
    return values


def _numeric_times(text: Any) -> NDArray[Any]:
    with contextlib.suppress(pa.ArrowInvalid):
        return integers(text)
    times = floats(text)
    if pc.match_substring_regex(text.filter(np.abs(times) >= 2**53), r"^[+-]?\d+(\.\d*)?$").true_count:
        raise pa.ArrowInvalid("an integer would be rounded")
    return times


def _dates(text: Any) -> NDArray[Any]:
    """In the coarsest unit that holds them. One without a zone is taken as UTC."""
    zoned = pc.match_substring_regex(text, _ZONED).to_numpy(zero_copy_only=False)
    for unit in "s", "ms", "us", "ns":
        with contextlib.suppress(pa.ArrowInvalid):
            dates = np.empty(len(text), f"datetime64[{unit}]")
            for rows, zone in (zoned, "UTC"), (~zoned, None):
                dates[rows] = text.filter(rows).cast(pa.timestamp(unit, zone)).to_numpy()
            return dates
    raise pa.ArrowInvalid("not dates")


def converted(text: Any, convert: Callable[[Any], NDArray[Any]], where: Where, wanted: str) -> NDArray[Any]:
    """Arrow does not say which row it refused, so that is found by halving."""
    with contextlib.suppress(pa.ArrowInvalid):
        return convert(text)
    good, bad = 0, len(text)
    while bad - good > 1:
        middle = (good + bad) // 2
        try:
            convert(text[:middle])
            good = middle
        except pa.ArrowInvalid:
            bad = middle
    raise InputError(f"{where(good)}: {text[good].as_py()[:80]!r} is not {wanted}")


def _with_decimal_points(text: Any, where: Where, semicolons: bool) -> Any:
    """0,5 is a half. 1,234 is left to be refused, unless semicolons show that commas are decimal; then 1.234 is."""
    commas = pc.match_substring_regex(text, r"^[+-]?\d*,\d+([eE][+-]?\d+)?$")
    if not commas.true_count:
        return text
    grouped = pc.match_substring_regex(text, r"^[+-]?[1-9]\d?\d?[.,]\d{3}$")
    if semicolons and (row := pc.index(pc.and_not(grouped, commas), True).as_py()) >= 0:
        raise InputError(f"{where(row)}: {text[row].as_py()!r} is ambiguous among numbers with decimal commas")
    return pc.if_else(commas if semicolons else pc.and_not(commas, grouped), pc.replace_substring(text, ",", "."), text)


def from_text(option: str, text: Any, where: Where, semicolons: bool = False) -> NDArray[Any]:
    """The column of "weights" or of "times"."""
    text = pc.utf8_trim_whitespace(text)
    if b"," in (text.buffers()[2] or pa.py_buffer(b"")).to_pybytes():
        text = _with_decimal_points(text, where, semicolons)
    if option == "weights":
        return converted(text, floats, where, "a weight: a number such as 1234.5")
    if len(text) and pc.match_substring_regex(text[:1], _DATE)[0].as_py():
        return converted(text, _dates, where, "a date such as 2024-01-31, 2024-01-31 09:30 or 2024-01-31T09:30:00Z")
    wanted = "a time; all must be dates such as 2024-01-31, or all numbers that one 64-bit type holds exactly"
    return converted(text, _numeric_times, where, wanted)
