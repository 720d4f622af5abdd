from collections.abc import Hashable
from typing import Any, final

import numpy as np

from edgepack.memory.allocator._heap import Block
from edgepack.memory.arrays._array import Array
from edgepack.memory.arrays._call import Call
from edgepack.table._format import RowsHeader
from edgepack.table._view import GraphView

@final
class RowsView:
    def __init__(self, header: RowsHeader, at: dict[str, int], graph: GraphView | None) -> None: ...

def features(
    call: Call, table: RowsView, keys: object, by_key: bool, strict: bool, dtype: np.dtype[Any], out: object = None
) -> Any: ...
def slots(
    call: Call, table: RowsView, keys: object, by_key: bool, strict: bool, dtype: np.dtype[Any]
) -> tuple[Array, Array]: ...
def slots_into(
    call: Call,
    table: RowsView,
    keys: object,
    by_key: bool,
    strict: bool,
    dtype: np.dtype[Any],
    out: tuple[object, object],
    *,
    kept: dict[Hashable, Block],
) -> Any: ...
