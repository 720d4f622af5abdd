"""What updated() promises beyond the right edges, which test_update_sequences.py checks."""

import datetime
import threading
import warnings
from pathlib import Path

import numpy as np
import pytest

import edgepack as ep
from edgepack.table._stored import image_of
from edgepack.table.pipeline import _image, _merger
from edgepack.table.updating._relations import RelationReader
from support.edges import listed_edges
from support.oracle import skewed_edges
from support.saved import Saved

BUYS, FOLLOWS = ("user", "buys", "item"), ("user", "follows", "user")
COUNTS = np.arange(30_000)


def day(text):
    return np.datetime64(text)


@pytest.fixture
def shop(memory):
    edges = {BUYS: (["ann", "bo"], [2, 7]), FOLLOWS: (["ann"], ["bo"])}
    times = {BUYS: [day("2024-01-01"), day("2024-01-02")], FOLLOWS: [day("2020-01-01")]}
    return ep.TypedGraph.from_edges(edges, times=times, reverse={BUYS: True}, edge_ids=True, memory=memory)


def test_ids_go_on_from_all_that_were_ever_given(memory):
    graph = ep.GraphTable.from_edges([1, 1, 2], [2, 2, 3], dedupe=True, edge_ids=True, memory=memory)
    graph = graph.updated(remove=([2], [3])).updated(add=([1, 2], [2, 3]))
    assert listed_edges(graph) == [(1, 2, None, None, 0), (2, 3, None, None, 4)]


def test_a_node_that_is_removed_and_added_loses_its_edges_and_its_time(memory):
    graph = ep.GraphTable.from_edges([1, 3], [2, 2], node_times=([2], [9]), memory=memory)
    new = graph.updated(remove_nodes=[2], add=([1], [2]))
    assert listed_edges(new) == [(1, 2, None, None, None)]
    assert ep.NeighborSampler(new, [1], temporal="last").sample([1], seed_times=[0]).nodes.tolist() == [1, 2]


def test_a_table_can_be_emptied_and_filled(memory):
    empty = ep.GraphTable.from_edges(["a"], ["b"], weights=[2], memory=memory).updated(remove_nodes=["a", "b"])
    assert (empty.num_nodes, empty.num_edges, list(empty.names)) == (0, 0, [])
    for start in empty, ep.GraphTable.from_edges([], [], weights=[], memory=memory):
        filled = start.updated(add={"src": ["z"], "dst": ["y"], "weights": [0.3]})
        assert listed_edges(filled) == [("z", "y", 0.3, None, None)]


def test_a_relation_that_does_not_change_is_copied_unread(shop, monkeypatch):
    merged, update = [], _image.update_relation
    monkeypatch.setattr(_image, "update_relation", lambda number, *rest: merged.append(number) or update(number, *rest))
    new = shop.updated(add={"follows": {"src": ["bo"], "dst": ["ann"], "times": [day("2024-02-01")]}})
    assert merged == [1]
    assert listed_edges(new, BUYS) == listed_edges(shop, BUYS)
    assert new.names["user"] is shop.names["user"]
    assert image_of(shop.updated()).header == image_of(shop).header


