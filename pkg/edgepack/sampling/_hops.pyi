from edgepack.memory._array import Array
from edgepack.memory._call import Call
from edgepack.memory._heap import Block
from edgepack.sampling._plan import Recipe, Stretch
from edgepack.table._view import GraphView

def workspace_bytes(recipe: Recipe, planned: Stretch) -> int: ...
def batch_bytes(recipe: Recipe, planned: Stretch) -> int: ...
def sample(
    call: Call,
    table: GraphView,
    recipe: Recipe,
    seeds: object,
    state: int,
    strict: bool,
    kept: list[Block],
    owner: str,
) -> tuple[Array, Array, Array, Array, Array, list[int], list[int]]: ...
