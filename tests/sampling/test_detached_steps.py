"""Choosing and decoding work without a batch: any share of a hop's centres gets the edges that the batch gave them."""

import numpy as np
import pytest

import edgepack as ep
from edgepack.sampling import _detached, _random_seed
from support.oracle import skewed_edges

NODES = 300


def detached(sampler, step, indices, positions, times):
    call, view = sampler._engine.open(None)
    with call:
        state = _random_seed.resolve(5)[1]
        return _detached.draw_edges(
            call, view, sampler._engine.recipe((0,)), step, state, indices, positions, times, "test"
        )


@pytest.mark.parametrize("edge_ids", [False, True])
@pytest.mark.parametrize(
    "options",
    [{}, {"replace": True}, {"weighted": True}, {"temporal": "uniform"}, {"temporal": "last"}],
    ids=str,
)
def test_each_owner_draws_its_centres_edges(memory, options, edge_ids):
    rng, edges = np.random.default_rng(0), skewed_edges(0, NODES, 6000)
    columns = {"weights": rng.random(6000), "times": rng.integers(100, size=6000), "edge_ids": edge_ids}
    graph = ep.GraphTable.from_edges(*edges, num_nodes=NODES, **columns, memory=memory)
    sampler, times = ep.NeighborSampler(graph, [4, 35], **options), rng.integers(100, size=20)
    batch = sampler.sample(range(20), random_seed=5, seed_times=times if "temporal" in options else None)
    indices, (neighbors, centers) = batch.indices.numpy(), batch.edge_index.numpy()
    second_hop = np.arange(20, 20 + batch.nodes_per_hop[1])
    for owner in range(3):
        positions = second_hop[indices[second_hop] % 3 == owner]
        own_times = times[batch.seed_index.numpy()[positions]] if "temporal" in options else None
        drawn, expected = detached(sampler, 1, indices[positions], positions, own_times), np.isin(centers, positions)
        assert drawn.center_positions.tolist() == centers[expected].tolist() != []
        assert drawn.neighbor_indices.tolist() == indices[neighbors[expected]].tolist()
        if edge_ids:
            assert drawn.edge_ids.tolist() == batch.edge_ids.numpy()[expected].tolist()


def test_no_centres_and_unknown_ones_have_no_edges(memory):
    sampler = ep.NeighborSampler(ep.GraphTable.from_edges([0], [1], memory=memory), [2])
    assert detached(sampler, 0, [], [], None).neighbor_indices.tolist() == []
    assert detached(sampler, 0, [-1, 2, 0], [7, 8, 9], None).center_positions.tolist() == [9]
