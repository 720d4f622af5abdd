from collections.abc import Sequence
from typing import final

from edgepack.memory.allocator._heap import Block
from edgepack.memory.arrays._call import Call
from edgepack.sampling._negatives import Negatives
from edgepack.sampling._options import SeedsOfType
from edgepack.sampling._plan import SeedCounts
from edgepack.sampling._recipe import Options
from edgepack.table._view import GraphView

class Seeds:
    counts: SeedCounts
    result_bytes: int
    def __init__(self, call: Call, random: object, strict: bool) -> None: ...

@final
class NodeSeeds(Seeds):
    def __init__(
        self,
        call: Call,
        table: GraphView,
        random: object,
        strict: bool,
        given: Sequence[SeedsOfType],
    ) -> None: ...

@final
class LinkSeeds(Seeds):
    def __init__(
        self,
        call: Call,
        table: GraphView,
        options: Options,
        random: object,
        strict: bool,
        relation: int,
        src: object,
        dst: object,
        times: object,
        negatives: Negatives | None,
        sums: dict[int, Block],
        excludes: bool,
    ) -> None: ...

def link_seed_counts(
    types: int, source: int, destination: int, links: int, negatives: Negatives | None
) -> SeedCounts: ...
def link_bytes(counts: SeedCounts, index_bytes: int) -> int: ...
def mix(state: int, counter: int) -> int: ...
