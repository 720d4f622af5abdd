"""A batch's own times and weights are those of the input's rows, and relations without times are always allowed."""

from pathlib import Path

import numpy as np
import pytest

import edgepack as ep
from support import oracle, shop
from support.oracle import Oracle, contents, skewed_edges
from support.shop import BOUGHT, BUYS, FOLLOWS

SRC, DST = skewed_edges(3, 60, 3000)  # Node 0 has more than 256 edges, so its order has hints.
_RNG = np.random.default_rng(0)
COLUMNS = {
    "log": {"times": np.sort(_RNG.integers(10**6, size=3000)), "weights": _RNG.integers(9, size=3000)},
    "floats": {"times": _RNG.normal(size=3000) * 1e6, "weights": _RNG.choice([0.3, np.pi, 7.7], 3000)},
    "dates": {"times": _RNG.integers(10**6, size=3000).astype("datetime64[s]")},
    "weights alone": {"weights": _RNG.integers(64, size=3000) / 8},
}
HOW = [{}, {"replace": True}, {"method": "labor"}, {"weighted": True}, {"temporal": "uniform"}, {"temporal": "last"}]


def values_of(batch):
    return {
        name: None if (found := getattr(batch, f"edge_{name}")) is None else found.tolist() for name in COLUMNS["log"]
    }


@pytest.mark.parametrize("columns", COLUMNS)
@pytest.mark.usefixtures("either_policy")
def test_they_are_those_of_the_edges_rows_and_change_no_edge(memory, columns):
    given = COLUMNS[columns]
    with_ids, without = (
        ep.GraphTable.from_edges(SRC, DST, edge_ids=ids, memory=memory, **given) for ids in (True, False)
    )
    for how in HOW:
        if ("temporal" in how and "times" not in given) or ("weighted" in how and "weights" not in given):
            continue
        call = {"random_seed": 0, "seed_times": [500_000] * 3 if "temporal" in how else None}
        fanouts = [3, 1] if "temporal" in how else [4, -1]
        plain = ep.NeighborSampler(with_ids, fanouts, **how).sample([0, 1, 59], **call)
        expected = dict.fromkeys(COLUMNS["log"]) | {
            k: each[plain.edge_ids.numpy()].tolist() for k, each in given.items()
        }
        assert values_of(plain) == dict.fromkeys(expected)
        for graph in with_ids, without:
            batch = ep.NeighborSampler(graph, fanouts, edge_values=True, **how).sample([0, 1, 59], **call)
            assert (values_of(batch), batch.edge_index.tolist()) == (expected, plain.edge_index.tolist()), how


@pytest.mark.parametrize(
    ("times", "earliest"),
    [([5, -3], -(2**63)), ([5.5, -3], -np.inf), (np.uint64([5, 3]), 0), (np.array([5, 3], "M8[D]"), None)],
)
def test_an_edge_without_a_time_has_its_neighbors(memory, times, earliest):
    graph = ep.GraphTable.from_edges([1, 1, 1], [2, 3, 4], node_times=([2, 4], times), memory=memory)
    first, second = np.asarray(times).tolist()
    assert ep.NeighborSampler(graph, [3], edge_values=True).sample([1]).edge_times.tolist() == [first, earliest, second]


def test_typed_links_with_exclusions_and_fixed_buffers(memory):
    options = {"exclude_seed_edges": True, "edge_type": BUYS, "edge_values": True, "batch_size": 9}
    sampler, links = ep.LinkSampler(shop.build(memory), [6, 2], **options), [end[:9] for end in shop.EDGES[BUYS]]
    batch, buffers = (
        sampler.sample(*links, random_seed=0),
        sampler.sample_into(sampler.buffers(), *links, random_seed=0),
    )
    assert memory.report().owners["LinkSampler 1 batches"] > sampler.max_batch_bytes
    for kind, source in (BUYS, BUYS), (BOUGHT, BUYS), (FOLLOWS, FOLLOWS):
        ids, padding = batch.edge_ids[kind].numpy(), [0] * (len(buffers.center[kind]) - len(batch.center[kind]))
        for name, given in ("edge_times", shop.TIMES), ("edge_weights", shop.WEIGHTS):
            assert getattr(batch, name)[kind].tolist() == np.array(given[source])[ids].tolist() != []
            assert getattr(buffers, name)[kind].tolist() == getattr(batch, name)[kind].tolist() + padding


def test_what_has_no_values_to_give_is_refused():
    with pytest.raises(ep.InputError, match="edge_values=True needs times or weights"):
        ep.NeighborSampler(ep.GraphTable.from_edges([1], [2]), [1], edge_values=True)
    old = next(
        table
        for path in sorted(Path(__file__).parents[1].glob("**/v1/*.edgepack"))
        if isinstance(table := ep.load(path), ep.GraphTable) and "weights" in table.footprint()
    )
    with pytest.raises(ep.InputError, match="format version 1"):
        ep.NeighborSampler(old, [1], edge_values=True)


TIMED, TIMELESS = ("a", "timed", "a"), ("a", "timeless", "a")
WEIGHTS = _RNG.integers(4, size=3000)


def half_timed(memory):
    edges = {TIMED: (SRC, DST), TIMELESS: (DST, SRC)}
    options = {"times": {TIMED: COLUMNS["log"]["times"]}, "weights": dict.fromkeys(edges, WEIGHTS), "edge_ids": True}
    return ep.TypedGraph.from_edges(edges, memory=memory, **options)


@pytest.mark.parametrize(
    "how", [{"temporal": "uniform"}, {"temporal": "last"}, {"temporal": "uniform", "weighted": True}]
)
def test_a_relation_without_times_allows_all_its_edges(memory, how):
    relations = {
        TIMED: ("a", "a", Oracle(SRC, DST, times=COLUMNS["log"]["times"], weights=WEIGHTS.tolist()), [3, 2]),
        TIMELESS: ("a", "a", Oracle(DST, SRC, weights=WEIGHTS.tolist()), [3, 2]),
    }
    seeds, times = {"a": [0, 0, 30]}, {"a": [-1, 200_000, 10**6]}
    batch = ep.NeighborSampler(half_timed(memory), [3, 2], edge_values=True, **how).sample(
        seeds, seed_times=times, random_seed=0
    )
    assert contents(batch) == oracle.sample(relations, seeds, 0, seed_times=times, edge_ids=True, **how)
    assert (list(batch.edge_times), list(batch.edge_weights)) == ([TIMED], [TIMED, TIMELESS])


def test_a_link_without_a_time_is_hidden_from_its_own_trees(memory):
    edges = {TIMED: ([1], [2]), TIMELESS: ([1, 1], [2, 3])}
    graph = ep.TypedGraph.from_edges(edges, times={TIMED: [0]}, edge_ids=True, memory=memory)
    options = {"temporal": "last", "exclude_seed_edges": "own_time", "reverse_edge_type": False}
    batch = ep.LinkSampler(graph, [-1], **options).sample([1, 1], [2, 3], edge_type=TIMELESS, seed_times=[5, 5])
    assert (batch.edge_ids[TIMED].tolist(), batch.edge_ids[TIMELESS].tolist()) == ([0, 0], [1, 0])
