"""Partitioned tables on four real processes over gloo, on loopback. They run once, for all the tests of that."""

import ast
import doctest
import json
import os
import runpy
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import edgepack as ep
from support import shop
from support.frameworks import EXAMPLES
from support.oracle import skewed_edges

pytest.importorskip("torch_geometric")

from edgepack.integrations import distributed

TESTS = Path(__file__).parents[1]
PROGRAM = TESTS / "support/partition_ranks.py"
CHECKS = [node.name for node in ast.parse(PROGRAM.read_text()).body if getattr(node, "decorator_list", None)]


def save_tables(folder):
    rng, memory = np.random.default_rng(0), ep.Reservation("cpu")
    keys = np.sort(rng.integers(2**63, size=300))
    columns = {"weights": rng.random(6000), "times": rng.integers(100, size=6000), "edge_ids": True}
    graph = ep.GraphTable.from_edges(
        *keys[skewed_edges(0, 300, 6000)], direction="in", nodes=keys, **columns, memory=memory
    )
    x, typed = ep.FeatureTable(graph, rng.random((300, 5)), storage="float16"), shop.build(memory, "in")
    graph.save(folder / "graph")
    x.save(folder / "x+graph")
    x.save(folder / "x", graph=False)
    ep.FeatureTable(graph, rng.random(6000), edge_type=True).save(folder / "e", graph=False)
    typed.save(folder / "shop")
    ep.FeatureTable(typed, 2 * np.arange(60), node_type="user").save(folder / "age", graph=False)
    (folder / "example").mkdir()
    runpy.run_path(EXAMPLES / "train_partitioned.py")["save"](folder / "example")


@pytest.fixture(scope="session")  # With the scope of a module, a shuffled run would start the ranks for each test.
def outcomes(tmp_path_factory):
    """It starts the ranks itself, since torchrun would end the others when one is killed."""
    save_tables(folder := tmp_path_factory.mktemp("distributed"))
    with socket.create_server(("127.0.0.1", 0)) as free:
        meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1]), "GLOO_SOCKET_IFNAME": "lo"}
    search_path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(TESTS)]))
    environment = os.environ | meeting | {"WORLD_SIZE": "4", "PYTHONPATH": search_path}
    command = ["timeout", "300", sys.executable, PROGRAM, folder]
    ranks = [subprocess.Popen(command, env=environment | {"RANK": str(rank)}) for rank in range(4)]
    codes = [rank.wait() for rank in ranks]
    return codes, [json.loads((folder / f"{rank}.json").read_text()) for rank in range(4)]


@pytest.mark.parametrize("check", CHECKS)
def test_on_every_rank(outcomes, check):
    survivors = outcomes[1][: 3 if "killed" in check else 4]
    found = [each.get(check, "not reached") for each in survivors]
    assert set(found) == {"passed"}, "\n".join(found)


def test_the_survivors_exit_cleanly(outcomes):
    assert outcomes[0] == [0, 0, 0, -signal.SIGKILL]


def test_outside_torchrun_a_process_is_the_only_rank(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (example,) = doctest.DocTestFinder().find(distributed.load, globs={"ep": ep, **vars(distributed)})
    assert doctest.DocTestRunner().run(example) == (0, 3)
    with pytest.raises(ep.InputError, match="group must be a ProcessGroup"):
        distributed.load("graph.edgepack", group=[0, 1])
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(ep.InputError, match="init_process_group"):
        distributed.load("graph.edgepack")


def test_jaxs_loader_refuses_it(tmp_path):
    loader = pytest.importorskip("edgepack.integrations.jax").Loader
    ep.GraphTable.from_edges([1], [2]).save(tmp_path / "graph")
    graph = distributed.load(tmp_path / "graph", memory=ep.Reservation("cpu"))
    with pytest.raises(ep.InputError, match="JAX's loader is not available for a partitioned table"):
        loader(distributed.NeighborSampler(graph, [1], batch_size=1))


def test_the_benchmark_runs():
    options = ["partition", "--device", "cpu", "--graph", "small", "--seeds", "4", "--repeats", "1", "--json"]
    printed = subprocess.check_output([sys.executable, "-m", "bench", *options], cwd=TESTS.parent / "tools")
    _, *rows = map(json.loads, printed.splitlines())
    assert [(row["ranks"], row["collectives"]) for row in rows if row["call"] == "sample"] == [(1, 0), (2, 19)]
