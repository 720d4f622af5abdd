"""propagate, against dense matrices and against the documented order of its sums."""

import numpy as np
import pytest

import edgepack as ep
from edgepack.backend import _cpu
from edgepack.table import _propagate_ops
from support import gpu, shop
from support.oracle import skewed_edges

NODES = 70
_RNG = np.random.default_rng(0)
# Node 3 has four pieces and node 69 two; the last node but one has no edge.
SRC, DST = np.hstack([skewed_edges(0, NODES - 2, 500), [[3] * 3100 + [69] * 1025, _RNG.integers(60, size=4125)]])
WEIGHTS = _RNG.integers(5, size=len(SRC)) * 0.25 * (SRC != 5)
X = _RNG.normal(size=(NODES, 3))


def expected(x, reduce="sum", normalize=None, weights=None, rows=SRC, neighbors=DST, size=NODES):
    weights = np.ones(len(rows)) if weights is None else np.asarray(weights, float)
    totals, factors = np.bincount(rows, weights, size), weights
    if normalize:
        roots = np.sqrt(totals[rows]) * np.sqrt(np.bincount(neighbors, weights)[neighbors])
        factors = weights / np.where(roots > 0, roots, 1)
    terms = factors[:, None] * np.asarray(x, float).reshape(len(x), -1)[neighbors]
    found = np.full((size, terms.shape[1]), -np.inf if reduce == "max" else 0.0)
    (np.maximum if reduce == "max" else np.add).at(found, rows, terms)
    found[np.bincount(rows, minlength=size) == 0] = 0
    return (found / np.where(totals > 0, totals, 1)[:, None] if reduce == "mean" else found).reshape(
        size, *np.shape(x)[1:]
    )


def in_documented_order(x):
    found = np.zeros((NODES, x.shape[1]), x.dtype)
    for row in range(NODES):
        terms = x[np.sort(DST[row == SRC])]
        for start in range(0, len(terms), 1024):
            found[row] += terms[start : start + 1024].cumsum(axis=0)[-1]
    return found


def build(memory, **options):
    return ep.GraphTable.from_edges(SRC, DST, num_nodes=NODES, memory=memory, **options)


@pytest.fixture
def small_windows(monkeypatch):
    """A hub's pieces then fall into several slices."""
    monkeypatch.setattr(_propagate_ops, "WINDOW_ROWS", 32)
    monkeypatch.setattr(_propagate_ops, "SLICE_BYTES", 50)


