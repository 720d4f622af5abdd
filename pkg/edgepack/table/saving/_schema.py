"""How a saved table describes itself, in version 1 of the format. docs/format.md specifies it.

Files last, and the classes of _format.py may change, so every field is spelled out. Reading refuses all that a
header alone can show to be wrong; _verify.py goes on from there.
"""

import json
import math
import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from edgepack._sizes import round_up
from edgepack.backend._encode import COLUMN_CODECS, LIST_CODECS
from edgepack.table._format import (
    Coding,
    Header,
    NodeType,
    Relation,
    RowsHeader,
    key_sections,
    row_stride,
    stream_sections,
)
from edgepack.table.saving._container import DamageError, parse_json

GRAPH, ROWS, NAME_OFFSETS, NAME_TEXT = "graph/", "rows/", "names/offsets", "names/text"

_U32, _U64, _MAX_EDGES = 2**32 - 1, 2**64 - 1, 2**56
_PADDING = 32  # Bytes after every stream of bits.
_UNNAMED_CODEC = "frame-of-reference"  # A column that names no codec has this one, and never names it.
_COLUMNS = ("weights", "zeros", "times", "order", "edge_ids")
_TIME_DTYPE = re.compile(r"u?int64|float64|datetime64(\[([1-9][0-9]{0,8})?([YMWDhms]|[munpfa]s)\])?")
_NARROW = ("uint8", "int8", "uint16", "int16", "uint32", "int32")
_NUMBERS = ("bool", *_NARROW, "uint64", "int64", "float16", "float32", "float64", "complex64", "complex128")


def describe_graph(kind: str, header: Header) -> str:
    node_types = [
        {"name": n.name, "size": n.size, "key_dtype": n.key_dtype, "first_key": n.first_key, "codec": n.codec}
        for n in header.node_types
    ]
    relations = [
        {
            "name": list(r.name),
            "direction": r.direction,
            "num_edges": r.num_edges,
            "num_inputs": r.num_inputs,
            "max_degree": r.max_degree,
            "codec": r.lists.codec,
            "coding": r.lists.parameters,
            "columns": {name: _describe_column(coding) for name, coding in r.columns.items()},
            "time_dtype": r.time_dtype,
            "reverse": r.reverse,
        }
        for r in header.relations
    ]
    return json.dumps({"kind": kind, "fingerprint": header.checksum, "node_types": node_types, "relations": relations})


def _describe_column(coding: Coding) -> Mapping[str, object]:
    return coding.parameters if coding.codec == _UNNAMED_CODEC else {"codec": coding.codec, **coding.parameters}


def describe_rows(kind: str, header: RowsHeader) -> str:
    of = {"of": "edges" if header.edges else "nodes", "number": header.number}
    row = {"shape": list(header.shape)} if header.slots is None else {"slots": list(header.slots)}
    return json.dumps({"kind": kind, **of, "dtype": header.dtype, "storage": header.storage, **row})


class _Fields:
    """A JSON object, each of whose fields must be taken once."""

    def __init__(self, fields: object, where: str) -> None:
        if not isinstance(fields, dict):
            raise DamageError(f"{where} is not a JSON object")
        self._fields, self.where = fields, where

    def __contains__(self, key: str) -> bool:
        return key in self._fields

    def take(self, key: str, valid: Any = lambda value: True) -> Any:
        if key not in self._fields:
            raise DamageError(f"{self.where} lacks {key!r}")
        if not valid(value := self._fields.pop(key)):
            raise DamageError(f"{self.where}.{key} cannot be {value!r:.80}")
        return value

    def integer(self, key: str, highest: int) -> int:
        return int(self.take(key, lambda value: _is_count(value, highest)))

    def choice(self, key: str, choices: Collection[str | None]) -> Any:
        return self.take(key, lambda value: value in tuple(choices))

    def items(self, key: str, kind: type) -> list[Any]:
        return list(self.take(key, lambda value: type(value) is list and all(type(item) is kind for item in value)))

    def children(self, key: str) -> list["_Fields"]:
        return [_Fields(item, f"{self.where}.{key}[{i}]") for i, item in enumerate(self.items(key, dict))]

    def child(self, key: str) -> "_Fields":
        return _Fields(self.take(key), f"{self.where}.{key}")

    def parameters(self, highest: Mapping[str, int]) -> dict[str, int]:
        """A codec's parameters, which must be all the fields that are left."""
        parameters = {name: self.integer(name, limit) for name, limit in highest.items()}
        self.finish()
        return parameters

    def require(self, holds: object, problem: str) -> None:
        if not holds:
            raise DamageError(f"{self.where} {problem}")

    def finish(self) -> None:
        self.require(not self._fields, f"has the unknown field {next(iter(self._fields), '')!r:.80}")


