"""Typed graphs from flags and from schema files, and `edgepack update`."""

import datetime
from pathlib import Path

import pytest

import edgepack as ep
from edgepack.table.saving import _save
from support.edges import listed_edges

RATES, FOLLOWS = ("user", "rates", "item"), ("user", "follows", "user")
SCHEMA = """
header = true
direction = "in"

[[edges]]
edge_type = ["user", "rates", "item"]
path = "ratings.csv"
times = "day"
reverse = true

[[edges]]
edge_type = ["user", "follows", "user"]
path = ["follows.csv"]
"""
FILES = {
    "shop/graph.toml": SCHEMA,
    "shop/ratings.csv": "user,item,day\nann lee,2,2024-01-01\n2,7,2024-01-02\nann lee,2,2023-05-05\n",
    "shop/follows.csv": "who,whom\nann lee,cy\n",
    "today.csv": "user,item,day\n2,9,2024-01-03\n",
    "leavers.txt": "\ufeffcy\r\n\r\n",
}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EDGEPACK_DEVICES", "cpu")
    Path("shop").mkdir()
    for name, text in FILES.items():
        Path(name).write_text(text, "utf-8")


def pairs(path, edge_type=None):
    return sorted(edge[:2] for edge in listed_edges(ep.load(path), edge_type))


def test_flags(run):
    run("build", "shop/ratings.csv", "--header", "--edge-type", "user:rates:item", "--reverse", "-o", "graph")
    assert pairs("graph", ("item", "rev_rates", "user")) == [(2, "ann lee"), (2, "ann lee"), (7, "2")]
    Path("kg.txt").write_text("a likes b\nb knows c\n")
    run("build", "kg.txt", "--no-header", "--relation", 1, "-o", "graph")
    assert pairs("graph", ("node", "knows", "node")) == [("b", "c")]


def test_a_schema_file(run):
    assert run("build", "shop/graph.toml", "--edge-ids", "-o", "graph").count("\ndialect ") == 2
    assert listed_edges(ep.load("graph"), RATES)[1] == ("ann lee", 2, None, datetime.datetime(2024, 1, 1), 0)
    assert ep.load("graph").direction[FOLLOWS] == "in"
    assert "'user': 3" in run("info", "shop/graph.toml")


def test_other_commands_speak_in_each_types_names(run):
    words = "shop/graph.toml", "--metapath", "rev_rates,rates"
    assert run("sample", *words, "--seeds", "ann lee", "--json")["nodes"] == {"user": ["ann lee"], "item": [2]}
    walks = run("walk", *words, "--starts", "cy,ann lee", "--steps", 2, "--walks", 1)
    assert sorted(walks.splitlines()) == ["user:ann%20lee item:2 user:ann%20lee", "user:cy"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[[edges]]", "[[tables]]", "must have an [[edges]] section"),
        ("header = true", "header = yes", "cannot read shop/graph.toml"),
        ("header", "headers", "unknown key 'headers'"),
        ("times", "time", "unknown keyword 'time'"),
        ('"rates", ', "", "number 1: edge_type must be three strings"),
        ('"follows", "user"', '"rates", "item"', "has a table already"),
        ('path = "ratings.csv"', "", "path must be the name of a file"),
        ("ratings.csv", "absent.csv", "cannot read shop/absent.csv"),
    ],
)
def test_a_bad_schema_file(run, old, new, message):
    Path("shop/graph.toml").write_text(SCHEMA.replace(old, new))
    assert message in run("build", "shop/graph.toml", "-o", "graph", status=1)


def test_no_table_of_a_schema_is_overwritten(run):
    assert "would replace the input" in run("build", "shop/graph.toml", "-o", "shop/follows.csv", status=1)


def test_a_day_of_changes(run):
    run("build", "shop/graph.toml", "-o", "graph")
    adding = "--add", "today.csv", "--times", "day", "--edge-type", "rates"
    removing = "--remove-nodes", "leavers.txt", "--node-type", "user", "--before", "2024-01-02"
    assert "before    5 nodes, 7 edges\ngraph     5 nodes, 4 edges" in run(
        "update", "graph", *adding, *removing, "-o", "new"
    )
    assert (pairs("new", RATES), pairs("new", FOLLOWS)) == ([("2", 7), ("2", 9)], [])
    run("update", "new", "--add", "shop/graph.toml", "--remove", "shop/graph.toml", "--missing", "empty", "--in-place")
    assert (pairs("new", RATES), pairs("new", FOLLOWS)) == (
        [("2", 7), ("2", 9), *[("ann lee", 2)] * 2],
        [("ann lee", "cy")],
    )


