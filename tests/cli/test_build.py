"""edgepack build, and the commands on what it saves."""

import os
from pathlib import Path
from urllib.parse import unquote

import pytest

import edgepack as ep
from edgepack.cli import _build
from edgepack.table.pipeline._image import ImageBuilder
from support.edges import edges_of

PEOPLE = 'from,to,w\nann,"Lee, Bo",1\nann,cy,0\n"Lee, Bo",5%20,2\n'
CONFIG = 'etype2files: u2buy2i:buys\nntype2files: u:nodes\nsymmetry: True\nslots: ["1"]\nmeta_path: u2buy2i-i2buy2u\n'


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.mkdir("parts")
    texts = {"people.csv": PEOPLE, "shop.yaml": CONFIG, "buys": "5\t5\n6\t9\n", "nodes": "u\t5\t1:7,8\nx\t1\n"}
    for name, text in (texts | {"parts/0": "1 2 0 9\n", "parts/1": "1 3 4 8\n"}).items():
        Path(name).write_text(text)


def test_build_saves_what_the_options_ask_for(run, monkeypatch):
    monkeypatch.setenv("EDGEPACK_DEVICES", "cuda:99")
    monkeypatch.setenv("EDGEPACK_LIMIT", "1000000GiB")
    words = "--weights", 2, "--times", 3, "--edge-ids", "--direction", "in", "--host-limit", "64MiB", "--temp-dir", "."
    result = run("build", "parts", "-o", "g", *words, "--num-nodes", 5, "--json")
    assert (result["device"], result["table"]["nodes"], result["file_bytes"]) == ("cpu", 5, os.path.getsize("g"))
    csr = 8 * (5 + 1) + 2 * (4 + 4 + 8 + 8)
    assert result["table"]["csr_nbytes"] == run("info", "g", "--json")["graph"]["csr_nbytes"] == csr
    graph = ep.load("g", ep.Reservation("cpu", limit="8MiB"))
    assert edges_of(graph) == [(2, 1), (3, 1)]
    assert {"weights", "times", "edge_ids"} <= set(graph.footprint())


def test_build_says_which_files_of_a_folder_it_read(run):
    assert run("build", "parts", "-o", "g").startswith("read      parts/0, parts/1\ngraph ")
    for number in range(2, 7):
        Path(f"parts/{number}").write_text("1 2\n")
    assert "parts/4, and 2 more\n" in run("build", "parts", "-o", "g")
    assert run("build", "parts", "-o", "g", "--json")["parts"] == [f"parts/{number}" for number in range(7)]


@pytest.mark.parametrize(
    ("source", "output", "message"),
    [
        ("people.csv", "nowhere/g", "cannot write nowhere/g: No such file"),
        ("people.csv", "buys/g", "cannot write buys/g: Not a directory"),
        ("people.csv", "g" * 300, "too long"),
        ("people.csv", "parts", "must be the name of a file"),
        ("people.csv", "./people.csv", "would replace the input"),
        ("parts/", "parts/g", "among the parts"),
    ],
)
def test_a_bad_output_is_refused_before_reading(run, monkeypatch, source, output, message):
    monkeypatch.delattr(_build, "reading_edges")
    assert message in run("build", source, "-o", output, status=1)


def test_a_failed_build_leaves_the_old_file_and_advises_flags(run):
    Path("g").write_text("old")
    before = sorted(os.listdir())
    assert "say --header or --no-header" in run("build", "people.csv", "-o", "g", status=1)
    assert (sorted(os.listdir()), Path("g").read_text()) == (before, "old")


def test_names_go_in_and_come_out(run, device):
    assert "with names" in run("build", "people.csv", "--weights", "w", "-o", "g")
    for source in ["g"], ["people.csv", "--weights", "w"]:
        common = *source, "--weighted", "--device", device
        batch = run("sample", *common, "--seeds", 'ann, "Lee, Bo"', "--fanouts", 2, "--json")
        assert (batch["nodes"], batch["edge_index"]) == (["ann", "Lee, Bo", "5%20"], [[1, 2], [0, 1]])
        assert "ann\tLee, Bo" in run("sample", *common)
        words = "walk", *common, "--starts", "ann", "--walks", 1
        assert (
            [list(map(unquote, run(*words).split()))] == run(*words, "--json")["walks"] == [["ann", "Lee, Bo", "5%20"]]
        )
    assert "--seeds holds 'Lee', which is not" in run("sample", "g", "--seeds", "Lee, Bo", status=1)


