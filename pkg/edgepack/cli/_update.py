"""Add edges and nodes to a saved table, remove them, or drop its old edges. It needs no GPU."""

import argparse
import csv
import os
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from edgepack._arrow import import_arrow
from edgepack._errors import InputError
from edgepack._forks import forks_delayed
from edgepack._sizes import format_size
from edgepack.cli._advice import advising_flags
from edgepack.cli._input import Graph, add_reading_options, edge_type_of, load_graph
from edgepack.cli._options import describe_table, device_facts, table_facts, working_memory
from edgepack.cli._output import check_writable
from edgepack.cli._overwrite import check_outputs
from edgepack.cli._schema_file import is_schema, read_schema
from edgepack.cli._terminal import displayed
from edgepack.io._collect import collect_edges, joined_ids
from edgepack.io._request import Kind
from edgepack.io._table import READING_OPTIONS, EdgeTable
from edgepack.table._format import EdgeType
from edgepack.table._schema import Schema, schema_of
from edgepack.table._stored import places_in_old

_FILES = "add", "remove", "nodes", "remove_nodes"
_OF_ADDED_EDGES = "weights", "times", "time_format"


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="TABLE", help="a saved table")
    output = parser.add_mutually_exclusive_group(required=True)
    output.add_argument("-o", "--output", help="the new table's file")
    output.add_argument("--in-place", action="store_true", help="replace the table, once the new one is whole")
    add("--add", metavar="FILE", help="edges to add; for several edge types, a schema file")
    add("--remove", metavar="FILE", help="pairs of nodes whose edges go; or a schema file")
    add("--nodes", metavar="FILE", help="nodes to add, one a line")
    add("--remove-nodes", metavar="FILE", help="nodes that go with their edges, one a line")
    add("--before", metavar="TIME", help="drop the edges of an earlier number or date; it follows --time-format")
    add(
        "--edge-type",
        type=edge_type_of,
        help="of the files of edges, and of --before: a relation, or SOURCE:RELATION:TARGET",
    )
    add("--node-type", help="of the files of nodes")
    add("--dedupe", action=argparse.BooleanOptionalAction, help="drop added edges that repeat one; default as built")
    add("--missing", choices=("raise", "empty"), default="raise", help="empty lets a removal name what is no node")
    add_reading_options(parser, "--weights and --times are for --add.")


def run(arguments: argparse.Namespace) -> dict[str, Any]:
    files = [path for name in _FILES if (path := getattr(arguments, name)) is not None]
    if not files and arguments.before is None:
        raise InputError("there is nothing to change; give --add, --remove, --nodes, --remove-nodes or --before")
    check_writable(output := arguments.output or arguments.file)
    for path in files:
        check_outputs(argparse.Namespace(file=path, output=output))
    with working_memory(arguments) as memory:
        old = load_graph(arguments.file, memory, arguments.placement, with_rows=False)
        with advising_flags():
            new = old.updated(**_changes(arguments, schema_of(old)), dedupe=arguments.dedupe, missing=arguments.missing)
        facts = {"table": table_facts(new), "old_table": table_facts(old), "moved": _moved(new, old), "output": output}
        new.save(output)
        return device_facts(memory) | facts | {"file_bytes": os.path.getsize(output)}


def describe(result: dict[str, Any]) -> str:
    old = result["old_table"]
    lines = [f"before    {old['nodes']:,} nodes, {old['edges']:,} edges", *describe_table(result)[1:]]
    if result["moved"]:
        lines.append(
            f"moved     {result['moved']:,} nodes have another index now; indices_in carries their rows across"
        )
    return "\n".join([*lines, f"saved     {displayed(result['output'])}, {format_size(result['file_bytes'])}"])


def _changes(arguments: argparse.Namespace, schema: Schema) -> dict[str, Any]:
    """The arguments of ``updated``."""
    flags = {name: value for name in READING_OPTIONS if (value := getattr(arguments, name, None)) is not None}
    changes: dict[str, Mapping[Any, Any]] = {}
    nodes: defaultdict[str, list[Any]] = defaultdict(list)
    if arguments.add is not None:
        changes["add"], nodes = _edges(arguments.add, flags, arguments.edge_type, schema)
        for name, columns in changes["add"].items():
            _check_columns(schema, name, columns)
    if arguments.remove is not None:
        flags = {name: value for name, value in flags.items() if name not in _OF_ADDED_EDGES}
        removed = _edges(arguments.remove, flags, arguments.edge_type, schema)[0]
        changes["remove"] = {name: (columns["src"], columns["dst"]) for name, columns in removed.items()}
    if arguments.nodes is not None:
        node_type, ids = _nodes(arguments.nodes, arguments.node_type, schema)
        nodes[node_type].append(ids)
    changes["nodes"] = {kind: joined_ids(pieces, kind in schema.names) for kind, pieces in nodes.items()}
    if arguments.remove_nodes is not None:
        changes["remove_nodes"] = dict([_nodes(arguments.remove_nodes, arguments.node_type, schema)])
    by_type = changes if schema.typed else {name: next(iter(each.values()), None) for name, each in changes.items()}
    before = None if arguments.before is None else _time(arguments.before, arguments.time_format)
    if before is not None and arguments.edge_type is not None:
        before = {schema.relations[schema.relation_number(arguments.edge_type)].name: before}
    return by_type | {"before": before}


