from edgepack.backend._native cimport NodeDraw
from edgepack.table._view cimport GraphView


cdef NodeDraw node_draw(GraphView table, int node_type, dict sums) except *
