"""Batches a second."""

import itertools

import numpy as np

import edgepack as ep
from bench import peers
from bench.common import FANOUTS, WARM_UPS, Context, Rows, bits_an_edge, sampling_run
from bench.limits import share_of_reads


def beside_peers(context: Context) -> Rows:
    """WholeGraph expands every node at every hop, as ``revisit`` does. The suite `batches` has the CPU's peers."""
    if context.device == "cpu":
        return
    graphs = {False: context.graph}
    if context.graph_name != "papers":  # Building that one with weights takes more host memory than most machines have.
        graphs[True] = context.weighted_graph
    set_ups = peers.wholegraph(context)
    for peer in itertools.chain([next(set_ups, None)], set_ups):
        for weighted, size in itertools.product(graphs, context.batch_sizes):
            graph, seeds = graphs[weighted], context.seeds(size)
            sampler = ep.NeighborSampler(graph, FANOUTS, batch_size=size, weighted=weighted, revisit=True)
            runs = sampling_run(sampler, seeds), *([peer.run(seeds, weighted)] if peer else [])
            (us, edges), *theirs = context.measure(*runs)
            case = {"graph": context.graph_name, "seeds": size, "weighted": weighted, "revisit": True}
            ours = {"sampler": "edgepack", "us": us, "edges": edges, "bits an edge": bits_an_edge(graph)}
            yield case | ours | share_of_reads(context, edges, us)
            if peer and us:
                (peer_us, peer_edges), bits = theirs[0], round(peer.bits_an_edge + 32 * weighted, 2)
                facts = {"sampler": peer.name, "us": peer_us, "edges": peer_edges, "bits an edge": bits}
                yield case | facts | {"edgepack's speed-up": peer_us and round(peer_us / us, 2)}
            else:
                yield case | {"sampler": "WholeGraph", "us": None}


def hub(context: Context) -> Rows:
    """The same draws from one node of huge degree, from one small node, and from as many edges in small nodes."""
    degree = 10_000 if context.graph_name == "small" else 10_000_000
    rows, rng = degree // 100, np.random.default_rng(0)
    indptr = np.concatenate([[0], degree + 100 * np.arange(rows + 1)])
    graph = ep.GraphTable.from_csr(
        indptr, rng.integers(degree, size=2 * degree), num_nodes=degree, memory=ep.Reservation(context.device)
    )
    steps = range(WARM_UPS + context.repeats)
    for size, fanout, method in (
        (1, 15, "neighbor"),
        (1024, 15, "neighbor"),
        (1024, 50, "neighbor"),
        (1024, 15, "labor"),
    ):
        cases = {
            f"a node of degree {degree}": [np.zeros(size, np.int64) for _ in steps],
            "a node of degree 100": [np.ones(size, np.int64) for _ in steps],
            "random nodes of degree 100": [1 + rng.integers(rows, size=size) for _ in steps],
        }
        sampler = ep.NeighborSampler(graph, [fanout], batch_size=size, method=method)
        results = context.measure(*(sampling_run(sampler, seeds) for seeds in cases.values()))
        for case, (us, edges) in zip(cases, results, strict=True):
            facts = {"us": us, "edges": edges, "bits an edge": bits_an_edge(graph)}
            yield {"seeds": size, "fanout": fanout, "method": method, "from": case} | facts
