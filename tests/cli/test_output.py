"""What the commands write to a terminal and to a pipe, and what they say when they cannot."""

import io
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import edgepack as ep
from edgepack.cli._main import main

ODD, ESCAPED = "é\x1b[2J\t\n\x9b", r"é\x1b[2J\t\n\x9b"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EDGEPACK_DEVICES", "cpu")
    Path("names.csv").write_text('"é\x1b[2J\tx",b\n', "utf-8")
    ep.read_edges("names.csv", header=False, delimiter=",").save("named")
    Path("parts").mkdir()
    Path("parts", ODD).write_text("1 2\n")
    Path("shop.yaml").write_text('etype2files: "u\\e2i:parts"\nntype2files: "u\\e:users"\nmeta_path: "u\\e2i"\n')
    Path("users").write_text("u\x1b\t1\nx\x1b\t1\n")
    ep.TypedGraph.from_edges({(ODD, "to", "item"): ([1], [2])}).save("typed")


@pytest.fixture
def printed(monkeypatch):
    def run(words, *, terminal):
        class Stream(io.TextIOWrapper):
            def isatty(self):
                return terminal

        with Stream(io.BytesIO(), "utf-8", write_through=True) as stream, monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", stream)
            patch.setattr(sys, "stderr", stream)
            with suppress(SystemExit):
                main(words)
            return os.fsdecode(stream.buffer.getvalue())

    return run


@pytest.mark.parametrize(
    ("words", "in_a_pipe", "on_a_terminal"),
    [
        (["sample", "named"], "\né\x1b[2J\tx\tb\n", "\né\\x1b[2J\\tx\tb\n"),
        (["sample", "typed"], f"{ODD}:1\titem:2", f"{ESCAPED}:1\titem:2"),
        (["walk", "named"], "é\x1b[2J%09x b\n", "é\\x1b[2J%09x b\n"),
        (["walk", "typed", "--steps", "1"], "é\x1b[2J%09%0A\x9b:1 item:2\n", "é\\x1b[2J%09%0A\\x9b:1 item:2\n"),
        (["walk", "parts", "-o", ODD], f"words in {ODD}\n", f"words in {ESCAPED}\n"),
        (["build", "parts", "-o", "g"], f"read      parts/{ODD}\n", f"read      parts/{ESCAPED}\n"),
        (["build", "parts", "-o", ODD], f"saved     {ODD},", f"saved     {ESCAPED},"),
        (["build", "parts", "-o", "\udcff"], "saved     \udcff,", "saved     \\udcff,"),
        (["build", "shop.yaml", "-o", "g"], "metapath  u\x1b2i\n", "metapath  u\\x1b2i\n"),
        (["info", f"parts/{ODD}"], f"file      parts/{ODD}\n", f"file      parts/{ESCAPED}\n"),
        (["info", ODD], f"edgepack: cannot read {ODD}:", f"edgepack: cannot read {ESCAPED}:"),
        (["info", "parts", ODD], f"arguments: {ODD}\n", f"arguments: {ESCAPED}\n"),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_only_a_terminal_gets_names_escaped(printed, words, in_a_pipe, on_a_terminal):
    assert in_a_pipe in printed(words, terminal=False)
    shown = printed(words, terminal=True)
    assert on_a_terminal in shown
    assert shown.replace("\n", "").replace("\t", "").isprintable()


def test_a_file_keeps_its_names_while_the_summary_goes_to_a_terminal(printed):
    printed(["walk", "named", "--walks", "1", "-o", "corpus"], terminal=True)
    assert sorted(Path("corpus").read_text("utf-8").splitlines()) == ["b", "é\x1b[2J%09x b"]


@pytest.mark.parametrize("command", ["sample", "walk"])
def test_a_name_that_the_encoding_lacks_is_one_line(run, monkeypatch, command):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii"))
    problem, advice = r"ascii cannot encode '\xe9'", "set PYTHONIOENCODING=utf-8, or use --json"
    assert run(command, "named", status=1) == f"edgepack: cannot write standard output: {problem}; {advice}\n"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("info typed >&-", "cannot write standard output: it is closed"),
        ("walk typed --json >&-", "cannot write standard output: it is closed"),
        ("info typed --json >/dev/full", "cannot write standard output: No space left on device"),
        ("sample typed --seeds 9 --json >/dev/full", "--seeds holds 9, which is not a node of the graph"),
        ("sample typed --seeds 9 2>&-", None),
        ("sample typed --seeds 9 2>/dev/full", None),
    ],
)
def test_a_stream_that_fails_gives_at_most_one_line_and_status_1(monkeypatch, line, message):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    done = subprocess.run(["sh", "-c", f'exec "$0" -m edgepack {line}', sys.executable], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (1, "", f"edgepack: {message}\n" if message else "")


def test_a_reader_that_has_gone_ends_the_command_quietly(capsys, monkeypatch):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "w") as out, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", out)
        assert main(["walk", "parts"]) == 141
    assert capsys.readouterr().err == ""
