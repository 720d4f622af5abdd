"""Tables that stay in their files: mmap=True, graph=False, and writing a file without holding its table."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import edgepack as ep
from support.oracle import skewed_edges
from support.saved import Saved
from support.specimens import FEW, SPECIMENS, few, named, with_names

GOLDEN = Path(__file__).parent / "golden"
VALUES = np.arange(35, dtype=np.float32).reshape(5, 7)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table"


@pytest.fixture
def cpu():
    with ep.Reservation("cpu") as memory:
        yield memory


@pytest.mark.parametrize(
    "file", sorted(GOLDEN.glob("*/*.edgepack")), ids=lambda file: f"{file.parent.name}/{file.stem}"
)
def test_a_mapped_table_is_whole_and_counts_toward_no_limit(file, cpu, path):
    table = ep.load(file, cpu, mmap=True)
    nbytes = table.nbytes + (table.graph.nbytes if hasattr(table, "graph") else 0)
    assert (cpu.used, {holding.location for holding in cpu.report().holdings}) == (0, {"file"})
    assert sum(cpu.report().owners.values()) == nbytes
    SPECIMENS[file.stem].check(table)
    SPECIMENS[file.stem].check(ep.attach(table.share()))
    table.save(path)
    SPECIMENS[file.stem].check(ep.load(path, cpu))


def test_a_table_larger_than_its_reservation(path):
    edges = skewed_edges(0, 50_000, 1_500_000)
    graph = ep.GraphTable.from_edges(*edges, edge_ids=True, memory=ep.Reservation("cpu"))
    graph.save(path)
    mapped = ep.load(path, ep.Reservation("cpu", limit="4MiB"), mmap=True)
    assert mapped.nbytes > mapped.memory.limit
    batches = (ep.NeighborSampler(each, [5, 5]).sample(range(99), random_seed=0) for each in (graph, mapped))
    assert len({(*batch.nodes.tolist(), *batch.edge_ids.tolist()) for batch in batches}) == 1


def test_mapped_features_of_a_graph_on_any_device(memory, path):
    graph = few(memory)
    ep.FeatureTable(graph, VALUES, keys=FEW).save(path, graph=False)
    for reservation in None, ep.Reservation("cpu"):
        table = ep.load(path, reservation, graph=graph, mmap=True)
        assert (table.graph is graph, table.memory.devices) == (True, ("cpu",))
        assert table.gather(FEW).tolist() == ep.attach(table.share()).gather(FEW).tolist() == VALUES.tolist()
        assert table.gather(ep.NeighborSampler(graph, [-1]).sample([7])).tolist() == VALUES[[3, 0]].tolist()
        assert sum(n for owner, n in table.memory.report().owners.items() if "Feature" in owner) >= table.nbytes


def test_mapping_is_for_the_cpu():
    with pytest.raises(ep.InputError, match="mmap=True works only on the CPU, but memory is on cuda:0"):
        ep.load(GOLDEN / "v2/ring.edgepack", ep.Reservation("cuda:0"), mmap=True)
    assert ep.load(GOLDEN / "v2/ring.edgepack", mmap=True).memory.devices == ("cpu",)


def test_a_mapped_graph_is_checked_but_mapped_values_are_not(path, cpu):
    ep.FeatureTable(few(cpu), VALUES, keys=FEW).save(path)
    data = path.read_bytes()
    for tensor, is_refused in ("graph/lists/0/lists/bits", True), ("rows/values", False):
        at = data.index(Saved(data).tensors[tensor])
        path.write_bytes(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])
        if is_refused:
            with pytest.raises(ep.InputError, match="do not match their checksum"):
                ep.load(path, cpu, mmap=True)
        else:
            assert ep.load(path, cpu, mmap=True).gather(FEW).tolist() != VALUES.tolist()


def test_a_mapped_file_may_be_replaced_or_deleted_but_not_written_over(path, cpu):
    shutil.copy(GOLDEN / "v2/ring.edgepack", path)
    ring = ep.load(path, cpu, mmap=True)
    few(cpu).save(path)
    SPECIMENS["ring"].check(ring)
    other = ep.load(path, cpu, mmap=True)
    sampler = ep.NeighborSampler(other, [2])
    os.truncate(path, 100)
    for call in lambda: other.degree([9]), lambda: sampler.sample([9]), lambda: other.save(path.with_name("copy")):
        with pytest.raises(ep.InputError, match="table has been changed since it was loaded with mmap=True"):
            call()
    path.unlink()
    SPECIMENS["ring"].check(ring)


def test_closing_the_reservation_lets_go_of_the_file(path):
    shutil.copy(GOLDEN / "v2/ring.edgepack", path)
    with ep.Reservation("cpu") as memory:
        graph = ep.load(path, memory, mmap=True)
        assert str(path) in Path("/proc/self/maps").read_text()
    assert str(path) not in Path("/proc/self/maps").read_text()
    with pytest.raises(ep.EdgepackError, match="closed"):
        graph.degree([1000])


def test_rows_that_are_not_aligned_are_refused_with_a_way_out(path, cpu):
    """In version 1, names of any length came before the rows."""
    saved, rows = (Saved((GOLDEN / f"v1/{name}.edgepack").read_bytes()) for name in ("named", "features-bool"))
    saved.metadata["rows"], saved.tensors["rows/values"] = rows.metadata["rows"], bytearray(b"\1" * 16)
    with pytest.raises(ep.InputError, match=r"cannot be mapped.*ep.load\(OLD, ep.Reservation\(\"cpu\"\)\).save\(NEW\)"):
        ep.load(saved.write(path), cpu, mmap=True)
    ep.load(path, ep.Reservation("cpu")).save(path)
    assert ep.load(path, cpu, mmap=True).gather([7]).tolist() == [True]


@pytest.mark.parametrize("name", [name for name in SPECIMENS if name.startswith(("features", "slots"))])
def test_rows_without_their_graph(name, memory, path):
    table = SPECIMENS[name].build(memory)
    table.save(path, graph=False)
    assert all(tensor.startswith("rows/") for tensor in Saved(path.read_bytes()).tensors)
    for reservation in None, ep.Reservation("cpu"):
        SPECIMENS[name].check(ep.load(path, reservation, graph=table.graph))
    with pytest.raises(ep.InputError, match=r"was saved without its graph.* to ep.load as graph="):
        ep.load(path)


def test_rows_without_their_graph_still_know_it(cpu, path):
    graph = named(cpu)
    ep.FeatureTable(graph, np.arange(8), keys=range(8)).save(path, graph=False)
    moved = ep.GraphTable.from_edges([0, 6, 3], [6, 2, 3], direction="both", num_nodes=8, memory=cpu)
    for other in with_names(graph, list("abcdefgh")), with_names(moved, list(graph.names)), few(cpu):
        with pytest.raises(ep.InputError, match=r"belongs to another graph .* pass the one that it was made with$"):
            ep.load(path, graph=other)
    with pytest.raises(ep.InputError, match="graph=False is for feature and slot tables, and this is a GraphTable"):
        graph.save(path, graph=False)


def test_rows_of_version_1_take_a_graph_that_is_built_again(memory):
    file = GOLDEN / "v1/features.edgepack"
    SPECIMENS["features"].check(ep.load(file, graph=few(memory)))
    other_keys = ep.GraphTable.from_edges([9, 9, 9, 9, 7], [41, 2**50, -3, 7, 41], edge_ids=True, memory=memory)
    with pytest.raises(ep.InputError, match="belongs to another graph"):
        ep.load(file, graph=other_keys)
    with pytest.raises(ep.InputError, match="belongs to another graph"):  # Nothing shows that its ids are the same.
        ep.load(GOLDEN / "v1/features-of-edges.edgepack", graph=SPECIMENS["shop"].build(memory))


@pytest.mark.parametrize("storage", [None, "int8"])
def test_features_are_written_from_a_file_as_they_would_be_saved(storage, cpu, path, tmp_path):
    rng = np.random.default_rng(0)
    keys, values = rng.permutation(3000) * 7, rng.random((3000, 301), np.float32)
    graph = ep.GraphTable.from_edges(keys, keys[::-1], memory=cpu)
    np.save(tmp_path / "values.npy", values)
    ep.FeatureTable(graph, values, keys=keys, storage=storage).save(tmp_path / "saved", graph=False)
    for given in tmp_path / "values.npy", np.load(tmp_path / "values.npy", "r"), values:
        assert ep.FeatureTable.build(graph, given, to=path, keys=keys, storage=storage) is None
        assert path.read_bytes() == (tmp_path / "saved").read_bytes()
    assert ep.FeatureTable(graph, str(tmp_path / "values.npy"), keys=keys).gather(keys).tolist() == values.tolist()


def test_a_refused_value_leaves_the_old_file(cpu, path):
    path.write_text("old")
    with pytest.raises(ep.InputError, match=r"values\[1\] is 1e\+30"):
        ep.FeatureTable.build(few(cpu), [1, 1e30, 1, 1, 1], to=path, keys=FEW, storage="float16")
    assert path.read_text() == "old"
    for values in path, path.with_name("absent.npy"):
        with pytest.raises(ep.InputError, match=r"an array or a \.npy file of one, but .* cannot be read"):
            ep.FeatureTable(few(cpu), values)


def test_changes_to_a_private_map_are_kept(cpu, tmp_path):
    graph = ep.GraphTable.from_edges([], [], num_nodes=20, memory=cpu)
    np.save(tmp_path / "values.npy", np.zeros((20, 2**18), np.uint8))
    values = np.load(tmp_path / "values.npy", "c")
    values[:, 0] = 7
    assert ep.FeatureTable(graph, values).gather([19]).numpy()[0, 0] == values[0, 0] == 7


def test_a_builder_that_cannot_write_keeps_its_work(path, cpu):
    builder = ep.GraphBuilder()
    builder.add([1, 1], [2, 3])
    with pytest.raises(ep.InputError, match="give memory or to, not both"):
        builder.build(memory=cpu, to=path)
    with pytest.raises(ep.InputError, match=r"cannot write .*No such file"):
        builder.build(to=path / "nowhere")
    builder.build(to=path)
    assert ep.load(path, cpu).degree([1]).tolist() == [2]
    with pytest.raises(ep.InputError, match="the GraphBuilder is closed"):
        builder.build(to=path)


@pytest.mark.footprint
def test_neither_a_graph_nor_features_are_held_on_their_way_to_a_file(python):
    code = """
        from pathlib import Path
        def status(name):
            return 1024 * int(Path("/proc/self/status").read_text().partition(name)[2].split()[0])
        rng = np.random.default_rng(0)
        rng.random(9)
        np.lib.format.open_memmap("values.npy", "w+", np.float32, (100_000, 250))
        before = status("VmRSS:")
        builder = ep.GraphBuilder(host_limit="32MiB", temp_dir=".", num_nodes=100_000, edge_ids=True)
        for _ in range(100):
            builder.add(*rng.integers(100_000, size=(2, 50_000)), weights=rng.random(50_000))
        builder.build(to="graph")
        ep.FeatureTable.build(ep.load("graph", mmap=True), "values.npy", to="features")
        print(status("VmHWM:") - before, Path("graph").stat().st_size, Path("features").stat().st_size)
    """
    peak, graph, features = map(int, python(code, EDGEPACK_THREADS="2").split())
    assert peak < 36 * 2**20 < graph < features
