"""Generate a graph, compress it, and time sampling from it."""

import argparse
import statistics
import time
from typing import Any

import numpy as np

from edgepack._arguments import integer
from edgepack.cli._options import describe_table, device_facts, memory_arguments, table_facts
from edgepack.cli._synthetic import skewed_graph
from edgepack.memory._reservation import Reservation
from edgepack.sampling._neighbors import NeighborSampler
from edgepack.table._graph import GraphTable

_FANOUTS = [15, 10, 5]
_WARM_UPS = 2


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--nodes", type=int, default=200_000, help="with 50 edges each; default %(default)s")
    parser.add_argument("--batch-size", type=int, default=1024, help="default %(default)s")
    parser.add_argument("--batches", type=int, default=40, help="how many to time; default %(default)s")


def run(arguments: argparse.Namespace) -> dict[str, Any]:
    nodes = integer(arguments.nodes, "--nodes", 1, 2**25)
    batches = integer(arguments.batches, "--batches", 1)
    batch_size = integer(arguments.batch_size, "--batch-size", 1)
    with Reservation(**memory_arguments(arguments)) as memory:
        graph = GraphTable.from_csr(*skewed_graph(nodes, 50 * nodes), memory=memory, placement=arguments.placement)
        sampler = NeighborSampler(graph, _FANOUTS, batch_size=batch_size)
        rng, seconds, edges = np.random.default_rng(0), [], []
        for step in range(_WARM_UPS + batches):
            seeds = rng.integers(nodes, size=batch_size)
            start = time.perf_counter()
            edges.append(sum(sampler.sample(seeds, random_seed=step).edges_per_hop))
            seconds.append(time.perf_counter() - start)
        median, mean_edges = statistics.median(seconds[_WARM_UPS:]), statistics.fmean(edges[_WARM_UPS:])
        return device_facts(memory) | {
            "table": table_facts(graph),
            "fanouts": _FANOUTS,
            "batch_size": batch_size,
            "edges_per_batch": mean_edges,
            "batches_per_second": 1 / median,
            "edges_per_second": mean_edges / median,
        }


def describe(result: dict[str, Any]) -> str:
    return "\n".join(
        [
            *describe_table(result),
            f"batch     {result['batch_size']:,} seeds, fanouts {result['fanouts']}: "
            f"{result['edges_per_batch']:,.0f} edges",
            f"sampling  {result['batches_per_second']:,.0f} batches a second, "
            f"{result['edges_per_second'] / 1e6:,.1f} million edges a second",
        ]
    )
