"""From a sampler's options to the steps of a batch. Pure functions; types are known by number."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from edgepack._forks import cached_property

ALL = -1

# Temporal, Filter and TimeKind of cuda/ops.
TEMPORAL = {None: 0, "uniform": 1, "last": 2}
CENTER_IS_SOURCE, CENTER_IS_DESTINATION, OWN_TIME = 1, 2, 4
TIME_KINDS = {"uint64": 1, "float64": 2}  # Anything else is signed.

Filters = tuple[tuple[int, int], ...]  # A relation, and which of its edges are dropped.


class Relation(NamedTuple):
    rows: int
    targets: int
    num_edges: int
    max_degree: int
    edge_ids: bool
    time_kind: int
    fanouts: tuple[int, ...]


@dataclass(frozen=True)
class Options:
    """All that a batch depends on, besides its seeds."""

    num_nodes: tuple[int, ...]
    relations: tuple[Relation, ...]
    hops: int
    replace: bool
    revisit: bool
    weighted: bool
    temporal: int
    disjoint: bool
    index_bytes: int

    def node_tally(self, node_type: int, hop: int = ALL) -> int:
        """Where the ledger counts what ``hop`` added; by default, the seeds."""
        return node_type * (self.hops + 1) + hop + 1

    def edge_tally(self, relation: int, hop: int = 0) -> int:
        return self.node_tally(len(self.num_nodes)) + relation * self.hops + hop

    @cached_property
    def tallies(self) -> int:
        return self.edge_tally(len(self.relations))

    @cached_property
    def cells(self) -> int:
        """Zero; each type's seeds; the end of each Emit; three for each step."""
        types, relations = len(self.num_nodes), len(self.relations)
        return 1 + types + max(types, relations) + 3 * relations * self.hops


class Step(NamedTuple):
    """One hop along one relation."""

    hop: int
    relation: int
    draws: int  # The most edges that one centre gets.
    replace: bool
    may_collide: bool
    filter: int
    plain: bool
    last: bool
    cells: dict[str, int]  # The Cells of cuda/ops/hop.h.


@dataclass(frozen=True)
class Recipe:
    options: Options
    steps: tuple[Step, ...]
    node_cells: tuple[int, ...]  # Those that hold the finished sizes.
    edge_cells: tuple[int, ...]


def make_recipe(options: Options, seeded: Collection[int], filters: Filters = ()) -> Recipe:
    """``seeded`` are the node types that have seeds. A step that can have no edge is left out."""
    types, filtered = len(options.num_nodes), dict(filters)
    nodes = [1 + node_type if node_type in seeded else 0 for node_type in range(types)]
    edges, expanded = [0] * len(options.relations), [0] * types
    cell = 1 + types + max(types, len(options.relations))
    steps: list[Step] = []
    for hop in range(options.hops):
        frontier = nodes.copy()
        for number, relation in enumerate(options.relations):
            fanout, first, last = relation.fanouts[hop], expanded[relation.rows], frontier[relation.rows]
            if fanout == 0 or relation.max_degree == 0 or first == last:
                continue
            replace = options.replace and fanout != ALL
            draws = fanout if replace else relation.max_degree if fanout == ALL else min(fanout, relation.max_degree)
            cells = {
                "first_center": first,
                "last_center": last,
                "known": nodes[relation.targets],
                "first_edge": edges[number],
                "picked": cell,
                "last_edge": cell + 1,
                "last_node": cell + 2,
                "node_tally": options.node_tally(relation.targets, hop),
                "edge_tally": options.edge_tally(number, hop),
            }
            edges[number], nodes[relation.targets], cell = cell + 1, cell + 2, cell + 3
            drops = filtered.get(number, 0)
            plain = not (options.weighted or options.disjoint or relation.edge_ids or drops)
            may_collide = not replace and draws < relation.max_degree
            steps.append(Step(hop, number, draws, replace, may_collide, drops, plain, False, cells))
        if not options.revisit:
            expanded = frontier
    finished = tuple(step._replace(last=step.cells["last_node"] in nodes) for step in steps)
    return Recipe(options, finished, tuple(nodes), tuple(edges))
