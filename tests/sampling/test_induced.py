"""Induced subgraphs."""

import numpy as np
import pytest

import edgepack as ep
from support import oracle, shop
from support.oracle import Oracle, contents, patterns, skewed_edges
from support.shop import BOUGHT, BUYS, FOLLOWS, KEYS

EDGES = skewed_edges(2, 80, 2000) * 3  # The longest list has over 400 entries, and the shortest none.


@pytest.mark.parametrize("num_nodes", [240, 10**6])
@pytest.mark.parametrize("direction", ["out", "in", "both"])
@pytest.mark.parametrize(
    "keys",
    [[], [0], [2**40], [30, 0, 3, 1, 237, 9], [9, 0, 2**40, 9, 0, 150] * 9, list(range(239, 0, -2)), range(240)],
    ids=["none", "a hub", "unknown", "few", "repeated", "many", "all"],
)
def test_it_is_one_hop_of_every_edge_that_stays_among_the_keys(memory, num_nodes, direction, keys):
    how = {"num_nodes": num_nodes, "direction": direction}
    graph = ep.GraphTable.from_edges(*EDGES, edge_ids=True, memory=memory, **how)
    expected = Oracle(*EDGES, direction=direction, num_nodes=240).sample(
        keys, [-1], 0, edge_ids=True, drop=lambda _, center, neighbor: neighbor not in keys
    )
    for dtype in np.int64, np.int32:
        batch = ep.induced_subgraph(graph, keys, missing="empty", index_dtype=dtype)
        assert (contents(batch), batch.edge_index.dtype, batch.random_seed) == (expected, dtype, 0)


def test_an_unknown_key_is_refused(memory):
    graph = ep.GraphTable.from_edges([1], [2], memory=memory)
    with pytest.raises(ep.UnknownKeyError, match="is 7,"):
        ep.induced_subgraph(graph, [1, 7])
    batch = ep.induced_subgraph(graph, [2, 1])
    assert (batch.edge_index.tolist(), batch.edge_ids) == ([[0], [1]], None)


@pytest.mark.parametrize("direction", ["out", "in"])
@pytest.mark.parametrize("counts", [{"user": 20, "item": 20}, {"user": 2, "item": 3, "tag": 1}, {"user": 9}], ids=str)
def test_a_typed_one(memory, direction, counts):
    keys = {kind: patterns(KEYS[kind][: counts.get(kind, 0)][::-1]) for kind in KEYS}
    batch = ep.induced_subgraph(shop.build(memory, direction), {kind: keys[kind] for kind in counts})
    relations = shop.relations({name: [-1] for name in (BUYS, BOUGHT, FOLLOWS)}, direction)

    def leaves(name, center, neighbor):
        return neighbor not in keys[relations[name][1]]

    assert contents(batch) == oracle.sample(relations, keys, 0, edge_ids=True, drop=leaves)


def star(leaves, memory):
    return ep.GraphTable.from_edges(np.zeros(leaves, np.int32), np.arange(1, leaves + 1), memory=memory)


def test_memory_does_not_grow_with_a_hub(device):
    def extra(leaves):
        with ep.Reservation(device) as memory:
            graph = star(leaves, memory)
            assert ep.induced_subgraph(graph, [leaves, 0, 7]).edge_index.tolist() == [[2, 0], [1, 1]]
            return memory.peak - graph.nbytes

    assert extra(50_000) == extra(500_000) < 2**14


@pytest.mark.parametrize("device", ["cpu"])
def test_memory_does_not_grow_with_lists_that_are_read_whole(memory):
    """Nearly five million entries lead out of the set, so a piece has more candidates than parts."""
    rng = np.random.default_rng(0)
    src, dst = np.arange(600).repeat(8000), rng.integers(10**6, size=600 * 8000)
    graph = ep.GraphTable.from_edges(src, dst, num_nodes=10**6, memory=memory)
    neighbors, centers = ep.induced_subgraph(graph, range(600)).edge_index.tolist()
    assert list(zip(centers, neighbors, strict=True)) == sorted(zip(src[dst < 600], dst[dst < 600], strict=True))
    assert memory.peak - graph.nbytes < 2**21


@pytest.mark.parametrize("device", ["cuda:0"])
@pytest.mark.parametrize("keys", [[7, 0, 100_000], range(10_000)], ids=["searched", "read"])
def test_no_thread_goes_through_a_hubs_list(stand_in, memory, keys):
    """Three keys get so few threads that those could not read the list between them either."""
    graph = star(100_000, memory)
    with stand_in.faults("watchdog=0:5000"):
        assert ep.induced_subgraph(graph, keys).edges_per_hop == [len(keys) - 1]
    assert stand_in.violations() == []


@pytest.fixture
def repeats(memory):
    """Node 0 has each of its edges from once to 20,000 times, and the rows of each are consecutive."""
    dst = np.arange(7).repeat([1, 20_000, 3, 127, 128, 513, 1000])
    return ep.GraphTable.from_edges(dst * 0, dst, edge_ids=True, memory=memory), dst


@pytest.mark.parametrize("keys", [range(7), [0, 4, 1, 0], [5, 4, 3, 0]], ids=str)
def test_repeated_edges_all_come(repeats, keys):
    graph, dst = repeats
    batch, rows = ep.induced_subgraph(graph, keys), np.flatnonzero(np.isin(dst, keys)).tolist()
    centers = [position for position, key in enumerate(keys) if key == 0]
    assert batch.edge_ids.tolist() == rows * len(centers)
    assert batch.neighbor.tolist() == [keys.index(key) for key in dst[rows].tolist()] * len(centers)
    assert batch.center.tolist() == np.repeat(centers, len(rows)).tolist()


@pytest.mark.parametrize("device", ["cuda:0"])
def test_no_thread_writes_all_the_repeats_of_an_edge(stand_in, repeats):
    with stand_in.faults("watchdog=0:5000"):
        assert ep.induced_subgraph(repeats[0], [0, 1]).edges_per_hop == [20_001]
    assert stand_in.violations() == []
