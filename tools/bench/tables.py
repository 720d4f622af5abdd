"""Bits an edge, and edges built a second."""

import os
import time
from pathlib import Path

import numpy as np

import edgepack as ep
from bench.common import Context, Rows, bits_an_edge

FILES = {
    "cnr-2000.tsv.xz": "out",
    "blogcatalog/edges.csv.gz": "both",
    "road-NY.gr.xz": "both",
    "cora/cora.cites": "out",
}


def sizes(context: Context) -> Rows:
    def row(name: str, graph: ep.GraphTable) -> dict[str, object]:
        parts = {part: round(8 * nbytes / graph.num_edges, 2) for part, nbytes in graph.footprint().items()}
        counts = {"nodes": graph.num_nodes, "edges": graph.num_edges, "bits an edge": bits_an_edge(graph)}
        return {"graph": name, "direction": graph.direction, **counts, **parts}

    yield row(context.graph_name, context.graph)
    folder = os.environ.get("EDGEPACK_DATA")
    for name, direction in FILES.items():
        if folder and Path(folder, name).exists():
            yield row(name, ep.read_edges(Path(folder, name), direction=direction, memory=ep.Reservation("cpu")))
        else:
            yield {"graph": name, "skipped": "not found under EDGEPACK_DATA"}


def building(context: Context) -> Rows:
    """From int64 arrays with the edges in random order."""
    indptr, indices = context.csr
    nodes, rng = len(indptr) - 1, np.random.default_rng(0)
    src = np.repeat(np.arange(nodes), np.diff(indptr))
    rng.shuffle(src)  # Targets are independent of sources, so this is a shuffle of the edges of a like graph.
    dst = indices.astype(np.int64)
    for keys in "dense", "random 64-bit":
        if keys != "dense":
            names = rng.integers(2**63, size=nodes)
            src, dst = names[src], names[dst]
        with ep.Reservation(context.device) as memory:
            start = time.perf_counter()
            graph = ep.GraphTable.from_edges(src, dst, num_nodes=nodes if keys == "dense" else None, memory=memory)
            seconds = time.perf_counter() - start
            yield {
                "graph": context.graph_name,
                "keys": keys,
                "million edges a second": None if context.simulated else round(len(src) / seconds / 1e6, 1),
                "bits an edge": bits_an_edge(graph),
                "peak over table": memory.peak / graph.nbytes,
            }
