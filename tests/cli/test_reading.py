"""What the commands say of how they read a file."""

import json
import re
import shlex
from pathlib import Path

import pytest

from edgepack.cli._main import main


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("content", "flags", "line"),
    [
        ("# A\n1 2\n", [], "edges, split at white space, from line 2, src 0, dst 1; ids are integers"),
        (
            "t::a::b\n31.01.2024::x::y\n",
            ["--delimiter", "::", "--src", "a", "--dst", "b", "--times", 0, "--time-format", "%d.%m.%Y"],
            "edges, split at '::', from line 2, src 1 'a', dst 2 'b', times 0 't'; ids are names",
        ),
        ("a\tb\tc\n", ["--format", "adjacency"], "adjacency, split at tabs, from line 1; ids are names"),
        ("2 1\n2\n1\n", ["--format", "metis"], "metis, split at white space, from line 2; ids are integers"),
    ],
)
def test_commands_print_the_dialect(run, content, flags, line):
    Path("a").write_text(content)
    assert f"\ndialect   {line}\n" in run("build", "a", "-o", "g", *flags)
    assert f"\ndialect   {line}\n" in run("info", "a", *flags)
    assert f"\ndialect   {line}\n" in run("sample", "a", *flags)
    assert f"\ndialect   {line}\n" in run("walk", "a", "-o", "walks", *flags)
    assert "dialect" not in run("info", "g") + run("sample", "g") + run("walk", "g", "-o", "walks")


def test_the_dialect_as_json(run):
    Path("a").write_text("from;to\n1;2\n")
    columns = {"src": {"position": 0, "title": "from"}, "dst": {"position": 1, "title": "to"}}
    dialect = {"format": "edges", "delimiter": ";", "skipped_lines": 1, "columns": columns, "ids": "integers"}
    assert run("build", "a", "-o", "g", "--json")["dialect"] == run("info", "a", "--json")["dialect"] == dialect
    for command in "sample", "walk", "info":
        assert (run(command, "a", "--json")["dialect"], run(command, "g", "--json")["dialect"]) == (dialect, None)


@pytest.mark.parametrize(
    ("content", "flags", "edges"),
    [
        ("1 2 3 4\n2 3\n3 1 4\n", "--format adjacency", 6),
        ("1 2 3 4\n2 3\n3 1 4\n", "--src 0 --dst 1", 3),
        ("3 3\n2 3\n1 3\n1 2\n", "--format metis", 6),
        ("3 2\n0 1\n1 2\n", "--header", 2),
        ("3 2\n0 1\n1 2\n", "--no-header", 3),
        ("% sym\n1 2\n", "--direction both", 2),
        ("% sym\n1 2\n", "--direction out", 1),
        (":START_ID(A),role,:END_ID\n0,10,20\n", "--src ':START_ID(A)' --dst :END_ID", 1),
    ],
)
def test_a_warning_is_one_line_whose_flags_settle_it(run, capsys, content, flags, edges):
    Path(name := "a\nb").write_text(content)
    assert main(["info", name, "--json"]) == 0
    out, err = capsys.readouterr()
    assert json.loads(out)["file"] == name
    assert re.fullmatch(r"edgepack: warning: a\\nb: [^=\n]*\n", err)
    assert flags in err
    assert run("info", name, *shlex.split(flags), "--json")["graph"]["edges"] == edges


def test_errors_advise_flags(run):
    Path("a").write_text("1,2,31.01.2024\n")
    assert "as in --time-format %d.%m.%Y or --time-format '%m/%d/%Y %H:%M'" in run("info", "a", "--times", 2, status=1)
    Path("a").write_text("graph [\n]\n")
    assert run("info", "a", status=1).endswith(
        'index=False)" a a.edges`, then read that file with --src source --dst target\n'
    )
