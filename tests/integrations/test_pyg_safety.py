"""Bad input, worker processes, streams and lifetimes."""

import gc
import pickle
import threading

import pytest

import edgepack as ep
from support import gpu, torch_model
from support.pyg import BUYS, FOLLOWS, Data, HeteroData, fields, geometric, plain_data, pyg, torch, typed_data

NegativeSampling = geometric.sampler.NegativeSampling
TIMES = torch.zeros(24)


_torch_devices = pytest.importorskip("edgepack.integrations._torch_devices")


def changed(data, kind=None, **attributes):
    for name, value in attributes.items():
        (data[kind] if kind else data)[name] = value
    return data


@pytest.mark.parametrize(
    ("message", "arguments"),
    [
        ("data must be a Data", {"data": torch.zeros(2, 3)}),
        (
            "edge_index has the node 24, but there are 24",
            {"data": changed(plain_data(), edge_index=torch.tensor([[24], [0]]))},
        ),
        (r"shape \(2, edges\), not \(3, 2\)", {"data": changed(plain_data(), edge_index=torch.zeros(3, 2))}),
        ("data.adj is not supported", {"data": Data(adj=torch.eye(2), num_nodes=2)}),
        ("adj_t must be", {"data": Data(adj_t=torch.eye(2), num_nodes=2)}),
        ("replace=True repeats", {"data": Data(adj_t=torch.eye(2).to_sparse(), num_nodes=2), "replace": True}),
        (r"num_neighbors\[1\] must be at least -1", {"num_neighbors": [1, -2]}),
        ("num_neighbors must be a list", {"num_neighbors": {BUYS: [1]}}),
        (r"mask of shape \(23,\), but there are 24 nodes", {"input_nodes": torch.ones(23, dtype=torch.bool)}),
        (r"input_nodes\[1\] is -1, which is not a node", {"input_nodes": torch.tensor([0, -1])}),
        ("input_nodes must be integers", {"input_nodes": torch.ones(2)}),
        ("'user', but the graph has no types", {"input_nodes": "user"}),
        ("input_time needs time_attr", {"input_time": TIMES}),
        ("time_attr needs input_time", {"time_attr": "edge_time"}),
        (
            r"input_time has the shape \(24,\), but there are 1 seeds",
            {"time_attr": "time", "input_time": TIMES, "input_nodes": [0]},
        ),
        ("input_id has the shape", {"input_id": torch.arange(3)}),
        ("time_attr is 'when', which is an attribute of neither", {"time_attr": "when"}),
        (r"data.x has the shape \(24, 3\), but there are 24 nodes", {"time_attr": "x"}),
        ("data.when.0. is 'a'", {"data": changed(plain_data(), when=["a"] * 24), "time_attr": "when"}),
        ("weight_attr is 'w', but data has no such", {"weight_attr": "w"}),
        ("data.y has the shape .24,., but there are 70 edges", {"weight_attr": "y"}),
        ("not negative", {"data": changed(plain_data(), w=-torch.ones(70)), "weight_attr": "w"}),
        ("subgraph_type must be one of", {"subgraph_type": "all"}),
        ("'induced' cannot have disjoint", {"subgraph_type": "induced", "disjoint": True}),
        ("'induced' cannot have time_attr", {"subgraph_type": "induced", "time_attr": "time"}),
        ("directed=False means", {"subgraph_type": "bidirectional", "directed": False}),
        ("cannot have replace", {"temporal_strategy": "last", "time_attr": "time", "replace": True}),
        ("batch_size cannot be None", {"batch_size": None}),
        ("neighbor_sampler must be one of", {"neighbor_sampler": object()}),
        ("replace must be True or False, not 2", {"replace": 2}),
        ("edge_values is for a GraphStore", {"edge_values": True}),
        ("edge_values .* subgraph_type='induced'", {"edge_values": True, "subgraph_type": "induced"}),
        ("device must be", {"device": "mps"}),
    ],
)
def test_what_a_node_loader_refuses(message, arguments):
    with pytest.raises(ep.EdgepackError, match=message):
        pyg.NeighborLoader(**{"data": plain_data(), "num_neighbors": [1], "device": "cpu"} | arguments)


