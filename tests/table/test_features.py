"""Feature tables on one device, against NumPy indexing."""

import dataclasses
from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import pytest

import edgepack as ep
from support import gpu

NODES = 70
rng = np.random.default_rng(0)
KEYS = np.concatenate([np.array([0, 2**64 - 1], np.uint64), rng.integers(1, 2**64, NODES - 2, np.uint64)])
PICKS = np.concatenate([[0, 1], rng.integers(NODES, size=43)])
BUYS, LIKES = ("user", "buys", "item"), ("user", "likes", "item")


@pytest.fixture
def graph(memory):
    return ep.GraphTable.from_edges(KEYS, np.roll(KEYS, 1), memory=memory)


@pytest.fixture
def placed(device):
    """placed(array, view) is that view of a copy on the test's device, and a function that reads the copy."""
    with ExitStack() as stack:

        def place(values, view=lambda array: array):
            if device == "cpu":
                copy = np.array(values)
                return view(copy), lambda: copy
            tensor = stack.enter_context(gpu.Tensor(values, view))
            return tensor, tensor.numpy

        yield place


class Brain:
    """Exports a producer's uint16 as bfloat16."""

    def __init__(self, producer):
        self.producer, self.__dlpack_device__ = producer, producer.__dlpack_device__

    def __dlpack__(self, stream=None):
        capsule = self.producer.__dlpack__(stream=stream)
        gpu.ManagedTensor.from_address(gpu._pointer_in(capsule, b"dltensor")).dtype[0] = 4
        return capsule


def random(shape, dtype="float32"):
    return (np.random.default_rng(1).normal(size=shape) * 50).astype(dtype)


def widen(bits):
    return (bits.astype(np.uint32) << 16).view(np.float32)


def same(found, expected):
    found = np.asarray(found)
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    assert found.tobytes() == expected.tobytes()


@pytest.mark.parametrize("shape", [(), (0,), (1,), (2,), (31,), (33,), (100,), (128,), (3, 5), (1028,)])
def test_widths(graph, shape):
    values = random((NODES, *shape))
    table = ep.FeatureTable(graph, values, keys=KEYS)
    same(table.gather(KEYS[PICKS]), values[PICKS])
    assert table.shape == values.shape
    assert table.footprint() == {"values": table.nbytes}
    assert values.nbytes <= table.nbytes <= values.nbytes + 16


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", ">i4", "u8", "f2", "f8", "c8", "c16"])
def test_types_come_back_as_given(graph, dtype):
    values = np.random.default_rng(2).integers(100, size=(NODES, 3)).astype(dtype)
    rows = ep.FeatureTable(graph, values).gather(KEYS[PICKS])
    same(rows, values[KEYS.argsort().argsort()[PICKS]].astype(np.dtype(dtype).newbyteorder("=")))
    assert gpu.address_of(rows) % 256 == 0


@pytest.mark.parametrize("view", [lambda a: a[:, :6], lambda a: a[::-1, ::-3], lambda a: a.T])
def test_strided_values_from_the_device(graph, placed, view):
    values = random((NODES, NODES))
    table = ep.FeatureTable(graph, placed(values, view)[0], keys=placed(KEYS)[0])
    same(table.gather(placed(KEYS[PICKS])[0]), view(values)[PICKS])


def test_many_rows_and_none(memory):
    graph, values = ep.GraphTable.from_edges([], [], num_nodes=5000, memory=memory), random((5000, 2))
    table, picks = ep.FeatureTable(graph, values), np.random.default_rng(3).integers(5000, size=9001)
    same(table.gather(picks.astype(np.int16)), values[picks])
    same(table.gather([]), values[:0])
    nothing = ep.FeatureTable(ep.GraphTable.from_edges([], [], memory=memory), values[:0], keys=[])
    assert nothing.gather([0], missing="empty").tolist() == [[0, 0]]


@pytest.mark.parametrize("storage", [None, "float16", "bfloat16", "int8"])
def test_unknown_keys(graph, storage):
    table = ep.FeatureTable(graph, np.full((NODES, 4), 127.0), storage=storage)
    with pytest.raises(ep.UnknownKeyError, match=r"keys\[1\] is 5,"):
        table.gather([0, 5, 6])
    assert table.gather([5, 0], missing="empty").tolist() == [[0] * 4, [127] * 4]


@pytest.mark.parametrize("width", [1024, 1023])
def test_every_16_bit_number_survives(memory, placed, width):
    graph = ep.GraphTable.from_edges([], [], num_nodes=65, memory=memory)
    bits = np.arange(65 * width).astype(np.uint16).reshape(65, width)
    halves = ep.FeatureTable(graph, bits.view(np.float16), storage="float16").gather(range(65))
    brains = ep.FeatureTable(graph, Brain(placed(bits)[0])).gather(range(65))
    for found, expected in (halves.numpy(), bits.view(np.float16).astype(np.float32)), (brains.numpy(), widen(bits)):
        assert np.array_equal(np.isnan(found), np.isnan(expected))
        same(found[~np.isnan(found)], expected[~np.isnan(expected)])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("storage", "digits"), [("float16", 11), ("bfloat16", 8)])
