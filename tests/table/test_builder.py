import contextlib
import itertools
import os
import pickle
import pty
import signal
import termios
import threading
from pathlib import Path

import numpy as np
import pytest

import edgepack as ep
from edgepack import _progress
from edgepack.memory.storage import _storage
from edgepack.table.pipeline import _context, _layout, _records, _runs, _sorting
from support.oracle import Oracle, contents, lists_of, patterns, skewed_edges

KEYS = {
    "dense": np.arange(3000),
    "gaps": 2**40 + 3 * np.arange(3000),
    "sparse": np.random.default_rng(0).integers(-(2**63), 2**63, size=3000),
    "clusters": np.arange(3000, dtype=np.uint64) % 3 << 62 | np.arange(3000, dtype=np.uint64),
}


@pytest.fixture
def small_pieces(monkeypatch):
    """So that thousands of edges take the path of billions: threads, several splits, hubs larger than a run."""
    monkeypatch.setattr(_records, "RUN_WORDS", 512)
    monkeypatch.setattr(_records, "RUN_ROWS", 100)
    monkeypatch.setattr(_records, "_MOST_BITS", 4)
    monkeypatch.setattr(_context, "_SMALLEST_PIECE", 1000)
    monkeypatch.setattr(_context, "_LIMIT_PER_THREAD", 1)
    monkeypatch.setenv("EDGEPACK_THREADS", "3")


def in_chunks(cuts, src, dst, weights=None, times=None, **options):
    columns = {"src": src, "dst": dst, "weights": weights, "times": times}
    with ep.GraphBuilder(**{"memory": ep.Reservation("cpu")} | options) as builder:
        for start, stop in itertools.pairwise([0, *cuts, len(src)]):
            builder.add(**{name: values[start:stop] for name, values in columns.items() if values is not None})
        return builder.build()


def open_in(folder):
    links = [Path("/proc/self/fd", name) for name in os.listdir("/proc/self/fd")]
    return [link for link in links if os.path.realpath(link).startswith(str(folder))] + list(folder.iterdir())


@pytest.mark.parametrize("keys", KEYS)
@pytest.mark.parametrize(("direction", "dedupe"), [("out", False), ("in", True), ("both", False), ("both", True)])
def test_chunks_in_any_order_under_any_limit_make_the_same_table(small_pieces, tmp_path, keys, direction, dedupe):
    rng = np.random.default_rng(1)
    edges = KEYS[keys][skewed_edges(2, 2900, 12_000)]
    options = {"direction": direction, "dedupe": dedupe, "nodes": KEYS[keys][-50:]}
    oracle, whole = Oracle(*edges, **options), ep.GraphTable.from_edges(*edges, memory=ep.Reservation("cpu"), **options)
    assert (patterns(whole.keys()), whole.key_dtype) == (oracle.keys, edges.dtype)
    assert lists_of(whole, oracle.keys) == [oracle.lists[key] for key in oracle.keys]
    for limit in None, 1, "400KiB":
        cuts = sorted(rng.integers(12_000, size=9))
        graph = in_chunks(cuts, *rng.permutation(edges, axis=1), host_limit=limit, temp_dir=tmp_path, **options)
        assert graph._header == whole._header  # With the checksum of every byte.
    assert open_in(tmp_path) == []


@pytest.mark.parametrize("build", [{"direction": "in"}, {"direction": "both", "dedupe": True}])
def test_columns_follow_their_edges(small_pieces, memory, build):
    rng = np.random.default_rng(3)
    src, dst = skewed_edges(3, 1000, 9000)
    # Zeros lie in few runs. Runs differ in their times' floor and step, of which only 2 is common to all.
    weights = rng.choice([1, 2, 7, 10**6], 9000) * ((dst > 3) | (rng.random(9000) < 0.5))
    times = rng.integers(-40, 40, 9000) * np.where(dst < 500, 6, 10) + 2 * (dst % 7) + 1
    build |= {"num_nodes": 1000, "weights": weights, "times": times}
    graph = in_chunks([1, 1, 4000], src, dst, edge_ids=True, host_limit="300KiB", memory=memory, **build)
    oracle = Oracle(src, dst, **build | {"weights": weights.tolist(), "times": times.tolist()})
    seeds, seed_times = [*range(5), *range(5, 1000, 25)], rng.integers(-200, 300, 45).tolist()
    for options in {"weighted": True}, {"temporal": "last"}, {"temporal": "uniform", "weighted": True}:
        when = seed_times if "temporal" in options else None
        batch = ep.NeighborSampler(graph, [6], **options).sample(seeds, seed_times=when, random_seed=2)
        assert contents(batch) == oracle.sample(seeds, [6], 2, seed_times=when, edge_ids=True, **options)


