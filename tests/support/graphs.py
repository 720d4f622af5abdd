"""A graph that spans several GPU pages, and a digest by which placements and processes are compared."""

import functools
import hashlib

import numpy as np

import edgepack as ep

MiB = 2**20
NODES = 2**21


@functools.cache
def edges():
    """Node 0 has 128 neighbours and the rest 2 or so: about 4 MiB of row index and 15 MiB of lists."""
    src, dst = np.random.default_rng(0).integers(1, NODES, size=(2, 5_000_000))
    src[:128] = 0
    return src, dst


def build(memory, **options):
    return ep.GraphTable.from_edges(*edges(), num_nodes=NODES, memory=memory, **options)


def digest(graph, **options):
    batch = ep.NeighborSampler(graph, [3, 2], **options).sample(range(0, NODES, 4099), random_seed=1)
    assert batch.center.tolist().count(0) == 3  # The fanout applies to the node, not to each shard.
    return hashlib.sha256(batch.nodes.numpy().tobytes() + batch.edge_index.numpy().tobytes()).hexdigest()


@functools.cache
def reference():
    """The CPU's table, and its digest."""
    graph = build(ep.Reservation("cpu"))
    return graph, digest(graph)


def located(memory, part=None):
    """Bytes of tables at each location."""
    found = {}
    for holding in memory.report().holdings:
        if holding.part and part in (None, holding.part):
            found[holding.location] = found.get(holding.location, 0) + holding.nbytes
    return found
