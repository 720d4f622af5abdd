"""The graph that a command is given: a saved table, a file of edges, or a configuration of PGLBox."""

import argparse
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

from edgepack._errors import InputError
from edgepack.cli._advice import EDGE_FLAGS, advising_flags
from edgepack.io._dialect import Dialect
from edgepack.io._edges import filled_builder
from edgepack.io._request import FORMAT_CHOICES
from edgepack.io.pglbox._read import PGLBoxData, read_pglbox
from edgepack.memory._reservation import Reservation
from edgepack.table._build import DIRECTIONS
from edgepack.table._builder import GraphBuilder
from edgepack.table._graph import GraphTable
from edgepack.table._schema import schema_of
from edgepack.table._typed import TypedGraph
from edgepack.table.saving._container import is_saved_table
from edgepack.table.saving._load import load

Graph = GraphTable | TypedGraph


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
    add("--format", choices=FORMAT_CHOICES, help="what a line of text is; by default an edge, except in .adjlist")
    add("--header", action=either, help="whether column names come first; needed if the ids are names")
    add("--src", type=_column, metavar="COLUMN", help="default 0")
    add("--dst", type=_column, metavar="COLUMN", help="default 1")
    add("--weights", type=_column, metavar="COLUMN")
    add("--weight-bits", type=int, metavar="N", help="round each node's weights so that the largest has N bits")
    add("--times", type=_column, metavar="COLUMN", help="of numbers, or of dates that start with the year")
    add("--time-format", metavar="CODES", help="of other dates, as for strptime: %%d.%%m.%%Y")
    add("--names", action=either, help="whether ids are text; by default the first rows decide")
    add("--delimiter", type=_delimiter, help="marks such as ; or ::, tab or space; by default the first rows decide")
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


def read_graph(
    arguments: argparse.Namespace, memory: Reservation, on_dialect: Callable[[Dialect], None] | None = None
) -> Graph:
    """``on_dialect`` is told how a file of edges was read, if it had any."""
    if is_saved_table(arguments.file):
        return _load(arguments, memory)
    if is_configuration(arguments.file):
        return read_configuration(arguments, memory).graph
    with reading_edges(arguments, memory) as (builder, dialect):
        graph = builder.build()
    if dialect and on_dialect:
        on_dialect(dialect)
    return graph


@contextmanager
def reading_edges(arguments: argparse.Namespace, memory: Reservation) -> Iterator[tuple[GraphBuilder, Dialect | None]]:
    """Yields a builder that has the file's edges, and how those were read."""
    options = _given(arguments, EDGE_FLAGS, "a file of edges")
    with (
        advising_flags(),
        filled_builder(arguments.file, memory=memory, placement=arguments.placement, **options) as read,
    ):
        yield read


def read_configuration(arguments: argparse.Namespace, memory: Reservation) -> PGLBoxData:
    options = _given(arguments, ("data", "dedupe"), "a configuration of PGLBox")
    with advising_flags():
        return read_pglbox(arguments.file, memory=memory, placement=arguments.placement, **options)


def _load(arguments: argparse.Namespace, memory: Reservation) -> Graph:
    _given(arguments, ("direction",), "a saved table, which is already built")
    table = load(arguments.file, memory, placement=arguments.placement)
    graph: Graph = table if isinstance(table, Graph) else table.graph
    if arguments.direction and any(each.direction != arguments.direction for each in schema_of(graph).relations):
        raise InputError(f"{arguments.file} was not built with --direction {arguments.direction}; build it again")
    return graph


def _given(arguments: argparse.Namespace, taken: Collection[str], what: str) -> dict[str, Any]:
    given = {name: value for name in (*EDGE_FLAGS, "data") if (value := getattr(arguments, name)) is not None}
    if unfit := [name for name in given if name not in taken]:
        raise InputError(f"--{unfit[0].replace('_', '-')} does not apply to {arguments.file}, {what}")
    return given
