import numpy as np
from numpy.typing import NDArray

from edgepack.memory.allocator._heap import Block
from edgepack.memory.arrays._array import Array
from edgepack.memory.arrays._call import Call
from edgepack.table._view import GraphView

def degrees(table: GraphView, relation: int, call: Call, requests: Array) -> Array: ...
def holds(table: GraphView, relation: int, call: Call, requests: Array) -> Array: ...
def list_tries(
    call: Call,
    table: GraphView,
    ends: tuple[int, int],
    sums: dict[int, Block],
    state: int,
    negatives: NDArray[np.int64],
    tries: range,
) -> NDArray[np.uint32]: ...
def scan_point(state: int, negative: int, total: int) -> int: ...
