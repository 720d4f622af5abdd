"""The golden files open, and docs/format.md is enough to read them and what is saved today."""

import math
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

import edgepack as ep
from edgepack.backend._encode import COLUMN_CODECS, ORDER_CODECS
from edgepack.table._format import COLUMN_PARTS
from edgepack.table.saving._container import VERSION
from support import reader, specimens
from support.saved import Saved
from support.specimens import SPECIMENS

GOLDEN = Path(__file__).parent / "golden"


@pytest.fixture(params=["v1", "v2", "fresh"])
def file_of(request, tmp_path):
    """A specimen that is newer than version 1 is saved afresh in its place, from the golden file of version 2."""

    def file_of(name):
        if (golden := GOLDEN / request.param / f"{name}.edgepack").exists():
            return golden
        memory = ep.Reservation("cpu")
        table = (
            SPECIMENS[name].build(memory) if request.param == "fresh" else ep.load(GOLDEN / "v2" / golden.name, memory)
        )
        table.save(tmp_path / name)
        return tmp_path / name

    return file_of


@pytest.mark.parametrize(
    "file", sorted(GOLDEN.glob("*/*.edgepack")), ids=lambda file: f"{file.parent.name}/{file.stem}"
)
def test_files_of_earlier_releases_open(file, memory):
    SPECIMENS[file.stem].check(ep.load(file, memory))


@pytest.mark.parametrize("file", sorted(GOLDEN.glob("v1/*.edgepack")), ids=lambda file: file.stem)
def test_a_file_of_version_1_is_saved_again_whole(file, tmp_path):
    ep.load(file, ep.Reservation("cpu")).save(tmp_path / "again")
    old, new = Saved(file.read_bytes()), Saved((tmp_path / "again").read_bytes())
    assert new.metadata["version"] == str(VERSION)
    for number in range(len(old.metadata["graph"]["relations"])):
        assert reader.edges(new, number) == reader.edges(old, number)
    SPECIMENS[file.stem].check(ep.load(tmp_path / "again", ep.Reservation("cpu")))


def test_the_golden_files_have_every_codec():
    files = {file.stem: Saved(file.read_bytes()) for file in GOLDEN.glob(f"v{VERSION}/*.edgepack")}
    assert set(files) == set(SPECIMENS)
    graphs = [file.metadata["graph"] for file in files.values()]
    relations = [relation for graph in graphs for relation in graph["relations"] if relation["num_edges"]]
    assert {relation["coding"]["relative"] for relation in relations} == {0, 1}
    assert {relation["direction"] for relation in relations} == {"out", "in", "both"}
    assert {relation["time_dtype"] for relation in relations} == {None, "int64", "uint64", "float64", "datetime64[s]"}
    columns = [coding for relation in relations for coding in relation["columns"].values()]
    assert {coding["codec"] for coding in columns} == {*COLUMN_CODECS, *ORDER_CODECS}
    assert {coding.get("rice") for coding in columns} == {None, 0, 1}
    assert {name for relation in relations for name in relation["columns"]} == set(COLUMN_PARTS)

    def layouts(name):
        return {tuple(relation[name].values()) for relation in relations if relation[name]}

    assert layouts("times") == {("column", False), ("input", True), ("input", False), ("neighbor", False)}
    assert layouts("edge_ids") == {(True, None), *((False, anchor) for anchor in (None, "row", "neighbor", "either"))}
    assert layouts("sparse")
    weighted = [relation["columns"] for relation in relations if "weights" in relation["columns"]]
    assert len({("zeros" in columns, "times" in columns) for columns in weighted}) == 4
    rows = [file.metadata["rows"] for file in files.values() if "rows" in file.metadata]
    assert len({(each["kind"], each["of"]) for each in rows}) == 4
    assert {each["storage"] for each in rows if "shape" in each} == {None, "float16", "bfloat16", "int8"}
    assert {each["dtype"] for each in rows if "slots" in each} == {"int64", "uint64", "float32", "float64"}
    assert {"rows/order", "graph/keys/0/groups", "graph/keys/padding", "names/1/text"} < {
        name for file in files.values() for name in file.tensors
    }


@pytest.mark.parametrize("name", specimens.ORACLES)
def test_another_reader_finds_the_edges(name, file_of):
    saved = Saved(file_of(name).read_bytes())
    relations = saved.metadata["graph"]["relations"]
    for number, (relation, oracle) in enumerate(zip(relations, specimens.ORACLES[name], strict=True)):
        found = reader.edges(saved, number)
        assert sum(len(row["neighbors"]) for row in found.values()) == oracle.num_edges
        for key, row in found.items():
            ids = [row for _, row in oracle.edges(key)]
            has_ids = "edge_ids" in relation["columns"] or relation.get("edge_ids")
            expected = {"neighbors": oracle.lists[key]} | ({"edge_ids": ids} if has_ids else {})
            if oracle.times is not None:
                expected["times"] = [oracle.times[i] for i in ids]
            if oracle.weights is not None:
                weights = expected["weights"] = [oracle.weights[i] for i in ids]
                if saved.metadata["version"] == "1":
                    expected["weights"] = [weight // (math.gcd(*weights) or 1) for weight in weights]
            assert row == expected


def test_another_reader_finds_the_names_and_the_times_of_nodes(file_of):
    assert reader.names(Saved(file_of("named").read_bytes()), 0) == specimens.NAMES
    saved = Saved(file_of("born").read_bytes())
    assert [*reader.names(saved, 0), *reader.names(saved, 1)] == specimens.NAMES[:7]
    assert reader.node_times(saved, 1) == [specimens.YEARS.get(book) for book in range(4)]


@pytest.mark.parametrize("name", [name for name in SPECIMENS if name.startswith(("features", "slots"))])
def test_another_reader_finds_the_rows(name, file_of):
    saved, table = Saved(file_of(name).read_bytes()), ep.load(file_of(name), ep.Reservation("cpu"))
    about, rows = saved.metadata["rows"], reader.rows(saved)
    keys = range(len(rows)) if about["of"] == "edges" else reader.keys(saved, about["number"])
    if about["kind"] == "FeatureTable":
        np.testing.assert_array_equal(rows, table.gather(keys).numpy(), strict=True)
    else:
        offsets, values = (array.tolist() for array in table.gather(keys))
        cells = [values[start:end] for start, end in pairwise(offsets)]
        assert rows == [cells[i :: len(rows)] for i in range(len(rows))]
