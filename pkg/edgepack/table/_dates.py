"""Dates from pandas, Arrow and Python's datetime, as NumPy's, in UTC."""

import datetime
from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgepack._arrow import import_arrow
from edgepack._errors import InputError
from edgepack.memory.arrays._array import Array
from edgepack.table._time_types import common_time_type

_DATE_TYPES = datetime.date, np.datetime64  # A datetime is a date, and so are pandas' Timestamp and NaT.


def as_datetime64(values: Any, name: str) -> Any:
    """A vector of dates as datetime64. Anything else is returned as it is."""
    dtype = getattr(values, "dtype", None)
    if isinstance(values, Array):
        return values.numpy() if values.dtype.kind == "M" else values  # DLPack would give bare integers.
    if getattr(dtype, "name", None) == "category":
        values = np.asarray(values)
    elif not isinstance(dtype, np.dtype) and getattr(dtype, "kind", None) == "M":
        values = import_arrow().array(values)  # pandas would give NumPy an object for each date with a time zone.
    if hasattr(values, "to_pylist") and str(getattr(values, "type", "")).startswith(("timestamp", "date")):
        return np.asarray(values)  # Arrow stores UTC.
    if _starts_with_a_date(values):
        items = list(values)
        if len({getattr(item, "dtype", None) for item in items}) == 1 and isinstance(items[0], np.datetime64):
            return np.array(items)  # They are all of one unit already.
        return _from_objects(items, name)
    return values


def _starts_with_a_date(values: Any) -> bool:
    of_objects = getattr(values, "dtype", None) == np.object_ and np.ndim(values) == 1
    return (of_objects or isinstance(values, list | tuple)) and isinstance(next(iter(values), None), _DATE_TYPES)


def _from_objects(items: list[Any], name: str) -> NDArray[np.datetime64]:
    dates, by_unit = [], defaultdict[np.dtype[Any], list[np.datetime64]](list)
    first_with_zone: dict[bool, int] = {}
    for at, item in enumerate(items):
        if not isinstance(item, _DATE_TYPES):
            raise InputError(f"{name}[{at}] is {item!r}, but {name}[0] is a date")
        dates.append(date := _in_utc(item))
        if not np.isnat(date):
            by_unit[date.dtype].append(date)
            first_with_zone.setdefault(getattr(item, "tzinfo", None) is not None, at)
    if len(first_with_zone) > 1:
        zoned, naive = first_with_zone[True], first_with_zone[False]
        raise InputError(f"{name}[{zoned}] has a time zone and {name}[{naive}] has none; give one to all or to none")
    extremes = [np.array([min(each), max(each)]) for each in by_unit.values()]
    return np.array(dates, common_time_type(extremes, name) if extremes else "datetime64[s]")


def _in_utc(item: Any) -> np.datetime64:
    date: np.datetime64
    if hasattr(item, "to_datetime64"):  # A Timestamp of pandas, whose nanoseconds NumPy would drop.
        date = item.to_datetime64()
    elif getattr(item, "tzinfo", None) is not None:
        date = np.datetime64(item.replace(tzinfo=None)) - np.timedelta64(item.utcoffset())
    else:
        date = np.datetime64(item)
    return date
