"""A small graph, and queries that between them use each way in which a GPU runs edgepack's operations."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import edgepack as ep
from edgepack_verify._tasks import BUDGET

Answer = tuple[str, NDArray[Any]]

# Fanouts within a warp, beyond one, and of every neighbour each take their own kernels.
SAMPLERS: list[dict[str, Any]] = [
    {"fanouts": [5, 3]},
    {"fanouts": [40]},
    {"fanouts": [2, -1]},
    {"fanouts": [3, 2], "replace": True, "revisit": True},
]


def reserve(devices: str | Sequence[str]) -> ep.Reservation:
    """A reservation with a limit, because one without would refuse to use a busy GPU's last 5%."""
    return ep.Reservation(devices, limit=BUDGET, preallocate=False)


class Workload:
    """A graph with keys from the whole 64-bit range, lists from empty to hundreds long, and no repeated edge."""

    def __init__(self) -> None:
        rng = np.random.default_rng(0)
        self.keys = rng.integers(2**64, size=600, dtype=np.uint64)
        ends = np.unique((rng.random((2, 5000)) ** [[4], [1]] * len(self.keys)).astype(np.int64), axis=1)
        self.src, self.dst = self.keys[ends]
        self.seeds = self.keys[np.r_[:4, 4 : len(self.keys) : 20]]  # The first few have the longest lists.
        self.mixed_keys = np.r_[self.seeds, ~self.seeds]  # The second half is not in the graph.
        self.pairs = np.r_[self.src[::50], self.dst[::50]], np.r_[self.dst[::50], self.src[::50]]

    def build(self, memory: ep.Reservation) -> ep.GraphTable:
        return ep.GraphTable.from_edges(self.src, self.dst, nodes=self.keys, memory=memory)

    def queries(self, graph: ep.GraphTable) -> Iterator[Answer]:
        yield "keys", graph.keys().numpy()
        yield "keys by index", graph.keys_at(range(0, len(self.keys), 7)).numpy()
        yield "indices", graph.index(self.seeds).numpy()
        yield "memberships", graph.contains(self.mixed_keys).numpy()
        yield "degrees", graph.degree(self.seeds).numpy()
        yield "edge tests", graph.has_edges(*self.pairs).numpy()
        offsets, found = graph.neighbors(self.seeds)
        yield "list offsets", offsets.numpy()
        yield "neighbours", found.numpy()

    def batches(self, graph: ep.GraphTable) -> Iterator[ep.Batch]:
        for options in SAMPLERS:
            yield ep.NeighborSampler(graph, **options).sample(self.seeds, random_seed=0)

    def answers(self, graph: ep.GraphTable) -> Iterator[Answer]:
        yield from self.queries(graph)
        for batch in self.batches(graph):
            yield from fields(batch)
        sampler = ep.NeighborSampler(graph, [2])
        for run in range(4):  # The third makes a CUDA graph, and the fourth changes its arguments.
            batch = sampler.sample(self.seeds[run:][:8], random_seed=run)
            yield "nodes of a repeated batch", batch.nodes.numpy()
        yield "walks", ep.RandomWalker(graph, 10).walk(self.seeds, random_seed=0).nodes.numpy()
        rows = np.arange(3 * graph.num_nodes, dtype=np.float32).reshape(-1, 3)
        yield "features", ep.FeatureTable(graph, rows).gather(batch).numpy()


def fields(batch: ep.Batch) -> Iterator[Answer]:
    yield "sampled nodes", batch.nodes.numpy()
    yield "sampled indices", batch.indices.numpy()
    yield "sampled edges", batch.edge_index.numpy()
    yield "hop sizes", np.array(batch.nodes_per_hop + batch.edges_per_hop)
