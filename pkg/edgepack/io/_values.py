"""From Arrow's columns of text to ids, weights and times, with no rounding of what must be exact."""

import contextlib
import functools
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from edgepack._errors import InputError
from edgepack.io._request import Kind

Where = Callable[[int], str]

_CELLS_LOOKED_AT = 100
_DATE = r"^\d{4}[-/]\d\d[-/]\d\d"
_FLOAT = r"^[+-]?\d+(?:\.(?P<fraction>\d*))?(?:[eE]\+?(?P<exponent>\d{1,3}))?$"
_THOUSANDS = r"^[+-]?[1-9]\d?\d?\.000$"  # Much of Europe writes a thousand as 1.000.
_OTHER_DATES = 'for other dates, say how they are written, as in time_format="%d.%m.%Y" or time_format="%m/%d/%Y %H:%M"'
_ZONED = r"[T ].*(Z|[+-][\d:]+)$"


def to_mask(booleans: Any) -> NDArray[np.bool_]:
    found: NDArray[np.bool_] = booleans.to_numpy(zero_copy_only=False)
    return found


def refuse(wrong: Any, where: Where, cause: str) -> None:
    """``wrong`` is Arrow's booleans, one for each row."""
    if wrong.true_count:
        raise InputError(f"{where(pc.index(wrong, True).as_py())}: {cause}")


def signed_if_possible(ids: NDArray[Any]) -> NDArray[Any]:
    """Ids stay unsigned only if one of them needs that."""
    return ids.view(np.int64) if ids.dtype == np.uint64 and ids.max(initial=0) < 2**63 else ids


def integers(text: Any) -> NDArray[Any]:
    """Raises ArrowInvalid unless all are decimal. Left alone, Arrow would read 0x10."""
    if _contains_any(text, b"xX") and pc.match_substring(pc.ascii_lower(text), "x").true_count:
        raise pa.ArrowInvalid("hexadecimal")
    with contextlib.suppress(pa.ArrowInvalid):
        return signed_if_possible(text.cast(pa.uint64()).to_numpy())
    signed: NDArray[np.int64] = pc.replace_substring_regex(text, r"^\+(\d)", r"\1").cast(pa.int64()).to_numpy()
    return signed


def integers_if_plain(text: Any) -> Any:
    """Returns int64 if the digits of those would give the very text back, and otherwise the text."""
    with contextlib.suppress(pa.ArrowInvalid):
        if not pc.equal((numbers := text.cast(pa.int64())).cast(text.type), text).false_count:
            return numbers.to_numpy()
    return text


def stray_among_integers(text: Any) -> int | None:
    """The first cell that is not plain digits, if nearly all at the start are integers, even written as 5.0."""
    head = text[:_CELLS_LOOKED_AT]
    if 10 * pc.match_substring_regex(head, r"^-?\d+(\.0+)?$").true_count < 9 * len(head):
        return None
    row: int = pc.index(pc.match_substring_regex(text, r"^-?\d+$"), False).as_py()
    return None if row < 0 else row


def floats(text: Any) -> NDArray[Any]:
    values: NDArray[np.float64] = text.cast(pa.float64()).to_numpy()
    return values


def ids_from_text(text: Any, kind: Kind, where: Where, advice: str) -> Any:
    """Names stay text. Integers are any 64-bit patterns, and may be written as floats that cannot have been rounded."""

    def cause(cell: str) -> str:
        if re.fullmatch(r"[+-]?[0-9]+", cell):
            return f"{cell[:80]} does not fit in 64 bits{advice}"
        if re.match(_THOUSANDS, cell, re.ASCII):
            reason = ": its point may be decimal, or may group thousands; write the ids as plain integers"
        elif re.match(_FLOAT, cell, re.ASCII) and (float(cell).is_integer() or float(cell) >= 2**53):
            reason = ": it is a float that may have been rounded; write the ids again from their source, as integers"
        else:
            reason = advice if cell else ""
        return f"{cell[:80]!r} is not an integer id{reason}"

    if kind is Kind.NAMES:
        return text
    return convert_column(text, _integer_ids if kind is Kind.INTEGERS else _long_numbers, where, cause)


def _long_numbers(text: Any) -> Any:
    if pc.ascii_is_decimal(text).false_count and pc.match_substring_regex(text, r"^[+-]?\d+$").false_count:
        raise pa.ArrowInvalid("not numbers")
    return text


def _integer_ids(text: Any) -> NDArray[Any]:
    with contextlib.suppress(pa.ArrowInvalid):
        return integers(text)
    digits, negative = (to_mask(pc.match_substring_regex(text, each)) for each in (r"^\+?\d+$", r"^-\d+$"))
    ids = np.empty(len(text), np.int64)
    ids[negative] = integers(text.filter(negative))
    ids[~digits & ~negative] = _whole_floats(text.filter(~digits & ~negative))
    signed = (ids[~digits] < 0).any()
    ids[digits] = integers(pc.ascii_ltrim(text.filter(digits), "+")).view(np.int64)
    return ids if signed else signed_if_possible(ids.view(np.uint64))


