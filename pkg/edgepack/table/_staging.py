"""A graph's checked inputs, held on the host until all have arrived and the image can be encoded."""

from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgepack._errors import InputError
from edgepack.table._dictionary import Dictionary, Text, is_text
from edgepack.table._edges import Ids, check_below
from edgepack.table._format import EdgeType
from edgepack.table._names import Names
from edgepack.table._options import EdgeOptions, NodeOptions, num_nodes_with_names
from edgepack.table._time_types import common_time_type, extremes_of, in_one_unit
from edgepack.table.pipeline._image import ImageBuilder
from edgepack.table.pipeline._node_times import GivenNodeTimes
from edgepack.table.pipeline._records import Edges
from edgepack.table.pipeline._scratch import Scratch
from edgepack.table.pipeline._vectors import ChunkedVector, RecodedVector, Vector, pieces

_AT_ONCE = 2**17


class _NodeType:
    """``vectors`` has every column that holds ids of this type. Once any is text, all hold provisional codes."""

    def __init__(self, num_nodes: int | None, label: str) -> None:
        self.num_nodes, self.label = num_nodes, label
        self.vectors: dict[Hashable, Vector] = {}
        self.dictionary: Dictionary | None = None
        self.unsigned = False
        self.times: GivenNodeTimes | None = None  # Its keys are in `vectors`, under its name.

    def check(self, name: str, ids: Ids | Text) -> None:
        if self.num_nodes is not None and is_text(ids):
            raise num_nodes_with_names(f"{name} holds names", self.label)
        if self.num_nodes is not None:
            check_below(ids, name, self.num_nodes)

    def use_names(self, scratch: Scratch) -> None:
        """The integers that came before become the names that are their digits."""
        self.dictionary = Dictionary()
        for key, vector in self.vectors.items():
            self.vectors[key] = codes = ChunkedVector(scratch)
            if isinstance(vector, ChunkedVector):
                vector.dtype = np.dtype(np.uint64 if self.unsigned else np.int64)
            for piece in pieces(vector, _AT_ONCE, last=True):
                codes.commit(codes.write(self.dictionary.encode(piece)))

    def add_to(self, image: ImageBuilder, name: str, time_dtype: np.dtype[Any] | None) -> Names | None:
        """Afterwards the vectors hold keys."""
        for vector in self.vectors.values():
            if isinstance(vector, ChunkedVector):
                vector.dtype = np.dtype(np.uint32 if vector.narrow else np.uint64)
        names, count, times = None, self.num_nodes, self.times
        if self.dictionary is not None:
            (names, ranks), self.dictionary = self.dictionary.finish(), None
            self.vectors, count = {key: RecodedVector(each, ranks) for key, each in self.vectors.items()}, len(names)
        if times is not None:
            keys = next(pieces(self.vectors[times.name], max(len(times.times), 1)), np.empty(0, np.int64))
            times = times._replace(keys=keys, times=times.times.astype(time_dtype, copy=False))
        image.add_nodes(name, self.vectors.values() if count is None else count, self.unsigned and not names, times)
        return names


class _Relation:
    """Its ids are with their node types, so ``vectors`` has only its weights and times."""

    def __init__(self, options: EdgeOptions) -> None:
        self.options = options
        self.vectors: dict[Hashable, Vector] = {}
        self.has_chunks = False
        self.time_extremes: dict[np.dtype[Any], NDArray[Any]] = {}  # The least and greatest time of each type.

    def check(self, columns: dict[str, Ids]) -> dict[np.dtype[Any], NDArray[Any]]:
        """Refuses a chunk that is unlike the earlier ones. Returns what ``time_extremes`` will be with it."""
        for name in ("times", "weights") if self.has_chunks else ():
            if (name in columns) != (name in self.vectors):
                has, lacks = ("this chunk", "the first") if name in columns else ("the first chunk", "this one")
                raise InputError(f"{has} has {name}, but {lacks} has none")
        if (times := columns.get("times")) is None:
            return {}
        ends = np.concatenate([self.time_extremes.get(times.dtype, times[:0]), extremes_of(times)])
        extremes = self.time_extremes | {times.dtype: extremes_of(ends)}
        _in_one_type(extremes)
        return extremes


