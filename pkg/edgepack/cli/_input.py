"""The graph that a command is given: a saved table, a file of edges, or a configuration of PGLBox."""

import argparse
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from edgepack._errors import InputError
from edgepack.io._edges import read_edges
from edgepack.io.pglbox._read import PGLBoxData, read_pglbox
from edgepack.memory._reservation import Reservation
from edgepack.table._build import DIRECTIONS
from edgepack.table._graph import GraphTable
from edgepack.table._typed import TypedGraph
from edgepack.table.saving._container import is_saved_table
from edgepack.table.saving._load import load

Graph = GraphTable | TypedGraph

_OF_EDGES = (
    *("header", "src", "dst", "weights", "times", "names", "delimiter", "comments"),
    *("direction", "dedupe", "num_nodes", "edge_ids", "host_limit", "temp_dir"),
)
_KEYWORD = re.compile(r"(?:(?<=say )|(?<=or )|(?<=else )|(?<=in )|(?<=, )|(?<=; ))(\w+)=(True|False|\d*)")


def _column(text: str) -> int | str:
    return int(text) if re.fullmatch("-?[0-9]+", text) else text


def _delimiter(text: str) -> str:
    return {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)


def add_file_options(parser: argparse.ArgumentParser, *, optional: bool = False, saved: bool = True) -> None:
    kinds = "a file or folder of edges, or PGLBox's .yaml"
    kinds = f"a saved table, {kinds}" if saved else kinds
    parser.add_argument("file", metavar="FILE", nargs="?" if optional else None, help=kinds)
    add = parser.add_argument_group("reading", "A column is a name, or a position from 0.").add_argument
    either = argparse.BooleanOptionalAction
    add("--header", action=either, help="whether column names come first; needed if the ids are names")
    add("--src", type=_column, metavar="COLUMN", help="default 0")
    add("--dst", type=_column, metavar="COLUMN", help="default 1")
    add("--weights", type=_column, metavar="COLUMN")
    add("--times", type=_column, metavar="COLUMN", help="of numbers, or of ISO dates")
    add("--names", action=either, help="whether ids are text; by default the first rows decide")
    add("--delimiter", type=_delimiter, help="a mark, tab or space; by default the first rows decide")
    add("--comments", action=either, help="whether lines that start with # or %% are skipped")
    add("--direction", choices=DIRECTIONS, help="whose neighbours to sample; default out")
    add("--dedupe", action="store_true", default=None, help="keep one of each repeated edge")
    add("--num-nodes", type=int, metavar="N", help="the keys are 0 to N - 1")
    add("--edge-ids", action="store_true", default=None, help="keep each edge's row")
    add("--host-limit", metavar="SIZE", help="of the builder's memory, such as 4GiB; the rest goes to temporary files")
    add("--temp-dir", metavar="FOLDER", help="for those files")
    add("--data", metavar="FOLDER", help="for PGLBox, in place of graph_data_local_path")


def is_configuration(path: str) -> bool:
    return path.lower().endswith((".yaml", ".yml"))


def read_graph(arguments: argparse.Namespace, memory: Reservation) -> Graph:
    if is_saved_table(arguments.file):
        return _load(arguments, memory)
    if is_configuration(arguments.file):
        return read_configuration(arguments, memory).graph
    options = _given(arguments, _OF_EDGES, "a file of edges")
    with _advising_flags():
        return read_edges(arguments.file, memory=memory, placement=arguments.placement, **options)


def read_configuration(arguments: argparse.Namespace, memory: Reservation) -> PGLBoxData:
    options = _given(arguments, ("data", "dedupe"), "a configuration of PGLBox")
    with _advising_flags():
        return read_pglbox(arguments.file, memory=memory, placement=arguments.placement, **options)


def _load(arguments: argparse.Namespace, memory: Reservation) -> Graph:
    _given(arguments, ("direction",), "a saved table, which is already built")
    table = load(arguments.file, memory, placement=arguments.placement)
    graph: Graph = table if isinstance(table, Graph) else table.graph
    if arguments.direction and any(each.direction != arguments.direction for each in graph._header.relations):
        raise InputError(f"{arguments.file} was not built with --direction {arguments.direction}; build it again")
    return graph


def _given(arguments: argparse.Namespace, taken: Collection[str], what: str) -> dict[str, Any]:
    given = {name: value for name in (*_OF_EDGES, "data") if (value := getattr(arguments, name)) is not None}
    if unfit := [name for name in given if name not in taken]:
        raise InputError(f"--{unfit[0].replace('_', '-')} does not apply to {arguments.file}, {what}")
    return given


@contextmanager
def _advising_flags() -> Iterator[None]:
    """The readers' advice names keywords, as in header=False."""

    def as_flag(match: re.Match[str]) -> str:
        if match[1] not in (*_OF_EDGES, "data"):
            return match[0]
        name = match[1].replace("_", "-")
        return {"True": f"--{name}", "False": f"--no-{name}"}.get(match[2], f"--{name} {match[2]}".strip())

    try:
        yield
    except InputError as error:
        raise InputError(_KEYWORD.sub(as_flag, str(error))) from error
