"""PyG's walk models and subgraph samplers beside ours. PyG's own need torch-cluster or torch-sparse."""

from collections.abc import Callable, Iterator
from importlib.util import find_spec
from typing import Any

import numpy as np

from bench.common import WARM_UPS, Context, Rows, ratio

Run = Callable[[int], int]
Make = Callable[..., Run]


def beside_pyg(context: Context) -> Rows:
    """The time of one batch, on one thread and without features. Its count is of windows of walks, or of edges."""
    if context.device != "cpu" or not find_spec("torch_geometric"):
        return
    import torch
    from torch_geometric import loader, nn

    from edgepack.integrations import pyg as ours

    torch.set_num_threads(1)
    torch.manual_seed(0)
    memory = context.reservations()[0]
    for name, needs, make in _cases(context):
        runs = [make(getattr(ours, name), memory=memory)]
        if context.has_peer(needs):
            runs.append(make(getattr(nn, name, None) or getattr(loader, name)))
        (us, count), *peers = context.measure(*runs)
        peer_us, peer_count = peers[0] if peers else (None, None)
        yield {
            **{"graph": context.graph_name, "class": name, "us": us, "count": count},
            **{"PyG us": peer_us, "PyG's count": peer_count, "edgepack's speed-up": ratio(peer_us, us)},
        }
        del runs


def _cases(context: Context) -> Iterator[tuple[str, str, Make]]:
    import torch
    from torch_geometric.data import Data

    (indptr, dst), size = context.csr, context.batch_sizes[0]
    nodes = len(indptr) - 1
    edge_index = torch.from_numpy(np.stack([np.repeat(np.arange(nodes), np.diff(indptr)), dst]))
    data, seeds = Data(edge_index=edge_index, num_nodes=nodes), list(map(torch.from_numpy, context.seeds(size)))
    walks = {"embedding_dim": 1, "walk_length": 20, "context_size": 10, "walks_per_node": 10}

    def node2vec(kind: Any, **options: Any) -> Run:
        model = kind(edge_index, p=2, q=0.5, num_nodes=nodes, **walks, **options)
        return lambda step: len(model.sample(seeds[step])[0])

    def metapath2vec(kind: Any, **options: Any) -> Run:
        path = [("node", "to", "node")]
        model = kind({path[0]: edge_index}, metapath=path, num_nodes_dict={"node": nodes}, **walks, **options)
        sample = model.loader().collate_fn
        return lambda step: len(sample(seeds[step])[0])

    def shadow(kind: Any, **options: Any) -> Run:
        batches = iter(kind(data, 2, 5, torch.cat(seeds), batch_size=size, **options))
        return lambda step: int(next(batches).num_edges)

    def saint(kind: Any, **options: Any) -> Run:
        batches = iter(kind(data, 8 * size, 3, WARM_UPS + context.repeats, **options))
        return lambda step: int(next(batches).num_edges)

    yield "Node2Vec", "torch_cluster", node2vec
    yield "MetaPath2Vec", "torch_geometric", metapath2vec
    yield "ShaDowKHopSampler", "torch_sparse", shadow
    yield "GraphSAINTRandomWalkSampler", "torch_sparse", saint
