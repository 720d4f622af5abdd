"""Small graphs for PyG, and a form of a batch that does not depend on the order of its nodes and edges."""

import warnings
from collections import Counter

import pytest

torch = pytest.importorskip("torch")
with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # What PyG's import says of PyTorch's deprecations.
    geometric = pytest.importorskip("torch_geometric")

from torch_geometric.data import Data, HeteroData  # noqa: E402

from edgepack.integrations import pyg  # noqa: E402

__all__ = ["Data", "HeteroData", "geometric", "pyg", "torch"]

BUYS, BOUGHT = ("user", "buys", "item"), ("item", "rev_buys", "user")
FOLLOWS, TAGS = ("user", "follows", "user"), ("tag", "marks", "item")


def _edges(store, sources, destinations, count, rng):
    ends = [torch.randint(size, (count,), generator=rng) for size in (sources, destinations)]
    store.edge_index = torch.stack(ends)
    store.edge_attr = torch.randn(count, 2, generator=rng)
    store.edge_weight = torch.rand(count, generator=rng) + 0.1
    store.edge_time = torch.randperm(count, generator=rng)


def _nodes(store, count, rng):
    store.x = torch.randn(count, 3, generator=rng)
    store.y = torch.randint(4, (count,), generator=rng)
    store.time = torch.randperm(count, generator=rng) * 3


def plain_data():
    """Directed, with loops and repeated edges."""
    data, rng = Data(), torch.Generator().manual_seed(1)
    _nodes(data, 24, rng)
    _edges(data, 24, 24, 70, rng)
    return data


def typed_data():
    """Nothing leads to a tag, and a shop has no edge at all."""
    data, rng = HeteroData(), torch.Generator().manual_seed(2)
    sizes = {"item": 11, "user": 14, "tag": 4, "shop": 2}
    for kind, size in sizes.items():
        _nodes(data[kind], size, rng)
    for kind, count in {BOUGHT: 26, BUYS: 31, FOLLOWS: 22, TAGS: 9}.items():
        _edges(data[kind], sizes[kind[0]], sizes[kind[2]], count, rng)
    return data


def stores(data):
    """The node stores and the edge stores, by type."""
    if isinstance(data, HeteroData):
        return dict(data.node_items()), dict(data.edge_items())
    return {None: data}, {None: data}


def ends(edge_type):
    return (None, None) if edge_type is None else edge_type[::2]


def expand(data, seeds, hops, allowed=lambda kind, edge: True):
    """Every edge that ``hops`` hops against the arrows reach from (type, node) pairs: nodes by hop, and edges."""
    layers, edges = [list(seeds)], []
    for _ in range(hops):
        seen, new = {node for layer in layers for node in layer}, {}
        for kind, store in stores(data)[1].items():
            for edge, (src, dst) in enumerate(store.edge_index.t().tolist()):
                if (ends(kind)[1], dst) in layers[-1] and allowed(kind, edge):
                    edges.append((kind, edge))
                    new[ends(kind)[0], src] = None
        layers.append([node for node in new if node not in seen])
    return layers, edges


def check_attributes(data, batch):
    """Every attribute is that of the node or edge that its id names, and edges join the right nodes."""
    (nodes, edges), (sampled_nodes, sampled_edges) = stores(data), stores(batch)
    for kind, store in nodes.items():
        for name in "x", "y", "time":
            if name in store:
                assert torch.equal(sampled_nodes[kind][name], store[name][sampled_nodes[kind].n_id])
    for kind, store in edges.items():
        sampled = sampled_edges[kind]
        for end, node_type in enumerate(ends(kind)):
            found = sampled_nodes[node_type].n_id[sampled.edge_index[end]]
            assert torch.equal(found, store.edge_index[end, sampled.e_id])
        for name in "edge_attr", "edge_weight", "edge_time":
            if name in store:
                assert torch.equal(sampled[name], store[name][sampled.e_id])


def fields(batch):
    """All of a batch as plain values, in its own order."""
    plain = lambda value: (value.dtype, value.tolist()) if torch.is_tensor(value) else value  # noqa: E731
    return {(store._key, name): plain(value) for store in batch.stores for name, value in store.items()}


def unordered(batch):
    """``fields``, with the nodes that are not seeds, and the edges, as multisets of whole rows."""
    found, (nodes, edges) = fields(batch), stores(batch)

    def rows(kind, names):
        columns = {name: found.pop((kind, name)) for name in names if (kind, name) in found}
        found[kind, "types of " + names[0]] = {name: dtype for name, (dtype, _) in columns.items()}
        return list(map(str, zip(*(values for _, values in columns.values()), strict=True)))

    described = {kind: rows(kind, ["n_id", "batch", "x", "y", "time"]) for kind in nodes}
    for kind, store in nodes.items():
        seeds = store.num_sampled_nodes[0] if "num_sampled_nodes" in store else getattr(store, "batch_size", 0)
        found[kind, "nodes"] = described[kind][:seeds], Counter(described[kind][seeds:])
    for kind in edges:
        if (kind, "edge_index") in found:
            pairs = zip(found.pop((kind, "edge_index"))[1], ends(kind), strict=True)
            joined = [[described[end][i] for i in positions] for positions, end in pairs]
            attributes = rows(kind, ["e_id", "edge_attr", "edge_weight", "edge_time"])
            found[kind, "edges"] = Counter(zip(*joined, *[attributes] * bool(attributes), strict=True))
    return found
