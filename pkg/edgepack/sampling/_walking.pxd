from edgepack.backend._native cimport Graph, u64
from edgepack.memory.arrays._call cimport Call
from edgepack.memory.arrays._inputs cimport Vector
from edgepack.sampling._walk_ops cimport Walk
from edgepack.table._view cimport GraphView


cdef tuple prepare_walks(Call call, GraphView table, plan, Vector starts, u64 state, str owner, Walk* arguments)
cdef const Graph* staged_path(Call call, GraphView table, plan) except NULL
cdef int check_starts(Call call, const Walk* arguments, Vector starts, bint strict) except -1
