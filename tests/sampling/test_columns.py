"""Weights, times, trees and edge ids."""

import itertools
import math
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest

import edgepack as ep
from support import gpu
from support.oracle import Oracle, assert_follows, contents, skewed_edges

EDGES = skewed_edges(3, 150, 2500)
RNG = np.random.default_rng(0)
WEIGHTS = RNG.choice([0, 0, 1, 2, 7, 10**6], 2500).tolist()
TIMES = RNG.integers(-40, 40, 2500).tolist()
SEEDS, SEED_TIMES = [0, 5, 0, 149, 1, 70, 999], [10, 50, -20, 0, -41, 39, 0]
OPTIONS = [
    {},
    {"disjoint": True},
    {"disjoint": True, "revisit": True, "replace": True},
    {"weighted": True},
    {"weighted": True, "replace": True},
    {"weighted": True, "revisit": True},
    {"temporal": "uniform"},
    {"temporal": "uniform", "replace": True},
    {"temporal": "uniform", "weighted": True},
    {"temporal": "uniform", "weighted": True, "replace": True},
    {"temporal": "last", "revisit": True},
]


def drawn(graph, fanout, seeds, **options):
    """The edge ids that each seed drew."""
    times = options.pop("seed_times", None)
    batch = ep.NeighborSampler(graph, [fanout], **options).sample(seeds, seed_times=times, random_seed=0)
    rows = [[] for _ in seeds]
    for center, edge in zip(batch.center.tolist(), batch.edge_ids.tolist(), strict=True):
        rows[center].append(edge)
    return rows


@pytest.mark.parametrize("options", OPTIONS, ids=lambda options: "-".join(options))
@pytest.mark.usefixtures("either_policy")
@pytest.mark.parametrize("fanouts", [[4, 3], [40, 1], [-1, 2]], ids=str)
def test_batches_match_the_oracle(memory, options, fanouts):
    times = TIMES if "temporal" in options or fanouts[0] == 40 else None
    seed_times = SEED_TIMES if "temporal" in options else None
    for build in {"direction": "in"}, {"direction": "both", "dedupe": True}:
        build |= {"num_nodes": 150, "weights": WEIGHTS, "times": times}
        graph = ep.GraphTable.from_edges(*EDGES, edge_ids=True, memory=memory, **build)
        sampler = ep.NeighborSampler(graph, fanouts, missing="empty", **options)
        expected = Oracle(*EDGES, **build).sample(SEEDS, fanouts, 2, seed_times=seed_times, edge_ids=True, **options)
        assert contents(sampler.sample(SEEDS, seed_times=seed_times, random_seed=2)) == expected


def test_columns_cost_only_when_present_and_change_no_uniform_batch(memory):
    plain = ep.GraphTable.from_edges(*EDGES, memory=memory)
    full = ep.GraphTable.from_edges(*EDGES, weights=WEIGHTS, times=TIMES, edge_ids=True, memory=memory)
    assert list(full.footprint()) == ["keys", "row_index", "lists", "weights", "times", "edge_ids"]
    assert plain.footprint().items() < full.footprint().items()
    assert sum(full.footprint().values()) == full.nbytes
    assert full.nbytes <= ep.GraphTable.estimate_nbytes(150, 2500, weights=True, times=True, edge_ids=True)
    batches = [contents(ep.NeighborSampler(graph, [5, 5]).sample([0, 1], random_seed=0)) for graph in (plain, full)]
    assert batches[1].pop("edge_ids")
    assert batches[0] == batches[1]


def test_a_csr_numbers_its_edges_by_entry(memory):
    graph = ep.GraphTable.from_csr([0, 2, 3], [1, 0, 0], weights=[0, 1, 1], edge_ids=True, memory=memory)
    assert drawn(graph, 2, [0, 1], weighted=True) == [[1], [2]]


def successive_law(weights, fanout):
    law = Counter()
    for order in itertools.permutations(range(len(weights)), fanout):
        left = [sum(map(Fraction, weights)) - sum(Fraction(weights[i]) for i in order[:j]) for j in range(fanout)]
        law[frozenset(order)] += math.prod(Fraction(weights[i]) / rest for i, rest in zip(order, left, strict=True))
    return law