def _is_count(value: object, highest: int) -> bool:
    return type(value) is int and 0 <= value <= highest


class Description:
    """A file's metadata, checked against itself and against the ``sizes`` of the file's tensors."""

    def __init__(self, metadata: dict[str, Any], sizes: Mapping[str, int]) -> None:
        self._unclaimed = dict(sizes)
        top = _Fields(dict(metadata), "the metadata")
        graph = _Fields(parse_json(top.take("graph"), "its graph's description"), "graph")
        self.kind = self.graph_kind = str(graph.choice("kind", ("GraphTable", "TypedGraph")))
        self.graph = self._read_graph(graph)
        self.named = NAME_OFFSETS in sizes and self._check_names(graph)
        self.rows: RowsHeader | None = None  # It describes the table without a copy of the keys.
        if "rows" in top:
            rows = _Fields(parse_json(top.take("rows"), "its rows' description"), "rows")
            self.kind = rows.choice("kind", ("FeatureTable", "SlotTable"))
            self.rows = self._read_rows(rows)
        top.finish()
        if self._unclaimed:
            raise DamageError(f"it has the unknown tensor {next(iter(self._unclaimed))!r:.80}")

    def _read_graph(self, fields: _Fields) -> Header:
        node_types = tuple(_read_node_type(each) for each in fields.children("node_types"))
        numbers = {nodes.name: number for number, nodes in enumerate(node_types)}
        fields.require(0 < len(numbers) == len(node_types), "needs node types of distinct names")
        relations = tuple(_read_relation(each, numbers) for each in fields.children("relations"))
        names = [relation.name for relation in relations]
        fields.require(len(set(names)) == len(names), "has two relations of one name")
        if self.graph_kind == "GraphTable":
            fields.require((list(numbers), names) == ([""], [("", "", "")]), "is a GraphTable, which has no types")
        for number, relation in enumerate(relations):
            if relation.reverse is not None:
                other = relations[relation.reverse] if relation.reverse < len(relations) else None
                mutual = other and other.reverse == number and other.name[::2] == relation.name[::-2]
                fields.require(mutual, f"gives relation {number} a reverse that is none")
        if any(r.num_inputs and (r.time_dtype or "").startswith("datetime64") for r in relations):
            fields.require(len({r.time_dtype for r in relations} - {None}) == 1, "has dates, and times of another type")
        fingerprint = fields.integer("fingerprint", _U64)
        fields.finish()

        least = {"keys/padding": 16} if GRAPH + "keys/padding" in self._unclaimed else {}
        for number, nodes in enumerate(node_types):
            if nodes.codec == "ascending":
                least |= zip(key_sections(number), _ascending_sizes(nodes.size), strict=True)
        for number, relation in enumerate(relations):
            sizes = *_ascending_sizes(node_types[relation.rows].size), _PADDING
            for stream in "lists", *relation.columns:
                least |= zip(stream_sections(number, stream), sizes, strict=True)
        return Header(node_types, relations, self._claim(GRAPH, least or {"keys/padding": 16}), fingerprint)

    def _check_names(self, graph: _Fields) -> bool:
        nodes = self.graph.node_types[0]
        coded = self.graph_kind == "GraphTable" and (nodes.codec, nodes.first_key) == ("consecutive", 0)
        graph.require(coded, "has names, but is not a GraphTable whose keys count from 0")
        graph.require(self._unclaimed.pop(NAME_OFFSETS) == 8 * (nodes.size + 1), "has not one name for each node")
        graph.require(self._unclaimed.pop(NAME_TEXT, None) is not None, "lacks the text of its names")
        return True

    def _read_rows(self, fields: _Fields) -> RowsHeader:
        edges = fields.choice("of", ("nodes", "edges")) == "edges"
        counts = [r.num_inputs for r in self.graph.relations] if edges else [n.size for n in self.graph.node_types]
        number = fields.integer("number", len(counts) - 1)
        rows = counts[number]
        least = {"order": 4 * rows} if ROWS + "order" in self._unclaimed and not edges else {}
        shape, stride, slots = (), 0, None
        if self.kind == "FeatureTable":
            dtype, storage, shape, stride = _read_features(fields)
        else:
            dtype = fields.choice("dtype", ("int64", "uint64", "float32", "float64"))
            storage = fields.choice("storage", (dtype, *_NARROW) if "int" in dtype else (dtype,))
            slots = tuple(fields.items("slots", str))
            fields.require(0 < len(slots) == len(set(slots)), "needs slots of distinct names")
            fields.require(rows * len(slots) < _U32, "has too many lists")
            least |= zip(
                ("offsets/groups", "offsets/differences"), _ascending_sizes(rows * len(slots) + 1), strict=True
            )
        fields.finish()
        sizes = self._claim(ROWS, least | {"values": max(rows * stride, 1)})
        fields.require(next(reversed(sizes)) == "values", "must end in its values")
        return RowsHeader(edges, number, rows, None, sizes, dtype, storage, shape, stride, slots)

    def _claim(self, prefix: str, least: Mapping[str, int]) -> dict[str, int]:
        """The sizes of an image's sections, in the file's order."""
        for section, needed in least.items():
            if (size := self._unclaimed.get(prefix + section)) is None:
                raise DamageError(f"it lacks {prefix}{section}")
            if size < needed or size % 16:
                raise DamageError(f"{prefix}{section} has {size} bytes, not a multiple of 16 that is {needed} or more")
        sections = [name.removeprefix(prefix) for name in self._unclaimed if name.startswith(prefix)]
        return {section: self._unclaimed.pop(prefix + section) for section in sections if section in least}


