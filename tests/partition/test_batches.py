"""Each rank gets the bytes that the whole table gives, which tests/sampling holds to its oracles."""

from pathlib import Path

import numpy as np
import pytest

import edgepack as ep
from edgepack.partition._samplers import NeighborSampler
from edgepack.table._schema import schema_of
from support import shop
from support.partition import as_bytes, on_ranks

GOLDEN = Path(__file__).parents[1] / "table/golden"


def assert_same(whole, path, device, fanouts, options, calls, **how):
    """`calls` has the arguments of each rank's `sample`."""

    def program(rank):
        return as_bytes(NeighborSampler(rank.load(path), fanouts, **options).sample(**calls[rank.number]))

    expected = [as_bytes(ep.NeighborSampler(whole, fanouts, **options).sample(**call)) for call in calls]
    assert on_ranks(len(calls), device, program, **how) == expected
    return expected


def calls_for(whole, counts, temporal=False):
    rng, keys = np.random.default_rng(1), whole.keys().numpy()
    return [
        {"seeds": rng.choice(keys, count), "random_seed": (7, rank)}
        | ({"seed_times": rng.integers(100, size=count) + (0.5 if rank % 2 else 0)} if temporal else {})
        for rank, count in enumerate(counts)
    ]


OPTIONS = [
    {},
    {"replace": True, "index_dtype": "int32"},
    {"weighted": True, "edge_values": True},
    {"weighted": True, "replace": True, "revisit": True},
    {"disjoint": True, "batch_size": 8},
    {"temporal": "uniform", "weighted": True},
    {"temporal": "last", "edge_values": True},
    {"method": "labor", "revisit": True},
]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_every_way_of_sampling_with_uneven_seeds(saved, device, options):
    whole, path = saved("in")
    calls = calls_for(whole, [12, 0, 5], "temporal" in options)
    expected = assert_same(whole, path, device, [35, 3, 2], options, calls)
    assert all(expected[0]["edges_per_hop"])


@pytest.mark.parametrize("ranks", [1, 2, 4, 70])
def test_any_number_of_ranks(saved, ranks):
    whole, path = saved("plain")
    assert_same(whole, path, "cpu", [4, 3], {}, calls_for(whole, [150] + [3] * (ranks - 1)))


@pytest.mark.parametrize("fanouts", [[], [0], [2, 0, 2], [-1, -1], [1, -1, 1, 1, -1, 1]], ids=str)
def test_all_neighbours_and_none(saved, device, fanouts):
    whole, path = saved("out")
    assert_same(whole, path, device, fanouts, {}, calls_for(whole, [3, 1]))


def test_messages_through_the_host_as_without_nccl(saved):
    whole, path = saved("in")
    assert_same(whole, path, "cuda:0", [4, 3], {}, calls_for(whole, [9, 0, 4]), direct=False)


def test_the_times_of_nodes(saved, device):
    whole, path = saved("born")
    options = {"temporal": "uniform", "edge_values": True}
    assert_same(whole, path, device, [4, 3], options, calls_for(whole, [9, 4], True))


def test_unknown_seeds_may_be_empty(saved, device):
    whole, path = saved("plain")
    calls = [{"seeds": seeds, "random_seed": 0} for seeds in ([5, 999, 5, -1], [1000])]
    assert_same(whole, path, device, [4, 3], {"missing": "empty"}, calls)


@pytest.mark.parametrize("options", [{}, {"temporal": "uniform", "edge_values": True}, {"method": "labor"}], ids=str)
def test_ranks_may_have_seeds_of_different_types(saved, device, options):
    whole, path = saved("shop")
    users, items = shop.KEYS["user"][:7], shop.KEYS["item"][:5]
    calls = [{"seeds": seeds, "random_seed": 3} for seeds in ({"user": users}, {"item": items, "user": users}, {})]
    for call in calls if "temporal" in options else ():
        call["seed_times"] = {
            kind: [20 if kind == "user" else 17.5] * len(keys) for kind, keys in call["seeds"].items()
        }
    fanouts = {shop.BUYS: [3, 2, 1], shop.FOLLOWS: [2, 0, 2], shop.BOUGHT: [2, 2, -1]}
    assert_same(whole, path, device, fanouts, options, calls)


@pytest.mark.parametrize("name", ["v1/hubs", "v1/shop", "v1/empty", "v2/log", "v2/sorted", "v2/facts", "v2/named"])
def test_every_layout_of_every_format_version(name):
    whole = ep.load(path := GOLDEN / f"{name}.edgepack", ep.Reservation("cpu"))
    typed = schema_of(whole).typed
    keys = {kind: whole.keys(kind).numpy() for kind in whole.node_types} if typed else whole.keys().numpy()
    seeds = [{kind: each[rank::3] for kind, each in keys.items()} if typed else keys[rank::3] for rank in range(3)]
    assert_same(whole, path, "cpu", [3, 2], {}, [{"seeds": each, "random_seed": 0} for each in seeds])


def test_a_hop_takes_six_collectives_whatever_the_relations(saved):
    def program(rank):
        counts = []
        for name, seeds in ("plain", [1]), ("shop", {"user": [1], "item": shop.KEYS["item"][:1]}):
            graph = rank.load(saved(name)[1])
            for hops in 1, 3:
                sampler = NeighborSampler(graph, [2] * hops)
                before = graph.traffic.collectives
                sampler.sample(seeds)
                counts.append(graph.traffic.collectives - before)
        return counts

    assert on_ranks(3, "cpu", program) == [[6 + 1, 18 + 1] * 2] * 3


def test_a_hop_whose_bound_does_not_fit_is_counted_first(tmp_path):
    """One node has 200,000 edges, so the bound of each centre is that."""
    src = np.concatenate([np.zeros(200_000, np.int64), np.arange(1, 2000)])
    whole = ep.GraphTable.from_edges(src, np.arange(len(src)) % 2000, memory=ep.Reservation("cpu"))
    whole.save(tmp_path / "graph")
    calls = [{"seeds": np.arange(1, 300) * (rank + 1), "random_seed": 0} for rank in range(2)]
    assert_same(whole, tmp_path / "graph", "cpu", [100_000], {}, calls, limits=["6MiB"] * 2)
