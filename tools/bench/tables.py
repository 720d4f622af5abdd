"""Bits an edge."""

import os
from collections.abc import Iterator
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


def graphs(context: Context) -> Iterator[tuple[str, ep.GraphTable | None]]:
    """The generated graph, and then the public ones: None for any that is not under EDGEPACK_DATA."""
    yield context.graph_name, context.graph
    folder = os.environ.get("EDGEPACK_DATA")
    for name, direction in FILES.items():
        if folder and Path(folder, name).exists():
            yield name, ep.read_edges(Path(folder, name), direction=direction, memory=ep.Reservation("cpu"))
        else:
            yield name, None


def sizes(context: Context) -> Rows:
    for name, graph in graphs(context):
        if graph is None:
            yield {"graph": name, "skipped": "not found under EDGEPACK_DATA"}
            continue
        parts = {part: round(8 * nbytes / graph.num_edges, 2) for part, nbytes in graph.footprint().items()}
        counts = {"nodes": graph.num_nodes, "edges": graph.num_edges, "bits an edge": bits_an_edge(graph)}
        yield {"graph": name, "direction": graph.direction, **counts, **parts}

    keys = np.random.default_rng(0).bit_generator.random_raw(1000 if context.graph_name == "small" else 10_000_000)
    nbytes = ep.GraphTable.from_edges([], [], nodes=keys, memory=ep.Reservation("cpu")).footprint()["keys"]
    yield {"random 64-bit keys": len(keys), "bytes a key": round(nbytes / len(keys), 2)}
