"""Features from DataFrames, for only some nodes or for more, and carried over to an updated graph."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import edgepack as ep

USERS = pd.DataFrame(
    {"id": ["cy", "ann", "zed"], "age": [30, 41, 5], "score": [0.5, np.nan, 1], "new": [True, False, True]}
)


@pytest.fixture
def graph(memory):
    return ep.GraphTable.from_edges(["ann", "bo"], ["bo", "cy"], edge_ids=True, memory=memory)


def rows_of(features, node_type=()):
    return features.gather(features.graph.keys(*node_type)).numpy()


@pytest.mark.parametrize("kind", [pd.DataFrame, pd.DataFrame.convert_dtypes, pa.table])
@pytest.mark.parametrize("storage", [None, "float16"])
def test_mixed_columns_for_some_nodes_and_some_others(graph, kind, storage):
    features = ep.FeatureTable(graph, kind(USERS), keys="id", extra="ignore", missing="empty", storage=storage)
    np.testing.assert_array_equal(rows_of(features), [[41, np.nan, 0], [0, 0, 0], [30, 0.5, 1]])


def test_a_frame_keeps_the_narrowest_type_that_holds_it(graph):
    frame = pd.DataFrame({0: np.float32([1, 2, 3]), 1: [True, False, True], 2: np.int8([7, 8, 9])})
    assert ep.FeatureTable(graph, frame, keys=graph.keys()).dtype == np.float32
    assert rows_of(ep.FeatureTable(graph, frame[[2]], keys=USERS.id.replace("zed", "bo"))).tolist() == [[8], [9], [7]]


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (USERS, {}, "the column 'id' of values holds .*string, and not numbers; .* keys="),
        (USERS, {"keys": "name"}, "keys must be the title of one column"),
        (USERS[["id"]], {"keys": "id"}, "no column of numbers"),
        (USERS, {"keys": "id"}, r"keys\[2\] is 'zed', which is not one .* extra='ignore'"),
        (
            USERS,
            {"keys": "id", "extra": "ignore"},
            "lacks 1 of the graph's 3 nodes, the first being 'bo'; missing='empty'",
        ),
        (USERS, {"keys": "id", "extra": "skip"}, "extra must be"),
        (pd.DataFrame({"n": pd.array([1, None, 3])}), {}, "'n' of values has no value in row 1"),
        (pd.DataFrame({"n": [2**53 + 1] * 3, "x": [0.5] * 3}), {}, "integers that float64 would round"),
        ([1, 2], {"keys": ["bo", "bo"], "missing": "empty"}, r"keys\[0\] and keys\[1\] are both 'bo'"),
        ([1, 2], {"missing": "empty"}, "whose ids do not count from 0; say whose row each is with keys="),
    ],
)
def test_refusals(graph, values, options, message):
    with pytest.raises((ep.InputError, ep.UnknownKeyError), match=message):
        ep.FeatureTable(graph, values, **options)


def test_rows_need_no_keys_where_ids_count_from_zero(memory, tmp_path):
    graph = ep.GraphTable.from_edges([0], [2], num_nodes=3, memory=memory)
    assert rows_of(ep.FeatureTable(graph, [5, 6, 7, 8], extra="ignore")).tolist() == [5, 6, 7]
    ep.FeatureTable.build(graph, [5, 6], missing="empty", to=tmp_path / "x")
    assert rows_of(ep.load(tmp_path / "x", memory, graph=graph)).tolist() == [5, 6, 0]


@pytest.mark.parametrize("storage", [None, "int8", "bfloat16"])
@pytest.mark.parametrize("spill", ["none", "host"])
def test_rows_follow_their_nodes_bit_for_bit(device, storage, spill):
    rng = np.random.default_rng(0)
    with ep.Reservation(device, spill=spill) as memory:
        old = ep.GraphTable.from_edges(*rng.integers(300, size=(2, 900)) * 3, memory=memory)
        features = ep.FeatureTable(old, rng.normal(size=(old.num_nodes, 5)), storage=storage)
        new = old.updated(add=([1, 4], [2, 0]), remove_nodes=old.keys(5, 20))
        expected = dict(zip(old.keys().tolist(), rows_of(features).tolist(), strict=True))
        expected |= {1: [127] * 5, 0: [-254] * 5}
        carried = features.updated(new, [[127] * 5, [-254] * 5, [9] * 5], keys=[1, 0, 9999], extra="ignore")
        assert rows_of(carried).tolist() == [expected.get(key, [0] * 5) for key in new.keys().tolist()]
        assert (carried.dtype, carried.storage, carried.graph) == (features.dtype, storage, new)


def test_new_rows_may_come_in_index_order(memory):
    rates = "user", "rates", "item"
    old = ep.TypedGraph.from_edges({rates: (["bo"], [7])}, memory=memory)
    new = old.updated(nodes={"user": ["cy", "al"]})
    features = ep.FeatureTable(old, np.int8([2]), node_type="user")
    with pytest.warns(ep.EdgepackWarning, match="byte order"):
        assert rows_of(features.updated(new, [1, 3]), ["user"]).tolist() == [1, 2, 3]
    assert rows_of(features.updated(new), ["user"]).tolist() == [0, 2, 0]
    for values, message in (
        ([1], "1 rows, but 2 of the graph's are new"),
        ([[1], [2]], "each row of the table has"),
        ([1, 300], "int8 cannot hold"),
        ([1, 0.5], "int8 cannot hold"),
    ):
        with pytest.raises(ep.InputError, match=message):
            features.updated(new, values)


def test_edges_keep_their_rows_by_id(graph):
    new = graph.updated(remove=(["ann"], ["bo"]), add=(["cy"], ["ann"]))
    features = ep.FeatureTable(graph, [10, 11], edge_type=True).updated(new, [12])
    assert features.gather(new.edges().edge_ids).tolist() == [11, 12]
    with pytest.raises(ep.InputError, match="no update of one that was given 3"):
        features.updated(graph)


def test_a_frames_integers_stand_for_the_digits_of_names():
    pd = pytest.importorskip("pandas")
    graph, frame = (
        ep.GraphTable.from_edges(["2", "1"], ["10", "0"]),
        pd.DataFrame({"id": [10, 2, 1, 0], "x": [1, 2, 3, 4]}),
    )
    table = ep.FeatureTable(graph, frame, keys="id").updated(graph, pd.DataFrame({"id": [2], "x": [9]}), keys="id")
    assert table.gather(graph.names.encode(["10", "2"])).tolist() == [[1], [9]]
    with pytest.warns(ep.EdgepackWarning, match="keys is a column of integers"):
        ep.FeatureTable(graph, frame[["x"]], keys=frame["id"], extra="ignore", missing="empty")


def test_a_frames_own_index_is_not_passed_over_in_silence():
    pd = pytest.importorskip("pandas")
    graph, frame = ep.GraphTable.from_edges([1], [2]), pd.DataFrame({"x": [20, 10]}, index=[2, 1])
    with pytest.warns(ep.EdgepackWarning, match=r"give keys=values\.index"):
        ep.FeatureTable(graph, frame)
    assert ep.FeatureTable(graph, frame, keys=frame.index).gather([1]).tolist() == [[10]]
