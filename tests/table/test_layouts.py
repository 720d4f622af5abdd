"""Seeded properties: whichever layout an input leads the writer to, every edge comes back with its id and its time."""

import numpy as np
import pytest

import edgepack as ep
from edgepack.cli._synthetic import skewed_graph
from edgepack.table._schema import schema_of
from edgepack.table.pipeline import _context, _input_times, _records
from support import reader
from support.oracle import Oracle, contents, sample, skewed_edges
from support.saved import Saved

NODES, EDGES = 400, 6000


def in_order(rng, name):
    """Edges and times in one of the orders in which people have them. Some rows need hints, and some are empty."""
    src, dst = skewed_edges(rng.integers(2**32), NODES, EDGES)
    times = rng.integers(3 * EDGES, size=EDGES) * 60 - 10**5
    if name == "log":
        return src, dst, np.sort(times)
    if name == "late log":
        return src, dst, np.sort(times) - 60 * rng.integers(30, size=EDGES)
    if name == "log with strays":
        return src, dst, np.where(rng.random(EDGES) < 0.002, times, np.sort(times))
    keys = {
        "stored": (dst, src),
        "by row and time": (times, src),
        "by neighbor": (dst,),
        "by shuffled neighbor": (rng.permutation(NODES)[dst],),
        "nearly by neighbor": (np.where(rng.random(EDGES) < 0.005, NODES, dst),),
        "shuffled": (rng.random(EDGES),),
    }[name]
    order = np.lexsort(keys)
    return src[order], dst[order], times[order]


# By the order of the input: whether ids are by rank, their anchor, and the source of the times.
LAYOUTS = {
    "stored": (False, "row", "column"),
    "by row and time": (True, "row", "column"),
    "by neighbor": (False, "neighbor", "column"),
    "by shuffled neighbor": (False, "neighbor", "column"),
    "nearly by neighbor": (False, "neighbor", "column"),
    "log": (True, None, "input"),
    "late log": (True, None, "input"),
    "log with strays": (True, None, "input"),
    "shuffled": (False, None, "column"),
}


def layout_of(graph):
    (relation,) = schema_of(graph).relations
    return *relation.edge_ids, relation.times.source


@pytest.mark.parametrize("spread", [1, 1000], ids=["dense", "sparse"])
@pytest.mark.parametrize("order", LAYOUTS)
def test_batches_do_not_depend_on_the_layout(memory, order, spread):
    rng = np.random.default_rng(0)
    src, dst, times = in_order(rng, order)
    weights = rng.integers(4, size=EDGES)
    edges = {("a", "r", "b"): (src * spread, dst)}
    options = {"weights": {"r": weights}, "times": {"r": times}, "edge_ids": True}
    graph = ep.TypedGraph.from_edges(edges, num_nodes={"a": NODES * spread}, memory=memory, **options)
    assert layout_of(graph) == LAYOUTS[order]
    assert (schema_of(graph).relations[0].sparse is None) == (spread == 1)

    oracle = Oracle(src * spread, dst, weights=weights.tolist(), times=times.tolist())
    seeds = [0, 0, 0, spread, NODES * spread - 1, *(rng.integers(NODES, size=40) * spread).tolist()]
    seed_times = [-(10**9), 10**9, *rng.choice(times, len(seeds) - 2).tolist()]
    for how in {}, {"weighted": True}, {"temporal": "uniform"}, {"temporal": "last"}:
        for fanout in 3, -1:
            when = {"a": seed_times} if "temporal" in how else None
            batch = ep.NeighborSampler(graph, [fanout], **how).sample({"a": seeds}, seed_times=when, random_seed=1)
            relations = {"r": ("a", "b", oracle, [fanout])}
            times_by_type = {"a": seed_times, "b": []}
            expected = sample(relations, {"a": seeds, "b": []}, 1, seed_times=times_by_type, edge_ids=True, **how)
            found = contents(batch)
            assert (found["nodes"], found["edge_ids"]["a", "r", "b"]) == (expected["nodes"], expected["edge_ids"]["r"])

    members = {"a": np.unique(seeds), "b": np.arange(0, NODES, 3)[np.isin(np.arange(0, NODES, 3), dst)]}
    inside = np.isin(src * spread, members["a"]) & np.isin(dst, members["b"])
    assert (
        sorted(ep.induced_subgraph(graph, members).edge_ids["a", "r", "b"].tolist()) == np.flatnonzero(inside).tolist()
    )


@pytest.mark.parametrize("seed", range(36))
def test_another_reader_finds_any_input(seed, tmp_path, monkeypatch):
    """Runs are small here, so that rows, groups and buckets are cut at every kind of boundary."""
    monkeypatch.setattr(_records, "RUN_WORDS", 2048)
    monkeypatch.setattr(_records, "RUN_ROWS", 100)
    monkeypatch.setattr(_context, "_SMALLEST_PIECE", 1000)
    monkeypatch.setattr(_input_times, "_AT_ONCE", 192)
    rng = np.random.default_rng(seed)
    src, dst, times = in_order(rng, list(LAYOUTS)[seed % len(LAYOUTS)])
    size, spread = rng.choice([1, 65, 2000, EDGES]), rng.choice([1, 1, 3, 40])
    src, dst = src[:size] * spread, dst[:size] * spread
    times = [times, times / 7, (times + 10**6).astype(np.uint64) << np.uint64(42)][seed % 3][:size]
    options = {"direction": rng.choice(["out", "in", "both"]).item(), "dedupe": bool(rng.random() < 0.3)}
    memory, nodes = ep.Reservation("cpu"), int(NODES * spread)
    graph = ep.GraphTable.from_edges(src, dst, times=times, edge_ids=True, num_nodes=nodes, memory=memory, **options)
    assert graph.nbytes <= ep.GraphTable.estimate_nbytes(
        nodes, size, direction=options["direction"], times=True, edge_ids=True
    )
    graph.save(tmp_path / "graph")

    oracle, found = (
        Oracle(src, dst, num_nodes=nodes, **options),
        reader.edges(Saved((tmp_path / "graph").read_bytes()), 0),
    )
    assert sum(len(row["neighbors"]) for row in found.values()) == graph.num_edges
    all_ids = []
    for key in np.union1d(src, dst).tolist():
        all_ids += (ids := [row for _, row in oracle.edges(key)])
        if ids:
            assert found[key] == {"neighbors": oracle.lists[key], "edge_ids": ids, "times": times[ids].tolist()}
    batch = ep.NeighborSampler(ep.load(tmp_path / "graph", memory), [-1]).sample(np.arange(nodes))
    assert batch.edge_ids.tolist() == all_ids


