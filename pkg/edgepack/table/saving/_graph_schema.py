"""How a saved graph describes its node types and relations. docs/format.md specifies it.

Files last, and the classes of _format.py may change, so every field is spelled out. A graph of version 1 is read as one
of version 2 that happens to use only the plainest layouts, so the same kernels and checks serve both.
"""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from edgepack.backend._encode import COLUMN_CODECS, LIST_CODECS, ORDER_CODECS
from edgepack.table._format import (
    COLUMN_PARTS,
    FEWEST_WEIGHT_BITS,
    MAX_INPUT_TIMES,
    MAX_WEIGHT_VALUES,
    USUAL_WEIGHT_BITS,
    Coding,
    IdLayout,
    NodeTimes,
    NodeType,
    Relation,
    SparseRows,
    TimeLayout,
    WeightLayout,
)
from edgepack.table.saving._fields import U32, U64, Fields

_MAX_EDGES = 2**56
_TIME_DTYPE = re.compile(r"u?int64|float64|datetime64(\[([1-9][0-9]{0,8})?([YMWDhms]|[munpfa]s)\])?")


class _Layouts(NamedTuple):
    sparse: SparseRows | None
    columns: dict[str, Coding]
    weights: WeightLayout | None
    times: TimeLayout | None
    edge_ids: IdLayout | None


def describe_node_type(nodes: NodeType, names: int | None) -> dict[str, Any]:
    """``names`` is the fingerprint of its names."""
    times = nodes.times
    return {
        "name": nodes.name,
        "size": nodes.size,
        "key_dtype": nodes.key_dtype,
        "first_key": nodes.first_key,
        "codec": nodes.codec,
        "names": names,
        "times": times and {"dtype": times.dtype, "floor": times.floor, "step": times.step, "gaps": times.gaps},
    }


def describe_relation(relation: Relation) -> dict[str, Any]:
    sparse, weights, times, ids = relation.sparse, relation.weights, relation.times, relation.edge_ids
    return {
        "name": list(relation.name),
        "direction": relation.direction,
        "num_edges": relation.num_edges,
        "num_inputs": relation.num_inputs,
        "max_degree": relation.max_degree,
        "sparse": sparse and {"filled": sparse.filled, "low_width": sparse.low_width},
        "codec": relation.lists.codec,
        "coding": relation.lists.parameters,
        "columns": {name: {"codec": codec, **parameters} for name, (codec, parameters) in relation.columns.items()},
        "weights": weights and {"scaled": weights.scaled, "distinct": weights.distinct},
        "times": times and {"source": times.source, "in_order": times.in_order},
        "edge_ids": ids and {"by_rank": ids.by_rank, "anchor": ids.anchor},
        "time_dtype": relation.time_dtype,
        "reverse": relation.reverse,
        "dedupe": relation.dedupe,
        "weight_bits": relation.weight_bits,
    }


def read_node_type(fields: Fields, version: int) -> tuple[NodeType, int | None]:
    """Also returns the fingerprint of its names, which version 1 does not have."""

    def read_times(times: Fields) -> NodeTimes:
        dtype = times.take("dtype", _is_time_dtype)
        return NodeTimes(dtype, times.integer("floor", U64), times.integer("step", U64, 1), times.flag("gaps"))

    nodes = NodeType(
        name=fields.take("name", lambda name: isinstance(name, str)),
        size=fields.integer("size", U32),
        key_dtype=fields.choice("key_dtype", ("int64", "uint64")),
        first_key=fields.integer("first_key", U64),
        codec=fields.choice("codec", ("consecutive", "ascending")),
        times=None if version == 1 else fields.optional("times", read_times),
    )
    names = None if version == 1 else fields.optional_integer("names", U64)
    fields.require(nodes.first_key + nodes.size <= 2**64, "has keys of over 64 bits")
    fields.finish()
    return nodes, names


def read_relation(
    fields: Fields, version: int, node_types: tuple[NodeType, ...], numbers: Mapping[str, int]
) -> Relation:
    name = fields.items("name", str)
    fields.require(len(name) == 3 and name[0] in numbers and name[2] in numbers, "does not join two node types")
    direction = fields.choice("direction", ("out", "in", "both") if name[0] == name[2] else ("out", "in"))
    rows, targets = name[::-2] if direction == "in" else name[::2]
    layouts = _read_version_1_layouts(fields) if version == 1 else _read_layouts(fields)
    codec = fields.choice("codec", LIST_CODECS)
    relation = Relation(
        name=(name[0], name[1], name[2]),
        direction=direction,
        rows=numbers[rows],
        targets=numbers[targets],
        num_edges=fields.integer("num_edges", _MAX_EDGES),
        num_inputs=fields.integer("num_inputs", _MAX_EDGES),
        max_degree=fields.integer("max_degree", U32),
        lists=Coding(codec, fields.child("coding").parameters(LIST_CODECS[codec])),
        time_dtype=fields.take("time_dtype", _is_time_dtype if layouts.times else lambda value: value is None),
        reverse=fields.optional_integer("reverse", U32),
        dedupe=None if version == 1 else fields.take("dedupe", lambda value: isinstance(value, bool | None)),
        weight_bits=None if version == 1 else fields.take("weight_bits", _is_weight_bits),
        **layouts._asdict(),
    )
    fields.finish()
    _check_layouts(fields, relation, node_types)
    return relation


