"""Node2Vec, MetaPath2Vec, ShaDow and GraphSAINT, against plain Python and exact probabilities."""

import copy
import pickle
from collections import Counter

import pytest

import edgepack as ep
from support.oracle import assert_follows
from support.pyg import BOUGHT, BUYS, Data, check_attributes, expand, geometric, plain_data, pyg, torch, typed_data


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def edges_among(data, nodes):
    return sorted(edge for edge, ends in enumerate(data.edge_index.t().tolist()) if set(ends) <= set(nodes))


def test_node2vec_follows_p_and_q(memory):
    """After 0 -> 1, the node 0 is a return, 2 is a neighbour of 0, and 3 is further away."""
    edge_index = torch.tensor([[0, 0, 1, 1, 1], [1, 2, 0, 2, 3]])
    model = pyg.Node2Vec(edge_index, 4, walk_length=3, context_size=3, walks_per_node=3000, p=4, q=0.5, memory=memory)
    counts = Counter(map(tuple, model.pos_sample(torch.tensor([0])).tolist()))
    assert_follows([counts.pop(walk) for walk in [(0, 1, 0), (0, 1, 2), (0, 1, 3), (0, 2, 2)]], [0.25, 1, 2, 3.25])
    assert not counts


def test_node2vec_trains_and_survives_a_copy(memory):
    ring = torch.stack([torch.arange(12), (torch.arange(12) + 1) % 12])
    model = pyg.Node2Vec(ring, 8, walk_length=4, context_size=2, walks_per_node=2, num_nodes=13, memory=memory)
    assert isinstance(model, geometric.nn.Node2Vec)
    assert (list(model.state_dict()), repr(model)) == (["embedding.weight"], "Node2Vec(13, 8)")
    for each in model, copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
        assert each.pos_sample(torch.tensor([11, 12])).tolist() == [[11, 0], [12, 12]] * 2 + [
            *[[0, 1], [12, 12]] * 2,
            *[[1, 2], [12, 12]] * 2,
        ]
    optimizer, losses = torch.optim.Adam(model.parameters(), lr=0.1), []
    workers = {} if memory.devices == ("cpu",) else {"num_workers": 2, "persistent_workers": True}
    for _ in range(15):
        [(positive, negative)] = model.loader(batch_size=13, **workers)
        optimizer.zero_grad()
        losses.append(model.loss(positive, negative))
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < losses[0] * 0.7


def test_tables_are_walked_by_index(memory):
    plain = ep.GraphTable.from_edges([2**40, 7], [7, 9], memory=memory)
    assert pyg.Node2Vec(plain, 4, 3, 3).pos_sample(torch.tensor([2])).tolist() == [[2, 0, 1]]
    typed = ep.TypedGraph.from_edges({BUYS: ([50, 60], [9, 8])}, reverse=True, memory=memory)
    assert next(iter(pyg.MetaPath2Vec(typed, 4, [BUYS, BOUGHT], 2, 3).loader(batch_size=2)))[0].tolist() == [
        [2, 1, 2],
        [3, 0, 3],
    ]


@pytest.mark.parametrize(("metapath", "length"), [([BUYS, BOUGHT], 5), ([BUYS], 1)])
def test_metapath2vec_equals_pygs_where_no_walk_has_a_choice(memory, metapath, length):
    edges = {BUYS: torch.tensor([[0, 1, 3], [1, 2, 0]]), BOUGHT: torch.tensor([[1, 0], [3, 1]])}
    arguments = edges, 4, metapath, length, 2, 2
    ours, theirs = pyg.MetaPath2Vec(*arguments, memory=memory), geometric.nn.MetaPath2Vec(*arguments)
    found, expected = (next(iter(model.loader(batch_size=4))) for model in (ours, theirs))
    assert (found[0].tolist(), found[1].shape) == (expected[0].tolist(), expected[1].shape)
    assert (repr(ours), ours("item").shape, ours.loss(*found).shape) == (repr(theirs), (3, 4), ())


@pytest.mark.parametrize(("depth", "fanout"), [(2, -1), (2, 2), (0, 1)])
def test_shadow_has_each_roots_induced_subgraph(memory, depth, fanout):
    data, roots = plain_data(), torch.arange(70) % 24
    data.name = "kept"
    [batch] = pyg.ShaDowKHopSampler(data, depth, fanout, roots, batch_size=70, memory=memory)
    assert (batch.n_id[batch.root_n_id].tolist(), batch.y.tolist()) == (roots.tolist(), data.y[roots].tolist())
    assert (batch.num_graphs, batch.name, batch.edge_index.t().tolist()) == (
        70,
        "kept",
        sorted(batch.edge_index.t().tolist()),
    )
    assert torch.equal(*batch.batch[batch.edge_index])
    del data.y
    check_attributes(data, batch)
    for tree, root in enumerate(roots.tolist()):
        nodes = batch.n_id[batch.ptr[tree] : batch.ptr[tree + 1]].tolist()
        reachable = sorted(node for layer in expand(data, [(None, root)], depth)[0] for _, node in layer)
        assert nodes == (reachable if fanout == -1 else sorted(set(nodes) & set(reachable))[:7])
        assert sorted(batch.e_id[batch.batch[batch.edge_index[0]] == tree].tolist()) == edges_among(data, nodes)


