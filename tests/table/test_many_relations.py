"""A build's memory follows the edges, however many relations they are divided into."""

import numpy as np
import pytest

import edgepack as ep
from edgepack.table.pipeline._scratch import BUFFER_BYTES, Scratch


@pytest.mark.parametrize("count", [20, 200])
def test_small_relations_share_their_scratch(monkeypatch, count):
    buffers, take = set(), Scratch.allocate

    def counted(scratch):
        buffers.add(buffer := take(scratch))
        return buffer

    monkeypatch.setattr(Scratch, "allocate", counted)
    edges = {(f"user{i}", f"r{i}", "item"): ([0, 5], [i, 3 * i + 1]) for i in range(count)}
    weights = {f"r{i}": [1, 2] for i in range(count)}
    graph = ep.TypedGraph.from_edges(edges, reverse=True, edge_ids=True, weights=weights, memory=ep.Reservation("cpu"))
    # One relation at a time has a queue for each of its 15 sections, and two for its records.
    assert len(buffers) <= graph.nbytes // BUFFER_BYTES + 18
    for i in range(count):
        assert graph.neighbors([0, 5], f"r{i}")[1].tolist() == [i, 3 * i + 1]
        assert graph.neighbors([i, 3 * i + 1], f"rev_r{i}")[1].tolist() == [0, 5]


def test_short_and_long_sections_in_one_table():
    rng = np.random.default_rng(0)
    edges = {("a", f"r{size}", "a"): rng.integers(2000, size=(2, size)) for size in (3, 100_000, 0, 40_000, 1)}
    graph = ep.TypedGraph.from_edges(edges, num_nodes={"a": 2000}, memory=ep.Reservation("cpu"))
    for name, (src, dst) in edges.items():
        offsets, neighbors = (array.numpy() for array in graph.neighbors(np.arange(2000), name))
        rows = np.repeat(np.arange(2000), np.diff(offsets))
        assert np.array_equal(np.sort(rows * 2000 + neighbors), np.sort(src * 2000 + dst))
