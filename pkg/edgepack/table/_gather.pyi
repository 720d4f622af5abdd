from typing import Any, final

import numpy as np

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
