"""The samplers of a partitioned graph."""

from collections.abc import Sequence
from typing import Any, NoReturn

from edgepack.partition._engine import RemoteEngine
from edgepack.partition._graph import PartitionedGraph, check_partitioned, made_together
from edgepack.partition._negatives import TrueNegatives
from edgepack.partition._part import membership_of, refuse
from edgepack.sampling import _links, _neighbors, _random_seed
from edgepack.sampling._exclusion import link_ends
from edgepack.sampling._recipe import Options
from edgepack.sampling._sampler import Sampler


class _Collective(Sampler[Any]):
    _engine: RemoteEngine

    def _check_graph(self, graph: object) -> PartitionedGraph:
        return check_partitioned(graph, type(self).__name__)

    def _new_engine(self, options: Options, missing: str, device: str | None, name: str) -> RemoteEngine:
        return RemoteEngine(self.graph, options, missing, device, name, self._needs_times())

    def _needs_times(self) -> bool:
        return False

    def buffers(self, *arguments: Any, **keywords: Any) -> NoReturn:
        """A partitioned table refuses this."""
        refuse("A batch of fixed shape", "Each hop waits for other ranks, so use sample")

    def sample_into(self, *arguments: Any, **keywords: Any) -> NoReturn:
        """A partitioned table refuses this."""
        self.buffers()


class NeighborSampler(_Collective, _neighbors.NeighborSampler[Any]):
    """``edgepack.NeighborSampler`` for a partitioned graph. All ranks make it together, with the same arguments."""

    __init__ = made_together(_neighbors.NeighborSampler.__init__)

    def sample(
        self,
        seeds: object,
        *,
        random_seed: int | Sequence[int] | None = None,
        seed_times: object = None,
        stream: object = None,
    ) -> Any:
        """The batch that the whole table would give. Every rank calls this, with its own seeds or with none."""
        with membership_of(self.graph).channel.call(f"sampling around nodes of {self._engine.description}"):
            return super().sample(seeds, random_seed=random_seed, seed_times=seed_times, stream=stream)


class LinkSampler(_Collective, _links.LinkSampler[Any]):
    """``edgepack.LinkSampler`` for a partitioned graph. All ranks make it together, with the same arguments."""

    __init__ = made_together(_links.LinkSampler.__init__)

    def sample(
        self,
        src: object,
        dst: object,
        *,
        edge_type: object = None,
        negatives: object = None,
        exclude_edge_ids: object = None,
        random_seed: int | Sequence[int] | None = None,
        seed_times: object = None,
        stream: object = None,
    ) -> Any:
        """The batch that the whole table would give. Every rank calls this, with its own links or with none."""
        needs_search = self._negatives is not None and self._negatives.true
        activity = f"sampling around links of {self._engine.description}" + ", true=True" * needs_search
        with membership_of(self.graph).channel.call(activity):
            recorded, state = _random_seed.resolve(random_seed)
            if needs_search:
                found = self._true_negatives(src, edge_type, negatives is None, state, stream)
                negatives = found if negatives is None else negatives
            given: dict[str, Any] = {"negatives": negatives, "exclude_edge_ids": exclude_edge_ids}
            return super().sample(
                src, dst, edge_type=edge_type, **given, random_seed=recorded, seed_times=seed_times, stream=stream
            )

    def _needs_times(self) -> bool:
        return self._exclusion.mode == "own_time"

    def _true_negatives(self, src: object, edge_type: object, are_wanted: bool, state: int, stream: object) -> object:
        """The ranks' links may be of different types. Each type gets a search, in which all ranks take part."""
        engine, found = self._engine, None
        assert self._negatives is not None
        own = engine.schema.relation_number(self.edge_type if edge_type is None else edge_type)
        has_nodes = all(engine.options.num_nodes[end] for end in link_ends(engine.schema.relations[own]))
        own = own if are_wanted and has_nodes else -1
        call, view = engine.open(stream)
        with call:
            sums = engine.kept.negative_weights.copy()  # Closing the reservation clears the original.
            for relation in sorted(set(membership_of(self.graph).channel.from_each(own)) - {-1}):
                search = TrueNegatives(self.graph, call, view, relation, sums, state)
                keys = search.find(self._negatives, src if relation == own else [], stream)
                found = keys if relation == own else found
        return found
