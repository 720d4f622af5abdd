"""What ``edgepack info FILE`` says of a table: counts, degrees, and bytes beside those of other layouts."""

import math
from collections import Counter
from typing import Any

import numpy as np

from edgepack._sizes import format_size
from edgepack.cli._terminal import displayed
from edgepack.io._dialect import Dialect
from edgepack.io._request import Format
from edgepack.table._format import Header, Relation, RowsHeader
from edgepack.table._schema import schema_of
from edgepack.table._stored import StoredGraph, image_of, kind_of
from edgepack.table.saving._load import check_file
from edgepack.table.saving._schema import NAMES

# Bytes for each edge in a CSR, and in Paddle's table as PGLBox shipped it, which has no times or edge ids.
_CSR = {"lists": 4, "weights": 4, "times": 8, "edge_ids": 8}
_PADDLE = {"lists": 8, "weights": 2}
_PADDLE_NODE = 16 / 0.75  # A slot of its hash table has 16 bytes, and three in four are used.
_PADDLE_SLOT_VALUE = 9
_KEYS_AT_ONCE = 2**20
_BAR = 40


def saved_facts(path: str) -> dict[str, Any]:
    found = check_file(path)
    described = found.description
    names = sum(size for tensor, size in found.sizes.items() if tensor.startswith(NAMES))
    graph = _graph(described.graph_kind, described.graph, found.histograms, names)
    return {
        "kind": described.kind,
        "saved": {"format_version": described.version, "nbytes": found.file_bytes},
        "graph": graph if described.has_graph else None,
        "rows": described.rows and _rows(described.rows, graph, found.slot_values),
    }


def graph_facts(graph: StoredGraph) -> dict[str, Any]:
    image, schema = image_of(graph), schema_of(graph)
    header = image.header
    histograms = np.zeros((len(header.relations), 33), np.int64)
    for number, (relation, histogram) in enumerate(zip(header.relations, histograms, strict=True)):
        for start in range(0, header.node_types[relation.rows].size, _KEYS_AT_ONCE):
            keys = image.keys(relation.rows, start, start + _KEYS_AT_ONCE, None)
            _, bits = np.frexp(image.degrees(number, keys).numpy())
            histogram += np.bincount(bits, minlength=len(histogram))
    names = sum(each.nbytes for each in schema.names.values())
    facts = _graph(kind_of(schema), header, histograms.tolist(), names)
    return {"kind": kind_of(schema), "saved": None, "graph": facts, "rows": None}


def dialect_facts(*dialects: Dialect) -> dict[str, Any]:
    """There is none for a saved table, for PGLBox, or for a file without rows. A schema file has one for each table."""
    first, *others = [_dialect(each) for each in dialects] or [None]
    return {"dialect": first} | ({"dialects": [first, *others]} if others else {})


def _dialect(dialect: Dialect) -> dict[str, Any] | None:
    columns = {
        option: {"position": at, "title": dialect.titles[at] if at < len(dialect.titles) else None}
        for option, at in dialect.columns.items()
        if dialect.format is not Format.METIS
    }
    facts = {"format": dialect.format.value, "delimiter": dialect.delimiter or None, "skipped_lines": dialect.skip}
    return facts | {"columns": columns, "ids": dialect.ids.value}


def describe_dialect(result: dict[str, Any]) -> list[str]:
    """Returns a line for each."""
    return [_dialect_line(dialect) for dialect in result.get("dialects", [result["dialect"]]) if dialect]


def _dialect_line(dialect: dict[str, Any]) -> str:
    facts = [dialect["format"]]
    if delimiter := dialect["delimiter"]:
        split_at = {" ": "white space", "\t": "tabs"}.get(delimiter, repr(delimiter))
        facts.append(f"split at {split_at}, from line {dialect['skipped_lines'] + 1:,}")
    for option, column in dialect["columns"].items():
        facts.append(f"{option} {column['position']}" + (f" {column['title']!r}" if column["title"] else ""))
    return f"dialect   {', '.join(facts)}; ids are {dialect['ids']}"


def _own_attributes(relation: Relation) -> list[str]:
    """Edges that have their neighbours' times have none of their own."""
    return [name for name in relation.attributes if name != "times" or relation.has_own_times]


def csr_sections(header: Header) -> Counter[str]:
    """Counts the bytes of a CSR with 32-bit neighbours, 64-bit offsets, and 64-bit keys where the table has keys."""
    csr = Counter(keys=sum(8 * nodes.size for nodes in header.node_types if nodes.codec != "consecutive"))
    for relation in header.relations:
        csr["row_index"] += 8 * (header.node_types[relation.rows].size + 1)
        csr.update(_edge_bytes(relation, _CSR))
    return csr


def _edge_bytes(relation: Relation, costs: dict[str, int]) -> dict[str, int]:
    return {
        part: cost * relation.num_edges for part, cost in costs.items() if part in ("lists", *_own_attributes(relation))
    }


