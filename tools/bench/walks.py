"""Steps of random walks a second."""

from collections.abc import Callable
from importlib.util import find_spec

import numpy as np
from numpy.typing import NDArray

import edgepack as ep
from bench.common import SHAPES, WARM_UPS, Context, Rows, bits_an_edge
from bench.limits import share_of_reads

STEPS = 40

Starts = list[NDArray[np.int64]]


def beside_peers(context: Context) -> Rows:
    """A step counts only if it was really taken. pyg-lib's random_walk is uniform only, and returns no keys."""
    small, on_gpu = context.graph_name == "small", context.device != "cpu"
    size = 64 if small else 2**20 if on_gpu else 2**13
    rng = np.random.default_rng(0)
    starts = [rng.integers(SHAPES[context.graph_name][0], size=size) for _ in range(WARM_UPS + context.repeats)]
    walkers = {
        "uniform": ep.RandomWalker(context.graph, STEPS),
        "weighted": ep.RandomWalker(context.weighted_graph, STEPS, weighted=True),
        "node2vec, p=2, q=0.5": ep.RandomWalker(context.graph, STEPS, p=2, q=0.5),
    }
    for kind, walker in walkers.items():
        peer = _pyg_lib(context, starts) if kind == "uniform" and not on_gpu else None
        (us, _), *theirs = context.measure(_run(walker, starts), *([peer] if peer else []))
        steps = int(walker.walk(starts[0], random_seed=0).lengths.numpy().sum()) - size
        case = {"graph": context.graph_name, "kind": kind, "walks": size}
        assert isinstance(walker.graph, ep.GraphTable)
        facts = {"steps": steps, "M steps a second": us and round(steps / us, 1)} | share_of_reads(context, steps, us)
        yield case | {"walker": "edgepack", "us": us} | facts | {"bits an edge": bits_an_edge(walker.graph)}
        if kind == "uniform" and not on_gpu:
            peer_us = theirs[0][0] if theirs else None
            yield case | {
                "walker": "pyg-lib",
                "us": peer_us,
                "edgepack's speed-up": us and peer_us and round(peer_us / us, 2),
            }


def _run(walker: ep.RandomWalker, starts: Starts) -> Callable[[int], int]:
    on_device = [walker.graph.keys_at(indices) for indices in starts]
    return lambda step: len(walker.walk(on_device[step], random_seed=step))


def _pyg_lib(context: Context, starts: Starts) -> Callable[[int], int] | None:
    if not find_spec("pyg_lib"):
        return None
    import pyg_lib
    import torch

    torch.set_num_threads(context.graph.memory.settings.threads)
    indptr, indices = (torch.from_numpy(array.astype(np.int64)) for array in context.csr)
    tensors = [torch.from_numpy(batch) for batch in starts]
    return lambda step: len(pyg_lib.sampler.random_walk(indptr, indices, tensors[step], STEPS))
