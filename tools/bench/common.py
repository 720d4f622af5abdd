"""The graphs, and the one way in which everything is timed."""

import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import cast
from unittest import mock

import numpy as np
from numpy.typing import NDArray

import edgepack as ep
from edgepack.cli._synthetic import skewed_graph

# The node and edge counts of ogbn-products (both directions) and ogbn-papers100M; and one for a smoke test.
SHAPES = {"products": (2_449_029, 123_718_280), "papers": (111_059_956, 1_615_685_872), "small": (2_000, 40_000)}
FANOUTS = [15, 10, 5]
WARM_UPS = 5
TEN_YEARS = 10 * 365 * 86_400  # In seconds, which is the span of a generated log.

Rows = Iterator[dict[str, object]]


@dataclass
class Context:
    device: str
    simulated: bool  # The stand-in driver runs the code, but no time taken on it means anything.
    graph_name: str
    batch_sizes: list[int]
    repeats: int
    host_limit: str | None = None
    peers: bool = True
    graphbolt: str | None = None  # The interpreter that has DGL.

    def has_peer(self, module: str) -> bool:
        """Whether that peer can run on the device. All of them work on PyTorch's tensors."""
        if not self.peers or self.simulated or not (find_spec(module) and find_spec("torch")):
            return False
        import torch

        return self.device == "cpu" or bool(torch.cuda.is_available())

    @cached_property
    def csr(self) -> tuple[NDArray[np.int64], NDArray[np.uint32]]:
        return skewed_graph(*SHAPES[self.graph_name])

    @cached_property
    def graph(self) -> ep.GraphTable:
        return ep.GraphTable.from_csr(*self.csr, memory=ep.Reservation(self.device))

    @cached_property
    def weights(self) -> NDArray[np.float32]:
        return np.random.default_rng(1).random(len(self.csr[1]), np.float32)

    @cached_property
    def weighted_graph(self) -> ep.GraphTable:
        return ep.GraphTable.from_csr(*self.csr, weights=self.weights, memory=self.graph.memory)

    def reservations(self) -> list[ep.Reservation]:
        """On the CPU, one with one thread, and then one with all threads if there are more. On a GPU, just one."""
        most = ep.Settings.resolve().threads if self.device == "cpu" else 1
        found = []
        for threads in dict.fromkeys([1, most]):
            with mock.patch.dict(os.environ, EDGEPACK_THREADS=str(threads)):
                found.append(ep.Reservation(self.device))
        return found

    def on_each_thread_count(self, graph: ep.GraphTable) -> list[ep.GraphTable]:
        """A copy in each of those reservations. Attaching would give up the table's huge pages."""
        if self.device != "cpu":
            return [graph]
        with tempfile.TemporaryDirectory() as folder:
            graph.save(path := Path(folder, "graph"), progress=False)
            return [cast(ep.GraphTable, ep.load(path, memory, progress=False)) for memory in self.reservations()]

    def seeds(self, size: int) -> list[NDArray[np.int64]]:
        """Fresh seeds for each step, the same for every sampler."""
        rng, nodes = np.random.default_rng(size), SHAPES[self.graph_name][0]
        return [rng.choice(nodes, min(size, nodes), replace=False) for _ in range(WARM_UPS + self.repeats)]

    def measure(self, *runs: Callable[[int], int]) -> list[tuple[float | None, int]]:
        """For each ``run(step)``: its median microseconds, and the mean of the counts that it returns.

        Runs take turns in blocks of ten steps, so that a machine whose speed drifts favours none of them.
        """
        results: list[list[tuple[float, int]]] = [[] for _ in runs]
        steps = range(WARM_UPS + self.repeats)
        for block in range(0, len(steps), 10):
            for run, result in zip(runs, results, strict=True):
                for step in steps[block : block + 10]:
                    start = time.perf_counter()
                    count = run(step)
                    result.append((time.perf_counter() - start, count))
        return [
            (
                None if self.simulated else round(statistics.median(seconds for seconds, _ in timed) * 1e6, 1),
                round(statistics.fmean(count for _, count in timed)),
            )
            for timed in (result[WARM_UPS:] for result in results)
        ]


def sampling_run(sampler: ep.NeighborSampler[ep.GraphTable], seeds: list[NDArray[np.int64]]) -> Callable[[int], int]:
    on_device = [sampler.graph.keys_at(indices) for indices in seeds]
    return lambda step: sum(sampler.sample(on_device[step], random_seed=step).edges_per_hop)


def ratio(first: float | None, second: float | None) -> float | None:
    return first and second and round(first / second, 2)


def bits_an_edge(graph: ep.GraphTable) -> float:
    return round(8 * graph.nbytes / graph.num_edges, 2)
