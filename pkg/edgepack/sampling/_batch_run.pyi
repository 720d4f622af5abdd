from typing import final

from edgepack.memory._call import Call
from edgepack.memory._heap import Block
from edgepack.sampling._compiled import Plan
from edgepack.sampling._fields import BatchFields
from edgepack.sampling._plan import StepCounts
from edgepack.sampling._seeds import Seeds
from edgepack.table._view import GraphView

@final
class BatchRun:
    def __init__(self, call: Call, table: GraphView, seeds: Seeds, kept: list[Block], owner: str) -> None: ...
    def close(self) -> None: ...
    def check_fits(self, plan: Plan) -> None: ...
    def count(self, plan: Plan) -> list[StepCounts]: ...
    def finish(self, plan: Plan) -> BatchFields: ...
