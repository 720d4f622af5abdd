"""What draws the batches of a sampler: its options, the plans for them, and a workspace on one device."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeVar

from edgepack._arguments import tolerates_missing
from edgepack.memory._report import Holding
from edgepack.memory._reservation import pool_on, register
from edgepack.memory.allocator._heap import Block
from edgepack.memory.arrays._call import Call
from edgepack.sampling._batch_run import BatchRun
from edgepack.sampling._compiled import CompiledRecipe, Plan
from edgepack.sampling._draw import draw
from edgepack.sampling._fields import BatchFields, public_fields
from edgepack.sampling._link_seeds import link_bytes
from edgepack.sampling._plan import SeedCounts, first_segment, worst_case
from edgepack.sampling._random_seed import RandomSeed
from edgepack.sampling._recipe import Exclusions, Options, Recipe, make_recipe
from edgepack.sampling._seeds import Seeds
from edgepack.table._schema import schema_of
from edgepack.table._stored import StoredGraph, image_of
from edgepack.table._view import GraphView

T = TypeVar("T")

_MAX_CACHED = 64


def _cached(cache: dict[Hashable, T], key: Hashable, make: Callable[[], T]) -> T:
    if (found := cache.get(key)) is None:
        if len(cache) >= _MAX_CACHED:
            cache.clear()
        found = cache[key] = make()
    return found


class KeptBlocks:
    """Memory that lasts as long as a sampler, or until its reservation closes."""

    def __init__(self) -> None:
        self.workspace: list[Block] = []  # A call borrows the block. One that finds it gone or too small allocates.
        self.negative_weights: dict[int, Block] = {}  # Their running sums, by node type.

    def close(self) -> None:
        self.workspace.clear()
        self.negative_weights.clear()

    def holdings(self) -> Iterable[Holding]:
        return ()


class BatchEngine:
    """``name`` is what the reservation's report calls the sampler."""

    def __init__(self, graph: StoredGraph, options: Options, missing: str, device: str | None, name: str) -> None:
        self.schema, self.image, self.options = schema_of(graph), image_of(graph), options
        self.strict = not tolerates_missing(missing)
        self.pool = pool_on(graph.memory, device)
        self.pool.backend.check_process()
        self.pool.check_open()
        self.workspace_owner, self.batch_owner = f"{name} workspace", f"{name} batches"
        self.kept = KeptBlocks()
        self.usual: Sequence[tuple[CompiledRecipe, SeedCounts]] = ()  # The batches that `batch_size` describes.
        self._plans: dict[Hashable, Plan] = {}
        self._recipes: dict[Hashable, CompiledRecipe] = {}
        register(graph.memory, self.kept)

    def open(self, stream: object, keepalive: list[object] | None = None) -> tuple[Call, GraphView]:
        return self.image.open(self.pool, self.workspace_owner, stream, keepalive)

    def recipe(self, seeded: tuple[int, ...], exclusions: Exclusions = ()) -> CompiledRecipe:
        """The recipe for a batch whose seeds are of the node types ``seeded``."""
        key = seeded, exclusions
        return _cached(self._recipes, key, lambda: CompiledRecipe(self._make_recipe(seeded, exclusions)))

    def cached_plan(self, key: Hashable, make: Callable[[], Plan]) -> Plan:
        return _cached(self._plans, key, make)

    def take_workspace(self, usual: Sequence[tuple[CompiledRecipe, SeedCounts]]) -> None:
        self.usual = usual
        nbytes = max(self._first_plan(compiled, seeds).workspace_bytes for compiled, seeds in usual)
        self.kept.workspace.append(self.pool.allocate(nbytes, self.workspace_owner))

    def max_batch_bytes(self) -> int | None:
        sizes = [
            max(Plan(compiled, seeds, worst_case(compiled.recipe, seeds)).result_bytes, 256)
            + link_bytes(seeds, self.options.index_bytes)
            for compiled, seeds in self.usual
        ]
        return max(sizes, default=None)

    def draw(
        self, call: Call, view: GraphView, seeds: Seeds, seeded: tuple[int, ...], exclusions: Exclusions = ()
    ) -> BatchFields:
        key = seeds.counts, seeded, exclusions
        if (plan := self._plans.get(key)) is None:
            plan = self.cached_plan(key, lambda: self._first_plan(self.recipe(seeded, exclusions), key[0]))
        return draw(self._new_run(call, view, seeds, plan.compiled), plan)

    def batch_arguments(self, fields: BatchFields, random_seed: RandomSeed) -> tuple[Any, ...]:
        """The arguments that make a Batch, TypedBatch, LinkBatch or TypedLinkBatch."""
        private = self.schema, self.options.revisit
        return public_fields(fields, self.schema) + (random_seed, *private) + (fields.links or ())

    # The engine of a partitioned graph overrides these.

    def _make_recipe(self, seeded: tuple[int, ...], exclusions: Exclusions) -> Recipe:
        return make_recipe(self.options, seeded, exclusions)

    def _first_plan(self, compiled: CompiledRecipe, seeds: SeedCounts) -> Plan:
        return Plan(compiled, seeds, first_segment(compiled.recipe, seeds))

    def _new_run(self, call: Call, view: GraphView, seeds: Seeds, compiled: CompiledRecipe) -> BatchRun:
        return BatchRun(call, view, seeds, self.kept.workspace, self.batch_owner)
