from libcpp.vector cimport vector

from edgepack.backend._native cimport u64
from edgepack.memory.allocator._heap cimport Block
from edgepack.sampling._native cimport PartShape, Recipe
from edgepack.table._view cimport GraphView


cdef object index_dtype(size_t index_bytes)
cdef object edge_fields(Block out, size_t offset, PartShape shape, object relation, object per_hop)
cdef size_t add_fields(
    object fields, GraphView table, const Recipe& recipe, Block out, size_t offset, const vector[u64]& nodes,
    const vector[u64]& edges, list nodes_per_hop, list edges_per_hop,
) except? 0
