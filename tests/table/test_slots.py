"""Slot tables, against lists of lists."""

from itertools import accumulate, pairwise

import numpy as np
import pytest

import edgepack as ep
from support import gpu

NODES = 300
KEYS = np.random.default_rng(0).permutation(NODES) * 1001


def ragged(draw, seed):
    lengths = np.random.default_rng(seed).integers(4, size=NODES)
    lengths[7] = 1500
    return np.concatenate([[0], lengths.cumsum()]), draw(np.random.default_rng(seed), lengths.sum())


def expected(slots, picks):
    lists = [
        [] if i is None else values[offsets[i] : offsets[i + 1]].tolist()
        for offsets, values in slots.values()
        for i in picks
    ]
    return list(accumulate(map(len, lists), initial=0)), [value for each in lists for value in each]


@pytest.fixture
def graph(memory):
    return ep.GraphTable.from_edges(KEYS, np.roll(KEYS, 1), memory=memory)


@pytest.mark.parametrize(
    ("draw", "dtype", "stored"),
    [
        (lambda rng, size: rng.integers(2**64, size=size, dtype=np.uint64), "uint64", 8),
        (lambda rng, size: rng.integers(2**32, size=size, dtype=np.uint64), "uint64", 4),
        (lambda rng, size: rng.integers(-129, 100, size=size), "int64", 2),
        (lambda rng, size: rng.integers(256, size=size, dtype=np.int32), "int64", 1),
        (lambda rng, size: rng.random(size, np.float32) - 0.5, "float32", 4),
        (lambda rng, size: rng.random(size), "float64", 8),
    ],
)
def test_lists_come_back_by_slot(graph, draw, dtype, stored):
    slots = {"a": ragged(draw, 1), "none": (np.zeros(NODES + 1, int), np.empty(0, int)), "b": ragged(draw, 2)}
    table, picks = ep.SlotTable(graph, slots, keys=KEYS), [7, *range(NODES), *range(60)]
    offsets, values = table.gather(KEYS[picks])
    assert (offsets.tolist(), values.tolist()) == expected(slots, picks)
    assert (offsets.dtype, values.dtype, table.dtype, table.slots) == ("int64", dtype, dtype, ["a", "none", "b"])
    footprint = table.footprint()
    assert footprint["values"] // 16 == -(-sum(len(values) for _, values in slots.values()) * stored // 16)
    assert footprint["offsets"] < 2 * 3 * NODES
    assert sum(footprint.values()) == table.nbytes


def test_unknown_keys_batches_and_nothing(graph):
    slots = {name: ragged(lambda rng, size: rng.integers(9, size=size), seed) for seed, name in enumerate("ab")}
    table, rows = ep.SlotTable(graph, slots, keys=KEYS), {key: i for i, key in enumerate(KEYS.tolist())}
    with pytest.raises(ep.UnknownKeyError, match=r"keys\[1\] is 5,"):
        table.gather([0, 5])
    batch = ep.NeighborSampler(graph, [1, 1], missing="empty").sample([0, 5, 1001])
    for found in table.gather(batch), table.gather(batch.nodes, missing="empty"):
        assert tuple(each.tolist() for each in found) == expected(slots, list(map(rows.get, batch.nodes.tolist())))
    assert [each.tolist() for each in table.gather([])] == [[0], []]


def test_edges_of_a_typed_graph_from_a_gpu(memory):
    graph = ep.TypedGraph.from_edges({("a", "to", "b"): ([1, 1], [2, 3])}, reverse=True, memory=memory)
    with gpu.Tensor([0, 1, 3]) as offsets, gpu.Tensor([-1, 2**62, 0]) as values:
        offsets, values = ep.SlotTable(graph, {"s": (offsets, values)}, edge_type="to").gather([1, 0])
    assert [values.tolist()[start:stop] for start, stop in pairwise(offsets.tolist())] == [[2**62, 0], [-1]]


