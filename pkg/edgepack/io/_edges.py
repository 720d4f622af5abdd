"""read_edges and read_graph: from files and DataFrames to a table."""

import os
from collections.abc import Mapping
from typing import Any, overload

from edgepack.io._filling import OUT, filled_from_table, filled_from_tables
from edgepack.io._table import DST, SRC
from edgepack.memory._reservation import Reservation
from edgepack.memory.arrays._inputs import gpu_of
from edgepack.table._chunked_build import ChunkedBuild
from edgepack.table._format import EdgeType
from edgepack.table._graph import GraphTable
from edgepack.table._typed import TypedGraph


@overload
def read_edges(path: object, *, edge_type: EdgeType, **keywords: Any) -> TypedGraph: ...
@overload
def read_edges(path: object, *, relation: int | str, **keywords: Any) -> TypedGraph: ...
@overload
def read_edges(path: object, *, edge_type: None = None, relation: None = None, **keywords: Any) -> GraphTable: ...
def read_edges(  # type: ignore[misc]
    path: object,
    *,
    format: str | None = None,
    header: bool | None = None,
    src: int | str = SRC,
    dst: int | str = DST,
    weights: int | str | None = None,
    times: int | str | None = None,
    time_format: str | None = None,
    edge_type: EdgeType | None = None,
    relation: int | str | None = None,
    reverse: bool | str = False,
    names: bool | Mapping[str, bool] | None = None,
    delimiter: str | None = None,
    comments: bool | None = None,
    direction: str = OUT,
    num_nodes: int | Mapping[str, int] | None = None,
    nodes: object = None,
    weight_bits: int | None = None,
    node_times: object = None,
    edge_ids: bool = False,
    dedupe: bool = False,
    memory: Reservation | None = None,
    placement: str | None = None,
    stream: object = None,
    host_limit: int | str | None = None,
    temp_dir: str | os.PathLike[str] | None = None,
    progress: bool = True,
) -> GraphTable | TypedGraph:
    """Build a table from a file of edges, a DataFrame, or several such parts.

    It reads delimited text, adjacency lists, METIS, DIMACS and PACE ``.gr``, Matrix Market, Parquet, ``.npy`` and
    SciPy's ``.npz``, a piece at a time. A row that it cannot read is an ``InputError`` that names the file and the
    line. A file that may have been meant otherwise gives an ``EdgepackWarning`` that names the argument to settle it.
    The keywords that are not described here are those of ``GraphTable.from_edges`` and ``GraphBuilder``.

    Parameters
    ----------
    path : path, DataFrame or list of those
        A file, a folder of parts, a DataFrame of pandas, or anything with ``__arrow_c_stream__``. A file is compressed
        if its name ends in ``.gz``, ``.bz2`` or ``.xz``. Text is UTF-8, in lines of at most 16 MiB.
    format : {"edges", "adjacency", "metis"}, optional
        Whether a line of text is one edge, a node and its neighbours, or as in METIS. By default it is an edge,
        except in a file named ``.adjlist``.
    header : bool, optional
        Whether a line of column names comes first. Above integers it is recognised; above names, you must say.
    src, dst, weights : int or str
        A column, by name or by position from 0.
    times : int or str
        A column of integers, decimal numbers, or dates that start with the year.
    time_format : str, optional
        How other dates are written, in the codes of ``strptime``, such as ``"%d.%m.%Y"``.
    edge_type : (str, str, str), optional
        ``(source type, relation, target type)``. The result is a ``TypedGraph``, in which each node type has ids of its
        own. With two node types, ``num_nodes``, ``nodes`` and ``node_times`` must be mappings by node type.
    relation : int or str, optional
        A column that names each edge's relation. The result is a ``TypedGraph`` with the one node type "node". An
        edge's id is its place among those of its relation. By default the ends are the first two other columns.
    reverse : bool or str
        With either of those two, add each relation's reverse, as ``TypedGraph.from_edges`` does.
    names : bool, or mapping from node type to one, optional
        Whether ids are text, for which ``graph.names`` gives keys. By default the first rows decide.
    delimiter : str, optional
        By default a tab, comma, semicolon, bar, "::" or white space, as the first rows show. " " is any white space.
    comments : bool, optional
        Whether lines that start with ``#`` or ``%`` are skipped. By default they are, but one that might as well
        be an edge between names is an error.
    nodes : vector, optional
        More nodes, which need have no edge. If the file's ids are names, give names, here and in ``node_times``.

    Examples
    --------
    >>> import pathlib
    >>> _ = pathlib.Path("edges.csv").write_text("from,to\\n1,2\\n1,3\\n")
    >>> ep.read_edges("edges.csv", direction="both").num_edges
    4
    """
    with filled_from_table(path, locals()) as (build, _):
        return finished(build, gpu_of(nodes))


def read_graph(
    tables: Mapping[EdgeType, object],
    *,
    header: bool | None = None,
    names: bool | Mapping[str, bool] | None = None,
    delimiter: str | None = None,
    reverse: bool | Mapping[EdgeType, bool | str] = False,
    direction: str | Mapping[EdgeType, str] = OUT,
    num_nodes: Mapping[str, int] | None = None,
    nodes: Mapping[str, object] | None = None,
    weight_bits: int | Mapping[EdgeType, int] | None = None,
    node_times: Mapping[str, tuple[object, object]] | None = None,
    edge_ids: bool | Mapping[EdgeType, bool] = False,
    dedupe: bool | Mapping[EdgeType, bool] = False,
    memory: Reservation | None = None,
    placement: str | None = None,
    stream: object = None,
    host_limit: int | str | None = None,
    temp_dir: str | os.PathLike[str] | None = None,
    progress: bool = True,
) -> TypedGraph:
    """Build a typed graph from a table of edges for each edge type.

    A node type has the same nodes in every table. Its ids are names if any of them is text, and an integer then stands
    for its digits. The keywords are those of ``read_edges`` and ``TypedGraph.from_edges``.

    Parameters
    ----------
    tables : mapping by edge type
        Each is what ``read_edges`` takes as ``path``; or a dict of ``path`` and the keywords that concern that table,
        such as ``src``, ``times`` or ``direction``.

    Examples
    --------
    >>> import pathlib
    >>> _ = pathlib.Path("ratings.csv").write_text("user,item,stars\\nann,2,5\\nbo,7,3\\n")
    >>> _ = pathlib.Path("follows.csv").write_text("who,whom\\nann,cy\\n")
    >>> tables = {
    ...     ("user", "rates", "item"): dict(path="ratings.csv", weights="stars", reverse=True),
    ...     ("user", "follows", "user"): "follows.csv",
    ... }
    >>> graph = ep.read_graph(tables, header=True)
    >>> list(graph.names["user"]), graph.keys("item").tolist()
    (['ann', 'bo', 'cy'], [2, 7])
    """
    with filled_from_tables(tables, locals()) as (build, _):
        return TypedGraph(*build.store(None))


def finished(build: ChunkedBuild, gpu: int | None = None) -> GraphTable | TypedGraph:
    """Without a reservation, the table goes to that GPU if there is one."""
    kind = TypedGraph if build.kind == "TypedGraph" else GraphTable
    return kind(*build.store(None, None if gpu is None else f"cuda:{gpu}"))
