"""Every level of the instruction set that this machine has, on any number of threads, gives the oracle's bytes."""

import functools

import numpy as np
import pytest

import edgepack as ep
from edgepack.backend import _cpu
from support.oracle import Oracle, contents, skewed_edges
from support.specimens import SPECIMENS

NODES, EDGES = 3000, 60_000
SRC, DST = skewed_edges(0, NODES, EDGES)
_RNG = np.random.default_rng(0)
WEIGHTS, CLOCK = _RNG.integers(6, size=EDGES), np.sort(_RNG.integers(10**6, size=EDGES))
SEEDS, SEED_TIMES = _RNG.integers(NODES, size=1300).tolist(), _RNG.integers(10**6, size=1300).tolist()
BY_TARGET = np.argsort(DST, kind="stable")

# The order of the edges, their times, and the number of nodes. With more of those, rows are sparse and maps are hashed.
GRAPHS = {
    "log": (slice(None), CLOCK, NODES),
    "late log": (slice(None), CLOCK - _RNG.integers(500, size=EDGES), 10**6),
    "grouped": (BY_TARGET, CLOCK[BY_TARGET], NODES),
}
# Each has several tasks in a hop, and the first has enough for a dozen threads to give positions in parallel.
BATCHES = {
    "plain": ([9, 7], {}),
    "replace": ([8], {"replace": True}),
    "wide": ([33], {}),
    "weighted": ([3, 2], {"weighted": True}),
    "temporal": ([4, 3], {"temporal": "uniform"}),
    "labor": ([3, 2], {"method": "labor"}),
    "last": ([4, 2], {"temporal": "last"}),
}


@functools.cache
def expected(graph, batch):
    order, times, _ = GRAPHS[graph]
    oracle = Oracle(SRC[order], DST[order], weights=WEIGHTS.tolist(), times=times.tolist(), num_nodes=NODES)
    sorted_edges = functools.cache(oracle.edges)
    oracle.edges = lambda key: list(sorted_edges(key))
    return oracle.sample(SEEDS, BATCHES[batch][0], 0, seed_times=SEED_TIMES, edge_ids=True, **BATCHES[batch][1])


@pytest.fixture(params=_cpu.LEVELS)
def level(request, monkeypatch):
    monkeypatch.setenv("EDGEPACK_CPU_LEVEL", request.param)
    return request.param


@pytest.mark.parametrize("threads", [1, 3, 12])
@pytest.mark.parametrize("graph", GRAPHS)
def test_batches(level, threads, graph, monkeypatch):
    monkeypatch.setenv("EDGEPACK_THREADS", str(threads))
    order, times, nodes = GRAPHS[graph]
    options = {"weights": WEIGHTS, "times": times, "edge_ids": True, "num_nodes": nodes}
    table = ep.GraphTable.from_edges(SRC[order], DST[order], memory=ep.Reservation("cpu"), **options)
    for batch, (fanouts, how) in BATCHES.items():
        when = SEED_TIMES if "temporal" in how else None
        found = ep.NeighborSampler(table, fanouts, **how).sample(SEEDS, seed_times=when, random_seed=0)
        assert contents(found) == expected(graph, batch), batch


@pytest.mark.parametrize("name", SPECIMENS)
def test_every_kind_of_table(level, name):
    SPECIMENS[name].check(SPECIMENS[name].build(ep.Reservation("cpu")))


def test_walks_and_every_half_float(level, monkeypatch):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    halves = np.resize(halves[~np.isnan(halves)], (NODES, 37))

    def results():
        graph = ep.GraphTable.from_edges(SRC, DST, weights=WEIGHTS, num_nodes=NODES, memory=ep.Reservation("cpu"))
        rows = ep.FeatureTable(graph, halves, storage="float16").gather(range(NODES)).numpy()
        assert rows.tobytes() == halves.astype(np.float32).tobytes()
        kinds = {}, {"weighted": True}, {"p": 0.5, "q": 2}
        return [ep.RandomWalker(graph, 9, **kind).walk(SEEDS, random_seed=0).nodes.tolist() for kind in kinds]

    found = results()
    monkeypatch.setenv("EDGEPACK_CPU_LEVEL", "baseline")
    assert found == results()


def test_info_names_the_level(level, python):
    assert f", {level}" in python("from edgepack.cli._main import main; main(['info'])", EDGEPACK_CPU_LEVEL=level)


def test_only_the_level_in_use_is_loaded(python):
    program = """
        import sys
        ep.GraphTable.from_edges([1], [2], memory=ep.Reservation("cpu")).degree([1])
        print(*(name.rpartition("_")[2] for name in sys.modules if "._level_" in name))
    """
    assert python(program) == _cpu.BEST_LEVEL


def test_a_level_that_cannot_run_is_refused(monkeypatch):
    monkeypatch.setenv("EDGEPACK_CPU_LEVEL", "sse9")
    with pytest.raises(ep.InputError, match="EDGEPACK_CPU_LEVEL must be"):
        ep.Reservation("cpu")
    monkeypatch.setenv("EDGEPACK_CPU_LEVEL", "avx512")
    monkeypatch.setattr(_cpu, "LEVELS", ("baseline",))
    with pytest.raises(ep.DeviceError, match="this processor cannot run the cpu_level 'avx512'; it has baseline"):
        ep.Reservation("cpu")
