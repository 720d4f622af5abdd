"""The time for a sampled edge, as one thing at a time varies. A jump between neighbouring rows is a cliff."""

from collections.abc import Mapping, Sequence

import numpy as np

import edgepack as ep
from bench.common import FANOUTS, WARM_UPS, Context, Rows, bits_an_edge, sampling_run

Case = tuple[ep.GraphTable, Sequence[int], int]  # With the fanouts and the number of seeds.


def sweep(context: Context) -> Rows:
    graph, size, small = context.graph, context.batch_sizes[0], context.graph_name == "small"
    yield from _compare(context, "seeds", {4**k: (graph, FANOUTS, 4**k) for k in range(2 if small else 9)})
    yield from _compare(context, "hops of 5", {hops: (graph, [5] * hops, size) for hops in range(1, 6)})

    # Few nodes of the usual graph have a thousand edges to draw from.
    rng, nodes, degree = np.random.default_rng(0), graph.num_nodes, 2000
    rows = graph.num_edges // degree
    targets = rng.integers(nodes, size=rows * degree, dtype=np.uint32)
    dense = ep.GraphTable.from_csr(degree * np.arange(rows + 1), targets, num_nodes=nodes, memory=graph.memory)
    fanouts = 1, 2, 5, 10, 20, 32, 33, 50, 100, 300, 1000
    yield from _compare(context, "fanout", {fanout: (dense, [fanout], size) for fanout in fanouts}, rows)
    del dense

    indptr, indices = context.csr
    keys, hubs = rng.integers(2**63, size=nodes), np.argsort(np.diff(indptr))[-16:].astype(np.uint32)
    sparse = ep.GraphTable.from_edges(np.repeat(keys, np.diff(indptr)), keys[indices], nodes=keys, memory=graph.memory)
    targets = np.where(rng.random(len(indices), np.float32) < 0.9, hubs[indices % len(hubs)], indices)
    skewed = ep.GraphTable.from_csr(indptr, targets, memory=graph.memory)
    graphs = {"as it is": graph, "random 64-bit keys": sparse, "90% of edges lead to 16 hubs": skewed}
    yield from _compare(context, "graph", {name: (each, FANOUTS, size) for name, each in graphs.items()})


def _compare(context: Context, axis: str, cases: Mapping[int, Case] | Mapping[str, Case], rows: int = 0) -> Rows:
    """Seeds are among the first ``rows`` nodes, or among all."""
    rng, runs = np.random.default_rng(0), []
    for graph, fanouts, size in cases.values():
        seeds = [rng.integers(rows or graph.num_nodes, size=size) for _ in range(WARM_UPS + context.repeats)]
        runs.append(sampling_run(ep.NeighborSampler(graph, fanouts, batch_size=size), seeds))
    for (value, (graph, *_)), (us, edges) in zip(cases.items(), context.measure(*runs), strict=True):
        facts = {"us": us, "edges": edges, "ns an edge": us and round(1000 * us / edges, 1)}
        yield {axis: value} | facts | {"bits an edge": bits_an_edge(graph)}
