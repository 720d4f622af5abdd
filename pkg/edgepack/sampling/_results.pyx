"""Arrays over the result that cuda/sampling/emit.h has written."""

from edgepack.memory.arrays._array cimport view
from edgepack.sampling._native cimport PartLayout, part_count, part_layout, part_shape

import numpy as np

from edgepack.sampling._fields import EdgeFields, NodeFields

cdef object INT32 = np.dtype(np.int32)
cdef object INT64 = np.dtype(np.int64)
cdef object FLOAT64 = np.dtype(np.float64)


cdef object index_dtype(size_t index_bytes):
    return INT64 if index_bytes == 8 else INT32


cdef object node_fields(Block out, size_t offset, PartShape shape, object key_dtype, object per_hop):
    cdef PartLayout at = part_layout(shape)
    dtype, length = index_dtype(shape.index_bytes), (shape.nodes,)
    trees = view(out, offset + at.trees, length, dtype) if shape.has_trees else None
    keys, indices = view(out, offset, length, key_dtype), view(out, offset + at.indices, length, dtype)
    return tuple.__new__(NodeFields, (keys, indices, trees, per_hop))  # This skips a call into Python.


cdef object edge_fields(Block out, size_t offset, PartShape shape, object relation, object per_hop):
    cdef PartLayout at = part_layout(shape)
    cdef size_t start = offset + at.edge_index
    dtype, length = index_dtype(shape.index_bytes), (shape.edges,)
    edge_index, neighbor = view(out, start, (2, shape.edges), dtype), view(out, start, length, dtype)
    center = view(out, start + shape.edges * shape.index_bytes, length, dtype)
    ids = view(out, offset + at.ids, length, INT64) if shape.has_ids else None
    times = view(out, offset + at.times, length, np.dtype(relation.time_dtype)) if shape.has_times else None
    weights = view(out, offset + at.weights, length, FLOAT64) if shape.has_weights else None
    return tuple.__new__(EdgeFields, (edge_index, neighbor, center, ids, times, weights, per_hop))


cdef size_t add_fields(
    object fields, GraphView table, const Recipe& recipe, Block out, size_t offset, const vector[u64]& nodes,
    const vector[u64]& edges, list nodes_per_hop, list edges_per_hop,
) except? 0:
    """Add to `fields` those of a result of these sizes, which starts at `offset`. Returns the offset of its end."""
    cdef PartShape shape
    cdef size_t part
    cdef list of_nodes = fields.nodes, of_edges = fields.edges
    for part in range(part_count(recipe)):
        shape = part_shape(recipe, nodes, edges, part)
        if part < nodes.size():
            of_nodes.append(node_fields(out, offset, shape, table.key_dtypes[part], nodes_per_hop[part]))
        if part < edges.size():
            of_edges.append(edge_fields(out, offset, shape, table.header.relations[part], edges_per_hop[part]))
        offset += part_layout(shape).end
    return offset
