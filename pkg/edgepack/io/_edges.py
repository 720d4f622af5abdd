"""read_edges: from a file or a folder, through a GraphBuilder, to a table."""

import itertools
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from edgepack._arguments import flag
from edgepack._arrow import import_arrow
from edgepack._errors import InputError, system_errors, warn
from edgepack._forks import forks_delayed
from edgepack._progress import progress_bar
from edgepack.io._datasets import find_edges
from edgepack.io._dialect import Dialect
from edgepack.io._files import file_name, parts_of, total_size
from edgepack.io._request import Chunk, Declared, DefaultColumn, DefaultDirection, Kind, make_request
from edgepack.memory._reservation import Reservation
from edgepack.memory.arrays._inputs import host_ids
from edgepack.table._build import EdgeOptions, NodeOptions, host_scratch, time_pair
from edgepack.table._builder import GraphBuilder, add_isolated_nodes, give_names
from edgepack.table._graph import GraphTable
from edgepack.table._names import as_names
from edgepack.table.saving._container import is_saved_table

_SRC, _DST, _OUT = DefaultColumn(0), DefaultColumn(1), DefaultDirection("out")
_DIALECT_OPTIONS = "format", "header", "names", "delimiter", "comments", "time_format"


def read_edges(
    path: str | os.PathLike[str],
    *,
    format: str | None = None,
    header: bool | None = None,
    src: int | str = _SRC,
    dst: int | str = _DST,
    weights: int | str | None = None,
    times: int | str | None = None,
    time_format: str | None = None,
    names: bool | None = None,
    delimiter: str | None = None,
    comments: bool | None = None,
    direction: str = _OUT,
    num_nodes: int | None = None,
    nodes: object = None,
    weight_bits: int | None = None,
    node_times: tuple[object, object] | None = None,
    edge_ids: bool = False,
    dedupe: bool = False,
    memory: Reservation | None = None,
    placement: str | None = None,
    stream: object = None,
    host_limit: int | str | None = None,
    temp_dir: str | os.PathLike[str] | None = None,
    progress: bool = True,
) -> GraphTable:
    """Build a table from a file of edges, or from a folder of such parts.

    It reads delimited text, adjacency lists, METIS, DIMACS and PACE ``.gr``, Matrix Market, Parquet, ``.npy`` and
    SciPy's ``.npz``, a piece at a time. A row that it cannot read is an ``InputError`` that names the file and the
    line. A file that may have been meant otherwise gives an ``EdgepackWarning`` that names the argument to settle it.
    The keywords that are not described here are those of ``GraphTable.from_edges`` and ``GraphBuilder``.

    Parameters
    ----------
    path : path
        Compressed if its name ends in ``.gz``, ``.bz2`` or ``.xz``. Text is UTF-8, in lines of at most 16 MiB.
    format : {"edges", "adjacency", "metis"}, optional
        Whether a line of text is one edge, a node and its neighbours, or as in METIS. By default it is an edge,
        except in a file named ``.adjlist``.
    header : bool, optional
        Whether a line of column names comes first. Above integers it is recognised; above names, you must say.
    src, dst, weights, times : int or str
        Columns, by name or by position from 0. Times are integers, decimal numbers or dates that start with the year.
    time_format : str, optional
        How other dates are written, in the codes of ``strptime``, such as ``"%d.%m.%Y"``.
    names : bool, optional
        Whether ids are text, for which ``graph.names`` gives keys. By default the first rows decide.
    delimiter : str, optional
        By default a tab, comma, semicolon, bar, "::" or white space, as the first rows show. " " is any white space.
    comments : bool, optional
        Whether lines that start with ``#`` or ``%`` are skipped. By default they are, but one that might as well
        be an edge between names is an error.
    nodes : vector, optional
        More nodes, which need have no edge: keys, or names if the ids are names. So are those of ``node_times``.

    Examples
    --------
    >>> import pathlib
    >>> _ = pathlib.Path("edges.csv").write_text("from,to\\n1,2\\n1,3\\n")
    >>> ep.read_edges("edges.csv", direction="both").num_edges
    4
    """
    with filled_builder(**locals()) as (builder, _):
        return builder.build()