@pytest.mark.parametrize(
    ("weights", "fanout"),
    [
        ([1, 2, 3, 4], 2),
        ([0.3, 0, 1.7, 0.9, 0.05, 1.1], 3),
        ([1e6, 1, 1.5, 2.25, 1e6], 4),
        ([5e-324, 1e-323, 2e-323], 1),
    ],
)
def test_weighted_subsets_follow_the_law_of_successive_draws(memory, weights, fanout):
    graph = ep.GraphTable.from_edges(
        [0] * len(weights), range(len(weights)), weights=weights, edge_ids=True, memory=memory
    )
    counts = Counter(map(frozenset, drawn(graph, fanout, [0] * 20_000, weighted=True)))
    law = {subset: p for subset, p in successive_law(weights, fanout).items() if p > 1e-5}
    assert counts.keys() <= law.keys()
    assert_follows([counts[subset] for subset in law], list(law.values()))


def test_weighted_draws_with_replacement(memory):
    weights = RNG.random(200) + 0.2
    graph = ep.GraphTable.from_edges([0] * 200, range(200), weights=weights, edge_ids=True, memory=memory)
    assert_follows(np.bincount(drawn(graph, 30_000, [0], weighted=True, replace=True)[0]), weights)


def test_zero_stays_zero_and_nothing_else_becomes_it(memory):
    src, weights = [0, 0, 0, 0, 1, 1, 2, 2, 2], [0, 1, 0, 3, 0, 0, 1e300, 1e-300, 0]
    graph = ep.GraphTable.from_edges(src, range(9), weights=weights, edge_ids=True, memory=memory)
    for fanout in 3, 2, -1:
        assert drawn(graph, fanout, [0, 1, 2], weighted=True) == [[1, 3], [], [6, 7]]
    assert drawn(graph, 2, [1], weighted=True, replace=True) == [[]]
    counts = Counter(row[0] for row in drawn(graph, 1, [0] * 8000, weighted=True))
    assert counts.keys() == {1, 3}
    assert_follows([counts[1], counts[3]], [1, 3])


def test_a_large_weighted_fanout_is_distinct_and_leans_heavy(memory):
    weights = np.tile([1, 10**6], 10_000)
    graph = ep.GraphTable.from_edges([0] * 20_000, range(20_000), weights=weights, edge_ids=True, memory=memory)
    [edges] = drawn(graph, 15_000, [0], weighted=True)
    assert len(set(edges)) == 15_000
    assert set(edges) > set(range(1, 20_000, 2))


BIG = 2**53
NUMBERS = {
    np.int64: [-(2**63), -BIG - 1, -3, -1, 0, 1, 2, 3, BIG, BIG + 1, BIG + 2, BIG + 3, 2**63 - 1],
    np.uint64: [0, 2, BIG + 1, 2**63, 2**64 - 2, 2**64 - 1],
    np.float64: [
        -math.inf,
        -1e30,
        -(2.0**63),
        -BIG,
        -2.5,
        -1,
        -0.0,
        0,
        0.5,
        2,
        BIG,
        BIG + 2,
        BIG + 4,
        2.0**63,
        2.0**64,
    ],
    np.float32: [-2.5, 0.1, 2, math.inf],
    np.int8: [-128, 2],
}


@pytest.mark.parametrize("stored", NUMBERS)
def test_times_of_any_two_types_compare_exactly(memory, stored):
    times = np.array(NUMBERS[stored], stored)
    graph = ep.GraphTable.from_edges([0] * len(times), range(len(times)), times=times, edge_ids=True, memory=memory)
    for dtype, numbers in NUMBERS.items():
        asked = np.array(numbers, dtype)
        expected = [[i for i, time in enumerate(times.tolist()) if time <= limit] for limit in asked.tolist()]
        assert drawn(graph, -1, [0] * len(asked), temporal="uniform", seed_times=asked) == expected
    with gpu.Tensor(np.array([0.5, -2.5], np.float32)) as asked:
        expected = [[i for i, time in enumerate(times.tolist()) if time <= limit] for limit in (0.5, -2.5)]
        assert drawn(graph, -1, [0, 0], temporal="uniform", seed_times=asked) == expected


