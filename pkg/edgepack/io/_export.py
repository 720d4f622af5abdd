"""Writes a table's edges as Parquet or CSV, a range of rows at a time."""

import itertools
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

from edgepack._atomic import replacing
from edgepack._errors import EdgepackError, InputError, warn
from edgepack._progress import progress_bar
from edgepack.io._columnar import to_arrow
from edgepack.io._files import OPENERS
from edgepack.table._edge_reader import list_edges, row_degrees
from edgepack.table._edges import cut_rows
from edgepack.table._names import names_in_arrow
from edgepack.table._schema import schema_of
from edgepack.table._stored import StoredGraph, image_of

_TITLES = {"weights": "weight", "times": "time", "edge_ids": "edge_id"}
_EDGES_AT_ONCE = 2**18


def export_edges(graph: StoredGraph, relations: list[int], path: str, format: str) -> int:
    """Returns the number of rows. Several relations must have the same columns, and get one more that names them."""
    schema, rows = _piece(graph, relations, relations[0], 0, 0).schema, 0
    if format == "csv":
        _warn_of_unreadable_names(graph, relations)
    compressed = OPENERS.get(Path(path).suffix.lower())
    total = sum(schema_of(graph).relations[number].num_edges for number in relations)
    try:
        with (
            replacing(path) as file,
            compressed(file, "wb") if compressed else nullcontext(file) as out,
            parquet.ParquetWriter(out, schema) if format == "parquet" else csv.CSVWriter(out, schema) as writer,
            progress_bar(True, "exporting", total, " edges") as advance,
        ):
            for stored, piece in _pieces(graph, relations):
                writer.write_table(piece)
                rows += len(piece)
                advance(stored)
    except (BrokenPipeError, EdgepackError):
        raise
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"cannot write {path}: {getattr(error, 'strerror', None) or error}") from error
    return rows


def _warn_of_unreadable_names(graph: StoredGraph, relations: list[int]) -> None:
    schema = schema_of(graph)
    for node_type in schema.names.keys() & {end for number in relations for end in schema.relations[number].name[::2]}:
        names = names_in_arrow(schema.names[node_type])
        if len(found := names.filter(pc.match_substring_regex(names, r"[\r\n]|^[ \t]|[ \t]$"))):
            warn(
                f"the name {found[0].as_py()!r} has a line break, or a space at an end. It is written whole, but "
                "edgepack would not read it back so from CSV; export Parquet for that"
            )


def _pieces(graph: StoredGraph, relations: list[int]) -> Iterator[tuple[int, Any]]:
    """Each comes with the number of edges that are stored for it."""
    for number in relations:
        degrees = row_degrees(image_of(graph), number)
        for start, stop in itertools.pairwise(cut_rows(degrees, _EDGES_AT_ONCE).tolist()):
            yield int(degrees[start:stop].sum()), _piece(graph, relations, number, start, stop)


def _piece(graph: StoredGraph, relations: list[int], number: int, start: int, stop: int) -> Any:
    schema, edges = schema_of(graph), list_edges(image_of(graph), number, start, stop, None)
    source, relation, target = schema.relations[number].name
    columns = {}
    for title, keys, node_type in ("src", edges.src, source), ("dst", edges.dst, target):
        names = schema.names.get(node_type)
        columns[title] = keys.numpy() if names is None else names_in_arrow(names).take(keys.numpy())
    if len(relations) > 1:
        columns["relation"] = pa.repeat(relation, len(edges))
    for field, title in _TITLES.items():
        if (values := getattr(edges, field)) is not None:
            columns[title] = to_arrow(values.numpy(), "the table")
    return pa.table(columns)
