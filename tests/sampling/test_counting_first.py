"""A hop whose bound is too loose is counted before it is drawn. That costs a wait for each hop, and linear work."""

import tracemalloc

import numpy as np
import pytest

import edgepack as ep
from edgepack.sampling import _draw, _plan
from support.oracle import Oracle, contents, skewed_edges


@pytest.fixture
def segments(monkeypatch):
    """The segments that are planned after a count."""
    planned, make = [], _draw.Plan
    monkeypatch.setattr(_draw, "Plan", lambda *arguments: planned.append(arguments[2]) or make(*arguments))
    return planned


def chain_beside_a_hub(memory, length):
    """The chain is 0, 1, 2 and so on. No batch reaches the hub, but its degree makes every bound of -1 useless."""
    src = np.concatenate([np.arange(length), np.full(_plan.GUESSED_EDGES + 1, length + 1)])
    return ep.GraphTable.from_edges(src, np.arange(len(src)) + 1, edge_ids=True, memory=memory)


@pytest.mark.parametrize("options", [{}, {"revisit": True}, {"disjoint": True}], ids=str)
def test_a_batch_that_moves_many_times_matches_the_oracle(memory, monkeypatch, segments, options):
    monkeypatch.setattr(_plan, "GUESSED_EDGES", 0)
    edges, fanouts = skewed_edges(3, 3000, 4000), [-1, 2, -1, -1, -1, -1, -1]
    graph, seeds = ep.GraphTable.from_edges(*edges, num_nodes=3000, memory=memory), [*edges[0][:3]] * 2
    batch = ep.NeighborSampler(graph, fanouts, **options).sample(seeds, random_seed=1)
    assert contents(batch) == Oracle(*edges, num_nodes=3000).sample(seeds, fanouts, 1, **options)
    assert len({segment.capacity for segment in segments}) >= 3


@pytest.mark.parametrize("hops", [40, 400])
def test_many_hops_copy_the_batch_a_logarithmic_number_of_times(memory, segments, hops):
    batch = ep.NeighborSampler(chain_beside_a_hub(memory, hops), [-1] * hops).sample([0])
    assert (batch.nodes.tolist(), batch.edge_ids.tolist()) == ([*range(hops + 1)], [*range(hops)])
    assert sum(len(segment.bounds) + len(segment.counted_centers) for segment in segments) == 2 * hops - 1
    assert sum(capacity.edges[0] for capacity in {segment.capacity for segment in segments}) < 6 * hops


@pytest.mark.footprint
def test_many_hops_take_little_memory_outside_the_reservation():
    sampler = ep.NeighborSampler(chain_beside_a_hub(ep.Reservation("cpu"), 2000), [-1] * 2000)
    tracemalloc.start()
    try:
        assert len(sampler.sample([0]).nodes) == 2001
        assert tracemalloc.get_traced_memory()[1] < 2000 * 1000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("guessed_edges", "waits"), [(_plan.GUESSED_EDGES, 1), (0, 3)])
def test_many_relations_share_the_wait_of_their_hop(stand_in, monkeypatch, guessed_edges, waits):
    monkeypatch.setattr(_plan, "GUESSED_EDGES", guessed_edges)
    graph = ep.TypedGraph.from_edges({("n", f"r{i}", "n"): ([0, 1], [1, 2 + i]) for i in range(50)})
    sampler, seeds, before = ep.NeighborSampler(graph, [-1, -1]), graph.keys_at([0], node_type="n"), stand_in.calls()
    batch = sampler.sample({"n": seeds})
    assert (stand_in.calls() - before)["cuStreamSynchronize"] == waits
    assert batch.nodes["n"].tolist() == list(range(52))
    assert list(batch.edges_per_hop.values()) == [[1, 1]] * 50


def test_a_failure_between_segments_leaves_nothing_behind(device):
    memory = ep.Reservation(device, limit="4MiB")
    src = np.concatenate([np.arange(9), np.full(300_000, 9)])
    graph = ep.GraphTable.from_edges(src, np.minimum(np.arange(len(src)) + 1, 10), memory=memory)
    with pytest.raises(ep.OutOfMemoryError, match="batches needs") as caught:
        ep.NeighborSampler(graph, [-1] * 10).sample([0])
    assert (memory.used, caught.tb is not None) == (graph.nbytes, True)
