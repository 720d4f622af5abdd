"""Tables that other libraries hold in memory: DataFrames of pandas, and whatever exports a stream of Arrow."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgepack._arrow import import_arrow
from edgepack._errors import InputError


def is_pandas(table: object) -> bool:
    return isinstance(table, getattr(sys.modules.get("pandas"), "DataFrame", ()))


def is_frame(table: object) -> bool:
    """A single column can export a stream too, but it has a type."""
    is_column = hasattr(type(table), "dtype") or hasattr(type(table), "type")
    return is_pandas(table) or (hasattr(table, "__arrow_c_stream__") and not is_column)


def has_own_index(frame: Any) -> bool:
    """Whether it is a DataFrame whose index does more than count its rows."""
    return is_pandas(frame) and not frame.index.equals(sys.modules["pandas"].RangeIndex(len(frame)))


def is_integer_column(values: Any) -> bool:
    """Whether it is a column of integers from pandas or Arrow, rather than a plain array."""
    is_column = hasattr(values, "iloc") or hasattr(values, "to_pylist")
    return (
        is_column and "int" in str(getattr(values, "type" if hasattr(values, "to_pylist") else "dtype", "")).lower()[:4]
    )


def feature_matrix(frame: Any, keys: object, are_names: bool) -> tuple[NDArray[Any], object]:
    """The columns side by side, in the type that holds them all; and the keys, which may be the title of another."""
    columns = columns_of(frame)
    if isinstance(keys, str):
        titles = [title for title, _ in columns]
        if titles.count(keys) != 1:
            raise InputError(f"keys must be the title of one column of values, not {keys!r}; it has {titles!r:.500}")
        keys = columns.pop(titles.index(keys))[1]
        keys = keys.cast(keys.type.value_type) if import_arrow().types.is_dictionary(keys.type) else keys
        if are_names and import_arrow().types.is_integer(keys.type):
            keys = keys.cast(import_arrow().large_string())
    if not columns:
        raise InputError("values has no column of numbers")
    numbers = [(title, _numbers(title, column)) for title, column in columns]
    matrix = np.empty((len(numbers[0][1]), len(numbers)), np.result_type(*(each.dtype for _, each in numbers)))
    for at, (title, column) in enumerate(numbers):
        matrix[:, at] = column
        with np.errstate(invalid="ignore"):
            if column.dtype.kind in "iu" and not np.array_equal(matrix[:, at].astype(column.dtype), column):
                raise InputError(f"the column {title!r} of values has integers that {matrix.dtype} would round")
    return matrix, keys


def columns_of(frame: Any, name: str = "values") -> list[tuple[str, Any]]:
    pa = import_arrow()
    try:
        if is_pandas(frame):
            return [(str(title), pa.chunked_array(pa.array(column))) for title, column in frame.items()]
        table = pa.table(frame)
    except (pa.ArrowException, OverflowError) as error:
        raise InputError(f"cannot read the columns of {name}: {error}") from error
    return list(zip(table.column_names, table.columns, strict=True))


def _numbers(title: str, column: Any) -> NDArray[Any]:
    """A missing float is NaN."""
    types, kind = import_arrow().types, column.type
    if not (types.is_integer(kind) or types.is_floating(kind) or types.is_boolean(kind)):
        advice = "leave it out, or if it says whose row each is, give its title as keys="
        raise InputError(f"the column {title!r} of values holds {kind}, and not numbers; {advice}")
    if column.null_count and not types.is_floating(kind):
        row = import_arrow().compute.index(column.is_null(), True).as_py()
        raise InputError(
            f"the column {title!r} of values has no value in row {row}; fill it, or make the column floats"
        )
    numbers: NDArray[Any] = column.to_numpy()
    return numbers
