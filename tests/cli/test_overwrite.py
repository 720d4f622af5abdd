"""No command changes what it reads, or what the next one would read."""

import os
import sys
from pathlib import Path

import pytest

from edgepack.cli._main import main

FILES = {
    "edges": "1 2\n",
    "elsewhere/linked": "3 4\n",
    "parts/part-1": "1 2\n",
    "parts/day=1/part-1": "2 3\n",
    "shop.yaml": 'etype2files: u2i:clicks,i2i:similar\nntype2files: u:users.u.slots\nslots: ["1"]\n',
    "clicks": "5\t6\n",
    "similar/part-0": "6\t7\n",
    "users.u.slots": "u\t5\t1:7\n",
    "moved/clicks": "5\t6\n",
    "moved/similar": "6\t7\n",
    "moved/users.u.slots": "u\t5\t1:7\n",
    "ogb/raw/edge.csv": "0,1\n",
    "ogb/raw/num-node-list.csv": "2\n",
    "konect/out.net": "1 2\n",
    "konect/meta.net": "name: net\n",
}
LINKS = {"to-edges": "edges", "to-parts": "parts", "to-new": "parts/new", "parts/part-2": "../elsewhere/linked"}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    os.mkdir("empty")
    for name, target in (LINKS | {"parts/day=2": "../empty"}).items():
        os.symlink(target, name)
    os.link("edges", "hard")


def contents():
    return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def options(command, source):
    walk = ["--device", "cpu", "--steps", 1, *["--metapath", "u2i"] * source.startswith("shop")]
    return [command, *source.split(), *(walk if command == "walk" else [])]


@pytest.mark.parametrize("command", ["build", "walk"])
@pytest.mark.parametrize(
    ("source", "replaced", "added"),
    [
        ("edges", ["edges", "parts/../edges", "to-edges", "hard"], []),
        ("to-edges", ["edges"], []),
        (
            "parts",
            ["parts/part-1", "parts/day=1/part-1", "to-parts/part-1", "elsewhere/linked"],
            ["parts/new.txt", "parts/day=1/new", "to-parts/new", "to-new", "empty/new"],
        ),
        ("to-parts/", ["parts/part-1"], ["parts/new"]),
        ("shop.yaml", ["shop.yaml", "clicks", "similar/part-0", "users.u.slots"], ["similar/part-1"]),
        ("shop.yaml --data moved", ["moved/clicks", "moved/similar"], []),
        ("ogb", ["ogb/raw/edge.csv", "ogb/raw/num-node-list.csv"], ["ogb/raw/edge.csv.gz"]),
        ("konect", ["konect/out.net", "konect/meta.net"], ["konect/out.txt"]),
    ],
)
def test_an_output_that_would_change_the_input_is_refused(run, command, source, replaced, added):
    before = contents()
    for outputs, message in (replaced, "would replace the input"), (added, "would lie among the parts of the input"):
        for output in outputs:
            assert f"the output, {output}, {message}" in run(*options(command, source), "-o", output, status=1)
    assert contents() == before


@pytest.mark.parametrize("command", ["build", "walk"])
@pytest.mark.parametrize(
    ("source", "output"),
    [
        ("edges", "new"),
        ("parts", "parts/_new"),
        ("parts", "elsewhere/new"),
        ("shop.yaml", "new"),
        ("ogb", "ogb/out.txt"),
        ("konect", "konect/corpus.txt"),
    ],
)
def test_an_output_that_no_reader_takes_may_lie_beside_the_input(run, command, source, output):
    first, second = (run(*options(command, source), "-o", output, "--json")["table"] for _ in range(2))
    assert first == second
    assert os.path.getsize(output)


def test_a_slot_table_does_not_replace_an_input_and_nothing_is_saved(run):
    before = contents()
    assert "the output, users.u.slots, would replace" in run("build", "shop.yaml", "-o", "users", status=1)
    assert contents() == before


def test_a_saved_table_is_not_replaced_by_its_walks(run):
    run("build", "edges", "-o", "table")
    assert "would replace the input table" in run("walk", "table", "-o", "table", status=1)


@pytest.mark.parametrize("command", ["info", "sample", "walk"])
@pytest.mark.parametrize(("source", "target"), [("edges", "edges"), ("parts", "parts/new"), ("shop.yaml", "clicks")])
def test_standard_output_is_not_appended_to_the_input(capsys, monkeypatch, command, source, target):
    with open(target, "a") as out, monkeypatch.context() as patch:
        before = contents()
        patch.setattr(sys, "stdout", out)
        assert main([command, source, "--json"]) == 1
    assert f"standard output goes to {target}, which is part of the input" in capsys.readouterr().err
    assert contents() == before


def test_an_input_that_cannot_be_listed_gets_its_readers_error(run):
    assert "--data says where the files are now" in run("build", "shop.yaml", "--data", "gone", "-o", "g", status=1)