def _is_time_dtype(value: object) -> object:
    return isinstance(value, str) and _TIME_DTYPE.fullmatch(value)


def _is_weight_bits(value: object) -> bool:
    return value is None or (type(value) is int and FEWEST_WEIGHT_BITS <= value <= USUAL_WEIGHT_BITS)


def _read_layouts(fields: Fields) -> _Layouts:
    codings, columns = fields.child("columns"), {}
    for name in filter(codings.__contains__, COLUMN_PARTS):
        column, codecs = codings.child(name), ORDER_CODECS if name == "order" else COLUMN_CODECS
        columns[name] = Coding(codec := column.choice("codec", codecs), column.parameters(codecs[codec]))
    codings.finish()
    sources, anchors = ("column", "input", "neighbor"), (None, "row", "neighbor", "either")
    return _Layouts(
        fields.optional("sparse", lambda of: SparseRows(of.integer("filled", U32), of.integer("low_width", 32, 1))),
        columns,
        fields.optional(
            "weights", lambda of: WeightLayout(of.flag("scaled"), of.integer("distinct", MAX_WEIGHT_VALUES))
        ),
        fields.optional("times", lambda of: TimeLayout(of.choice("source", sources), of.flag("in_order"))),
        fields.optional("edge_ids", lambda of: IdLayout(of.flag("by_rank"), of.choice("anchor", anchors))),
    )


def _read_version_1_layouts(fields: Fields) -> _Layouts:
    """Every column was in frame-of-reference form, and every row had a width of 7 bits."""
    codings, columns = fields.child("columns"), {}
    allowed = {"floor": range(2**64), "step": range(1, 2**64), "base_width": range(65)}
    for name in filter(codings.__contains__, ("weights", "zeros", "times", "order", "edge_ids")):
        parameters = codings.child(name).parameters(allowed)
        columns[name] = Coding("frame-of-reference", parameters | {"least_width": 0, "width_bits": 7})
        if name == "order":  # Each row starts at 0 and has all its places, so its width follows from its degree.
            fields.require(
                parameters == {"floor": 0, "step": 1, "base_width": 0}, "has an order that is no permutation"
            )
            columns[name] = Coding("permutation", {"header_width": 7, "hints": 0})
    codings.finish()
    weights = WeightLayout(scaled=False, distinct=0) if "weights" in columns else None
    times = TimeLayout("column", in_order=False) if "times" in columns else None
    return _Layouts(None, columns, weights, times, IdLayout(False, None) if "edge_ids" in columns else None)


def _check_layouts(fields: Fields, relation: Relation, node_types: tuple[NodeType, ...]) -> None:
    columns, weights, times, ids = relation.columns, relation.weights, relation.times, relation.edge_ids
    source = times and times.source
    fields.require(bool(times) == ("order" in columns), "has only one of times and order")
    fields.require(weights or "zeros" not in columns, "has zeros but no weights")
    needed = {
        "weights": weights,
        "times": source == "column",
        "input_times": source == "input",
        "edge_ids": ids and ids.anchor != "row",
    }
    for name, wanted in needed.items():
        fields.require(
            bool(wanted) == (name in columns), f"{'lacks' if wanted else 'has no use for'} the column {name}"
        )
    fields.require("weight_codes" not in columns or (weights and weights.distinct), "has codes of no weights")
    if relation.sparse:
        fields.require(relation.sparse.filled <= node_types[relation.rows].size, "has more rows than nodes")
    if ids:
        fields.require(relation.num_inputs or not relation.num_edges, "has edge ids, but no inputs")
        fields.require(
            not ids.by_rank or (times and columns["order"].parameters["hints"]), "has ids by rank, but no hints"
        )
        fields.require(ids.anchor != "either" or relation.rows == relation.targets, "has anchors of two node types")
    if source == "input":
        fields.require(ids == (True, None), "has times by edge id, but no plain ids by rank")
        fields.require(relation.num_inputs <= MAX_INPUT_TIMES, "has too many times by edge id")
    if source == "neighbor":
        theirs = node_types[relation.targets].times
        fields.require(theirs and theirs.dtype == relation.time_dtype, "has times that its neighbours do not have")