@pytest.mark.parametrize(
    ("given", "added", "is_patched"),
    [
        ({}, {}, True),
        ({}, {"dst": [1024] * 70}, False),  # A long row has a neighbour beyond the width of the old indices.
        ({"weights": COUNTS % 5 + 1}, {"weights": [3]}, True),
        ({"weights": COUNTS % 5 + 1}, {"weights": [0]}, False),
        ({"weights": COUNTS % 5 + 1}, {"weights": [0.1]}, False),
        ({"weights": COUNTS % 5 / 10}, {"weights": [0.3]}, True),
        ({"weights": COUNTS % 5 / 10}, {"weights": [0.5]}, False),
        ({"times": COUNTS * 60 % 6000}, {"times": [600]}, True),
        ({"times": COUNTS * 60 % 6000}, {"times": [601]}, False),
        ({"times": COUNTS * 60 % 6000}, {"times": [-60]}, False),
        ({"times": COUNTS * 60 % 6000}, {"times": [6 * 10**9]}, True),
        ({"times": COUNTS, "edge_ids": True}, {"times": [30_000]}, True),
        ({"times": COUNTS, "edge_ids": True}, {"times": [29_000]}, True),
    ],
)
def test_only_the_changed_rows_are_read_while_the_old_codings_serve(memory, monkeypatch, given, added, is_patched):
    src, dst = np.random.default_rng(0).integers(1024, size=(2, len(COUNTS)))
    added = {"dst": [9]} | added
    added["src"] = [5] * len(added["dst"])
    graph, read = ep.GraphTable.from_edges(src, dst, memory=memory, **given), []
    monkeypatch.setattr(
        RelationReader, "rows", lambda reader, rows, run=RelationReader.rows: read.extend(rows) or run(reader, rows)
    )
    new = graph.updated(add=added)
    assert (read == [5, 1023]) == is_patched
    columns = {"src": src, "dst": dst} | given
    fresh = ep.GraphTable.from_edges(
        **columns | {key: np.append(columns[key], added[key]) for key in added}, memory=memory
    )
    assert listed_edges(new) == listed_edges(fresh)
    if "times" in given:
        batches = [
            ep.NeighborSampler(each, [-1], temporal="last").sample([5], seed_times=[700]) for each in (new, fresh)
        ]
        assert batches[0].nodes.tolist() == batches[1].nodes.tolist()


def test_finer_dates_widen_every_relation(shop):
    noon = datetime.datetime(2024, 1, 3, 12)
    new = shop.updated(add={BUYS: {"src": ["cy"], "dst": [2], "times": np.array([noon], "datetime64[s]")}})
    assert [edge[3] for edge in listed_edges(new, BUYS)][1:] == [datetime.datetime(2024, 1, 2), noon]
    assert {new.edges(name).times.dtype for name in new.edge_types} == {np.dtype("datetime64[s]")}


@pytest.mark.parametrize(
    ("stored", "added", "dtype"),
    [([1, 2], [3.0], "int64"), ([1, 2], [2.5], "float64"), ([0.5, 1], [3], "float64"), ([1, 2], [2**63], "uint64")],
)
def test_times_keep_their_type_unless_the_new_ones_need_another(memory, stored, added, dtype):
    graph = ep.GraphTable.from_edges([0, 1], [1, 2], times=stored, memory=memory)
    times = graph.updated(add={"src": [2], "dst": [0], "times": added}).edges().times
    assert (times.tolist(), times.dtype) == (stored + added, dtype)


@pytest.mark.parametrize(("stored", "added"), [([2**53 + 1], [0.5]), ([-1], [2**63]), ([1], [day("2024")])])
def test_times_that_no_one_type_holds_are_refused(memory, stored, added):
    graph = ep.GraphTable.from_edges([0], [1], times=stored, memory=memory)
    with pytest.raises(ep.InputError, match="the stored and the added times mix"):
        graph.updated(add={"src": [2], "dst": [0], "times": added})


@pytest.mark.parametrize(
    ("times", "before", "left"),
    [
        ([1, 2, 3], 2, 2),
        ([1, 2, 3], 2.5, 1),
        ([1, 2, 3], np.array(3), 1),
        ([1, 2, 3], -np.inf, 3),
        ([1, 2, 3], 2**63, 0),
        ([2**53, 2**53 + 1, 2**53 + 2], 2**53 + 1, 2),
        ([2.0**53, 2.0**53 + 2], 2**53 + 1, 1),
        (np.array([0, 2**64 - 1], np.uint64), -1, 2),
        (np.array(["2024-01-01", "2024-01-02"], "M8[D]"), datetime.datetime(2024, 1, 1, 0, 0, 1), 1),
        (np.array(["2024-01-01", "2024-01-02"], "M8[D]"), datetime.datetime(2024, 1, 1), 2),
        (np.array(["2024-01-01", "2024-01-02"], "M8[ns]"), datetime.date(2024, 1, 2), 1),
        (np.array(["2024-01-01", "2024-01-02"], "M8[ns]"), datetime.date(9999, 1, 1), 0),
        (np.array(["2024-01-01", "2024-01-02"], "M8[ns]"), datetime.date(1, 1, 1), 2),
    ],
)
def test_before_compares_exactly(times, before, left):
    graph = ep.GraphTable.from_edges([0] * len(times), [1] * len(times), times=times, memory=ep.Reservation("cpu"))
    assert graph.updated(before=before).edges().times.tolist() == np.array(times)[len(times) - left :].tolist()