def test_16_bit_storage_rounds_to_nearest(graph, storage, digits, dtype):
    values, half = random((NODES, 7), dtype), 2.0**-digits
    values[0, :4] = 1 + half, 1 + 3 * half, 1 + half + 2.0**-40, -1 - 3 * half + 2.0**-40
    fractions, exponents = np.frexp(values.astype(np.float64))
    table = ep.FeatureTable(graph, values, keys=KEYS, storage=storage)
    same(table.gather(KEYS), np.ldexp(np.rint(fractions / half) * half, exponents).astype(np.float32))
    assert table.nbytes < NODES * 7 * 2 + 16


@pytest.mark.parametrize("width", [1, 31, 33, 100])
def test_int8_keeps_its_bound_and_gives_one_answer(graph, width):
    values = (random((NODES, width), "float64") * np.logspace(-46, 35, NODES)[:, None]).astype(np.float32)
    values[3], values[4, 0] = 0, -np.finfo(np.float32).max
    table = ep.FeatureTable(graph, values, keys=KEYS, storage="int8")
    found, exact = table.gather(KEYS).numpy(), values.astype(np.float64)
    assert (abs(found - exact) <= np.maximum(abs(exact).max(axis=1, keepdims=True) / 253, 1e-38)).all()
    assert table.nbytes < NODES * (width + 7) + 16
    same(
        found,
        ep.FeatureTable(graph, values, keys=KEYS, storage="int8", memory=ep.Reservation("cpu")).gather(KEYS).numpy(),
    )


@pytest.mark.parametrize(
    ("storage", "value"),
    [
        ("float16", 65520.0),
        ("bfloat16", -3.4e38),
        ("bfloat16", 1e300),
        ("int8", np.nan),
        ("int8", -np.inf),
        ("int8", 1e39),
    ],
)
def test_what_a_storage_cannot_hold_is_refused_with_its_row(graph, storage, value):
    values, used = np.zeros((NODES, 3)), graph.memory.used
    values[41, 2] = value
    with pytest.raises(ep.InputError, match=rf"values\[41, 2\] is .*'{storage}' cannot hold"):
        ep.FeatureTable(graph, values, keys=KEYS, storage=storage)
    assert graph.memory.used == used


@pytest.mark.parametrize("storage", [None, "float16"])
@pytest.mark.parametrize("columns", [slice(4, 12), slice(1, 9), slice(None, None, -2)])
def test_out_may_be_a_view_and_nothing_else_is_written(graph, placed, storage, columns):
    values, expected = random((NODES, 8), "int16").astype(np.float32), np.full((len(PICKS) + 2, 16), -1, np.float32)
    out, read = placed(expected, lambda array: array[1:-1, columns])
    assert ep.FeatureTable(graph, values, keys=KEYS, storage=storage).gather(KEYS[PICKS], out=out) is out
    expected[1:-1, columns] = values[PICKS]
    same(read(), expected)


def test_out_may_have_the_stored_type(graph, placed):
    values = random((NODES, 6))
    out, read = placed(np.zeros((NODES, 6), np.float16))
    ep.FeatureTable(graph, values, keys=KEYS, storage="float16").gather(KEYS, out=out)
    same(read(), values.astype(np.float16))


def test_bad_destinations(graph, placed, device):
    table, zeros = ep.FeatureTable(graph, np.ones((NODES, 2, 2)), storage="int8"), np.zeros((2, 2, 2), np.float32)
    cases = {
        r"float32 of shape \(2, 2, 2\), not float32 of shape \(1, 2, 2\)": placed(zeros[:1])[0],
        "not float64": placed(zeros.astype(np.float64))[0],
        "evenly spaced": placed(zeros, lambda array: array.swapaxes(1, 2))[0],
        "broadcast": placed(zeros, lambda array: np.ndarray((2, 2, 2), np.float32, array, 0, (0, 8, 4)))[0],
        "not aligned": placed(np.zeros(9, np.float32), lambda array: np.ndarray((2, 2, 2), np.float32, array, 1))[0],
        "not a list": [],
        "read-?only" if device == "cpu" else "out is on cpu": np.broadcast_to(zeros, zeros.shape),
    }
    for words, out in cases.items():
        with pytest.raises(ep.InputError, match=words):
            table.gather([0, 0], out=out)


