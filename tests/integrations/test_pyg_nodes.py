"""NeighborLoader against a plain search of the graph, and against models that see all of it."""

import copy
import inspect
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

import edgepack as ep
from support.pyg import (
    BOUGHT,
    BUYS,
    FOLLOWS,
    TAGS,
    Data,
    HeteroData,
    check_attributes,
    ends,
    expand,
    fields,
    geometric,
    plain_data,
    pyg,
    stores,
    torch,
    typed_data,
)


def star(**attributes):
    """Nodes 1 to 4 lead to node 0."""
    return Data(edge_index=torch.tensor([[1, 2, 3, 4], [0, 0, 0, 0]]), num_nodes=5, **attributes)


def one(data, fanouts, seeds, **options):
    count = len(seeds[1] if isinstance(seeds, tuple) else seeds)
    (batch,) = pyg.NeighborLoader(data, fanouts, seeds, batch_size=count, **options)
    return batch


@pytest.mark.parametrize("name", ["NeighborLoader", "LinkNeighborLoader", "NeighborSampler"])
def test_the_arguments_are_pygs(name):
    home = geometric.loader if name.endswith("Loader") else geometric.sampler
    ours, theirs = (inspect.signature(getattr(module, name)).parameters for module in (pyg, home))
    kept = [(key, each.default) for key, each in ours.items() if each.kind is not each.KEYWORD_ONLY]
    assert kept == [(key, each.default) for key, each in theirs.items()]


def test_a_model_computes_what_it_does_on_the_whole_graph(memory):
    torch.manual_seed(0)
    data, model = plain_data(), geometric.nn.GAT(3, 4, num_layers=2, edge_dim=2, add_self_loops=False)
    whole = model(data.x, data.edge_index, edge_attr=data.edge_attr)
    assert not torch.allclose(whole, model(data.x, data.edge_index.flip(0), edge_attr=data.edge_attr), atol=1e-2)
    for batch in pyg.NeighborLoader(data, [-1, -1], batch_size=5, shuffle=True, memory=memory):
        counts = {
            "num_sampled_nodes_per_hop": batch.num_sampled_nodes,
            "num_sampled_edges_per_hop": batch.num_sampled_edges,
        }
        for trimming in {}, counts:
            out = model(batch.x, batch.edge_index, edge_attr=batch.edge_attr, **trimming)
            torch.testing.assert_close(out[: batch.batch_size], whole[batch.input_id])


@pytest.mark.parametrize("seed_type", ["user", "item"])
def test_a_typed_model_computes_what_it_does_on_the_whole_graph(seed_type, memory):
    torch.manual_seed(0)
    data, nn = typed_data(), geometric.nn
    layers = [{kind: nn.SAGEConv((3, 3), 3) for kind in data.edge_types} for _ in range(2)]

    def model(graph):
        x = graph.x_dict
        for layer in layers:
            messages = {kind: conv((x[kind[0]], x[kind[2]]), graph[kind].edge_index) for kind, conv in layer.items()}
            x = {kind: (own + sum(m for k, m in messages.items() if k[2] == kind)).tanh() for kind, own in x.items()}
        return x[seed_type]

    for batch in pyg.NeighborLoader(data, [-1, -1], seed_type, batch_size=4, memory=memory):
        torch.testing.assert_close(model(batch)[: batch[seed_type].batch_size], model(data)[batch[seed_type].input_id])


