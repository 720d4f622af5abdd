"""Rows gathered a second."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

import edgepack as ep
from bench.common import FANOUTS, Context, Rows
from bench.limits import share_of_copy

BATCHES = 8  # Taken in turn, so that a step does not find its rows in the cache.


def gathering(context: Context) -> Rows:
    """Both gather the nodes of the same batches into a new array, and wait for it."""
    graph = context.graph
    sampler = ep.NeighborSampler(graph, FANOUTS)
    batches = {
        size: [sampler.sample(seeds, random_seed=0) for seeds in context.seeds(size)[:BATCHES]]
        for size in context.batch_sizes
    }
    for width in 100, 128:
        values = np.random.default_rng(width).random((graph.num_nodes, width), np.float32)
        peer = _index_select(values, context.device) if context.has_peer("torch") else None
        for storage in None, "float16", "int8":
            table = ep.FeatureTable(graph, values, storage=storage)
            for size, some in batches.items():
                (us, rows), *theirs = context.measure(_gather(table, some), *([peer(some)] if peer else []))
                peer_us = theirs[0][0] if theirs else None
                case = {"graph": context.graph_name, "seeds": size, "width": width, "storage": storage or "float32"}
                speed_up = us and peer_us and round(peer_us / us, 2)
                moved = rows * (table.nbytes // graph.num_nodes + 4 * width)
                facts = {"rows": rows, "us": us} | share_of_copy(context, moved, us)
                yield case | facts | {"torch.index_select us": peer_us, "edgepack's speed-up": speed_up}


def _gather(table: ep.FeatureTable, batches: list[ep.Batch]) -> Callable[[int], int]:
    turns = itertools.cycle(batches)
    return lambda step: len(table.gather(next(turns)))


def _index_select(values: NDArray[Any], device: str) -> Callable[[list[ep.Batch]], Callable[[int], int]]:
    import torch

    matrix = torch.from_numpy(values).to(device)

    def prepare(batches: list[ep.Batch]) -> Callable[[int], int]:
        turns = itertools.cycle([torch.from_dlpack(batch.indices) for batch in batches])

        def run(step: int) -> int:
            rows = torch.index_select(matrix, 0, next(turns))
            if rows.is_cuda:
                torch.cuda.current_stream(device).synchronize()
            return len(rows)

        return run

    return prepare
