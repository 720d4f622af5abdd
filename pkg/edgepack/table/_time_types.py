"""The one type in which times of several types can all be held."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgepack._errors import InputError


def _listed(dtypes: Collection[np.dtype[Any]]) -> str:
    return " and ".join(sorted(set(map(str, dtypes))))


def extremes_of(times: NDArray[Any]) -> NDArray[Any]:
    """The least and the greatest, or nothing if there are none."""
    return np.array([times.min(), times.max()]) if len(times) else times.copy()


def common_date_type(dtypes: Collection[np.dtype[Any]], name: str) -> np.dtype[Any]:
    try:
        return np.result_type(*dtypes)
    except (OverflowError, TypeError):
        raise InputError(f"{name} mix {_listed(dtypes)}, which have no common unit") from None


def in_one_unit(columns: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """If any of these times are dates, all get one type. They are given by the names of their arguments."""
    given = {name: times for name, times in columns.items() if len(times)}
    dated = {name: times for name, times in given.items() if times.dtype.kind == "M"}
    if not dated:  # Beside numbers, a type of dates that no time has would only mislead.
        return {
            name: times.astype(np.int64) if given and times.dtype.kind == "M" else times
            for name, times in columns.items()
        }
    if len(dated) < len(given):
        raise InputError(f"{next(iter(dated))} are dates, so those of every relation and node type must be")
    unit = common_date_type([times.dtype for times in dated.values()], "times")
    converted = {name: times.astype(unit) for name, times in columns.items()}
    for name, times in dated.items():
        if not np.array_equal(converted[name].astype(times.dtype), times):
            raise InputError(f"{name} do not fit {unit}, which another relation or node type uses")
    return converted


def common_time_type(extremes: Collection[NDArray[Any]], name: str) -> np.dtype[Any]:
    """The type that holds several results of ``read_times`` exactly. Each is given by its least and its greatest."""
    kinds = {times.dtype.kind for times in extremes}
    dtype: np.dtype[Any]
    if "M" in kinds:
        if len(kinds) > 1:
            raise InputError(f"{name} mix dates and numbers")
        units = [times.dtype for times in extremes]
        if len({np.datetime_data(unit)[0] in ("Y", "M") for unit in units}) > 1:
            units.append(np.dtype("datetime64[D]"))  # A month starts on a day, but not always on a week.
        dtype = common_date_type(units, name)
        exact = all(np.array_equal(times.astype(dtype).astype(times.dtype), times) for times in extremes)
    else:
        integers = [time for times in extremes if times.dtype.kind != "f" for time in times.tolist()]
        if "f" in kinds:
            dtype, exact = np.dtype(np.float64), max(map(abs, integers), default=0) <= 2**53
        else:
            dtype = np.dtype(np.int64 if "i" in kinds and max(integers, default=0) < 2**63 else np.uint64)
            exact = dtype == np.int64 or min(integers, default=0) >= 0
    if not exact:
        types = _listed([times.dtype for times in extremes])
        raise InputError(f"{name} mix {types}, and no one type holds them all exactly")
    return dtype
