"""The examples and the benchmark, each in a small form."""

import re
import runpy
from pathlib import Path

import pytest

import support.pyg  # noqa: F401  # Skips without PyG.

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(autouse=True)
def on_the_cpu(monkeypatch):
    """The stand-in driver would take minutes. The benchmark gives PyTorch as many threads as edgepack has."""
    monkeypatch.setenv("EDGEPACK_DEVICES", "cpu")
    monkeypatch.setenv("EDGEPACK_THREADS", "1")


def scores(example, arguments, capsys):
    runpy.run_path(str(DOCS / "examples" / example))["main"]([*map(str, arguments), "--seeds", "1"])
    return [float(score) for score in re.findall(r"(\S+) \+-", capsys.readouterr().out)]


def test_cora(data, capsys):
    (accuracy,) = scores("pyg_cora.py", [data / "cora-planetoid", "--epochs", 10], capsys)
    assert accuracy > 0.65  # Its words alone give under 0.6.


def test_messages(data, capsys):
    model, degree = scores("pyg_messages.py", [data / "CollegeMsg.txt.gz", "--messages", 6000], capsys)
    assert 0.5 < degree < model < 0.99  # A model that saw its answers would pass the last.


def test_the_benchmark():
    from bench import common, epoch, subgraphs

    trained, *overheads = epoch.measure(common.Context("cpu", False, "small", [64], 1), "edgepack")
    assert trained["steps"] == 3
    compared = list(subgraphs.beside_pyg(common.Context("cpu", False, "small", [8], 1)))
    assert len([row for row in compared if row["count"] > 0]) == 4
    assert [row["from"] for row in overheads if row["nodes"] > 64] == ["Data", "stores"]