def _whole_floats(text: Any) -> NDArray[Any]:
    """The written digits must reach the units, and all after the units must be zero."""
    parts = pc.extract_regex(text, _FLOAT)
    if parts.null_count or pc.match_substring_regex(text, _THOUSANDS).true_count:
        raise pa.ArrowInvalid("not a whole number")
    fraction, values = parts.field("fraction"), floats(text)
    exponent = pc.ascii_lpad(parts.field("exponent"), 1, "0").cast(pa.int64()).to_numpy()
    written, needed = (pc.binary_length(each).to_numpy() for each in (fraction, pc.ascii_rtrim(fraction, "0")))
    if not ((needed <= exponent) & (exponent <= written) & (np.abs(values) < 2**53)).all():
        raise pa.ArrowInvalid("it may have been rounded")
    return values


def _numeric_times(text: Any) -> NDArray[Any]:
    with contextlib.suppress(pa.ArrowInvalid):
        return integers(text)
    times = floats(text)
    if pc.match_substring_regex(text.filter(np.abs(times) >= 2**53), r"^[+-]?\d+(\.\d*)?$").true_count:
        raise pa.ArrowInvalid("an integer would be rounded")
    return times


def _dates(text: Any) -> NDArray[Any]:
    """Dates get the coarsest unit that holds them. One without a zone is taken as UTC."""
    zoned = to_mask(pc.match_substring_regex(text, _ZONED))
    if _contains_any(text, b"/"):
        text = pc.replace_substring(text, "/", "-", max_replacements=2)
    for unit in "s", "ms", "us", "ns":
        with contextlib.suppress(pa.ArrowInvalid):
            dates = np.empty(len(text), f"datetime64[{unit}]")
            for rows, zone in (zoned, "UTC"), (~zoned, None):
                dates[rows] = text.filter(rows).cast(pa.timestamp(unit, zone)).to_numpy()
            return dates
    raise pa.ArrowInvalid("not dates")


def _formatted_dates(time_format: str, text: Any) -> NDArray[Any]:
    dates: NDArray[np.datetime64] = pc.strptime(text, time_format, "s").to_numpy()
    if "%Y" in time_format and (dates < np.datetime64("1000")).any():  # Arrow would read 31.01.24 as the year 24.
        raise pa.ArrowInvalid("not a year of four digits")
    return dates


def convert_column(
    text: Any, convert: Callable[[Any], NDArray[Any]], where: Where, wanted: str | Callable[[str], str]
) -> NDArray[Any]:
    """``wanted`` says what a cell should be, or words the whole refusal of one.

    Arrow does not say which row it refused, so that is found by halving.
    """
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
    cell = text[good].as_py()
    raise InputError(f"{where(good)}: {wanted(cell) if callable(wanted) else f'{cell[:80]!r} is not {wanted}'}")


def _contains_any(text: Any, marks: bytes) -> bool:
    """Whether any of these bytes occurs. It is faster than a search of each cell, but sees those sliced off too."""
    data = (text.buffers()[2] or pa.py_buffer(b"")).to_pybytes()
    return any(mark in data for mark in marks)


def _with_decimal_points(text: Any, where: Where, semicolons: bool) -> Any:
    """0,5 is a half. 1,234 is left to be refused, unless semicolons show that commas are decimal; then 1.234 is."""
    commas = pc.match_substring_regex(text, r"^[+-]?\d*,\d+([eE][+-]?\d+)?$")
    if not commas.true_count:
        return text
    grouped = pc.match_substring_regex(text, r"^[+-]?[1-9]\d?\d?[.,]\d{3}$")
    if semicolons and (row := pc.index(pc.and_not(grouped, commas), True).as_py()) >= 0:
        raise InputError(f"{where(row)}: {text[row].as_py()!r} is ambiguous among numbers with decimal commas")
    return pc.if_else(commas if semicolons else pc.and_not(commas, grouped), pc.replace_substring(text, ",", "."), text)


def from_text(option: str, text: Any, where: Where, time_format: str | None, semicolons: bool = False) -> NDArray[Any]:
    """Converts a column of text, where ``option`` is "weights" or "times"."""
    text = pc.utf8_trim_whitespace(text)
    if option == "times" and time_format:
        return convert_column(
            text, functools.partial(_formatted_dates, time_format), where, f"a date like {time_format!r}"
        )
    if _contains_any(text, b","):
        text = _with_decimal_points(text, where, semicolons)
    if option == "weights":
        return convert_column(text, floats, where, "a weight: a number such as 1234.5")
    if len(text) and pc.match_substring_regex(text[:1], _DATE)[0].as_py():
        wanted = "a date such as 2024-01-31, 2024-01-31 09:30 or 2024-01-31T09:30:00Z"
        return convert_column(text, _dates, where, f"{wanted}; {_OTHER_DATES}")
    wanted = "a time; all must be dates such as 2024-01-31, or all numbers that one 64-bit type holds exactly"
    return convert_column(text, _numeric_times, where, f"{wanted}; {_OTHER_DATES}")
