"""The types of an updated table's times, and which of its edges have expired."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgepack._errors import InputError
from edgepack.table._edges import Ids
from edgepack.table._schema import Schema
from edgepack.table._time_types import common_date_type, common_time_type, extremes_of
from edgepack.table.updating._changes import Changes

TimeType = np.dtype[Any] | None


def time_types(schema: Schema, changes: Changes) -> tuple[list[TimeType], list[TimeType]]:
    """For each node type and each relation that will have times: the stored type, widened if new times need that."""
    of_nodes = [
        _widened(nodes.times and nodes.times.dtype, True, change.times and change.times.times)
        for nodes, change in zip(schema.node_types, changes.nodes, strict=True)
    ]
    of_edges = [
        _widened(each.time_dtype if each.has_own_times else None, each.num_inputs > 0, change.added.times)
        for each, change in zip(schema.relations, changes.edges, strict=True)
    ]
    found = of_nodes + of_edges
    # One seed time is compared with them all, so dates must share their unit.
    in_use = {dtype for dtype, has_times in found if dtype is not None and has_times}
    dates = {dtype for dtype in in_use if dtype.kind == "M"}
    if dates and dates != in_use:
        raise InputError("the stored and the added times mix dates and numbers")
    unit = common_date_type(dates, "the stored and the added times") if dates else None
    types = [dtype if unit is None or dtype is None else unit for dtype, _ in found]
    return types[: len(of_nodes)], types[len(of_nodes) :]


def _widened(stored: str | None, has_stored: bool, added: Ids | None) -> tuple[TimeType, bool]:
    """Also returns whether any time is of that type."""
    if stored is None:
        return (None, False) if added is None else (added.dtype, len(added) > 0)
    if added is None or not len(added):
        return np.dtype(stored), has_stored
    if not has_stored:
        return added.dtype, True
    if _as_type(added, np.dtype(stored)) is not None:
        return np.dtype(stored), True
    # Whether the stored times fit is seen as they are read.
    return common_time_type([np.zeros(1, stored), extremes_of(added)], "the stored and the added times"), True


def converted(times: Ids, dtype: TimeType) -> Ids:
    assert dtype is not None
    if (found := _as_type(times, dtype)) is None:
        raise InputError(
            f"the stored and the added times mix {times.dtype} and {dtype}, and no one type holds them all"
        )
    return found


def _as_type(times: Ids, dtype: np.dtype[Any]) -> Ids | None:
    """Returns None unless every time stays exactly what it is."""
    if times.dtype == dtype or not len(times):
        return times.astype(dtype, copy=False)
    if (times.dtype.kind == "M") != (dtype.kind == "M"):
        return None
    with np.errstate(invalid="ignore"):
        found = times.astype(dtype)
        comes_back = np.array_equal(found.astype(times.dtype), times)
    # A number that wraps around also comes back, so Python compares the extremes.
    exact = dtype.kind == "M" or extremes_of(found).tolist() == extremes_of(times).tolist()
    return found if comes_back and exact else None


def check_limit(before: Ids, dtype: np.dtype[Any]) -> None:
    if (before.dtype.kind == "M") != (dtype.kind == "M"):
        given, stored = ("a date", "numbers") if before.dtype.kind == "M" else ("a number", "dates")
        raise InputError(f"before is {given}, but the table's times are {stored}")


def are_before(times: Ids, before: Ids) -> NDArray[np.bool_]:
    """NumPy would compare an integer with a float as two floats, and dates in a unit that may overflow."""
    exact: Any = before[0] if times.dtype.kind == "M" else before[0].item()
    if times.dtype.kind == "f":
        nearest: Any = float(exact)
    elif times.dtype.kind == "M":
        if np.can_cast(before.dtype, times.dtype) and _as_type(before, times.dtype) is None:
            return np.full(len(times), exact > np.datetime64("1970"))
        nearest = exact.astype(times.dtype)
    elif np.iinfo(times.dtype).min <= exact <= np.iinfo(times.dtype).max:
        nearest = math.floor(exact)
    else:
        return np.full(len(times), exact > 0)
    compare = np.less_equal if nearest < exact else np.less
    found: NDArray[np.bool_] = compare(times, np.array([nearest], times.dtype))
    return found
