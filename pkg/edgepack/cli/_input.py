"""The graph that a command is given: a saved table, a file of edges, a schema file, or a configuration of PGLBox."""

import argparse
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

from edgepack._errors import InputError
from edgepack.cli._advice import EDGE_FLAGS, advising_flags
from edgepack.cli._schema_file import GRAPH_KEYS, is_schema, read_schema
from edgepack.io._dialect import Dialect
from edgepack.io._edges import finished
from edgepack.io._filling import Filled, filled_from_table, filled_from_tables
from edgepack.io._request import FORMAT_CHOICES
from edgepack.io.pglbox._read import PGLBoxData, read_pglbox
from edgepack.memory._reservation import Reservation
from edgepack.table._format import EdgeType
from edgepack.table._graph import GraphTable
from edgepack.table._options import DIRECTIONS
from edgepack.table._schema import schema_of
from edgepack.table._typed import TypedGraph
from edgepack.table.saving._container import is_saved_table
from edgepack.table.saving._load import load

Graph = GraphTable | TypedGraph


def _column(text: str) -> int | str:
    return int(text) if re.fullmatch("-?[0-9]+", text) else text


def _delimiter(text: str) -> str:
    return {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)


def edge_type_of(text: str) -> EdgeType | str:
    """Three parts, between colons or commas, are an edge type. Anything else is the name of a relation."""
    for source, *rest in (text.split(mark) for mark in ":,"):
        if len(rest) == 2:
            return source, rest[0], rest[1]
    return text


def add_reading_options(parser: argparse.ArgumentParser, note: str = "") -> Callable[..., object]:
    """Returns the function that adds another to their group."""
    add = parser.add_argument_group("reading", f"A column is a name, or a position from 0. {note}".strip()).add_argument
    either = argparse.BooleanOptionalAction
    add("--format", choices=FORMAT_CHOICES, help="what a line of text is; by default an edge, except in .adjlist")
    add("--header", action=either, help="whether column names come first; needed if the ids are names")
    add("--src", type=_column, metavar="COLUMN", help="default 0")
    add("--dst", type=_column, metavar="COLUMN", help="default 1")
    add("--weights", type=_column, metavar="COLUMN", help="of the edges; by default they have none")
    add("--times", type=_column, metavar="COLUMN", help="of numbers, or of dates that start with the year")
    add("--time-format", metavar="CODES", help="of other dates, as for strptime: %%d.%%m.%%Y")
    add("--relation", type=_column, metavar="COLUMN", help="of each edge, in a typed graph with one node type")
    add("--delimiter", type=_delimiter, help="marks such as ; or ::, tab or space; by default the first rows decide")
    add("--comments", action=either, help="whether lines that start with # or %% are skipped")
    return add


def add_file_options(parser: argparse.ArgumentParser, *, optional: bool = False, saved: bool = True) -> None:
    kinds = "a file or folder of edges, a schema's .toml, or PGLBox's .yaml"
    kinds = f"a saved table, {kinds}" if saved else kinds
    parser.add_argument("file", metavar="FILE", nargs="?" if optional else None, help=kinds)
    add = add_reading_options(parser)
    add("--names", action=argparse.BooleanOptionalAction, help="whether ids are text; by default the first rows decide")
    add("--edge-type", type=edge_type_of, metavar="SOURCE:RELATION:TARGET", help="make a typed graph of these types")
    add("--names-of", metavar="NODE_TYPE", help="with --edge-type, a side whose ids are text even if they are digits")
    add("--reverse", action="store_true", default=None, help="add each relation's reverse, as rev_RELATION")
    add("--direction", choices=DIRECTIONS, help="whose neighbours to sample; default out")
    add("--dedupe", action="store_true", default=None, help="keep one of each repeated edge")
    add("--num-nodes", type=int, metavar="N", help="the keys are 0 to N - 1")
    add("--edge-ids", action="store_true", default=None, help="keep each edge's row")
    add("--weight-bits", type=int, metavar="N", help="round each node's weights so that the largest has N bits")
    add("--host-limit", metavar="SIZE", help="of the builder's memory, such as 4GiB; the rest goes to temporary files")
    add("--temp-dir", metavar="FOLDER", help="for those files")
    add("--data", metavar="FOLDER", help="for PGLBox, in place of graph_data_local_path")


def is_configuration(path: str) -> bool:
    return path.lower().endswith((".yaml", ".yml"))


def read_graph(arguments: argparse.Namespace, memory: Reservation) -> tuple[Graph, list[Dialect]]:
    """Also returns how the files of edges were read, if there were any."""
    if is_saved_table(arguments.file):
        return _load(arguments, memory), []
    if is_configuration(arguments.file):
        return read_configuration(arguments, memory).graph, []
    with reading_edges(arguments, memory) as (build, dialects):
        return finished(build), dialects


@contextmanager
def reading_edges(arguments: argparse.Namespace, memory: Reservation) -> Iterator[Filled]:
    """Yields a build that has the file's edges, and how those were read."""
    common = {"memory": memory, "placement": arguments.placement}
    if is_schema(arguments.file):
        tables, keywords = read_schema(arguments.file)
        flags = _given(arguments, (*GRAPH_KEYS, "host_limit", "temp_dir"), "a schema file")
        with filled_from_tables(tables, keywords | flags | common) as filled:
            yield filled
        return
    flags = _given(arguments, (*EDGE_FLAGS, "names_of"), "a file of edges")
    if "names_of" in flags:
        if "edge_type" not in flags or "names" in flags:
            raise InputError("--names-of needs --edge-type, and takes the place of --names")
        flags["names"] = {flags.pop("names_of"): True}
    with advising_flags(), filled_from_table(arguments.file, flags | common) as filled:
        yield filled


def read_configuration(arguments: argparse.Namespace, memory: Reservation) -> PGLBoxData:
    options = _given(arguments, ("data", "dedupe"), "a configuration of PGLBox")
    with advising_flags():
        return read_pglbox(arguments.file, memory=memory, placement=arguments.placement, **options)


def load_graph(path: str, memory: Reservation, placement: str | None, *, with_rows: bool = True) -> Graph:
    """``with_rows`` allows the file of a feature or slot table, whose graph is then meant."""
    table = load(path, memory, placement=placement)
    if isinstance(table, Graph):
        return table
    if not with_rows:
        raise InputError(f"{path} holds a {type(table).__name__}, whose rows would be lost; give its graph's own file")
    graph: Graph = table.graph
    return graph


def _load(arguments: argparse.Namespace, memory: Reservation) -> Graph:
    _given(arguments, ("direction",), "a saved table, which is already built")
    graph = load_graph(arguments.file, memory, arguments.placement)
    if arguments.direction and any(each.direction != arguments.direction for each in schema_of(graph).relations):
        raise InputError(f"{arguments.file} was not built with --direction {arguments.direction}; build it again")
    return graph


def _given(arguments: argparse.Namespace, taken: Collection[str], what: str) -> dict[str, Any]:
    given = {
        name: value for name in (*EDGE_FLAGS, "names_of", "data") if (value := getattr(arguments, name)) is not None
    }
    if unfit := [name for name in given if name not in taken]:
        raise InputError(f"--{unfit[0].replace('_', '-')} does not apply to {arguments.file}, {what}")
    return given
