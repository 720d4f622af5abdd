"""What PyG accepts, and what the loaders add to it: other stores, times in a table, and hidden links."""

import gc
import pickle

import numpy as np
import pytest

import edgepack as ep
from support.pyg import (
    BOUGHT,
    BUYS,
    FOLLOWS,
    TAGS,
    Data,
    check_attributes,
    fields,
    geometric,
    plain_data,
    pyg,
    stores,
    torch,
    typed_data,
)

NegativeSampling = geometric.sampler.NegativeSampling


def epoch(loader):
    torch.manual_seed(0)
    return list(loader)


def foreign_stores(data, layout):
    """PyG's own reference stores. In a compressed layout, the edges are sorted, and so must those of `data` be."""
    from torch_geometric.testing import MyFeatureStore, MyGraphStore

    features, graph, (nodes, edges) = MyFeatureStore(), MyGraphStore(), stores(data)
    for kind, store in nodes.items():
        for name in "x", "time":
            features.put_tensor(store[name], group_name=kind, attr_name=name, index=None)
    for kind, store in edges.items():
        pair, size, axis = list(store.edge_index), store.size(), {"csr": 0, "csc": 1}.get(layout)
        if axis is not None:
            store.edge_index = store.edge_index[:, pair[axis].argsort(stable=True)]
            pair = list(store.edge_index)
            pair[axis] = torch.searchsorted(pair[axis].contiguous(), torch.arange(size[axis] + 1))
        graph.put_edge_index(tuple(pair), edge_type=kind, layout=layout, size=size)
    return features, graph


@pytest.mark.parametrize("layout", ["coo", "csr", "csc"])
@pytest.mark.parametrize("typed", [False, True])
def test_any_graph_store_gives_the_batches_of_its_data(memory, layout, typed):
    data = typed_data() if typed else plain_data()
    pair, options = foreign_stores(data, layout), {"batch_size": 8, "memory": memory}
    for make in (
        lambda each: pyg.NeighborLoader(each, [2, 2], "user" if typed else None, time_attr="time", **options),
        lambda each: pyg.LinkNeighborLoader(each, [2], BUYS if typed else None, neg_sampling="binary", **options),
    ):
        for found, expected in zip(epoch(make(pair)), epoch(make(data)), strict=True):
            found = {key: value for key, value in fields(found).items() if key[1] != "num_nodes"}
            assert found.items() <= fields(expected).items()
            assert {"x", "n_id", "e_id", "edge_index"} <= {name for _, name in found}


def test_a_foreign_stores_edge_attributes_go_by_edge():
    features, graph = foreign_stores(data := plain_data(), "coo")
    features.put_tensor(torch.arange(data.num_edges) * 10, group_name=None, attr_name="edge_time", index=None)
    loader = pyg.NeighborLoader((features, graph), [2], batch_size=8, is_sorted=None, disjoint=True, device="cpu")
    batch, sampler = next(iter(loader)), loader.node_sampler
    assert batch.edge_time.tolist() == (batch.e_id * 10).tolist() != []
    assert (sampler.disjoint, sampler.is_temporal, sampler.subgraph_type.value) == (True, False, "directional")


def test_links_named_by_two_types_without_edges_are_to_links():
    [batch] = pyg.LinkNeighborLoader(typed_data(), [1], (("user", "tag"), torch.tensor([[3], [2]])), device="cpu")
    assert batch["user", "to", "tag"].edge_label_index.tolist() == [[0], [0]]


@pytest.mark.parametrize(
    ("words", "arguments"),
    [
        ("collate_fn is ignored", {"collate_fn": list}),
        ("dataset is ignored", {"dataset": [1]}),
        ("custom_cls is ignored", {"custom_cls": Data}),
        ("temporal_strategy='last' is ignored", {"temporal_strategy": "last"}),
        ("src_weight .* is ignored", {"neg_sampling": NegativeSampling("triplet", src_weight=torch.ones(2))}),
        ("neg_sampling is ignored", {"neg_sampling_ratio": 1}),
    ],
)
def test_what_pyg_ignores_changes_nothing_and_warns(words, arguments):
    plain = {"data": plain_data(), "num_neighbors": [2], "batch_size": 70, "device": "cpu", "neg_sampling": "triplet"}
    with pytest.warns(ep.EdgepackWarning, match=words):
        loader = pyg.LinkNeighborLoader(**plain | arguments)
    plain["neg_sampling"] = "binary" if "neg_sampling_ratio" in arguments else "triplet"
    assert fields(*epoch(loader)) == fields(*epoch(pyg.LinkNeighborLoader(**plain)))


