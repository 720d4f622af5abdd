"""The struct through which operations read a table's image."""

cimport cython

from edgepack.backend._native cimport Ascending, Group, u64

import numpy as np


cdef Ascending ascending(size_t groups, size_t differences) noexcept:
    return Ascending(<const Group*>groups, <const u64*>differences)


@cython.final
cdef class GraphView:
    """Owns nothing: a Call holds the region at `address`."""

    def __init__(self, header, size_t address):
        at = {section: address + offset for section, offset in header.offsets.items()}
        self.key_dtype = np.dtype(header.key_dtype)
        self.graph.keys.first, self.graph.keys.size = header.first_key, header.num_nodes
        if header.codecs["keys"] == "ascending":
            self.graph.keys.sorted = ascending(at["key_groups"], at["key_differences"])
        self.graph.lists.starts = ascending(at["row_groups"], at["row_differences"])
        self.graph.lists.bits = <const u64*><size_t>at["lists"]
        self.graph.lists.coding = header.coding
