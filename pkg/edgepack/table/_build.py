"""Builds a graph from a caller's arrays, on the host, so that a device never holds more than the finished table."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edgepack._errors import InputError, system_errors
from edgepack._settings import Settings
from edgepack.memory._reservation import Reservation, reservation_for
from edgepack.memory.arrays._inputs import gpu_of, host_ids
from edgepack.memory.storage._storage import Storage
from edgepack.table._dictionary import is_text
from edgepack.table._edges import Ids, check_below, check_indptr
from edgepack.table._format import EdgeType, Header
from edgepack.table._names import Names
from edgepack.table._options import NAMELESS, EdgeOptions, NodeOptions
from edgepack.table._staging import StagedGraph
from edgepack.table.pipeline._context import BuildContext
from edgepack.table.pipeline._image import ImageBuilder
from edgepack.table.pipeline._records import Edges
from edgepack.table.pipeline._scratch import Scratch
from edgepack.table.pipeline._vectors import CsrRows, Vector


class GivenEdges(NamedTuple):
    """One relation's arguments. Of a CSR, ``first`` and ``second`` are indptr and indices; otherwise src and dst."""

    options: EdgeOptions
    first: object
    second: object
    weights: object
    times: object


@dataclass
class Build:
    kind: str
    memory: Reservation | None
    placement: str | None
    stream: object

    def __post_init__(self) -> None:
        self._placement = Settings.resolve(placement=self.placement).placement

    def from_edges(
        self,
        node_types: Mapping[str, NodeOptions],
        relations: Mapping[EdgeType, GivenEdges],
        reverses: Mapping[EdgeType, EdgeType],
    ) -> tuple[Header, Storage, dict[str, Names]]:
        memory = memory_near(self.memory, (end for given in relations.values() for end in (given.first, given.second)))
        with host_scratch(), closing(Scratch()) as scratch:
            staged = StagedGraph(scratch, borrows=True)
            for node_type, options in node_types.items():
                staged.add_node_type(node_type, options, self.stream)
            for name, given in relations.items():
                staged.add_relation(name, given.options)
                staged.add_edges(name, given.first, given.second, given.weights, given.times, self.stream)
            staged.set_relations(list(relations), reverses)
            with building(memory, staged.num_ids) as image:
                names = staged.encode(image)
                return *image.store(memory, self.kind, self._placement), names

    def from_csr(self, nodes: NodeOptions, given: GivenEdges) -> tuple[Header, Storage]:
        memory, stream = memory_near(self.memory, (given.first, given.second)), self.stream
        with host_scratch():
            starts, targets = host_ids(given.first, "indptr", stream), host_ids(given.second, "indices", stream)
            check_indptr(starts, len(targets))
            edges: Edges[Vector] = given.options.with_columns(
                CsrRows(starts), targets, given.weights, given.times, stream
            )
            rows, (extra, times) = len(starts) - 1, nodes.read(stream)
        columns = {"indices": targets} | extra
        if named := [name for name, ids in extra.items() if is_text(ids)]:
            raise InputError(f"{named[0]} holds names, but the nodes of a CSR are numbered")
        ids: int | list[Ids]
        if nodes.num_nodes is None:
            check_below(targets, "indices", rows)
            ids = [np.arange(rows), *extra.values()] if extra else rows
        elif nodes.num_nodes < rows:
            raise InputError(f"indptr describes {rows} rows, but num_nodes is {nodes.num_nodes}")
        else:
            ids = nodes.num_nodes
            for name, column in columns.items():
                check_below(column, name, nodes.num_nodes)
        with building(memory, 2 * len(targets) + rows) as image:
            image.add_nodes("", ids, any(column.dtype == np.uint64 for column in columns.values()), times)
            image.add_edges(NAMELESS, edges)
            return image.store(memory, self.kind, self._placement)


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
