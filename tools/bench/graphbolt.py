"""DGL's GraphBolt as a peer. It needs an older PyTorch than pyg-lib, so it runs under an interpreter of its own."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

import edgepack as ep
from bench.common import FANOUTS, Context, Rows, bits_an_edge, ratio, sampling_run


def beside(context: Context) -> Rows:
    """GraphBolt expands every node at every hop, as ``revisit`` does. The two take turns, each on one thread."""
    if context.graphbolt is None or context.device != "cpu" or not context.peers:
        return
    graph, size = context.on_each_thread_count(context.graph)[0], context.batch_sizes[0]
    seeds = context.seeds(size)
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "arrays"), indptr=context.csr[0], indices=context.csr[1], seeds=seeds)
        command = [context.graphbolt, str(Path(__file__).with_name("graphbolt_child.py")), folder, *map(str, FANOUTS)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:

            def answer(request: object) -> str:
                assert child.stdin is not None
                assert child.stdout is not None
                print(request, file=child.stdin, flush=True)
                return child.stdout.readline().strip()

            name, ours = answer("name"), sampling_run(ep.NeighborSampler(graph, FANOUTS, revisit=True), seeds)
            (us, edges), (peer_us, peer_edges) = context.measure(ours, lambda step: int(answer(step)))
    yield {
        **{"graph": context.graph_name, "batch": "plain, with revisit", "seeds": size},
        **{"us": us, "edges": edges, "bits an edge": bits_an_edge(graph)},
        **{f"{name} us": peer_us, f"{name} edges": peer_edges, "edgepack's speed-up": ratio(peer_us, us)},
    }
