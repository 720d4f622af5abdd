import numpy as np
import pytest

import edgepack as ep
from edgepack.io import _columnar, _files
from edgepack.table._staging import StagedGraph
from support.edges import edges_of


@pytest.fixture
def table(tmp_path):
    """table(content, name, **options) writes a file and reads it. With a dict of files, it reads their folder."""

    def graph(content, name="edges.txt", **options):
        files = (
            {f"{name}/{part}": text for part, text in content.items()} if isinstance(content, dict) else {name: content}
        )
        for file, text in files.items():
            (tmp_path / file).parent.mkdir(exist_ok=True, parents=True)
            if isinstance(text, np.ndarray):
                with open(tmp_path / file, "wb") as out:
                    np.save(out, text)
            else:
                (tmp_path / file).write_bytes(text.encode() if isinstance(text, str) else text)
        return ep.read_edges(tmp_path / name, memory=ep.Reservation("cpu"), **options)

    return graph


@pytest.fixture
def read(table):
    return lambda *file, **options: edges_of(table(*file, **options))


@pytest.fixture(params=["whole", "in pieces"])
def pieces(request, monkeypatch):
    if request.param == "in pieces":
        monkeypatch.setattr(_files, "BLOCK", 7)
        monkeypatch.setattr(_columnar, "ROWS", 2)


@pytest.fixture
def given(monkeypatch):
    """given(column) is all that the latest builder has been handed of that column, since a table rounds weights."""
    chunks, add = {}, StagedGraph.add_edges

    def recording(staged, name, src, dst, weights, times, stream):
        chunks.setdefault(staged, []).append({"weights": weights, "times": times})
        add(staged, name, src, dst, weights, times, stream)

    def column(name):
        _, latest = chunks.popitem()
        chunks.clear()
        return np.concatenate([chunk[name] for chunk in latest])

    monkeypatch.setattr(StagedGraph, "add_edges", recording)
    return column