def test_a_given_sampler_overrides_the_other_arguments_with_a_warning():
    sampler = pyg.NeighborSampler(plain_data(), [1], device="cpu")
    for words, arguments in ("num_neighbors is", {"num_neighbors": [2]}), ("replace is True", {"replace": True}):
        with pytest.warns(ep.EdgepackWarning, match=words):
            loader = pyg.NeighborLoader(plain_data(), **{"num_neighbors": [1]} | arguments, neighbor_sampler=sampler)
        assert loader.node_sampler is sampler


def test_zero_and_one_are_flags():
    numbers, flags = (
        pyg.NeighborLoader(plain_data(), [2], batch_size=24, replace=yes, disjoint=yes, is_sorted=no, directed=yes)
        for yes, no in ((1, 0), (True, False))
    )
    assert fields(*epoch(numbers)) == fields(*epoch(flags))


def test_last_draws_among_edges_without_a_time(memory):
    data = typed_data()
    del data["tag"].time
    options = {"time_attr": "time", "temporal_strategy": "last", "batch_size": 200, "memory": memory}
    item = int(data[TAGS].edge_index[1].mode().values)
    [batch] = pyg.NeighborLoader(data, [1], ("item", [item] * 200), input_time=torch.full([200], -1), **options)
    assert set(batch[TAGS].e_id.tolist()) == set((data[TAGS].edge_index[1] == item).nonzero().ravel().tolist())
    assert (batch[TAGS].num_edges, batch[BUYS].num_edges) == (200, 0)


def test_backward_follows_outgoing_edges(memory):
    for data, seeds in (plain_data(), torch.tensor([3])), (typed_data(), ("user", torch.tensor([3]))):
        sampler = pyg.NeighborSampler(data, [-1], sample_direction="backward", memory=memory)
        [batch] = geometric.loader.NodeLoader(data, sampler, seeds)
        check_attributes(data, batch)
        for kind, store in stores(data)[1].items():
            outgoing = (store.edge_index[0] == 3).nonzero().ravel().tolist() if kind in (None, BUYS, FOLLOWS) else []
            assert sorted(stores(batch)[1][kind].e_id.tolist()) == outgoing


def test_a_pickled_loader_outlives_the_original(memory):
    graph = ep.GraphTable.from_edges([7, 2**40], [5, 5], direction="in", memory=memory)
    pair = pyg.FeatureStore(graph, {"y": [0, 1, 2]}), pyg.GraphStore(graph)
    loaders = [
        pyg.NeighborLoader(pair, [2], [5]),
        pyg.LinkNeighborLoader(plain_data(), [1], memory=memory, batch_size=70),
    ]
    saved, expected = pickle.dumps(loaders), [fields(*epoch(loader)) for loader in loaders]
    del graph, pair, loaders
    gc.collect()
    memory.close()
    loaders = pickle.loads(saved)
    assert [fields(*epoch(loader)) for loader in loaders] == expected
    assert loaders[0].data[1].graph is loaders[0].node_sampler.graph


def timed_store(memory):
    """Users have times, apart from the last. Tags have none, and `follows` has its own."""
    edges = {BUYS: ([10, 20, 30], [5, 5, 5]), TAGS: ([1], [5]), FOLLOWS: ([10, 30], [20, 20])}
    times = {"node_times": {"user": ([10, 20], [100, 200])}, "times": {FOLLOWS: [150, 250]}}
    graph = ep.TypedGraph.from_edges(edges, direction="in", weights={BUYS: [1, 2, 0.5]}, memory=memory, **times)
    return pyg.FeatureStore(graph), pyg.GraphStore(graph)


def test_a_stores_times_of_nodes_and_of_edges_restrict_and_come_with_the_batch(memory):
    pair, options = timed_store(memory), {"time_attr": "time", "edge_values": True}
    [batch] = pyg.NeighborLoader(pair, [-1], ("item", [5]), input_time=torch.tensor([150]), **options)
    assert (batch["user"].n_id.tolist(), batch["tag"].n_id.tolist()) == ([30, 10], [1])
    assert (batch[BUYS].edge_time.tolist(), batch[BUYS].edge_weight.tolist()) == ([-(2**63), 100], [0.5, 1])
    assert (batch[BUYS].edge_weight.dtype, "edge_time" in batch[TAGS]) == (torch.float32, False)
    [batch] = pickle.loads(pickle.dumps(pyg.NeighborLoader(pair, [-1], ("user", [20]), **options)))
    assert batch[FOLLOWS].edge_time.tolist() == [150]
    with pytest.raises(ep.InputError, match="the seed 30 has no time of its own, so time_attr needs input_time"):
        list(pyg.NeighborLoader(pair, [-1], ("user", [30]), **options))


