"""What each input of a batch around links costs, and what writing into fixed memory saves."""

from collections.abc import Callable
from typing import Any

import numpy as np

import edgepack as ep
from bench.common import FANOUTS, WARM_UPS, Context, Rows, ratio

Run = Callable[[int], int]


def beside_plain_calls(context: Context) -> Rows:
    """No peer has these calls, so each is compared with the first of its group. `loaders` has links beside PyG."""
    for runs in _links(context), _slots(context):
        measured = context.measure(*runs.values())
        for call, (us, count) in zip(runs, measured, strict=True):
            share = ratio(us, measured[0][0])
            yield {"graph": context.graph_name, "call": call, "us": us, "count": count, "share of the first": share}


def _links(context: Context) -> dict[str, Run]:
    """The links are edges of the graph, and each has one negative destination."""
    (indptr, indices), size = context.csr, max(context.batch_sizes[0] // 3, 1)
    graph = ep.GraphTable.from_csr(indptr, indices, edge_ids=True, memory=ep.Reservation(context.device))
    rng, shape = np.random.default_rng(0), (WARM_UPS + context.repeats, size)
    ids, negatives = rng.integers(len(indices), size=shape), rng.integers(graph.num_nodes, size=(*shape, 1))
    src, dst = np.searchsorted(indptr, ids, side="right") - 1, indices[ids]
    sampler = ep.LinkSampler(graph, FANOUTS, negatives=ep.Negatives(1, "triplet"), batch_size=size)
    buffers = sampler.buffers()

    def sample(step: int, **options: Any) -> int:
        return sum(sampler.sample(src[step], dst[step], random_seed=step, **options).edges_per_hop)

    def sample_into(step: int) -> int:
        return int(sampler.sample_into(buffers, src[step], dst[step], random_seed=step).edges_per_hop.numpy().sum())

    return {
        "links: sample": sample,
        "links: own negatives": lambda step: sample(step, negatives=negatives[step]),
        "links: exclude_edge_ids": lambda step: sample(step, exclude_edge_ids=ids[step]),
        "links: sample_into": sample_into,
    }


def _slots(context: Context) -> dict[str, Run]:
    """Each node has four values in each of two slots."""
    graph, nodes = context.graph, context.graph.num_nodes
    slot = 4 * np.arange(nodes + 1), np.random.default_rng(0).integers(2**32, size=4 * nodes)
    table, sampler = ep.SlotTable(graph, {"first": slot, "second": slot}), ep.NeighborSampler(graph, FANOUTS)
    batch = sampler.sample(context.seeds(context.batch_sizes[0])[0], random_seed=0)
    out = table.gather(batch)
    return {
        "slots: gather": lambda step: int(table.gather(batch)[0].numpy()[-1]),
        "slots: out=": lambda step: int(table.gather(batch, out=out)[0].numpy()[-1]),
    }
