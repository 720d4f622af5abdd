"""BatchBuffers: the fixed-shape form of a batch, for CUDA graphs and ``jax.jit``."""

from collections.abc import Callable, Mapping
from typing import Any

from edgepack._arguments import integer
from edgepack._errors import InputError, OutOfMemoryError, UnknownKeyError
from edgepack.memory.arrays._array import Array
from edgepack.sampling import _fixed
from edgepack.sampling._compiled import CompiledRecipe, Plan
from edgepack.sampling._engine import BatchEngine
from edgepack.sampling._fields import FIELD_NAMES, SeedFault, public_fields
from edgepack.sampling._negatives import TRIES
from edgepack.sampling._options import SeedsOfType
from edgepack.sampling._plan import MAX_ITEMS, SeedCounts, fixed_segment, worst_case
from edgepack.sampling._recipe import Exclusions
from edgepack.sampling._seeds import NodeSeeds
from edgepack.table._schema import HasSchema


class BatchBuffers(HasSchema):
    """The fields of a ``Batch`` or ``TypedBatch`` at fixed shapes, which each ``sample_into`` overwrites.

    ``sampler.buffers`` makes them. Past the real entries, ``nodes``, ``edge_times`` and ``edge_weights`` hold 0, and
    every other field -1. ``nodes_per_hop`` and ``edges_per_hop`` are int64 arrays on the device, whose sums are the
    real sizes.

    Attributes
    ----------
    status : Array
        One int64 on the device: 0, or a sum of ``UNKNOWN_KEY``, ``BAD_TIME`` and ``OVERFLOW``. After an overflow the
        buffers hold a valid batch that ends before the first hop, or relation of a hop, that did not fit.
    """

    UNKNOWN_KEY, BAD_TIME, OVERFLOW = 1, 2, 4

    nodes: Any
    indices: Any
    seed_index: Any
    nodes_per_hop: Any
    edge_index: Any
    neighbor: Any
    center: Any
    edge_ids: Any
    edge_times: Any
    edge_weights: Any
    edges_per_hop: Any
    status: Array

    def __init__(self, engine: BatchEngine, plan: Plan) -> None:
        self._engine, self._schema = engine, engine.schema
        self._plan = plan
        self._block = engine.pool.allocate(plan.result_bytes + plan.workspace_bytes, engine.batch_owner)
        self._captured: list[object] = []
        fields, self.status = _fixed.arrays(engine.image.views[engine.pool], plan, self._block)
        self._keys = [each.nodes for each in fields.nodes]
        vars(self).update(zip(FIELD_NAMES, public_fields(fields, self._schema), strict=True))

    def check(self, *, stream: object = None) -> None:
        """Wait for ``stream``, and raise what ``status`` says of the last call or replay."""
        unknown, nan_time, link, overflow = _fixed.faults(self._plan, self._block, stream)
        if unknown and self._engine.strict:
            raise self._unknown(unknown, stream)
        if nan_time:
            raise InputError(f"seed_times{self._item(nan_time)} is NaN")
        if link is not None:
            raise InputError(
                f"no true negative was found for link {link} in {TRIES} draws; sample() can scan for triplets"
            )
        if overflow is None:
            return
        (hop, node_type, relation), capacity = overflow, self._plan.segment
        if node_type is not None:
            full = f"max_nodes{self._label(self._schema.node_types[node_type].name)}={capacity.nodes[node_type]}"
        elif relation is not None:
            full = f"max_edges{self._label(self._schema.relations[relation].name)}={capacity.edges[relation]}"
        raise OutOfMemoryError(f"hop {hop + 1} of the batch did not fit {full}; make larger buffers")

    def _plan_for(self, seeds: SeedCounts, seeded: tuple[int, ...], exclusions: Exclusions = ()) -> Plan:
        """Every call has a plan of its own, with the capacities of the buffers."""
        engine, full = self._engine, self._plan
        nodes, edges = full.segment.nodes, full.segment.edges

        def make() -> Plan:
            for node_type in seeded:
                if (count := seeds.by_type[node_type]) > nodes[node_type]:
                    label = self._label(self._schema.node_types[node_type].name)
                    raise InputError(f"seeds{label} has {count} entries, but max_nodes is {nodes[node_type]}")
            compiled = engine.recipe(seeded, exclusions)
            return Plan(compiled, full.seeds, fixed_segment(compiled.recipe, seeds, nodes, edges))

        return engine.cached_plan((seeds, seeded, exclusions, full.seeds, edges), make)

    def _unknown(self, fault: SeedFault, stream: object) -> UnknownKeyError:
        return self._unknown_key(f"seeds{self._item(fault)}", fault.number, fault.place, stream)

    def _unknown_key(self, item: str, node_type: int, position: int, stream: object) -> UnknownKeyError:
        key = int(self._keys[node_type].numpy(stream=stream)[position])
        return UnknownKeyError(f"{item} is {key}, which is not a key of the table", key)

    def _label(self, kind: object) -> str:
        return f"[{kind!r}]" if self._schema.typed else ""

    def _item(self, fault: SeedFault) -> str:
        return f"{self._label(self._schema.node_types[fault.number].name)}[{fault.place}]"


