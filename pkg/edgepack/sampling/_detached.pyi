from edgepack.memory._call import Call
from edgepack.sampling._compiled import CompiledRecipe
from edgepack.sampling._fields import DrawnEdges
from edgepack.table._view import GraphView

def draw_edges(
    call: Call,
    table: GraphView,
    compiled: CompiledRecipe,
    number: int,
    random_state: int,
    indices: object,
    positions: object,
    times: object,
    owner: str,
) -> DrawnEdges: ...
