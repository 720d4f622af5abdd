"""Tables in memory, lists of files, and typed graphs from either."""

import datetime

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.io
import scipy.sparse

import edgepack as ep
from edgepack.io import _files, _frames
from support.edges import listed_edges

RATES, FOLLOWS = ("user", "rates", "item"), ("user", "follows", "user")
RATINGS = pd.DataFrame(
    {
        "user": ["bo", "2", "bo"],
        "item": [2, 2, 10],
        "stars": [4.5, 1, 3],
        "day": pd.to_datetime(["2024-01-03", "2024-01-01", "2024-01-02"]),
    }
)
RATED = [
    ("2", 2, 1, datetime.datetime(2024, 1, 1), 1),
    ("bo", 10, 3, datetime.datetime(2024, 1, 2), 2),
    ("bo", 2, 4.5, datetime.datetime(2024, 1, 3), 0),
]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EDGEPACK_DEVICES", "cpu")


def written(name, text):
    with open(name, "w", encoding="utf-8") as file:
        file.write(text)
    return name


def pairs(graph, edge_type=None):
    return sorted(edge[:2] for edge in listed_edges(graph, edge_type))


SOURCES = {
    "DataFrame": lambda frame: frame.assign(notes=[{}, 1, "x"]).set_index(pd.Index([7, 3, 5])),
    "categories": lambda frame: frame.astype({"user": "category", "item": "category"}),
    "nullable": lambda frame: frame.convert_dtypes(),
    "Arrow": pa.table,
    "a stream": lambda frame: pa.table(frame).to_reader(2),
    "CSV": lambda frame: frame.to_csv("r.csv", index=False) or "r.csv",
    "Parquet": lambda frame: frame.to_parquet("r.parquet") or "r.parquet",
    "a list": lambda frame: [
        frame[:1].to_csv("0.csv", index=False) or "0.csv",
        frame[1:2],
        pa.table(frame[2:].reset_index(drop=True)),
    ],
}


@pytest.mark.parametrize("source", SOURCES)
def test_users_and_items_have_ids_of_their_own(source, monkeypatch):
    monkeypatch.setattr(_frames, "ROWS", 2)
    table = SOURCES[source](RATINGS.astype({"day": "datetime64[s]"}))
    graph = ep.read_edges(table, edge_type=RATES, weights="stars", times="day", edge_ids=True, reverse=True)
    assert listed_edges(graph, RATES) == RATED
    assert (graph.num_nodes, graph.names["item"]) == ({"user": 2, "item": 2}, None)
    assert pairs(graph, ("item", "rev_rates", "user")) == [(2, "2"), (2, "bo"), (10, "bo")]


def test_a_frame_without_types_is_one_set_of_nodes():
    assert pairs(ep.read_edges(RATINGS)) == [("2", "2"), ("bo", "10"), ("bo", "2")]
    assert pairs(ep.read_edges(pd.DataFrame(np.array([[1, 2], [3, 4]])))) == [(1, 2), (3, 4)]
    assert ep.read_edges(RATINGS[:0], weights="stars").edges().weights.tolist() == []
    with pytest.warns(ep.EdgepackWarning, match='say src="source", dst="target"'):
        ep.read_edges(pd.DataFrame({"id": [0], "source": [1], "target": [2]}))


@pytest.mark.parametrize("late", ["lamp", "007", "+7", str(2**64)])
def test_a_side_becomes_names_when_one_of_its_ids_is_no_plain_integer(late, monkeypatch):
    monkeypatch.setattr(_files, "BLOCK", 64)
    rows = [(f"u{number}", str(number - 5)) for number in range(1100)] + [("u0", late)]
    path = written("e.csv", "".join(f"{user},{item}\n" for user, item in rows))
    assert pairs(ep.read_edges(path, edge_type=RATES, header=False), RATES) == sorted(rows)


