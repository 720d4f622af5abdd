from edgepack.memory._array import Array
from edgepack.memory._call import Call
from edgepack.table._view import GraphView

def degrees(call: Call, table: GraphView, node_type: int) -> Array: ...
