"""Checks of plain arguments, so that every call words its refusals alike."""

import operator
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from edgepack._errors import InputError

T = TypeVar("T")


def integer(value: Any, name: str, low: int | None = None, high: int | None = None) -> int:
    try:
        if isinstance(value, bool):
            raise TypeError
        number = operator.index(value)
    except TypeError:
        raise InputError(f"{name} must be an integer, not {value!r}") from None
    if low is not None and number < low:
        raise InputError(f"{name} must be at least {low}, not {number}")
    if high is not None and number > high:
        raise InputError(f"{name} must be at most {high}, not {number}")
    return number


def flag(value: object, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def choice(value: object, name: str, choices: Sequence[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def instance(value: object, name: str, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise InputError(f"{name} must be a {kind.__name__}, not {value!r}")
    return value


def tolerates_missing(missing: object) -> bool:
    return choice(missing, "missing", ("raise", "empty")) == "empty"
