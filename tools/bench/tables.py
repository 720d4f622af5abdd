"""Bits an edge."""

import os
from pathlib import Path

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