@pytest.mark.parametrize("order", LAYOUTS)
def test_the_layout_does_not_depend_on_the_chunks_or_the_limit(order, tmp_path, monkeypatch):
    src, dst, times = in_order(np.random.default_rng(1), order)
    weights, memory = np.random.default_rng(2).integers(1, 11, EDGES) / 10, ep.Reservation("cpu")
    ep.GraphTable.from_edges(src, dst, times=times, weights=weights, edge_ids=True, memory=memory).save(tmp_path / "a")
    monkeypatch.setattr(_context, "_SMALLEST_PIECE", 1000)
    builder = ep.GraphBuilder(edge_ids=True, host_limit="200KiB", temp_dir=tmp_path)
    for chunk in np.array_split(np.arange(EDGES), 7):
        builder.add(src[chunk], dst[chunk], times=times[chunk], weights=weights[chunk])
    assert builder.build(to=tmp_path / "b") is None
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_an_entry_finds_its_rank_in_a_hub(memory):
    """Its hints have several bits, and its directory is far from its blocks."""
    rng = np.random.default_rng(0)
    dst, times = rng.integers(5000, size=20_000), np.arange(20_000) // 3
    graph = ep.GraphTable.from_edges(np.zeros_like(dst), dst, times=times, edge_ids=True, memory=memory)
    assert layout_of(graph)[0]
    assert ep.NeighborSampler(graph, [-1]).sample([0]).edge_ids.tolist() == np.argsort(dst, kind="stable").tolist()


@pytest.mark.parametrize("order", ["log", "late log"])
def test_a_link_hides_its_own_edge_where_times_are_by_id(memory, order):
    src, dst, times = in_order(np.random.default_rng(0), order)
    graph = ep.GraphTable.from_edges(src, dst, times=times, edge_ids=True, memory=memory)
    sampler = ep.LinkSampler(graph, [-1], temporal="uniform", exclude_seed_edges="own_time")
    for link in 100, 3000:
        batch = sampler.sample(src[[link]], dst[[link]], seed_times=times[[link]])
        own = (src == src[link]) & (dst == dst[link]) & (times == times[link])
        expected = [*(np.flatnonzero((src == end[link]) & (times <= times[link]) & ~own) for end in (src, dst))]
        assert sorted(batch.edge_ids.tolist()) == sorted(np.concatenate(expected).tolist())


def bits_an_edge(graph, part=None):
    edges = sum(graph.num_edges.values()) if isinstance(graph, ep.TypedGraph) else graph.num_edges
    return 8 * (graph.nbytes if part is None else graph.footprint()[part]) / edges


def test_the_sizes_of_ids_and_weights():
    indptr, dst = skewed_graph(8000, 400_000)
    rng, memory = np.random.default_rng(0), ep.Reservation("cpu")
    src = np.repeat(np.arange(8000), np.diff(indptr))
    dst = dst[np.lexsort((dst, src))]

    def bits(part, **options):
        return bits_an_edge(ep.GraphTable.from_edges(src, dst, memory=memory, **options), part)

    assert bits("edge_ids", edge_ids=True) < 0.6
    assert bits("edge_ids", edge_ids=True, direction="in") < 10
    assert bits("edge_ids", edge_ids=True, direction="both") < 11
    assert bits("weights", weights=rng.integers(1, 6, len(src))) < 5
    assert bits("weights", weights=rng.integers(1, 11, len(src)) / 2) < 6
    assert bits("weights", weights=rng.integers(1, 11, len(src)) / 10) < 6
    assert bits("weights", weights=rng.random(len(src)), weight_bits=8) < 10.5
    assert bits("weights", weights=1 / np.diff(indptr)[src]) < 4  # A row's equal weights share their digits.


def test_the_size_of_many_relations():
    rng = np.random.default_rng(0)
    relations = {("n", f"r{i}", "n"): rng.integers(500_000, size=(2, 10_000)) for i in range(5)}
    graph = ep.TypedGraph.from_edges(relations, num_nodes={"n": 500_000}, edge_ids=True, memory=ep.Reservation("cpu"))
    assert bits_an_edge(graph) < 75


def test_the_size_of_a_real_log(data):
    src, dst, times = np.loadtxt(data / "CollegeMsg.txt.gz", np.int64).T

    def bits(order=slice(None), **options):
        memory = ep.Reservation("cpu")
        return bits_an_edge(
            ep.GraphTable.from_edges(src[order], dst[order], times=times[order], memory=memory, **options)
        )

    assert bits() < 33
    assert bits(edge_ids=True) < 35
    nearly = np.argsort(np.arange(len(src)) + np.random.default_rng(0).integers(4, size=len(src)), kind="stable")
    assert bits(nearly, edge_ids=True) < 42
