"""Layer-neighbour sampling, against a sort of all the numbers and against exact probabilities."""

import itertools
from collections import Counter

import numpy as np
import pytest

import edgepack as ep
from support import oracle, shop
from support.oracle import Oracle, assert_follows, assert_uniform, contents, patterns, skewed_edges
from support.shop import BOUGHT, BUYS, FOLLOWS, KEYS

EDGES = skewed_edges(1, 150, 4000) * 5


@pytest.mark.parametrize("fanouts", [[1, 1, 1], [5, 2], [40], [-1, 3], [2, 0, 2], [10**6]], ids=str)
@pytest.mark.parametrize("revisit", [False, True])
def test_batches_equal_the_oracle(memory, fanouts, revisit):
    graph = ep.GraphTable.from_edges(*EDGES, edge_ids=True, memory=memory)
    options, seeds = {"method": "labor", "revisit": revisit}, [0, 5, 0, 700, 3, 10]
    sampler = ep.NeighborSampler(graph, fanouts, missing="empty", batch_size=6, **options)
    for random_seed in range(3):
        expected = Oracle(*EDGES).sample(seeds, fanouts, random_seed, edge_ids=True, **options)
        assert contents(sampler.sample(seeds, random_seed=random_seed)) == expected
    assert memory.peak - graph.nbytes <= 2**17 + sampler.estimate_nbytes(fanouts, 6, edge_ids=True, **options)


@pytest.mark.parametrize("fanout", [1, 7, 600])
@pytest.mark.parametrize("threads", [1, 4])
def test_a_hub_is_split_and_read_once(device, fanout, threads, monkeypatch):
    """Its runs of one neighbour cross the borders of tasks. With a fanout of 1, some seeds need a second round."""
    monkeypatch.setenv("EDGEPACK_THREADS", str(threads))
    size = 100_000 if device == "cpu" else 3000
    src, dst = np.repeat([0, 1], [size, 1500]), np.random.default_rng(0).integers(90, size=size + 1500) ** 2
    graph = ep.GraphTable.from_edges(src, dst, edge_ids=True, memory=ep.Reservation(device))
    sampler, expected = ep.NeighborSampler(graph, [fanout], method="labor"), Oracle(src, dst)
    for random_seed in range(12 if fanout == 1 else 1) if device != "cpu" else [fanout]:
        found = contents(sampler.sample([1, 0, 0], random_seed=random_seed))
        assert found == expected.sample([1, 0, 0], [fanout], random_seed, method="labor", edge_ids=True)


def test_relations_to_one_type_share_their_numbers(memory):
    fanouts = {BUYS: [3, 2], BOUGHT: [2, 2], FOLLOWS: [1, 4]}
    graph, seeds = shop.build(memory), {"user": [0, 1, 2], "item": KEYS["item"][:2], "tag": []}
    indices = {kind: {key: i for i, key in enumerate(sorted(patterns(keys)))} for kind, keys in KEYS.items()}
    batch = ep.NeighborSampler(graph, fanouts, method="labor").sample(seeds, random_seed=4)
    assert contents(batch) == oracle.sample(shop.relations(fanouts), seeds, 4, edge_ids=True, indices=indices)


def test_links_and_fixed_buffers(memory):
    graph = ep.GraphTable.from_edges(*EDGES, memory=memory)
    links = ep.LinkSampler(graph, [3, 2], method="labor", exclude_seed_edges=True).sample([0], [5], random_seed=1)
    expected = Oracle(*EDGES).sample([0, 5], [3, 2], 1, method="labor", drop=lambda _, *edge: set(edge) == {0, 5})
    assert contents(links) == expected
    sampler = ep.NeighborSampler(graph, [3, 2], method="labor")
    whole, buffers = sampler.sample([0, 5], random_seed=1), sampler.buffers(40, 7)
    assert sampler.sample_into(buffers, [0, 5], random_seed=1).status.tolist() == [buffers.OVERFLOW]
    assert buffers.neighbor.tolist() == [*whole.neighbor.tolist()[:6], -1]


def draws(src, dst, seeds, fanout, count):
    """The ids that each batch has. The generator is the same on both targets, as the tests above show."""
    graph = ep.GraphTable.from_edges(src, dst, edge_ids=True, num_nodes=64, memory=ep.Reservation("cpu"))
    sampler = ep.NeighborSampler(graph, [fanout], method="labor")
    return [sampler.sample(seeds, random_seed=number).edge_ids.tolist() for number in range(count)]


@pytest.mark.parametrize("neighbors", [range(7), [8, 8, 8, 9, 10, 10, 40]], ids=["consecutive", "repeated"])
def test_every_ordered_subset_of_a_nodes_edges_is_equally_likely(neighbors):
    counts = Counter(map(tuple, draws([0] * 7, neighbors, [0], 3, 8000)))
    assert_uniform([counts[each] for each in itertools.permutations(range(7), 3)], 210)


def test_two_nodes_agree_as_often_as_their_lists_overlap():
    """The smallest of all six numbers is on one of the two common neighbours with probability 1/3."""
    dst = np.array([1, 2, 3, 4, 3, 4, 5, 6])
    agree = Counter(dst[first] == dst[second] for first, second in draws([0] * 4 + [9] * 4, dst, [0, 9], 1, 3000))
    assert_follows([agree[True], agree[False]], [1, 2])


@pytest.mark.parametrize("option", [{"replace": True}, {"weighted": True}, {"temporal": "last"}, {"disjoint": True}])
def test_what_it_cannot_have_is_named(option):
    graph, [(name, value)] = ep.GraphTable.from_edges([1], [2], weights=[1], times=[1]), option.items()
    with pytest.raises(ep.InputError, match=f"method='labor' .* cannot have {name}={value!r}"):
        ep.NeighborSampler(graph, [1], method="labor", **option)
