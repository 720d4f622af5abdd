"""What is exported builds the same edges, weights and times again."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import edgepack as ep
from edgepack.cli._main import main
from edgepack.io import _export
from support.edges import listed_edges

RATES, FOLLOWS = ("user", "rates", "item"), ("user", 'is "near"/é.', "user")
RNG = np.random.default_rng(0)
SRC, DST = RNG.integers(40, size=(2, 300))
AWKWARD = np.array(["007", "7", "1e3", "NA", "a,b", 'say "x"', "#tag", "% x", "é", "=1+1", "src", "a;b|c"])
DIGITS = np.array(["007", "7", "12"])
GRAPHS = {
    "bare": {"src": SRC - 9, "dst": DST},
    "unsigned": {"src": SRC.astype(np.uint64) + 2**63, "dst": DST.astype(np.uint64), "direction": "in"},
    "awkward names": {"src": AWKWARD[SRC % len(AWKWARD)], "dst": AWKWARD[DST % len(AWKWARD)], "edge_ids": True},
    "names of digits": {"src": DIGITS[SRC % 3], "dst": DIGITS[DST % 3], "dedupe": True},
    "floats": {"src": SRC, "dst": DST, "weights": RNG.random(300), "times": RNG.normal(size=300) * 1e30},
    "rounded": {"src": SRC, "dst": DST, "weights": RNG.random(300), "weight_bits": 6, "times": SRC + 2**60},
    "dates": {"src": SRC, "dst": DST, "times": DST.astype("datetime64[D]"), "weights": DST / 10, "direction": "both"},
    "instants": {"src": SRC, "dst": DST, "times": (DST * 10**16 + 1).astype("datetime64[ns]")},
    "empty": {"src": [], "dst": [], "weights": []},
}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EDGEPACK_DEVICES", "cpu")
    monkeypatch.setattr(_export, "_EDGES_AT_ONCE", 50)


def contents(graph):
    """Dates compare as instants, whatever their unit."""
    found = {}
    for name in getattr(graph, "edge_types", [None]):
        edges, times = listed_edges(graph, name), graph.edges(name).times
        is_dated = times is not None and times.dtype.kind == "M"
        when = times.numpy().astype("datetime64[ns]").tolist() if is_dated else [edge[3] for edge in edges]
        found[name] = Counter((*edge[:3], time) for edge, time in zip(edges, when, strict=True))
    return found, graph.direction, graph.num_edges


def rebuilt(run, graph, *words):
    graph.save("graph")
    run(*run("export", "graph", "--json", *words)["rebuild"][1:], "-o", "again")
    return ep.load("again")


@pytest.mark.parametrize("output", ["e.parquet", "e.csv", "e.CSV.gz"])
@pytest.mark.parametrize("case", GRAPHS)
def test_a_graph_comes_back(run, case, output):
    graph = ep.GraphTable.from_edges(**GRAPHS[case])
    assert contents(rebuilt(run, graph, "-o", output)) == contents(graph)


@pytest.mark.parametrize("format", ["parquet", "csv"])
def test_a_typed_graph_comes_back_from_a_folder(run, capsys, format):
    edges = {RATES: (DIGITS[SRC % 3], DST), FOLLOWS: (["7"], ["12"])}
    options = {"reverse": {RATES: "rated_by"}, "direction": {FOLLOWS: "both"}, "weights": {RATES: SRC % 5}}
    graph = ep.TypedGraph.from_edges(edges, **options)
    assert contents(rebuilt(run, graph, "-o", "out", "--format", format)) == contents(graph)
    assert main(["export", "graph", "--json", "-o", f"one.{format}", "--edge-type", "rates"]) == 0
    printed = capsys.readouterr()
    assert "cannot name all the types as they are" in printed.err  # Only a schema file can name the reverse.
    run(*json.loads(printed.out)["rebuild"][1:], "-o", "one")
    assert contents(ep.load("one"))[0][RATES] == contents(graph)[0][RATES]
    assert "name a folder" in run("export", "graph", "-o", f"all.{format}", status=1)


@pytest.mark.parametrize("output", ["e.parquet", "e.csv"])
def test_relations_among_one_node_type_share_a_file(run, output):
    graph = ep.read_edges(pd.DataFrame({"src": SRC, "dst": DST, "kind": SRC % 3}), relation="kind", reverse=True)
    assert contents(rebuilt(run, graph, "-o", output)) == contents(graph)


@pytest.mark.parametrize("name", ["two\nlines", " spaced"])
def test_only_parquet_gives_back_any_name(run, capsys, name):
    graph = ep.GraphTable.from_edges([name], ["b"])
    assert contents(rebuilt(run, graph, "-o", "e.parquet")) == contents(graph)
    assert main(["export", "graph", "-o", "e.csv"]) == 0
    assert "would not read it back" in capsys.readouterr().err
    assert pd.read_csv("e.csv").src.tolist() == [name]


def test_the_columns_are_plain(run):
    ep.GraphTable.from_edges(["007"], ["b"], weights=[0.5], times=[3], edge_ids=True).save("graph")
    assert "wrote     e.csv, 1 edges\nrebuild   edgepack build e.csv --header" in run("export", "graph", "-o", "e.csv")
    assert Path("e.csv").read_text() == '"src","dst","weight","time","edge_id"\n"007","b",0.5,3,0\n'


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["-o", "edges.txt"], "must be named .parquet, .csv or .csv.gz"),
        (["-o", "e.csv", "--format", "parquet"], "is not named as a file of --format parquet"),
        (["-o", "absent/e.csv"], "cannot write absent/e.csv"),
        (["-o", "link.csv"], "would replace the input"),
        (["-o", "e.csv", "--edge-type", "buys"], "a GraphTable has no edge type"),
    ],
)
def test_refusals(run, words, message):
    ep.GraphTable.from_edges([1], [2]).save("graph")
    Path("link.csv").symlink_to("graph")
    assert message in run("export", "graph", *words, status=1)
    assert sorted(path.name for path in Path().iterdir()) == ["graph", "link.csv"]
