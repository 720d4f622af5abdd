"""How a saved table describes itself, and which tensors it must have. docs/format.md specifies it.

Reading refuses all that a header alone can show to be wrong; _verify.py goes on from there.
"""

import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from edgepack._sizes import round_up
from edgepack.table._format import (
    GROUP,
    Header,
    NodeType,
    Relation,
    RowsHeader,
    key_sections,
    node_time_sections,
    relation_sections,
    row_stride,
    weight_values_section,
)
from edgepack.table.saving._container import DamageError, parse_json
from edgepack.table.saving._fields import U32, U64, Fields
from edgepack.table.saving._graph_schema import describe_node_type, describe_relation, read_node_type, read_relation

GRAPH, ROWS, NAMES = "graph/", "rows/", "names/"

_PADDING = 32  # Bytes after every stream of bits.
_NARROW = ("uint8", "int8", "uint16", "int16", "uint32", "int32")
_NUMBERS = ("bool", *_NARROW, "uint64", "int64", "float16", "float32", "float64", "complex64", "complex128")


def name_tensors(node_type: int, version: int) -> list[str]:
    """Those of the offsets and of the text. In version 1, only a GraphTable had names."""
    return [f"{NAMES}{name}" if version == 1 else f"{NAMES}{node_type}/{name}" for name in ("offsets", "text")]


def describe_graph(kind: str, header: Header, names: Mapping[str, int]) -> str:
    """``names`` has the fingerprint of each node type's names."""
    node_types = [describe_node_type(nodes, names.get(nodes.name)) for nodes in header.node_types]
    relations = list(map(describe_relation, header.relations))
    described = {"kind": kind, "fingerprint": header.checksum, "node_types": node_types, "relations": relations}
    return json.dumps(described, separators=(",", ":"))


def describe_rows(kind: str, header: RowsHeader, has_graph: bool) -> str:
    of = {"of": "edges" if header.edges else "nodes", "number": header.number, "has_graph": has_graph}
    row = {"shape": list(header.shape)} if header.slots is None else {"slots": list(header.slots)}
    return json.dumps({"kind": kind, **of, "dtype": header.dtype, "storage": header.storage, **row})


class Description:
    """A file's metadata, checked against itself and against the ``sizes`` of the file's tensors.

    Without ``has_graph``, the graph is described so that it can be recognised, and its header has no sections.
    ``names`` has, by the number of each node type that has names, their fingerprint, or in version 1 None.
    """

    def __init__(self, version: int, metadata: dict[str, Any], sizes: Mapping[str, int]) -> None:
        self.version, self._unclaimed = version, dict(sizes)
        top = Fields(dict(metadata), "the metadata")
        graph = Fields(parse_json(top.take("graph"), "its graph's description"), "graph")
        rows = Fields(parse_json(top.take("rows"), "its rows' description"), "rows") if "rows" in top else None
        top.finish()
        self.has_graph = rows is None or version == 1 or rows.flag("has_graph")
        self.kind = self.graph_kind = str(graph.choice("kind", ("GraphTable", "TypedGraph")))
        self.names: dict[int, int | None] = {}
        self.graph = self._read_graph(graph)
        self._check_names(graph)
        self.rows: RowsHeader | None = None  # It describes the table without a copy of the keys.
        if rows is not None:
            self.kind = rows.choice("kind", ("FeatureTable", "SlotTable"))
            self.rows = self._read_rows(rows)
        if self._unclaimed:
            raise DamageError(f"it has the unknown tensor {next(iter(self._unclaimed))!r:.80}")

    def _read_graph(self, fields: Fields) -> Header:
        described = [read_node_type(each, self.version) for each in fields.children("node_types")]
        node_types = tuple(nodes for nodes, _ in described)
        self.names |= {number: names for number, (_, names) in enumerate(described) if names is not None}
        numbers = {nodes.name: number for number, nodes in enumerate(node_types)}
        fields.require(0 < len(numbers) == len(node_types), "needs node types of distinct names")
        relations = tuple(
            read_relation(each, self.version, node_types, numbers) for each in fields.children("relations")
        )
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
        fingerprint = fields.integer("fingerprint", U64)
        fields.finish()

        least = _least_sizes(node_types, relations)
        if not least or GRAPH + "keys/padding" in self._unclaimed:
            least["keys/padding"] = 16
        return Header(node_types, relations, self._claim(GRAPH, least) if self.has_graph else {}, fingerprint)

    def _check_names(self, graph: Fields) -> None:
        if self.version == 1 and name_tensors(0, 1)[0] in self._unclaimed:
            graph.require(self.graph_kind == "GraphTable", "has names, but is not a GraphTable whose keys count from 0")
            self.names[0] = None
        for number in self.names:
            nodes, (offsets, text) = self.graph.node_types[number], name_tensors(number, self.version)
            graph.require(
                (nodes.codec, nodes.first_key) == ("consecutive", 0), "has names, which need that its keys count from 0"
            )
            if self.has_graph:
                graph.require(self._unclaimed.pop(offsets, 0) == 8 * (nodes.size + 1), "has not one name for each node")
                graph.require(self._unclaimed.pop(text, None) is not None, "lacks the text of its names")

    def _read_rows(self, fields: Fields) -> RowsHeader:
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
            fields.require(rows * len(slots) < U32, "has too many lists")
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
    return 16 * round_up(count, GROUP) // GROUP, _PADDING


def _least_sizes(node_types: tuple[NodeType, ...], relations: tuple[Relation, ...]) -> dict[str, int]:
    """The bytes that each section of a graph must have for its counts."""
    least: dict[str, int] = {}
    for number, nodes in enumerate(node_types):
        if nodes.codec == "ascending":
            least |= zip(key_sections(number), _ascending_sizes(nodes.size), strict=True)
        if nodes.times:
            least |= zip(node_time_sections(number), _ascending_sizes(nodes.size), strict=True)
    for number, relation in enumerate(relations):
        for name, count in relation.sequence_sizes(node_types).items():
            # A sequence has only the first two of these sections.
            least |= zip(relation_sections(number, name), (*_ascending_sizes(count), _PADDING), strict=False)
        if relation.sparse:
            least[relation_sections(number, "rows")[2]] += -(-relation.sparse.filled * relation.sparse.low_width // 8)
        if relation.weights and relation.weights.distinct:
            least[weight_values_section(number)] = 16 * relation.weights.distinct
    return least


def _read_features(fields: Fields) -> tuple[str, str | None, tuple[Any, ...], int]:
    storage = fields.choice("storage", (None, "float16", "bfloat16", "int8"))
    dtype = fields.choice("dtype", _NUMBERS if storage is None else ("float32",))
    shape, itemsize = tuple(fields.items("shape", int)), np.dtype(dtype).itemsize
    fields.require(len(shape) < 64 and all(size >= 0 for size in shape), "has an impossible shape")
    fields.require(math.prod(max(size, 1) for size in shape) * itemsize < 2**31, "has rows of 2 GiB or more")
    return dtype, storage, shape, row_stride(math.prod(shape), itemsize, storage)
