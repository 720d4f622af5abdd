"""The structs through which operations read a graph's image."""

cimport cython
from libc.string cimport memset

from edgepack.backend._coding cimport assign, native_coding
from edgepack.backend._native cimport Ascending, Column, Group, u64

import numpy as np

from edgepack.table._format import key_sections, stream_sections


cdef Ascending ascending(list addresses) except *:
    return Ascending(<const Group*><size_t>addresses[0], <const u64*><size_t>addresses[1])


cdef Column column(dict at, int number, relation, str name) except *:
    cdef Column found
    memset(&found, 0, sizeof(found))
    if name in relation.columns:
        addresses = [at[section] for section in stream_sections(number, name)]
        found.starts, found.bits = ascending(addresses), <const u64*><size_t>addresses[2]
        assign(found.codec, native_coding(relation.columns[name]))
    return found


@cython.final
cdef class GraphView:
    """It does not keep the image at `address` alive. Each Call that launches a kernel on it does that."""

    def __init__(self, header, size_t address):
        cdef Keys keys
        cdef Graph graph
        at = {section: address + offset for section, offset in header.offsets.items()}
        self.header = header
        self.key_dtypes = [np.dtype(node_type.key_dtype) for node_type in header.node_types]
        for number, node_type in enumerate(header.node_types):
            keys.first, keys.size = node_type.first_key, node_type.size
            keys.sorted = ascending([at.get(section, 0) for section in key_sections(number)])
            self.keys.push_back(keys)
        for number, relation in enumerate(header.relations):
            addresses = [at[section] for section in stream_sections(number, "lists")]
            graph.keys, graph.targets = self.keys[relation.rows], self.keys[relation.targets]
            graph.lists.starts, graph.lists.bits = ascending(addresses), <const u64*><size_t>addresses[2]
            assign(graph.lists.codec, native_coding(relation.lists))
            graph.weights, graph.zeros = column(at, number, relation, "weights"), column(at, number, relation, "zeros")
            graph.times, graph.order = column(at, number, relation, "times"), column(at, number, relation, "order")
            graph.edge_ids = column(at, number, relation, "edge_ids")
            self.relations.push_back(graph)
