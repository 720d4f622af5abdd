"""Bits an edge."""

import os
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

import edgepack as ep
from bench.common import TEN_YEARS, Context, Rows, bits_an_edge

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


def attributes(context: Context) -> Rows:
    """What ids, times, weights and many relations cost: the whole table, and the one part that each row is about."""
    for name, part, graph in chain(_generated_attributes(context), _public_attributes()):
        edges = sum(graph.num_edges.values()) if isinstance(graph, ep.TypedGraph) else graph.num_edges
        parts = {part: round(8 * nbytes / edges, 2) for part, nbytes in graph.footprint().items()}
        yield {"graph": name, "edges": edges, "bits an edge": round(8 * graph.nbytes / edges, 2), part: parts[part]}


def _generated_attributes(context: Context) -> Iterator[tuple[str, str, ep.GraphTable | ep.TypedGraph]]:
    rng, (indptr, dst) = np.random.default_rng(0), context.csr
    nodes, size = len(indptr) - 1, len(dst)
    src = np.repeat(np.arange(nodes, dtype=np.uint32), np.diff(indptr))

    def table(src: Any, dst: Any, **options: Any) -> ep.GraphTable:
        return ep.GraphTable.from_edges(src, dst, num_nodes=nodes, memory=ep.Reservation("cpu"), **options)

    pairs = np.sort(src.astype(np.uint64) << np.uint64(32) | dst).view(np.uint32)
    yield "ids, in the stored order", "edge_ids", table(src, pairs[::2], edge_ids=True)
    yield "ids, sorted by source, direction in", "edge_ids", table(src, pairs[::2], edge_ids=True, direction="in")
    del pairs
    yield "ratings from 1 to 5", "weights", table(src, dst, weights=rng.integers(1, 6, size, np.uint8))
    yield (
        "ratings in half stars",
        "weights",
        table(src, dst, weights=rng.integers(1, 11, size, np.uint8) / np.float32(2)),
    )
    yield "float32 weights", "weights", table(src, dst, weights=context.weights)
    yield "the same with weight_bits=8", "weights", table(src, dst, weights=context.weights, weight_bits=8)
    order = rng.permutation(size)
    src, dst = src[order], dst[order]
    del order
    yield "ids, in random order", "edge_ids", table(src, dst, edge_ids=True)
    seconds = np.sort(rng.integers(TEN_YEARS, size=size))
    yield "a log, with times", "times", table(src, dst, times=seconds)
    yield "the same with ids", "edge_ids", table(src, dst, times=seconds, edge_ids=True)
    seconds -= rng.integers(60, size=size, dtype=np.int8)
    yield "the same, up to a minute out of order", "edge_ids", table(src, dst, times=seconds, edge_ids=True)

    facts, entities = (1_000_000, 500_000) if context.graph_name != "small" else (10_000, 5_000)
    relations = {("n", f"r{i}", "n"): rng.integers(entities, size=(2, facts // 100)) for i in range(100)}
    typed = ep.TypedGraph.from_edges(relations, edge_ids=True, memory=ep.Reservation("cpu"))
    yield f"100 relations among {entities} nodes, with ids", "edge_ids", typed


def _public_attributes() -> Iterator[tuple[str, str, ep.GraphTable]]:
    if not (folder := os.environ.get("EDGEPACK_DATA")):
        return

    def read(name: str, **options: Any) -> ep.GraphTable:
        graph: ep.GraphTable = ep.read_edges(Path(folder, name), memory=ep.Reservation("cpu"), **options)
        return graph

    yield "CollegeMsg", "lists", read("CollegeMsg.txt.gz", src=0, dst=1)
    yield "CollegeMsg, with times", "times", read("CollegeMsg.txt.gz", times=2)
    yield "CollegeMsg, with times and ids", "edge_ids", read("CollegeMsg.txt.gz", times=2, edge_ids=True)
    yield "Bitcoin OTC, with times and ids", "edge_ids", read("bitcoin-otc.csv.gz", times=3, edge_ids=True)
    yield "cnr-2000, direction in, with ids", "edge_ids", read("cnr-2000.tsv.xz", direction="in", edge_ids=True)
    yield "BlogCatalog, both, with ids", "edge_ids", read("blogcatalog/edges.csv.gz", direction="both", edge_ids=True)