@pytest.mark.parametrize(
    ("message", "arguments"),
    [
        ("unknown node type 'users' in input_nodes; the graph has .*'user'", {"input_nodes": ("users", [0])}),
        ("input_nodes must name a type", {"input_nodes": None}),
        ("but there are 14 nodes", {"input_nodes": ("user", torch.ones(11, dtype=torch.bool))}),
        ("is 11, which is not a node of type 'item'", {"input_nodes": ("item", [11])}),
        ("num_neighbors lacks the edge type", {"num_neighbors": {BUYS: [1]}}),
        ("unknown edge type 'sells' in num_neighbors", {"num_neighbors": {"sells": [1]}}),
        (r"lengths \[1, 2\]", {"num_neighbors": geometric.sampler.NumNeighbors({BUYS: [1]}, [1, 1])}),
        ("of both nodes and edges", {"data": changed(typed_data(), BUYS, time=torch.zeros(31)), "time_attr": "time"}),
        ("time_attr needs input_time", {"data": changed(typed_data(), "user", time=None), "time_attr": "time"}),
        (
            r"set data\['user'\].num_nodes",
            {"data": changed(HeteroData(), FOLLOWS, edge_index=torch.tensor([[0], [1]]))},
        ),
    ],
)
def test_what_a_typed_loader_refuses(message, arguments):
    defaults = {"data": typed_data(), "num_neighbors": [1], "input_nodes": "user", "device": "cpu"}
    with pytest.raises(ep.EdgepackError, match=message):
        pyg.NeighborLoader(**defaults | arguments)


@pytest.mark.parametrize(
    ("message", "arguments"),
    [
        ("must name an edge type", {"edge_label_index": None}),
        ("unknown edge type", {"edge_label_index": ("user", "sells", "item")}),
        ("unknown node type 'cart'", {"edge_label_index": (("user", "has", "cart"), [[0], [0]])}),
        ("must have two rows", {"edge_label_index": (BUYS, torch.zeros(3, 2))}),
        ("1 sources but 2 destinations", {"edge_label_index": (BUYS, [[0], [0, 1]])}),
        (r"edge_label_index\[1\]\[0\] is 13", {"edge_label_index": (BUYS, [[13], [13]])}),
        ("edge_label has the shape .3,., but there are 31 links", {"edge_label": torch.zeros(3)}),
        ("edge_label_time has the shape", {"edge_label_time": TIMES, "time_attr": "time"}),
        ("must be given together", {"time_attr": "time"}),
        ("must be given together", {"edge_label_time": torch.zeros(31)}),
        ("neg_sampling is wrong", {"neg_sampling": "hard"}),
        ("triplets have no edge_label", {"neg_sampling": "triplet", "edge_label": torch.zeros(31)}),
        ("true_negatives needs neg_sampling", {"true_negatives": True}),
        ("'induced' .* cannot exclude_seed_edges", {"exclude_seed_edges": True, "subgraph_type": "induced"}),
        ("'own_time' needs time_attr", {"exclude_seed_edges": "own_time"}),
        ("reverse_edge_type .* needs exclude_seed_edges", {"reverse_edge_type": "rev_buys"}),
        (
            "exclude_seed_edges looks at .* there is no .'user', 'to', 'tag'.",
            {"exclude_seed_edges": True, "edge_label_index": (("user", "tag"), [[0], [0]])},
        ),
        ("dst_weight .* each of 11 nodes", {"neg_sampling": NegativeSampling("binary", dst_weight=torch.ones(14))}),
    ],
)
def test_what_a_link_loader_refuses(message, arguments):
    with pytest.raises(ep.EdgepackError, match=message):
        pyg.LinkNeighborLoader(typed_data(), [1], device="cpu", **{"edge_label_index": BUYS} | arguments)


