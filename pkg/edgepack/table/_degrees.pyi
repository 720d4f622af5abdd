from edgepack.memory.arrays._array import Array
from edgepack.memory.arrays._call import Call
from edgepack.table._view import GraphView

def degrees(call: Call, table: GraphView, node_type: int) -> Array: ...
