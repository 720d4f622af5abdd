import numpy as np
from numpy.typing import NDArray

from edgepack.memory.arrays._array import Array
from edgepack.memory.arrays._call import Call
from edgepack.table._view import GraphView

# `dtypes` names the arrays that are wanted, as EdgeArrays in cuda/ops/edges.h does, each with its type.
# With times that are stored by edge id, it must have both those and the ids.

def degrees(call: Call, table: GraphView, relation: int, rows: range) -> Array: ...
def edges(call: Call, table: GraphView, relation: int, rows: range, dtypes: dict[str, str]) -> dict[str, Array]:
    """Each edge of the input once: a row's edges by rank, or if they are mirrored by entry."""

def stored_rows(
    call: Call, table: GraphView, relation: int, rows: range | NDArray[np.uint32], dtypes: dict[str, str]
) -> dict[str, Array]:
    """Every stored edge, by entry. It also returns "degrees", and "neighbors" as indices."""

def input_times(call: Call, table: GraphView, relation: int, start: int, stop: int) -> Array:
    """The times of these edge ids, for a relation that stores them by id."""