def test_names_may_be_said_for_each_side():
    path = written("e.csv", "1,007\n2,8\n")
    assert pairs(ep.read_edges(path, edge_type=RATES), RATES) == [(1, 7), (2, 8)]
    assert pairs(ep.read_edges(path, edge_type=RATES, names={"item": True}), RATES) == [(1, "007"), (2, "8")]
    assert pairs(ep.read_edges(path, edge_type=RATES, names={"user": True, "item": False}), RATES) == [
        ("1", 7),
        ("2", 8),
    ]
    assert pairs(ep.read_edges(RATINGS, edge_type=RATES, names=True), RATES)[0] == ("2", "2")


def test_each_side_has_its_own_sign():
    graph = ep.read_edges(written("e.csv", f"-1,{2**63}\n"), edge_type=RATES)
    assert pairs(graph, RATES) == [(-1, 2**63)]


def test_konect_and_matrices_are_bipartite():
    path = written("out.movies", "% bip unweighted\n% 2 2 2\n1 1\n2 1\n")
    assert ep.read_edges(path, edge_type=RATES).num_nodes == {"user": 2, "item": 1}
    with pytest.warns(ep.EdgepackWarning, match="edge_type="):
        ep.read_edges(path)
    matrix = scipy.sparse.coo_matrix(([5.0], ([1], [3])), shape=(2, 6))
    scipy.sparse.save_npz("m.npz", matrix)
    scipy.io.mmwrite("m.mtx", matrix)
    for name, first in ("m.npz", 0), ("m.mtx", 1):
        graph = ep.read_edges(name, edge_type=RATES, weights=2)
        assert (graph.num_nodes, listed_edges(graph, RATES)[0][:3]) == (
            {"user": 2, "item": 6},
            (1 + first, 3 + first, 5),
        )


@pytest.mark.parametrize("limit", [None, 1])
@pytest.mark.parametrize("ids", [str, "n{}".format])
def test_a_column_of_relations(ids, limit, monkeypatch):
    monkeypatch.setattr(_files, "BLOCK", 256)
    rng = np.random.default_rng(0)
    rows = [
        (ids(src), f"r{kind}", ids(dst), time) for src, kind, dst, time in rng.integers([9, 4, 9, 99], size=(300, 4))
    ]
    frame = pd.DataFrame(rows, columns=["head", "kind", "tail", "time"])
    frame.to_csv("triples.tsv", sep="\t", index=False)
    for source in frame, "triples.tsv":
        graph = ep.read_edges(source, relation="kind", times="time", edge_ids=True, reverse=True, host_limit=limit)
        assert [name[1] for name in graph.edge_types] == [f"{rev}r{kind}" for rev in ("", "rev_") for kind in range(4)]
        for kind in range(4):
            found = sorted(listed_edges(graph, ("node", f"r{kind}", "node")), key=lambda edge: edge[4])
            assert [(str(e[0]), f"r{kind}", str(e[1]), e[3]) for e in found] == [r for r in rows if r[1] == f"r{kind}"]


def test_relations_may_be_numbers():
    graph = ep.read_edges(written("e.txt", "0 1 7\n1 2 3\n"), relation=2, num_nodes=5)
    assert (graph.num_nodes, pairs(graph, ("node", "7", "node"))) == ({"node": 5}, [(0, 1)])


def test_several_tables_share_their_node_types():
    follows = written("follows.txt", "2 5\n")
    tables = {FOLLOWS: {"path": follows, "direction": "both"}, RATES: {"path": RATINGS, "weights": "stars"}}
    graph = ep.read_graph(tables, direction="in", reverse={"rates": "rated_by"}, nodes={"item": [99], "tag": ["x"]})
    assert graph.direction == {FOLLOWS: "both", RATES: "in", ("item", "rated_by", "user"): "in"}
    assert (list(graph.names["user"]), graph.keys("item").tolist()) == (["2", "5", "bo"], [2, 10, 99])
    assert pairs(graph, FOLLOWS) == [("2", "5")]
    assert pairs(graph, RATES) == [("2", 2), ("bo", 2), ("bo", 10)]