def test_dates_of_any_two_units_compare_exactly(memory):
    times = np.array(["1969-12-31T23:59:59", "2024-01-01", "2024-01-01T00:00:00.000000001"], "datetime64[ns]")
    graph = ep.GraphTable.from_edges([0] * 3, [1, 2, 3], times=times, edge_ids=True, memory=memory)
    days = np.array(["1066-10-14", "1969-12-31", "1970-01-01", "2024-01-01", "9999-01-01"], "datetime64[D]")
    assert drawn(graph, 5, [0] * 5, temporal="uniform", seed_times=days) == [[], [], [0], [0, 1], [0, 1, 2]]
    assert drawn(graph, 1, [0], temporal="last", seed_times=[-1]) == [[0]]
    coarse = ep.GraphTable.from_edges([0] * 5, range(5), times=days, edge_ids=True, memory=memory)
    assert drawn(coarse, 1, [0] * 3, temporal="last", seed_times=times) == [[1], [3], [3]]


@pytest.mark.parametrize(("name", "delimiter"), [("CollegeMsg.txt.gz", None), ("bitcoin-otc.csv.gz", ",")])
@pytest.mark.parametrize("temporal", ["uniform", "last"])
def test_public_graphs_leak_no_future_and_ids_name_input_rows(data, memory, name, delimiter, temporal):
    table = np.loadtxt(data / name, delimiter=delimiter)
    src, dst, times = table[:, 0].astype(np.int64), table[:, 1].astype(np.int64), table[:, -1]
    graph = ep.GraphTable.from_edges(src, dst, direction="in", times=times, edge_ids=True, memory=memory)
    rows = np.random.default_rng(0).integers(len(src), size=200)
    batch = ep.NeighborSampler(graph, [5, 4, 3], temporal=temporal).sample(
        dst[rows], seed_times=times[rows], random_seed=0
    )
    nodes, trees, ids, (neighbor, center) = (
        a.numpy() for a in (batch.nodes, batch.seed_index, batch.edge_ids, batch.edge_index)
    )
    assert min(batch.edges_per_hop) > 500
    assert (nodes[neighbor] == src[ids]).all()
    assert (nodes[center] == dst[ids]).all()
    assert (trees[neighbor] == trees[center]).all()
    assert (times[ids] <= times[rows][trees[center]]).all()
    if delimiter:
        row = (table[:, 2] < 0).argmax()
        with pytest.raises(ep.InputError, match=rf"weights\[{row}\] is {table[row, 2]}"):
            ep.GraphTable.from_edges(src, dst, weights=table[:, 2], memory=memory)


def test_columns_shard_spill_and_attach(gpus):
    src, dst = np.random.default_rng(0).integers(5000, size=(2, 700_000))
    columns = {"weights": RNG.random(len(src)), "times": RNG.random(len(src)), "edge_ids": True}
    graphs = [
        ep.GraphTable.from_edges(src, dst, memory=memory, **columns)
        for memory in (ep.Reservation("cpu"), ep.Reservation(gpus(2), limit="4MiB", spill="host"))
    ]
    graphs.append(ep.attach(graphs[1].share()))
    del graphs[1]
    batches = [
        contents(
            ep.NeighborSampler(graph, [3, 3], weighted=True, temporal="uniform").sample(
                [1, 4999], seed_times=[0.5, 1], random_seed=0
            )
        )
        for graph in graphs
    ]
    assert {holding.location for holding in graphs[1].memory.report().holdings} >= {"cuda:0", "host"}
    assert batches[0] == batches[1]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"weights": [1, -2]}, r"weights\[1\] is -2; a weight must be finite, and not negative"),
        ({"weights": [math.nan, 1]}, r"weights\[0\] is nan"),
        ({"weights": np.array([1, math.inf], np.float16)}, r"weights\[1\] is inf"),
        ({"weights": [1]}, "weights has 1 entries, but there are 2 edges"),
        ({"weights": [1, "2"]}, r"weights\[1\] is '2'"),
        ({"times": [1, math.nan]}, r"times\[1\] is nan"),
        ({"times": np.array(["2020", "NaT"], "datetime64[Y]")}, r"times\[1\] is NaT"),
        ({"times": [0.5, BIG + 1]}, rf"times\[1\] is {BIG + 1}"),
        ({"edge_ids": [0, 1]}, "edge_ids must be True or False"),
    ],
)
def test_bad_columns_are_refused_with_their_row(columns, message):
    with pytest.raises(ep.InputError, match=message):
        ep.GraphTable.from_edges([0, 1], [1, 0], memory=ep.Reservation("cpu"), **columns)


