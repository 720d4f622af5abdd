"""Checks the CPU back end against plain sets and lists, so that it can serve as the GPUs' reference."""

from collections import defaultdict
from itertools import accumulate, islice, pairwise
from typing import Any

import numpy as np

import edgepack as ep
from edgepack_verify._tasks import Finding, Result, Step
from edgepack_verify._tasks._bytes import require_same
from edgepack_verify._tasks._workload import SAMPLERS, Workload, reserve

Lists = dict[int, set[int]]


def check(step: Step) -> Result:
    work = Workload()
    lists: Lists = {key: set() for key in work.keys.tolist()}
    for src, dst in zip(work.src.tolist(), work.dst.tolist(), strict=True):
        lists[src].add(dst)
    with reserve("cpu") as memory:
        step("build a table")
        graph = work.build(memory)
        step("query")
        _check_queries(work, lists, dict(work.queries(graph)))
        step("sample")
        for options, batch in zip(SAMPLERS, work.batches(graph), strict=True):
            if fault := _batch_fault(batch, lists, work.seeds.tolist(), **options):
                raise Finding("wrong-bytes", f"with fanouts {options['fanouts']}, {fault}")
    return f"queries and {len(SAMPLERS)} batches agree with a plain reference", {}


def _check_queries(work: Workload, lists: Lists, answers: dict[str, Any]) -> None:
    keys, seeds = sorted(lists), work.seeds.tolist()
    offsets = list(accumulate((len(lists[seed]) for seed in seeds), initial=0))
    answers["neighbours"] = np.concatenate([np.sort(answers["neighbours"][a:b]) for a, b in pairwise(offsets)])
    expected = {
        "keys": np.array(keys, np.uint64),
        "keys by index": np.array(keys[::7], np.uint64),
        "indices": np.array([keys.index(seed) for seed in seeds]),
        "memberships": np.array([key in lists for key in work.mixed_keys.tolist()]),
        "degrees": np.diff(offsets),
        "edge tests": np.array([int(dst) in lists[int(src)] for src, dst in zip(*work.pairs, strict=True)]),
        "list offsets": np.array(offsets),
        "neighbours": np.array([key for seed in seeds for key in sorted(lists[seed])], np.uint64),
    }
    for what, found in answers.items():
        require_same(found, expected[what], what)


def _batch_fault(
    batch: ep.Batch, lists: Lists, seeds: list[int], fanouts: list[int], replace: bool = False, revisit: bool = False
) -> str | None:
    """Replay the batch hop by hop. Any neighbours may be drawn, but everything else must follow from those."""
    nodes, edges = batch.nodes.numpy().tolist(), zip(*batch.edge_index.numpy().tolist(), strict=True)
    reached, expanded = dict.fromkeys(seeds), 0
    for fanout, size in zip(fanouts, batch.edges_per_hop, strict=True):
        centres, expanded = list(reached)[0 if revisit else expanded :], len(reached)
        drawn = defaultdict(list)
        for neighbour, centre in islice(edges, size):
            drawn[nodes[centre]].append(nodes[neighbour])
            reached[nodes[neighbour]] = None
        for key in centres:
            picks, degree = drawn.pop(key, []), len(lists[key])
            due = degree if fanout < 0 or not degree else fanout if replace else min(fanout, degree)
            if not lists[key].issuperset(picks):
                return f"node {key} drew an edge that the graph lacks"
            if len(picks) != due or not (replace or len(set(picks)) == due):
                return f"node {key} drew {len(picks)} neighbours, {len(set(picks))} of them distinct, instead of {due}"
        if drawn:
            return "a node was expanded out of turn"
    rank = {key: index for index, key in enumerate(sorted(lists))}
    if nodes != list(reached) or batch.indices.numpy().tolist() != [rank[key] for key in nodes]:
        return "the nodes or their indices are not those that the edges reach"
    return None
