"""Exact probabilities. Nothing here knows how the generator or the draws work."""

import math

import numpy as np
import pytest

import edgepack as ep
from support.oracle import assert_uniform


def draws(memory, degree, fanout, count, *, replace=False):
    """`count` rows of neighbours 0..degree-1, each drawn for one repeat of the same seed."""
    graph = ep.GraphTable.from_edges([degree] * degree, range(degree), memory=memory)
    batch = ep.NeighborSampler(graph, [fanout], replace=replace).sample(np.full(count, degree), random_seed=0)
    return batch.nodes.numpy()[batch.neighbor.numpy()].reshape(count, fanout)


@pytest.mark.parametrize(("degree", "fanout", "count"), [(4, 2, 60_000), (9, 4, 10_000), (35, 33, 6000)])
def test_every_subset_is_equally_likely(memory, degree, fanout, count):
    subsets = np.bitwise_or.reduce(1 << draws(memory, degree, fanout, count), axis=1)
    assert {subset.bit_count() for subset in subsets.tolist()} == {fanout}
    assert_uniform(np.unique(subsets, return_counts=True)[1], math.comb(degree, fanout))


@pytest.mark.parametrize("degree", range(6, 11))
def test_no_neighbour_is_drawn_twice(memory, degree):
    rows = np.sort(draws(memory, degree, 5, 20_000))
    assert (np.diff(rows) > 0).all()
    assert (rows.min(), rows.max()) == (0, degree - 1)


def test_a_large_fanout_is_distinct_and_even(memory):
    rows = np.sort(draws(memory, 30_000, 20_000, 4))
    assert (np.diff(rows) > 0).all()
    # Each tenth of the list holds a hypergeometric share: 2,000 with a standard deviation of 24.5.
    for row in rows:
        assert abs(np.bincount(row // 3000) - 2000).max() < 5 * 24.5


def test_seeds_draw_independently_with_replacement(memory):
    rows = draws(memory, 1000, 25, 4096, replace=True)
    distinct = 1 + (np.diff(np.sort(rows)) > 0).sum(axis=1)
    assert distinct.mean() == pytest.approx(1000 * (1 - 0.999**25), abs=0.045)
    assert_uniform(np.bincount(rows.ravel()), 1000)
    for first, second in (rows[0::2], rows[1::2]), (rows[:, 0:24:2], rows[:, 1:24:2]):
        assert_uniform(np.bincount((first // 100 * 10 + second // 100).ravel()), 100)


def test_nearby_random_seeds_are_unrelated():
    graph = ep.GraphTable.from_edges([8] * 8, range(8), memory=ep.Reservation("cpu"))
    sampler = ep.NeighborSampler(graph, [1])
    picks = np.array([sampler.sample([8], random_seed=seed).nodes.numpy()[1] for seed in range(6000)])
    assert_uniform(np.bincount(8 * picks[0::2] + picks[1::2]), 64)


def test_hops_draw_independently(memory):
    graph = ep.GraphTable.from_edges([8] * 8, range(8), memory=memory)
    batch = ep.NeighborSampler(graph, [1, 1], revisit=True).sample([8] * 3000, random_seed=0)
    first, second = batch.nodes.numpy()[batch.neighbor.numpy()].reshape(2, 3000)
    assert_uniform(np.bincount(8 * first + second), 64)


def test_a_repeated_edge_is_two_edges(memory):
    graph = ep.GraphTable.from_edges([0, 0, 0], [1, 1, 2], memory=memory)
    batch = ep.NeighborSampler(graph, [1]).sample([0] * 9000, random_seed=0)
    assert (batch.nodes.numpy()[batch.neighbor.numpy()] == 1).mean() == pytest.approx(2 / 3, abs=0.025)