def _check_columns(schema: Schema, name: EdgeType, columns: Mapping[str, Any]) -> None:
    relation = schema.relations[schema.relation_number(name if schema.typed else None)]
    for column, is_stored in ("weights", bool(relation.weights)), ("times", relation.has_own_times):
        if is_stored and column not in columns:
            raise InputError(f"the stored edges have {column}, so --add needs --{column}")


def _edges(
    path: str, flags: dict[str, Any], edge_type: object, schema: Schema
) -> tuple[dict[EdgeType, dict[str, Any]], defaultdict[str, list[Any]]]:
    """Also returns, by type, pieces of the nodes that the files list apart. The graph says which ids are names."""
    given: list[tuple[Any, object, dict[str, Any]]]
    if is_schema(path):
        tables, keywords = read_schema(path)
        given = [(name, table["path"], keywords | flags | table) for name, table in tables.items()]
    elif "relation" in flags:
        given = [(None, path, flags)]
    else:
        originals = [each.name for number, each in enumerate(schema.relations) if not schema.is_reverse(number)]
        given = [
            (originals[0] if edge_type is None and len(originals) == 1 and schema.typed else edge_type, path, flags)
        ]
    names = {nodes.name: nodes.name in schema.names for nodes in schema.node_types if nodes.size}
    found: dict[Any, dict[str, Any]] = {}
    listed: defaultdict[str, list[Any]] = defaultdict(list)
    for name, source, options in given:
        stored = None if "relation" in options else schema.relations[schema.relation_number(name)]
        ends = (schema.node_types[schema.node_type_number(None)].name,) * 2 if stored is None else stored.name[::2]
        collected = collect_edges(EdgeTable(source, options | {"names": names}, ends))
        if collected.symmetric and stored is not None and stored.direction != "both":
            raise InputError(
                f"{source} is symmetric, so each row stands for two edges, but the table has "
                f"direction={stored.direction!r}"
            )
        for relation, columns in collected.edges.items():
            found[(stored or schema.relations[schema.relation_number(relation)]).name] = columns
        for end, pieces in collected.nodes.items():
            listed[ends[end == "dst"]] += pieces
    return found, listed


def _nodes(path: str, of_type: str | None, schema: Schema) -> tuple[str, Any]:
    """The name of their type, and the ids in a CSV file of one column."""
    cells, node_type = {}, schema.node_types[schema.node_type_number(of_type)].name
    try:
        with open(path, encoding="utf-8-sig", newline="") as lines:
            for row in (reader := csv.reader(lines, skipinitialspace=True, strict=True)):
                if len(found := [cell for each in row if (cell := each.strip(" \t"))]) > 1:
                    raise InputError(f"{path}, line {reader.line_num} has several cells; quote a name that has a comma")
                if found:
                    cells[reader.line_num] = found[0]
    except (OSError, UnicodeError, csv.Error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error
    text, kind = _text(list(cells.values())), Kind.NAMES if node_type in schema.names else Kind.INTEGERS
    return node_type, _values().ids_from_text(text, kind, lambda row: f"{path}, line {list(cells)[row]}", "")


def _time(text: str, time_format: str | None) -> Any:
    return _values().from_text("times", _text([text.strip()]), lambda row: "--before", time_format)[0]


def _text(cells: list[str]) -> Any:
    pa = import_arrow()
    return pa.array(cells, pa.large_string())


def _values() -> Any:
    """That module imports Arrow, which the other commands should not wait for."""
    import_arrow()
    with forks_delayed:
        from edgepack.io import _values

    return _values


def _moved(new: Graph, old: Graph) -> int:
    """How many of the nodes that both have are at another index."""
    places = (places_in_old(new, number, old) for number in range(len(schema_of(new).node_types)))
    return sum(int(((each >= 0) & (each != np.arange(len(each)))).sum()) for each in places)
