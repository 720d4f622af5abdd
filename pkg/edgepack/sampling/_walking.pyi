from edgepack.memory.allocator._heap import Block
from edgepack.memory.arrays._array import Array
from edgepack.memory.arrays._call import Call
from edgepack.sampling._walk_plan import PairPlan, WalkPlan
from edgepack.table._view import GraphView

def walk(
    call: Call, table: GraphView, plan: WalkPlan, starts: object, state: int, strict: bool, owner: str
) -> tuple[Array, Array, Array]: ...
def pairs(
    call: Call,
    table: GraphView,
    plan: PairPlan,
    visited: Array,
    lengths: Array,
    sums: dict[int, Block],
    state: int,
    owner: str,
) -> tuple[Array, Array, Array | None, Array | None, Array | None]: ...
