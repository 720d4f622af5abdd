"""The structs through which operations read a graph's image."""

cimport cython
from libc.string cimport memset

from edgepack.backend._coding cimport assign, native_coding
from edgepack.backend._native cimport (
    Anchor, Ascending, Column, EdgeIds, EdgeTimes, Group, Lists, Packed, Stream, TimeSource, u32, u64
)

import numpy as np

from edgepack.table._format import key_sections, node_time_sections, relation_sections, weight_values_section

cdef dict ANCHORS = {"row": <u32>Anchor.kRow, "neighbor": <u32>Anchor.kNeighbor, "either": <u32>Anchor.kEither}
cdef dict TIME_SOURCES = {
    "column": <u32>TimeSource.kColumn, "input": <u32>TimeSource.kInput, "neighbor": <u32>TimeSource.kNeighbor
}


cdef void* pointer(dict at, str section) except? NULL:
    """It is null for a section that the image lacks."""
    return <void*><size_t>at.get(section, 0)


cdef Packed packed(dict at, list sections) except *:
    return Packed(<const Group*>pointer(at, sections[0]), <const u64*>pointer(at, sections[1]))


cdef Ascending ascending(dict at, list sections) except *:
    return Ascending(<const Group*>pointer(at, sections[0]), <const u64*>pointer(at, sections[1]))


cdef int point_stream(Stream* stream, dict at, list sections) except -1:
    stream.starts, stream.bits = ascending(at, sections), <const u64*>pointer(at, sections[2])
    return 0


cdef int point_column(Column* column, dict at, int number, relation, str name) except -1:
    if name in relation.columns:
        point_stream(<Stream*>column, at, relation_sections(number, name))
        assign(column.codec, native_coding(relation.columns[name]))
    return 0


cdef int point_lists(Lists* lists, dict at, int number, relation, header) except -1:
    point_stream(<Stream*>lists, at, relation_sections(number, "lists"))
    assign(lists.codec, native_coding(relation.lists))
    first, end = relation.loaded or (0, relation.sequence_sizes(header.node_types)["lists"])
    lists.rows.first, lists.rows.count = first, end - first
    if relation.sparse:
        sections = relation_sections(number, "rows")
        lists.rows.buckets, lists.rows.lows = ascending(at, sections), <const u64*>pointer(at, sections[2])
        lists.rows.low_width = relation.sparse.low_width
    return 0


cdef int point_times(EdgeTimes* times, dict at, int number, relation, header) except -1:
    times.source, times.in_order = <TimeSource><u32>TIME_SOURCES[relation.times.source], relation.times.in_order
    point_column(&times.column, at, number, relation, "input_times" if relation.times.source == "input" else "times")
    if relation.times.source == "neighbor":
        given = header.node_types[relation.targets].times
        times.of_neighbors.stored = packed(at, node_time_sections(relation.targets))
        times.of_neighbors.floor, times.of_neighbors.step, times.of_neighbors.gaps = given.floor, given.step, given.gaps
    return 0


cdef int point_ids(EdgeIds* ids, dict at, int number, relation) except -1:
    point_column(&ids.column, at, number, relation, "edge_ids")
    ids.largest, ids.by_rank = max(relation.num_inputs - 1, 0), relation.edge_ids.by_rank
    if relation.edge_ids.anchor:
        ids.anchor = <Anchor><u32>ANCHORS[relation.edge_ids.anchor]
        ids.anchors = packed(at, relation_sections(number, "anchors"))
    return 0


cdef WeightValues weight_values(dict at, int number, relation) except *:
    cdef WeightValues values
    memset(&values, 0, sizeof(values))
    if relation.weights:
        values.scales, values.distinct = packed(at, relation_sections(number, "scales")), relation.weights.distinct
        values.table = <const double*>pointer(at, weight_values_section(number))
        point_column(&values.codes, at, number, relation, "weight_codes")
    return values


@cython.final
cdef class GraphView:
    """It does not keep the image at `address` alive. Each Call that launches a kernel on it does that."""

    def __init__(self, header, size_t address):
        cdef Keys keys
        cdef Graph graph
        # Offsets in an image count from the start of a whole section, also where only a part of it is in memory.
        at = {name: (address + offset - header.skipped.get(name, 0)) % 2**64 for name, offset in header.offsets.items()}
        self.header = header
        self.key_dtypes = [np.dtype(node_type.key_dtype) for node_type in header.node_types]
        for number, node_type in enumerate(header.node_types):
            keys.first, keys.size = node_type.first_key, node_type.size
            keys.sorted = ascending(at, key_sections(number))
            self.keys.push_back(keys)
        for number, relation in enumerate(header.relations):
            memset(&graph, 0, sizeof(graph))
            graph.keys, graph.targets = self.keys[relation.rows], self.keys[relation.targets]
            point_lists(&graph.lists, at, number, relation, header)
            point_column(&graph.weights, at, number, relation, "weights")
            point_column(&graph.zeros, at, number, relation, "zeros")
            if relation.times:
                point_stream(<Stream*>&graph.order, at, relation_sections(number, "order"))
                assign(graph.order.codec, native_coding(relation.columns["order"]))
                point_times(&graph.times, at, number, relation, header)
            if relation.edge_ids:
                point_ids(&graph.ids, at, number, relation)
            self.relations.push_back(graph)
            self.weight_values.push_back(weight_values(at, number, relation))