class StagedGraph:
    """Takes node types, relations, and chunks of their edges. A chunk that is refused leaves no trace.

    If it ``borrows``, it keeps the caller's arrays instead of copying them, and takes one chunk for each relation.
    """

    def __init__(self, scratch: Scratch, *, borrows: bool) -> None:
        self._scratch, self._borrows = scratch, borrows
        self._node_types: dict[str, _NodeType] = {}
        self._relations: dict[EdgeType, _Relation] = {}
        self._reverses: Mapping[EdgeType, EdgeType] = {}
        self.is_torn = False  # A change was left half done, so nothing can be built any more.

    @property
    def num_ids(self) -> int:
        return sum(len(vector) for nodes in self._node_types.values() for vector in nodes.vectors.values())

    def has_names(self, node_type: str) -> bool:
        return self._node_types[node_type].dictionary is not None

    def add_node_type(self, name: str, options: NodeOptions, stream: object) -> None:
        nodes = self._node_types[name] = _NodeType(options.num_nodes, options.label)
        extra, times = options.read(stream)
        nodes.times = times and times._replace(keys=np.empty(0), times=np.array(times.times))
        for argument, ids in extra.items():
            self.add_nodes(name, argument, ids)

    def add_nodes(self, node_type: str, argument: str, ids: Ids | Text) -> None:
        """These are nodes whether or not they have an edge. Empty text still makes the type's ids names."""
        self._node_types[node_type].check(argument, ids)
        self._append({(node_type, argument): ids}, {}, {})

    def add_relation(self, name: EdgeType, options: EdgeOptions) -> None:
        self._relations[name] = _Relation(options)

    def add_edges(
        self, name: EdgeType, src: object, dst: object, weights: object, times: object, stream: object
    ) -> None:
        relation = self._relations[name]
        edges = relation.options.read(src, dst, weights, times, stream)
        self._node_types[name[0]].check(f"src{relation.options.label}", edges.src)
        self._node_types[name[2]].check(f"dst{relation.options.label}", edges.dst)
        columns = {key: column for key in ("weights", "times") if (column := getattr(edges, key)) is not None}
        extremes = relation.check(columns)
        self._append(
            {(name[0], (name, "src")): edges.src, (name[2], (name, "dst")): edges.dst}, columns, relation.vectors
        )
        with self._changing():
            relation.has_chunks, relation.time_extremes = True, extremes

    def set_relations(self, order: list[EdgeType], reverses: Mapping[EdgeType, EdgeType]) -> None:
        """The relations will be stored in this order, and then the reverse of each that has one."""
        self._relations, self._reverses = {name: self._relations[name] for name in order}, reverses

    def encode(self, image: ImageBuilder) -> dict[str, Names]:
        """Uses up the inputs. Returns the names of the node types that have any."""
        units = self._time_types()
        found = {
            name: nodes.add_to(image, name, units.get(f"node_times{nodes.label}"))
            for name, nodes in self._node_types.items()
        }
        edges = {name: self._edges(name, units) for name in self._relations}
        numbers = {name: number for number, name in enumerate([*edges, *self._reverses.values()])}
        for name, given in edges.items():
            reverse = self._reverses.get(name)
            image.add_edges(name, replace(given, reused=bool(reverse)), numbers[reverse] if reverse else None)
        for name, reverse in self._reverses.items():
            image.add_edges(reverse, edges[name].reversed(), numbers[name])
        return {name: names for name, names in found.items() if names is not None}

    def _append(
        self, ids: dict[tuple[str, Hashable], Ids | Text], columns: dict[str, Ids], vectors: dict[Hashable, Vector]
    ) -> None:
        """``ids`` is by node type and column. The other ``columns`` go into ``vectors``."""
        for (node_type, _), values in ids.items():
            if is_text(values) and self._node_types[node_type].dictionary is None:
                with self._changing():
                    self._node_types[node_type].use_names(self._scratch)
        chunk: list[tuple[dict[Hashable, Vector], Hashable, Ids]] = [(vectors, *each) for each in columns.items()]
        for (node_type, key), values in ids.items():
            nodes = self._node_types[node_type]
            chunk.append((nodes.vectors, key, values if nodes.dictionary is None else nodes.dictionary.encode(values)))
        if self._borrows:
            for owner, key, values in chunk:
                owner[key] = values
        else:
            self._copy(chunk)
        for (node_type, _), values in ids.items():
            self._node_types[node_type].unsigned |= not is_text(values) and values.dtype == np.uint64

    def _copy(self, chunk: list[tuple[dict[Hashable, Vector], Hashable, Ids]]) -> None:
        """No column grows until all have been written, so a full disk leaves them of equal length."""
        written = []
        for owner, key, values in chunk:
            vector = owner[key] if key in owner else ChunkedVector(self._scratch)
            assert isinstance(vector, ChunkedVector)
            written.append((owner, key, vector, vector.write(values)))
        with self._changing():
            for owner, key, vector, spans in written:
                vector.commit(spans)
                owner[key] = vector

    @contextmanager
    def _changing(self) -> Iterator[None]:
        self.is_torn = True
        yield
        self.is_torn = False

    def _time_types(self) -> dict[str, np.dtype[Any]]:
        """By argument. One seed time is compared with every relation and node type, so dates must share their unit."""
        relations, node_types = self._relations.values(), self._node_types.values()
        of_edges = {f"times{r.options.label}": _in_one_type(r.time_extremes) for r in relations if r.time_extremes}
        of_nodes = {f"node_times{nodes.label}": extremes_of(nodes.times.times) for nodes in node_types if nodes.times}
        return {name: ends.dtype for name, ends in in_one_unit(of_edges | of_nodes).items()}

    def _edges(self, name: EdgeType, units: dict[str, np.dtype[Any]]) -> Edges[Vector]:
        relation, nothing = self._relations[name], np.empty(0, np.uint32)
        src = self._node_types[name[0]].vectors.get((name, "src"), nothing)
        dst = self._node_types[name[2]].vectors.get((name, "dst"), nothing)
        weights, times = relation.vectors.get("weights"), relation.vectors.get("times")
        if isinstance(weights, ChunkedVector):
            weights.dtype = np.dtype(np.float64)
        if isinstance(times, np.ndarray):
            times = times.astype(units[f"times{relation.options.label}"], copy=False)
        elif times is not None:
            times.dtype = units[f"times{relation.options.label}"]
        return relation.options.of(src, dst, weights, times)


def _in_one_type(extremes: dict[np.dtype[Any], NDArray[Any]]) -> NDArray[Any]:
    """Joins them in the type that holds them all. That of an empty chunk counts only if all chunks are empty."""
    given = [times for times in extremes.values() if len(times)]
    if not given:
        return next(iter(extremes.values()))
    dtype = common_time_type(given, "the chunks' times")
    return np.concatenate([times.astype(dtype) for times in given])