def test_rounded_weights_are_not_rounded_further(memory):
    src, dst = skewed_edges(1, 100, 2000)
    weights = np.random.default_rng(0).random(len(src))
    graph = ep.GraphTable.from_edges(src, dst, weights=weights, weight_bits=8, memory=memory)
    new = graph.updated(add={"src": [500], "dst": [501], "weights": [np.pi]})
    assert listed_edges(new) == [*listed_edges(graph), (500, 501, 201 / 64, None, None)]
    assert new.nbytes < 1.05 * graph.nbytes


@pytest.mark.parametrize("kind", ["sorted", "log"])
@pytest.mark.parametrize("moves", [[], [1]])
def test_a_large_table_stays_as_small_as_a_fresh_build(monkeypatch, kind, moves):
    monkeypatch.setattr(_merger, "WINDOW_WORDS", 1500)  # Only some of so many runs are measured.
    src, dst = np.random.default_rng(0).integers(2000, size=(2, 60_000)) * 2
    if kind == "sorted":
        src[:-600].sort()
    times = np.arange(len(src)) * 7 // 3 if kind == "log" else None

    def build(rows):
        options = {"direction": "in", "edge_ids": True, "memory": ep.Reservation("cpu")}
        return ep.GraphTable.from_edges(src[rows], dst[rows], times=None if times is None else times[rows], **options)

    added = {"src": src[-600:], "dst": dst[-600:], "times": None if times is None else times[-600:]}
    new, fresh = build(slice(-600)).updated(add=added, nodes=moves), build(slice(None))
    assert listed_edges(new) == listed_edges(fresh)
    assert new.nbytes < 1.03 * fresh.nbytes


def test_integers_are_keys_of_named_nodes_unless_they_could_be_names(memory):
    graph = ep.GraphTable.from_edges(["ann", "bo"], ["bo", "1a"], memory=memory)
    assert [edge[:2] for edge in listed_edges(graph.updated(add=([0], ["al"]), remove_nodes=[2]))] == [("1a", "al")]
    with pytest.raises(ep.InputError, match="integers, which may be keys or the digits of names"):
        graph.updated(nodes=["5"]).updated(remove_nodes=[1])
    with pytest.raises(ep.UnknownKeyError, match="give a new one as a string"):
        graph.updated(add=([0], [17]))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"add": {BUYS: (["ann"], [2])}},
            "has src, dst, but must be a dict or DataFrame with exactly src, dst, times",
        ),
        ({"add": {BUYS: {"src": [], "dst": [], "times": [], "weight": []}}}, "has src, dst, times, weight, but"),
        ({"add": {BUYS: "today.csv"}}, "is a path, but must be the edges"),
        ({"add": (["ann"], [2])}, "add must be a mapping by type"),
        ({"add": {"rev_buys": ([2], ["ann"])}}, "changes with its original"),
        ({"add": {"sells": ([2], ["ann"])}}, "unknown edge type 'sells'"),
        ({"remove": {BUYS: (["ann"], [2, 7])}}, "has 1 entries but dst"),
        ({"remove": {BUYS: ([], []), "buys": ([], [])}}, "twice"),
        ({"remove": {BUYS: (["ann"], [9])}}, r'\[0\] is 9, which is not a node of the graph; .*missing="empty"'),
        ({"remove_nodes": {"user": ["ann", "zed"]}}, r"remove_nodes\['user'\]\[1\] is 'zed', which is not a node"),
        ({"nodes": {"item": ["lamp"]}}, "holds names, such as 'lamp', but these nodes have integer keys"),
        ({"nodes": {"shop": [1]}}, "unknown node type 'shop'"),
        ({"node_times": {"item": ([2, 2], [day("2024"), day("2025")])}}, "the key 2 at 0 and 1"),
        ({"node_times": {"item": ([2], [5])}}, "mix dates and numbers"),
        ({"before": 5}, "before is a number, but the table's times are dates"),
        ({"dedupe": "yes"}, "dedupe"),
    ],
)
def test_bad_changes_are_refused(shop, changes, message):
    used = shop.memory.used
    with pytest.raises((ep.InputError, ep.UnknownKeyError), match=message):
        shop.updated(**changes)
    assert shop.memory.used == used


