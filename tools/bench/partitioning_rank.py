"""One rank of the suite `partition`. Rank 0 does the timing, and alone runs what needs no other rank."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch

import edgepack as ep
from bench.common import FANOUTS, WARM_UPS, Context, Rows, ratio
from edgepack.integrations import distributed

Run = Callable[[int], int]

folder, size = Path(sys.argv[1]), int(sys.argv[3])
context = Context("cpu", False, sys.argv[2], [size], int(sys.argv[4]))
torch.distributed.init_process_group("gloo")
rank, ranks, memory = torch.distributed.get_rank(), torch.distributed.get_world_size(), ep.Reservation("cpu")
whole = cast(ep.GraphTable, ep.load(folder / "graph", memory, progress=False))
graph = distributed.load(folder / "graph", memory=memory)
seeds = [(each + rank) % whole.num_nodes for each in context.seeds(size)]
# It outlives the group. PyTorch 2.3 holds the GIL while it joins gloo's threads, which need that to free a tensor.
totals = torch.zeros(2, dtype=torch.float64)


def compare(name: str, partitioned: Run, local: Run, peer: Run | None = None, unit: str = "edge") -> dict[str, object]:
    others = [run if rank == 0 else lambda step: 0 for run in (local, peer) if run is not None]
    before = graph.traffic
    (us, count), (local_us, _), *peers = context.measure(partitioned, *others)
    calls, after = WARM_UPS + context.repeats, graph.traffic
    totals[0], totals[1] = (after.bytes_sent - before.bytes_sent) / calls, count
    torch.distributed.all_reduce(totals)
    peer_us = peers[0][0] if peers else None
    return {
        **{"graph": context.graph_name, "ranks": ranks, "call": name, "seeds": size, "us": us, f"{unit}s": count},
        **{
            "times the whole table": ratio(us, local_us),
            "all ranks beside one pyg-lib": ratio(peer_us and ranks * peer_us, us),
        },
        **{f"bytes sent for each {unit}": round(float(totals[0] / totals[1]), 2)},
        "collectives": round((after.collectives - before.collectives) / calls),
    }


def sampling(sampler: Any) -> Run:
    return lambda step: sum(sampler.sample(seeds[step], random_seed=(step, rank)).edges_per_hop)


def walking(walker: Any) -> Run:
    return lambda step: (
        int(walker.walk(seeds[step].repeat(8), random_seed=(step, rank)).lengths.numpy().sum()) - 8 * size
    )


def pyg_lib_sampling() -> Run | None:
    if not context.has_peer("pyg_lib") or rank:
        return (lambda step: 0) if context.has_peer("pyg_lib") else None
    import pyg_lib

    csr = {name: torch.from_numpy(array.astype(np.int64)) for name, array in np.load(folder / "csr.npz").items()}
    options = {"num_neighbors": FANOUTS, "return_edge_id": False, **csr}
    return lambda step: len(pyg_lib.sampler.neighbor_sample(seed=torch.from_numpy(seeds[step]), **options)[0])


def gathering(table: Any, nodes: list[Any]) -> Run:
    return lambda step: len(table.gather(nodes[step]))


def rows() -> Rows:
    ours, theirs = (
        distributed.NeighborSampler(graph, FANOUTS, batch_size=size),
        ep.NeighborSampler(whole, FANOUTS, batch_size=size),
    )
    yield compare("sample", sampling(ours), sampling(theirs), pyg_lib_sampling())
    yield compare(
        "walk", walking(distributed.RandomWalker(graph, 40)), walking(ep.RandomWalker(whole, 40)), unit="step"
    )
    nodes = [theirs.sample(each, random_seed=0).nodes.numpy().copy() for each in seeds]
    features = ep.load(folder / "features", graph=whole, progress=False)
    for cache in [0, features.nbytes // 10][:ranks]:
        part = distributed.load(folder / "features", graph=graph, cache=cache)
        name = "gather, with a cache of a tenth of the table" if cache else "gather"
        yield compare(name, gathering(part, nodes), gathering(features, nodes), unit="row")


found = list(rows())
if rank == 0:
    (folder / "rows.json").write_text(json.dumps(found))
torch.distributed.destroy_process_group()
