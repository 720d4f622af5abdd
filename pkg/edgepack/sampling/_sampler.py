"""What every sampler of batches is: options, plans for them, and a workspace on one device."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar

from edgepack._arguments import integer, tolerates_missing
from edgepack.memory._call import Call
from edgepack.memory._heap import Block
from edgepack.memory._report import Holding
from edgepack.sampling._batch_run import BatchRun
from edgepack.sampling._compiled import CompiledRecipe, Plan
from edgepack.sampling._draw import draw
from edgepack.sampling._fields import BatchFields, public_fields
from edgepack.sampling._plan import MAX_ITEMS, SeedCounts, first_segment, worst_case
from edgepack.sampling._random_seed import RandomSeed
from edgepack.sampling._recipe import Exclusions, Options, make_recipe
from edgepack.sampling._seeds import Seeds, link_bytes
from edgepack.table._stored import StoredGraph
from edgepack.table._view import GraphView

T = TypeVar("T")

_REMEMBERED = 64


def _remembered(cache: dict[Hashable, T], key: Hashable, make: Callable[[], T]) -> T:
    if (found := cache.get(key)) is None:
        if len(cache) >= _REMEMBERED:
            cache.clear()
        found = cache[key] = make()
    return found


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
        self._pool = graph.memory._pool(device)
        self._pool.backend.check_process()
        self._pool.check_open()
        self._workspace_owner, self._batch_owner = f"{name} workspace", f"{name} batches"
        self._kept = Kept()
        self._plans: dict[Hashable, Plan] = {}
        self._recipes: dict[Hashable, CompiledRecipe] = {}
        self._usual: list[tuple[CompiledRecipe, SeedCounts]] = []  # The batches that batch_size describes.
        graph.memory._admit(self._kept)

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
            max(Plan(compiled, seeds, worst_case(compiled.recipe, seeds)).result_bytes, 256)
            + link_bytes(seeds, self._options.index_bytes)
            for compiled, seeds in self._usual
        ]
        return max(sizes, default=None)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(fanouts={self.fanouts}, batch_size={self.batch_size}, device={self.device!r})"

    def _recipe(self, seeded: tuple[int, ...], exclusions: Exclusions = ()) -> CompiledRecipe:
        return _remembered(
            self._recipes, (seeded, exclusions), lambda: CompiledRecipe(make_recipe(self._options, seeded, exclusions))
        )

    def _plan(self, key: Hashable, make: Callable[[], Plan]) -> Plan:
        return _remembered(self._plans, key, make)

    def _take_workspace(self, usual: list[tuple[CompiledRecipe, SeedCounts]]) -> None:
        self._usual = usual
        nbytes = max(_first_plan(compiled, seeds).workspace_bytes for compiled, seeds in usual)
        self._kept.workspace.append(self._pool.allocate(nbytes, self._workspace_owner))

    def _draw(
        self, call: Call, view: GraphView, seeds: Seeds, seeded: tuple[int, ...], exclusions: Exclusions = ()
    ) -> BatchFields:
        key = seeds.counts, seeded, exclusions
        plan = self._plans.get(key) or self._plan(key, lambda: _first_plan(self._recipe(seeded, exclusions), key[0]))
        return draw(BatchRun(call, view, seeds, self._kept.workspace, self._batch_owner), plan)

    def _batch_arguments(self, fields: BatchFields, random_seed: RandomSeed) -> tuple[Any, ...]:
        """Those of a Batch, or of one of its three relatives."""
        header = self._graph._header
        return public_fields(fields, header, self._graph._typed) + (random_seed, header) + (fields.links or ())


def _first_plan(compiled: CompiledRecipe, seeds: SeedCounts) -> Plan:
    return Plan(compiled, seeds, first_segment(compiled.recipe, seeds))
