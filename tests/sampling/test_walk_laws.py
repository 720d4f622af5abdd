"""Walks against exactly enumerated laws. The CPU draws the large samples, and a GPU must repeat their bytes."""

from fractions import Fraction

import numpy as np
import pytest

import edgepack as ep
from support.walks import assert_follows, visited, walk_law

# A repeated edge, a loop, one-way edges, a zero weight, a dead end (5), and a node whose only weight is zero (4).
EDGES = [
    *[(0, 1, 3), (0, 2, 1), (0, 2, 2), (0, 3, 0), (1, 0, 2), (1, 1, 1), (1, 2, 5), (1, 3, 0.5), (1, 5, 1)],
    *[(2, 0, 1), (2, 3, 4), (2, 4, 1), (2, 1, 0), (3, 0, 1), (3, 1, 2), (3, 2, 2), (4, 0, 0)],
]


def table(edges, **options):
    src, dst, weights = zip(*edges, strict=True)
    return lambda memory: ep.GraphTable.from_edges(src, dst, weights=weights, memory=memory, **options)


def unweighted(edges):
    return [(a, b, 1) for a, b, _ in edges]


def drawn(build, start, steps, count=20_000, **options):
    cpu, gpu = (
        ep.RandomWalker(build(ep.Reservation(device)), steps, **options).walk(np.full(size, start), random_seed=0)
        for device, size in [("cpu", count), ("cuda:0", 150)]
    )
    for field in "nodes", "indices", "lengths":
        assert np.array_equal(getattr(gpu, field).numpy(), getattr(cpu, field).numpy()[:150])
    return visited(cpu)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"restart": 0.3},
        {"restart": 1},
        {"p": 2, "q": 0.5},
        {"p": 0.25, "q": 4, "restart": 0.2},
        {"p": 0.02, "q": 3},  # Rejection and the scan both decide many steps.
        {"p": 1e-30, "q": 3},
        {"p": 3, "q": 1e-30},
        {"p": 1e30, "q": 2e30},
        {"p": 5e-324, "q": 1.7e308},
    ],
    ids=str,
)
def test_whole_walks(options, weighted):
    law = walk_law([EDGES if weighted else unweighted(EDGES)], 0, 3, **options)
    assert_follows(drawn(table(EDGES), 0, 3, weighted=weighted, **options), law)


@pytest.mark.parametrize(("p", "q", "shares"), [(1, 0.5, (1, 1, 2)), (2, 4, (2, 4, 1))])
def test_node2vec_on_a_triangle_with_a_leaf(p, q, shares):
    t, v, a, b = range(4)
    walks = drawn(table([(t, v, 1), (v, a, 1), (a, t, 1), (v, b, 1)], direction="both"), t, 2, p=p, q=q)
    law = {node: Fraction(share, sum(shares)) for node, share in zip((t, a, b), shares, strict=True)}
    assert_follows([walk[2] for walk in walks if walk[1] == v], law)


@pytest.mark.parametrize("options", [{}, {"p": 0.5, "q": 2}, {"p": 1e-20, "q": 2}], ids=str)
def test_long_weighted_rows_with_times(options):
    """Weights are stored in time order, and lists are not."""
    rng = np.random.default_rng(0)
    edges = [(0, 1, 50), *((0, b, 0) for b in range(2, 300, 3)), *((1, b, b % 7) for b in range(2, 150))]
    walks = drawn(table(edges, times=rng.permutation(len(edges))), 0, 2, 5000, weighted=True, **options)
    assert_follows(walks, walk_law([edges], 0, 2, **options))


def test_weights_a_million_apart():
    graph = table([(0, 0, 1e6), (0, 0, 0), (0, 1, 1), (1, 0, 1)])(ep.Reservation("cpu"))
    walker = ep.RandomWalker(graph, 1000, weighted=True, index_dtype="int32")
    rare = sum(walker.walk([0] * 500, random_seed=seed).indices.numpy().sum() for seed in range(50))
    assert 5 <= rare <= 55  # Poisson, with a mean of 25.


def test_a_bias_can_cancel_a_weight_a_million_apart():
    edges = [(0, 1, 1), (0, 2, 0), (1, 0, 1), (1, 2, 1e6), (1, 3, 1e6), (1, 4, 2e6)]
    law = walk_law([edges], 0, 2, p=1e-6, q=3)
    assert float(law[0, 1, 0]) == pytest.approx(1 / 3)
    assert_follows(drawn(table(edges), 0, 2, weighted=True, p=1e-6, q=3), law)


@pytest.mark.parametrize("restart", [0, 0.4])
@pytest.mark.parametrize("weighted", [False, True])
def test_metapaths(weighted, restart):
    buys = [(0, 0, 1), (0, 1, 3), (1, 1, 2), (1, 2, 1), (2, 0, 1)]
    makes = [(0, 0, 1), (1, 0, 4), (1, 1, 1), (2, 1, 0), (3, 1, 1)]  # Stored under the item, which is the target.
    path = [buys, [(b, a, weight) for a, b, weight in makes]]
    columns = {("user", "buys", "item"): np.array(buys).T, ("user", "makes", "item"): np.array(makes).T}

    def build(memory):
        edges, weights = {name: c[:2] for name, c in columns.items()}, {name: c[2] for name, c in columns.items()}
        return ep.TypedGraph.from_edges(edges, weights=weights, direction={"makes": "in"}, memory=memory)

    walks = drawn(build, 0, 5, metapath=["buys", "makes"], weighted=weighted, restart=restart)
    assert_follows(walks, walk_law(path if weighted else list(map(unweighted, path)), 0, 5, restart=restart))
