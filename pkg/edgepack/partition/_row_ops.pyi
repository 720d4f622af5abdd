from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from edgepack.memory.allocator._heap import Block
from edgepack.memory.arrays._array import Array
from edgepack.memory.arrays._call import Call
from edgepack.partition._routed import Routed
from edgepack.table._gather import RowsView

def cache_map_bytes(rows: int) -> int: ...
def index_cache(call: Call, block: Block, rows: NDArray[np.uint32]) -> None: ...

@final
class Located:
    @property
    def requests(self) -> Array: ...
    def __init__(
        self,
        call: Call,
        table: RowsView,
        keys: object,
        by_key: bool,
        strict: bool,
        own: range,
        row_bytes: int,
        cache: Block | None,
        cached_rows: int,
    ) -> None: ...
    def gather(self, call: Call, routed: Routed, replies: Array, dtype: np.dtype[Any], out: object) -> Any: ...
