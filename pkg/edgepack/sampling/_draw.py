"""Draws one batch, a segment at a time. This is the policy of counting first; `_plan.py` has its arithmetic."""

from edgepack._errors import OutOfMemoryError
from edgepack.sampling._batch_run import BatchRun
from edgepack.sampling._compiled import Plan
from edgepack.sampling._fields import BatchFields
from edgepack.sampling._plan import Capacity, Segment, after, at_start, holds, next_segment, with_headroom, worst_case

# Moving a batch copies it. From this many moves on, its arrays double, so that a batch of many hops stays linear.
_EXACT_MOVES = 2


def draw(run: BatchRun, plan: Plan) -> BatchFields:
    """``plan`` is that of the batch's first segment."""
    try:
        if plan.finishes and _fits(run, plan):
            return run.finish(plan)
        return _draw_in_segments(run, plan)
    finally:
        run.close()  # Otherwise a traceback would keep its memory.


def _fits(run: BatchRun, plan: Plan) -> bool:
    try:
        run.check_fits(plan)
    except OutOfMemoryError:
        return False
    return True


def _draw_in_segments(run: BatchRun, plan: Plan) -> BatchFields:
    compiled, recipe, seeds = plan.compiled, plan.compiled.recipe, plan.seeds
    progress = at_start(recipe, seeds)
    capacity: Capacity | None = None
    worst: Segment | None = None
    moves, is_tight = 0, False

    def plan_next() -> Plan:
        nonlocal worst
        segment = next_segment(recipe, seeds, progress, count_every_hop=is_tight)
        if capacity is not None and holds(capacity, segment):
            return Plan(compiled, seeds, segment._replace(capacity=capacity))
        if moves >= _EXACT_MOVES and segment.counted_centers:
            worst = worst or worst_case(recipe, seeds)
            doubled = Plan(compiled, seeds, segment._replace(capacity=with_headroom(segment, worst)))
            if _fits(run, doubled):
                return doubled
        return Plan(compiled, seeds, segment)

    while True:
        if not is_tight and not _fits(run, plan):  # The bound does not fit, but the real batch may.
            is_tight = True
            plan = plan_next()
        run.check_fits(plan)
        if plan.finishes:
            return run.finish(plan)
        progress = after(recipe, progress, plan.segment, run.count(plan))
        moves += capacity is not None and plan.segment.capacity is not capacity
        capacity = plan.segment.capacity
        plan = plan_next()
