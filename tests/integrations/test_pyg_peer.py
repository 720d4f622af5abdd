"""Field by field against PyG's own loaders, where nothing is drawn. They need pyg-lib, or torch-sparse."""

import pytest

from support.pyg import BUYS, FOLLOWS, geometric, plain_data, pyg, torch, typed_data, unordered

pytestmark = pytest.mark.skipif(not geometric.typing.WITH_PYG_LIB, reason="PyG's own loaders need pyg-lib")
needs_sparse = pytest.mark.skipif(not geometric.typing.WITH_TORCH_SPARSE, reason="PyG needs torch-sparse for this")

MODES = [
    {},
    {"disjoint": True},
    {"replace": True},
    {"weight_attr": "edge_weight"},
    {"time_attr": "time"},
    {"time_attr": "edge_time"},
    {"time_attr": "edge_time", "temporal_strategy": "last", "num_neighbors": [2, 1]},
    {"subgraph_type": "bidirectional"},
    pytest.param({"subgraph_type": "induced"}, marks=needs_sparse),
]


def graph(typed, mode):
    data = typed_data() if typed else plain_data()
    if mode.get("subgraph_type") == "bidirectional":
        if typed:
            del data["tag", "marks", "item"]  # It has no reverse.
        else:  # Of two edges that merge, PyG keeps either.
            data = geometric.data.Data(x=data.x, edge_index=data.edge_index)
    return data


def compare(name, data, mode, memory, *, first_only=False, **arguments):
    arguments = {"num_neighbors": [-1, -1], "batch_size": 4} | arguments | mode
    theirs, ours = (
        getattr(geometric.loader, name)(data, **arguments),
        getattr(pyg, name)(data, **arguments, memory=memory),
    )
    assert len(ours) == len(theirs) > 1
    results = []
    for loader in theirs, ours:
        torch.manual_seed(0)
        batches = [next(iter(loader))] if first_only else list(loader)
        for batch in batches if mode.get("subgraph_type") == "bidirectional" else ():
            assert ("e_id" in batch) == isinstance(data, geometric.data.Data)
            del batch.stores[0]["e_id"]
        results.append([unordered(batch) for batch in batches])
    assert results[0] == results[1]


@pytest.mark.parametrize("mode", MODES, ids=str)
@pytest.mark.parametrize("typed", [False, True])
def test_nodes(typed, mode, memory):
    data = graph(typed, mode)
    mask = torch.arange(14 if typed else 24) % 3 > 0
    times = torch.arange(int(mask.sum())) * 4 if mode.get("time_attr") == "edge_time" else None
    compare("NeighborLoader", data, mode, memory, input_nodes=("user", mask) if typed else mask, input_time=times)


def test_types_without_time_are_not_restricted(memory):
    data = typed_data()
    del data["item"].time
    compare("NeighborLoader", data, {"time_attr": "time"}, memory, input_nodes="user")


@pytest.mark.parametrize("mode", [*MODES[:2], *MODES[4:6], MODES[7]], ids=str)
@pytest.mark.parametrize("negatives", [None, ("binary", 1.5), ("triplet", 1), ("triplet", 2)], ids=str)
@pytest.mark.parametrize("edge_type", [None, BUYS, FOLLOWS], ids=str)
def test_links(edge_type, negatives, mode, memory):
    data = graph(edge_type is not None, mode)
    links = (data[edge_type] if edge_type else data).edge_index[:, :10]
    compare(
        "LinkNeighborLoader",
        data,
        mode,
        memory,
        first_only=negatives is not None,  # Afterwards the two samplers have left the generator in different states.
        edge_label_index=(edge_type, links) if edge_type else links,
        edge_label=None if negatives and negatives[0] == "triplet" else torch.arange(10),
        edge_label_time=torch.arange(10) * 3 + 9 if "time_attr" in mode else None,
        neg_sampling=negatives,
    )


@needs_sparse
def test_a_sparse_tensor():
    data = plain_data()
    data = geometric.data.Data(x=data.x, edge_index=data.edge_index, edge_weight=data.edge_weight)
    data = geometric.transforms.ToSparseTensor()(data)
    batches = [
        next(iter(loader(data, [-1, -1], batch_size=3, **where)))
        for loader, where in [(geometric.loader.NeighborLoader, {}), (pyg.NeighborLoader, {"device": "cpu"})]
    ]
    theirs, ours = (batch.adj_t.to_dense()[batch.n_id.argsort()][:, batch.n_id.argsort()] for batch in batches)
    assert torch.equal(theirs, ours)
    assert torch.equal(batches[1].adj_t.storage.value(), data.adj_t.storage.value()[batches[1].e_id])
