import functools

import numpy as np
import pytest

import edgepack as ep
from support import shop
from support.oracle import skewed_edges

NODES, EDGES = 300, 6000


def _build(name, memory):
    rng = np.random.default_rng(0)
    keys, ends = rng.integers(2**64, size=NODES, dtype=np.uint64), skewed_edges(0, NODES, EDGES)
    columns = {"weights": rng.integers(4, size=EDGES), "times": rng.integers(100, size=EDGES), "edge_ids": True}
    if name == "plain":
        return ep.GraphTable.from_edges(*ends, num_nodes=NODES, memory=memory)
    if name == "born":
        born = np.arange(0, NODES, 2), rng.integers(100, size=NODES // 2)
        return ep.GraphTable.from_edges(*ends, direction="both", num_nodes=NODES, node_times=born, memory=memory)
    if name == "shop":
        return shop.build(memory, "in")
    return ep.GraphTable.from_edges(*keys[ends], direction=name, nodes=keys, **columns, memory=memory)


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """saved(name) is a whole graph on the CPU, and its file. Those named for a direction have every column."""
    folder, memory = tmp_path_factory.mktemp("partitioned"), ep.Reservation("cpu")

    @functools.cache
    def save(name):
        (graph := _build(name, memory)).save(folder / name)
        return graph, folder / name

    return save
