"""Random walks on a partitioned graph. Each step of all the walks is one question to the owners of their nodes."""

import functools
from collections.abc import Sequence

from edgepack.memory.arrays._array import Array
from edgepack.memory.arrays._call import Call
from edgepack.partition import _step_ops
from edgepack.partition._ask import Sizes, ask_in_order
from edgepack.partition._graph import PartitionedGraph, check_partitioned, in_lists, made_together
from edgepack.partition._part import membership_of
from edgepack.sampling import _walker
from edgepack.table._schema import schema_of
from edgepack.table._view import GraphView

_STEP = Sizes(_step_ops.REQUEST_BYTES, 4)
# The attempts of a node2vec step in its first round. Each later round has so many times as many, up to the most.
_FIRST_ATTEMPTS, _MOST_ATTEMPTS = 4, 2**30


class RandomWalker(_walker.RandomWalker):
    """``edgepack.RandomWalker`` for a partitioned graph. All ranks make it together, with the same arguments."""

    _graph: PartitionedGraph  # type: ignore[assignment]
    __init__ = made_together(_walker.RandomWalker.__init__)

    def walk(
        self, starts: object, *, random_seed: int | Sequence[int] | None = None, stream: object = None
    ) -> _walker.Walks:
        """The walks that the whole table would give. Every rank calls this, with its own starts or with none."""
        (channel, file, _), plan = membership_of(self._graph), self._plan
        how = f"weighted={plan.weighted}" + (f", node2vec thresholds {plan.bias[-1]}" if plan.bias else "")
        with channel.call(f"walking {plan.steps} steps along relations {list(plan.path)} of the graph {file}, {how}"):
            return super().walk(starts, random_seed=random_seed, stream=stream)

    def _check_graph(self, graph: object) -> PartitionedGraph:
        return check_partitioned(graph, "RandomWalker")

    def _launch(
        self, call: Call, view: GraphView, starts: object, state: int, owner: str
    ) -> tuple[Array, Array, Array]:
        channel, _, firsts = membership_of(self._graph)
        run = _step_ops.WalkRun(call, view, self._plan, starts, state, self._strict, owner)
        for column in range(1, self._plan.steps + 1):
            rows = schema_of(self._graph).relations[self._plan.relation_to(column)].rows
            step = self._take_biased_steps if self._plan.bias else self._take_steps
            answer = functools.partial(step, view, column)
            call.nested(run.extend, ask_in_order(channel, call, run.requests, firsts[rows], _STEP, answer))
        return run.results

    def _take_steps(self, view: GraphView, column: int, call: Call, inbox: Array) -> Array:
        return _step_ops.take_steps(call, view, self._plan, column, inbox)

    def _take_biased_steps(self, view: GraphView, column: int, call: Call, inbox: Array) -> Array:
        """This is collective too, since each round asks the owners of the previous nodes."""
        run, attempts = _step_ops.BiasedRun(call, view, self._plan, column, inbox), _FIRST_ATTEMPTS
        while membership_of(self._graph).channel.any(len(questions := call.nested(run.ask, attempts)) > 0):
            call.nested(run.decide, in_lists(self._graph, call, view, self._plan.path[0], questions))
            attempts = min(attempts * _FIRST_ATTEMPTS, _MOST_ATTEMPTS)
        return run.answers
