"""Checks a caller's graph, and builds it on the host, so that a device never holds more than the finished table."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from edgepack._arguments import choice, flag, integer
from edgepack._errors import EdgepackError, InputError, OutOfMemoryError
from edgepack._settings import Settings
from edgepack.memory._inputs import gpu_of, host_ids
from edgepack.memory._reservation import Reservation, reservation_for
from edgepack.memory._storage import Storage
from edgepack.table._columns import read_times, read_weights
from edgepack.table._edges import MAX_NODES, Ids, KeySet, check_below, csr_rows, distinct_keys
from edgepack.table._format import Header
from edgepack.table._image import Edges, Image

DIRECTIONS = ("out", "in", "both")


@dataclass(frozen=True)
class EdgeOptions:
    """The keywords that concern one relation, checked before any edge is touched. ``label`` follows names in errors."""

    direction: str
    dedupe: bool
    weights: object = None
    times: object = None
    edge_ids: bool = False
    label: str = ""

    def __post_init__(self) -> None:
        choice(self.direction, f"direction{self.label}", DIRECTIONS)
        flag(self.dedupe, f"dedupe{self.label}")
        flag(self.edge_ids, f"edge_ids{self.label}")

    def read(self, src: object, dst: object, stream: object) -> Edges:
        label = self.label
        sources, targets = host_ids(src, f"src{label}", stream), host_ids(dst, f"dst{label}", stream)
        size = len(sources)
        if len(targets) != size:
            raise InputError(f"src{label} has {size} entries but dst{label} has {len(targets)}")
        weights = None if self.weights is None else read_weights(self.weights, f"weights{label}", size, "edges", stream)
        times = None if self.times is None else read_times(self.times, f"times{label}", size, stream)
        return Edges(sources, targets, self.direction, bool(self.dedupe), weights, times, bool(self.edge_ids))


@dataclass
class NodeOptions:
    """The keywords that concern one node type."""

    num_nodes: int | None
    nodes: object
    label: str = ""

    def __post_init__(self) -> None:
        if self.num_nodes is not None:
            self.num_nodes = integer(self.num_nodes, f"num_nodes{self.label}", 0, MAX_NODES)

    def extra(self, stream: object) -> dict[str, Ids]:
        name = f"nodes{self.label}"
        return {} if self.nodes is None else {name: host_ids(self.nodes, name, stream)}

    def keys(self, columns: dict[str, Ids]) -> KeySet:
        return distinct_keys(*columns.values()) if self.num_nodes is None else _dense_keys(self.num_nodes, columns)


@dataclass
class Build:
    """The making of a GraphTable: one node type and one relation, both nameless."""

    edges: EdgeOptions
    nodes: NodeOptions
    memory: Reservation | None
    placement: str | None
    stream: object

    def __post_init__(self) -> None:
        self._placement = Settings.resolve(placement=self.placement).placement

    def from_edges(self, src: object, dst: object) -> tuple[Header, Storage]:
        with building(self.memory, (src, dst)) as image:
            edges = self.edges.read(src, dst, self.stream)
            columns = {"src": edges.src, "dst": edges.dst} | self.nodes.extra(self.stream)
            return self._store(image, edges, self.nodes.keys(columns), columns)

    def from_csr(self, indptr: object, indices: object) -> tuple[Header, Storage]:
        with building(self.memory, (indptr, indices)) as image:
            starts, targets = host_ids(indptr, "indptr", self.stream), host_ids(indices, "indices", self.stream)
            edges = self.edges.read(csr_rows(starts, len(targets)), targets, self.stream)
            rows, extra = len(starts) - 1, self.nodes.extra(self.stream)
            columns = {"indices": targets} | extra
            if self.nodes.num_nodes is None:
                keys = _dense_keys(rows, {"indices": targets})
                keys = distinct_keys(np.arange(rows), *extra.values()) if extra else keys
            elif self.nodes.num_nodes < rows:
                raise InputError(f"indptr describes {rows} rows, but num_nodes is {self.nodes.num_nodes}")
            else:
                keys = self.nodes.keys(columns)
            return self._store(image, edges, keys, columns)

    def _store(self, image: Image, edges: Edges, keys: KeySet, columns: dict[str, Ids]) -> tuple[Header, Storage]:
        image.add_nodes("", keys, any_unsigned(columns))
        image.add_edges(("", "", ""), edges)
        return image.store("GraphTable", self._placement)


def any_unsigned(columns: dict[str, Ids]) -> bool:
    return any(ids.dtype == np.uint64 for ids in columns.values())


def _dense_keys(num_nodes: int, columns: dict[str, Ids]) -> KeySet:
    for name, ids in columns.items():
        check_below(ids, name, num_nodes)
    return KeySet(num_nodes, 0, None)


@contextmanager
def building(memory: Reservation | None, inputs: Iterable[object]) -> Iterator[Image]:
    gpus = (f"cuda:{ordinal}" for ordinal in map(gpu_of, inputs) if ordinal is not None)
    try:
        yield Image(reservation_for(memory, next(gpus, None)))
    except MemoryError as error:
        if isinstance(error, EdgepackError):
            raise
        raise OutOfMemoryError(f"the host has too little memory to build the table: {error}") from error