@pytest.mark.parametrize("reduce", ["sum", "mean", "max"])
@pytest.mark.parametrize("normalize", [None, "symmetric"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.usefixtures("small_windows")
def test_it_equals_the_dense_result_with_the_same_bytes_everywhere(memory, reduce, normalize, weighted):
    graph, on_host = (build(each, weights=WEIGHTS) for each in (memory, ep.Reservation("cpu")))
    options = {"reduce": reduce, "normalize": normalize, "weighted": weighted}
    for x, tolerance in (X, 1e-12), (X.astype(np.float32), 1e-4):
        found = graph.propagate(x, **options).numpy()
        assert (found.dtype, found.tobytes()) == (x.dtype, on_host.propagate(x, **options).numpy().tobytes())
        np.testing.assert_allclose(
            found, expected(x, reduce, normalize, WEIGHTS if weighted else None), tolerance, tolerance
        )


@pytest.mark.parametrize("level", _cpu.LEVELS)
@pytest.mark.parametrize("threads", [1, 5])
@pytest.mark.parametrize("width", [1, 64, 531])
def test_sums_are_in_one_order_at_every_level(level, threads, width, monkeypatch):
    monkeypatch.setenv("EDGEPACK_CPU_LEVEL", level)
    monkeypatch.setenv("EDGEPACK_THREADS", str(threads))
    x, graph = np.random.default_rng(1).normal(size=(NODES, width)).astype(np.float32), build(ep.Reservation("cpu"))
    assert graph.propagate(x).numpy().tobytes() == in_documented_order(x).tobytes()


def test_wide_rows_and_ranges(memory):
    x, graph = _RNG.normal(size=(NODES, 131)).astype(np.float32), build(memory)
    parts = [
        graph.propagate(x, start=start, stop=stop).numpy() for start, stop in [(0, 3), (3, 3), (3, -1), (-1, None)]
    ]
    assert np.vstack(parts).tobytes() == in_documented_order(x).tobytes()


def test_ranges_keep_their_normalization_until_the_graph_goes(memory):
    graph = build(memory)
    whole = graph.propagate(X, normalize="symmetric").tolist()
    assert memory.used == graph.nbytes
    parts = [graph.propagate(X, normalize="symmetric", start=start, stop=start + 35).tolist() for start in (0, 35)]
    assert (parts[0] + parts[1], memory.report().owners["GraphTable 1 normalization"]) == (whole, 768)
    del graph
    assert memory.used == 0


@pytest.mark.parametrize(
    "weights",
    [_RNG.random(len(SRC)), _RNG.choice([0.1, np.pi, 1e9], len(SRC)), np.ldexp(WEIGHTS, 900), np.ldexp(WEIGHTS, -900)],
    ids=["rounded", "table", "huge", "tiny"],
)
def test_any_weights_beside_times(memory, weights):
    graph = build(memory, weights=weights, times=np.arange(len(SRC)) % 17)
    found = graph.propagate(X, weighted=True, normalize="symmetric").numpy()
    np.testing.assert_allclose(found, expected(X, "sum", "symmetric", weights), 1e-6, 1e-7)


def test_relations_and_directions(memory):
    graph, x = shop.build(memory, "in"), _RNG.normal(size=(60, 2))
    users, items = (
        graph.index(keys, kind).numpy() for keys, kind in zip(shop.EDGES[shop.BUYS], ("user", "item"), strict=True)
    )
    for kind, rows, neighbors in ("buys", items, users), (shop.BOUGHT, users, items), ("has", users[:0], users[:0]):
        weights = shop.WEIGHTS[shop.BUYS][: len(rows)]
        found = graph.propagate(x, edge_type=kind, weighted=True, normalize="symmetric").numpy()
        np.testing.assert_allclose(found, expected(x, "sum", "symmetric", weights, rows, neighbors, 60), atol=1e-12)
    both = ep.GraphTable.from_edges([0, 0], [0, 1], direction="both", memory=memory)
    assert both.propagate([1, 10]).tolist() == [11, 1]


@pytest.mark.parametrize(
    "x",
    [
        X[:, 0],
        X[:, :0],
        X.astype(np.float16),
        (X * 9).astype(np.int8),
        (X > 0),
        np.uint64(2**63) * (X > 0),
        np.asfortranarray(X),
        X[::-1, 1:],
        np.broadcast_to(X[0], X.shape),
        X.astype(">f4"),
        np.stack([X, -X], 2),
    ],
    ids=lambda x: f"{x.dtype}{x.shape}{x.strides}",
)
def test_any_matrix_of_real_numbers(memory, x):
    found = build(memory).propagate(x, stop=3).numpy()
    assert found.dtype == (np.float64 if x.dtype == np.float64 else np.float32)
    np.testing.assert_allclose(found, expected(x)[:3], 1e-5, 1e-4)


@pytest.mark.parametrize(
    ("dtype", "storage"),
    [("f4", None), ("f8", None), ("f2", None), ("i2", None), ("f4", "float16"), ("f4", "bfloat16"), ("f4", "int8")],
)
def test_a_feature_table_gives_what_its_gathered_rows_do(memory, device, dtype, storage):
    graph = build(memory)
    own = ep.Reservation(
        device, spill="none" if device == "cpu" else "host"
    )  # A table that may spill is stored in another order.
    features = ep.FeatureTable(graph, (X * 9).astype(dtype), storage=storage, memory=own)
    rows = features.gather(graph.keys())
    found = graph.propagate(features, stop=3)
    assert found.numpy().tobytes() == graph.propagate(rows, stop=3).numpy().tobytes()
    np.testing.assert_allclose(found.numpy(), expected(rows.numpy())[:3], 1e-5, 1e-4)


def test_what_is_not_a_number(memory):
    graph = ep.GraphTable.from_edges([0, 0, 1, 1, 2], [0, 1, 2, 3, 1], memory=memory)
    x = np.float32([np.inf, -np.inf, -np.nan, 1])
    assert graph.propagate(x).numpy().tobytes() == np.float32([np.nan, np.nan, -np.inf, 0]).tobytes()
    assert graph.propagate(x, reduce="max").numpy().tobytes() == np.float32([np.inf, np.nan, -np.inf, 0]).tobytes()


def test_out_may_be_other_columns_of_the_same_array():
    graph, wide = build(ep.Reservation("cpu")), np.zeros((NODES, 9))
    wide[:, :3] = X
    for out in wide[:, 3:6], wide[::-1, 6:], np.zeros((3, NODES)).T:
        assert graph.propagate(wide[:, :3], out=out) is out
        assert out.tolist() == graph.propagate(X).tolist()
    for out in wide[:, :3], wide[:, 2:5], wide[::-1, :3]:
        with pytest.raises(ep.InputError, match="out shares memory with x"):
            graph.propagate(wide[:, :3], out=out)


def test_inputs_and_outputs_on_the_gpu():
    graph, x = build(ep.Reservation("cuda:0")), X.astype(np.float32)
    rows, out = (ep.FeatureTable(graph, x).gather(graph.keys()) for _ in range(2))
    with gpu.context(), gpu.Stream() as stream:
        assert graph.propagate(rows, out=out, stream=stream).numpy().tobytes() == in_documented_order(x).tobytes()
        with pytest.raises(ep.InputError, match="out shares memory with x"):
            graph.propagate(rows, out=rows)
    assert build(ep.Reservation("cpu")).propagate(rows).tolist() == out.tolist()
    with pytest.raises(ep.InputError, match="out is on cpu, but the table is on cuda:0"):
        graph.propagate(rows, out=x)


def test_it_stays_within_a_budget_that_the_whole_result_exceeds():
    memory, nodes = ep.Reservation("cpu", limit="8MiB"), 100_000
    graph = ep.GraphTable.from_edges(np.arange(nodes), np.arange(nodes)[::-1], memory=memory)
    x = np.arange(nodes * 32, dtype=np.float32).reshape(nodes, 32)
    with pytest.raises(ep.OutOfMemoryError):
        graph.propagate(x)
    assert np.array_equal(graph.propagate(x, start=50_000, stop=60_000), x[::-1][50_000:60_000])
    assert np.array_equal(graph.propagate(x, out=np.empty_like(x)), x[::-1])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"x": X[1:]}, "x has 69 rows, but the lists name the 70 nodes"),
        ({"x": 1.0}, "x must have a row for each node"),
        ({"x": X * 1j}, "real numbers, not complex128"),
        ({"x": ["a"] * NODES}, "x must be an array of numbers"),
        ({"reduce": "min"}, "reduce must be one of 'sum', 'mean', 'max'"),
        ({"normalize": True}, "normalize, unless None, must be one of 'symmetric'"),
        ({"weighted": True}, "weighted=True needs weights, and the table was built without weights="),
        ({"out": np.zeros((NODES, 3), np.float32)}, r"out must be float64 of shape \(70, 3\), not float32"),
        ({"edge_type": "buys"}, "a GraphTable has no edge type"),
    ],
)
def test_bad_arguments(arguments, words):
    with pytest.raises(ep.InputError, match=words):
        build(ep.Reservation("cpu")).propagate(**{"x": X} | arguments)


def test_a_feature_table_must_have_the_neighbors_rows():
    graph = shop.build(ep.Reservation("cpu"))
    users = ep.FeatureTable(graph, np.ones(60), node_type="user")
    with pytest.raises(
        ep.InputError, match="rows of nodes of type 'user', but the lists name the 60 nodes of type 'item'"
    ):
        graph.propagate(users, edge_type="buys")
    with pytest.raises(ep.InputError, match="a FeatureTable of another graph"):
        shop.build(graph.memory, "in").propagate(users, edge_type="buys")
