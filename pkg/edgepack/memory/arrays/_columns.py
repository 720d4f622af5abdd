"""Arrow's columns as NumPy arrays. They offer DLPack too, but it fails for booleans, dictionaries and nulls."""

import sys
from typing import Any

import numpy as np

from edgepack._arrow import import_arrow


def from_arrow(values: Any) -> Any:
    """Returns a flat column of Arrow as a NumPy array, where a null number is NaN, and anything else as it is."""
    loaded = sys.modules.get("pyarrow")
    columns: Any = getattr(loaded, "Array", ()), getattr(loaded, "ChunkedArray", ())
    if not isinstance(values, columns):
        return values
    pa = import_arrow()
    if pa.types.is_dictionary(values.type):  # Converted directly, its nulls would become values of the dictionary.
        values = values.cast(values.type.value_type)
    is_flat = not (pa.types.is_nested(values.type) or isinstance(values.type, pa.BaseExtensionType))
    return np.asarray(values) if is_flat else values
