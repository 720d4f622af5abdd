"""Byte counts as people type and read them."""

import contextlib
import operator
import re
from fractions import Fraction
from typing import SupportsIndex

from edgepack._errors import InputError

_SIZE = re.compile(r"(\d+\.?\d*|\.\d+)\s*(?:([kmgt])(i?b|i)?|b|bytes?)?", re.IGNORECASE | re.ASCII)


def parse_size(size: object, name: str) -> int:
    """Read a count of bytes. ``GB`` is decimal; ``GiB`` and a bare ``G`` are binary."""
    if isinstance(size, str):
        match = _SIZE.fullmatch(size.strip())
        if match and match[2]:
            base = 1000 if (match[3] or "").lower() == "b" else 1024
            return int(Fraction(match[1]) * base ** ("kmgt".index(match[2].lower()) + 1))
        if match and match[1].isdigit():
            return int(match[1])
    elif isinstance(size, SupportsIndex) and not isinstance(size, bool):
        with contextlib.suppress(TypeError):  # Arrays of every type and shape have __index__.
            if (nbytes := operator.index(size)) >= 0:
                return nbytes
    raise InputError(f"{name} must be a whole number of bytes or a size such as '8GiB', not {size!r}")


def format_size(nbytes: int) -> str:
    for power, unit in (4, "TiB"), (3, "GiB"), (2, "MiB"), (1, "KiB"):
        if nbytes >= 1024**power:
            return f"{nbytes / 1024**power:.2f} {unit}"
    return f"{nbytes} B"


def exact_size(nbytes: int) -> str:
    """For errors, where a reader may copy the figure into a limit."""
    return f"{format_size(nbytes)} ({nbytes} bytes)" if nbytes >= 1024 else f"{nbytes} bytes"


def round_up(nbytes: int, unit: int) -> int:
    return -(-nbytes // unit) * unit
