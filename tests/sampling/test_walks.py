import contextlib
import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import edgepack as ep
from support import gpu, graphs
from support.oracle import Oracle, patterns, skewed_edges
from support.walks import visited

KINDS = [{}, {"weighted": True}, {"p": 0.5, "q": 2}, {"p": 4, "q": 0.25, "weighted": True}]
SHOP = {("user", "buys", "item"): ([5, 6], [5, 9]), ("item", "in", "shelf"): ([5], [1])}


def contents(walks):
    return walks.nodes.tolist(), walks.indices.tolist(), walks.lengths.tolist()


@pytest.mark.parametrize("options", KINDS, ids=str)
def test_steps_are_edges_and_rows_repeat_their_last_node(options, monkeypatch):
    keys = np.random.default_rng(0).integers(2**64, size=400, dtype=np.uint64)
    src, dst = keys[skewed_edges(0, 400, 2000)]
    oracle, found = Oracle(src, dst), []
    for device, threads, dtype in ("cpu", "1", "int64"), ("cpu", "3", "int32"), ("cuda:0", "1", "int32"):
        monkeypatch.setenv("EDGEPACK_THREADS", threads)
        graph = ep.GraphTable.from_edges(src, dst, weights=1 + src % 5 + dst % 3, memory=ep.Reservation(device))
        walks = ep.RandomWalker(graph, 34, index_dtype=dtype, **options).walk(dst[:263], random_seed=(1, 2))
        assert (walks.nodes.dtype, walks.indices.dtype, walks.lengths.dtype) == (np.uint64, dtype, dtype)
        found.append(contents(walks))
    assert found[0] == found[1] == found[2]
    nodes, indices, lengths = found[0]
    assert [row[0] for row in nodes] == patterns(dst[:263])
    assert indices == [[oracle.index[key] for key in row] for row in nodes]
    assert (min(lengths), max(lengths)) == (1, 35)
    for row, length in zip(nodes, lengths, strict=True):
        assert all(b in oracle.lists[a] for a, b in itertools.pairwise(row[:length]))
        assert row[length:] == [row[length - 1]] * (35 - length)
        assert length == 35 or not oracle.lists[row[-1]]


def test_the_seed_decides(memory):
    graph = ep.GraphTable.from_edges(*zip(*itertools.permutations(range(10), 2), strict=True), memory=memory)
    walker, starts = ep.RandomWalker(graph, 7, p=2, q=0.5), [0] * 1000
    first = walker.walk(starts)
    assert contents(walker.walk(starts, random_seed=first.random_seed)) == contents(first)
    zero, one = (visited(walker.walk(starts, random_seed=seed)) for seed in (0, 1))
    assert len(set(zero) | set(one)) > 1990


def test_dead_ends(memory):
    graph = ep.GraphTable.from_edges([0, 1, 1, 3], [1, 2, 3, 1], num_nodes=5, memory=memory)
    *walks, isolated = visited(ep.RandomWalker(graph, 4, p=2, q=4).walk([0] * 200 + [4], random_seed=0))
    assert set(walks) == {(0, 1, 2), (0, 1, 3, 1, 2), (0, 1, 3, 1, 3)}
    assert isolated == (4,)


@pytest.mark.parametrize("options", KINDS, ids=str)
def test_unknown_starts_no_starts_and_no_steps(memory, options):
    graph = ep.GraphTable.from_edges([-3], [7], weights=[2], memory=memory)
    with pytest.raises(ep.UnknownKeyError, match=r"starts\[1\] is 8"):
        ep.RandomWalker(graph, 2, **options).walk([7, 8, 9])
    walks = ep.RandomWalker(graph, 2, missing="empty", **options).walk([8, -3])
    assert contents(walks) == ([[8, 8, 8], [-3, 7, 7]], [[-1, -1, -1], [1, 0, 0]], [1, 2])
    assert (walks.node_types, len(walks), walks.nodes.device) == (None, 2, memory.devices[0])
    assert ep.RandomWalker(graph, 2, **options).walk([]).nodes.shape == (0, 3)
    assert contents(ep.RandomWalker(graph, 0, **options).walk([-3])) == ([[-3]], [[1]], [1])


