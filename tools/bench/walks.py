"""Steps of random walks a second."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

import edgepack as ep
from bench.common import SHAPES, WARM_UPS, Context, Rows, bits_an_edge, ratio
from bench.limits import share_of_reads

STEPS = 40

Starts = list[NDArray[np.int64]]


def beside_peers(context: Context) -> Rows:
    """A step counts only if it was really taken. The peers' walks are uniform only, and return no keys."""
    small, on_gpu = context.graph_name == "small", context.device != "cpu"
    size = 64 if small else 2**20 if on_gpu else 2**13
    rng = np.random.default_rng(0)
    starts = [rng.integers(SHAPES[context.graph_name][0], size=size) for _ in range(WARM_UPS + context.repeats)]
    kinds: dict[str, dict[str, Any]] = {
        "uniform": {},
        "weighted": {"weighted": True},
        "node2vec, p=2, q=0.5": {"p": 2, "q": 0.5},
    }
    for kind, options in kinds.items():
        graphs = context.on_each_thread_count(context.weighted_graph if kind == "weighted" else context.graph)
        walker, *others = (ep.RandomWalker(graph, STEPS, **options) for graph in graphs)
        name, peer = _peer(context, starts) if kind == "uniform" else ("", None)
        (us, _), *theirs = context.measure(
            *(_run(each, starts) for each in (walker, *others)), *([peer] if peer else [])
        )
        gain = {"gain from all threads": ratio(us, theirs.pop(0)[0])} if others else {}
        steps = int(walker.walk(starts[0], random_seed=0).lengths.numpy().sum()) - size
        case = {"graph": context.graph_name, "kind": kind, "walks": size}
        assert isinstance(walker.graph, ep.GraphTable)
        facts = {"steps": steps, "M steps a second": us and round(steps / us, 1)} | share_of_reads(context, steps, us)
        yield case | {"walker": "edgepack", "us": us} | facts | gain | {"bits an edge": bits_an_edge(walker.graph)}
        if kind == "uniform":
            peer_us = theirs[0][0] if theirs else None
            yield case | {
                "walker": name,
                "us": peer_us,
                "edgepack's speed-up": us and peer_us and round(peer_us / us, 2),
            }


def _run(walker: ep.RandomWalker, starts: Starts) -> Callable[[int], int]:
    on_device = [walker.graph.keys_at(indices) for indices in starts]
    return lambda step: len(walker.walk(on_device[step], random_seed=step))


def _peer(context: Context, starts: Starts) -> tuple[str, Callable[[int], int] | None]:
    """pyg-lib's random_walk, or without that the same walk in PyTorch's own operations. WholeGraph has no walks."""
    if not context.has_peer("torch"):
        return "pyg-lib", None
    import torch

    torch.set_num_threads(1)
    indptr, indices = (torch.from_numpy(array.astype(np.int64)).to(context.device) for array in context.csr)
    tensors = [torch.from_numpy(batch).to(context.device) for batch in starts]
    name, walk = "PyTorch on a CSR", walk_in_pytorch
    if context.has_peer("pyg_lib"):
        import pyg_lib

        name, walk = "pyg-lib", pyg_lib.sampler.random_walk

    def run(step: int) -> int:
        walks = walk(indptr, indices, tensors[step], STEPS)
        if walks.is_cuda:
            torch.cuda.synchronize(context.device)
        return len(walks)

    return name, run


def walk_in_pytorch(indptr: Any, indices: Any, starts: Any, steps: int) -> Any:
    import torch

    columns = [starts]
    for _ in range(steps):
        at = columns[-1]
        first = indptr[at]
        degree = indptr[at + 1] - first
        entries = first + (torch.rand(len(at), device=at.device) * degree).long()
        columns.append(torch.where(degree > 0, indices[entries.clamp_(max=len(indices) - 1)], at))
    return torch.stack(columns, 1)
