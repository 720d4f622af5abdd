import warnings

import numpy as np
import pytest

import edgepack as ep
from support import frameworks, gpu, shop

with warnings.catch_warnings(action="ignore"):  # It advises on ccache.
    paddle = pytest.importorskip("paddle")

from edgepack.integrations.paddle import Loader


@pytest.fixture(params=["cpu", "cuda:0"])
def device(request):
    if request.param != "cpu":
        frameworks.need_real_gpu(request, "Paddle", paddle.is_compiled_with_cuda)
    return request.param


def test_tensors_go_in_and_come_out_uncopied_and_outlive_their_reservation(memory, device):
    place = device.replace("cuda", "gpu")
    edges = paddle.to_tensor([[1, 2], [1, 3], [3, 2**40]], place=place)
    graph = ep.GraphTable.from_edges(edges[:, 0], edges[:, 1], memory=memory)
    batch = ep.NeighborSampler(graph, [2, 2]).sample(edges[:1, 0])
    nodes, out = paddle.from_dlpack(batch.nodes), paddle.to_tensor([0.0] * 4, place=place)
    assert nodes.data_ptr() == gpu.address_of(batch.nodes)
    ep.FeatureTable(graph, paddle.to_tensor([1.0, 2.0, 3.0, 4.0], place=place)).gather(batch, out=out)
    del batch, graph
    memory.close()
    assert ((nodes + 1).tolist(), out.tolist()) == ([2, 3, 4, 2**40 + 1], [1, 2, 3, 4])


def test_the_loader_takes_a_mask_and_keeps_the_bits_of_unsigned_keys(memory):
    graph = ep.GraphTable.from_edges(np.uint64([2**64 - 1]), np.uint64([5]), memory=memory)
    lonely, linked = Loader(ep.NeighborSampler(graph, [1]), paddle.to_tensor([True, True]), 1)
    assert (lonely.edge_index.shape, linked.edge_index.tolist()) == ([2, 0], [[1], [0]])
    assert (linked.nodes.tolist(), graph.index(linked.nodes).tolist()) == ([-1, 5], [1, 0])


def test_the_loader_leaks_no_array_that_shares_an_address(memory):
    """The rows of edge_index do, and so do a type's empty fields."""
    sampler = ep.NeighborSampler(shop.build(memory), [2])
    before, [batch] = memory.used, Loader(sampler, {"user": [0, 1]}, 2)
    expected = sampler.sample({"user": [0, 1]}, random_seed=batch.random_seed)
    for name in "nodes", "neighbor", "center", "edge_index", "edge_ids":
        for kind, array in getattr(expected, name).items():
            assert getattr(batch, name)[kind].tolist() == array.numpy().astype(np.int64).tolist()
    assert batch.neighbor[shop.BUYS].data_ptr() == batch.edge_index[shop.BUYS].data_ptr()
    empty = [paddle.from_dlpack(array) for array in expected.center.values() if not len(array)]
    assert {tuple(each.shape) for each in empty} == {(0,)}
    del batch, expected, array
    assert memory.used == before


@pytest.mark.skipif(paddle.is_compiled_with_cuda(), reason="needs a CPU build of Paddle")
def test_a_cpu_build_is_refused_a_gpu_sampler():
    graph = ep.GraphTable.from_edges([1], [2], memory=ep.Reservation("cuda"))
    with pytest.raises(ep.DeviceError, match="paddlepaddle-gpu"):
        Loader(ep.NeighborSampler(graph, [1]), None, 1)


def test_the_example_trains(capsys):
    assert frameworks.train("train_paddle.py", capsys) == []