@pytest.mark.parametrize("typed", [False, True])
def test_every_field(typed, memory):
    data, kind = (typed_data(), "user") if typed else (plain_data(), None)
    batch = one(data, [-1, -1], (kind, torch.tensor([7, 2, 11])), memory=memory)
    layers, edges = expand(data, [(kind, 7), (kind, 2), (kind, 11)], 2)
    check_attributes(data, batch)
    nodes, relations = stores(batch)
    assert (nodes[kind].batch_size, nodes[kind].input_id.tolist()) == (3, [0, 1, 2])
    assert nodes[kind].n_id[:3].tolist() == [7, 2, 11]
    for name, store in nodes.items():
        found = [sorted(part.tolist()) for part in store.n_id.split(store.num_sampled_nodes)]
        assert found == [sorted(node for each, node in layer if each == name) for layer in layers]
    for name, store in relations.items():
        assert sorted(store.e_id.tolist()) == sorted(edge for each, edge in edges if each == name)
        first_hop = int((store.edge_index[1] < nodes[ends(name)[1]].num_sampled_nodes[0]).sum())
        assert store.num_sampled_edges == [first_hop, len(store.e_id) - first_hop]
    assert set(batch.keys()) - set(data.keys()) == {
        *("n_id", "e_id", "input_id", "batch_size", "num_sampled_nodes", "num_sampled_edges")
    }


@pytest.mark.parametrize("time_attr", [None, "time", "edge_time"])
@pytest.mark.parametrize("typed", [False, True])
def test_each_seed_has_a_tree_within_its_time(typed, time_attr, memory):
    data, kind = (typed_data(), "user") if typed else (plain_data(), None)
    if typed:  # What has no time is not restricted.
        del data["item"].time, data[FOLLOWS].edge_time
    (nodes, relations), seeds, times = stores(data), [7, 2, 7], [12, 30, 21]
    options = {"time_attr": time_attr, "input_time": torch.tensor(times)} if time_attr else {"disjoint": True}
    batch = one(data, [-1, -1], (kind, seeds), memory=memory, **options)
    check_attributes(data, batch)

    def time_of(name, edge):
        store, row = relations[name], edge
        if time_attr == "time":
            store, row = nodes[ends(name)[0]], relations[name].edge_index[0, edge]
        return store[time_attr][row] if time_attr and time_attr in store else 0

    sampled_nodes, sampled_edges = stores(batch)
    for tree, (seed, time) in enumerate(zip(seeds, times, strict=True)):
        _, edges = expand(data, [(kind, seed)], 2, lambda name, edge, time=time: time_of(name, edge) <= time)
        found = []
        for name, store in sampled_edges.items():
            src, dst = (sampled_nodes[end].batch[row] for end, row in zip(ends(name), store.edge_index, strict=True))
            assert torch.equal(src, dst)
            found += [(name, edge) for edge in store.e_id[src == tree].tolist()]
        assert Counter(found) == Counter(edges)
    assert not time_attr or sampled_nodes[kind].seed_time.tolist() == times


def test_a_seed_has_its_own_time_and_last_takes_the_latest(memory):
    data = star(time=torch.tensor([30, 10, 40, 30, 20]) + 2**60)
    assert one(data, [9], [0], time_attr="time", memory=memory).n_id.sort()[0].tolist() == [0, 1, 3, 4]
    batch = one(data, [2], [0], time_attr="time", temporal_strategy="last", memory=memory)
    assert batch.n_id.sort()[0].tolist() == [0, 3, 4]
    assert one(data, [9], [0], time_attr="time", input_time=[2**60 + 19], memory=memory).n_id.tolist() == [0, 1]


def test_times_and_weights_may_be_columns():
    data = star(year=torch.tensor([[3], [1], [4], [2], [3]]), weight=torch.tensor([[1], [1], [0], [2]]))
    batch = one(data, [9], [0], time_attr="year", weight_attr="weight", device="cpu")
    assert (batch.n_id.tolist(), batch.year.tolist(), batch.weight.tolist()) == ([0, 1, 4], [[3], [1], [3]], [[1], [2]])


def test_times_in_a_list_are_not_rounded():
    data = star(edge_time=[1e9 + 0.5, 1e9 + 1.5, 1e9 + 2.5, 1e9 + 3.5])
    batch = one(data, [9], [0], time_attr="edge_time", input_time=[1e9 + 2], device="cpu")
    assert batch.edge_time == [1e9 + 0.5, 1e9 + 1.5]


