"""The public properties that NeighborSampler and LinkSampler share."""

from typing import Any, Generic, TypeVar

import numpy as np

from edgepack._arguments import integer
from edgepack.memory._reservation import new_owner
from edgepack.sampling._engine import BatchEngine
from edgepack.sampling._plan import MAX_ITEMS
from edgepack.sampling._recipe import Options
from edgepack.table._graph import GraphTable
from edgepack.table._stored import StoredGraph, check_whole
from edgepack.table._typed import TypedGraph

AnyGraph = TypeVar("AnyGraph", bound=GraphTable | TypedGraph, covariant=True)


class Sampler(Generic[AnyGraph]):
    def __init__(
        self, graph: AnyGraph, options: Options, batch_size: int | None, missing: str, device: str | None, kind: str
    ) -> None:
        self._graph, name = graph, new_owner(graph.memory, kind)
        self._batch_size = None if batch_size is None else integer(batch_size, "batch_size", 1, MAX_ITEMS)
        self._engine = self._new_engine(options, missing, device, name)

    def _check_graph(self, graph: object) -> StoredGraph:
        return check_whole(graph, f"edgepack.{type(self).__name__}", has_collective_form=True)

    def _new_engine(self, options: Options, missing: str, device: str | None, name: str) -> BatchEngine:
        return BatchEngine(self._graph, options, missing, device, name)

    @property
    def graph(self) -> AnyGraph:
        """The table that it samples."""
        return self._graph

    @property
    def fanouts(self) -> Any:
        """A list; or for a TypedGraph, a mapping by edge type."""
        schema = self._engine.schema
        pairs = zip(schema.relations, self._engine.options.relations, strict=True)
        fanouts = {stored.name: list(relation.fanouts) for stored, relation in pairs}
        return fanouts if schema.typed else fanouts.popitem()[1]

    @property
    def batch_size(self) -> int | None:
        """The usual number of seeds or links, if it was given one."""
        return self._batch_size

    @property
    def temporal(self) -> str | None:
        """ "uniform" or "last", or None if it ignores times."""
        return self._engine.options.method.request.temporal

    @property
    def revisit(self) -> bool:
        """Whether every node draws at every hop."""
        return self._engine.options.revisit

    @property
    def edge_values(self) -> bool:
        """Whether batches have the edges' times and weights."""
        return self._engine.options.edge_values

    @property
    def index_dtype(self) -> np.dtype[Any]:
        """The type of a batch's indices and positions."""
        return np.dtype(f"int{8 * self._engine.options.index_bytes}")

    @property
    def device(self) -> str:
        """Where it samples, and where its batches are."""
        return self._engine.pool.backend.name

    @property
    def max_batch_bytes(self) -> int | None:
        """The most that one batch of up to ``batch_size`` seeds can need; None without a ``batch_size``."""
        return self._engine.max_batch_bytes()

    def __repr__(self) -> str:
        return f"{type(self).__name__}(fanouts={self.fanouts}, batch_size={self.batch_size}, device={self.device!r})"


def engine_of(sampler: Sampler[Any]) -> BatchEngine:
    return sampler._engine
