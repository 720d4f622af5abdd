"""Rows come from their owners, each once and as they are stored."""

from pathlib import Path

import numpy as np
import pytest

import edgepack as ep
from edgepack.partition._samplers import NeighborSampler
from support.partition import as_bytes, on_ranks

GOLDEN = Path(__file__).parents[1] / "table/golden"
X = np.random.default_rng(0).standard_normal((300, 25), np.float32)


@pytest.mark.parametrize("cache", [None, "4KiB", "1MiB"])
def test_the_rows_of_keys_and_of_batches(saved, device, tmp_path, cache):
    whole, path = saved("in")
    keys, edge_values = whole.keys().numpy(), np.arange(6000) * 3
    ep.FeatureTable(whole, X, keys=keys).save(tmp_path / "x", graph=False)
    ep.FeatureTable(whole, edge_values, edge_type=True).save(tmp_path / "e", graph=False)

    def program(rank):
        graph = rank.load(path)
        x, of_edges = rank.load(tmp_path / "x", graph, cache if rank.number else None), rank.load(tmp_path / "e", graph)
        rows = np.random.default_rng(rank.number).integers(300, size=[400, 0, 7][rank.number])
        assert np.array_equal(x.gather(keys[rows]), X[rows])
        batch = NeighborSampler(graph, [3, 3], disjoint=True).sample(keys[rows[:9]])
        assert np.array_equal(x.gather(batch), X[batch.indices.numpy()])
        assert np.array_equal(of_edges.gather(batch), edge_values[batch.edge_ids.numpy()])
        out = x.gather(keys[:2])
        assert x.gather([5, int(keys[299])], out=out, missing="empty") is out
        assert out.tolist() == [[0] * 25, X[299].tolist()]

    on_ranks(3, device, program, direct=cache is None)


@pytest.mark.parametrize("version", ["v1", "v2"])
@pytest.mark.parametrize(
    "name", ["bfloat16", "bool", "by-degree", "float16", "hollow", "int8", "of-a-type", "of-edges"]
)
def test_every_kind_of_file(device, version, name):
    whole = ep.load(path := GOLDEN / version / f"features-{name}.edgepack", ep.Reservation("cpu"))
    graph = whole.graph
    kinds = [graph.keys(kind).tolist() for kind in graph.node_types] if hasattr(graph, "node_types") else []
    keys = [key % 2**64 for each in kinds or [graph.keys().tolist()] for key in each] + list(range(whole.shape[0]))

    def program(rank):
        table = rank.load(path, cache=None if name == "of-edges" else 1000)
        return table.shape, table.storage, as_bytes(table.gather(keys[rank.number :], missing="empty"))

    expected = [(whole.shape, whole.storage, as_bytes(whole.gather(keys[rank:], missing="empty"))) for rank in range(3)]
    assert on_ranks(3, device, program) == expected


def sent_for(table, keys):
    """The bytes beyond those of a gather of nothing."""
    counts = [table.traffic.bytes_sent]
    for wanted in [], keys:
        table.gather(wanted)
        counts.append(table.traffic.bytes_sent)
    return counts[2] - 2 * counts[1] + counts[0]


@pytest.mark.parametrize(("storage", "stride"), [(None, 100), ("float16", 50), ("int8", 32)])
def test_each_remote_row_travels_once_in_its_stored_type(saved, device, tmp_path, storage, stride):
    ep.FeatureTable(saved("plain")[0], X, storage=storage).save(tmp_path / "x")

    def program(rank):
        return sent_for(rank.load(tmp_path / "x"), [] if rank.number else [3, 200, 201, 200, 4, 299, 200, 201])

    assert on_ranks(2, device, program) == [3 * 4, 3 * stride]


@pytest.mark.parametrize("graph_is_whole", [False, True])
@pytest.mark.parametrize("spill", ["none", "host"])
def test_the_cache_has_the_busiest_remote_rows_inside_the_budget(saved, device, tmp_path, spill, graph_is_whole):
    whole, path = saved("plain")
    ep.FeatureTable(whole, X, memory=ep.Reservation("cpu", spill=spill)).save(tmp_path / "x", graph=False)
    edges = whole.edges()
    counts = np.bincount(np.concatenate([edges.src, edges.dst]), minlength=300)
    by_degree = np.argsort(-counts, kind="stable")  # A table that may spill is stored in this order.
    remote = by_degree[:150] if spill == "host" else by_degree[by_degree < 150]

    def program(rank):
        graph = ep.load(path, rank.memory) if graph_is_whole else rank.load(path)
        x = rank.load(tmp_path / "x", graph, cache=4000)
        cached, held = x.partition.cached_rows, rank.memory.report().owners["FeatureTable 1 cache"]
        assert 3000 < cached * 100 < held <= 4000
        wanted = remote[: cached + 5] if rank.number else []
        assert np.array_equal(x.gather(wanted), X[wanted])
        return sent_for(x, wanted[:cached]), sent_for(x, wanted)

    assert on_ranks(2, device, program) == [(0, 5 * 100), (0, 5 * 4)]


def test_a_budget_too_small_for_the_counts_names_the_cache(tmp_path):
    graph = ep.GraphTable.from_edges([0], [1], num_nodes=2**20, memory=ep.Reservation("cpu"))
    ep.FeatureTable(graph, np.zeros(2**20, np.uint8)).save(tmp_path / "x")

    def program(rank):
        with pytest.raises(ep.OutOfMemoryError, match="cache= must count each node's edges"):
            rank.load(tmp_path / "x", cache="64KiB")
        assert rank.memory.used == 0

    on_ranks(2, "cpu", program, limits=["4MiB"] * 2)