@pytest.mark.parametrize(
    ("slots", "options", "words"),
    [
        ({}, {}, "at least one"),
        ([([0, 0, 0], [])], {}, "mapping"),
        ({1: ([0, 0, 0], [])}, {}, "name must be a str"),
        ({"a": [0, 0, 0]}, {}, r"slots\['a'\] must be a pair"),
        ({"a": ([0, 1, 3], [1, 2])}, {}, "start at 0 and end at 2"),
        ({"a": ([], [])}, {}, "start at 0"),
        ({"a": ([0, 3, 2], [1, 2])}, {}, "entry 2 is 2, after 3"),
        ({"a": ([0, 1], [1])}, {}, "has 1 rows, but the graph has 2 nodes"),
        ({"a": ([0, 0, 0], []), "b": ([0, 0], [])}, {}, r"slots\['b'\] has 1"),
        ({"a": ([0, 1, 1], [1]), "b": ([0, 1, 1], [0.5])}, {}, "a table for each"),
        ({"a": ([0, 1, 1], np.zeros(1, "datetime64[s]"))}, {}, "integers or floats"),
        ({"a": ([0, 0, 0], [])}, {"keys": [1, 1]}, "both 1"),
        ({"a": ([0, 0], [])}, {"keys": [1]}, "the first being 2"),
    ],
)
def test_bad_input(slots, options, words):
    graph = ep.GraphTable.from_edges([1], [2], memory=ep.Reservation("cpu"))
    with pytest.raises(ep.InputError, match=words):
        ep.SlotTable(graph, slots, **options)
    assert graph.memory.used == graph.nbytes


def small_table(memory):
    graph = ep.GraphTable.from_edges([10, 20], [20, 30], memory=memory)
    return graph, ep.SlotTable(graph, {"a": ([0, 2, 2, 3], [7, 8, 9]), "b": ([0, 0, 1, 1], [-5])})


def test_out_is_padded_with_zeros_and_says_when_it_is_too_short(memory):
    graph, slots = small_table(memory)
    batch = ep.NeighborSampler(graph, [1]).sample([10])
    offsets, values = slots.gather(batch)[0], graph.keys_at([0, 1, 2, 0, 1])
    assert slots.gather(batch, out=(offsets, values))[1] is values
    assert (offsets.tolist(), values.tolist()) == ([0, 2, 2, 2, 3], [7, 8, -5, 0, 0])
    short = graph.keys_at([0, 0])
    slots.gather([30, 10], out=[offsets, short], missing="empty")
    assert (offsets.tolist(), short.tolist()) == ([0, 1, 3, 3, 3], [9, 7])
    for keys, out, error, words in [
        ([30, 10], (offsets, short), ep.OutOfMemoryError, r"have 3 values, but out\[1\] holds 2"),
        ([30, 11], (offsets, values), ep.UnknownKeyError, r"keys\[1\] is 11"),
        ([30], (offsets, values), ep.InputError, r"out\[0\] must be int64 of shape \(3,\)"),
        ([30, 10], (offsets, graph.contains([1])), ep.InputError, r"out\[1\] must be int64 with one axis, not bool"),
        ([30, 10], values, ep.InputError, r"out must be a pair, \(offsets, values\)"),
    ]:
        with pytest.raises(error, match=words):
            slots.gather(keys, out=out)


def test_out_can_be_captured_after_one_call():
    graph, slots = small_table(ep.Reservation("cuda:0"))
    out = graph.keys_at([0] * 3), graph.keys_at([0] * 3)
    with gpu.context(), gpu.Stream() as stream, gpu.Tensor([10]) as keys, gpu.Tensor([20]) as later:
        with gpu.captured(stream), pytest.raises(ep.InputError, match="make the same call once before"):
            slots.gather(keys, out=out, missing="empty", stream=stream)
        slots.gather(keys, out=out, missing="empty", stream=stream)
        with gpu.captured(stream) as replay:
            slots.gather(keys, out=out, missing="empty", stream=stream)
        stream.copy(keys.address, later.address, 8)
        replay()
        assert [each.tolist() for each in out] == [[0, 0, 1], [-5, 0, 0]]
        del out, slots


def test_one_capture_holds_several_calls():
    graph, slots = small_table(ep.Reservation("cuda:0"))
    outs = [(graph.keys_at([0] * 3), graph.keys_at([0] * 3)) for _ in range(2)]
    with gpu.context(), gpu.Stream() as stream, gpu.Tensor([10]) as keys, gpu.Tensor([20]) as later:

        def step(slots, outs):
            for out in *outs, outs[0]:
                slots.gather(keys, out=out, missing="empty", stream=stream)

        step(slots, outs)
        with gpu.captured(stream) as replay:
            step(slots, outs)
        stream.copy(keys.address, later.address, 8)
        replay()
        assert [[each.tolist() for each in out] for out in outs] == [[[0, 0, 1], [-5, 0, 0]]] * 2
        del outs, slots