@pytest.mark.parametrize("own", [{}, {"exclude_seed_edges": "own_time"}], ids=str)
def test_a_stores_negatives_exist_at_their_links_time(memory, own):
    options = {"time_attr": "time", "neg_sampling": NegativeSampling("triplet", 40), **own}
    links = FOLLOWS, torch.tensor([[10], [20]])
    [batch] = epoch(pyg.LinkNeighborLoader(timed_store(memory), [0], links, None, torch.tensor([150]), **options))
    assert set(batch["user"].n_id[batch["user"].dst_neg_index].ravel().tolist()) == {10, 30}


def pairs_of(batch, kind, field="edge_index"):
    nodes, edges = stores(batch)
    ends = zip(kind[::2] if kind else (None, None), edges[kind][field], strict=True)
    return list(zip(*(nodes[end].n_id[positions].tolist() for end, positions in ends), strict=True))


@pytest.mark.parametrize("typed", [False, True])
@pytest.mark.parametrize("disjoint", [False, True])
def test_hidden_links_and_true_negatives_in_pygs_layout(memory, typed, disjoint):
    data, kind = (typed_data(), BUYS) if typed else (plain_data(), None)
    edges = list(map(tuple, stores(data)[1][kind].edge_index.t().tolist()))
    options = {"neg_sampling": NegativeSampling("binary", 1.5), "batch_size": 9, "disjoint": disjoint}
    plain = pyg.LinkNeighborLoader(data, [-1], kind, torch.arange(len(edges)) + 1.0, memory=memory, **options)
    options |= {"exclude_seed_edges": True, "true_negatives": 1, "neighbor_sampler": plain.link_sampler}
    hiding = pyg.LinkNeighborLoader(data, [-1], kind, plain.input_data.label, **options)
    for batch, theirs in zip(epoch(hiding), epoch(plain), strict=True):
        check_attributes(data, batch)
        own, count = stores(batch)[1][kind], len(stores(batch)[1][kind].input_id)
        labelled = pairs_of(batch, kind, "edge_label_index")
        links, negatives = labelled[:count], labelled[count:]
        assert (links, set(fields(batch))) == ([edges[i] for i in own.input_id], set(fields(theirs)))
        assert own.edge_label.tolist() == stores(theirs)[1][kind].edge_label.tolist()
        assert len(labelled) == len(own.edge_label)
        assert not set(negatives) & set(edges)
        assert set(links) <= set(pairs_of(theirs, kind))
        assert not set(links) & {*pairs_of(batch, kind), *(pair[::-1] for pair in pairs_of(batch, kind and BOUGHT))}
        if disjoint:
            trees = stores(batch)[0][kind and "item"].batch[own.edge_label_index[1]]
            assert trees.tolist() == [i % count for i in range(len(labelled))]


def test_own_time_leaves_a_links_history_and_triplets_keep_their_shape(memory):
    data = Data(edge_index=torch.tensor([[0, 0, 0], [1, 1, 2]]), edge_time=torch.tensor([1, 2, 2]), num_nodes=4)
    options = {"time_attr": "edge_time", "neg_sampling": "triplet", "true_negatives": True, "memory": memory}
    times, links = np.array([2]), torch.tensor([[0], [1]])
    [batch] = pyg.LinkNeighborLoader(data, [-1], links, None, times, exclude_seed_edges="own_time", **options)
    assert (batch.e_id.tolist(), batch.n_id[batch.dst_neg_index].tolist(), batch.seed_time.tolist()) == ([0], [3], [2])
    assert (batch.src_index.tolist(), batch.dst_pos_index.tolist(), set(batch.batch.tolist())) == ([0], [1], {0})
    data.num_nodes = 3
    with pytest.raises(ep.InputError, match="found no negative for the link from 0"):
        list(pyg.LinkNeighborLoader(data, [-1], links, None, times, **options | {"memory": ep.Reservation("cpu")}))