def test_a_csr_is_read_in_pieces(small_pieces):
    rng = np.random.default_rng(0)
    indptr = np.concatenate([[0], rng.choice([0, 0, 0, 1, 2, 1000, 2500], 60).cumsum()])
    indices = rng.integers(60, size=indptr[-1])
    graph = ep.GraphTable.from_csr(indptr.astype(np.uint64), indices, memory=ep.Reservation("cpu"))
    assert lists_of(graph, range(60)) == [sorted(indices[a:b].tolist()) for a, b in itertools.pairwise(indptr)]


def test_chunks_may_differ_in_type_and_be_reused():
    builder, buffer = ep.GraphBuilder(memory=ep.Reservation("cpu")), np.array([1, -2], np.int8)
    builder.add(buffer, buffer[::-1], weights=[True, False], times=[3, 2**53])
    buffer[:] = 7
    builder.add([], [], weights=[], times=[])
    builder.add(np.array([1], np.uint64), [2**40], weights=np.float32([0.5]), times=[2.5])
    graph = builder.build()
    assert (graph.key_dtype, graph.keys().tolist()) == (np.uint64, [1, 2**40, 2**64 - 2])
    batch = ep.NeighborSampler(graph, [-1], temporal="last").sample([1, 1], seed_times=[2.75, 3.0])
    assert (batch.center.tolist(), batch.nodes.tolist()[2:]) == ([0, 1, 1], [2**40, 2**40, 2**64 - 2])
    assert ep.NeighborSampler(graph, [-1], weighted=True).sample([-2]).edges_per_hop == [0]


@pytest.mark.parametrize(
    ("first", "second", "asked"),
    [
        ([1], np.array([2**63], np.uint64), np.array([2**63 - 1], np.uint64)),
        ([-1], np.array([5], np.uint64), [4]),
        (np.array(["2020-01-02"], "M8[D]"), np.array(["2020-01-02T01"], "M8[h]"), np.array(["2020-01-02"], "M8[s]")),
    ],
)
def test_times_take_a_type_that_holds_them_all(first, second, asked):
    builder = ep.GraphBuilder(memory=ep.Reservation("cpu"))
    builder.add([0], [1], times=first)
    builder.add([0], [2], times=second)
    batch = ep.NeighborSampler(builder.build(), [-1], temporal="last").sample([0], seed_times=asked)
    assert batch.nodes.tolist() == [0, 1]