def test_before_needs_times(memory):
    with pytest.raises(ep.InputError, match="have none of their own"):
        ep.GraphTable.from_edges([1], [2], node_times=([2], [5]), memory=memory).updated(before=9)


def test_removals_may_be_allowed_to_name_what_is_no_node(shop):
    changes = {"remove": {BUYS: (["zed", "ann"], [2, 2])}, "remove_nodes": {"item": [99]}}
    assert [edge[:2] for edge in listed_edges(shop.updated(**changes, missing="empty"), BUYS)] == [("bo", 7)]


def test_a_full_reservation_leaves_the_old_table_whole(device):
    with ep.Reservation(device) as memory, ep.Reservation(device, limit="2MiB") as full:
        graph = ep.GraphTable.from_edges(*skewed_edges(2, 300, 3000), memory=memory)
        before, used, filler = listed_edges(graph), memory.used, full.allocate(2**21, owner="model")
        with pytest.raises(ep.OutOfMemoryError):
            graph.updated(add=([1], [2]), memory=full)
        assert (memory.used, listed_edges(graph)) == (used, before)
        del filler
        assert graph.updated(add=([1], [2]), memory=full).memory is full


def test_a_sampler_of_the_old_table_goes_on(memory):
    graph = ep.GraphTable.from_edges(*skewed_edges(2, 300, 3000), num_nodes=300, memory=memory)
    sampler, done, batches = ep.NeighborSampler(graph, [3, 2]), threading.Event(), []

    def sample():
        batches.append(sampler.sample(range(20), random_seed=0).nodes.tolist())
        return done.is_set()

    sample()
    thread = threading.Thread(target=lambda: list(iter(sample, True)))
    thread.start()
    try:
        updates = [graph.updated(remove_nodes=[step], add=([999], [step + 1])).num_nodes for step in range(3)]
    finally:
        done.set()
        thread.join()
    assert updates == [300] * 3
    assert batches == [batches[0]] * len(batches)


def test_a_mapped_table_and_replicas(gpus, tmp_path):
    with ep.Reservation(gpus(2)) as memory:
        graph = ep.GraphTable.from_edges([1], [2], memory=memory, placement="replicate")
        new = graph.updated(add=([2], [3]))
        assert image_of(new).storage.placement == image_of(graph).storage.placement == "replicate"
        new.save(tmp_path / "graph")
    mapped = ep.load(tmp_path / "graph", ep.Reservation("cpu"), mmap=True)
    mapped.updated(remove_nodes=[1]).save(tmp_path / "graph")
    assert (mapped.num_edges, listed_edges(ep.load(tmp_path / "graph", mapped.memory))) == (
        2,
        [(2, 3, None, None, None)],
    )


def test_version_1_does_not_know_about_dedupe():
    graph = ep.load(Path(__file__).parent / "golden/v1/ring.edgepack", ep.Reservation("cpu"))
    edges = graph.edges()
    again = edges.src.numpy()[:1], edges.dst.numpy()[:1]
    with pytest.warns(ep.EdgepackWarning, match="say dedupe=True or dedupe=False"):
        assert graph.updated(add=again).num_edges > graph.num_edges
    with warnings.catch_warnings(action="error"):
        assert graph.updated(add=again, dedupe=True).updated(add=again).num_edges == graph.num_edges


