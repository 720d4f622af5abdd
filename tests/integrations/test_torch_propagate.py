"""Gradients through propagate, layer-wise inference, and what a loader's batch can do."""

import pickle
import re
import runpy

import numpy as np
import pytest

import edgepack as ep
from support import frameworks, shop
from support.oracle import skewed_edges

torch = pytest.importorskip("torch")

from edgepack.integrations.torch import Loader, infer_layerwise, propagate  # noqa: E402

SRC, DST = skewed_edges(0, 12, 40)
WEIGHTS = np.arange(40) % 4 * (DST != 2)
X = torch.randn(13, 2, dtype=torch.float64, generator=torch.Generator().manual_seed(0))


def build(memory, direction):
    return ep.GraphTable.from_edges(SRC, DST, weights=WEIGHTS, num_nodes=13, direction=direction, memory=memory)


def dense(reduce="sum", normalize=None, weighted=False):
    matrix = np.zeros((13, 13))
    np.add.at(matrix, (DST, SRC), WEIGHTS if weighted else 1)
    rows, columns = (np.where(totals > 0, totals, 1) for totals in (matrix.sum(1, keepdims=True), matrix.sum(0)))
    return torch.from_numpy(matrix / (np.sqrt(rows * columns) if normalize else 1) / (rows if reduce == "mean" else 1))


@pytest.mark.parametrize("reduce", ["sum", "mean"])
@pytest.mark.parametrize("normalize", [None, "symmetric"])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_gradient_is_that_of_the_dense_product(memory, reduce, normalize, weighted):
    graph, reverse, how = build(memory, "in"), build(memory, "out"), (reduce, normalize, weighted)
    options = dict(zip(("reduce", "normalize", "weighted"), how, strict=True))
    ours, theirs = X.clone().requires_grad_(), X.clone().requires_grad_()
    found, expected = propagate(graph, ours, reverse=reverse, start=1, stop=9, **options), dense(*how)[1:9] @ theirs
    torch.testing.assert_close(found, expected)
    for result in found, expected:
        (result * X[:8]).sin().sum().backward()
    torch.testing.assert_close(ours.grad, theirs.grad)


def test_mirrors_and_reverse_relations_need_no_reverse_and_have_second_derivatives():
    memory = ep.Reservation("cpu")
    typed = ep.TypedGraph.from_edges({shop.BUYS: (SRC % 5, DST)}, num_nodes={"item": 13}, reverse=True, memory=memory)
    for function in (
        lambda x, graph=build(memory, "both"): propagate(graph, x, reduce="mean", weighted=True),  # noqa: B008
        lambda x: propagate(typed, x, edge_type="buys", normalize="symmetric"),
        lambda x: propagate(typed, x, edge_type="buys", reverse="rev_buys", reduce="mean"),
    ):
        assert torch.autograd.gradcheck(function, X.clone().requires_grad_())
        assert torch.autograd.gradgradcheck(function, X.clone().requires_grad_())


def test_half_floats_get_a_gradient_of_their_own_type():
    x = X.bfloat16().requires_grad_()
    (found := propagate(build(ep.Reservation("cpu"), "both"), x)).sum().backward()
    assert (found.dtype, x.grad.dtype, x.grad[12].tolist()) == (torch.float32, torch.bfloat16, [0, 0])


def test_swapped_ends_are_a_reverse_too_and_other_weights_get_a_warning():
    graph, x = build(ep.Reservation("cpu"), "in"), X.clone().requires_grad_()
    swapped = ep.GraphTable.from_edges(DST, SRC, weights=WEIGHTS + 1, num_nodes=13, direction="in", memory=graph.memory)
    propagate(graph, x, reverse=swapped).sum().backward()
    assert torch.equal(x.grad, dense().T @ torch.ones_like(X))
    with pytest.warns(ep.EdgepackWarning, match="the weights of reverse differ"):
        propagate(graph, x, reverse=swapped, weighted=True)


