"""An epoch of GraphSAGE fed by edgepack's PyG loader and by PyG's own, and what ours adds to the bare calls."""

import multiprocessing
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

import edgepack as ep
from bench.common import FANOUTS, SHAPES, Context, Rows

# Those of ogbn-products.
FEATURES, CLASSES, TRAINING_SHARE = 100, 47, 196_615 / 2_449_029
Row = dict[str, object]


def beside_pyg(context: Context) -> Rows:
    """Each loader gets a fresh process, so that its peak memory is its own."""
    if not find_spec("torch_geometric"):
        return
    for loader in ["edgepack", "PyG"] if find_spec("pyg_lib") else ["edgepack"]:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            yield from process.submit(measure, replace(context), loader).result()


def measure(context: Context, name: str, batches: int | None = None) -> list[Row]:
    import torch
    from torch_geometric.loader import NeighborLoader

    from edgepack.integrations import pyg

    torch.set_num_threads(ep.Settings.resolve().threads)
    torch.manual_seed(0)
    device = context.device if torch.cuda.is_available() else "cpu"
    data, memory = _data(context, device), ep.Reservation(context.device)
    options = {"batch_size": context.batch_sizes[0], "shuffle": True}
    options["input_nodes"] = torch.randperm(data.num_nodes)[: round(data.num_nodes * TRAINING_SHARE)]
    start = time.perf_counter()
    if name == "PyG":
        loader = NeighborLoader(data, FANOUTS, **options)
    else:
        loader = pyg.NeighborLoader(data, FANOUTS, **options, device=device, memory=memory)  # type: ignore[arg-type]
    set_up = time.perf_counter() - start
    steps, seconds, waited, resident = _train(islice(loader, batches), device)
    times = {"set-up s": set_up, "epoch s": seconds, "waiting %": 100 * waited / seconds}
    row: Row = {"loader": name, "steps": steps} | {
        k: None if context.simulated else round(v, 1) for k, v in times.items()
    }
    row |= {
        "host MiB in training": resident >> 20,
        "peak host MiB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10,
    }
    if device != "cpu":
        row["peak GPU MiB"] = (torch.cuda.max_memory_allocated(device) + memory.peak) >> 20
    return [row] if name == "PyG" else [row, *_overheads(context, data, loader.node_sampler, device)]


def _data(context: Context, device: str) -> Any:
    """Features lie where the model does, as in PyG's examples."""
    import torch
    from torch_geometric.data import Data

    (indptr, indices), nodes = replace(context).csr, SHAPES[context.graph_name][0]
    edge_index = np.empty((2, len(indices)), np.int64)
    edge_index[0], edge_index[1] = indices, np.repeat(np.arange(nodes, dtype=np.uint32), np.diff(indptr))
    x, y = torch.rand(nodes, FEATURES, device=device), torch.randint(CLASSES, (nodes,), device=device)
    return Data(x=x, y=y, edge_index=torch.from_numpy(edge_index))


def _train(batches: Any, device: str) -> tuple[int, float, float, int]:
    """Steps, seconds, those spent waiting for batches, and the most bytes that were resident after a forward pass."""
    import torch
    from torch_geometric.nn import GraphSAGE

    # On a GPU the model is the usual one for this graph. A CPU would take an hour over that.
    width, hidden = (FEATURES, 256) if device != "cpu" else (8, 8)
    project = torch.nn.Identity() if width == FEATURES else torch.nn.Linear(FEATURES, width)
    sage = GraphSAGE(width, hidden, len(FANOUTS), CLASSES)
    optimizer = torch.optim.Adam(torch.nn.ModuleList([project, sage]).to(device).parameters())
    steps, waited, resident = 0, 0.0, 0
    start = asked = time.perf_counter()
    for batch in batches:
        edge_index = batch.edge_index.to(device)
        _finish(device)
        waited += time.perf_counter() - asked
        hops = {
            "num_sampled_nodes_per_hop": batch.num_sampled_nodes,
            "num_sampled_edges_per_hop": batch.num_sampled_edges,
        }
        out = sage(project(batch.x), edge_index, **hops)[: batch.batch_size]
        resident = max(resident, int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize())
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(out, batch.y[: batch.batch_size]).backward()
        optimizer.step()
        _finish(device)
        steps, asked = steps + 1, time.perf_counter()
    return steps, time.perf_counter() - start, waited, resident


def _finish(device: str) -> None:
    import torch

    if device != "cpu":
        torch.cuda.synchronize(device)


def _overheads(context: Context, data: Any, sampler: Any, device: str) -> Rows:
    """On the loader's own table, which has edge ids."""
    import torch

    from edgepack.integrations import pyg

    graph, size = sampler.graph, context.batch_sizes[0]
    seeds = context.seeds(size)
    tables = {name: ep.FeatureTable(graph, data[name]) for name in ("x", "y")}
    bare = ep.NeighborSampler(graph, FANOUTS, batch_size=size)

    def run_bare(step: int) -> int:
        batch = bare.sample(seeds[step], random_seed=step)
        gathered = [table.gather(batch) for table in tables.values()]
        return len(gathered[0])

    def run_loader(source: Any, **options: Any) -> Callable[[int], int]:
        nodes = torch.from_numpy(np.concatenate(seeds))
        batches = iter(pyg.NeighborLoader(source, FANOUTS, nodes, batch_size=len(seeds[0]), device=device, **options))

        def run(step: int) -> int:
            rows = len(next(batches).x)
            _finish(device)
            return rows

        return run

    stores = pyg.FeatureStore(graph, tables), pyg.GraphStore(graph)
    (least, _), *timed = context.measure(run_bare, run_loader(data, neighbor_sampler=sampler), run_loader(stores))
    for source, (us, nodes) in zip(("Data", "stores"), timed, strict=True):
        added = None if us is None or least is None else round(100 * (us / least - 1), 1)
        yield {"from": source, "nodes": nodes, "us": us, "sample and gather us": least, "added %": added}
