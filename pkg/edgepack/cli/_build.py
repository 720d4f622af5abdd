"""Build a table from files, once, and save it for ep.load. It needs no GPU."""

import argparse
import os
from pathlib import Path
from typing import Any
from urllib.parse import quote

from edgepack._errors import InputError
from edgepack._sizes import format_size
from edgepack.cli._contents import describe_dialect, dialect_facts
from edgepack.cli._input import add_file_options, is_configuration, read_configuration, reading_edges
from edgepack.cli._options import (
    describe_table,
    device_facts,
    given_memory_arguments,
    header_facts,
    table_facts,
    working_memory,
)
from edgepack.cli._output import check_writable
from edgepack.cli._overwrite import check_outputs
from edgepack.cli._terminal import displayed
from edgepack.io._datasets import find_edges
from edgepack.io._edges import finished
from edgepack.io._files import parts_of
from edgepack.io.pglbox._read import PGLBoxData
from edgepack.memory._reservation import Reservation
from edgepack.table.saving._container import is_saved_table

_SHOWN = 5
_SETTINGS = "metapaths", "steps", "walks_per_node", "window", "negatives", "exclude", "fanouts", "weighted", "skipped"


def add_options(parser: argparse.ArgumentParser) -> None:
    add_file_options(parser, saved=False)
    parser.add_argument("-o", "--output", required=True, help="the table's file; PGLBox's slots go beside it")


def run(arguments: argparse.Namespace) -> dict[str, Any]:
    if is_saved_table(arguments.file):
        raise InputError(f"{arguments.file} is a saved table already")
    check_writable(output := arguments.output)
    with working_memory(arguments) as memory:
        if is_configuration(arguments.file):
            facts = _from_configuration(arguments, memory)
        else:
            facts = _from_edges(arguments, memory, in_memory=bool(given_memory_arguments(arguments)))
        parts = parts_of(find_edges(arguments.file)[0]) if os.path.isdir(arguments.file) else None
        return device_facts(memory) | {"parts": parts, **facts, "output": output, "file_bytes": os.path.getsize(output)}


def _from_edges(arguments: argparse.Namespace, memory: Reservation, in_memory: bool) -> dict[str, Any]:
    """The table goes straight to its file, unless the user has described a reservation that it must fit."""
    with reading_edges(arguments, memory) as (build, dialects):
        if in_memory:
            (graph := finished(build)).save(arguments.output)
        facts = table_facts(graph) if in_memory else header_facts(build.write(arguments.output))
        return dialect_facts(*dialects) | {"table": facts, "names": bool(build.names), "pglbox": None}


def _from_configuration(arguments: argparse.Namespace, memory: Reservation) -> dict[str, Any]:
    box = read_configuration(arguments, memory)
    slot_files = _slot_files(box, Path(arguments.output))
    slot_tables = {path: getattr(box, kind)[name] for kind in slot_files for name, path in slot_files[kind].items()}
    check_outputs(arguments, *slot_tables)
    for path, table in {arguments.output: box.graph, **slot_tables}.items():
        table.save(path)
    settings = {name: getattr(box, name) for name in _SETTINGS}
    return dialect_facts() | {"table": table_facts(box.graph), "names": False, "pglbox": settings | slot_files}


def describe(result: dict[str, Any]) -> str:
    lines = describe_table(result)[1:] + describe_dialect(result)
    if parts := result["parts"]:  # A stray file of labels would pass for edges.
        rest = f", and {len(parts) - _SHOWN:,} more" * (len(parts) > _SHOWN)
        lines.insert(0, f"read      {', '.join(parts[:_SHOWN])}{rest}")
    lines.append(f"saved     {result['output']}, {format_size(result['file_bytes'])}{', with names' * result['names']}")
    if box := result["pglbox"]:
        lines += [f"slots     {path}" for kind in ("slots", "float_slots") for path in box[kind].values()]
        lines += [f"metapath  {'-'.join(hop[1] for hop in path)}" for path in box["metapaths"]]
        lines += [f"skipped   {count:,} node lines that {reason}" for reason, count in box["skipped"].items()]
    return "\n".join(map(displayed, lines))


def _slot_files(box: PGLBoxData, output: Path) -> dict[str, dict[str, str]]:
    """Chooses the file of each slot table, by its kind and its node type."""
    return {
        kind: {
            node_type: str(output.with_name(f"{output.stem}.{quote(node_type, '')}.{kind}{output.suffix}"))
            for node_type in getattr(box, kind)
        }
        for kind in ("slots", "float_slots")
    }
