"""Takes tables of edges into a build, a chunk at a time."""

import itertools
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from edgepack._arguments import flag, instance
from edgepack._arrow import import_arrow
from edgepack._errors import InputError
from edgepack.io._dialect import Dialect
from edgepack.io._request import Chunk, Declared, DefaultDirection, Kind
from edgepack.io._table import READING_OPTIONS, EdgeTable
from edgepack.table import _options
from edgepack.table._chunked_build import ChunkedBuild
from edgepack.table._dictionary import as_text, holds_text, is_text
from edgepack.table._format import EdgeType
from edgepack.table._names import as_names
from edgepack.table._options import NAMELESS, EdgeOptions, NodeOptions
from edgepack.table._staging import StagedGraph

OUT = DefaultDirection("out")
ONE_NODE_TYPE = "node"  # That of a graph whose relations are in a column.
_OF_RELATIONS = {"direction": OUT, "dedupe": False, "edge_ids": False, "weight_bits": None, "reverse": False}
_OF_NODES = "num_nodes", "nodes", "node_times"
_OF_BUILD = {"memory": None, "placement": None, "host_limit": None, "temp_dir": None, "progress": True}
_NO_IDS = np.empty(0, np.int64)

Filled = tuple[ChunkedBuild, list[Dialect]]  # A dialect is that of a table's first part that has rows.


class _Source(NamedTuple):
    table: EdgeTable
    edge_type: EdgeType  # With a column of relations, only its node types count.
    options: EdgeOptions
    reverse: object


@contextmanager
def filled_from_table(path: object, keywords: Mapping[str, Any]) -> Iterator[Filled]:
    """Does what ``read_edges`` does, up to the build. ``keywords`` may leave any of its own out."""
    edge_type, column, given = keywords.get("edge_type"), keywords.get("relation"), _OF_RELATIONS | dict(keywords)
    if edge_type is not None and column is not None:
        raise InputError("give edge_type or relation, not both")
    if edge_type is None and column is None:
        if flag(given["reverse"], "reverse"):
            raise InputError('reverse needs edge_type= or relation=; without types, say direction="both"')
        source = _source(path, NAMELESS, given)
        count, nodes, times = map(keywords.get, _OF_NODES)
        node_types = {"": NodeOptions(source.table.published_nodes if count is None else count, nodes, times)}
    else:
        name = (ONE_NODE_TYPE, "", ONE_NODE_TYPE) if edge_type is None else _options.check_edge_type(edge_type)
        if column is not None:
            flag(given["reverse"], "reverse")
        source = _source(path, name, given)
        by_type = (_of_only_type(given.get(keyword), name) for keyword in _OF_NODES)
        node_types = _options.typed_node_options(name[::2], *by_type)
    with _filled([source], node_types, keywords) as filled:
        yield filled


@contextmanager
def filled_from_tables(tables: object, keywords: Mapping[str, Any]) -> Iterator[Filled]:
    """The same for ``read_graph``."""
    tables = instance(tables, "tables", Mapping)  # type: ignore[type-abstract]
    names = list(map(_options.check_edge_type, tables))
    by_type = {key: _options.by_edge_type(keywords.get(key, v), key, names, v) for key, v in _OF_RELATIONS.items()}
    sources = []
    for name in names:
        own = _own_keywords(name, tables[name])
        given = dict(keywords) | {key: by[name] for key, by in by_type.items()} | own
        sources.append(_source(own["path"], name, given))
    ends = (end for name in names for end in name[::2])
    with _filled(sources, _options.typed_node_options(ends, *map(keywords.get, _OF_NODES)), keywords) as filled:
        yield filled


def _own_keywords(name: EdgeType, table: object) -> dict[str, Any]:
    own = dict(table) if isinstance(table, Mapping) else {"path": table}
    allowed = ["path", *(each for each in READING_OPTIONS if each != "relation"), *_OF_RELATIONS]
    if unknown := [key for key in own if key not in allowed]:
        raise InputError(f"the table of {name!r} has the unknown keyword {unknown[0]!r}; it takes {', '.join(allowed)}")
    if "path" not in own:
        raise InputError(f"the table of {name!r} has no path")
    return own