def test_draws_follow_weights_and_replace():
    torch.manual_seed(0)
    data, seeds = star(edge_weight=torch.tensor([0.0, 1, 0, 3], requires_grad=True)), [0] * 4000
    shares = one(data, [1], seeds, weight_attr="edge_weight", device="cpu").e_id.bincount() / 4000
    torch.testing.assert_close(shares, torch.tensor([0, 0.25, 0, 0.75]), atol=0.03, rtol=0)
    torch.testing.assert_close(
        one(data, [1], seeds, device="cpu").e_id.bincount() / 1000, torch.ones(4), atol=0.12, rtol=0
    )
    assert [one(data, [7], [0], replace=replace, device="cpu").num_edges for replace in (False, True)] == [4, 7]


def test_an_edge_type_without_weights_is_drawn_equally(memory):
    data = typed_data()
    del data[FOLLOWS].edge_weight
    data[BOUGHT].edge_weight.zero_()
    batch = one(data, [99], ("user", range(14)), weight_attr="edge_weight", memory=memory)
    assert (batch[FOLLOWS].num_edges, batch[BOUGHT].num_edges) == (22, 0)


@pytest.mark.parametrize("typed", [False, True])
def test_induced(typed, memory):
    data, kind = (typed_data(), "user") if typed else (plain_data(), None)
    batch = one(data, [2, 1], (kind, [7, 2, 11]), subgraph_type="induced", memory=memory)
    check_attributes(data, batch)
    nodes, relations = stores(batch)
    for name, store in stores(data)[1].items():
        src, dst = (torch.isin(row, nodes[end].n_id) for row, end in zip(store.edge_index, ends(name), strict=True))
        assert sorted(relations[name].e_id.tolist()) == (src & dst).nonzero().view(-1).tolist()
    assert "num_sampled_nodes" not in batch


def test_bidirectional_and_directed(memory):
    data = Data(edge_index=torch.tensor([[1, 2, 1], [0, 0, 2]]), edge_attr=torch.tensor([[5], [6], [7]]), num_nodes=4)
    batch = one(data, [-1], [0], subgraph_type=geometric.sampler.base.SubgraphType.bidirectional, memory=memory)
    edges = torch.cat([batch.n_id[batch.edge_index].t(), batch.edge_attr], 1).tolist()
    assert sorted(edges) == [[0, 1, 5], [0, 2, 6], [1, 0, 5], [2, 0, 6]]
    with pytest.warns(UserWarning, match="deprecated"):
        assert sorted(one(data, [-1], [0], directed=False, memory=memory).e_id.tolist()) == [0, 1, 2]

    data = typed_data()
    del data[TAGS]
    batch = one(data, [2], ("user", [3, 4]), subgraph_type="bidirectional", memory=memory)
    assert batch[BUYS].num_edges > 0
    assert torch.equal(batch[BUYS].edge_index, batch[BOUGHT].edge_index.flip(0))
    assert "edge_attr" not in batch[BUYS]


def test_the_forms_of_input_nodes():
    mask = np.array([False, True, False, False, True])
    forms = [(form, [1, 4]) for form in (mask, mask.tolist(), torch.from_numpy(mask), pa.array(mask))]
    forms += [(form, [0, 1]) for form in ([1, 4], (1, 4), np.array([1, 4], np.uint8), torch.tensor([1, 4]).int())]
    forms += [(mask[:, None], [1, 4]), (torch.from_numpy(mask).nonzero(), [0, 1])]
    for form, places in forms:
        (batch,) = pyg.NeighborLoader(star(), [1], form, batch_size=9, device="cpu")
        assert (batch.n_id.tolist(), batch.input_id.tolist()) == ([1, 4], places)
    assert one(star(), [1], [1, 4], input_id=torch.tensor([8, 9]), device="cpu").input_id.tolist() == [8, 9]
    assert list(pyg.NeighborLoader(star(), [1], torch.zeros(5, dtype=torch.bool), device="cpu")) == []


