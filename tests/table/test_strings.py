"""Strings are names wherever edges are given."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import edgepack as ep
from support.edges import listed_edges

SRC, DST = ["ann", "Zoë", " b\n", "007"], ["Zoë", "007", "ann", "7"]
COLUMNS = {
    "list": list,
    "tuple": tuple,
    "NumPy": np.array,
    "objects": lambda names: np.array(names, object),
    "Series": lambda names: pd.Series(names, index=[9, 8, 7, 6]),
    "Series of objects": lambda names: pd.Series(names, dtype=object),
    "Series of strings": lambda names: pd.Series(names, dtype="string"),
    "categories": lambda names: pd.Series(names, dtype="category"),
    "Index": pd.Index,
    "Arrow": pa.array,
    "a slice": lambda names: pa.array(["x", *names], pa.large_string())[1:],
    "chunks": lambda names: pa.chunked_array([names[:1], names[1:]]),
    "dictionary": lambda names: pa.array(names).dictionary_encode(),
    "views": lambda names: pa.array(names, pa.string_view()),
}


@pytest.fixture
def cpu():
    return ep.Reservation("cpu")


def pairs(graph, edge_type=None):
    return sorted(edge[:2] for edge in listed_edges(graph, edge_type))


@pytest.mark.parametrize("column", COLUMNS)
def test_any_column_of_strings(cpu, column):
    graph = ep.GraphTable.from_edges(COLUMNS[column](SRC), COLUMNS[column](DST), memory=cpu)
    assert pairs(graph) == sorted(zip(SRC, DST, strict=True))
    assert list(graph.names) == sorted({*SRC, *DST}, key=str.encode)


def test_each_node_type_has_its_own_ids(memory):
    rates, tagged = ("user", "rates", "item"), ("item", "has", "tag")
    graph = ep.TypedGraph.from_edges(
        {rates: (["2", "bo"], [2, 10]), tagged: (["10", "lamp"], [2, 3])},
        nodes={"user": ["cy"], "shop": ["x"]},
        reverse=True,
        memory=memory,
    )
    names = {node_type: names and list(names) for node_type, names in graph.names.items()}
    assert names == {"user": ["2", "bo", "cy"], "item": ["10", "2", "lamp"], "tag": None, "shop": ["x"]}
    assert pairs(graph, ("item", "rev_rates", "user")) == [("10", "bo"), ("2", "2")]
    assert pairs(graph, tagged) == [("10", 2), ("lamp", 3)]


def test_node_times_go_by_name(memory):
    graph = ep.GraphTable.from_edges(["a", "a"], ["z", "b"], node_times=(["z", "b", "y"], [1, 9, 0]), memory=memory)
    batch = ep.NeighborSampler(graph, [2], temporal="last").sample(graph.names.encode(["a"]), seed_times=[5])
    assert (graph.names.decode(batch.nodes), graph.num_nodes) == (["a", "z"], 4)


@pytest.mark.parametrize("limit", [None, 1])
def test_a_builders_integers_become_names_once_a_string_arrives(cpu, limit):
    with ep.GraphBuilder(nodes=[-4], memory=cpu, host_limit=limit) as builder:
        builder.add([1, 2**40], [-2, 1])
        with pytest.raises(ep.InputError, match="weights"):
            builder.add(["refused"], ["too"], weights=[1])
        builder.add(["a"], ["1"])
        builder.add([3], [1])
        graph = builder.build()
    assert pairs(graph) == [("1", "-2"), (str(2**40), "1"), ("3", "1"), ("a", "1")]
    assert graph.num_nodes == 6


@pytest.mark.parametrize(
    ("src", "options", "message"),
    [
        (["a", None], {}, r"src\[1\] is None, which is not a name"),
        (pa.array(["a", None]), {}, r"src\[1\] is None, which is not a name"),
        (pd.Series(["a", np.nan]), {}, r"src\[1\] is (nan|None), which is not a name"),
        (["a", ""], {}, r"src\[1\] is '', which is not a name"),
        (["a", 1.5], {}, r"src\[1\] is 1.5"),
        (["a", "\ud800"], {}, "not Unicode text"),
        (["a", "b"], {"num_nodes": 9}, "src holds names, so num_nodes cannot number them"),
    ],
)
def test_what_is_no_name_is_refused(cpu, src, options, message):
    with pytest.raises(ep.InputError, match=message):
        ep.GraphTable.from_edges(src, [0, 1], memory=cpu, **options)


def test_a_csr_has_no_names(cpu):
    with pytest.raises(ep.InputError, match="the nodes of a CSR are numbered"):
        ep.GraphTable.from_csr([0, 1], [0], nodes=["a"], memory=cpu)