def _ascending_sizes(count: int) -> tuple[int, int]:
    return round_up(count, 64) // 4, _PADDING


def _read_node_type(fields: _Fields) -> NodeType:
    nodes = NodeType(
        name=fields.take("name", lambda name: isinstance(name, str)),
        size=fields.integer("size", _U32),
        key_dtype=fields.choice("key_dtype", ("int64", "uint64")),
        first_key=fields.integer("first_key", _U64),
        codec=fields.choice("codec", ("consecutive", "ascending")),
    )
    fields.require(nodes.first_key + nodes.size <= 2**64, "has keys of over 64 bits")
    fields.finish()
    return nodes


def _read_list_coding(relation: _Fields) -> Coding:
    codec = relation.choice("codec", LIST_CODECS)
    return Coding(codec, relation.child("coding").parameters(LIST_CODECS[codec]))


def _read_column_coding(fields: _Fields) -> Coding:
    codec = fields.choice("codec", COLUMN_CODECS.keys() - {_UNNAMED_CODEC}) if "codec" in fields else _UNNAMED_CODEC
    return Coding(codec, fields.parameters(COLUMN_CODECS[codec]))


def _read_relation(fields: _Fields, numbers: Mapping[str, int]) -> Relation:
    name = fields.items("name", str)
    fields.require(len(name) == 3 and name[0] in numbers and name[2] in numbers, "does not join two node types")
    direction = fields.choice("direction", ("out", "in", "both") if name[0] == name[2] else ("out", "in"))
    rows, targets = name[::-2] if direction == "in" else name[::2]

    codings = fields.child("columns")
    columns = {column: _read_column_coding(codings.child(column)) for column in _COLUMNS if column in codings}
    codings.finish()
    timed = "times" in columns
    fields.require(timed == ("order" in columns), "has only one of times and order")
    fields.require("weights" in columns or "zeros" not in columns, "has zeros but no weights")

    def is_time_dtype(value: object) -> object:
        return isinstance(value, str) and _TIME_DTYPE.fullmatch(value) if timed else value is None

    relation = Relation(
        name=(name[0], name[1], name[2]),
        direction=direction,
        rows=numbers[rows],
        targets=numbers[targets],
        num_edges=fields.integer("num_edges", _MAX_EDGES),
        num_inputs=fields.integer("num_inputs", _MAX_EDGES),
        max_degree=fields.integer("max_degree", _U32),
        lists=_read_list_coding(fields),
        columns=columns,
        time_dtype=fields.take("time_dtype", is_time_dtype),
        reverse=fields.take("reverse", lambda value: value is None or _is_count(value, _U32)),
    )
    fields.finish()
    return relation


def _read_features(fields: _Fields) -> tuple[str, str | None, tuple[Any, ...], int]:
    storage = fields.choice("storage", (None, "float16", "bfloat16", "int8"))
    dtype = fields.choice("dtype", _NUMBERS if storage is None else ("float32",))
    shape, itemsize = tuple(fields.items("shape", int)), np.dtype(dtype).itemsize
    fields.require(len(shape) < 64 and all(size >= 0 for size in shape), "has an impossible shape")
    fields.require(math.prod(max(size, 1) for size in shape) * itemsize < 2**31, "has rows of 2 GiB or more")
    return dtype, storage, shape, row_stride(math.prod(shape), itemsize, storage)