def test_the_forms_of_num_neighbors():
    data, lists = typed_data(), {BOUGHT: [0], BUYS: [0], FOLLOWS: [-1], TAGS: [0]}
    for form in (
        lists,
        {"__".join(kind): each for kind, each in lists.items()},
        geometric.sampler.NumNeighbors({FOLLOWS: [-1]}, default=[0]),
    ):
        loader = pyg.NeighborLoader(data, form, "user", batch_size=99, device="cpu")
        assert [len(store.e_id) for store in next(iter(loader)).edge_stores] == [0, 0, 22, 0]
    loader.node_sampler.num_neighbors = [-1]
    assert [len(store.e_id) for store in next(iter(loader)).edge_stores] == [26, 0, 22, 0]
    assert one(data, [], ("user", [3]), device="cpu").num_nodes == 1


def test_attributes_of_every_kind(memory):
    class Mine(Data):
        pass

    data = Mine(**star().to_dict(), name="star", scale=torch.tensor(2.0), other=torch.arange(7), config={"a": 1})
    data.words, data.labels = list("abcde"), np.array(list("vwxyz"))
    data.counts, data.pair_index = np.arange(5) * 10, torch.arange(10).view(2, 5)
    data.half, data.sparse = torch.arange(5).bfloat16(), torch.eye(5).to_sparse()
    data.n_id, data.edge_names = torch.arange(5) + 100, ["p", "q", "r", "s"]
    batch = one(data, [1], [3, 2], memory=memory)
    assert (type(batch), batch.name, batch.scale, len(batch.other), batch.config) == (Mine, "star", 2, 7, {"a": 1})
    assert (batch.words, batch.labels.tolist(), batch.counts.tolist()) == (["d", "c"], ["y", "x"], [30, 20])
    assert (batch.pair_index.tolist(), batch.half.tolist()) == ([[3, 2], [8, 7]], [3, 2])
    assert torch.equal(batch.sparse.to_dense(), torch.eye(5)[[3, 2]])
    assert (batch.n_id.tolist(), batch.num_nodes, batch.edge_names) == ([103, 102], 2, [])
    batch = one(data, [-1], [0], memory=memory)
    assert batch.edge_names == ["pqrs"[edge] for edge in batch.e_id]


def test_large_attributes_on_the_cpu_come_from_the_reservation():
    values, memory = torch.arange(5 * 300_001).view(5, -1) % 251, ep.Reservation("cpu")
    fast = {"cube": values.view(5, 1, -1), "half": values.bfloat16(), "odd": torch.cat([values, values]).byte()[3:8]}
    fast["complex"] = values * 1j
    slow = {"strided": values[:, ::2], "conjugate": fast["complex"].conj(), "trained": values.float().requires_grad_()}
    batch = one(star(**fast, **slow), [-1], [0, 3], memory=memory)
    for name, value in (fast | slow).items():
        assert (batch[name].dtype, batch[name].requires_grad) == (value.dtype, value.requires_grad)
        assert torch.equal(batch[name], value[batch.n_id])
    assert memory.report().owners["PyG attributes"] == pytest.approx(sum(batch[name].nbytes for name in fast), abs=2048)


def test_attributes_can_be_changed_and_trained(memory):
    data = star(x=torch.nn.Parameter(torch.ones(5, 2)), y=torch.arange(5))
    loader = pyg.NeighborLoader(copy.copy(data), [1], [3], memory=memory)
    del loader.data.y
    loader.data.z = torch.arange(5) * 2
    (batch,) = loader
    batch.x.sum().backward()
    assert ("y" in batch, batch.z.tolist(), data.x.grad[:, 0].tolist()) == (False, [6], [0, 0, 0, 1, 0])


