import itertools
import pickle

import numpy as np
import pytest

import edgepack as ep
from support.oracle import Oracle, lists_of, patterns, skewed_edges

SPARSE = np.random.default_rng(0).integers(-(2**63), 2**63, size=300)


@pytest.mark.parametrize("direction", ["out", "in", "both"])
@pytest.mark.parametrize("dedupe", [False, True])
@pytest.mark.parametrize("keys", ["dense", "sparse"])
def test_queries_match_the_oracle(memory, direction, dedupe, keys):
    src, dst = skewed_edges(1, 280, 3000)
    options = {"direction": direction, "dedupe": dedupe, "num_nodes": 300}
    if keys == "sparse":
        src, dst = SPARSE[src], SPARSE[dst]
        options |= {"num_nodes": None, "nodes": SPARSE[270:]}
    graph, oracle = ep.GraphTable.from_edges(src, dst, memory=memory, **options), Oracle(src, dst, **options)
    everyone = list(oracle.keys)
    assert (graph.num_nodes, graph.num_edges, graph.direction) == (len(everyone), oracle.num_edges, direction)
    assert patterns(graph.keys()) == everyone

    asked = np.random.default_rng(2).choice(np.array(everyone, np.uint64), 1500).tolist()
    assert lists_of(graph, asked) == [oracle.lists[key] for key in asked]
    assert graph.degree(asked).tolist() == [len(oracle.lists[key]) for key in asked]
    assert graph.max_degree == max(len(oracle.lists[key]) for key in everyone)
    assert graph.index(asked).tolist() == [oracle.index[key] for key in asked]
    assert patterns(graph.keys_at(graph.index(asked))) == asked

    given = set(zip(patterns(src), patterns(dst), strict=True))
    given |= {(b, a) for a, b in given if direction == "both"}
    pairs = [*list(given)[:500], *itertools.pairwise(asked)]
    assert graph.has_edges(*zip(*pairs, strict=True)).tolist() == [pair in given for pair in pairs]


@pytest.mark.parametrize("direction", ["out", "in", "both"])
def test_a_csr_is_its_edges(memory, direction):
    graph = ep.GraphTable.from_csr([0, 3, 3, 5, 5], [2, 0, 2, 1, 3], direction=direction, memory=memory)
    oracle = Oracle([0, 0, 0, 2, 2], [2, 0, 2, 1, 3], direction=direction)
    assert lists_of(graph, range(4)) == [oracle.lists[key] for key in range(4)]


def test_a_csr_takes_more_nodes(memory):
    wide = ep.GraphTable.from_csr([0, 1], [6], num_nodes=7, memory=memory)
    assert (wide.num_nodes, lists_of(wide, [0, 6])) == (7, [[6], []])
    assert ep.GraphTable.from_csr([0, 1, 1], [1], nodes=[-5], memory=memory).keys().tolist() == [0, 1, -5]


def test_keys_are_patterns_ranked_as_unsigned(memory):
    signed = ep.GraphTable.from_edges([-1, 2**63], [0, 7], memory=memory)
    assert (signed.key_dtype, signed.keys().tolist()) == (np.int64, [0, 7, -(2**63), -1])
    assert signed.index([2**64 - 1, -1, 2**63]).tolist() == [3, 3, 2]
    unsigned = ep.GraphTable.from_edges(np.array([2**64 - 1], np.uint64), np.array([-2], np.int8), memory=memory)
    assert (unsigned.keys().dtype, unsigned.keys().tolist()) == (np.uint64, [2**64 - 2, 2**64 - 1])


def test_key_zero_at_offset_zero_is_a_node(memory):
    graph = ep.GraphTable.from_edges([0, 0, 2**40], [0, 2**40, 0], memory=memory)
    assert lists_of(graph, [0]) == [[0, 2**40]]


def test_keys_are_cut_like_a_slice(memory):
    graph = ep.GraphTable.from_edges([10, 30], [20, 50], memory=memory)
    for start, stop in (1, 3), (0, None), (2, 99), (3, 1), (-2, None), (9, None):
        assert graph.keys(start, stop).tolist() == [10, 20, 30, 50][start:stop]


@pytest.mark.parametrize("options", [{}, {"num_nodes": 0}, {"direction": "both", "dedupe": True}])
def test_an_empty_graph_works(memory, options):
    graph = ep.GraphTable.from_edges([], [], memory=memory, **options)
    assert (graph.num_nodes, graph.num_edges, graph.keys().tolist()) == (0, 0, [])
    assert graph.contains([0]).tolist() == [False]
    assert [part.tolist() for part in graph.neighbors([])] == [[0], []]
    batch = ep.NeighborSampler(graph, [3, -1], missing="empty").sample([4])
    assert (batch.nodes.tolist(), batch.indices.tolist(), batch.edges_per_hop) == ([4], [-1], [0, 0])


def test_the_table_is_all_that_a_build_holds(memory):
    graph = ep.GraphTable.from_edges(*SPARSE[skewed_edges(0, 300, 3000)], memory=memory)
    assert graph.memory is memory
    assert memory.used == memory.peak == graph.nbytes == sum(graph.footprint().values())
    assert {h.part: h.nbytes for h in memory.report().holdings} == graph.footprint()


