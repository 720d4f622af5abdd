"""Upper bounds on a batch, from which its memory is taken before its real size is known. Pure functions."""

from collections.abc import Sequence
from typing import NamedTuple

from edgepack._errors import OutOfMemoryError
from edgepack._sizes import exact_size
from edgepack.sampling._recipe import ALL, Options, Recipe, Step

# Seeds and edges of one batch. Positions, and the bids for them, then fit 31 bits.
MAX_ITEMS = 2**31 - 1
# A step that could pass this many edges is counted first. At that size a wait costs nothing and a guess gigabytes.
COUNT_FIRST_ABOVE = 2**26


class Seeding(NamedTuple):
    counts: tuple[int, ...]  # At most this many seeds of each node type.
    links: int = 0  # If they are the ends of links, how many links,
    k: int = 0  # and the negatives of each.


class Room(NamedTuple):
    """What a workspace and a result have room for."""

    seeding: Seeding
    nodes: tuple[int, ...]  # By type.
    bidders: tuple[int, ...]  # By type: entries in its map of positions.
    edges: tuple[int, ...]  # By relation.
    centers: int  # Of one step.
    step_edges: int


class Stretch(NamedTuple):
    """Steps from ``start`` that are launched without waiting, with bounds on the centres and edges of each."""

    start: int
    bounds: tuple[tuple[int, int], ...]
    following: int | None  # The centres of the next step, if there is one. It must be counted first.
    room: Room


def check_items(items: int, index_bytes: int) -> None:
    if items > MAX_ITEMS:
        raise OutOfMemoryError(
            f"the batch would have at least {items} seeds and edges, which need "
            f"{exact_size(2 * index_bytes * items)}; one batch holds at most {MAX_ITEMS}. "
            "Use fewer seeds or smaller fanouts."
        )


def _centers(options: Options, step: Step, seeds: int, tallies: Sequence[int]) -> int:
    rows = options.relations[step.relation].rows
    first = options.node_tally(rows, ALL if options.revisit else step.hop - 1)
    centers = sum(tallies[first : options.node_tally(rows, step.hop)])
    return centers if options.disjoint else min(centers, options.num_nodes[rows] + seeds)


def _plan(
    recipe: Recipe, seeding: Seeding, start: int, tallies: list[int], counted: int | None, patience: int | None
) -> Stretch:
    """With ``patience`` None no step is counted first; otherwise one that could have more edges than that is."""
    options, bounds, following = recipe.options, [], None
    items = sum(seeding.counts) + sum(tallies[options.edge_tally(0) :])
    check_items(items + (counted or 0), options.index_bytes)
    for step in recipe.steps[start:]:
        relation = options.relations[step.relation]
        seeds = seeding.counts[relation.rows] if step.hop == 0 or options.revisit else 0
        centers = _centers(options, step, seeds, tallies)
        edges = centers * step.draws
        if not (step.replace or options.disjoint):  # Only a repeated seed can draw an edge again in its hop.
            edges = min(edges, relation.num_edges + seeds * step.draws)
        if counted is not None:
            edges, counted = counted, None
        elif patience is not None and (relation.fanouts[step.hop] == ALL or edges > min(patience, MAX_ITEMS - items)):
            following = centers
            break
        edges = min(edges, MAX_ITEMS - items)
        bounds.append((centers, edges))
        items += edges
        tallies[step.cells["edge_tally"]] += edges
        tallies[step.cells["node_tally"]] += edges

    nodes = [sum(tallies[options.node_tally(t) : options.node_tally(t + 1)]) for t in range(len(seeding.counts))]
    if not options.disjoint:
        nodes = [min(n, seeds + size) for n, seeds, size in zip(nodes, seeding.counts, options.num_nodes, strict=True)]
    by_relation = [
        sum(tallies[options.edge_tally(r) : options.edge_tally(r + 1)]) for r in range(len(options.relations))
    ]
    most_centers = max([following or 0, *(centers for centers, _ in bounds)])
    most_edges = max((edges for _, edges in bounds), default=0)
    room = Room(seeding, tuple(nodes), tuple(nodes), tuple(by_relation), most_centers, most_edges)
    return Stretch(start, tuple(bounds), following, room)


def first_stretch(recipe: Recipe, seeding: Seeding, patience: int | None = COUNT_FIRST_ABOVE) -> Stretch:
    tallies = [0] * recipe.options.tallies
    for node_type, count in enumerate(seeding.counts):
        tallies[recipe.options.node_tally(node_type)] = count
    return _plan(recipe, seeding, 0, tallies, None, patience)


def worst_case(recipe: Recipe, seeding: Seeding) -> Stretch:
    """Bounds on a whole batch."""
    return first_stretch(recipe, seeding, None)


def next_stretch(recipe: Recipe, last: Stretch, tallies: Sequence[int], counted: int, patience: int) -> Stretch:
    """Once ``last`` has run, leaving these real ``tallies``, and its following step has ``counted`` edges."""
    return _plan(recipe, last.room.seeding, last.start + len(last.bounds), list(tallies), counted, patience)


def fixed_room(nodes: tuple[int, ...], edges: tuple[int, ...]) -> Room:
    """For any batch within these capacities. The step that overflows them has bid before that is known."""
    most_edges = max(edges, default=0)
    return Room(Seeding(nodes), nodes, tuple(count + most_edges for count in nodes), edges, max(nodes), most_edges)


def within(stretch: Stretch, room: Room) -> Stretch:
    bounds = tuple((min(centers, room.centers), min(edges, room.step_edges)) for centers, edges in stretch.bounds)
    return stretch._replace(bounds=bounds, room=room)