def test_a_given_sampler_must_agree():
    sampler = pyg.NeighborSampler(plain_data(), [1], device="cpu")
    for message, arguments in [
        ("memory is not", {"memory": ep.Reservation("cpu")}),
        ("another graph", {"data": plain_data().subgraph(torch.arange(9))}),
    ]:
        with pytest.raises(ep.InputError, match=message):
            pyg.NeighborLoader(**{"data": plain_data(), "num_neighbors": [1], "neighbor_sampler": sampler} | arguments)


def test_an_unchanged_script_samples_on_the_gpu_and_gets_pygs_placement(gpus):
    loader = pyg.NeighborLoader(plain_data(), [2], batch_size=5)
    assert loader.node_sampler.device == gpus(1)[0]
    assert {value.device.type for _, value in next(iter(loader)) if torch.is_tensor(value)} == {"cpu"}


def test_a_result_reaches_a_gpu_that_has_no_peer_access(stand_in, monkeypatch):
    monkeypatch.setattr(_torch_devices, "torch", torch_model)
    keys = ep.GraphTable.from_edges([7], [9]).keys()
    with stand_in.faults("no_peer=0>1;no_peer=1>0"), torch_model.View(keys) as tensor:
        with pytest.raises(AssertionError, match="CUDA_ERROR_INVALID_VALUE"):
            tensor.to(torch_model.device("cuda:1"))
        moved = _torch_devices.to_device(tensor, "cuda:1")
        assert (moved.ordinal, moved.numpy().tolist()) == (1, [7, 9])


def test_a_gpu_that_only_pytorch_supports_leaves_sampling_to_the_cpu(stand_in, python):
    program = """
        import warnings
        from support.pyg import plain_data, pyg, torch
        torch.cuda.is_initialized, torch.cuda.current_device = lambda: True, lambda: 0
        with warnings.catch_warnings(record=True) as caught:
            print(pyg.NeighborLoader(plain_data(), [2]).node_sampler.device, *(each.message for each in caught))
    """
    assert python(program, STAND_IN_FAULTS="capability=0:61").startswith("cpu edgepack runs on the CPU, since cuda:0")


def test_batches_on_the_gpu():
    if not torch.cuda.is_available():
        with pytest.raises(ep.DeviceError, match="PyTorch cannot use a GPU"):
            pyg.NeighborLoader(plain_data(), [2], device="cuda")
        pytest.skip("needs PyTorch on a real GPU")
    for make in (
        lambda data, device: pyg.NeighborLoader(data, [2, 2], "user", batch_size=5, device=device),
        lambda data, device: pyg.LinkNeighborLoader(
            data, [2], BUYS, neg_sampling="binary", batch_size=9, device=device
        ),
    ):
        epochs = []
        for home, device in ("cpu", "cpu"), ("cpu", "cuda"), ("cuda", "cuda"):
            with torch.cuda.stream(torch.cuda.Stream()):
                torch.manual_seed(0)
                batches = list(make(typed_data().to(home), device))
                tensors = [value for store in batches[0].stores for value in store.values() if torch.is_tensor(value)]
                assert {tensor.device.type for tensor in tensors} == {device}
                epochs.append([fields(batch) for batch in batches])
        assert epochs[0] == epochs[1] == epochs[2]


