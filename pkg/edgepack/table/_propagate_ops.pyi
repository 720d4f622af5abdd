from typing import Any

from edgepack.memory.allocator._heap import Block
from edgepack.memory.arrays._call import Call
from edgepack.table._matrix import Matrix
from edgepack.table._view import GraphView

WINDOW_ROWS: int
SLICE_BYTES: int

def neighbor_scales(call: Call, table: GraphView, relation: int, weighted: bool, owner: str) -> Block: ...
def read_matrix(call: Call, values: object) -> Matrix: ...
def propagate(
    call: Call,
    table: GraphView,
    relation: int,
    rows: range,
    x: Matrix,
    reduce: str,
    weighted: bool,
    scales: Block | None,
    out: object,
) -> Any: ...