def test_a_batch_gathers_its_nodes_and_zeros_for_unknown_seeds(graph):
    values = random((NODES, 5))
    by_key = dict(zip(KEYS.tolist(), values, strict=True))
    batch = ep.NeighborSampler(graph, [2, 2], missing="empty").sample([0, 5, 2**64 - 1], random_seed=0)
    expected = np.array([by_key.get(key, np.zeros(5, np.float32)) for key in batch.nodes.tolist()])
    same(ep.FeatureTable(graph, values, keys=KEYS).gather(batch), expected)


def test_types_and_edges(memory):
    edges = {BUYS: ([5, 5, 6], [5, 9, 9]), LIKES: ([6], [7])}
    graph = ep.TypedGraph.from_edges(edges, dedupe=True, memory=memory)
    users = ep.FeatureTable(graph, [50, 60], node_type="user")
    items = ep.FeatureTable(graph, [9, 5, 7], keys=[9, 5, 7], node_type="item")
    prices = ep.FeatureTable(graph, [30, 10, 20], keys=[2, 0, 1], edge_type="buys")
    assert (users.gather([5]).tolist(), items.gather([5]).tolist(), prices.gather([2]).tolist()) == ([50], [5], [30])
    with pytest.raises(ep.UnknownKeyError, match=r"keys\[0\] is 3,"):
        prices.gather([3])

    ids = ep.FeatureTable(graph, [2, -1, 0], node_type="item").gather([5, 7, 9])
    wild = ep.FeatureTable(graph, [3, 2**32, -(2**63)], node_type="item").gather([5, 7, 9])
    batch = dataclasses.replace(ep.induced_subgraph(graph, {}), indices={"item": ids}, edge_ids={BUYS: ids})
    assert (items.gather(batch).tolist(), prices.gather(batch).tolist()) == ([9, 0, 5], [30, 0, 10])
    assert items.gather(SimpleNamespace(indices={"item": wild})).tolist() == [0, 0, 0]
    for table, words in [
        (users, "no nodes of type 'user'"),
        (ep.FeatureTable(graph, [1], edge_type=LIKES), "no edge ids of type .*'likes'.*edge_ids=True"),
        (ep.FeatureTable(ep.GraphTable.from_edges([0], [1], memory=memory), [1, 2]), "another graph"),
    ]:
        with pytest.raises(ep.InputError, match=words):
            table.gather(batch)


@pytest.mark.parametrize(
    ("values", "options", "words"),
    [
        ([1, 2], {}, "values has 2 rows, but the graph has 3 nodes"),
        ([1, 2, 3], {"edge_type": True}, "the graph has 2 input edges"),
        ([1, 2, 3], {"keys": [10, 20]}, "keys has 2 entries but values has 3 rows"),
        ([1, 2, 3], {"keys": [20, 10, 20]}, r"keys\[0\] and keys\[2\] are both 20"),
        ([1, 2], {"keys": [10, 20]}, "lacks 1 of the graph's 3 nodes, the first being -5"),
        ([1, 2, 3, 4], {"keys": [10, 20, 7, -5]}, r"keys\[2\] is 7, .*nodes="),
        ([1, 2, 3], {"keys": [1.0, 2.0, 3.0]}, "must be an integer"),
        (3.0, {}, "single number"),
        (["a", "b", "c"], {}, "array of numbers"),
        ([[1], [2, 3], []], {}, "rectangular"),
        (np.ma.masked_equal([1, 2, 3], 2), {}, r"values\[1\] is masked"),
        ([1, 2, 3], {"storage": "int4"}, "storage must be one of"),
        ([1j, 2, 3], {"storage": "int8"}, "cannot hold complex128"),
        ([1, 2, 3], {"node_type": "user"}, "no node type 'user'"),
        ([1, 2, 3], {"node_type": "user", "edge_type": True}, "not both"),
        ([1, 2, 3], {"placement": "everywhere"}, "placement"),
    ],
)
def test_bad_input(values, options, words):
    graph = ep.GraphTable.from_edges([10, 10], [20, -5], memory=ep.Reservation("cpu"))
    with pytest.raises(ep.EdgepackError, match=words):
        ep.FeatureTable(graph, values, **options)
    assert graph.memory.used == graph.nbytes


def test_rows_without_keys_warn_that_names_are_in_byte_order(tmp_path):
    graph = ep.GraphTable.from_edges(["u2"], ["u10"])
    with pytest.warns(ep.EdgepackWarning, match="its first row goes to 'u10'"):
        table = ep.FeatureTable(graph, [10, 2])
    assert table.gather(graph.names.encode(["u2"])).tolist() == [2]
    with pytest.warns(ep.EdgepackWarning, match="with keys="):
        ep.FeatureTable.build(graph, [10, 2], to=tmp_path / "x")
    with pytest.warns(ep.EdgepackWarning, match="its first row goes to 'u30'"):
        table.updated(graph.updated(nodes=["u4", "u30"]), [30, 4])
    assert ep.FeatureTable(graph, [10, 2], keys=graph.keys()).gather([0]).tolist() == [10]
