"""Tables come back as they were saved, from and to any placement."""

import io
import json
import os
import sys
import threading
import tracemalloc

import numpy as np
import pytest
import safetensors

import edgepack as ep
from edgepack import _progress
from edgepack.backend._check import crc32c
from edgepack.table.saving import _verify
from support import graphs
from support.graphs import MiB, digest, located, reference
from support.oracle import skewed_edges
from support.saved import Saved
from support.specimens import FEW, NAMES, SPECIMENS, few, named, names_of, shop, with_names


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table.edgepack"


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "large.edgepack"
    reference()[0].save(path)
    return path


@pytest.mark.parametrize("name", SPECIMENS)
def test_a_round_trip(name, memory, path):
    table = SPECIMENS[name].build(memory)
    table.save(path)
    loaded = ep.load(path, memory)
    assert (type(loaded), loaded.memory) == (type(table), memory)
    assert table.memory is not memory or loaded.footprint() == table.footprint()
    SPECIMENS[name].check(loaded)
    loaded.save(path)
    SPECIMENS[name].check(ep.load(os.fsencode(path), memory))


@pytest.mark.parametrize("name", ["shop", "named", "empty", "slots-wide"])
def test_the_safetensors_library_opens_it(name, path):
    SPECIMENS[name].build(ep.Reservation("cpu")).save(path)
    with safetensors.safe_open(path, "numpy") as file:
        tensors = {key: file.get_tensor(key).tobytes() for key in file.offset_keys()}
        metadata = file.metadata()
    assert (metadata["format"], metadata["version"]) == ("edgepack", "2")
    assert json.loads(metadata["graph"])["kind"] in ("GraphTable", "TypedGraph")
    assert path.read_bytes().endswith(tensors.pop("checksums"))
    assert tensors == Saved(path.read_bytes()).tensors


def test_the_checksum_is_crc32c():
    assert (crc32c(b"123456789"), crc32c(bytes(32))) == (0xE3069283, 0x8A9136AA)  # The second is from RFC 3720.
    data, crc = np.random.default_rng(0).bytes(2**17 + 12), 0xFFFFFFFF
    for size, byte in enumerate(data, 1):
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
        if (size + 12) % 2**16 < 24:
            assert crc32c(data[:size]) == crc ^ 0xFFFFFFFF


@pytest.mark.parametrize(
    ("count", "placement", "options"),
    [(3, "shard", {}), (2, "replicate", {}), (1, "shard", {"limit": "12MiB", "spill": "host"})],
    ids=["sharded", "replicated", "spilled"],
)
def test_from_and_to_any_placement(large, path, gpus, count, placement, options):
    memory = ep.Reservation(gpus(count), **options)
    graph = ep.load(large, memory, placement=placement)
    assert set(located(memory)) == {*memory.devices, *(["host"] if options else [])}
    assert sum(located(memory).values()) == graph.nbytes * (count if placement == "replicate" else 1)
    assert "host" not in located(memory, "row_index")
    assert memory.peak <= sum(located(memory).values())
    assert digest(graph, device=memory.devices[-1]) == reference()[1]
    for source in graph, ep.attach(graph.share(), ep.Reservation(gpus(1))):
        source.save(path)
        assert path.read_bytes() == large.read_bytes()


@pytest.mark.parametrize("threads", [1, 5])
def test_saving_and_loading_stream(large, path, device, threads, monkeypatch):
    monkeypatch.setenv("EDGEPACK_THREADS", str(threads))
    memory, others = ep.Reservation(device), threading.active_count()
    tracemalloc.start()
    try:
        graph = ep.load(large, memory)
        graph.save(path)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < (threads + 2) * 1.5 * MiB < graph.nbytes
    assert digest(graph) == reference()[1]
    assert threading.active_count() == others


def test_replicas_on_the_cpu(path):
    SPECIMENS["features"].build(ep.Reservation("cpu")).save(path)
    SPECIMENS["features"].check(ep.load(path, ep.Reservation(["cpu", "cpu"]), placement="replicate"))


