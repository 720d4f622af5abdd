"""Draws the batches of a sampler on a partitioned graph.

The batch stays on the rank that asked for it. In each hop, that rank sends every centre to its owner, once for all
relations, and merges the replies. A hop is thus two exchanges.
"""

import functools
from typing import NamedTuple

import numpy as np

from edgepack._forks import cached_property
from edgepack.memory.arrays._call import Call
from edgepack.partition import _hop_ops, _messages
from edgepack.partition._graph import PartitionedGraph
from edgepack.partition._hop_ops import RemoteRun
from edgepack.partition._part import membership_of
from edgepack.sampling._batch_run import BatchRun
from edgepack.sampling._compiled import CompiledRecipe, Plan
from edgepack.sampling._engine import BatchEngine
from edgepack.sampling._plan import SeedCounts, first_segment
from edgepack.sampling._recipe import Exclusions, Options, Recipe, make_recipe
from edgepack.sampling._seeds import Seeds
from edgepack.table._view import GraphView

# The arrays of a batch are taken for its worst case only if there is room for so many times as much. The rest is for
# the messages and the result.
_ROOM_FOR_WORST_CASE = 4


class RemoteStep(NamedTuple):
    number: int  # In the recipe.
    kind: int  # Which of the hop's types of centres it expands.
    id_bytes: int  # These three are the ReplyColumns of cuda/partition/messages.h.
    has_times: bool
    has_weights: bool


class RemoteEngine(BatchEngine):
    """With ``needs_times``, replies have the edges' own times, even if the batch does not."""

    def __init__(
        self, graph: PartitionedGraph, options: Options, missing: str, device: str | None, name: str, needs_times: bool
    ) -> None:
        super().__init__(graph, options, missing, device, name)
        self._membership, self._needs_times = membership_of(graph), needs_times

    @cached_property
    def description(self) -> str:
        """All that the owners' draws depend on, which must be the same on every rank."""
        options = self.options
        fanouts = list(dict.fromkeys(each.fanouts for each in options.relations))
        fanouts = fanouts if len(fanouts) == 1 else [each.fanouts for each in options.relations]
        flags = {"revisit": options.revisit, "edge_values": options.edge_values, "own_time": self._needs_times}
        chosen = (f", {name}={value!r}" for name, value in (options.method.request._asdict() | flags).items() if value)
        return (
            f"the graph {self._membership.file} with fanouts {' '.join(str(list(each)) for each in fanouts)}"
            + "".join(chosen)
        )

    def _make_recipe(self, seeded: tuple[int, ...], exclusions: Exclusions) -> Recipe:
        """Other ranks may have seeds of any type, and all must have the same steps."""
        return make_recipe(self.options, range(len(self.options.num_nodes)), exclusions)._replace(is_remote=True)

    def _first_plan(self, compiled: CompiledRecipe, seeds: SeedCounts) -> Plan:
        """Arrays that hold the later hops too save moving the batch after each."""
        exact = first_segment(compiled.recipe, seeds)
        capacity = first_segment(compiled.recipe._replace(is_remote=False), seeds).capacity
        roomy = Plan(compiled, seeds, exact._replace(capacity=capacity))
        is_kept = any(block.size >= roomy.workspace_bytes for block in self.kept.workspace)
        if is_kept or self.pool.has_room(_ROOM_FOR_WORST_CASE * roomy.workspace_bytes):
            return roomy
        return Plan(compiled, seeds, exact)

    def _new_run(self, call: Call, view: GraphView, seeds: Seeds, compiled: CompiledRecipe) -> BatchRun:
        draw_hop = functools.partial(self._draw_hop, call, view, compiled)
        return RemoteRun(call, view, seeds, self.kept.workspace, self.batch_owner, draw_hop)

    def _draw_hop(
        self, call: Call, view: GraphView, compiled: CompiledRecipe, run: RemoteRun, first_step: int, centers: list[int]
    ) -> list[int]:
        channel, _, firsts = self._membership
        hop = dict(enumerate(compiled.recipe.steps[first_step : first_step + len(centers)], first_step))
        # Any one of the steps that expand a node type can list its centres.
        by_type = {step.center_type: (number, centers[number - first_step]) for number, step in hop.items()}
        kinds = {node_type: kind for kind, node_type in enumerate(by_type)}
        steps = [self._remote_step(number, step.relation, kinds[step.center_type]) for number, step in hop.items()]

        nbytes = _hop_ops.request_bytes(self.options.temporal)
        runs = [(count, firsts[node_type]) for node_type, (_, count) in by_type.items()]
        outbox = call.nested(run.list_centers, list(by_type.values()))
        outbox, routed = call.nested(_messages.route, outbox, nbytes, 4, runs)
        state = np.full(channel.ranks, run.random_state, np.uint64).view(np.int64)
        notes = np.column_stack([state, routed.counts])
        inbox, notes = channel.exchange(call, outbox, nbytes * routed.counts.sum(axis=1), notes)

        states = notes[:, 0].astype(np.uint64).tolist()
        outbox, sizes, edges = call.nested(_hop_ops.serve, view, compiled, steps, inbox, states, notes[:, 1:])
        del inbox
        inbox, edges = channel.exchange(call, outbox, sizes, edges)
        run.receive(steps, [count for count, _ in runs], routed, inbox, edges)
        return list(map(int, edges.sum(axis=0)))

    def _remote_step(self, number: int, relation: int, kind: int) -> RemoteStep:
        stored, has_values = self.schema.relations[relation], self.options.edge_values
        return RemoteStep(
            number,
            kind,
            id_bytes=0 if stored.edge_ids is None else 4 if stored.num_inputs <= 2**32 else 8,
            has_times=(has_values and stored.times is not None) or (self._needs_times and stored.has_own_times),
            has_weights=has_values and stored.weights is not None,
        )
