"""From a sampler's options to the steps of a batch, whatever its size. Types and relations are known by number."""

from collections.abc import Collection
from typing import NamedTuple

from edgepack.sampling.methods._method import ALL, Method

# These are the values of ExclusionFlag in cuda/sampling/decode.h, and of TimeKind in cuda/ops/times.h.
CENTER_IS_SOURCE, CENTER_IS_DESTINATION, OWN_TIME, BY_ID = 1, 2, 4, 8
TIME_KINDS = {"uint64": 1, "float64": 2}  # Any other type of time is signed, which is 0.

Exclusions = tuple[tuple[int, int], ...]  # Each relation that must hide some edges, with its flags.


class RelationOptions(NamedTuple):
    center_type: int
    neighbor_type: int
    num_edges: int
    max_degree: int
    fanouts: tuple[int, ...]
    has_ids: bool
    has_times: bool
    has_weights: bool
    time_kind: int = 0
    first_id: int = 0  # Added to its edge ids, this tells them from those of any relation but its reverse.


class Options(NamedTuple):
    """All that a batch depends on, besides its seeds."""

    num_nodes: tuple[int, ...]
    relations: tuple[RelationOptions, ...]
    hops: int
    method: Method
    revisit: bool
    temporal: bool
    disjoint: bool
    edge_values: bool
    index_bytes: int


class Step(NamedTuple):
    """One hop along one relation."""

    hop: int
    relation: int
    center_type: int
    neighbor_type: int
    fanout: int  # The most edges that one centre can get.
    takes_all: bool  # The caller's fanout is -1, so `fanout` is the largest degree and usually far too high.
    repeats_edges: bool
    function: str  # That of the method,
    arguments: tuple[int, ...]  # and what it is given.
    exclusion: int


class Recipe(NamedTuple):
    options: Options
    steps: tuple[Step, ...]
    hop_ends: dict[int, int]  # For the first step of each hop, the step after that hop's last.
    is_remote: bool = False  # Other ranks draw the edges, so each hop's size is learnt from them before it runs.


def make_recipe(options: Options, seeded: Collection[int], exclusions: Exclusions = ()) -> Recipe:
    """``seeded`` are the node types that have seeds. A step that can have no edge is left out."""
    flags, frontier = dict(exclusions), set(seeded)
    timeless = options.method.without_times()
    steps: list[Step] = []
    hop_ends = {}
    for hop in range(options.hops):
        first = len(steps)
        for number, relation in enumerate(options.relations):
            fanout, degree = relation.fanouts[hop], relation.max_degree
            if fanout and degree and relation.center_type in frontier:
                method = options.method if relation.has_times else timeless
                step = Step(
                    hop=hop,
                    relation=number,
                    center_type=relation.center_type,
                    neighbor_type=relation.neighbor_type,
                    fanout=method.max_picks(fanout, degree),
                    takes_all=fanout == ALL,
                    repeats_edges=method.repeats_edges(fanout),
                    function=method.function,
                    arguments=method.arguments(fanout, degree),
                    exclusion=flags.get(number, 0),
                )
                steps.append(step)
        reached = {step.neighbor_type for step in steps[first:]}
        frontier = frontier | reached if options.revisit else reached
        if reached:
            hop_ends[first] = len(steps)
    return Recipe(options, tuple(steps), hop_ends)