def _of_only_type(value: object, name: EdgeType) -> object:
    """Where there is one node type, an option need not be a mapping by type."""
    return {name[0]: value} if name[0] == name[2] and not (value is None or isinstance(value, dict)) else value


def _source(path: object, name: EdgeType, given: Mapping[str, Any]) -> _Source:
    is_typed = name is not NAMELESS
    label = _options.label_of(name) if is_typed and given.get("relation") is None else ""
    options = EdgeOptions(given["direction"], given["dedupe"], given["edge_ids"], given["weight_bits"], label)
    _options.reverse_relations(given["reverse"], {name: options})
    table = EdgeTable(path, given, (name[0], name[2]) if is_typed else None)
    table.request.chose_direction = not isinstance(options.direction, DefaultDirection)
    return _Source(table, name, replace(options, direction=str(options.direction)), given["reverse"])


@contextmanager
def _filled(
    sources: list[_Source], node_types: dict[str, NodeOptions], keywords: Mapping[str, Any]
) -> Iterator[Filled]:
    given = {name: keywords.get(name, default) for name, default in _OF_BUILD.items()}
    kind = "GraphTable" if sources and sources[0].edge_type is NAMELESS else "TypedGraph"
    if isinstance(names := keywords.get("names"), Mapping) and (stray := [n for n in names if n not in node_types]):
        raise InputError(f"unknown node type {stray[0]!r} in names; the graph has {', '.join(map(repr, node_types))}")
    with closing(ChunkedBuild(kind, **given)) as build:
        with build.staging() as staged:
            for node_type, options in node_types.items() if kind == "TypedGraph" else ():
                staged.add_node_type(node_type, options, keywords.get("stream"))
            relations: dict[EdgeType, EdgeOptions] = {}
            reverse: dict[EdgeType, object] = {}
            for source in sources:
                relations |= (
                    added := _TableFiller(staged, source, node_types).fill(given["progress"], keywords.get("stream"))
                )
                for name in added:
                    reverse[name] = _options.by_edge_type(source.reverse, "reverse", [name], False)[name]
            staged.set_relations(list(relations), _options.reverse_relations(reverse, relations))
        yield build, [dialect for source in sources if (dialect := source.table.request.dialect)]


