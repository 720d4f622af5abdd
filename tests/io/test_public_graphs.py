"""Real graphs, against their published counts and the oracle."""

import gzip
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


@pytest.mark.parametrize(
    ("name", "options", "nodes", "edges"),
    [
        ("cora/cora.cites", {}, 2708, 5429),
        ("cora-planetoid/net.txt.gz", {}, 2708, 10_556),
        ("road-NY.gr.xz", {}, 264_346, 365_050),
        ("formats/karate.mtx", {}, 34, 156),
        ("formats/Ragusa16.mtx", {"weights": 2}, 24, 81),
        ("bitcoin-otc.csv.gz", {"times": 3}, 5881, 35_592),
        ("CollegeMsg.txt.gz", {"times": 2, "dedupe": True}, 1899, 59_835 - 39_539),
        ("formats/wiki-Vote.txt.gz", {"src": "ToNodeId", "dst": "FromNodeId", "names": True}, 7115, 103_689),
    ],
)
def test_formats_and_columns(data, name, options, nodes, edges):
    graph = ep.read_edges(data / name, memory=ep.Reservation("cpu"), **options)
    assert (graph.num_nodes, graph.num_edges) == (nodes, edges)


def test_a_rating_is_no_weight(data):
    with gzip.open(data / "bitcoin-otc.csv.gz", "rt") as file:
        line = next(number for number, text in enumerate(file, 1) if ",-" in text)
    with pytest.raises(ep.InputError, match=f"csv.gz, line {line}: the weight is -"):
        ep.read_edges(data / "bitcoin-otc.csv.gz", weights=2)


def test_the_toy_graph_of_pgl(data):
    files = "u2buy2i:u2buy2i_with_weight.txt,u2click2i:u2click2i.txt"
    config = {"etype2files": files, "ntype2files": "u:node_types.txt,i:node_types.txt", "symmetry": True}
    graph = ep.read_pglbox(config, data=data / "pgl-toy", memory=ep.Reservation("cpu")).graph
    assert (graph.num_nodes, list(graph.num_edges.values())) == ({"u": 144, "i": 155}, [790, 888, 790, 888])


@pytest.mark.parametrize(("name", "opener"), [("cora/cora.cites", open), ("cnr-2000.tsv.xz", lzma.open)])
def test_every_target_samples_the_oracles_bytes(data, name, opener):
    with opener(data / name, "rt") as file:
        src, dst = np.loadtxt(file, np.int64, unpack=True)
    seeds = np.random.default_rng(0).choice(src, 256)
    expected = Oracle(src, dst, direction="in").sample(seeds, [15, 10, 5], 3)
    for device in "cpu", "cuda":
        graph = ep.read_edges(data / name, direction="in", memory=ep.Reservation(device))
        assert contents(ep.NeighborSampler(graph, [15, 10, 5]).sample(seeds, random_seed=3)) == expected