def plan_buffers(
    engine: BatchEngine, compiled: CompiledRecipe, usual: SeedCounts | None, max_nodes: object, max_edges: object
) -> Plan:
    """The plan for buffers that are full of seeds, which needs at least as much memory as any other.

    A capacity that is not given is the worst case of the ``usual`` seeds.
    """
    schema, types = engine.schema, len(engine.schema.node_types)
    worst = usual and worst_case(compiled.recipe, usual)
    nodes = _capacities(max_nodes, "max_nodes", types, schema.node_type_number, worst and worst.nodes)
    edges = _capacities(max_edges, "max_edges", len(schema.relations), schema.relation_number, worst and worst.edges)
    if (items := max(sum(nodes), sum(edges))) > MAX_ITEMS:
        raise InputError(f"buffers hold at most {MAX_ITEMS} nodes, and as many edges, not {items}")
    seeds = (usual or SeedCounts(()))._replace(by_type=nodes)
    return Plan(compiled, seeds, fixed_segment(compiled.recipe, seeds, nodes, edges))


def _capacities(
    value: Any, name: str, count: int, number_of: Callable[[object], int], worst: tuple[int, ...] | None
) -> tuple[int, ...]:
    given = (
        {number_of(key): size for key, size in value.items()}
        if isinstance(value, Mapping)
        else dict.fromkeys(range(count), value)
    )
    if worst is None and any(given.get(number) is None for number in range(count)):
        raise InputError(f"give {name}{' for every type' * (count > 1)}, or give the sampler a batch_size")
    sizes = (worst[number] if worst and given.get(number) is None else given[number] for number in range(count))
    return tuple(integer(size, name, 0, MAX_ITEMS) for size in sizes)


def check_owner(buffers: BatchBuffers, engine: BatchEngine) -> None:
    if buffers._engine is not engine:
        raise InputError("these buffers were made by another sampler")


def fill(buffers: BatchBuffers, given: list[SeedsOfType], random: object, stream: object) -> None:
    """Queue a batch. ``random`` is the generator's state, or a vector on the device to make that from."""
    engine = buffers._engine
    call, view = engine.open(stream, buffers._captured)
    with call:
        seeds = NodeSeeds(call, view, random, engine.strict, given)
        plan = buffers._plan_for(seeds.counts, tuple([each.node_type for each in given]))
        _fixed.launch(call, view, plan, seeds, buffers._block)


def free_workspace(buffers: BatchBuffers) -> None:
    """Keep only the batch. The buffers cannot be filled again, and their counts and status are gone."""
    buffers._block.shrink(buffers._plan.result_bytes)