class _TableFiller:
    def __init__(self, staged: StagedGraph, source: _Source, node_types: dict[str, NodeOptions]) -> None:
        self._staged, self._table, self._name, self._options = staged, source.table, source.edge_type, source.options
        self._ends = {"src": source.edge_type[0], "dst": source.edge_type[2]}
        self._nodes = {end: node_types[node_type] for end, node_type in self._ends.items()}
        self._relations: dict[EdgeType, EdgeOptions] = {}
        self._unsigned: set[str] = set()  # These two have the node types of which some id is so.
        self._negative: set[str] = set()

    def fill(self, progress: object, stream: object) -> dict[EdgeType, EdgeOptions]:
        """Returns the relations that the table had."""
        request, counts = self._table.request, [nodes.num_nodes for nodes in self._nodes.values()]
        request.num_nodes = None if None in counts else max(filter(None, counts), default=0)
        with self._table.reading(progress) as chunks:
            if self._name is NAMELESS:
                self._add_only_node_type(stream)
            for end, named in (request.named_ends or {}).items():
                if named:
                    self._use_names(end, [])
            self._add_declared(request.declared or Declared())
            self._add_chunks(chunks)
        if not self._relations and "relation" not in request.columns:  # A table without edges still has its columns.
            columns: dict[str, Any] = dict.fromkeys(list(request.columns)[2:], _NO_IDS)
            self._add_edges(self._name, Chunk(lambda row: self._table.name, _NO_IDS, _NO_IDS, **columns))
        for node_type in self._unsigned - self._negative:
            self._staged.add_nodes(node_type, "nodes", np.empty(0, np.uint64))
        return dict(sorted(self._relations.items()))

    def _add_only_node_type(self, stream: object) -> None:
        """The table's first rows have settled whether ``nodes`` holds names."""
        nodes, kind = self._nodes["src"], self._table.request.kind
        if kind in (Kind.NAMES, Kind.LONG_NUMBERS):
            self._staged.add_node_type("", replace(nodes, nodes=None), stream)
            self._use_names("src", [] if nodes.nodes is None else as_names(nodes.nodes, "nodes"))
            return
        self._staged.add_node_type("", nodes, stream)
        if kind is Kind.INTEGERS and self._staged.has_names(""):
            given = "nodes" if holds_text(nodes.nodes) else "node_times"
            raise InputError(f"{given} holds names, but the ids in {self._table.name} are integers; say names=True")

    def _use_names(self, end: str, nodes: list[str]) -> None:
        if self._nodes[end].num_nodes is not None:
            raise _options.num_nodes_with_names(f"the ids in {self._table.name} are names", self._nodes[end].label)
        pa = import_arrow()
        self._staged.add_nodes(self._ends[end], "nodes", pa.array(nodes, pa.large_string()))

    def _add_declared(self, declared: Declared) -> None:
        if declared.symmetric:
            self._options = replace(self._options, direction="both")
        for end, nodes in self._table.declared_nodes().items():
            if nodes and self._nodes[end].num_nodes is None:
                self._staged.add_nodes(self._ends[end], "nodes", np.arange(nodes.start, nodes.stop, dtype=np.uint32))

    def _add_chunks(self, chunks: Iterator[Chunk]) -> None:
        dated = None
        for chunk in map(self._with_signed_ids, chunks):
            if chunk.nodes_only:
                self._staged.add_nodes(self._ends["src"], "nodes", chunk.src)
                continue
            is_dated = chunk.times is not None and chunk.times.dtype.kind == "M"
            if dated not in (None, is_dated):
                raise InputError(f"{chunk.where(0)}: the times change between numbers and dates")
            dated = is_dated
            if chunk.relations is None:
                self._add_edges(self._name, chunk)
            else:
                for relation, rows in by_relation(chunk):
                    self._add_edges((self._name[0], relation, self._name[2]), rows)

    def _with_signed_ids(self, chunk: Chunk) -> Chunk:
        """Keys are unsigned if some need that and none is negative, which is known only at the end."""
        for end, node_type in self._ends.items():
            if is_text(ids := getattr(chunk, end)):
                continue
            if ids.dtype == np.uint64 and self._staged.has_names(node_type):
                chunk = replace(chunk, **{end: as_text(ids)})
            elif ids.dtype == np.uint64:
                self._unsigned.add(node_type)
                chunk = replace(chunk, **{end: ids.view(np.int64)})
            elif ids.dtype.kind == "i" and ids.min() < 0:
                self._negative.add(node_type)
        return chunk

    def _add_edges(self, name: EdgeType, chunk: Chunk) -> None:
        if name not in self._relations:
            has_label = self._options.label or name is NAMELESS
            self._relations[name] = (
                self._options if has_label else replace(self._options, label=_options.label_of(name))
            )
            self._staged.add_relation(name, self._relations[name])
        try:
            self._staged.add_edges(name, chunk.src, chunk.dst, chunk.weights, chunk.times, None)
        except InputError as error:
            raise InputError(f"{chunk.where(0)} and on: {error}") from error


def by_relation(chunk: Chunk) -> Iterator[tuple[str, Chunk]]:
    """The rows of each relation keep their order."""
    encoded = chunk.relations.dictionary_encode()
    order = (codes := encoded.indices.to_numpy()).argsort(kind="stable")
    columns = {name: getattr(chunk, name) for name in ("src", "dst", "weights", "times")}
    columns = {name: column.take(order) for name, column in columns.items() if column is not None}
    bounds = itertools.pairwise([0, *np.bincount(codes).cumsum().tolist()])
    for relation, (start, stop) in zip(encoded.dictionary.to_pylist(), bounds, strict=True):
        yield relation, Chunk(chunk.where, **{name: column[start:stop] for name, column in columns.items()})
