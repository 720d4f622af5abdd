"""Upper bounds on a batch, from which its memory is taken before its real size is known.

A *segment* is a run of hops that are launched without waiting. Most batches are one segment. A hop whose bound is too
loose is *counted first*: the segment before it ends by counting its picks, and the next one is planned from that count.
Planning a segment costs time for its own steps and for the types, so a whole batch costs time linear in its steps.
"""

from collections.abc import Sequence
from typing import NamedTuple

from edgepack._errors import OutOfMemoryError
from edgepack._sizes import exact_size
from edgepack.sampling._recipe import Recipe, Step

# The seeds and edges of one batch. Positions, and provisional ones, then fit 31 bits.
MAX_ITEMS = 2**31 - 1
# A hop that could pass this many edges is counted first. At that size a wait costs nothing, and a guess gigabytes.
COUNT_FIRST_ABOVE = 2**26
# A fanout of -1 is counted first too, unless all such steps of the segment together are bounded by this many edges.
GUESSED_EDGES = 2**13


class SeedCounts(NamedTuple):
    by_type: tuple[int, ...]  # The most seeds of each node type.
    links: int = 0  # If the seeds are the ends of links, the number of those.
    excluded_ids: int = 0  # The most edge ids that are hidden from the batch.


class Bounds(NamedTuple):
    """Upper bounds on one step."""

    centers: int
    picks: int


class Capacity(NamedTuple):
    """What the arrays of a growing batch can hold."""

    nodes: tuple[int, ...]  # By type.
    map_entries: tuple[int, ...]  # By type, in its map of positions.
    edges: tuple[int, ...]  # By relation.


class Segment(NamedTuple):
    first_step: int
    bounds: tuple[Bounds, ...]  # Of each step that it runs.
    counted_centers: tuple[int, ...]  # Bounds for the steps that it then counts. With none, it finishes the batch.
    nodes: tuple[int, ...]  # Bounds on the whole batch after it, by type,
    edges: tuple[int, ...]  # and by relation.
    capacity: Capacity
    is_fixed: bool = False  # The result is padded to `nodes` and `edges`, and a step that would pass them overflows.


class StepCounts(NamedTuple):
    """What the device found in one step. Of a step that was only counted, the last two mean nothing."""

    centers: int
    picks: int
    edges_end: int
    nodes_end: int


class Progress(NamedTuple):
    """What is known of a batch between two segments."""

    next_step: int
    nodes: tuple[int, ...]
    edges: tuple[int, ...]
    counted: tuple[Bounds, ...] = ()  # The exact sizes of the next hop's steps.


def check_items(items: int, index_bytes: int) -> None:
    if items > MAX_ITEMS:
        raise OutOfMemoryError(
            f"the batch would have at least {items} seeds and edges, which need "
            f"{exact_size(2 * index_bytes * items)}; one batch holds at most {MAX_ITEMS}. "
            "Use fewer seeds or smaller fanouts."
        )


def at_start(recipe: Recipe, seeds: SeedCounts) -> Progress:
    return Progress(0, seeds.by_type, (0,) * len(recipe.options.relations))


def after(recipe: Recipe, before: Progress, segment: Segment, counts: Sequence[StepCounts]) -> Progress:
    """``counts`` are those of the segment's steps, and then of the steps that it counted."""
    nodes, edges, ran = list(before.nodes), list(before.edges), len(segment.bounds)
    for step, count in zip(recipe.steps[segment.first_step : segment.first_step + ran], counts, strict=False):
        nodes[step.neighbor_type], edges[step.relation] = count.nodes_end, count.edges_end
    counted = tuple(Bounds(count.centers, count.picks) for count in counts[ran:])
    return Progress(segment.first_step + ran, tuple(nodes), tuple(edges), counted)


