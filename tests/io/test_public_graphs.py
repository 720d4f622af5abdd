"""Real graphs, against their published counts and the oracle."""

import lzma

import numpy as np
import pytest

import edgepack as ep
from support.oracle import Oracle, contents


@pytest.mark.parametrize(
    ("name", "direction", "nodes", "edges", "most_bits"),
    [
        ("cnr-2000.tsv.xz", "out", 325_557, 3_216_152, 12),
        ("blogcatalog/edges.csv.gz", "both", 10_312, 2 * 333_983, 8.8),
        ("formats/wiki-Vote.txt.gz", "out", 7115, 103_689, 12),
        ("CollegeMsg.txt.gz", "out", 1899, 59_835, 12),
        ("bitcoin-otc.csv.gz", "in", 5881, 35_592, 16),
    ],
)
def test_counts_and_sizes(data, name, direction, nodes, edges, most_bits):
    graph = ep.read_edges(data / name, direction=direction, memory=ep.Reservation("cpu"))
    assert (graph.num_nodes, graph.num_edges) == (nodes, edges)
    assert 8 * graph.nbytes / edges <= most_bits


@pytest.mark.parametrize(("name", "opener"), [("cora/cora.cites", open), ("cnr-2000.tsv.xz", lzma.open)])
def test_every_target_samples_the_oracles_bytes(data, name, opener):
    with opener(data / name, "rt") as file:
        src, dst = np.loadtxt(file, np.int64, unpack=True)
    seeds = np.random.default_rng(0).choice(src, 256)
    expected = Oracle(src, dst, direction="in").sample(seeds, [15, 10, 5], 3)
    for device in "cpu", "cuda":
        graph = ep.read_edges(data / name, direction="in", memory=ep.Reservation(device))
        assert contents(ep.NeighborSampler(graph, [15, 10, 5]).sample(seeds, random_seed=3)) == expected
