"""An embedding and its optimiser follow their nodes through an update."""

import copy

import pytest

import edgepack as ep

torch = pytest.importorskip("torch")

from edgepack.integrations.torch import update_embedding  # noqa: E402

OPTIMIZERS = {
    "Adam": (False, lambda weights: torch.optim.Adam(weights, 0.1, amsgrad=True)),
    "SparseAdam": (True, lambda weights: torch.optim.SparseAdam(weights, 0.1)),
    "Adagrad": (False, lambda weights: torch.optim.Adagrad(weights, 0.1)),
    "sparse momentum": (True, lambda weights: torch.optim.SGD(weights, 0.1, momentum=0.9)),
}


@pytest.fixture
def old():
    return ep.GraphTable.from_edges(["b", "d"], ["d", "f"], memory=ep.Reservation("cpu"))


def step(embedding, optimizer, graph, names):
    optimizer.zero_grad()
    loss = embedding(torch.from_numpy(graph.names.encode(names))).pow(3).sum()
    loss.backward()
    optimizer.step()
    return loss


@pytest.mark.parametrize("kind", OPTIMIZERS)
def test_training_goes_on_as_if_nothing_had_moved(old, kind):
    torch.manual_seed(0)
    sparse, make = OPTIMIZERS[kind]
    control = copy.deepcopy(embedding := torch.nn.Embedding(3, 2, sparse=sparse))
    optimizer, controls = make(list(embedding.parameters())), make(list(control.parameters()))
    losses = [step(*each, old, ["b", "d", "f", "f"]) for each in ((embedding, optimizer), (control, controls))]

    new = old.updated(nodes=["a", "c", "e"], remove_nodes=["b"])
    update_embedding(embedding, new, list(old.names), optimizer=optimizer, init=torch.nn.init.ones_)
    assert embedding.weight[[0, 1, 3]].tolist() == [[1, 1]] * 3
    losses += [step(embedding, optimizer, new, ["d", "f", "a"]), step(control, controls, old, ["d", "f"])]
    assert torch.equal(embedding.weight[[2, 4]], control.weight[1:])
    assert (embedding.num_embeddings, len(optimizer.state), embedding.weight[0, 0] < 1) == (5, 1, True)


def test_new_rows_have_the_spread_of_the_old(old):
    torch.manual_seed(0)
    embedding = torch.nn.EmbeddingBag.from_pretrained(torch.randn(3, 500) / 100)
    update_embedding(embedding, old.updated(nodes=["z"]), old)
    assert 0.009 < embedding.weight[3].std() < 0.011
    assert not embedding.weight.requires_grad


def test_a_refusal_changes_nothing(old):
    stranger = torch.optim.SGD(torch.nn.Linear(1, 1).parameters(), 0.1)
    for embedding, options, message in (
        (torch.nn.Embedding(4, 2), {}, "4 rows, but old has 3 nodes"),
        (torch.nn.Embedding(3, 2, padding_idx=0), {}, "padding_idx"),
        (torch.nn.Embedding(3, 2), {"optimizer": stranger}, "does not train this embedding"),
        (torch.nn.Linear(2, 3), {}, "must be a torch.nn.Embedding"),
    ):
        weight = embedding.weight
        with pytest.raises(ep.InputError, match=message):
            update_embedding(embedding, old.updated(nodes=["a"]), old, **options)
        assert embedding.weight is weight


@pytest.mark.parametrize("ids", ["abcde", range(5)])
@pytest.mark.parametrize("leavers", [0, 1])
def test_a_second_update_from_the_same_nodes_is_refused(ids, leavers):
    old = ep.GraphTable.from_edges([ids[2]], [ids[3]], nodes=[ids[4]], memory=ep.Reservation("cpu"))
    new = old.updated(nodes=[ids[1]], remove_nodes=[ids[4]][:leavers])
    embedding = torch.nn.Embedding.from_pretrained(torch.tensor([[2.0], [3.0], [4.0]]))
    update_embedding(embedding, new, old, init=torch.nn.init.ones_)
    for again in new, old.updated(nodes=[ids[0]]):
        with pytest.raises(ep.InputError, match="already been updated"):
            update_embedding(embedding, again, old)

    # An update of the edges alone moves nothing, and the next one may move the rows just as the first did.
    update_embedding(embedding, same := new.updated(add=([ids[1]], [ids[2]])), new)
    later = same.updated(nodes=[ids[0]], remove_nodes=[ids[3]][:leavers])
    update_embedding(embedding, later, same, init=torch.nn.init.zeros_)
    assert embedding.weight.flatten().tolist() == ([0, 1, 2] if leavers else [0, 1, 2, 3, 4])


def test_a_heterodata_comes_in_by_one_line():
    data = pytest.importorskip("torch_geometric.data").HeteroData()
    data["user"].num_nodes, data["item"].x = 3, torch.zeros(5, 1)
    data["user", "buys", "item"].edge_index = torch.tensor([[0, 2], [4, 4]])
    graph = ep.TypedGraph.from_edges(data.edge_index_dict, num_nodes=data.num_nodes_dict, direction="in")
    assert (graph.num_nodes, graph.neighbors([4])[1].tolist()) == ({"user": 3, "item": 5}, [0, 2])


def test_new_rows_start_with_rprops_own_step(old):
    embedding = torch.nn.Embedding(3, 2)
    step(embedding, optimizer := torch.optim.Rprop(embedding.parameters(), 0.25), old, ["b"])
    update_embedding(embedding, old.updated(nodes=["a"]), old, optimizer=optimizer)
    assert optimizer.state[embedding.weight]["step_size"][0].tolist() == [0.25, 0.25]
