"""Weights can be read back from a table: exactly, or within the stated bound."""

import numpy as np
import pytest

import edgepack as ep
from support import reader
from support.oracle import assert_follows, skewed_edges
from support.saved import Saved

SRC, DST = skewed_edges(0, 100, 2000)
RNG = np.random.default_rng(0)


@pytest.fixture
def read_back(tmp_path):
    def read_back(weights, **options):
        memory = ep.Reservation("cpu")
        graph = ep.GraphTable.from_edges(SRC, DST, weights=weights, edge_ids=True, memory=memory, **options)
        bits = options.get("weight_bits")
        assert graph.nbytes <= ep.GraphTable.estimate_nbytes(100, 2000, weights=True, edge_ids=True, weight_bits=bits)
        graph.save(tmp_path / "graph")
        ep.load(tmp_path / "graph", memory)
        found = np.full(len(SRC), np.nan)
        for row in reader.edges(Saved((tmp_path / "graph").read_bytes()), 0).values():
            found[row["edge_ids"]] = row["weights"]
        return found

    return read_back


EXACT = {
    "whole": RNG.integers(2**31, size=2000),
    "whole and large": RNG.integers(2**50, size=2000),
    "multiples": RNG.integers(1000, size=2000) * 45,
    "zeros": np.zeros(2000),
    "tenths": RNG.integers(11, size=2000) / 10,
    "float32 tenths": RNG.integers(11, size=2000).astype(np.float32) / np.float32(10),
    "any 256": RNG.choice(RNG.random(256), 2000),
    "far apart": RNG.choice([5e-324, 1e-9, 0.5, 1e9, 1.7e308], 2000),
    "nearly equal": RNG.choice([0.3, 0.1 + 0.2], 2000),
    "too large to sum": RNG.choice([1, 3, 2.0**62], 2000),
}


@pytest.mark.parametrize("name", EXACT)
def test_whole_numbers_and_small_sets_are_exact(read_back, name):
    assert np.array_equal(read_back(EXACT[name]), EXACT[name])


@pytest.mark.parametrize("bits", [None, 4, 8, 31])
@pytest.mark.parametrize("sigma", [0.1, 3, 100])
def test_other_weights_keep_the_bound(read_back, bits, sigma):
    rng = np.random.default_rng(1)
    weights = rng.lognormal(0, sigma, 2000) * (rng.random(2000) < 0.9)
    largest = np.array([weights[node == SRC].max(initial=0) for node in range(100)])
    found = read_back(weights, weight_bits=bits)
    assert (abs(found - weights) <= largest[SRC] * 2.0 ** (1 - (bits or 31))).all()
    assert np.array_equal(found == 0, weights == 0)


def test_a_small_set_that_fits_weight_bits_stays_exact(read_back):
    assert np.array_equal(read_back(EXACT["float32 tenths"], weight_bits=4), EXACT["float32 tenths"])


@pytest.mark.parametrize("weights", [[0.1, 0.2, 0.7], [0.11, np.pi / 10, np.e / 4], [2**40, 2**41 + 1, 2**42]], ids=str)
def test_draws_follow_weights_that_go_through_a_table(memory, weights):
    graph = ep.GraphTable.from_edges([0] * 3, [1, 2, 3], weights=weights, edge_ids=True, memory=memory)
    batch = ep.NeighborSampler(graph, [5000], weighted=True, replace=True).sample([0], random_seed=0)
    assert_follows(np.bincount(batch.edge_ids.numpy()), weights)


@pytest.mark.parametrize("bits", [3, 32, 8.0, "8", True])
def test_weight_bits_is_checked(bits):
    with pytest.raises(ep.InputError, match="weight_bits must be"):
        ep.GraphTable.from_edges([0], [1], weights=[1], weight_bits=bits)
    with pytest.raises(ep.InputError, match=r"weight_bits\[\('a', 'r', 'a'\)\] must be"):
        ep.TypedGraph.from_edges({("a", "r", "a"): ([0], [1])}, weight_bits={"r": bits})


def test_every_way_to_build_takes_weight_bits(tmp_path):
    weights, memory = np.random.default_rng(0).random(2000), ep.Reservation("cpu")
    np.savetxt(tmp_path / "edges.csv", np.column_stack([SRC, DST, weights]), "%d,%d,%.17g")
    builder = ep.GraphBuilder(weight_bits=5, memory=memory)
    builder.add(SRC, DST, weights=weights)
    graphs = [
        builder.build(),
        ep.read_edges(tmp_path / "edges.csv", weights=2, weight_bits=5, memory=memory),
        ep.TypedGraph.from_edges({("a", "r", "a"): (SRC, DST)}, weights={"r": weights}, weight_bits=5, memory=memory),
    ]
    expected = ep.GraphTable.from_edges(SRC, DST, weights=weights, weight_bits=5, memory=memory).footprint()
    assert [graph.footprint() for graph in graphs] == [expected] * 3
    assert 8 * expected["weights"] / 2000 < 10


def test_weight_bits_without_weights():
    with pytest.raises(ep.InputError, match="weight_bits needs weights"):
        ep.GraphTable.from_edges([0], [1], weight_bits=8)