def test_the_dates_of_several_tables_get_one_unit():
    tables = {
        RATES: {"path": written("a.csv", "1,2,2024-01-01 10:00:00.5\n"), "times": 2},
        FOLLOWS: {"path": written("b.csv", "1,3,2024-01-02\n"), "times": 2},
    }
    graph = ep.read_graph(tables, node_times={"item": ([2], [datetime.date(2020, 1, 1)])})
    assert {graph.edges(name).times.dtype for name in tables} == {np.dtype("datetime64[ms]")}
    assert listed_edges(graph, FOLLOWS)[0][3] == datetime.datetime(2024, 1, 2)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ([], {}, "an empty list"),
        (["e.csv", "./e.csv"], {}, "twice"),
        (["e.csv", 5], {}, r"path\[1\] must be the name of a file, a DataFrame"),
        (RATINGS.user, {}, "path must be"),
        (RATINGS, {"src": "who"}, "the DataFrame has no column named 'who'"),
        (RATINGS, {"format": "adjacency"}, "not text"),
        (RATINGS.assign(user=["a", None, "b"]), {}, "the DataFrame, row 2: src has no value"),
        (RATINGS.assign(user=["a", 1.5, "b"]), {}, "cannot read the DataFrame"),
        ([RATINGS, RATINGS[["item", "user"]]], {}, r"the DataFrame\[1\]: the header is"),
        (RATINGS, {"relation": "stars"}, "must be text or integers"),
        (RATINGS, {"relation": "user", "src": "user"}, "src and relation are both column 0"),
        (RATINGS.assign(kind=["a", "", "b"]), {"relation": "kind"}, "row 2: relation has no value"),
        (RATINGS, {"relation": 2, "edge_type": RATES}, "not both"),
        (RATINGS, {"reverse": True}, "reverse needs edge_type="),
        (RATINGS, {"edge_type": "rates"}, "three strings"),
        (RATINGS, {"edge_type": RATES, "direction": "both"}, "needs one node type"),
        (RATINGS, {"edge_type": RATES, "names": {"usr": True}}, "unknown node type 'usr' in names"),
        (RATINGS, {"edge_type": RATES, "num_nodes": {"item": 5}}, r"dst.* is 10, but with num_nodes=5"),
        ("e.csv", {"nodes": ["a"]}, "nodes holds names, but the ids in e.csv are integers"),
    ],
)
def test_refusals(source, options, message):
    written("e.csv", "1,2\n")
    with pytest.raises(ep.InputError, match=message):
        ep.read_edges(source, **options)


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ([RATES], "tables must be"),
        ({}, "at least one type"),
        ({RATES: {"src": 0}}, "no path"),
        ({RATES: {"path": "e", "time": 2}}, "unknown keyword 'time'"),
    ],
)
def test_refusals_of_several_tables(tables, message):
    with pytest.raises(ep.InputError, match=message):
        ep.read_graph(tables)


def test_scipy_and_networkx_come_in_by_one_line():
    m = scipy.sparse.random(7, 7, 0.3, "csr", random_state=0).ceil()
    graph = ep.GraphTable.from_csr(m.indptr, m.indices, weights=m.data)
    assert pairs(graph) == sorted(zip(*m.nonzero(), strict=True))
    for g in nx.les_miserables_graph(), nx.karate_club_graph():
        g.add_node(type(next(iter(g)))(99))
        graph = ep.read_edges(nx.to_pandas_edgelist(g), nodes=list(g), weights="weight", direction="both")
        assert graph.num_nodes == len(g)
        assert {(frozenset(edge[:2]), edge[2]) for edge in listed_edges(graph)} == {
            (frozenset(ends), weight) for *ends, weight in g.edges(data="weight")
        }


@pytest.mark.parametrize("cells", [["5.0", "70.0"], [*"123456789", "NaN"]])
def test_numbers_that_stay_text_beside_names_are_doubted(tmp_path, cells):
    (path := tmp_path / "buys.csv").write_text("".join(f"ann,{cell}\n" for cell in cells))
    options = {"edge_type": ("user", "buys", "item"), "header": False}
    with pytest.warns(ep.EdgepackWarning, match=r"makes names of all the ids of dst.* names=\{node_type: True\}"):
        assert set(ep.read_edges(path, **options).names["item"]) == set(cells)
    assert set(ep.read_edges(path, names={"item": True}, **options).names["item"]) == set(cells)
    if "NaN" not in cells:
        assert ep.read_edges(path, names={"item": False}, **options).keys("item").tolist() == [5, 70]
