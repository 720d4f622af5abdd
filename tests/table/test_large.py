"""Offsets and counts past 32 bits. These take gigabytes and minutes, so they run only with --large."""

import numpy as np
import pytest

import edgepack as ep
from support.oracle import lists_of

pytestmark = pytest.mark.large


def test_lists_past_2_to_the_32_bits(device):
    nodes, degree = 2**26, 3
    dst = np.random.default_rng(0).integers(nodes, size=nodes * degree, dtype=np.uint32)
    graph = ep.GraphTable.from_csr(np.arange(nodes + 1) * degree, dst, memory=ep.Reservation(device))
    assert 8 * graph.footprint()["lists"] > 2**32
    rows = [0, nodes // 2, nodes - 2, nodes - 1]
    expected = np.sort(dst.reshape(nodes, degree)[rows]).tolist()
    assert lists_of(graph, rows) == expected
    assert ep.NeighborSampler(graph, [degree]).sample([nodes - 1]).nodes.tolist()[1:] == expected[-1]


def test_the_largest_indices():
    nodes = 2**32 - 1
    rows = {0: [1, nodes - 1], 2**31: [0], nodes - 1: list(range(0, nodes, 2**25))}
    src = np.repeat(list(rows), [len(row) for row in rows.values()])
    graph = ep.GraphTable.from_edges(
        src, np.concatenate(list(rows.values())), num_nodes=nodes, memory=ep.Reservation("cpu")
    )
    assert lists_of(graph, list(rows)) == list(rows.values())
    assert ep.NeighborSampler(graph, [5]).sample([0]).indices.tolist() == [0, 1, nodes - 1]
    with pytest.raises(ep.InputError, match="'int32' cannot index"):
        ep.NeighborSampler(graph, [5], index_dtype="int32")


def test_more_than_2_to_the_32_edges(tmp_path):
    """Row r has the neighbours r, r + 1, ..., r + 4096, modulo the number of nodes. It takes 40 GB of disk."""
    nodes, degree, memory = 2**20, 2**12 + 1, ep.Reservation("cpu")
    rows = np.arange(nodes, dtype=np.uint32)
    with ep.GraphBuilder(num_nodes=nodes, host_limit="2GiB", temp_dir=tmp_path, memory=memory) as builder:
        for step in range(degree):
            builder.add(rows, (rows + step) % nodes)
        builder.build().save(tmp_path / "graph")
    graph = ep.load(tmp_path / "graph", memory=memory)
    assert (graph.num_edges, graph.max_degree) == (2**32 + nodes, degree)
    asked = [0, nodes // 2, nodes - 1]
    assert lists_of(graph, asked) == [sorted((row + step) % nodes for step in range(degree)) for row in asked]
    batch = ep.NeighborSampler(graph, [5, 5]).sample([nodes - 1])
    neighbors, centers = batch.nodes.numpy()[batch.edge_index.numpy()]
    assert batch.edges_per_hop[0] == 5
    assert ((neighbors - centers) % nodes < degree).all()
