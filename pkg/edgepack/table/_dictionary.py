"""Ids that are text. Each gets a provisional code as it arrives, and at the end its rank among all the names."""

from collections.abc import Sized
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgepack._arrow import import_arrow
from edgepack._errors import InputError
from edgepack.backend._encode import Interner
from edgepack.memory.arrays._inputs import host_ids
from edgepack.table._edges import MAX_NODES, Ids, Indices
from edgepack.table._names import Names, as_names

Text = Any  # Arrow's large strings, none of which is null or empty.


def read_ids(values: Any, name: str, stream: object) -> Ids | Text:
    """A caller's keys, or names."""
    if isinstance(values, str):
        raise InputError(f"{name} must be a list of keys or names, not the single string {values!r}")
    if hasattr(values, "to_pylist") and len(values) == 0:  # Its type says nothing of the ids that come later.
        return np.empty(0, np.int64)
    if not holds_text(values):
        return host_ids(values, name, stream)
    pa = import_arrow()
    is_arrow = hasattr(values, "__arrow_c_array__") or hasattr(values, "__arrow_c_stream__")
    if is_arrow and str(getattr(values, "dtype", "")) not in ("object", "category"):  # Those may mix types.
        text = pa.chunked_array(values).cast(pa.large_string()).combine_chunks()
    else:
        text = pa.array(as_names(values, name), pa.large_string())
    if (at := pa.compute.index(pa.compute.binary_length(text).fill_null(0), 0).as_py()) >= 0:
        raise InputError(f"{name}[{at}] is {text[at].as_py()!r}, which is not a name")
    return text


def holds_text(values: Any) -> bool:
    """The first item decides."""
    is_tensor = hasattr(values, "__dlpack__") and not (isinstance(values, np.ndarray) or hasattr(values, "to_pylist"))
    if is_tensor or isinstance(values, str) or not (isinstance(values, Sized) and np.iterable(values)):
        return False
    first: Any = next(iter(values), None)
    return isinstance(first.as_py() if hasattr(first, "as_py") else first, str)


def is_text(ids: Ids | Text) -> bool:
    """Which of the two ``read_ids`` returned."""
    return not isinstance(ids, np.ndarray)


def as_text(ids: Ids | Text) -> Text:
    """An integer stands for its decimal digits."""
    pa = import_arrow()
    return ids if is_text(ids) else pa.array(ids).cast(pa.large_string())


class Dictionary:
    """Arrow keeps no hash table between calls, and looks names up one at a time, so the table is our own."""

    def __init__(self) -> None:
        self._interner = Interner()

    def encode(self, ids: Ids | Text) -> Indices:
        if (codes := self._interner.encode(*_buffers(as_text(ids)))) is None:
            raise InputError(f"the edges have too many different names; a table holds at most {MAX_NODES}")
        return codes

    def finish(self) -> tuple[Names, Indices]:
        """Returns the names in byte order, and each provisional code's rank."""
        pa, (offsets, text) = import_arrow(), self._interner.finish()
        known = pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(text))
        try:
            known.validate(full=True)  # A column that Arrow has read from Parquet may hold any bytes.
        except pa.ArrowInvalid:
            raise InputError("one of the names is not UTF-8 text") from None
        order = pa.compute.sort_indices(known)
        ranks = np.empty(len(order), np.uint32)
        ranks[order.to_numpy()] = np.arange(len(order), dtype=np.uint32)
        offsets, text = _buffers(known.take(order))
        return Names(offsets, text[: offsets[-1]]), ranks


def _buffers(names: Text) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
    """The offsets and the text."""
    array = names.combine_chunks() if isinstance(names, import_arrow().ChunkedArray) else names
    _, offsets, text = array.buffers()
    return np.frombuffer(offsets, np.int64, len(array) + 1, 8 * array.offset), np.frombuffer(text, np.uint8)