@pytest.mark.parametrize(
    ("columns", "options", "seed_times", "message"),
    [
        ({}, {"weighted": True}, None, "weighted=True needs weights"),
        ({}, {"temporal": "last"}, [1], "temporal needs times"),
        ({"times": [1]}, {"temporal": True}, [1], "temporal must be one of 'uniform', 'last'"),
        ({"times": [1]}, {"temporal": "last", "replace": True}, [1], "'last' .* cannot have replace=True"),
        ({"times": [1]}, {"temporal": "last"}, None, "a temporal sampler needs seed_times"),
        ({"times": [1]}, {}, [1], "seed_times needs temporal="),
        ({"times": [1]}, {"temporal": "last"}, [1, 2], "seed_times has 2 entries, but there are 1 seeds"),
        ({"times": [1]}, {"temporal": "last"}, [math.nan], r"seed_times\[0\] is NaN"),
        ({"times": [1]}, {"temporal": "last"}, [np.datetime64("2020")], "are dates, but the table's times are numbers"),
    ],
)
def test_options_without_their_column_are_refused(memory, columns, options, seed_times, message):
    graph = ep.GraphTable.from_edges([0], [1], memory=memory, **columns)
    with pytest.raises(ep.InputError, match=message):
        ep.NeighborSampler(graph, [1], **options).sample([0], seed_times=seed_times)
    assert memory.used == graph.nbytes


@pytest.mark.parametrize("stored", ["Y", "M", "W", "D", "7h", "us"])
@pytest.mark.parametrize("asked", ["Y", "M", "W", "5D", "s"])
def test_units_that_do_not_divide_each_other(stored, asked):
    dates = np.array(["1960-03-09", "2001-01-01", "2010-05-01", "2020-12-31T23"], "datetime64[h]")
    times, seeds = dates.astype(f"datetime64[{stored}]"), dates.astype(f"datetime64[{asked}]")
    graph = ep.GraphTable.from_edges([0] * 4, range(4), times=times, edge_ids=True, memory=ep.Reservation("cpu"))
    expected = [
        np.flatnonzero(times.astype("datetime64[s]") <= seed).tolist() for seed in seeds.astype("datetime64[s]")
    ]
    assert drawn(graph, -1, [0] * 4, temporal="uniform", seed_times=seeds) == expected


def test_dates_at_the_extremes(memory):
    days = np.array([-1, 0, 1], "datetime64[D]")
    graph = ep.GraphTable.from_edges([0] * 3, range(3), times=days, edge_ids=True, memory=memory)
    assert drawn(graph, -1, [0, 0], temporal="last", seed_times=np.array([-1, 0], "datetime64[ps]")) == [[0], [0, 1]]
    empty = ep.GraphTable.from_edges([], [], nodes=[0], times=days[:0], edge_ids=True, memory=memory)
    assert drawn(empty, 1, [0], temporal="last", seed_times=days[:1]) == [[]]
    with pytest.raises(ep.InputError, match="no 64-bit type holds"):
        ep.GraphTable.from_edges([0, 0], [1, 2], times=[-1, 2**63], memory=memory)
