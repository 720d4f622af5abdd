"""Inputs that take no memory until they are read, such as ranges and broadcast views, and so can be of any length."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgepack._errors import OutOfMemoryError
from edgepack._sizes import exact_size, format_size
from edgepack.backend._devices import open_device

_ALWAYS_FITS = 2**26  # Bytes that are not worth asking the system about.
_MAX_DIMENSIONS = 64  # As in NumPy. A list can hold itself.


def _entries(values: Any) -> int:
    """As far as that can be told without reading them. The first row of a nested list stands for all."""
    rows = 1
    for _ in range(_MAX_DIMENSIONS):
        if not (isinstance(values, list | tuple) and values):
            break
        rows, values = rows * len(values), values[0]
    if isinstance(values, np.ndarray):
        return rows * values.size
    if isinstance(values, range):  # Its length may be too much for len().
        return rows * max(-((values.start - values.stop) // values.step), 0)
    if not hasattr(values, "__len__") or isinstance(values, str | bytes | Mapping):
        return rows
    try:
        return rows * len(values)
    except OverflowError:
        return rows * 2**63
    except TypeError:  # A tensor of no dimensions.
        return rows


def check_host_memory(values: object, name: str, itemsize: int = 8) -> None:
    """Refuse at once what the host has no room to copy. Trying would take minutes, and could get the process killed."""
    entries = _entries(values)
    if entries * itemsize > _ALWAYS_FITS and entries * itemsize > (free := open_device("cpu").memory_info()[0]):
        raise OutOfMemoryError(
            f"the host has too little memory to read {name}: its {entries} entries need at least "
            f"{exact_size(entries * itemsize)}, but {format_size(free)} is free"
        )


def as_array(values: object, name: str) -> NDArray[Any]:
    """``np.asarray``, for an input that may be lazy."""
    if not hasattr(values, "__array__"):
        check_host_memory(values, name)
    if isinstance(values, range) and max(map(abs, (values.start, values.stop, values.step))) < 2**62:
        array = np.arange(len(values))  # NumPy would first make a Python integer of each entry.
        array *= values.step
        array += values.start
        return array
    return np.asarray(values)
