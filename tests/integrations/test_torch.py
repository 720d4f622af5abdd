"""DLPack against a real framework, where one is installed."""

import pytest

import edgepack as ep

torch = pytest.importorskip("torch")


def test_tensors_go_in_and_come_out_uncopied(memory, device, request):
    if device != "cpu" and not (request.config.getoption("--driver") == "real" and torch.cuda.is_available()):
        pytest.skip("needs PyTorch on a real GPU")
    edges = torch.tensor([[1, 2], [1, 3], [3, 4]], dtype=torch.int32, device=device)
    graph = ep.GraphTable.from_edges(edges[:, 0], edges[:, 1], memory=memory)
    batch = ep.NeighborSampler(graph, [2, 2]).sample(edges[:1, 0])
    edge_index = torch.from_dlpack(batch.edge_index)
    assert edge_index.data_ptr() == torch.from_dlpack(batch.neighbor).data_ptr()
    assert torch.from_dlpack(graph.contains(edges[:, 1] + 1)).tolist() == [True, True, False]
    with pytest.raises(ep.InputError, match="float32"):
        graph.degree(edges[:, 0].float())
    del batch, graph
    memory.close()
    assert (str(edge_index.device), edge_index.tolist()) == (device, [[1, 2, 3], [0, 0, 2]])
