"""Write the edges of a saved table as Parquet or CSV, with their weights, times and ids."""

import argparse
import os
import shlex
from pathlib import Path
from typing import Any
from urllib.parse import quote

from edgepack._arrow import import_arrow
from edgepack._errors import InputError, warn
from edgepack._forks import forks_delayed
from edgepack.cli._input import Graph, edge_type_of, load_graph
from edgepack.cli._nodes import label
from edgepack.cli._options import working_memory
from edgepack.cli._output import writing
from edgepack.cli._overwrite import check_outputs
from edgepack.cli._schema_file import Tables, schema_text
from edgepack.cli._terminal import displayed
from edgepack.io._files import OPENERS
from edgepack.io._filling import ONE_NODE_TYPE
from edgepack.table._edge_reader import attribute_types
from edgepack.table._schema import Schema, schema_of

_FORMATS = "parquet", "csv"
_SCHEMA_FILE = "graph.toml"


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="TABLE", help="a saved table")
    add("-o", "--output", required=True, help="a .parquet, .csv or .csv.gz file; or for a typed graph, a folder")
    add("--format", choices=_FORMATS, help="of the files in a folder; default parquet")
    add("--edge-type", type=edge_type_of, help="only this relation, or SOURCE:RELATION:TARGET")


def run(arguments: argparse.Namespace) -> dict[str, Any]:
    with working_memory(arguments) as memory:
        graph = load_graph(arguments.file, memory, arguments.placement)
        schema, output = schema_of(graph), arguments.output
        if arguments.edge_type is None:
            relations = [number for number in range(len(schema.relations)) if not schema.is_reverse(number)]
        else:
            relations = [schema.relation_number(arguments.edge_type)]
        if not relations:
            raise InputError(f"{arguments.file} has no relation, and so no edges")
        if format := _format_of(output):
            if arguments.format not in (None, format):
                raise InputError(f"{output} is not named as a file of --format {arguments.format}")
            return _to_file(graph, relations, output, format)
        if not schema.typed:
            raise InputError(f"the output must be named .parquet, .csv or .csv.gz, not {output!r}")
        return _to_folder(graph, relations, arguments)


def describe(result: dict[str, Any]) -> str:
    lines = [f"wrote     {path}, {rows:,} edges" for path, rows in result["files"].items()]
    return "\n".join(map(displayed, [*lines, f"rebuild   {shlex.join(result['rebuild'])} -o TABLE"]))


def _format_of(name: str) -> str | None:
    stem, suffix = os.path.splitext(name.lower())
    if suffix in OPENERS:
        return "csv" if stem.endswith(".csv") else None
    return suffix[1:] if suffix[1:] in _FORMATS else None


def _to_file(graph: Graph, relations: list[int], path: str, format: str) -> dict[str, Any]:
    schema = schema_of(graph)
    keywords, *others = (_keywords(schema, number, format) for number in relations)
    described = [schema.relations[number] for number in relations]
    if others:
        alike = all(each == keywords for each in others) and len({each.time_dtype for each in described}) == 1
        if len(schema.node_types) > 1 or not alike:
            known = ", ".join(label(each.name) for each in described)
            raise InputError(
                f"the relations differ too much for one file; name a folder, or choose an --edge-type of {known}"
            )
        keywords["relation"] = "relation"
    elif schema.typed:
        keywords["edge_type"] = label(described[0].name)
    names_reverse = isinstance(keywords.get("reverse"), str)
    loses_types = bool(others) and (
        schema.node_types[0].name != ONE_NODE_TYPE or not all(r.num_edges for r in described)
    )
    if names_reverse or loses_types or (schema.typed and not others and ":" in "".join(described[0].name)):
        warn(
            "the command that builds this file again cannot name all the types as they are; export to a folder for that"
        )
    if names_reverse:
        keywords["reverse"] = True
    if format == "csv" and (named := [end for end in dict.fromkeys(described[0].name[::2]) if end in schema.names]):
        keywords["names"] = True if len(named) == len(set(described[0].name[::2])) else None
        keywords["names_of"] = None if keywords["names"] else named[0]
    flags = [word for name, value in keywords.items() if value is not None for word in _flag(name, value)]
    return {"files": {path: _write(graph, relations, path, format)}, "rebuild": ["edgepack", "build", path, *flags]}


def _flag(keyword: str, value: object) -> list[str]:
    name = keyword.replace("_", "-")
    return [f"--{'' if value else 'no-'}{name}"] if isinstance(value, bool) else [f"--{name}", str(value)]


def _to_folder(graph: Graph, relations: list[int], arguments: argparse.Namespace) -> dict[str, Any]:
    """Each relation gets a file, and a schema file says how to build them again."""
    schema, format, folder = schema_of(graph), arguments.format or _FORMATS[0], Path(arguments.output)
    tables = Tables()
    for number in relations:
        name = schema.relations[number].name
        stem = ".".join(quote(part, "").replace(".", "%2E") for part in name)
        tables[name] = {"path": f"{stem}.{format}"} | _keywords(schema, number, format)
    paths, schema_path = [str(folder / table["path"]) for table in tables.values()], str(folder / _SCHEMA_FILE)
    check_outputs(arguments, *paths, schema_path)
    try:
        folder.mkdir(exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {folder}: {error.strerror}") from error
    files = {path: _write(graph, [number], path, format) for number, path in zip(relations, paths, strict=True)}
    with writing(schema_path) as out:
        out.write(schema_text(tables, {end: end in schema.names for name in tables for end in name[::2]}))
    return {"files": files, "rebuild": ["edgepack", "build", schema_path]}


def _keywords(schema: Schema, number: int, format: str) -> dict[str, Any]:
    """Those of ``read_edges`` that build the relation again from its file."""
    relation, reverse = schema.relations[number], schema.reverse_made_from(number)
    columns = attribute_types(relation)
    keywords = {
        "src": "src",
        "dst": "dst",
        "weights": "weights" in columns and "weight",
        "times": "times" in columns and "time",
        "direction": relation.direction,
        "reverse": reverse and (reverse[1] == f"rev_{relation.name[1]}" or reverse[1]),
        "edge_ids": "ids" in columns,
        "dedupe": relation.dedupe,
        "weight_bits": relation.weight_bits,
    }
    dialect = {"header": True, "delimiter": ",", "comments": False} if format == "csv" else {}
    return dialect | {name: value for name, value in keywords.items() if value}


def _write(graph: Graph, relations: list[int], path: str, format: str) -> int:
    import_arrow()
    with forks_delayed:
        from edgepack.io._export import export_edges

    return export_edges(graph, relations, path, format)