def test_hubs_and_columns_across_blocks_and_tasks(memory, path, monkeypatch):
    monkeypatch.setattr(_verify, "_TASK_BYTES", 2**16)
    rng, (src, dst) = np.random.default_rng(0), skewed_edges(0, 20_000, 300_000)
    weights, times = rng.random(len(src)) * (rng.random(len(src)) > 1e-3), rng.random(len(src))
    built = ep.GraphTable.from_edges(src * 2**40, dst, weights=weights, times=times, edge_ids=True, memory=memory)
    built.save(path)
    assert (built.max_degree > 2 * 64 * 64, built.footprint()["times"] > 2 * MiB) == (True, True)
    batch = ep.NeighborSampler(ep.load(path, memory), [-1], weighted=True, temporal="uniform").sample(
        [0], seed_times=[0.5]
    )
    assert sorted(batch.edge_ids.tolist()) == np.flatnonzero((src == 0) & (weights > 0) & (times <= 0.5)).tolist()


@pytest.mark.parametrize("dtype", ["?", "u1", ">i2", "u8", "f2", ">f8", "c16", "M8[ns]", ">M8[D]", "M8[25s]", "M8[Y]"])
def test_every_type_of_input(dtype, path):
    values, cpu = np.array([1, 0]).astype(dtype), ep.Reservation("cpu")
    graph = ep.GraphTable.from_edges([5, 5], [5, 6], times=None if dtype == "c16" else values, memory=cpu)
    if dtype != "c16":
        graph.save(path)
        batch = ep.NeighborSampler(ep.load(path, cpu), [-1], temporal="uniform").sample([5], seed_times=values[1:])
        assert batch.nodes.tolist() == [5, 6]
    if "M" not in dtype:
        ep.FeatureTable(graph, values).save(path)
        assert ep.load(path, cpu).gather([6, 5]).tolist() == [0, 1]
    if "M" not in dtype and dtype != "c16":
        ep.SlotTable(graph, {"\ud800": ([0, 0, 2], values)}).save(path)
        slots = ep.load(path, cpu)
        assert (slots.slots, slots.gather([6])[1].tolist()) == (["\ud800"], [1, 0])


def test_what_could_not_be_loaded_is_not_saved(path):
    with pytest.raises(ep.InputError, match=r"does not fit format version 2: .*keys count from 0"):
        with_names(few(ep.Reservation("cpu")), list("abcde")).save(path)
    assert not path.exists()


def test_a_table_that_does_not_fit_takes_nothing(large, path, device):
    memory = ep.Reservation(device, limit="8MiB", preallocate=False)
    with pytest.raises(ep.OutOfMemoryError, match=f"GraphTable 1 needs .* on {device}"):
        ep.load(large, memory)
    graph = few(ep.Reservation("cpu"))
    ep.FeatureTable(graph, np.zeros((5, 2 * MiB), np.int8), keys=graph.keys()).save(path)
    with pytest.raises(ep.OutOfMemoryError, match="FeatureTable 1 needs") as failure:
        ep.load(path, memory)
    assert (memory.reserved, failure.tb is None) == (0, False)  # Its graph has gone as well, traceback or not.


@pytest.mark.parametrize("error", [KeyboardInterrupt, OSError(5, "Input/output error")])
def test_a_load_that_stops_leaves_nothing(large, memory, error, monkeypatch):
    reads, read = iter(range(9)), os.preadv

    def failing(*arguments):
        if next(reads, None) is None:
            raise error
        return read(*arguments)

    monkeypatch.setattr(os, "preadv", failing)
    descriptors = len(os.listdir("/proc/self/fd"))
    with pytest.raises((KeyboardInterrupt, ep.InputError), match=r"^$|cannot read .*: Input/output error"):
        ep.load(large, memory)
    assert (memory.reserved, len(os.listdir("/proc/self/fd"))) == (0, descriptors)


def test_each_byte_is_read_once(large, memory, monkeypatch):
    """So the bytes that are checked are those that were stored, even if the file changes. Reads may be short."""
    counts, read = np.zeros(large.stat().st_size, np.uint8), os.preadv

    def counting(descriptor, buffers, offset):
        size = read(descriptor, [buffers[0][:700_001]], offset)
        counts[offset : offset + size] += 1
        return size

    monkeypatch.setattr(os, "preadv", counting)
    assert digest(ep.load(large, memory)) == reference()[1]
    assert (counts[64:] == 1).all()