def test_graphsaint_has_induced_subgraphs_and_estimates_exact_probabilities(memory, tmp_path):
    """A walk of one step on the path 0 -> 1 -> 2 has the nodes {0, 1}, {1, 2} or {2}."""
    data = plain_data()
    loader = pyg.GraphSAINTRandomWalkSampler(data, batch_size=3, walk_length=2, num_steps=4, memory=memory)
    batches = list(loader)
    assert len(batches) == len(loader) == 4
    for batch in batches:
        check_attributes(data, batch)
        assert (batch.num_nodes <= 9, sorted(batch.e_id.tolist())) == (True, edges_among(data, batch.n_id.tolist()))

    path = Data(edge_index=torch.tensor([[1, 0], [2, 1]]), num_nodes=3)
    options = {"sample_coverage": 400, "save_dir": tmp_path, "log": False, "memory": ep.Reservation("cpu")}
    loader, again = (pyg.GraphSAINTRandomWalkSampler(path, 1, 1, **options) for _ in range(2))
    assert loader.node_norm.tolist() == again.node_norm.tolist() == pytest.approx([1, 0.5, 0.5], rel=0.2)
    assert loader.edge_norm.tolist() == pytest.approx([2, 1], rel=0.2)
    [batch] = again
    assert (batch.node_norm.tolist(), len(batch.edge_norm)) == (loader.node_norm[batch.n_id].tolist(), batch.num_edges)
    with pytest.raises(ep.InputError, match="holds the norms of another graph"):
        pyg.GraphSAINTRandomWalkSampler(data, 1, 1, **options)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: pyg.Node2Vec(plain_data().edge_index, 4, 2, 3), "context_size is 3, .* walk_length=2"),
        (lambda: pyg.Node2Vec(plain_data().edge_index, 4, 2, 2, p=0), "p must be"),
        (lambda: pyg.Node2Vec(plain_data().edge_index, 4, 2, 2, num_nodes=5), "has the node 23, but there are 5"),
        (lambda: pyg.Node2Vec(plain_data(), 4, 2, 2), "edge_index, unless a GraphTable, must be a Tensor"),
        (lambda: pyg.MetaPath2Vec(typed_data().edge_index_dict, 4, [BUYS], 2, 2), "to repeat for 2 steps"),
        (lambda: pyg.MetaPath2Vec({}, 4, [BUYS], 1, 2), "which edge_index_dict lacks"),
        (lambda: pyg.ShaDowKHopSampler(plain_data(), 1, 1, torch.tensor([24])), r"node_idx\[0\] is 24"),
        (lambda: pyg.ShaDowKHopSampler(typed_data(), 1, 1), "data must be a Data"),
    ],
)
def test_what_they_refuse(make, words):
    with pytest.raises(ep.EdgepackError, match=words):
        make()


def test_node2vec_follows_a_length_that_is_set_later():
    model = pyg.Node2Vec(torch.tensor([[0, 1, 2], [1, 2, 0]]), 4, walk_length=2, context_size=2)
    model.walk_length = 3
    assert model.pos_sample(torch.tensor([0])).tolist() == [[0, 1], [1, 2], [2, 0]]


def test_subgraphs_keep_a_batch_vector_and_a_list_of_labels():
    data = Data(edge_index=torch.tensor([[0, 1, 2, 3], [1, 0, 3, 2]]), num_nodes=4, y=list("abcd"))
    assert next(iter(pyg.ShaDowKHopSampler(data, 1, 2, torch.tensor([3, 0]), batch_size=2))).y == ["d", "a"]
    data.batch = torch.tensor([0, 0, 1, 1])
    loader = pyg.GraphSAINTRandomWalkSampler(data, batch_size=3, walk_length=1, num_steps=4)
    assert [(batch.batch == batch.n_id // 2).all() for batch in loader] == [True] * 4
    assert (loader.N, loader.E) == (4, 4)


def test_a_model_from_a_gpu_opens_on_a_machine_without_one(monkeypatch):
    edges = torch.tensor([[0, 1], [1, 0]])
    saved = pickle.dumps(pyg.Node2Vec(edges, 4, walk_length=2, context_size=2, memory=ep.Reservation("cuda:0")))
    monkeypatch.setattr("edgepack.integrations.pyg._pickling.gpu_is_usable", lambda device: False)
    model = pickle.loads(saved)
    assert (model._walker.graph.memory.devices, model.pos_sample(torch.tensor([0])).tolist()) == (("cpu",), [[0, 1]])
