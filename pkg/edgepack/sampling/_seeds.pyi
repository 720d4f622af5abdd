from collections.abc import Sequence
from typing import final

from edgepack.memory.arrays._call import Call
from edgepack.sampling._options import SeedsOfType
from edgepack.sampling._plan import SeedCounts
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

def mix(state: int, counter: int) -> int: ...
