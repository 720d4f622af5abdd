from edgepack.memory._array import Array
from edgepack.memory._call import Call
from edgepack.memory._heap import Block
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
