from libcpp.vector cimport vector

from edgepack.backend._native cimport Prefix, u32, u64
from edgepack.memory.allocator._heap cimport Block
from edgepack.sampling._ops cimport Cells, Edges, Form, Hop, Nodes, Time


cdef struct Step:
    Cells cells
    u32 hop, relation, rows, targets, draws, time_kind, filter
    bint replace, may_collide, plain, last
    u64 centers, edges


cdef class Plan:
    cdef readonly object recipe, stretch
    cdef readonly size_t workspace_bytes, result_bytes
    cdef vector[Step] steps  # With the following one, unless it finishes.
    cdef bint finishes, weighted, disjoint, chooses
    cdef u32 temporal, cells, tallies, spare_words
    cdef vector[u64] seeds, nodes, bidders, num_nodes, edges
    cdef vector[u32] node_cells, edge_cells
    cdef vector[Form] forms  # At the sizes that there is room for.
    cdef u64 links, k, centers, step_edges
    cdef bint emit_relabels  # The last step.
    cdef list sequences  # That have run it, and are idle.


cdef class Workspace:
    cdef Block block
    cdef Hop hop  # The ledger, and the scratch that all steps share.
    cdef vector[Nodes] nodes
    cdef vector[Edges] edges
    cdef Time* seed_times
    cdef u32* ends
    cdef u32* end_slots
    cdef u32* end_positions
    cdef Prefix[u32] end_ranks
    # From the start: what the host reads back; what moves with the batch; what starts as ones; all.
    cdef size_t ledger_bytes, lasting_bytes, cleared_bytes, nbytes


cdef Workspace lay_out(Plan plan, Block block, size_t offset=*)