def test_a_path_that_does_not_close_and_an_empty_relation(memory):
    edges = SHOP | {("user", "rates", "user"): ([], [])}
    graph = ep.TypedGraph.from_edges(edges, weights={"rates": []}, memory=memory)
    walks = ep.RandomWalker(graph, 2, metapath=["buys", ("item", "in", "shelf")]).walk([5, 6])
    assert contents(walks) == ([[5, 5, 1], [6, 9, 9]], [[0, 0, 0], [1, 1, 1]], [3, 2])
    assert walks.node_types == ["user", "item", "shelf"]
    for options in KINDS:
        assert visited(ep.RandomWalker(graph, 3, metapath=["rates"], **options).walk([6])) == [(6,)]


@pytest.mark.parametrize("weighted", [False, True])
def test_metapaths_of_pgl_toy(data, memory, weighted):
    rows = {name: np.loadtxt(data / f"pgl-toy/u2{name}2i_with_weight.txt") for name in ("click", "buy")}
    edges = {("u", name, "i"): table[:, :2].T.astype(np.int64) for name, table in rows.items()}
    weights = {name: table[:, 2] for name, table in rows.items()}
    graph = ep.TypedGraph.from_edges(edges, weights=weights, reverse=True, memory=memory)
    real = {name: {(a, b) for a, b, w in table.tolist() if w or not weighted} for name, table in rows.items()}
    real |= {f"rev_{name}": {(b, a) for a, b in pairs} for name, pairs in real.items()}
    for path, kind in (["click", "rev_buy", "buy", "rev_click"], "u"), (["rev_buy", "click"], "i"):
        walks = ep.RandomWalker(graph, 23, metapath=path, weighted=weighted).walk(graph.keys(kind), random_seed=0)
        assert walks.node_types == (["u", "i"] if kind == "u" else ["i", "u"]) * 12
        assert walks.lengths.numpy().mean() > 20
        keys = {name: graph.keys(name).tolist() for name in graph.node_types}
        for walk, indices in zip(visited(walks), walks.indices.tolist(), strict=True):
            assert all(step in real[hop] for step, hop in zip(itertools.pairwise(walk), itertools.cycle(path)))
            assert list(walk) == [keys[name][i] for name, i in zip(walks.node_types, indices, strict=True)][: len(walk)]
            assert len(walk) == 24 or all(a != walk[-1] for a, _ in real[path[(len(walk) - 1) % len(path)]])


def test_a_sharded_table_gives_the_same_walks_on_each_gpu(gpus):
    sharded, starts = graphs.build(ep.Reservation(gpus(2))), range(0, graphs.NODES, 9001)
    assert len(graphs.located(sharded.memory)) == len(set(gpus(2)))
    for options, device in itertools.product([{}, {"p": 0.5, "q": 2, "restart": 0.1}], gpus(2)):
        expected = ep.RandomWalker(graphs.reference()[0], 9, **options).walk(starts, random_seed=3)
        walks = ep.RandomWalker(sharded, 9, device=device, **options).walk(starts, random_seed=3)
        assert (contents(walks), walks.nodes.device) == (contents(expected), device)
        found, wanted = (each.pairs(2, negatives=1, random_seed=0).negatives for each in (walks, expected))
        assert (found.tolist(), found.device) == (wanted.tolist(), device)


def test_threads_share_a_walker(memory):
    walker = ep.RandomWalker(ep.GraphTable.from_edges(*skewed_edges(0, 50, 500), num_nodes=50, memory=memory), 5)
    expected = [contents(walker.walk(range(50), random_seed=seed)) for seed in range(8)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda seed: contents(walker.walk(range(50), random_seed=seed)), range(8))) == expected


def shop_walker():
    graph = ep.TypedGraph.from_edges(SHOP, reverse=True, memory=ep.Reservation("cuda:0"))
    return ep.RandomWalker(graph, 2, metapath=["buys", "rev_buys"])


