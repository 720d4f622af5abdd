"""Upper bounds on a batch, from which its memory is taken before its real size is known. Pure functions."""

import functools
from typing import NamedTuple

from edgepack._errors import OutOfMemoryError
from edgepack._sizes import format_size

ALL = -1
# Nodes and edges of one batch. Positions, and the bids for them, then fit 31 bits.
MAX_ITEMS = 2**31 - 1
# A hop that could pass this many edges is counted first. At that size a wait costs nothing and a guess gigabytes.
COUNT_FIRST_ABOVE = 2**26


class Recipe(NamedTuple):
    """What the size of a batch depends on, besides its seeds."""

    fanouts: tuple[int, ...]
    replace: bool
    revisit: bool
    index_bytes: int
    num_nodes: int
    num_edges: int
    max_degree: int

    def replaces(self, hop: int) -> bool:
        return self.replace and self.fanouts[hop] != ALL

    def draws(self, hop: int) -> int:
        """The most edges that one centre gets."""
        fanout = self.fanouts[hop]
        if self.replaces(hop):
            return fanout if self.max_degree else 0
        return self.max_degree if fanout == ALL else min(fanout, self.max_degree)


class Extent(NamedTuple):
    """A batch before some hop: either its real size or bounds on it."""

    nodes: int
    edges: int
    centers: int  # Of that hop.


class Step(NamedTuple):
    """One hop: how it draws, and bounds on its size."""

    draws: int
    replace: bool
    may_collide: bool
    centers: int
    edges: int


class Stretch(NamedTuple):
    """Hops that are launched without waiting. ``end`` is before the next one, which must be counted first."""

    steps: tuple[Step, ...]
    end: Extent
    following: Step | None


def _step(recipe: Recipe, hop: int, seeds: int, before: Extent) -> Step:
    draws, replace = recipe.draws(hop), recipe.replaces(hop)
    edges = before.centers * draws
    if not replace:  # Only a repeated seed can draw an edge that another centre of its hop drew.
        edges = min(edges, recipe.num_edges + (seeds * draws if hop == 0 or recipe.revisit else 0))
    return Step(draws, replace, not replace and draws < recipe.max_degree, before.centers, edges)


def _after(recipe: Recipe, seeds: int, before: Extent, edges: int) -> Extent:
    new = min(edges, recipe.num_nodes)
    nodes = min(before.nodes + new, seeds + recipe.num_nodes)
    return Extent(nodes, before.edges + edges, nodes if recipe.revisit else new)


def stretch(recipe: Recipe, seeds: int, start: int, extent: Extent, counted: int | None) -> Stretch:
    """Plan from hop ``start``, which has ``counted`` edges if they have been counted."""
    items = seeds + extent.edges + (counted or 0)
    if items > MAX_ITEMS:
        raise OutOfMemoryError(
            f"a batch of {seeds} seeds with fanouts {list(recipe.fanouts)} would have at least {items} seeds and "
            f"edges, which need {format_size(2 * recipe.index_bytes * items)}; one batch holds at most {MAX_ITEMS}. "
            "Use fewer seeds or smaller fanouts."
        )
    steps: list[Step] = []
    for hop in range(start, len(recipe.fanouts)):
        step = _step(recipe, hop, seeds, extent)
        if hop == start and counted is not None:
            step = step._replace(edges=counted)
        elif recipe.fanouts[hop] == ALL or step.edges > min(COUNT_FIRST_ABOVE, MAX_ITEMS - seeds - extent.edges):
            return Stretch(tuple(steps), extent, step)
        steps.append(step)
        extent = _after(recipe, seeds, extent, step.edges)
    return Stretch(tuple(steps), extent, None)


@functools.lru_cache(maxsize=256)
def first_stretch(recipe: Recipe, seeds: int) -> Stretch:
    return stretch(recipe, seeds, 0, Extent(seeds, 0, seeds), None)


def worst_case(recipe: Recipe, seeds: int) -> Stretch:
    """Bounds on a whole batch of up to ``seeds`` seeds, as if no hop were counted first."""
    steps, extent = [], Extent(seeds, 0, seeds)
    for hop in range(len(recipe.fanouts)):
        step = _step(recipe, hop, seeds, extent)
        steps.append(step._replace(edges=min(step.edges, max(MAX_ITEMS - seeds - extent.edges, 0))))
        extent = _after(recipe, seeds, extent, steps[-1].edges)
    return Stretch(tuple(steps), extent, None)
