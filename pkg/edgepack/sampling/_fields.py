"""The arrays of a finished batch by number of type, and how they become the fields of a public batch."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from edgepack.memory.arrays._array import Array
from edgepack.table._schema import Schema


class NodeFields(NamedTuple):
    """A batch's fields for one node type. In fixed buffers, the counts are an array on the device."""

    nodes: Array
    indices: Array
    seed_index: Array | None
    nodes_per_hop: list[int] | Array


class EdgeFields(NamedTuple):
    """A batch's fields for one relation."""

    edge_index: Array
    neighbor: Array
    center: Array
    edge_ids: Array | None
    edge_times: Array | None
    edge_weights: Array | None
    edges_per_hop: list[int] | Array


class LinkFields(NamedTuple):
    src_index: Array
    dst_index: Array
    neg_index: Array | None


class BatchFields(NamedTuple):
    nodes: list[NodeFields]
    edges: list[EdgeFields]
    links: LinkFields | None = None


class DrawnEdges(NamedTuple):
    """A step's edges before their neighbours have positions."""

    center_positions: Array
    neighbor_indices: Array
    edge_ids: Array | None = None


class SeedFault(NamedTuple):
    number: int  # That of the input: a node type, or one of those in `_link_inputs.py`.
    place: int


class Overflow(NamedTuple):
    """The first hop that did not fit, from 0, and either the node type or the relation that was full."""

    hop: int
    node_type: int | None
    relation: int | None


class Faults(NamedTuple):
    """What the last call left in fixed buffers."""

    unknown_seed: SeedFault | None
    nan_time: SeedFault | None
    link_without_negative: int | None
    overflow: Overflow | None


FIELD_NAMES = NodeFields._fields + EdgeFields._fields
OPTIONAL_FIELDS = "seed_index", "edge_ids", "edge_times", "edge_weights"


def public_fields(fields: BatchFields, schema: Schema) -> tuple[Any, ...]:
    """The values of ``FIELD_NAMES``. Of a typed graph, each is a mapping by type."""
    if not schema.typed:
        return fields.nodes[0] + fields.edges[0]
    return (
        *_by_type(NodeFields._fields, [node_type.name for node_type in schema.node_types], fields.nodes),
        *_by_type(EdgeFields._fields, [relation.name for relation in schema.relations], fields.edges),
    )


def _by_type(names: Sequence[str], types: Sequence[object], rows: Sequence[tuple[Any, ...]]) -> list[Any]:
    """A field that a batch may lack is None if no type has it."""
    mappings: list[Any] = []
    for column, name in enumerate(names):
        present = {kind: row[column] for kind, row in zip(types, rows, strict=True) if row[column] is not None}
        mappings.append(present or None if name in OPTIONAL_FIELDS else present)
    return mappings
