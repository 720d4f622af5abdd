"""An edge without a time has that of its neighbour, and is always allowed if that has none."""

import numpy as np
import pytest

import edgepack as ep
from support.oracle import Oracle, contents, skewed_edges

SRC, DST = skewed_edges(0, 200, 3000)


@pytest.mark.parametrize(
    "how", [{"temporal": "uniform"}, {"temporal": "last"}, {"temporal": "uniform", "weighted": True}]
)
@pytest.mark.parametrize("direction", ["out", "in"])
@pytest.mark.parametrize("dtype", [np.int64, np.uint64, np.float32])
def test_batches_equal_those_of_edges_with_their_neighbors_times(memory, how, direction, dtype):
    rng = np.random.default_rng(0)
    keys, times = rng.permutation(200)[:170], rng.integers(50, size=170).astype(dtype) * 3
    weights = rng.integers(5, size=len(SRC))
    options = {"direction": direction, "num_nodes": 200, "weights": weights}
    graph = ep.GraphTable.from_edges(SRC, DST, node_times=(keys, times), edge_ids=True, memory=memory, **options)
    of_node = dict(zip(keys.tolist(), times.tolist(), strict=True))
    of_edge = [of_node.get(node, -np.inf) for node in (DST if direction == "out" else SRC).tolist()]
    oracle = Oracle(SRC, DST, times=of_edge, **options | {"weights": weights.tolist()})
    seeds, seed_times = [0, 0, 0, 1, 5, 199], [-5, 0, 200, 75, 74, 30]
    batch = ep.NeighborSampler(graph, [4, 3], **how).sample(seeds, seed_times=seed_times, random_seed=0)
    assert contents(batch) == oracle.sample(seeds, [4, 3], 0, seed_times=seed_times, edge_ids=True, **how)
    assert graph.nbytes <= ep.GraphTable.estimate_nbytes(200, 3000, weights=True, node_times=True, edge_ids=True)


def allowed(graph, seed, time):
    return sorted(
        ep.NeighborSampler(graph, [-1], temporal="uniform").sample([seed], seed_times=[time]).nodes.tolist()[1:]
    )


def test_each_way_of_a_mirrored_edge_has_its_own_neighbors_time(memory):
    graph = ep.GraphTable.from_edges([1, 1], [2, 3], direction="both", node_times=([1, 2, 3], [5, 9, 1]), memory=memory)
    assert (allowed(graph, 1, 6), allowed(graph, 2, 6), allowed(graph, 3, 4)) == ([3], [1], [])


def test_an_edges_own_time_comes_first():
    graph = ep.GraphTable.from_edges([1, 1], [2, 3], times=[1, 9], node_times=([2, 3], [9, 1]))
    assert allowed(graph, 1, 5) == [2]


def test_a_key_with_a_time_is_a_node():
    assert ep.GraphTable.from_edges([1], [2], node_times=([7], [0])).keys().tolist() == [1, 2, 7]
    assert ep.GraphTable.from_csr([0, 1, 1], [1], node_times=([1], [4])).num_nodes == 2


def test_a_link_is_hidden_from_its_own_tree_whatever_its_neighbors_time(memory):
    graph = ep.GraphTable.from_edges([1, 1], [2, 3], node_times=([2, 3], [4, 4]), edge_ids=True, memory=memory)
    sampler = ep.LinkSampler(graph, [-1], temporal="uniform", exclude_seed_edges="own_time")
    assert sampler.sample([1], [2], seed_times=[10]).edge_ids.tolist() == [1]


def test_dates_of_nodes_and_edges_share_a_unit(memory):
    days, hours = np.array(["2024-01-01", "2024-01-03"], "datetime64[D]"), np.array(["2024-01-02T05"], "datetime64[h]")
    edges = {("a", "r", "b"): ([0, 0], [0, 1]), ("a", "s", "a"): ([0], [1])}
    graph = ep.TypedGraph.from_edges(edges, times={"s": hours}, node_times={"b": ([0, 1], days)}, memory=memory)
    batch = ep.NeighborSampler(graph, [-1], temporal="last").sample({"a": [0]}, seed_times={"a": hours})
    assert (batch.nodes["a"].tolist(), batch.nodes["b"].tolist()) == ([0, 1], [0])
    with pytest.raises(ep.InputError, match=r"times\[.*\] are dates, so those of every relation and node type"):
        ep.TypedGraph.from_edges(edges, times={"s": hours}, node_times={"b": ([0], [5])})


def test_a_builder_and_a_file_of_names_take_them(tmp_path):
    keys, times = np.array([2, 3]), np.array([9, 1])
    builder = ep.GraphBuilder(node_times=(keys, times))
    times[:] = 0  # They have been copied.
    builder.add([1, 1], [2, 3])
    assert allowed(builder.build(), 1, 5) == [3]
    (tmp_path / "edges.csv").write_text("ann,cy\nann,bo\n")
    graph = ep.read_edges(tmp_path / "edges.csv", header=False, node_times=(["cy", "bo", "al"], [9, 1, 0]))
    assert list(graph.names) == ["al", "ann", "bo", "cy"]
    assert graph.names.decode(allowed(graph, 1, 5)) == ["bo"]


@pytest.mark.parametrize(
    ("node_times", "words"),
    [
        (np.arange(3), r"node_times must be a pair, \(keys, times\)"),
        (([1, 2], [5]), r"node_times\[1\] has 1 entries, but there are 2 keys"),
        (([1, 2, 1], [5, 6, 7]), "has the key 1 at 0 and 2; a node has one time"),
        (([1], [np.nan]), "every key needs a time"),
        (([9], [1]), "with num_nodes=4 ids are 0 to 3"),
        (([0, 1, 2], np.array([0, 1, 2**64 - 1], np.uint64)), "spans all 64 bits"),
    ],
)
def test_bad_node_times(node_times, words):
    with pytest.raises(ep.InputError, match=words):
        ep.GraphTable.from_edges([1], [2], num_nodes=4, node_times=node_times)


def test_an_unknown_type():
    with pytest.raises(ep.InputError, match="unknown node type 'c' in node_times; the graph has 'a', 'b'"):
        ep.TypedGraph.from_edges({("a", "r", "b"): ([0], [1])}, node_times={"c": ([0], [1])})


def test_no_dates_beside_numbers_can_be_saved(tmp_path):
    edges = {("u", "a", "i"): ([0, 0], [1, 2]), ("i", "b", "t"): ([1, 2], [5, 6])}
    graph = ep.TypedGraph.from_edges(edges, times={"a": [1, 2]}, node_times={"t": ([], np.array([], "M8[s]"))})
    graph.save(tmp_path / "graph")
    sampler = ep.NeighborSampler(ep.load(tmp_path / "graph"), [-1, -1], temporal="uniform")
    assert sampler.sample({"u": [0]}, seed_times={"u": [1]}).nodes["t"].tolist() == [5]