def test_what_loading_leaves_unchecked_is_refused(tmp_path, monkeypatch):
    memory = ep.Reservation("cpu")
    ep.GraphTable.from_edges([0, 0], [1, 2], weights=[0.1, 0.7], memory=memory).save(path := tmp_path / "graph")
    saved = Saved(path.read_bytes())
    saved.tensors["graph/weights/0/values"][16:24] = np.float64("nan").tobytes()
    with pytest.raises(ep.InputError, match="damaged: a weight"):
        ep.load(saved.write(path), memory).updated(nodes=[9])

    def reversed_lists(reader, rows, read=RelationReader.rows):
        return (found := read(reader, rows))._replace(neighbors=found.neighbors[::-1].copy())

    monkeypatch.setattr(RelationReader, "rows", reversed_lists)
    with pytest.raises(ep.InputError, match="damaged: a list is not sorted"):
        ep.GraphTable.from_edges([0, 0], [1, 2], memory=memory).updated(nodes=[9])


def test_indices_in_takes_keys_or_names(memory):
    named = ep.GraphTable.from_edges(["a", "b"], ["b", "c"], memory=memory)
    numbered = ep.GraphTable.from_edges([5, -1], [7, 5], memory=memory)
    assert named.indices_in(["c", "x", "a"]).tolist() == [2, -1, 0]
    assert named.indices_in(named.names).tolist() == numbered.indices_in(numbered.keys()).tolist() == [0, 1, 2]
    assert numbered.indices_in([2**64 - 1, 5]).tolist() == [1, -1, 0]
    assert numbered.indices_in([]).tolist() == [-1] * 3
    assert numbered.indices_in([5]).device == memory.devices[0]
    for new, old, message in (
        (named, named.keys(), "the keys of names move"),
        (numbered, named, "old has names"),
        (numbered, [5, 5], "repeats a node"),
        (named, ["a", "a"], "repeats a node"),
    ):
        with pytest.raises(ep.InputError, match=message):
            new.indices_in(old)


@pytest.mark.footprint
def test_peak_memory_follows_the_table_and_not_the_edges(python, tmp_path):
    src, dst = np.random.default_rng(0).integers(2**13, size=(2, 2**24), dtype=np.uint16)
    ep.GraphTable.from_edges(src, dst, memory=ep.Reservation("cpu")).save(tmp_path / "graph")
    program = """
        import re, pathlib
        def status(name):
            return 1024 * int(re.search(name + r":\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
        graph = ep.load("graph", ep.Reservation("cpu"))
        before = status("VmRSS")
        new = graph.updated(add=np.random.default_rng(1).integers(9000, size=(2, 2**15)))
        print((status("VmHWM") - before) / new.num_edges)
    """
    # By default glibc raises this threshold, and then keeps freed windows in whichever threads happened to have them.
    assert float(python(program, EDGEPACK_THREADS="2", MALLOC_MMAP_THRESHOLD_="131072")) < 2.5


def test_changes_come_as_frames_and_as_empty_columns_of_text():
    pd, pa = pytest.importorskip("pandas"), pytest.importorskip("pyarrow")
    graph, nothing = ep.GraphTable.from_edges(["a"], ["b"], times=np.array([1], "M8[s]")), pa.array([], pa.string())
    frame = pd.DataFrame({"dst": ["a"], "src": ["c"], "times": np.array([5], "M8[s]")})
    edges = graph.updated(add=frame, nodes=nothing, remove_nodes=nothing).edges()
    assert (edges.src.tolist(), edges.dst.tolist(), edges.times.numpy().view("i8").tolist()) == ([0, 2], [1, 0], [1, 5])
    assert ep.GraphTable.from_edges([1], [2]).updated(add=pd.DataFrame({"src": [3], "dst": [1]})).num_edges == 2
    for change, words in [
        ({"remove": frame[["src", "dst"]]}, r"remove must be a pair, \(src, dst\)"),
        ({"remove_nodes": "a"}, "a list of keys or names, not the single string 'a'"),
        ({"before": "2026-01-02"}, "before holds text; give numbers, or dates such as np.datetime64"),
    ]:
        with pytest.raises(ep.InputError, match=words):
            graph.updated(**change)
