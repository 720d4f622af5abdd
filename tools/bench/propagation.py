"""Aggregating 64 floats a row over whole lists, beside products with an uncompressed CSR."""

import itertools
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

import edgepack as ep
from bench.common import WARM_UPS, Context, Rows, bits_an_edge, ratio

WIDTH, _ROWS_A_STEP = 64, 2**15

Run = Callable[[int], int]
_KINDS: dict[str, dict[str, Any]] = {
    "sum": {},
    "weighted": {"weighted": True},
    "symmetric": {"normalize": "symmetric"},
}


def beside_sparse_products(context: Context) -> Rows:
    """Each step takes another range of rows. The peers' matrices hold every kind's factors already."""
    nodes = context.graph.num_nodes
    starts = itertools.islice(itertools.cycle(range(0, nodes, _ROWS_A_STEP)), WARM_UPS + context.repeats)
    ranges = [range(start, min(start + _ROWS_A_STEP, nodes)) for start in starts]
    x = np.random.default_rng(0).random((nodes, WIDTH), np.float32)
    for kind, options in _KINDS.items():
        graphs = context.on_each_thread_count(context.weighted_graph if kind == "weighted" else context.graph)
        for threads, graph in zip([1, ep.Settings.resolve().threads], graphs, strict=False):
            runs = {"edgepack": _ours(context, graph, x, ranges, options)}
            if context.has_peer("torch"):
                runs["torch.sparse.mm"] = _torch(context, x, ranges, threads)
            if context.peers and context.device == "cpu" and threads == 1 and find_spec("scipy"):
                runs["SciPy"] = _scipy(context, x, ranges)
            (us, edges), *peers = context.measure(*runs.values())
            row = {"graph": context.graph_name, "kind": kind, "threads": threads, "us": us, "edges": edges}
            for name, (peer_us, _) in zip(list(runs)[1:], peers, strict=True):
                row |= {f"{name} us": peer_us, f"speed-up over {name}": ratio(peer_us, us)}
            yield {**row, "bits an edge": bits_an_edge(graph)}


def _ours(context: Context, graph: ep.GraphTable, x: NDArray[Any], ranges: list[range], options: dict[str, Any]) -> Run:
    """On the CPU it reads the very array that the peers do."""
    rows, indptr = x if context.device == "cpu" else ep.FeatureTable(graph, x), context.csr[0]

    def run(step: int) -> int:
        graph.propagate(rows, start=ranges[step].start, stop=ranges[step].stop, **options)
        return int(indptr[ranges[step].stop] - indptr[ranges[step].start])

    return run


def _slices(context: Context, ranges: list[range]) -> list[tuple[NDArray[Any], ...]]:
    """For each step, the three arrays of a CSR with 32-bit indices, which both peers are fastest on."""
    indptr, indices = context.csr
    found: list[tuple[NDArray[Any], ...]] = []
    for rows in ranges:
        offsets = indptr[rows.start : rows.stop + 1]
        edges = slice(offsets[0], offsets[-1])
        found.append((context.weights[edges], indices[edges].astype(np.int32), (offsets - offsets[0]).astype(np.int32)))
    return found


def _torch(context: Context, x: NDArray[Any], ranges: list[range], threads: int) -> Run:
    import torch

    torch.set_num_threads(threads)
    dense = torch.from_numpy(x).to(context.device)
    matrices = [
        torch.sparse_csr_tensor(*map(torch.from_numpy, arrays[::-1]), (len(rows), len(x))).to(context.device)
        for rows, arrays in zip(ranges, _slices(context, ranges), strict=True)
    ]

    def run(step: int) -> int:
        product = torch.sparse.mm(matrices[step], dense)
        if product.is_cuda:
            torch.cuda.synchronize(context.device)
        return len(product)

    return run


def _scipy(context: Context, x: NDArray[Any], ranges: list[range]) -> Run:
    from scipy.sparse import csr_array

    pairs = zip(ranges, _slices(context, ranges), strict=True)
    matrices = [csr_array(arrays, shape=(len(rows), len(x))) for rows, arrays in pairs]
    return lambda step: len(matrices[step] @ x)