def test_the_bytes_do_not_depend_on_threads(monkeypatch):
    edges, results = skewed_edges(0, 70_000, 300_000), []
    for threads in "1", "5":
        monkeypatch.setenv("EDGEPACK_THREADS", threads)
        graph = ep.GraphTable.from_edges(*edges, direction="both", memory=ep.Reservation("cpu"))
        batch = ep.NeighborSampler(graph, [40, 5], revisit=True).sample(graph.keys(0, 3000), random_seed=0)
        results.append((graph.nbytes, batch.nodes.numpy().tobytes(), batch.edge_index.numpy().tobytes()))
    assert results[0] == results[1]


@pytest.mark.parametrize("key", [3, 2**40, 2**64 - 1, -7])
@pytest.mark.parametrize("known", [[0, 1, 2], [0, 1, 2**50]])
def test_an_unknown_key_is_named_and_the_next_call_works(memory, known, key):
    graph = ep.GraphTable.from_edges(known[:2], known[1:], direction="in", memory=memory)
    calls = {
        "keys": [graph.degree, graph.index, graph.neighbors],
        "seeds": [ep.NeighborSampler(graph, fanouts).sample for fanouts in ([2], [-1])],
        "src": [lambda keys: graph.has_edges(keys, [0, 0, 0])],
        "dst": [lambda keys: graph.has_edges([0, 0, 0], keys)],
    }
    for name, functions in calls.items():
        for function in functions:
            with pytest.raises(ep.UnknownKeyError, match=rf"^{name}\[1\] is {key},") as caught:
                function([0, key, 5])
            assert isinstance(caught.value, KeyError)
            assert pickle.loads(pickle.dumps(caught.value)).key == key
            assert memory.used == graph.nbytes
    assert graph.degree([key, 1], missing="empty").tolist() == [0, 1]
    assert graph.neighbors([key, 1], missing="empty")[0].tolist() == [0, 0, 1]
    assert graph.has_edges([key, 0, 0], [1, key, 1], missing="empty").tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (([0.5], [1]), {}, r"src\[0\] must be an integer, not 0.5"),
        (([1], np.array([2.0], np.float32)), {}, r"dst must be integers, not float32 \(dst\[0\] is 2.0\)"),
        (([1, 2], [1]), {}, "src has 2 entries but dst has 1"),
        (([0, 1], [1, 5]), {"num_nodes": 5}, r"dst\[1\] is 5, but with num_nodes=5"),
        (([-1], [1]), {"num_nodes": 5}, r"src\[0\] is -1"),
        ((np.array([-1], np.int8), [1]), {"num_nodes": 5000}, r"src\[0\] is -1"),
        (([2**63], [1]), {"num_nodes": 5}, rf"src\[0\] is {2**63}"),
        (([0], [1]), {"num_nodes": 5, "nodes": [9]}, r"nodes\[0\] is 9"),
        (([0], [1]), {"num_nodes": 2**32}, "num_nodes must be at most 4294967295, not 4294967296"),
        (([0], [1]), {"num_nodes": -1}, "num_nodes must be at least 0, not -1"),
        (([0], [1]), {"direction": "up"}, "direction must be one of 'out', 'in', 'both', not 'up'"),
        (([0], [1]), {"dedupe": "no"}, "dedupe must be True or False, not 'no'"),
        (([0], [1]), {"placement": "all"}, "placement must be one of 'shard', 'replicate', not 'all'"),
        (([0], [1]), {"memory": "cuda"}, "memory must be a Reservation, not 'cuda'"),
    ],
)
def test_bad_edges_are_refused(memory, arguments, options, message):
    with pytest.raises(ep.InputError, match=message):
        ep.GraphTable.from_edges(*arguments, **{"memory": memory} | options)
    assert memory.reserved == 0


@pytest.mark.parametrize(
    ("indptr", "options", "message"),
    [
        ([0, 2, 1, 2], {}, r"indptr\[2\] is 1, after 2"),
        (np.array([0, 2**63, 2], np.uint64), {}, rf"indptr\[2\] is 2, after {2**63}"),
        ([1, 2], {}, r"indptr\[0\] must be 0, not 1"),
        ([0, 1, 3], {}, "indptr ends at 3, but indices has 2"),
        ([], {}, "indptr must have from 1"),
        ([0, 2], {}, r"indices\[1\] is 1, but with num_nodes=1"),
        ([0, 1, 2, 2], {"num_nodes": 2}, "3 rows, but num_nodes is 2"),
    ],
)
def test_a_bad_csr_is_refused(indptr, options, message):
    with pytest.raises(ep.InputError, match=message):
        ep.GraphTable.from_csr(indptr, [0, 1], memory=ep.Reservation("cpu"), **options)


def test_bad_queries_are_refused(memory):
    graph = ep.GraphTable.from_edges([5], [9], memory=memory)
    for index in 2, -1, 2**32:
        with pytest.raises(ep.InputError, match=rf"indices\[1\] is {index}, but the table has 2 nodes"):
            graph.keys_at([0, index])
    with pytest.raises(ep.InputError, match="src has 2 entries but dst has 1"):
        graph.has_edges([5, 5], [9])
    with pytest.raises(ep.InputError, match="missing must be one of"):
        graph.degree([5], missing="skip")
    with pytest.raises(ep.InputError, match=r"share\(\)"):
        pickle.dumps(graph)
    assert memory.used == graph.nbytes
