"""PyG's loaders beside ours, over graphs without features, so that only sampling and assembling a batch count."""

from collections.abc import Callable, Iterator
from importlib.util import find_spec
from typing import Any

import numpy as np

from bench.common import FANOUTS, WARM_UPS, Context, Rows, ratio

_TYPES = "user", "item"
_BEYOND_PYG = {"exclude_seed_edges": True, "true_negatives": True}  # PyG's loader runs without these.


def beside_pyg(context: Context) -> Rows:
    if context.device != "cpu" or not find_spec("torch_geometric"):
        return
    import torch
    from torch_geometric import loader as theirs

    from edgepack.integrations import pyg as ours

    torch.set_num_threads(1)
    torch.manual_seed(0)
    memories = context.reservations()
    for name, kind, data, options in _cases(context):
        # The loaders of the last case live until these have been made, so that they can share their tables.
        runs = [_run(getattr(ours, kind)(data, **options, memory=memory)) for memory in memories]
        known = {name: value for name, value in options.items() if name not in _BEYOND_PYG}
        peers = [_run(getattr(theirs, kind)(data, **known))] if context.has_peer("pyg_lib") else []
        (us, edges), *others = context.measure(*runs, *peers)
        peer_us, peer_edges = others.pop() if peers else (None, None)
        yield {
            **{"graph": context.graph_name, "loader": name, "us": us, "edges a batch": edges},
            **{"PyG us": peer_us, "PyG edges": peer_edges, "edgepack's speed-up": ratio(peer_us, us)},
            "gain from all threads": ratio(us, others[0][0] if others else None),
        }


def _cases(context: Context) -> Iterator[tuple[str, str, Any, dict[str, Any]]]:
    """Edges are sorted by source and then by target, as in most of PyG's data sets."""
    import torch
    from torch_geometric.data import Data, HeteroData

    (indptr, dst), size, steps = context.csr, context.batch_sizes[0], WARM_UPS + context.repeats
    nodes = len(indptr) - 1
    pairs = np.sort(np.repeat(np.arange(nodes), np.diff(indptr)) << 32 | dst)
    edge_index = torch.from_numpy(np.stack([pairs >> 32, pairs & 2**32 - 1]))
    del pairs
    data, seeds = Data(edge_index=edge_index, num_nodes=nodes), torch.from_numpy(np.concatenate(context.seeds(size)))
    yield "nodes", "NeighborLoader", data, {"num_neighbors": FANOUTS, "input_nodes": seeds, "batch_size": size}

    links = max(size // 4, 1)  # Each has two ends, and so has its negative.
    chosen = edge_index[:, torch.randint(data.num_edges, (steps * links,))]
    options = {"num_neighbors": FANOUTS, "edge_label_index": chosen, "neg_sampling": "binary", "batch_size": links}
    yield "links, with negatives", "LinkNeighborLoader", data, options
    yield "the same, hidden and with true ones", "LinkNeighborLoader", data, options | _BEYOND_PYG

    # Even nodes are of one type and odd ones of the other. A node is reached by two relations, which share its fanout.
    typed, relations = HeteroData(), (edge_index[0] % 2 * 2 + edge_index[1] % 2).to(torch.int8)
    for parity, node_type in enumerate(_TYPES):
        typed[node_type].num_nodes = (nodes + 1 - parity) // 2
    for number in range(4):
        typed[_TYPES[number // 2], "to", _TYPES[number % 2]].edge_index = edge_index[:, relations == number] // 2
    del data, edge_index, relations
    halves = [(fanout + 1) // 2 for fanout in FANOUTS]
    yield (
        "typed",
        "NeighborLoader",
        typed,
        {"num_neighbors": halves, "input_nodes": ("user", seeds // 2), "batch_size": size},
    )


def _run(loader: Any) -> Callable[[int], int]:
    batches = iter(loader)
    return lambda step: int(next(batches).num_edges)
