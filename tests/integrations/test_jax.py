import threading

import numpy as np
import pytest

import edgepack as ep
from support import frameworks, gpu, shop
from support.oracle import skewed_edges

jax = pytest.importorskip("jax")

from edgepack.integrations.jax import Loader, to_jax  # noqa: E402

KEYS = np.arange(50) * 2**40 + 7  # All are 7 in 32 bits.


@pytest.fixture(params=["cpu", "cuda:0"])
def device(request):
    if request.param != "cpu":
        frameworks.need_real_gpu(request, "JAX", lambda: jax.default_backend() == "gpu")
    return request.param


@pytest.fixture
def graph(memory):
    src, dst = skewed_edges(0, 50, 400)
    return ep.GraphTable.from_edges(KEYS[src], KEYS[dst], nodes=KEYS, edge_ids=True, memory=memory)


def shapes(batches):
    return {str(jax.tree.map(lambda array: (array.shape, array.dtype), batch)) for batch in batches}


def test_arrays_go_in_and_come_out_uncopied_and_outlive_their_reservation(memory):
    graph = ep.GraphTable.from_edges([1, 1, 1], [2, 3, 4], memory=memory)
    batch = ep.NeighborSampler(graph, [3], index_dtype="int32").sample([2, 1])
    edge_index, center = to_jax(batch.edge_index), to_jax(batch.center)
    assert edge_index.unsafe_buffer_pointer() == gpu.address_of(batch.edge_index)
    assert graph.keys_at(to_jax(batch.indices) // 2).tolist() == [1, 1, 2, 2]
    assert to_jax(graph.contains([])).shape == (0,)
    del batch, graph
    memory.close()
    assert ((edge_index + 1).tolist(), (center + 1).tolist()) == ([[1, 3, 4], [2, 2, 2]], [2, 2, 2])


def test_keys_are_never_narrowed(graph):
    with pytest.raises(ep.InputError, match=r"narrow this int64 array.*jax_enable_x64"):
        to_jax(graph.keys())
    sampler = ep.NeighborSampler(graph, [2], batch_size=50)
    with pytest.raises(ep.InputError, match="index_dtype='int32'"):
        Loader(sampler)
    with pytest.raises(ep.InputError, match=r"narrow features\['id'\] from int64"):
        Loader(sampler, features={"id": ep.FeatureTable(graph, KEYS)})
    with jax.enable_x64():
        [batch] = Loader(sampler)
        assert to_jax(graph.keys()).tolist() == batch["nodes"][:50].tolist() == KEYS.tolist()
        assert graph.index(batch["nodes"][:50]).tolist() == list(range(50))


def test_an_epoch_has_one_shape_and_the_samplers_batches(graph):
    sampler = ep.NeighborSampler(graph, [3, 2], index_dtype="int32")
    features = {"x": ep.FeatureTable(graph, np.arange(1, 51, dtype=np.float32))}
    batches = list(Loader(sampler, KEYS, 8, max_nodes=51, max_edges=73, features=features, shuffle=True))
    assert len(shapes(batches)) == 1
    assert "nodes" not in batches[0]
    for step, batch in enumerate(jax.tree.map(np.asarray, batches)):  # None has been overwritten.
        rows = batch["input_id"][batch["input_id"] >= 0]
        assert len(rows) == (2 if step == 6 else 8)
        expected = sampler.sample(KEYS[rows], random_seed=(0, 0, step, 0))
        nodes, edges = len(expected.nodes), len(expected.center)
        assert batch["indices"].tolist() == expected.indices.tolist() + [-1] * (51 - nodes)
        assert batch["edge_index"].tolist() == [row + [-1] * (73 - edges) for row in expected.edge_index.tolist()]
        assert batch["features"]["x"].tolist() == (batch["indices"] + 1).tolist()
        assert (batch["nodes_per_hop"].tolist(), batch["edges_per_hop"].sum()) == (expected.nodes_per_hop, edges)


def test_typed_batches_are_uncopied_too(memory):
    sampler = ep.NeighborSampler(shop.build(memory), [2], index_dtype="int32", disjoint=True)
    loader = Loader(sampler, {"user": range(5), "item": shop.KEYS["item"][:4]}, 4, max_nodes=33, max_edges=17)
    batches = list(loader)
    assert len(shapes(batches)) == 1
    assert [jax.jit(lambda batch: batch["input_id"]["user"].max())(batch) for batch in batches] == [3, 4, -1]
    assert [batch["input_id"]["item"].tolist() for batch in batches] == [[-1] * 4, [0, 1, 2, -1], [3, -1, -1, -1]]
    fields = loader._prepare(np.arange(9), 0, 0)
    arrays = jax.tree.leaves([fields[name] for name in ("indices", "seed_index", "edge_index")])
    assert {gpu.address_of(array) % 64 for array in arrays if array.nbytes} == {0}


def test_a_reverse_relation_gets_its_originals_rows_and_zeros_as_padding(memory):
    graph = ep.TypedGraph.from_edges({shop.BUYS: ([5, 6, 7], [9, 9, 8])}, reverse=True, edge_ids=True, memory=memory)
    prices = ep.FeatureTable(graph, np.float32([1.5, 2.5, 3.5]), edge_type=shop.BUYS)
    sampler = ep.NeighborSampler(graph, [2], batch_size=1, index_dtype="int32")
    batches = Loader(sampler, {"item": [9, 8]}, features={"price": prices})
    assert [batch["reverse_features"]["price"].tolist() for batch in batches] == [[1.5, 2.5], [3.5, 0]]


def test_walks_and_idle_ranks_are_padded(graph):
    walker = ep.RandomWalker(graph, 3, index_dtype="int32")
    ranks = [list(Loader(walker, KEYS[:7], 3, rank=rank, world_size=2)) for rank in range(2)]
    assert len(shapes(ranks[0] + ranks[1])) == 1
    assert [batch["input_id"].tolist() for batch in ranks[0] + ranks[1]] == [
        [0, 2, 4],
        [6, -1, -1],
        [1, 3, 5],
        [-1] * 3,
    ]
    assert ranks[1][0]["indices"][:, 0].tolist() == [1, 3, 5]


def test_what_cannot_have_a_fixed_shape_is_refused(graph):
    sampler = ep.NeighborSampler(graph, [3], batch_size=8, index_dtype="int32")
    with pytest.raises(ep.OutOfMemoryError, match="max_edges=2"):
        list(Loader(sampler, max_edges=2))
    with pytest.raises(ep.UnknownKeyError, match="is 7000"):
        list(Loader(sampler, [7000]))
    with pytest.raises(ep.InputError, match="make them equal"):
        Loader(sampler, None, 9)
    with pytest.raises(ep.InputError, match="no fixed shape"):
        Loader(ep.RandomWalker(graph, 1), KEYS, 4, pairs={"window": 1})
    with pytest.raises(ep.InputError, match="ragged"):
        Loader(sampler, features={"s": ep.SlotTable(graph, {"a": (np.arange(51), np.arange(50))})})


def test_an_immutable_array_is_not_written(graph):
    out = jax.numpy.zeros(1)
    with pytest.raises(ep.InputError, match="out is read-only"):
        ep.FeatureTable(graph, np.ones(50, np.float32)).gather(KEYS[:1], out=out)
    assert out.tolist() == [0]


def test_on_a_gpu_no_other_thread_calls_the_driver_while_xla_may_capture(stand_in, monkeypatch):
    """JAX cannot use the stand-in, so the arrays are handed over as they are."""
    monkeypatch.setattr("edgepack.integrations.jax._check_gpu", lambda device: None)
    monkeypatch.setattr(Loader, "_tensor", lambda self, array: array)
    graph = ep.GraphTable.from_edges([1, 2], [2, 3])
    sampler, before = ep.NeighborSampler(graph, [2], index_dtype="int32"), threading.enumerate()
    loader = Loader(sampler, [1, 2], 1, max_nodes=4, max_edges=4, prefetch=True)
    assert [threading.enumerate() for _ in loader] == [before] * 2


def test_a_cpu_build_is_refused_a_gpu_table(stand_in):
    graph = ep.GraphTable.from_edges([1], [2], memory=ep.Reservation("cuda"))
    for attempt in lambda: to_jax(graph.contains([1])), lambda: Loader(ep.RandomWalker(graph, 1), None, 1):
        with pytest.raises(ep.DeviceError, match=r"jax\[cuda13\]"):
            attempt()


def test_the_example_trains_with_one_compilation(capsys):
    compiled = []

    def listen(event, duration, **details):
        if event.endswith("backend_compile_duration"):
            compiled.append(details["fun_name"])

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        assert frameworks.train("train_jax.py", capsys) == ["compiling"]
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)
    assert compiled.count("jit(step)") == 1


