"""Blocks, drawn plainly and by LABOR, beside DGL's GraphBolt.

GraphBolt needs an older PyTorch than pyg-lib, so it runs under an interpreter of its own.
"""

import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import edgepack as ep
from bench.common import FANOUTS, Context, Rows, bits_an_edge, ratio

Run = Callable[[int], int]


def blocks(context: Context) -> Rows:
    """GraphBolt expands every node at every hop, as ``revisit`` does. The two take turns, and it has one thread."""
    graphs, size = context.on_each_thread_count(context.graph), context.batch_sizes[0]
    seeds = context.seeds(size)
    with _graphbolt(context, seeds) as ask:
        for method in "neighbor", "labor":
            runs = [_ours(graph, method, seeds) for graph in graphs]
            peers = [lambda step, method=method: int(ask(f"{method} {step}"))] if ask else []
            (us, nodes), *others = context.measure(*runs, *peers)
            row = {"graph": context.graph_name, "method": method, "seeds": size, "us": us, "nodes": nodes}
            if ask:
                name, (peer_us, peer_nodes) = ask("name"), others.pop()
                row |= {f"{name} us": peer_us, f"{name} nodes": peer_nodes, "edgepack's speed-up": ratio(peer_us, us)}
            gain = ratio(us, others[0][0] if others else None)
            yield {**row, "gain from all threads": gain, "bits an edge": bits_an_edge(graphs[0])}


def _ours(graph: ep.GraphTable, method: str, seeds: list[NDArray[np.int64]]) -> Run:
    sampler = ep.NeighborSampler(graph, FANOUTS, method=method, revisit=True, batch_size=len(seeds[0]))
    keys = [graph.keys_at(indices) for indices in seeds]
    return lambda step: int(sampler.sample(keys[step], random_seed=step).blocks()[0].num_src)


@contextmanager
def _graphbolt(context: Context, seeds: list[NDArray[np.int64]]) -> Iterator[Callable[[str], str] | None]:
    """Gives the function that sends the child a request and returns its answer, if there is to be a child."""
    if context.graphbolt is None or context.device != "cpu" or not context.peers:
        yield None
        return
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "arrays"), indptr=context.csr[0], indices=context.csr[1], seeds=seeds)
        command = [context.graphbolt, str(Path(__file__).with_name("graphbolt_child.py")), folder, *map(str, FANOUTS)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:

            def ask(request: str) -> str:
                assert child.stdin is not None
                assert child.stdout is not None
                print(request, file=child.stdin, flush=True)
                return child.stdout.readline().strip()

            yield ask
