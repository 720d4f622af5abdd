"""What it would gain and cost to store the nodes in another order than their keys'. Needs SciPy."""

import time
from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

import edgepack as ep
from bench.common import FANOUTS, WARM_UPS, Context, Rows, bits_an_edge, sampling_run
from bench.tables import graphs

Indices = NDArray[np.signedinteger[Any]]


def reordering(context: Context) -> Rows:
    """The tables are built from renumbered edges, so the times leave out a lookup for each node of a batch."""
    if not find_spec("scipy"):
        yield {"skipped": "SciPy is not installed"}
        return
    for name, graph in graphs(context):
        if graph is not None:
            yield from ({"graph": name} | row for row in _compare(context, graph))


def _compare(context: Context, graph: ep.GraphTable) -> Rows:
    nodes, rng = graph.num_nodes, np.random.default_rng(0)
    offsets, neighbors = graph.neighbors(graph.keys())
    src, dst = np.repeat(np.arange(nodes), np.diff(offsets.numpy())), graph.index(neighbors).numpy()
    del neighbors
    # Indices are ranks of keys, so a table in any other order needs the permutation, both ways.
    permutation = round(2 * nodes * (nodes - 1).bit_length() / graph.num_edges, 2)
    seeds = rng.integers(nodes, size=(WARM_UPS + context.repeats, context.batch_sizes[0]))
    memory, rows, runs = ep.Reservation(context.device), [], []
    for name, place, seconds in _orders(src, dst, nodes):
        table = ep.GraphTable.from_edges(place[src], place[dst], num_nodes=nodes, memory=memory)
        extra = {} if seconds is None else {"permutation": permutation, "seconds to order": round(seconds, 2)}
        rows.append({"order": name, "bits an edge": bits_an_edge(table)} | extra)
        runs.append(sampling_run(ep.NeighborSampler(table, FANOUTS, batch_size=seeds.shape[1]), list(place[seeds])))
    for row, (us, edges) in zip(rows, context.measure(*runs), strict=True):
        yield row | {"us": us, "edges": edges}


def _by_degree(src: Indices, dst: Indices, nodes: int) -> Indices:
    return np.argsort(-np.bincount(dst, minlength=nodes), kind="stable")


def _cuthill_mckee(src: Indices, dst: Indices, nodes: int) -> Indices:
    from scipy.sparse import csgraph, csr_array

    matrix = csr_array((np.ones(len(src), bool), (src, dst)), (nodes, nodes))
    return np.asarray(csgraph.reverse_cuthill_mckee(matrix))


def _orders(src: Indices, dst: Indices, nodes: int) -> Iterator[tuple[str, Indices, float | None]]:
    """Every node's place, and the seconds to find it. That starts from shuffled ids, so that ties inherit nothing."""
    shuffled = np.random.default_rng(1).permutation(nodes)
    yield "as published", np.arange(nodes), None
    yield "shuffled", shuffled, None
    ends = shuffled.astype(np.int32)[src], shuffled.astype(np.int32)[dst]
    for name, order in {"by degree": _by_degree, "reverse Cuthill-McKee": _cuthill_mckee}.items():
        start = time.perf_counter()
        place = np.argsort(order(*ends, nodes))[shuffled]
        yield name, place, time.perf_counter() - start