class _SegmentBuilder:
    """Adds hops to a segment, and keeps bounds on the batch so far."""

    def __init__(self, recipe: Recipe, seeds: SeedCounts, progress: Progress) -> None:
        self._recipe, self._seeds, self._first_step = recipe, seeds.by_type, progress.next_step
        self._nodes, self._edges = list(progress.nodes), list(progress.edges)
        self._newest = dict(enumerate(seeds.by_type))  # The nodes of each type that the last hop may have added.
        self._bounds: list[Bounds] = []
        self.items = sum(seeds.by_type) + sum(progress.edges)
        check_items(self.items + sum(picks for _, picks in progress.counted), recipe.options.index_bytes)
        if progress.counted:
            self.add(progress.counted)

    def next_hop(self) -> Sequence[Step]:
        """Its steps. There are none once the batch is finished."""
        first = self._first_step + len(self._bounds)
        return self._recipe.steps[first : self._recipe.hop_ends.get(first, first)]

    def bound(self, step: Step) -> Bounds:
        """For a step of the next hop."""
        options, node_type = self._recipe.options, step.center_type
        centers = self._nodes[node_type] if options.revisit else self._newest[node_type]
        if options.disjoint:
            return Bounds(centers, centers * step.fanout)
        # Only a repeated seed is a centre twice in one hop, and so can draw an edge again.
        repeated = self._seeds[node_type] if step.hop == 0 or options.revisit else 0
        centers = min(centers, options.num_nodes[node_type] + repeated)
        picks = centers * step.fanout
        if not step.repeats_edges:
            picks = min(picks, options.relations[step.relation].num_edges + repeated * step.fanout)
        return Bounds(centers, picks)

    def add(self, hop: Sequence[Bounds]) -> None:
        self._newest = {}
        for step, (_, picks) in zip(self.next_hop(), hop, strict=True):
            self._newest[step.neighbor_type] = self._newest.get(step.neighbor_type, 0) + picks
            self._nodes[step.neighbor_type] += picks
            self._edges[step.relation] += picks
            self.items += picks
        self._bounds += hop

    def segment(self, counted: Sequence[Bounds] = ()) -> Segment:
        options, nodes, edges = self._recipe.options, tuple(self._nodes), tuple(self._edges)
        if not options.disjoint:
            most = map(sum, zip(self._seeds, options.num_nodes, strict=True))
            nodes = tuple(map(min, nodes, most))
        centers = tuple(centers for centers, _ in counted)
        return Segment(self._first_step, tuple(self._bounds), centers, nodes, edges, Capacity(nodes, nodes, edges))


def next_segment(recipe: Recipe, seeds: SeedCounts, progress: Progress, count_every_hop: bool = False) -> Segment:
    """As many hops as have a bound that is worth taking memory for."""
    builder, guessed = _SegmentBuilder(recipe, seeds, progress), 0
    while steps := builder.next_hop():
        hop = [builder.bound(step) for step in steps]
        guessed += sum(picks for step, (_, picks) in zip(steps, hop, strict=True) if step.takes_all)
        most = 0 if count_every_hop else min(COUNT_FIRST_ABOVE, MAX_ITEMS - builder.items)
        if recipe.is_remote or guessed > GUESSED_EDGES or sum(picks for _, picks in hop) > most:
            return builder.segment(counted=hop)
        builder.add(hop)
    return builder.segment()


def first_segment(recipe: Recipe, seeds: SeedCounts) -> Segment:
    return next_segment(recipe, seeds, at_start(recipe, seeds))


def worst_case(recipe: Recipe, seeds: SeedCounts) -> Segment:
    """Bounds on the memory of any batch that is not refused for its size. It is for estimates, and must not be run."""
    builder = _SegmentBuilder(recipe, seeds, at_start(recipe, seeds))
    while steps := builder.next_hop():
        hop, items_left = [], MAX_ITEMS - builder.items
        for centers, picks in map(builder.bound, steps):
            hop.append(Bounds(centers, min(picks, items_left)))
            items_left -= hop[-1].picks
        builder.add(hop)
    return builder.segment()


def fixed_segment(recipe: Recipe, seeds: SeedCounts, nodes: tuple[int, ...], edges: tuple[int, ...]) -> Segment:
    """A whole batch in buffers of these capacities."""
    builder = _SegmentBuilder(recipe, seeds, at_start(recipe, seeds))
    while steps := builder.next_hop():
        limits = [Bounds(nodes[step.center_type], edges[step.relation]) for step in steps]
        builder.add([Bounds(*map(min, builder.bound(step), limit)) for step, limit in zip(steps, limits, strict=True)])
    # The step that finds too many nodes has inserted them all before that is known.
    most_picks = max(edges, default=0)
    capacity = Capacity(nodes, tuple(count + most_picks for count in nodes), edges)
    return builder.segment()._replace(nodes=nodes, edges=edges, capacity=capacity, is_fixed=True)


def largest_direct_map(entries: int) -> int:
    """The most nodes for which ``take_map``, in cuda/sampling/workspace.h, gives each a word instead of hashing."""
    return 4 * entries + 256


def holds(capacity: Capacity, segment: Segment) -> bool:
    pairs = zip(segment.nodes + segment.edges, capacity.nodes + capacity.edges, strict=True)
    return all(needed <= available for needed, available in pairs)


def with_headroom(segment: Segment, worst: Segment) -> Capacity:
    """Twice what the segment needs, but no more than the worst case."""

    def doubled(needed: tuple[int, ...], most: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(max(size, min(2 * size, limit)) for size, limit in zip(needed, most, strict=True))

    nodes = doubled(segment.nodes, worst.nodes)
    return Capacity(nodes, nodes, doubled(segment.edges, worst.edges))
