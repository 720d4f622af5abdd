from edgepack.memory._array import Array
from edgepack.memory._call import Call
from edgepack.sampling._fields import EdgeFields
from edgepack.table._view import GraphView

def edges(call: Call, table: GraphView, indices: list[Array], owner: str) -> list[EdgeFields]: ...
