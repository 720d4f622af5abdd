"""A FeatureTable's gather, over rows that stay in their owner's host memory."""

import numpy as np
from numpy.typing import NDArray

from edgepack.memory._reservation import Reservation, pool_on
from edgepack.memory.arrays._array import Array
from edgepack.memory.arrays._call import Call
from edgepack.table import _gather
from edgepack.table._format import RowsHeader


def gather_borrowed(rows: NDArray[np.uint8], ids: object, memory: Reservation, owner: str) -> Array:
    """``rows[ids]`` of a C-contiguous matrix, in a reservation on the CPU. An id that is out of range is an error."""
    (count, width), pool = rows.shape, pool_on(memory, "cpu")
    header = RowsHeader(True, 0, count, None, {"values": rows.nbytes}, "uint8", None, (width,), width)
    with Call(pool, [], owner, None) as call:
        view = _gather.RowsView(header, {"values": rows.ctypes.data}, None)
        gathered: Array = _gather.features(call, view, ids, True, True, rows.dtype)
    return gathered