def test_a_plain_table_and_a_column_of_relations(run):
    ep.GraphTable.from_edges([5, 6], [6, 7]).save("graph")
    Path("e.txt").write_text("5 6 1\n")
    Path("n.txt").write_text("1\n")
    result = run("update", "graph", "--remove", "e.txt", "--nodes", "n.txt", "--in-place", "--json")
    assert (pairs("graph"), result["moved"], result["table"]["nodes"]) == ([(6, 7)], 3, 4)
    ep.TypedGraph.from_edges({("node", "1", "node"): ([1], [2]), ("node", "2", "node"): ([], [])}).save("typed")
    run("update", "typed", "--add", "e.txt", "--relation", 2, "--in-place")
    assert pairs("typed", ("node", "1", "node")) == [(1, 2), (5, 6)]


def test_before_follows_the_edge_type_and_the_format_of_times(run):
    edges, days = {("n", "a", "n"): ([1], [2]), ("n", "b", "n"): ([1], [2])}, [datetime.date(2024, 1, 1)]
    ep.TypedGraph.from_edges(edges, times=dict.fromkeys(edges, days)).save("two")
    run("update", "two", "--before", "02.01.2024", "--time-format", "%d.%m.%Y", "--edge-type", "a", "--in-place")
    assert [pairs("two", name) for name in edges] == [[], [(1, 2)]]


def test_files_of_nodes_are_one_column_of_csv(run):
    ep.GraphTable.from_edges(["ann", "Lee, Bo"], ["cy", "cy"]).save("graph")
    Path("leavers").write_text('"ann"\r\n\r\n"Lee, Bo",\r\n')
    Path("none").write_text("")
    run("update", "graph", "--remove-nodes", "leavers", "--nodes", "none", "--in-place")
    assert list(ep.load("graph").names) == ["cy"]
    assert "say --missing empty" in run("update", "graph", "--remove-nodes", "leavers", "--in-place", status=1)


def test_added_files_keep_their_lone_nodes_and_their_symmetry(run):
    ep.GraphTable.from_edges([5], [6]).save("graph")
    Path("more.adjlist").write_text("7 8 9\n10\n")
    run("update", "graph", "--add", "more.adjlist", "--format", "adjacency", "--in-place")
    assert ep.load("graph").keys().tolist() == [5, 6, 7, 8, 9, 10]
    Path("m.mtx").write_text("%%MatrixMarket matrix coordinate pattern symmetric\n3 3 1\n2 1\n")
    assert "is symmetric" in run("update", "graph", "--add", "m.mtx", "--in-place", status=1)
    ep.GraphTable.from_edges([5], [6], direction="both").save("graph")
    run("update", "graph", "--add", "m.mtx", "--in-place")
    assert (ep.load("graph").keys().tolist(), ep.load("graph").num_edges) == ([1, 2, 3, 5, 6], 4)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--in-place"], "nothing to change"),
        (["--add", "today.csv", "--header", "--in-place"], "say which edge type"),
        (
            ["--add", "today.csv", "--header", "--edge-type", "rates", "--in-place"],
            "have times, so --add needs --times",
        ),
        (["--remove-nodes", "today.csv", "--node-type", "user", "--in-place"], "line 1 has several cells"),
        (["--before", "2024-01-02", "--edge-type", "follows", "--in-place"], "have none of their own"),
        (
            ["--remove-nodes", "leavers.txt", "--node-type", "item", "--in-place"],
            "leavers.txt, line 1: 'cy' is not an integer",
        ),
        (["--before", "soon", "--in-place"], "--before: 'soon' is not a time"),
        (["--before", "2024-01-02", "-o", "graph"], "would replace the input"),
        (["--add", "today.csv", "-o", "today.csv"], "would replace the input"),
    ],
)
def test_a_refused_update_changes_no_file(run, words, message):
    run("build", "shop/graph.toml", "-o", "graph")
    before = {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}
    assert message in run("update", "graph", *words, status=1)
    assert {path: path.read_bytes() for path in Path().iterdir() if path.is_file()} == before


def test_a_failed_save_leaves_the_old_file(run, monkeypatch):
    graph = ep.GraphTable.from_edges(["a"], ["b"], times=[1])
    graph.save("graph")
    ep.FeatureTable(graph, [1, 2], keys=["a", "b"]).save("features")
    assert "whose rows would be lost" in run("update", "features", "--before", 5, "--in-place", status=1)

    def full(*arguments):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(_save, "_read_array", full)
    assert "No space left" in run("update", "graph", "--before", 5, "--in-place", status=1)
    assert pairs("graph") == [("a", "b")]