@pytest.mark.parametrize("name", ["features", "features-by-degree", "slots-narrow", "features-of-edges"])
@pytest.mark.parametrize("where", ["beside", "cpu", "cuda:0"])
def test_rows_bind_to_a_graph_that_is_loaded(name, where, memory, path):
    built = SPECIMENS[name].build(memory)
    built.save(path)
    built.graph.save(path.with_name("graph"))
    del built
    graph = ep.load(path.with_name("graph"), memory)
    elsewhere = None if where == "beside" else ep.Reservation(where, spill="host")
    table = ep.load(path, elsewhere, graph=graph)
    assert (table.graph, table.memory) == (graph, elsewhere or memory)
    assert memory.used == graph.nbytes + (0 if elsewhere else table.nbytes)
    assert ("keys" in table.footprint()) == (elsewhere is not None and "edges" not in name)
    assert table._header.offsets["values"] % 256 == 0
    SPECIMENS[name].check(table)
    SPECIMENS[name].check(ep.attach(table.share(), table.memory))


def test_rows_of_consecutive_keys_load_elsewhere(path):
    graph = ep.GraphTable.from_edges([-3, -2], [-2, -1])
    ep.FeatureTable(graph, [1, 2, 3]).save(path)
    assert ep.load(path, ep.Reservation("cpu"), graph=graph).gather([-1, -3]).tolist() == [3, 1]


def test_the_wrong_graph_is_refused(memory, path):
    graph = named(memory)
    ep.FeatureTable(graph, np.arange(8), keys=range(8)).save(path)
    assert ep.load(path, graph=named(memory)).gather([7]).tolist() == [7]
    rewired = ep.GraphTable.from_edges([0, 7, 3], [7, 1, 3], direction="both", num_nodes=8, memory=memory)
    nameless = ep.GraphTable(graph._header, graph._storage)
    for other in with_names(rewired, NAMES), with_names(graph, [*NAMES[:-1], "😁"]), nameless, shop(memory):
        with pytest.raises(ep.InputError, match=r"FeatureTable in .*table.edgepack belongs to another graph"):
            ep.load(path, graph=other)
    with pytest.raises(ep.InputError, match="graph must be a GraphTable or a TypedGraph"):
        ep.load(path, graph=path)
    graph.save(path)
    with pytest.raises(ep.InputError, match=r"graph= is for feature and slot tables, and .* holds a GraphTable"):
        ep.load(path, graph=graph)


def test_rows_spill_as_they_are_loaded(path, gpus):
    cpu = ep.Reservation("cpu", spill="host")
    values = np.arange(5, dtype=np.uint8)[:, None].repeat(2 * MiB, 1)
    ep.FeatureTable(few(cpu), values, keys=FEW).save(path)
    memory = ep.Reservation(gpus(1), limit="8MiB", spill="host")
    table = ep.load(path, memory)
    assert set(located(memory, "values")) == {gpus(1)[0], "host"}
    assert "host" not in located(memory, "order")
    assert [table.gather([key]).numpy()[0, -1] for key in FEW] == [0, 1, 2, 3, 4]


def test_names_survive_sharing(memory, python, path):
    graph = named(memory)
    features = ep.FeatureTable(graph, np.arange(8), keys=range(8))
    attached = ep.attach(features.share(), memory).graph
    handle = graph.share()
    del graph, features
    attached.save(path)
    assert names_of(attached) == names_of(ep.load(path, memory)) == NAMES
    program = f"from support.specimens import *; print(names_of(ep.attach(ep.{handle!r})) == NAMES)"
    assert python(program) == "True"
    assert ep.attach(few(memory).share(), memory).names is None
    assert names_of(ep.attach(with_names(SPECIMENS["empty"].build(memory), []).share(), memory)) == []


def test_a_closed_table_is_not_saved(memory, path):
    graph = few(memory)
    memory.close()
    with pytest.raises(ep.EdgepackError, match="closed"):
        graph.save(path)
    assert list(path.parent.iterdir()) == []


@pytest.mark.parametrize(("terminal", "progress"), [(True, True), (True, False), (False, True)])
def test_only_a_terminal_gets_a_bar(terminal, progress, path, monkeypatch):
    screen = type("Screen", (io.StringIO,), {"isatty": lambda self: terminal})()
    monkeypatch.setattr(_progress, "_DELAY", 0)
    monkeypatch.setattr(sys, "stderr", screen)
    few(ep.Reservation("cpu")).save(path, progress=progress)
    ep.load(path, progress=progress)
    assert ["saving" in screen.getvalue(), "loading" in screen.getvalue()] == [terminal and progress] * 2


def test_a_graph_is_the_same_however_it_was_built(monkeypatch):
    """Or saved features would refuse a graph that was rebuilt on another machine."""
    monkeypatch.setenv("EDGEPACK_THREADS", "3")
    assert graphs.build(ep.Reservation("cpu"))._header == reference()[0]._header