def test_a_gradient_that_cannot_be_had_is_refused():
    graph, x = build(ep.Reservation("cpu"), "in"), X.clone().requires_grad_()
    for options, words in [
        ({}, "Give reverse= a table of the same edges with direction='out'"),
        ({"reverse": graph}, "the very lists"),
        ({"reverse": build(graph.memory, "in")}, "not the transpose"),
        ({"reverse": ep.GraphTable.from_edges(DST, SRC, num_nodes=13, memory=graph.memory)}, "not the transpose"),
        ({"reverse": ep.GraphTable.from_edges(SRC, DST, num_nodes=13), "weighted": True}, "same weights in reverse"),
        ({"reverse": ep.GraphTable.from_edges([0], [12], num_nodes=13)}, "but it has 1 edges"),
        ({"reduce": "max"}, "reduce='max' has no gradient"),
    ]:
        with pytest.raises(ep.InputError, match=words):
            propagate(graph, x, **options)
    with torch.no_grad():
        assert not propagate(graph, x, reduce="max").requires_grad


@pytest.mark.parametrize("as_table", [False, True])
def test_layerwise_inference_equals_the_model_on_the_whole_graph(memory, as_table):
    torch.manual_seed(0)
    graph, linears, expected = build(memory, "in"), [torch.nn.Linear(4, 5).double(), torch.nn.Linear(10, 3).double()], X
    layers = [lambda own, mean, linear=linear: linear(torch.cat([own.mul_(2), mean], 1)).relu() for linear in linears]
    for layer in layers:
        expected = layer(expected.clone(), dense("mean") @ expected)
    found = infer_layerwise(graph, ep.FeatureTable(graph, X) if as_table else X, layers, batch_size=5, device="cpu")
    torch.testing.assert_close(found, expected)
    assert not found.requires_grad


def test_layerwise_inference_by_type(memory):
    graph = ep.TypedGraph.from_edges({shop.BUYS: ([0, 1, 1], [5, 5, 6])}, reverse=True, direction="in", memory=memory)
    x = {"user": torch.tensor([1.0, 2.0]), "item": torch.tensor([10.0, 20.0])}
    layers = [lambda own, sums, kind: own + sums[shop.BUYS if kind == "item" else shop.BOUGHT]] * 2
    found = infer_layerwise(graph, x, layers, reduce="sum", batch_size=1)
    assert {kind: rows.tolist() for kind, rows in found.items()} == {"user": [24, 67], "item": [56, 54]}
    for arguments, words in [
        ((x["user"], layers), "x must be a mapping by node type"),
        ((x | {"item": torch.ones(3)}, layers), r"shape \(3,\), but there are 2 nodes of type 'item'"),
        ((x, [lambda own, *_: own[:1]]), r"a row for each of its 2 nodes, not the shape \(1,\)"),
    ]:
        with pytest.raises(ep.InputError, match=words):
            infer_layerwise(graph, *arguments)


def test_a_batch_has_its_seeds_times_and_blocks_and_moves():
    dates = np.arange(40).astype("datetime64[D]")
    graph = ep.GraphTable.from_edges(SRC, DST, times=dates, num_nodes=13, memory=ep.Reservation("cpu"))
    sampler = ep.NeighborSampler(graph, [3, 2], temporal="last", revisit=True, edge_values=True)
    features = {"x": ep.FeatureTable(graph, X)}
    [batch] = Loader(sampler, [0, 1], 2, seed_times=dates[[30, 9]], features=features, shuffle=True)
    assert batch.seed_times.tolist() == [[30, 9][i] for i in batch.input_id]
    assert (batch.edge_times <= batch.seed_times[batch.seed_index[batch.center]]).all()
    outer, inner = pickle.loads(pickle.dumps(batch)).blocks()
    assert torch.equal(torch.cat([inner.edge_index, outer.edge_index], 1), batch.edge_index)
    moved = batch.to("meta")
    tensors = [moved.edge_index, moved.seed_times, moved.features["x"], moved.blocks()[0].edge_times]
    assert ({tensor.device.type for tensor in tensors}, moved.batch_size) == ({"meta"}, 2)
    assert batch.to("cpu").nodes is batch.nodes


def test_sgc_on_cora(data, capsys, monkeypatch):
    monkeypatch.setenv("EDGEPACK_DEVICES", "cpu")
    runpy.run_path(str(frameworks.EXAMPLES / "sgc_cora.py"))["main"]([str(data / "cora-planetoid"), "--seeds", "1"])
    assert float(re.findall(r"(\S+) \+-", capsys.readouterr().out)[0]) == pytest.approx(0.810, abs=0.01)