def _graph(kind: str, header: Header, histograms: list[list[int]], names_nbytes: int) -> dict[str, Any]:
    typed, relations, paddle = kind == "TypedGraph", [], Counter[str]()
    for relation, histogram in zip(header.relations, histograms, strict=True):
        paddle["row_index"] += round(_PADDLE_NODE * sum(histogram[1:]))
        paddle.update(_edge_bytes(relation, _PADDLE))
        relations.append(
            {
                "name": list(relation.name) if typed else None,
                "direction": relation.direction,
                "edges": relation.num_edges,
                "max_degree": relation.max_degree,
                "columns": _own_attributes(relation),
                "degrees": [
                    {"min": 2**bits // 2, "max": 2**bits - 1, "nodes": count}
                    for bits, count in enumerate(histogram[: relation.max_degree.bit_length() + 1])
                ],
            }
        )
    edges = sum(relation.num_edges for relation in header.relations)
    return {
        "kind": kind,
        "nodes": sum(nodes.size for nodes in header.node_types),
        "edges": edges,
        "node_types": [
            {"name": nodes.name if typed else None, "nodes": nodes.size, "key_dtype": nodes.key_dtype}
            for nodes in header.node_types
        ],
        "relations": relations,
        "names_nbytes": names_nbytes or None,
        "bits_per_edge": 8 * sum(header.parts.values()) / edges if edges else None,
        **_sections(header.parts, csr_sections(header), paddle),
    }


def _rows(header: RowsHeader, graph: dict[str, Any], slot_values: int) -> dict[str, Any]:
    values = header.rows * math.prod(header.shape) if header.slots is None else slot_values
    csr, paddle = {"values": values * np.dtype(header.dtype).itemsize}, {}
    if header.slots is not None:
        csr["offsets"] = 8 * (header.rows + 1) * len(header.slots)
        if not header.edges:
            paddle = {"offsets": round(_PADDLE_NODE * header.rows), "values": _PADDLE_SLOT_VALUE * values}
    return {
        "of": "edges" if header.edges else "nodes",
        "type": graph["relations" if header.edges else "node_types"][header.number]["name"],
        "rows": header.rows,
        "values": values,
        "dtype": header.dtype,
        "storage": header.storage,
        "shape": list(header.shape) if header.slots is None else None,
        "slots": header.slots and list(header.slots),
        **_sections(header.parts, csr, paddle),
    }


def _sections(parts: dict[str, int], csr: dict[str, int], paddle: dict[str, int]) -> dict[str, Any]:
    """None stands for a section that a layout lacks."""
    return {
        "nbytes": sum(parts.values()),
        "csr_nbytes": sum(csr.values()),
        "paddle_nbytes": sum(paddle.values()) if paddle else None,
        "sections": {
            part: {"nbytes": nbytes, "csr_nbytes": csr.get(part), "paddle_nbytes": paddle.get(part)}
            for part, nbytes in parts.items()
        },
    }


def describe(result: dict[str, Any]) -> str:
    saved, graph, rows = result["saved"], result["graph"], result["rows"]
    origin = f"format version {saved['format_version']}, {format_size(saved['nbytes'])}" if saved else "from its edges"
    lines = [f"file      {displayed(result['file'])}", *describe_dialect(result)]
    lines.append(f"table     {result['kind']}, {origin}")
    if rows:
        lines += [*_describe_rows(rows), "", *_describe_sections(rows), ""]
    if graph is None:
        return "\n".join([*lines, "graph     not in this file; give it to ep.load as graph="])
    bits = f", {graph['bits_per_edge']:.1f} bits an edge" if graph["edges"] else ""
    lines.append(f"graph     {graph['nodes']:,} nodes, {graph['edges']:,} edges{bits}")
    if graph["names_nbytes"]:
        lines.append(f"names     {format_size(graph['names_nbytes'])}, on the host")
    if graph["kind"] == "TypedGraph":
        lines += [f"nodes     {nodes['name']!r}: {nodes['nodes']:,}" for nodes in graph["node_types"]]
    for relation in graph["relations"]:
        lines += ["", *_describe_relation(relation)]
    return "\n".join([*lines, "", *_describe_sections(graph)])


def _describe_rows(rows: dict[str, Any]) -> list[str]:
    of_type = "" if rows["type"] is None else f" of type {_type_name(rows['type'])}"
    stored = "" if rows["storage"] in (None, rows["dtype"]) else f", stored as {rows['storage']}"
    form = f"in slots {', '.join(map(repr, rows['slots']))}" if rows["slots"] else f"in rows of {tuple(rows['shape'])}"
    return [
        f"rows      {rows['rows']:,} {rows['of']}{of_type}",
        f"values    {rows['values']:,} {form}; {rows['dtype']}{stored}",
    ]


def _describe_relation(relation: dict[str, Any]) -> list[str]:
    name = f"{_type_name(relation['name'])}: " if relation["name"] else ""
    facts = [
        f"{relation['edges']:,}",
        f"direction {relation['direction']}",
        f"largest degree {relation['max_degree']:,}",
    ]
    lines = [f"edges     {name}{', '.join(facts + relation['columns'])}", f"{'degree':>25} {'nodes':>13}"]
    most = max(1, *(bucket["nodes"] for bucket in relation["degrees"]))
    for bucket in relation["degrees"]:
        span = f"{bucket['min']:,}" + (f" - {bucket['max']:,}" if bucket["max"] > 1 else "")
        lines.append(f"{span:>25} {bucket['nodes']:>13,}  {'#' * -(-_BAR * bucket['nodes'] // most)}".rstrip())
    return lines


def _describe_sections(table: dict[str, Any]) -> list[str]:
    plain = "32-bit CSR" if "relations" in table else "plain arrays"
    lines = [f"{'section':<10}{'edgepack':>15}{plain:>14}{'Paddle':>14}"]
    for part, sizes in [*table["sections"].items(), ("total", table)]:
        cells = (
            "-" if sizes[key] is None else format_size(sizes[key]) for key in ("nbytes", "csr_nbytes", "paddle_nbytes")
        )
        lines.append(f"{part:<11}" + "".join(f"{cell:>14}" for cell in cells))
    return lines


def _type_name(name: str | list[str]) -> str:
    return repr(name if isinstance(name, str) else tuple(name))