def test_years_are_not_rounded_to_weeks():
    years, builder = np.array(["1970", "1971", "2015"], "M8[Y]"), ep.GraphBuilder(memory=ep.Reservation("cpu"))
    builder.add([0, 0, 0], [1, 2, 3], times=years)  # The first and the last begin on the first day of a week.
    builder.add([4], [4], times=np.array([0], "M8[W]"))
    with pytest.raises(ep.InputError, match=r"times mix .*datetime64\[as\], which have no common unit"):
        builder.add([4], [4], times=np.array([0], "M8[as]"))
    eve = np.array(["1970-12-31"], "M8[D]")
    batch = ep.NeighborSampler(builder.build(), [-1], temporal="last").sample([0], seed_times=eve)
    assert batch.nodes.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("chunk", "message"),
    [
        ({"src": [1, 9], "dst": [1, 1], "times": [0, 0]}, r"src\[1\] is 9, but with num_nodes=5"),
        ({"src": [1.5]}, r"src\[0\] must be an integer"),
        ({"dst": [1, 2]}, "src has 1 entries but dst has 2"),
        ({"times": None}, "the first chunk has times, but this one has none"),
        ({"weights": [1]}, "this chunk has weights, but the first has none"),
        ({"times": [0.5]}, "times mix float64 and int64, and no one type"),
        ({"times": [2**63]}, "times mix int64 and uint64"),
        ({"times": np.array([1], "M8[s]")}, "times mix dates and numbers"),
    ],
)
def test_a_refused_chunk_loses_nothing(chunk, message):
    builder = ep.GraphBuilder(num_nodes=5, memory=ep.Reservation("cpu"))
    builder.add([0], [1], times=[-(2**60)])
    with pytest.raises(ep.InputError, match=message):
        builder.add(**{"src": [3], "dst": [4], "times": [0]} | chunk)
    builder.add([0], [2], times=[1])
    assert lists_of(builder.build(), range(5)) == [[1, 2], [], [], [], []]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"host_limit": 0}, "host_limit must be at least 1"),
        ({"host_limit": "lots"}, "host_limit must be a whole number of bytes"),
        ({"temp_dir": "/no/such"}, "temp_dir must be a folder that exists"),
        ({"temp_dir": "/proc", "host_limit": "1GiB"}, "cannot keep a temporary file in /proc"),
        ({"num_nodes": 2, "nodes": [2]}, r"nodes\[0\] is 2"),
        ({"direction": "up"}, "direction must be one of"),
        ({"memory": "cpu"}, "memory must be a Reservation"),
    ],
)
def test_bad_options_are_refused_before_any_edge(options, message):
    with pytest.raises(ep.InputError, match=message):
        ep.GraphBuilder(**options)


def test_a_builder_builds_once(memory):
    builder = ep.GraphBuilder(memory=memory)
    with pytest.raises(ep.InputError, match="cannot be pickled"):
        pickle.dumps(builder)
    assert builder.build().num_nodes == 0
    for call in builder.build, lambda: builder.add([1], [2]):
        with pytest.raises(ep.InputError, match="is closed"):
            call()
    builder.close()


def test_a_table_that_does_not_fit_can_go_elsewhere(memory):
    src, dst = np.random.default_rng(0).integers(2**63, size=(2, 200_000))
    with ep.Reservation(memory.devices[0], limit="2MiB") as small:
        builder = ep.GraphBuilder(memory=small)
        builder.add(src, dst)
        with pytest.raises(ep.OutOfMemoryError):
            builder.build()
        assert small.used == 0
    with pytest.raises(ep.InputError, match="have been encoded"):
        builder.add([1], [2])
    assert lists_of(builder.build(memory=memory), src[-3:]) == dst[-3:, None].tolist()


def test_a_full_disk_refuses_the_chunk_and_keeps_the_rest(python):
    code = """
        import resource
        builder, ids = ep.GraphBuilder(host_limit=1, temp_dir=".", memory=ep.Reservation("cpu")), np.arange(100_000)
        builder.add([5], [6])
        before = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (600_000, before[1]))  # Room for src, but not for dst.
        try:
            builder.add(ids, ids)
        except ep.InputError as error:
            print(error)
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
        builder.add([5], [2**40])
        print(builder.build().neighbors([5])[1].tolist())
    """
    error, neighbors = python(code).splitlines()
    assert error.endswith("File too large; choose another temp_dir")
    assert neighbors == str([6, 2**40])


@pytest.mark.parametrize(
    ("owner", "step"),
    [
        (_records._Splitter, "scatter"),
        (_sorting, "_sorted"),
        (_layout.Stored, "encode"),
        (_storage, "new_owner"),
    ],
)
def test_ctrl_c_leaves_nothing_behind(small_pieces, monkeypatch, tmp_path, memory, owner, step):
    real, calls = getattr(owner, step), itertools.count()

    def interrupting(*arguments):
        if next(calls) == 0:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return real(*arguments)

    builder = ep.GraphBuilder(host_limit="200KiB", temp_dir=tmp_path, memory=memory)
    builder.add(*skewed_edges(0, 3000, 30_000))
    assert len(open_in(tmp_path)) == 1
    monkeypatch.setattr(owner, step, interrupting)
    with pytest.raises(KeyboardInterrupt):
        builder.build()
    assert (open_in(tmp_path), memory.used) == ([], 0)
    for thread in threading.enumerate():
        if thread.name.startswith("edgepack-build"):  # Interrupted while it started, it ends unjoined.
            thread.join(60)
            assert not thread.is_alive()