def test_starts_are_read_after_their_producer_wrote_them():
    walker = shop_walker()
    with gpu.context(), gpu.Stream() as side, gpu.Tensor([5], stream=side) as starts, gpu.Tensor([6]) as new:
        side.delay()
        side.copy(starts.address, new.address, 8)
        walks = walker.walk(starts, stream=side)
        assert walks.nodes.tolist() == [[6, 9, 6]]
        assert walks.pairs(1, keys=True, stream=side).context.tolist() == [9, 6, 6, 9]


def test_a_call_waits_once_and_a_failed_one_leaks_nothing(stand_in):
    walker = shop_walker()
    memory, walks = walker.graph.memory, walker.walk([5, 6])
    used = memory.used
    for call in lambda: walker.walk([5]), lambda: walks.pairs(2, negatives=2, exclude=[("user", "user")]):
        before = stand_in.calls()
        call()
        made = stand_in.calls() - before
        assert [(name, count) for name, count in made.items() if "Synchronize" in name] == [("cuStreamSynchronize", 1)]
        for n in range(1, made.total() + 1):
            with stand_in.fail_call(n), contextlib.suppress(ep.DeviceError):
                call()
            assert (memory.used, stand_in.queued()) == (used, 0)


def test_what_cannot_fit_is_refused_with_its_size(memory):
    graph = ep.GraphTable.from_edges([0], [0], memory=memory)
    walks = ep.RandomWalker(graph, 9999).walk([0])
    used = memory.used
    with pytest.raises(ep.OutOfMemoryError, match=rf"RandomWalker \d walks needs .*\({1000 * (16 * 10**9 + 8)} bytes"):
        ep.RandomWalker(graph, 10**9 - 1).walk([0] * 1000)
    with pytest.raises(ep.OutOfMemoryError, match=r"RandomWalker \d pairs needs [\d.]+ TiB"):
        walks.pairs(10**6, negatives=2**31 - 1)
    with pytest.raises(ep.UnknownKeyError):
        ep.RandomWalker(graph, 9).walk([1])
    assert memory.used == used


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"steps": -1}, "steps must be at least 0"),
        ({"steps": 2**40}, "steps must be at most"),
        *(({"p": p}, "p must be a positive, finite number") for p in (0, -1, np.nan, np.inf, "1", True, None)),
        ({"q": 0.0}, "q must be a positive"),
        *(({"restart": restart}, "restart must be a probability") for restart in (-0.1, 1.5, np.nan, "0")),
        ({"weighted": True}, "the graph was built without weights"),
        ({"metapath": ["buys"]}, "a metapath needs a TypedGraph"),
        ({"index_dtype": "int8"}, "index_dtype must be"),
        ({"missing": "skip"}, "missing must be one of"),
        ({"graph": [1]}, "graph must be a GraphTable or a TypedGraph"),
    ],
)
def test_bad_arguments(options, words):
    graph = ep.GraphTable.from_edges([0], [1], memory=ep.Reservation("cpu"))
    with pytest.raises(ep.InputError, match=words):
        ep.RandomWalker(**{"graph": graph, "steps": 2} | options)


@pytest.mark.parametrize(
    ("metapath", "options", "words"),
    [
        (None, {}, "give a metapath.*'buys'"),
        ("buys", {}, "must be a list of one or more"),
        ([], {}, "must be a list of one or more"),
        (["sells"], {}, "unknown edge type 'sells'; the graph has .*'rev_in'"),
        (["buys", "rev_in"], {}, "do not join: hop 0, .*ends at 'item', but hop 1, .*starts from 'shelf'"),
        (["buys"], {}, "must end where it starts, to repeat for 2 steps"),
        (["buys", "in"], {"restart": 0.5}, "must end where it starts, to restart: hop 1"),
        (["buys", "rev_buys"], {"q": 2}, "p and q need a walk over one relation"),
        (["buys", "in"], {"weighted": True}, "'in', 'shelf'.* was built without weights"),
    ],
)
def test_bad_metapaths(metapath, options, words):
    graph = ep.TypedGraph.from_edges(SHOP, weights={"buys": [1, 2]}, reverse=True, memory=ep.Reservation("cpu"))
    with pytest.raises(ep.InputError, match=words):
        ep.RandomWalker(graph, 2, metapath=metapath, **options)