def test_nothing_waits_for_another_stream_than_pytorchs(stand_in, monkeypatch):
    """PyTorch cannot use the stand-in, so its choice of stream is put in by hand."""
    graph = ep.GraphTable.from_edges([1, 2], [2, 3], direction="in")
    pair, other = (pyg.FeatureStore(graph, {"y": [4, 5, 6]}), pyg.GraphStore(graph)), graph.memory.allocate(16)
    with gpu.context():
        stream = gpu.Stream()
        for module in _torch_devices, pyg._sampler, pyg._stores:
            monkeypatch.setattr(module, "current_stream", lambda device: stream.handle)
        gpu.ok(gpu.cu.cuMemsetD8Async(gpu.address_of(other), 0, 16, 1))
        queued = stand_in.queued()
        (batch,) = pyg.LinkNeighborLoader(pair, [1], [[1], [2]], neg_sampling="binary", subgraph_type="induced")
        assert stand_in.queued() == queued == 1
        gpu.ok(gpu.cu.cuCtxSynchronize())
    assert batch.y.tolist() == (batch.n_id + 3).tolist()


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded", "ignore:This DataLoader will create")
@pytest.mark.filterwarnings("ignore:os.fork.. was called")  # By JAX, if its tests ran; the workers never touch it.
@pytest.mark.parametrize("per_worker", [False, True])
def test_forked_workers(per_worker):
    data = plain_data()
    graph = ep.GraphTable.from_edges(*data.edge_index, num_nodes=24, direction="in", memory=ep.Reservation("cpu"))
    for each in data, (pyg.FeatureStore(graph, {"x": data.x}), pyg.GraphStore(graph)):
        workers = {"num_workers": 2, "multiprocessing_context": "fork", "filter_per_worker": per_worker}
        loader, epochs = pyg.NeighborLoader(each, [1], [*range(24)] * 2, batch_size=24, device="cpu", **workers), []
        for _ in range(2):
            torch.manual_seed(0)
            epochs.append(list(loader))
        first, second = epochs[0]
        assert torch.equal(first.x, data.x[first.n_id])
        assert not torch.equal(first.edge_index, second.edge_index)
        assert list(map(fields, epochs[0])) == list(map(fields, epochs[1]))


def test_a_spawned_worker_attaches_the_tables():
    graph = ep.TypedGraph.from_edges({BUYS: ([2**63, 6], [9, 8])}, direction="in", memory=ep.Reservation("cpu"))
    pair = pyg.FeatureStore(graph, {("user", "y"): [60, 70]}), pyg.GraphStore(graph)
    loader = pyg.NeighborLoader(pair, [1], "item", num_workers=1, multiprocessing_context="spawn")
    assert [(batch["user"].n_id.tolist(), batch["user"].y.tolist()) for batch in loader] == [
        ([6], [60]),
        ([2**63], [70]),
    ]


def test_a_sampler_of_data_can_be_sent_to_a_worker(memory):
    data = plain_data()
    sampler, epochs = pyg.NeighborSampler(data, [2], time_attr="time", memory=memory), []
    for each in sampler, pickle.loads(pickle.dumps(sampler)):
        torch.manual_seed(0)
        epochs.append([fields(batch) for batch in pyg.NeighborLoader(data, [2], batch_size=9, neighbor_sampler=each)])
    assert epochs[0] == epochs[1]


def test_leaving_a_loop_leaks_nothing(memory):
    def fail(batch):
        raise ZeroDivisionError

    loader = pyg.LinkNeighborLoader(plain_data(), [2, 2], neg_sampling="binary", batch_size=5, memory=memory)
    used, threads = memory.used, set(threading.enumerate())
    for _ in loader:
        break
    with pytest.raises(ZeroDivisionError):
        list(map(fail, loader))
    loader.transform = fail
    with pytest.raises(ZeroDivisionError):
        list(loader)
    del _
    assert (memory.used, set(threading.enumerate()) - threads) == (used, set())


@pytest.mark.parametrize("loader", [pyg.NeighborLoader, pyg.LinkNeighborLoader])
def test_a_dropped_loader_frees_its_table_at_once(loader, memory):
    gc.disable()
    try:
        assert len(list(loader(plain_data(), [2], batch_size=99, memory=memory))) == 1
        assert memory.used == 0
    finally:
        gc.enable()


def test_a_batch_outlives_its_loader_and_reservation(memory):
    loader = pyg.NeighborLoader(plain_data(), [2, 2], batch_size=5, memory=memory)
    batch = next(iter(loader))
    expected = fields(batch)
    assert len(list(loader)) == 5
    del loader
    memory.close()
    assert fields(batch) == expected


def test_a_missing_framework(python):
    program = """
        import sys
        sys.modules["torch"] = None
        try:
            import edgepack.integrations.pyg
        except ImportError as error:
            print(error)
    """
    assert "pip install" in python(program)
