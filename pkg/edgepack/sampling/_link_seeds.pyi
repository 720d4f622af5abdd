from typing import final

from edgepack.memory.allocator._heap import Block
from edgepack.memory.arrays._call import Call
from edgepack.sampling._fields import LinkFields
from edgepack.sampling._link_inputs import GivenLinks, LinkShape
from edgepack.sampling._plan import SeedCounts
from edgepack.sampling._recipe import Options
from edgepack.sampling._seeds import Seeds
from edgepack.table._view import GraphView

@final
class LinkSeeds(Seeds):
    shape: LinkShape
    def __init__(
        self,
        call: Call,
        table: GraphView,
        options: Options,
        random: object,
        strict: bool,
        given: GivenLinks,
        sums: dict[int, Block],
    ) -> None: ...
    def pad_to(self, links: int) -> None: ...

def link_fields(out: Block, shape: LinkShape, index_bytes: int) -> LinkFields: ...
def link_bytes(counts: SeedCounts, index_bytes: int) -> int: ...
