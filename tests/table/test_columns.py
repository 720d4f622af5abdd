"""Columns of Arrow and pandas, wherever a vector is wanted."""

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

import edgepack as ep

pd = pytest.importorskip("pandas")

COLUMNS = {
    "Arrow": pa.array,
    "a slice": lambda values: pa.array(values[:1] + values)[1:],
    "chunks": lambda values: pa.chunked_array([pa.array(values)[:1], pa.array(values)[1:]]),
    "a dictionary": lambda values: pa.array(values).dictionary_encode(),
    "chunks of a dictionary": lambda values: pa.chunked_array([pa.array(values).dictionary_encode()]),
    "a Series": lambda values: pd.Series(values, index=[7, 5, 6]),
    "a nullable array": pd.array,
}


@pytest.fixture(params=COLUMNS)
def column(request):
    return COLUMNS[request.param]


def build(src=(1, 1, 2), dst=(2, 3, 3), **options):
    return ep.GraphTable.from_edges(src, dst, memory=ep.Reservation("cpu"), **options)


def test_columns_are_read_as_their_values(column):
    graph = build(column([1, 1, 2]), column([2, 3, 3]), weights=column([0.5, 2, 4]), times=column([1.5, 2.5, 0.5]))
    edges = graph.edges()
    found = zip(*(each.tolist() for each in (edges.src, edges.dst, edges.weights, edges.times)), strict=True)
    assert sorted(found) == [(1, 2, 0.5, 1.5), (1, 3, 2, 2.5), (2, 3, 4, 0.5)]

    sampler = ep.NeighborSampler(graph, [-1], temporal="uniform")
    batch = sampler.sample(column([1, 1, 2]), seed_times=column([1.25, 1.75, 0.5]))
    assert (batch.nodes.tolist(), batch.seed_index.tolist()) == ([1, 1, 2, 2, 3], [0, 1, 2, 1, 2])


@pytest.mark.parametrize("values", [[0.5, 1.5, 2.5], [4, 5, 6], [True, False, False]])
def test_a_column_of_features(column, values):
    features = ep.FeatureTable(build(), column(values), keys=column([3, 1, 2]))
    assert features.gather([3, 1, 2]).tolist() == values


@pytest.mark.parametrize("argument", ["src", "nodes", "weights", "times"])
def test_a_gap_is_refused_by_its_place(column, argument):
    with pytest.raises(ep.InputError, match=rf"{argument}\[1\]"):
        build(**{argument: column([1, None, 3])})


def test_a_gap_in_arrows_features_is_nan():
    values = COLUMNS["chunks of a dictionary"]([1, None, 3])
    np.testing.assert_array_equal(ep.FeatureTable(build(), values).gather([1, 2, 3]).numpy(), [1, np.nan, 3])


def test_names_that_are_not_text_are_refused(tmp_path):
    names = pa.array([b"x"] * 200 + [b"\xff"]).view(pa.string())
    with pytest.raises(ep.InputError, match="not UTF-8"):
        build(names, names)
    parquet.write_table(pa.table({"src": names, "dst": names}), path := tmp_path / "a.parquet")
    with pytest.raises(ep.InputError, match=r"row 201: b'\\xff' is not UTF-8"):
        ep.read_edges(path, memory=ep.Reservation("cpu"))
