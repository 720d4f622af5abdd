"""graph.edges() gives back what the table was built from."""

from collections import Counter
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
import pytest

import edgepack as ep
from edgepack.table._stored import image_of
from support.edges import listed_edges
from support.oracle import skewed_edges

SRC, DST = (np.array(ends) for ends in skewed_edges(3, 300, 4000))
RNG = np.random.default_rng(0)
ORDERS = {
    "random": np.arange(len(SRC)),
    "by source": np.lexsort([DST, SRC]),
    "by target": np.lexsort([SRC, DST]),
}
TIMES = {
    "none": None,
    "a log": np.sort(RNG.integers(-(10**6), 10**6, len(SRC))),
    "floats": RNG.normal(size=len(SRC)),
    "unsigned": RNG.integers(2**63 - 9, 2**63 + 9, len(SRC), np.uint64),
    "dates": RNG.integers(10**5, size=len(SRC)).astype("datetime64[m]"),
}
EXACT_WEIGHTS = {
    "stars": RNG.integers(0, 6, len(SRC)),
    "tenths": RNG.choice([0.1, 0.2, 0.7], len(SRC)),
    "irregular": RNG.choice([0, np.pi, 1e-300, 1e300], len(SRC)),
    "counts": RNG.integers(2**40, size=len(SRC)),
    "subnormal": RNG.integers(1000, size=len(SRC)) * 5e-324,
    "huge": RNG.integers(1000, size=len(SRC)) * 2.0**1013,
}


def expected(src, dst, direction, weights=None, times=None, edge_ids=False):
    nothing = [None] * len(src)
    ends = (np.minimum(src, dst), np.maximum(src, dst)) if direction == "both" else (src, dst)
    columns = (nothing if each is None else each.tolist() for each in (*ends, weights, times))
    return Counter(zip(*columns, range(len(src)) if edge_ids else nothing, strict=True))


@pytest.mark.parametrize("direction", ["out", "in", "both"])
def test_every_layout_of_ids_and_times(memory, direction):
    layouts = set()
    for order in ORDERS.values():
        for times in TIMES.values():
            given = {"times": times, "edge_ids": True, "weights": EXACT_WEIGHTS["stars"]}
            graph = ep.GraphTable.from_edges(SRC[order], DST[order], direction=direction, memory=memory, **given)
            assert Counter(listed_edges(graph)) == expected(SRC[order], DST[order], direction, **given)
            relation = image_of(graph).header.relations[0]
            layouts |= {relation.edge_ids.anchor, relation.times and relation.times.source}
    assert layouts >= {"column", "input", *(["either"] if direction == "both" else ["row", "neighbor"])}


@pytest.mark.parametrize("weights", EXACT_WEIGHTS)
def test_weights_that_are_kept_exactly(memory, weights):
    graph = ep.GraphTable.from_edges(SRC, DST, weights=EXACT_WEIGHTS[weights], memory=memory)
    assert Counter(listed_edges(graph)) == expected(SRC, DST, "out", EXACT_WEIGHTS[weights])


@pytest.mark.parametrize(("bits", "bound"), [(None, 2**-30), (8, 2**-7)])
def test_other_weights_are_within_their_bound(memory, bits, bound):
    weights = np.random.default_rng(1).random(len(SRC)) * 10.0 ** (SRC % 9)
    edges = ep.GraphTable.from_edges(SRC, DST, weights=weights, weight_bits=bits, edge_ids=True, memory=memory).edges()
    ids, largest = edges.edge_ids.numpy(), np.zeros(300)
    np.maximum.at(largest, SRC, weights)
    assert (abs(edges.weights.numpy() - weights[ids]) <= bound * largest[SRC[ids]]).all()


@pytest.mark.parametrize("direction", ["in", "both"])
def test_ranges_are_slices_of_the_rows(memory, direction):
    graph = ep.GraphTable.from_edges(SRC * 7, DST * 7, times=TIMES["floats"], direction=direction, memory=memory)
    bounds = [0, 0, 1, 90, -5, None]
    pieces = [listed_edges(graph, start=start, stop=stop) for start, stop in pairwise(bounds)]
    assert list(chain(*pieces)) == listed_edges(graph)
    assert {edge[direction == "in"] for edge in pieces[2]} <= set(graph.keys(1, 90).tolist())
    assert len(graph.edges(start=50, stop=10)) == len(graph.edges(start=10**12)) == 0


def test_typed_sparse_and_reversed_relations(memory):
    rare, buys = ("user", "blocks", "user"), ("user", "buys", "item")
    graph = ep.TypedGraph.from_edges(
        {buys: (SRC, DST.astype(np.uint64) + 2**63), rare: ([299, 7], [1, 7])},
        weights={rare: [0.25, 3]},
        node_times={"user": ([7], [5])},
        reverse={buys: True},
        memory=memory,
    )
    assert listed_edges(graph, rare) == [(7, 7, 3, None, None), (299, 1, 0.25, None, None)]
    assert sorted(edge[:2] for edge in listed_edges(graph, ("item", "rev_buys", "user"))) == sorted(
        zip((2**63 + key for key in DST.tolist()), SRC.tolist(), strict=True)
    )
    with pytest.raises(ep.InputError, match="say which edge type in edge_type="):
        graph.edges()


def test_dates_stay_dates_when_they_are_given_back(memory):
    days = np.array(["2024-01-31", "1969-12-31"], "datetime64[D]")
    edges = ep.GraphTable.from_edges([1, 2], [2, 3], times=days, memory=memory).edges()
    again = ep.GraphTable.from_edges(edges.src, edges.dst, times=edges.times, memory=memory).edges()
    assert again.times.dtype == days.dtype
    assert again.times.tolist() == days.tolist()
    if edges.times.device == "cpu":
        assert np.from_dlpack(edges.times).tolist() == [19753, -1]


def test_an_empty_graph(memory):
    assert listed_edges(ep.GraphTable.from_edges([], [], weights=[], times=[], edge_ids=True, memory=memory)) == []


def test_version_1_gives_all_but_weights(memory):
    outcomes = Counter()
    for path in sorted((Path(__file__).parent / "golden/v1").glob("*.edgepack")):
        if not isinstance(graph := ep.load(path, memory), ep.GraphTable):
            continue
        outcomes[has_weights := "weights" in graph.footprint()] += 1
        if has_weights:
            for call in graph.edges, graph.updated:
                with pytest.raises(ep.InputError, match=r"version 1.*weights cannot be read back"):
                    call()
        else:
            edges = graph.edges()
            assert graph.has_edges(edges.src, edges.dst).numpy().all()
            assert listed_edges(graph.updated(before=None, remove_nodes=[])) == listed_edges(graph)
    assert len(outcomes) == 2
