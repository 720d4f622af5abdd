from edgepack.memory.allocator._heap import Block
from edgepack.memory.arrays._array import Array
from edgepack.memory.arrays._call import Call
from edgepack.sampling._compiled import Plan
from edgepack.sampling._fields import BatchFields, Faults
from edgepack.sampling._seeds import Seeds
from edgepack.table._view import GraphView

def arrays(table: GraphView, plan: Plan, block: Block) -> tuple[BatchFields, Array]: ...
def launch(
    call: Call, table: GraphView, plan: Plan, seeds: Seeds, block: Block, of_seeds: Block | None = None
) -> None: ...
def faults(plan: Plan, block: Block, stream: object) -> Faults: ...
