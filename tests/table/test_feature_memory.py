"""Where feature and slot tables lie, who may read them, and when."""

import contextlib
import itertools
import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from cuda.bindings import driver as cu

import edgepack as ep
from edgepack.memory._reservation import pool_on
from support import gpu
from support.graphs import MiB

NODES = 3000
KEYS = np.arange(NODES) * 77
VALUES = np.random.default_rng(0).integers(2**62, size=(NODES, 256))  # Nearly three pages of a GPU.
PICKS = np.arange(0, NODES, 271)
HUBS = [NODES - 1, NODES - 2]  # One has a long list, and the other is in many.


def build(memory):
    others = KEYS[: NODES // 10]
    src = np.concatenate([np.full_like(others, KEYS[HUBS[0]]), others])
    dst = np.concatenate([others, np.full_like(others, KEYS[HUBS[1]])])
    return ep.GraphTable.from_edges(src, dst, nodes=KEYS, memory=memory)


def features(graph, **options):
    return ep.FeatureTable(graph, VALUES[::-1], keys=KEYS[::-1], **options)


def slots(graph, **options):
    return ep.SlotTable(graph, {"all": (np.arange(NODES + 1) * 256, VALUES.ravel())}, **options)


def check(table, keys=KEYS[PICKS]):
    found = table.gather(keys)
    found = found[1] if isinstance(table, ep.SlotTable) else found
    assert np.array_equal(found.numpy().ravel(), VALUES[PICKS].ravel())
    return found


def places(table):
    holdings = table.memory.report().holdings
    return {
        each.location: each.nbytes
        for each in holdings
        if each.owner.startswith(type(table).__name__) and each.part == "values"
    }


@pytest.mark.parametrize("make", [features, slots])
@pytest.mark.parametrize("placement", ["shard", "replicate"])
def test_every_gpu_reads_every_row(gpus, make, placement):
    table = make(build(ep.Reservation(gpus(3))), placement=placement)
    assert set(places(table)) == set(gpus(3))
    assert sum(places(table).values()) == VALUES.nbytes * (1 if placement == "shard" else 3)
    for name in gpus(3):
        with gpu.Tensor(KEYS[PICKS], ordinal=int(name.partition(":")[2])) as keys:
            assert check(table, keys).device == name


@pytest.mark.parametrize("make", [features, slots])
def test_a_table_may_lie_apart_from_its_graph_and_spill(make):
    table = make(build(ep.Reservation("cpu")), memory=ep.Reservation("cuda:0", limit="4MiB", spill="host"))
    check(table)
    assert set(places(table)) == {"cuda:0", "host"}
    assert {"keys", "order"} < set(table.footprint())


def test_the_rows_of_the_best_connected_nodes_come_first(device):
    memory = ep.Reservation(device, spill="host")
    table = features(build(memory))
    check(table)
    pool, first = pool_on(memory), np.empty((2 + NODES // 10, 256), np.int64)
    pool.backend.read(table._storage.region(pool).address + table.footprint()["order"], first.view(np.uint8).ravel())
    assert np.array_equal(first, VALUES[[*sorted(HUBS), *range(NODES // 10)]])


def test_degrees_are_summed_over_relations_and_windows():
    rng, size = np.random.default_rng(1), 70_000
    ends = rng.integers(size, size=(3, 2, 50_000))
    edges = dict(zip([("a", "x", "b"), ("b", "y", "b"), ("b", "z", "c")], ends, strict=True))
    memory = ep.Reservation("cpu", spill="host")
    graph = ep.TypedGraph.from_edges(edges, num_nodes=dict.fromkeys("abc", size), memory=memory)
    degrees = np.bincount(np.concatenate([ends[0, 1], *ends[1], ends[2, 0]]), minlength=size)
    table, stored = ep.FeatureTable(graph, degrees, node_type="b"), np.empty(size, np.int64)
    pool = pool_on(memory)
    pool.backend.read(table._storage.region(pool).address + table.footprint()["order"], stored.view(np.uint8))
    assert np.array_equal(stored, np.sort(degrees)[::-1])


def test_a_table_that_does_not_fit_leaves_nothing(device):
    graph = build(ep.Reservation(device, limit=4 * MiB))
    with pytest.raises(ep.OutOfMemoryError, match="FeatureTable 1"):
        ep.FeatureTable(graph, VALUES)
    assert graph.memory.used == graph.nbytes


@pytest.mark.parametrize("make", [features, slots])
@pytest.mark.parametrize("apart", [False, True])
def test_attaching_brings_the_graph(device, make, apart):
    graph = build(ep.Reservation("cpu" if apart else device, spill="host"))
    original = make(graph, memory=ep.Reservation(device) if apart else None)
    table, footprint = ep.attach(original.share(), ep.Reservation(device)), original.footprint()
    del graph, original
    again = ep.attach(table.share())
    check(again)
    assert (type(again), again.footprint(), again.graph.num_nodes) == (type(table), footprint, NODES)
    assert table.memory.used == 0
    check(table, ep.NeighborSampler(again.graph, [0]).sample(KEYS[PICKS]))
    with pytest.raises(ep.InputError, match="share"):
        pickle.dumps(table)


def test_another_process_attaches(device, python):
    table = ep.FeatureTable(
        ep.GraphTable.from_edges([5], [90], memory=ep.Reservation(device)), [1, 2], storage="float16"
    )
    assert python(f"print(ep.attach(ep.{table.share()!r}).gather([90, 5]).tolist())") == "[2.0, 1.0]"


def test_a_closed_reservation_refuses_but_results_live(device):
    table = features(build(ep.Reservation(device)))
    rows = check(table)
    table.memory.close()
    with pytest.raises(ep.EdgepackError, match="closed"):
        table.gather([0])
    assert np.array_equal(rows.numpy(), VALUES[PICKS])


@pytest.mark.parametrize("make", [features, slots])
def test_any_driver_call_of_a_gather_may_fail(stand_in, make):
    table = make(build(ep.Reservation("cuda:0")))
    check(table)
    used = table.memory.used
    for n in itertools.count(1):
        with stand_in.fail_call(n) as failure, contextlib.suppress(ep.DeviceError):
            table.gather(KEYS[:2])
        assert table.memory.used == used
        if failure.name is None:
            break
    assert n > 5
    check(table)


def test_out_neither_waits_nor_allocates(stand_in):
    table = features(build(ep.Reservation("cuda:0")))
    batch, out = ep.NeighborSampler(table.graph, [0]).sample(KEYS[PICKS]), table.gather(KEYS[PICKS + 1])
    with gpu.context(), gpu.Stream() as stream:
        used, before = table.memory.used, stand_in.calls()
        table.gather(batch, out=out, stream=stream)
        assert (stand_in.queued(), table.memory.used) == (1, used)
        assert not any("Synchronize" in call or "cuMem" in call for call in stand_in.calls() - before)
        del batch
        table.graph.index(KEYS[PICKS + 2])  # It would reuse the batch's memory.
        assert np.array_equal(out.numpy(), VALUES[PICKS])
        del out


@pytest.mark.parametrize("by_key", [False, True])
def test_a_captured_gather_replays_with_new_ids(by_key):
    table = features(build(ep.Reservation("cuda:0")))
    inputs = [table.graph.keys_at(picks) if by_key else table.graph.index(KEYS[picks]) for picks in (PICKS, PICKS + 1)]
    ids = table.graph.index(KEYS[PICKS + 2])
    wanted = ids if by_key else SimpleNamespace(indices=ids)
    with gpu.context(), gpu.Stream() as stream, gpu.Tensor(np.zeros_like(VALUES[PICKS])) as out:
        gpu.ok(cu.cuStreamBeginCapture(stream.handle, cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL))
        table.gather(wanted, out=out, missing="empty", stream=stream)
        with pytest.raises(ep.InputError, match="being captured"):
            table.gather(wanted, stream=stream)
        graph = gpu.ok(cu.cuStreamEndCapture(stream.handle))
        executable = gpu.ok(cu.cuGraphInstantiate(graph, 0))
        for shift, source in enumerate(inputs):
            stream.copy(gpu.address_of(ids), gpu.address_of(source), ids.nbytes)
            gpu.ok(cu.cuGraphLaunch(executable, stream.handle))
            stream.synchronize()
            assert np.array_equal(out.numpy(), VALUES[PICKS + shift])
        gpu.ok(cu.cuGraphExecDestroy(executable))
        gpu.ok(cu.cuGraphDestroy(graph))
