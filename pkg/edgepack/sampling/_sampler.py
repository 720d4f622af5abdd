"""What every sampler of batches is: options, plans for them, and a workspace on one device."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

from edgepack._arguments import instance, integer, tolerates_missing
from edgepack._errors import InputError
from edgepack.memory._report import Holding
from edgepack.memory._reservation import pool_on, register
from edgepack.memory.allocator._heap import Block
from edgepack.memory.arrays._call import Call
from edgepack.sampling import _hops
from edgepack.sampling._batch import Fields, arrange
from edgepack.sampling._options import check_times
from edgepack.sampling._plan import MAX_ITEMS, Seeding, first_stretch, worst_case
from edgepack.sampling._recipe import Filters, Options, Recipe, make_recipe
from edgepack.sampling._seed import RandomSeed
from edgepack.sampling._seeds import Seeds, link_bytes
from edgepack.sampling._workspace import Plan
from edgepack.table._stored import StoredGraph
from edgepack.table._view import GraphView

_REMEMBERED = 64


class Kept:
    """Blocks that last as long as a sampler, or until its reservation closes."""

    def __init__(self) -> None:
        self.workspace: list[Block] = []  # A call borrows it; one that finds it gone or too small allocates.
        self.sums: dict[int, Block] = {}

    def close(self) -> None:
        self.workspace.clear()
        self.sums.clear()

    def holdings(self) -> Iterable[Holding]:
        return ()


class Sampler:
    def __init__(
        self, graph: StoredGraph, options: Options, batch_size: int | None, missing: str, device: str | None, name: str
    ) -> None:
        self._graph, self._options, self._strict = graph, options, not tolerates_missing(missing)
        self._batch_size = None if batch_size is None else integer(batch_size, "batch_size", 1, MAX_ITEMS)
        self._pool = pool_on(graph.memory, device)
        self._pool.backend.check_process()
        self._pool.check_open()
        self._workspace_owner, self._batch_owner = f"{name} workspace", f"{name} batches"
        self._kept = Kept()
        self._plans: dict[Hashable, Plan] = {}
        self._usual: list[tuple[Recipe, Seeding]] = []
        register(graph.memory, self._kept)

    @property
    def graph(self) -> Any:
        return self._graph

    @property
    def fanouts(self) -> Any:
        """A list; or for a TypedGraph, a mapping by edge type."""
        pairs = zip(self._graph._header.relations, self._options.relations, strict=True)
        fanouts = {stored.name: list(relation.fanouts) for stored, relation in pairs}
        return fanouts if self._graph._typed else fanouts.popitem()[1]

    @property
    def batch_size(self) -> int | None:
        return self._batch_size

    @property
    def device(self) -> str:
        return self._pool.backend.name

    @property
    def max_batch_bytes(self) -> int | None:
        """The most that one batch of up to ``batch_size`` seeds can need; None without a ``batch_size``."""
        sizes = [
            max(Plan(recipe, worst_case(recipe, seeding)).result_bytes, 256)
            + link_bytes(seeding, self._options.index_bytes)
            for recipe, seeding in self._usual
        ]
        return max(sizes, default=None)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(fanouts={self.fanouts}, batch_size={self.batch_size}, device={self.device!r})"

    def _take_workspace(self, usual: list[tuple[Recipe, Seeding]]) -> None:
        self._usual = usual
        nbytes = max(Plan(recipe, first_stretch(recipe, seeding)).workspace_bytes for recipe, seeding in usual)
        self._kept.workspace.append(self._pool.allocate(nbytes, self._workspace_owner))

    def _remembered(self, key: Hashable, make: Callable[[], Plan]) -> Plan:
        if (plan := self._plans.get(key)) is None:
            if len(self._plans) >= _REMEMBERED:
                self._plans.clear()
            plan = self._plans[key] = make()
        return plan

    def _by_type(self, seeds: Any, times: Any) -> list[tuple[int, str, object, object]]:
        """(node type, label, keys, times) for each type that has seeds, in the graph's order."""
        graph = self._graph
        if not (graph._typed or self._options.temporal) and times is None:
            return [(0, "", seeds, None)]
        if not (graph._typed and isinstance(seeds, Mapping)):
            return [(graph._node_type(None), "", seeds, check_times(graph, self._options, times, "seed_times"))]
        if not isinstance(times, Mapping):
            times = dict.fromkeys(seeds, times)
        if stray := [key for key in times if key not in seeds]:
            raise InputError(f"seed_times has {stray[0]!r}, but the seeds are of {', '.join(map(repr, seeds))}")
        given: list[tuple[int, str, object, object]] = []
        for key, keys in seeds.items():
            node_type, label = graph._node_type(instance(key, "a node type", str)), f"[{key!r}]"
            given.append(
                (node_type, label, keys, check_times(graph, self._options, times.get(key), f"seed_times{label}"))
            )
        return sorted(given, key=lambda each: each[0]) or [(0, "", [], [] if self._options.temporal else None)]

    def _draw(
        self, call: Call, view: GraphView, seeds: Seeds, seeded: tuple[int, ...], filters: Filters
    ) -> tuple[Fields, Fields, tuple[Any, ...]]:
        """The fields of each node type, of each relation, and of the links."""

        def make() -> Plan:
            recipe = make_recipe(self._options, seeded, filters)
            return Plan(recipe, first_stretch(recipe, seeds.seeding))

        plan = self._remembered((seeds.seeding, seeded, filters), make)
        return _hops.sample(call, view, plan, seeds, self._kept.workspace, self._batch_owner)

    def _run(
        self, call: Call, view: GraphView, seeds: Seeds, seeded: tuple[int, ...], filters: Filters, seed: RandomSeed
    ) -> list[Any]:
        """The fields of a batch."""
        nodes, edges, links = self._draw(call, view, seeds, seeded, filters)
        header = self._graph._header
        return [*arrange(header, self._graph._typed, nodes, edges), seed, header, *links]
