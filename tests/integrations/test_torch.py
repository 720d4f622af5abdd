"""PyTorch: DLPack, the loader and the allocator. test_loader.py covers what all loaders share."""

import gc

import numpy as np
import pytest

import edgepack as ep
from support import frameworks, gpu, shop
from support.oracle import skewed_edges

torch = pytest.importorskip("torch")

from edgepack.integrations.torch import Loader, once_per_machine, use_reservation  # noqa: E402


@pytest.fixture(params=["cpu", "cuda:0"])
def device(request):
    if request.param != "cpu":
        frameworks.need_real_gpu(request, "PyTorch", torch.cuda.is_available)
    return request.param


def test_tensors_go_in_and_come_out_uncopied(memory, device):
    edges = torch.tensor([[1, 2], [1, 3], [3, 4]], dtype=torch.int32, device=device)
    graph = ep.GraphTable.from_edges(edges[:, 0], edges[:, 1], memory=memory)
    batch = ep.NeighborSampler(graph, [2, 2]).sample(edges[:1, 0])
    edge_index = torch.from_dlpack(batch.edge_index)
    assert edge_index.data_ptr() == gpu.address_of(batch.neighbor)
    assert torch.from_dlpack(graph.contains(edges[:, 1] + 1)).tolist() == [True, True, False]
    with pytest.raises(ep.InputError, match="float32"):
        graph.degree(edges[:, 0].float())
    del batch, graph
    memory.close()
    assert (str(edge_index.device), edge_index.tolist()) == (device, [[1, 2, 3], [0, 0, 2]])


def propagate(x, edges):
    """One layer: each node doubles its own value, and adds those that its edges bring."""
    out = {kind: 2 * values for kind, values in x.items()}
    for number, ((source, _, target), (src, dst)) in enumerate(sorted(edges.items())):
        out[target] = out[target].index_add(0, dst, x[source][src] * (number + 1))
    return out


def test_with_every_neighbour_a_model_gives_its_full_graph_outputs(memory, device):
    edges = torch.tensor(np.array(skewed_edges(1, 60, 150)), device=device)
    x, mask = torch.arange(60, device=device) ** 2, torch.arange(60, device=device) % 3 > 0
    graph = ep.GraphTable.from_edges(*edges, direction="in", num_nodes=60, memory=memory)

    def model(x, edges):
        return propagate(propagate({"": x}, {("", "", ""): edges}), {("", "", ""): edges})[""]

    found, features = torch.zeros_like(x), {"x": ep.FeatureTable(graph, x)}
    for batch in Loader(ep.NeighborSampler(graph, [-1, -1]), mask, 7, features=features, shuffle=True):
        seeds = slice(batch.batch_size)
        found[batch.nodes[seeds]] = model(batch.features["x"], batch.edge_index)[seeds]
    assert found.tolist() == (model(x, edges) * mask).tolist()


def test_so_does_a_typed_model(memory, device):
    graph = ep.TypedGraph.from_edges(shop.EDGES, direction="in", nodes=shop.KEYS, memory=memory)
    x = {kind: torch.arange(60, device=device) + 100 * i for i, kind in enumerate(shop.KEYS)}
    edges = {
        name: [
            torch.tensor(np.searchsorted(np.sort(shop.KEYS[kind]), keys), device=device)
            for kind, keys in zip(name[::2], ends, strict=True)
        ]
        for name, ends in shop.EDGES.items()
    }
    features = {kind: ep.FeatureTable(graph, x[kind], node_type=kind) for kind in x}
    found = []
    for batch in Loader(ep.NeighborSampler(graph, [-1, -1]), {"item": None}, 16, features=features):
        assert batch.nodes["item"].dtype == torch.uint64
        found += propagate(propagate(batch.features, batch.edge_index), batch.edge_index)["item"][: batch.batch_size]
    assert torch.stack(found).tolist() == propagate(propagate(x, edges), edges)["item"].tolist()


def test_a_tensor_outlives_its_batch_loader_sampler_and_reservation(device):
    memory = ep.Reservation(device)
    graph = ep.GraphTable.from_edges([5, 2**40], [2**40, 5], memory=memory)
    walks = next(iter(Loader(ep.RandomWalker(graph, 2), None, 1))).nodes
    assert list(memory.report().owners) == ["RandomWalker 1 walks", "GraphTable 1"]
    del graph, memory
    gc.collect()
    ep.Reservation(device).allocate("1MiB")
    assert (str(walks.device), walks.tolist()) == (device, [[5, 2**40, 5]])


def test_a_loader_state_survives_torch_save(tmp_path):
    sampler = ep.NeighborSampler(ep.GraphTable.from_edges(range(5), range(5), memory=ep.Reservation("cpu")), [1])
    saved, restored = (Loader(sampler, None, np.int64(2)) for _ in range(2))
    next(iter(saved))
    torch.save(saved.state_dict(), tmp_path / "state.pt")
    restored.load_state_dict(torch.load(tmp_path / "state.pt"))
    assert [batch.nodes.tolist() for batch in restored] == [[2, 3], [4]]


def test_torchrun_without_a_process_group_is_refused(monkeypatch):
    graph = ep.GraphTable.from_edges([1], [2], memory=ep.Reservation("cpu"))
    assert once_per_machine(lambda: graph) is graph
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(ep.InputError, match="init_process_group"):
        Loader(ep.NeighborSampler(graph, [1]), None, 1)
    with pytest.raises(ep.InputError, match="init_process_group"):
        once_per_machine(lambda: graph)


@pytest.mark.skipif(torch.version.cuda is not None, reason="needs a CPU build of PyTorch")
def test_a_cpu_build_is_told_apart_from_a_missing_gpu():
    graph = ep.GraphTable.from_edges([1], [2], memory=ep.Reservation("cuda"))
    with pytest.raises(ep.DeviceError, match="Install a CUDA build"):
        Loader(ep.NeighborSampler(graph, [1]), None, 1)
    with pytest.raises(ep.DeviceError, match="Install a CUDA build"):
        use_reservation(graph.memory)


def test_tensors_come_from_the_reservation(request, python):
    frameworks.need_real_gpu(request, "PyTorch", torch.cuda.is_available)
    printed = python("""
        import pytest, torch
        from edgepack.integrations.torch import use_reservation
        use_reservation(memory := ep.Reservation("cuda:0", limit="256MiB"))
        x = torch.ones(2**22, device="cuda", requires_grad=True)
        (x * x).sum().backward()
        torch.cuda.empty_cache()
        print(memory.report().owners["PyTorch"] // 2**20, x.grad.max().item())
        with pytest.raises(RuntimeError, match="CUDA out of memory. PyTorch needs"):
            torch.empty(2**30, device="cuda")
        with torch.no_grad(), torch.cuda.graph(captured := torch.cuda.CUDAGraph()):
            y = x * 2 + 1
        torch.cuda.empty_cache()
        others = [torch.zeros_like(x) for _ in range(4)]
        captured.replay()
        print(y.min().item(), sum(others).max().item())
    """)
    assert printed.splitlines() == ["32 2.0", "3.0 0.0"]


def test_the_example_trains(capsys):
    assert frameworks.train("train_torch.py", capsys) == []
