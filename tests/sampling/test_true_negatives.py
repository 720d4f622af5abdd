"""Triplets whose true negatives are too rare for rejection, so that their source is scanned."""

import bisect
import itertools

import numpy as np
import pytest

import edgepack as ep
from support.oracle import MASK, Oracle, batch_state, contents, splitmix

TRIES = 1024


def draw(weights, forbidden, state):
    """Rejection, and then a point among the weights that are allowed. Also says whether it came to that."""

    def node(sums, counter):
        return bisect.bisect_right(sums, splitmix(state, counter) * sums[-1] >> 64)

    sums = list(itertools.accumulate(weights))
    for attempt in range(TRIES):
        if (drawn := node(sums, 2 * attempt + 1)) not in forbidden:
            return drawn, False
    return node(list(itertools.accumulate(w * (i not in forbidden) for i, w in enumerate(weights))), 2 * TRIES), True


def hubs(nodes, spared):
    """Source i has an edge to every other node but `spared[i]`, and to every third one twice."""
    targets = np.append(np.arange(nodes), np.arange(0, nodes, 3))
    lists = [targets[~np.isin(targets, [source, *each])] for source, each in enumerate(spared)]
    return np.repeat(np.arange(len(lists)), list(map(len, lists))), np.concatenate(lists)


def drawn(batch):
    return batch.nodes.numpy()[batch.neg_index.numpy()].tolist()


@pytest.mark.parametrize("direction", ["out", "in"])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_scanned_batch_is_the_oracles(memory, direction, weighted):
    nodes, src = 20_011, [5, 2, 0, 2, 1, 0, 5]  # More nodes than a tile of spans has.
    spared = [[63, 64, 20_010], [16_383, 16_384, 7], [0, 127, 128, 9000]]
    edges, weights = hubs(nodes, spared), [i % 7 + 1 if weighted else 1 for i in range(nodes)]
    graph = ep.GraphTable.from_edges(*edges, num_nodes=nodes, direction=direction, memory=memory)
    negatives = ep.Negatives(3, "triplet", true=True, weights=weights if weighted else None)
    sampler, state = ep.LinkSampler(graph, [2], negatives=negatives, batch_size=7), splitmix(batch_state(4), MASK - 1)
    forbidden = {source: {source, *edges[1][edges[0] == source].tolist()} for source in src}
    found = [draw(weights, forbidden[src[j // 3]], splitmix(state, j)) for j in range(21)]
    assert {src[j // 3] for j, (_, scanned) in enumerate(found) if scanned} == {0, 1, 2}
    seeds = list(dict.fromkeys([*src, 9, *(node for node, _ in found)]))
    expected = Oracle(*edges, num_nodes=nodes, direction=direction).sample(seeds, [2], 4)
    for _ in range(2):  # On a GPU, the second batch is a replayed graph.
        batch = sampler.sample(src, [9] * 7, random_seed=4)
        assert drawn(batch) == np.reshape([node for node, _ in found], (7, 3)).tolist()
        assert contents(batch) == expected


@pytest.mark.usefixtures("either_policy")
def test_a_scan_between_two_types_with_a_hop_that_is_counted_first(memory):
    """User 0 is not item 0, which it alone lacks."""
    buys = "user", "buys", "item"
    edges = {buys: ([0] * 9999, range(1, 10_000))}
    graph = ep.TypedGraph.from_edges(edges, num_nodes={"item": 10_000}, direction="in", memory=memory)
    sampler = ep.LinkSampler(graph, [-1], negatives=ep.Negatives(4, "triplet", true=True), missing="empty")
    batch = sampler.sample([0], [7], random_seed=0)
    assert (batch.nodes["item"].tolist(), batch.neg_index.tolist()) == ([7, 0], [[1] * 4])
    assert batch.edges_per_hop == {buys: [1]}


@pytest.fixture
def rare(memory):
    """Sources 0 to 3 have one true negative each, which no try finds, and sources 4 and 5 have none."""
    graph = ep.GraphTable.from_edges(*hubs(12, [[8], [9], [10], [11], [], []]), memory=memory)
    negatives = ep.Negatives(2, "triplet", true=True, weights=[10**8] * 8 + [1] * 4)
    return ep.LinkSampler(graph, [], negatives=negatives)


def test_the_first_source_without_a_true_negative_is_named(memory, rare):
    used = memory.used
    for src, message in ([7, 5, 4], r"src\[1\], 5, has"), ([7, 0, 1, 0, 5, 4, 5], r"src\[4\], 5, has"):
        with pytest.raises(ep.InputError, match=message):
            rare.sample(src, src, random_seed=0)
    assert drawn(rare.sample([3, 0], [0, 0], random_seed=0)) == [[11, 11], [8, 8]]
    assert memory.used == used


@pytest.mark.parametrize("device", ["cuda:0"])
def test_each_distinct_source_is_scanned_once_and_none_after_a_failure(stand_in, rare):
    def launches(src):
        sampler, before = ep.LinkSampler(rare.graph, [], negatives=rare._negatives), stand_in.calls()["cuLaunchKernel"]
        try:
            sampler.sample(src, src, random_seed=0)
        except ep.InputError:
            return "refused", stand_in.calls()["cuLaunchKernel"] - before
        return "drawn", stand_in.calls()["cuLaunchKernel"] - before

    (_, plain), (_, one) = launches([7]), launches([0])
    assert launches([0] * 10) == ("drawn", one)
    assert launches([0, 1, 2] * 4) == ("drawn", one + 2 * 2)  # A sum and a pick for each further source.
    assert launches([4, 0, 1, 2, 3]) == ("refused", plain + 1)
    assert launches([0, 4, 1, 2, 3]) == launches([0, 4])


@pytest.mark.parametrize("device", ["cuda:0"])
@pytest.mark.parametrize("direction", ["out", "in"])
def test_no_thread_scans_all_the_nodes(stand_in, memory, direction):
    """The tries all draw the source itself, so they read no list, and the scan is what the watchdog sees."""
    nodes = 50_000
    graph = ep.GraphTable.from_edges(*hubs(nodes, [[41_000]]), num_nodes=nodes, direction=direction, memory=memory)
    negatives = ep.Negatives(2, "triplet", true=True, weights=[10**9] + [1] * (nodes - 1))
    with stand_in.faults(f"watchdog=0:{nodes}"):
        assert drawn(ep.LinkSampler(graph, [], negatives=negatives).sample([0], [1], random_seed=0)) == [[41_000] * 2]
    assert stand_in.violations() == []


@pytest.mark.parametrize("mode", ["binary", "triplet"])
def test_the_tries_stop_at_the_first_failure(python, mode):
    """Making all two billion would outlast the time-out."""
    program = f"""
        graph = ep.GraphTable.from_edges(*np.indices((300, 300)).reshape(2, -1), memory=ep.Reservation("cpu"))
        try:
            ep.LinkSampler(graph, [], negatives=ep.Negatives(2**21, {mode!r}, true=True)).sample([7], [0])
        except ep.InputError as error:
            print(error)
    """
    assert "true negative" in python(program, EDGEPACK_THREADS="2")