def test_links_have_one_shape(graph):
    sampler = ep.LinkSampler(graph, [2], negatives=ep.Negatives(2), exclude_seed_edges=True, index_dtype="int32")
    batches = list(Loader(sampler, (KEYS[:5], KEYS[5:10]), 3))
    assert len(shapes(batches)) == 1
    expected, last = sampler.sample(KEYS[3:5], KEYS[8:10], random_seed=(0, 0, 1, 0)), batches[1]
    assert (last["src_index"].tolist(), last["input_id"].tolist()) == ([*expected.src_index.tolist(), -1], [3, 4, -1])
    assert last["neg_index"].tolist() == [[*row, -1, -1] for row in expected.neg_index.tolist()]


def test_slots_and_edge_values_are_padded(memory):
    graph = ep.GraphTable.from_edges([1, 1], [2, 3], weights=[0.5, 2], memory=memory)
    sampler = ep.NeighborSampler(graph, [2], batch_size=1, edge_values=True, index_dtype="int32")
    features = {"tags": ep.SlotTable(graph, {"a": ([0, 2, 2, 3], [7, 8, 9])})}
    with pytest.raises(ep.InputError, match=r"narrow .* edge_values=True"):
        Loader(sampler)
    with jax.enable_x64():
        first, second = Loader(sampler, [1, 3], features=features, max_values={"tags": 4})
        assert jax.tree.map(np.ndarray.tolist, jax.tree.map(np.asarray, second["features"]["tags"])) == (
            [0, 1, 1, 1],
            [9, 0, 0, 0],
        )
        assert (first["edge_weights"].tolist(), second["edge_weights"].tolist()) == ([0.5, 2], [0, 0])
        with pytest.raises(ep.OutOfMemoryError, match=r"has 3 values in a batch, but max_values is 2"):
            list(Loader(sampler, [1], features=features, max_values={"tags": 2}))