@pytest.mark.filterwarnings("ignore:Sparse (CSR tensor support|invariant checks)")
@pytest.mark.parametrize("layout", [torch.sparse_csr, torch.sparse_coo])
def test_adj_t(layout, memory):
    data = plain_data()
    dense = torch.zeros(24, 24).index_put(tuple(data.edge_index.flip(0)), data.edge_weight, accumulate=True)
    data = Data(x=data.x, adj_t=dense.to_sparse(layout=layout), edge_attr=dense.nonzero())
    batch = one(data, [-1, -1], [20, 3], memory=memory)
    assert (batch.adj_t.layout, "edge_index" in batch) == (layout, False)
    torch.testing.assert_close((batch.adj_t @ (batch.adj_t @ batch.x))[:2], (dense @ dense @ data.x)[[20, 3]])
    assert torch.equal(batch.adj_t.values(), data.adj_t.values()[batch.e_id])
    assert torch.equal(batch.edge_attr, batch.n_id[batch.adj_t.to_dense().nonzero()])


def test_graphs_without_edges_and_other_edge_indices(memory):
    assert one(Data(x=torch.arange(3.0)), [2], [1], memory=memory).x.tolist() == [1]
    data = HeteroData()
    data["user"].num_nodes = 3
    assert one(data, [2], ("user", [1]), memory=memory)["user"].num_sampled_nodes == [1, 0]
    edge_index = star().edge_index
    for form in edge_index.int(), edge_index.t().contiguous().t(), geometric.EdgeIndex(edge_index):
        batch = one(Data(edge_index=form, num_nodes=5), [-1], [0], is_sorted=True, memory=memory)
        assert batch.edge_index.tolist() == edge_index.tolist()


def test_transforms(memory):
    def reverse(out):
        out.row, out.col = out.col, out.row
        return out

    options = {"transform_sampler_output": reverse, "transform": lambda batch: batch.edge_index.tolist()}
    for per_worker in False, True:
        assert one(star(), [-1], [0], filter_per_worker=per_worker, memory=memory, **options) == [[0] * 4, [1, 2, 3, 4]]
    batch = one(star(), [-1], [0], transform_sampler_output=lambda out: out.to_bidirectional(True), memory=memory)
    assert (batch.num_edges, batch._orig_edge_index.tolist()) == (8, star().edge_index.tolist())


def test_pyg_infers_layer_by_layer_through_the_loader():
    data, model = plain_data(), geometric.nn.GraphSAGE(3, 4, num_layers=2).eval()
    loader = pyg.NeighborLoader(data, [-1], batch_size=9, device="cpu")
    torch.testing.assert_close(model.inference(loader), model(data.x, data.edge_index))


def test_pytorchs_seed_decides_on_every_device(memory):
    loaders = [
        pyg.NeighborLoader(plain_data(), [2, 2], batch_size=9, shuffle=True, **where)
        for where in ({"device": "cpu"}, {"memory": memory})
    ]
    epochs = []
    for loader in loaders:
        torch.manual_seed(3)
        epochs.append([[fields(batch) for batch in loader] for _ in range(2)])
    assert epochs[0] == epochs[1]
    loader = pyg.NeighborLoader(plain_data(), [1, 1], batch_size=24, memory=memory)
    assert fields(next(iter(loader))) != fields(next(iter(loader)))


def test_the_keywords_of_a_data_loader():
    def seeds(**keywords):
        return [batch.input_id.tolist() for batch in pyg.NeighborLoader(star(), [1], device="cpu", **keywords)]

    assert seeds(batch_size=2, drop_last=True) == [[0, 1], [2, 3]]
    assert seeds(batch_sampler=[[4], [2, 0]]) == [[4], [2, 0]]
    assert seeds(sampler=torch.utils.data.DistributedSampler(range(5), 2, 1, shuffle=False), batch_size=3) == [
        [1, 3, 0]
    ]
    assert pyg.NeighborLoader(star(), [1], device="cpu")([3, 1]).n_id.tolist() == [3, 1]


def test_loaders_can_share_a_table(memory):
    data = plain_data()
    first = pyg.NeighborLoader(data, [2], disjoint=True, memory=memory)
    used = memory.used
    second = pyg.NeighborLoader(data, [2], [5], neighbor_sampler=first.node_sampler)
    assert memory.used == used
    assert set(next(iter(second)).batch.tolist()) == {0}
