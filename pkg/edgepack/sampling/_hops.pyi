from typing import Any

from edgepack.memory.allocator._heap import Block
from edgepack.memory.arrays._array import Array
from edgepack.memory.arrays._call import Call
from edgepack.sampling._batch import Fields
from edgepack.sampling._seeds import Seeds
from edgepack.sampling._workspace import Plan
from edgepack.table._view import GraphView

def sample(
    call: Call, table: GraphView, plan: Plan, seeds: Seeds, kept: list[Block], owner: str
) -> tuple[Fields, Fields, tuple[Any, ...]]: ...
def fixed_fields(table: GraphView, plan: Plan, block: Block) -> tuple[Fields, Fields, Array]: ...
def sample_into(call: Call, table: GraphView, plan: Plan, seeds: Seeds, block: Block) -> None: ...
def fixed_faults(
    plan: Plan, block: Block, stream: object
) -> tuple[tuple[int, int] | None, tuple[int, int] | None, int | None]: ...
