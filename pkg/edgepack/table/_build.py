"""Checks a caller's graph, and builds it on the host, so that a device never holds more than the finished table."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from edgepack._arguments import choice, flag, integer
from edgepack._errors import InputError, system_errors
from edgepack._settings import Settings
from edgepack.memory._reservation import Reservation, reservation_for
from edgepack.memory.arrays._inputs import gpu_of, host_ids
from edgepack.memory.storage._storage import Storage
from edgepack.table._columns import read_times, read_weights
from edgepack.table._edges import MAX_NODES, Ids, check_below, check_indptr
from edgepack.table._format import FEWEST_WEIGHT_BITS, USUAL_WEIGHT_BITS, Header
from edgepack.table.pipeline._context import BuildContext
from edgepack.table.pipeline._image import ImageBuilder
from edgepack.table.pipeline._node_times import GivenNodeTimes
from edgepack.table.pipeline._records import Edges
from edgepack.table.pipeline._scratch import Scratch
from edgepack.table.pipeline._vectors import CsrRows, Vector

V = TypeVar("V", bound=Vector)

DIRECTIONS = ("out", "in", "both")
NAMELESS = ("", "", "")


@dataclass(frozen=True)
class EdgeOptions:
    """The keywords that concern one relation, checked before any edge is touched. ``label`` follows names in errors."""

    direction: str
    dedupe: bool
    weights: object = None
    times: object = None
    edge_ids: bool = False
    weight_bits: int | None = None
    label: str = ""

    def __post_init__(self) -> None:
        choice(self.direction, f"direction{self.label}", DIRECTIONS)
        flag(self.dedupe, f"dedupe{self.label}")
        flag(self.edge_ids, f"edge_ids{self.label}")
        check_weight_bits(self.weight_bits, self.label)

    def read(self, src: object, dst: object, stream: object) -> Edges[Ids]:
        label = self.label
        sources, targets = host_ids(src, f"src{label}", stream), host_ids(dst, f"dst{label}", stream)
        if len(targets) != len(sources):
            raise InputError(f"src{label} has {len(sources)} entries but dst{label} has {len(targets)}")
        return self.with_columns(sources, targets, stream)

    def with_columns(self, sources: V, targets: V, stream: object) -> Edges[V | Ids]:
        label, size = self.label, len(sources)
        if (
            self.weight_bits is not None and self.weights is None and not label
        ):  # In a TypedGraph, it may be for others.
            raise InputError("weight_bits needs weights")
        weights = None if self.weights is None else read_weights(self.weights, f"weights{label}", size, "edges", stream)
        times = None if self.times is None else read_times(self.times, f"times{label}", size, "edges", stream)
        bits = check_weight_bits(self.weight_bits, label)
        return Edges(sources, targets, self.direction, bool(self.dedupe), weights, times, bool(self.edge_ids), bits)


def check_weight_bits(bits: int | None, label: str = "") -> int | None:
    return None if bits is None else integer(bits, f"weight_bits{label}", FEWEST_WEIGHT_BITS, USUAL_WEIGHT_BITS)


def time_pair(node_times: Any, name: str) -> tuple[object, object]:
    if not (isinstance(node_times, tuple | list) and len(node_times) == 2):
        raise InputError(f"{name} must be a pair, (keys, times), not a {type(node_times).__name__}")
    return node_times[0], node_times[1]


def read_node_times(node_times: object, label: str, stream: object) -> GivenNodeTimes | None:
    if node_times is None:
        return None
    keys, times = time_pair(node_times, name := f"node_times{label}")
    ids = host_ids(keys, f"{name}[0]", stream)
    return GivenNodeTimes(f"{name}[0]", ids, read_times(times, f"{name}[1]", len(ids), "keys", stream))


@dataclass
class NodeOptions:
    """The keywords that concern one node type."""

    num_nodes: int | None
    nodes: object
    label: str = ""

    def __post_init__(self) -> None:
        if self.num_nodes is not None:
            self.num_nodes = integer(self.num_nodes, f"num_nodes{self.label}", 0, MAX_NODES)

    def extra(self, times: GivenNodeTimes | None, stream: object) -> dict[str, Ids]:
        """The keys that are nodes whether or not they have an edge, by the name of their argument."""
        name = f"nodes{self.label}"
        listed = {} if self.nodes is None else {name: host_ids(self.nodes, name, stream)}
        return listed if times is None else listed | {times.name: times.keys}

    def check(self, columns: dict[str, Ids]) -> None:
        for name, ids in columns.items():
            if self.num_nodes is not None:
                check_below(ids, name, self.num_nodes)

    def add_to(self, image: ImageBuilder, name: str, columns: dict[str, Ids], times: GivenNodeTimes | None) -> None:
        self.check(columns)
        ids = columns.values() if self.num_nodes is None else self.num_nodes
        image.add_nodes(name, ids, any_unsigned(columns), times)


@dataclass
class Build:
    """Builds the image of a GraphTable, which has one node type and one relation, both nameless."""

    edges: EdgeOptions
    nodes: NodeOptions
    node_times: object
    memory: Reservation | None
    placement: str | None
    stream: object

    def __post_init__(self) -> None:
        self._placement = Settings.resolve(placement=self.placement).placement

    def from_edges(self, src: object, dst: object) -> tuple[Header, Storage]:
        memory = memory_near(self.memory, (src, dst))
        with host_scratch():
            edges = self.edges.read(src, dst, self.stream)
            times = read_node_times(self.node_times, "", self.stream)
            columns = {"src": edges.src, "dst": edges.dst} | self.nodes.extra(times, self.stream)
        with building(memory, sum(map(len, columns.values()))) as image:
            self.nodes.add_to(image, "", columns, times)
            image.add_edges(NAMELESS, edges)
            return image.store(memory, "GraphTable", self._placement)

    def from_csr(self, indptr: object, indices: object) -> tuple[Header, Storage]:
        memory = memory_near(self.memory, (indptr, indices))
        with host_scratch():
            starts, targets = host_ids(indptr, "indptr", self.stream), host_ids(indices, "indices", self.stream)
            check_indptr(starts, len(targets))
            edges: Edges[Vector] = self.edges.with_columns(CsrRows(starts), targets, self.stream)
            times = read_node_times(self.node_times, "", self.stream)
            rows, extra = len(starts) - 1, self.nodes.extra(times, self.stream)
        with building(memory, 2 * len(targets) + rows) as image:
            columns = {"indices": targets} | extra
            if self.nodes.num_nodes is None:
                check_below(targets, "indices", rows)
                ids: int | list[Ids] = [np.arange(rows), *extra.values()] if extra else rows
                image.add_nodes("", ids, any_unsigned(columns), times)
            elif self.nodes.num_nodes < rows:
                raise InputError(f"indptr describes {rows} rows, but num_nodes is {self.nodes.num_nodes}")
            else:
                self.nodes.add_to(image, "", columns, times)
            image.add_edges(NAMELESS, edges)
            return image.store(memory, "GraphTable", self._placement)


def any_unsigned(columns: dict[str, Ids]) -> bool:
    return any(ids.dtype == np.uint64 for ids in columns.values())


def memory_near(memory: Reservation | None, inputs: Iterable[object]) -> Reservation:
    gpus = (f"cuda:{ordinal}" for ordinal in map(gpu_of, inputs) if ordinal is not None)
    return reservation_for(memory, next(gpus, None))


@contextmanager
def building(memory: Reservation, ids: int) -> Iterator[ImageBuilder]:
    """Yields a builder that works wholly in host memory. ``ids`` is roughly how many it will be given."""
    with host_scratch(), closing(Scratch()) as scratch:
        context = BuildContext(scratch, memory.settings.threads, ids, progress=False)
        with context.workers:
            yield ImageBuilder(context)


def host_scratch() -> AbstractContextManager[None]:
    return system_errors("build the table")
