"""Offsets past 32 bits. These take gigabytes and a minute, so they run only with --large."""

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