@contextmanager
def filled_builder(path: object, **keywords: Any) -> Iterator[tuple[GraphBuilder, Dialect | None]]:
    """Does what ``read_edges`` does, up to the build. The dialect is that of the first part that has rows."""
    # These import Arrow, which a program that only samples should not wait for.
    import_arrow()
    with forks_delayed, system_errors("import the readers"):
        from edgepack.io._dictionary import Dictionary
        from edgepack.io._parts import read_parts

    options = (read_edges.__kwdefaults__ or {}) | keywords  # The builder gets what is not popped below.
    direction, nodes, num_nodes = (options.pop(name) for name in ("direction", "nodes", "num_nodes"))
    EdgeOptions(direction, options["dedupe"], edge_ids=options["edge_ids"], weight_bits=options["weight_bits"])
    timed, times = ([], None) if options["node_times"] is None else time_pair(options["node_times"], "node_times")
    path = file_name(path, "path")
    columns = {name: options.pop(name) for name in ("src", "dst", "weights", "times")}
    request = make_request(columns, **{name: options.pop(name) for name in _DIALECT_OPTIONS})
    request.chose_direction = not isinstance(direction, DefaultDirection)
    if is_saved_table(path):
        raise InputError(f"{path} is a saved table, which ep.load reads")
    path, published = find_edges(path)
    request.num_nodes = NodeOptions(published if num_nodes is None else num_nodes, nodes).num_nodes
    parts = parts_of(path)

    with host_scratch(), ExitStack() as building:
        with (
            progress_bar(flag(options["progress"], "progress"), "reading", total_size(parts), "B") as advance,
            closing(read_parts(parts, request, advance)) as reader,
        ):
            # The first rows settle what the ids are, and what the file declares.
            chunks: Iterable[Chunk] = itertools.chain(list(itertools.islice(reader, 1)), reader)
            declared, dictionary = request.declared or Declared(), None
            if request.kind in (Kind.NAMES, Kind.LONG_NUMBERS):
                if request.num_nodes is not None:
                    raise InputError(f"the ids in {path} are names, so num_nodes cannot number them; leave it out")
                timed, options["node_times"] = as_names(timed, "node_times[0]"), None
                dictionary, nodes = Dictionary(timed + as_names([] if nodes is None else nodes, "nodes")), None
                chunks = dictionary.encode(chunks)
            else:
                chunks = _with_one_sign(chunks)
                if declared.nodes and request.num_nodes is None:
                    nodes = _declared_nodes(declared.nodes, nodes, options["stream"])
            direction = "both" if declared.symmetric else str(direction)
            builder = GraphBuilder(direction=direction, num_nodes=request.num_nodes, nodes=nodes, **options)
            _add_chunks(building.enter_context(builder), chunks, list(request.columns)[2:])
        if request.doubt:
            warn(request.doubt)
        if dictionary:
            names, codes = dictionary.finish()
            give_names(builder, names, codes, None if times is None else (names.encode(timed), times))
        yield builder, request.dialect


def _declared_nodes(declared: range, more: object, stream: object) -> Any:
    numbers = np.arange(declared.start, declared.stop, dtype=np.uint32)
    if more is None:
        return numbers
    extra = host_ids(more, "nodes", stream)
    return np.concatenate([numbers, extra], dtype=np.uint64 if extra.dtype == np.uint64 else np.int64)


def _with_one_sign(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """Keys are unsigned if some need that and none is negative. The last chunk's type tells the builder."""
    last, unsigned, negative = None, False, False
    for chunk in chunks:
        if last:
            yield last
        ends = chunk.src, chunk.dst
        unsigned = unsigned or any(end.dtype == np.uint64 for end in ends)
        negative = negative or any(end.dtype.kind == "i" and end.min() < 0 for end in ends)
        src, dst = (end.view(np.int64) if end.dtype == np.uint64 else end for end in ends)
        last = replace(chunk, src=src, dst=dst)
    if last and unsigned and not negative:
        last = replace(last, src=last.src.astype(np.uint64), dst=last.dst.astype(np.uint64))
    if last:
        yield last


def _add_chunks(builder: GraphBuilder, chunks: Iterable[Chunk], columns: list[str]) -> None:
    dated = None
    for chunk in chunks:
        if chunk.nodes_only:
            add_isolated_nodes(builder, chunk.src)
            continue
        is_dated = chunk.times is not None and chunk.times.dtype.kind == "M"
        if dated not in (None, is_dated):
            raise InputError(f"{chunk.where(0)}: the times change between numbers and dates")
        dated = is_dated
        try:
            builder.add(chunk.src, chunk.dst, weights=chunk.weights, times=chunk.times)
        except InputError as error:
            raise InputError(f"{chunk.where(0)} and on: {error}") from error
    if dated is None:  # A table without edges still has its columns.
        builder.add([], [], **{name: np.empty(0, np.int64) for name in columns})
