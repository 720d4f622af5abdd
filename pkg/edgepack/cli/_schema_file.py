"""A schema file lists the tables of a typed graph, in TOML. It holds the arguments of ``read_graph``."""

import json
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from edgepack._errors import InputError
from edgepack.table._format import EdgeType

GRAPH_KEYS = "header", "names", "delimiter", "reverse", "direction", "num_nodes", "weight_bits", "edge_ids", "dedupe"

Tables = dict[EdgeType, dict[str, Any]]


def is_schema(path: str) -> bool:
    return path.lower().endswith(".toml")


def read_schema(path: str) -> tuple[Tables, dict[str, Any]]:
    """The tables, whose paths count from the file's folder, and the keywords for all of them."""
    try:
        keywords = tomllib.loads(Path(path).read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error
    entries, tables = keywords.pop("edges", None), Tables()
    if not (entries and isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries)):
        raise InputError(f"{path} must have an [[edges]] section for each table, with its edge_type and its path")
    if unknown := [key for key in keywords if key not in GRAPH_KEYS]:
        raise InputError(f"{path} has the unknown key {unknown[0]!r}; above [[edges]] it takes {', '.join(GRAPH_KEYS)}")
    for number, entry in enumerate(entries, 1):
        where, name, parts = f"{path}, [[edges]] number {number}", entry.pop("edge_type", None), entry.get("path")
        if not (_are_strings(name) and len(name) == 3):
            raise InputError(f'{where}: edge_type must be three strings, such as ["user", "rates", "item"]')
        if not _are_strings(parts := [parts] if isinstance(parts, str) else parts):
            raise InputError(f"{where}: path must be the name of a file or a folder, or a list of those")
        if tuple(name) in tables:
            raise InputError(f"{where}: {name} has a table already; list all its files in one path")
        tables[tuple(name)] = entry | {"path": [os.path.join(os.path.dirname(path), part) for part in parts]}
    return tables, keywords


def schema_text(tables: Tables, names: Mapping[str, bool]) -> str:
    """JSON writes strings, numbers, booleans and lists as TOML does."""

    def section(title: str, values: Mapping[str, Any], quoted: bool) -> str:
        lines = (f"{_toml(key) if quoted else key} = {_toml(value)}\n" for key, value in values.items())
        return f"{title}\n{''.join(lines)}"

    edges = [section("[[edges]]", {"edge_type": name} | table, quoted=False) for name, table in tables.items()]
    return "\n".join([section("[names]", names, quoted=True), *edges])


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _are_strings(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, str) for each in value)
