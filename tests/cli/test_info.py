"""`edgepack info FILE`."""

import json
from pathlib import Path

import numpy as np
import pytest

import edgepack as ep
from edgepack.cli._main import main

GOLDEN = Path(__file__).parent.parent / "table" / "golden" / "v1"


@pytest.fixture
def info(capsys):
    def run(*words):
        assert main(["info", *map(str, words)]) == 0
        text = capsys.readouterr().out
        assert main(["info", *map(str, words), "--json"]) == 0
        return json.loads(capsys.readouterr().out), text

    return run


def test_a_saved_graph_and_its_edges_agree(info, tmp_path):
    degrees = {10: 1, 20: 2, 30: 3, 40: 70}
    src, dst = np.repeat(list(degrees), list(degrees.values())), np.full(76, 99)
    np.savetxt(tmp_path / "edges.txt", np.stack([dst, src], 1), "%d")
    graph = ep.GraphTable.from_edges(dst, src, direction="in")
    graph.save(tmp_path / "saved.csv")  # The content decides, not the name.
    saved, text = info(tmp_path / "saved.csv")
    read, _ = info(tmp_path / "edges.txt", "--direction", "in")
    assert (saved["graph"], read["saved"]) == (read["graph"], None)
    assert saved["saved"] == {"format_version": 2, "nbytes": (tmp_path / "saved.csv").stat().st_size}

    facts = saved["graph"]
    assert (facts["nodes"], facts["edges"], facts["nbytes"]) == (5, 76, graph.nbytes)
    buckets = [(bucket["min"], bucket["max"], bucket["nodes"]) for bucket in facts["relations"][0]["degrees"]]
    assert buckets == [(0, 0, 1), (1, 1, 1), (2, 3, 2), (4, 7, 0), (8, 15, 0), (16, 31, 0), (32, 63, 0), (64, 127, 1)]
    others = {"keys": (5 * 8, None), "row_index": (6 * 8, 85), "lists": (76 * 4, 76 * 8)}
    assert {part: tuple(sizes.values()) for part, sizes in facts["sections"].items()} == {
        part: (nbytes, *others[part]) for part, nbytes in graph.footprint().items()
    }
    assert (facts["csr_nbytes"], facts["paddle_nbytes"]) == (392, 693)
    assert "graph     5 nodes, 76 edges" in text
    assert text.splitlines()[-1].split()[-4:] == ["392", "B", "693", "B"]


@pytest.mark.parametrize("file", sorted(GOLDEN.parent.glob("*/*")), ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_every_kind(info, file):
    table, (result, text) = ep.load(file, ep.Reservation("cpu")), info(file)
    assert f"table     {type(table).__name__}, format version {file.parent.name[1:]}" in text
    sections = (result["rows"] or result["graph"])["sections"]
    assert {part: sizes["nbytes"] for part, sizes in sections.items()}.keys() == table.footprint().keys()
    assert result["graph"]["nbytes"] == getattr(table, "graph", table).nbytes


def test_types_columns_and_slots(info):
    shop, text = info(GOLDEN / "features-of-edges.edgepack")
    assert (shop["rows"]["type"], shop["rows"]["rows"], shop["rows"]["csr_nbytes"]) == (
        ["user", "knows", "user"],
        40,
        80,
    )
    assert "edges     ('user', 'buys', 'ítem'): 90, direction in" in text
    assert shop["graph"]["sections"]["weights"]["paddle_nbytes"] == 2 * 2 * 90
    slots, text = info(GOLDEN / "slots-narrow.edgepack")
    assert (slots["rows"]["values"], slots["rows"]["paddle_nbytes"]) == (13, 107 + 9 * 13)
    assert "values    13 in slots 'tags', 'città'; int64, stored as int16" in text
    assert "names     " in info(GOLDEN / "named.edgepack")[1]


def test_it_leaves_the_gpu_alone(info, stand_in, tmp_path, monkeypatch):
    (tmp_path / "edges").write_text("1 2\n")
    monkeypatch.setenv("EDGEPACK_LIMIT", "1")
    before = stand_in.calls()
    for file in GOLDEN / "slots-wide.edgepack", tmp_path / "edges":
        info(file, "--device", "cuda")
    assert stand_in.calls() == before


def test_damage_is_reported(tmp_path, capsys):
    data = bytearray((GOLDEN / "features.edgepack").read_bytes())
    data[-99] ^= 1
    (tmp_path / "table").write_bytes(data)
    assert main(["info", str(tmp_path / "table")]) == 1
    assert "do not match their checksum" in capsys.readouterr().err