def test_what_a_saved_table_cannot_do_is_refused(run):
    run("build", "parts", "-o", "g")
    assert run("sample", "g", "--direction", "out", "--seeds", 1, "--json")["nodes"] == [1, 2, 3]
    assert "not built with --direction in" in run("sample", "g", "--direction", "in", status=1)
    assert "--dedupe does not apply to g" in run("walk", "g", "--dedupe", status=1)
    assert "--seeds must be integers" in run("sample", "g", "--seeds", "ann", status=1)
    assert "--metapath needs a typed graph" in run("walk", "g", "--metapath", "a", status=1)
    assert "without weights" in run("walk", "g", "--weighted", status=1)
    assert "a saved table already" in run("build", "g", "-o", "h", status=1)
    with pytest.raises(ep.InputError, match="g is a saved table"):
        ep.read_edges("g")


def test_a_configuration_becomes_typed_tables(run):
    printed = run("build", "shop.yaml", "-o", "shop.edgepack")
    assert "metapath  u2buy2i-i2buy2u\nskipped   1 node lines that are of the type x" in printed
    result = run("build", "shop.yaml", "-o", "shop.edgepack", "--json")
    assert (result["table"]["edges"], result["pglbox"]["slots"]) == (4, {"u": "shop.u.slots.edgepack"})
    assert ep.load("shop.u.slots.edgepack", graph=ep.load("shop.edgepack")).gather([5, 6])[1].tolist() == [7, 8]
    assert run("info", "shop.yaml", "--json")["graph"] == run("info", "shop.edgepack", "--json")["graph"]
    assert "--weights does not apply" in run("build", "shop.yaml", "-o", "g", "--weights", 2, status=1)

    for source in "shop.edgepack", "shop.u.slots.edgepack", "shop.yaml":
        words = "walk", source, "--steps", 2, "--walks", 1, "--metapath"
        assert sorted(run(*words, "u2buy2i-i2buy2u").splitlines()) == ["u:5 i:5 u:5", "u:6 i:9 u:6"]
    result = run(*words, "i:i2buy2u:u,u2buy2i", "--starts", 9, "--json")
    assert (result["walks"], result["node_types"]) == ([[9, 6, 9]], ["i", "u"])

    words = "sample", "shop.edgepack", "--fanouts", "1,1"
    batch = run(*words, "--seeds", 9, "--node-type", "i", "--json")
    assert (batch["nodes"], batch["edges_per_hop"]["i:i2buy2u:u"]) == ({"u": [6], "i": [9]}, [1, 0])
    assert run(*words, "--seeds", 6, "--metapath", "u2buy2i,i2buy2u").endswith("u:6\ti:9\ni:9\tu:6\n")
    assert "does not lead from 'i'" in run(*words, "--metapath", "u2buy2i", status=1)


def test_a_table_goes_straight_to_its_file_unless_memory_is_described(run, monkeypatch):
    words = "build", "people.csv", "--weights", "w", "--weight-bits", 4, "--json"
    in_memory = run(*words, "-o", "held", "--limit", "8MiB")
    monkeypatch.delattr(ImageBuilder, "store")
    assert run(*words, "-o", "streamed")["table"] == in_memory["table"]
    assert Path("streamed").read_bytes() == Path("held").read_bytes()


def test_info_on_rows_without_their_graph(run):
    ep.FeatureTable(ep.GraphTable.from_edges([1], [2]), [0.5, 1.5]).save("labels", graph=False)
    assert "graph     not in this file" in run("info", "labels")
    assert run("info", "labels", "--json")["rows"]["rows"] == 2