@pytest.mark.parametrize("progress", [True, False])
def test_a_terminal_sees_progress_unless_told_otherwise(monkeypatch, progress):
    pytest.importorskip("tqdm")
    monkeypatch.setattr(_progress, "_DELAY", 0)
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    threads = threading.active_count()
    with open(terminal, "w") as file, contextlib.redirect_stderr(file), open(screen, "rb", 0) as shown:
        in_chunks([], [1], [2], progress=progress)
        print("end", file=file, flush=True)
        text = b""
        while not text.endswith(b"end\r\n"):
            text += shown.read(4096)
    assert (b"sorting" in text, text.count(b"\n"), threading.active_count()) == (progress, 1, threads)


def test_a_thread_builds_while_the_main_one_ends(python):
    code = """
        import threading
        from edgepack.table.pipeline._image import ImageBuilder
        started, add_edges, ids = threading.Event(), ImageBuilder.add_edges, np.arange(200_000)
        def late(*arguments):
            started.set()
            threading.main_thread().join()
            add_edges(*arguments)
        def build():
            print([ep.GraphTable.from_edges(ids, ids, memory=ep.Reservation("cpu")).num_edges for _ in range(2)])
        ImageBuilder.add_edges = late
        threading.Thread(target=build).start()
        started.wait()
    """
    assert python(code, EDGEPACK_THREADS="2") == "[200000, 200000]"


@pytest.mark.parametrize("spare", [0, 1])
def test_a_system_without_threads_to_spare(small_pieces, monkeypatch, spare):
    start, started, edges = threading.Thread.start, itertools.count(), skewed_edges(0, 300, 5000)

    def refusing(thread):
        if next(started) >= spare:
            raise RuntimeError("can't start new thread")
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", refusing)
    oracle = Oracle(*edges)
    assert lists_of(in_chunks([], *edges), oracle.keys) == [oracle.lists[key] for key in oracle.keys]
    assert next(started) == spare + 1


def test_a_threads_error_reaches_the_caller(small_pieces, monkeypatch):
    monkeypatch.setattr(_runs, "MAX_DEGREE", 600)
    with pytest.raises(ep.InputError, match="a node has 5000 edges; a table holds at most 600"):
        in_chunks([], np.zeros(5000, int), np.arange(5000))
    assert "edgepack-build" not in [thread.name for thread in threading.enumerate()]


def test_nodes_without_edges_cost_nothing_where_most_have_none():
    small, nodes = ep.Reservation("cpu", limit="8MiB"), 2**32 - 1
    graph = ep.GraphTable.from_edges([0, nodes - 1], [1, 7], num_nodes=nodes, memory=small)
    assert graph.nbytes < 512
    assert lists_of(graph, [0, 1, nodes - 2, nodes - 1]) == [[1], [], [], [7]]
    assert ep.GraphBuilder(num_nodes=nodes, memory=small).build().degree([0, nodes - 1]).tolist() == [0, 0]


@pytest.mark.footprint
@pytest.mark.parametrize(("limit", "most"), [(None, 12 * 6_000_000), ("32MiB", 2**25)])
def test_the_peak_of_host_memory(python, limit, most):
    code = f"""
        from pathlib import Path
        def status(name):
            return 1024 * int(Path("/proc/self/status").read_text().partition(name)[2].split()[0])
        rng, memory = np.random.default_rng(0), ep.Reservation("cpu")
        rng.integers(100_000, size=(2, 50_000))
        before = status("VmRSS:")
        builder = ep.GraphBuilder(host_limit={limit!r}, temp_dir=".", memory=memory)
        for _ in range(120):
            builder.add(*rng.integers(100_000, size=(2, 50_000)))
        graph = builder.build()
        print(status("VmHWM:") - before - {limit is not None} * graph.nbytes)
    """
    assert int(python(code, EDGEPACK_THREADS="2")) <= most
