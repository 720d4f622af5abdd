"""The formats other than a plain table in text, and folders."""

import decimal
import gzip
import io
import lzma
import random

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

import edgepack as ep
from support.edges import edges_of

BANNER = "%%MatrixMarket matrix coordinate "
ROWS = np.array([[1, 20, 7], [3, 4, 8], [3, 5, 9]])
EDGES = [(1, 20), (3, 4), (3, 5)]


def parquet_of(**columns):
    parquet.write_table(pa.table(columns), file := io.BytesIO(), row_group_size=2)
    return file.getvalue()


def npy_of(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def npy_claiming(shape):
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), {"descr": "<i8", "fortran_order": False, "shape": shape})
    return file.getvalue() + bytes(32)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.gr", "c roads\nc\np sp 5 2\nc arcs\na 1 2 7\nc more\na 4 2 8\n"),
        ("a.gr", "\ufeffp tdp 5 2\r\n\r\n1 2 7\r\n4  2 8"),
        ("a.col", "p edge 5 2\ne 1 2 7\ne\t4\t2\t8\n"),
        ("a.mtx", BANNER + "real general\n% note\n\n 4 5 2\n1 2 7.0\n4 2 8e0\n"),
    ],
)
def test_declared_nodes_exist_without_edges(table, given, name, content, pieces):
    graph = table(content, name, weights="weight", nodes=[9])
    assert (edges_of(graph), graph.keys().tolist()) == ([(1, 2), (4, 2)], [1, 2, 3, 4, 5, 9])
    assert given("weights").tolist() == [7, 8]
    assert table(content, name, num_nodes=6).keys().tolist() == list(range(6))


@pytest.mark.parametrize("direction", ["out", "in", "both"])
def test_a_symmetric_matrix_is_mirrored_once(read, direction):
    assert read(BANNER + "pattern symmetric\n3 3 2\n2 1\n3 3\n", direction=direction) == [(1, 2), (2, 1), (3, 3)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("p tw 3 2\n1 2\n", "line 1: it declares 2 edges, but the file has 1"),
        ("p tw 3 1\n1 2\nc\n2 3\n", "line 4: line 1 declares 1 edges, and this is one more"),
        ("p tw 3 2\n1 2\n2 4\n", "line 3: the id 4 is out of range; line 1 declares ids from 1 to 3"),
        ("p tw 3 1\n0 2\n", "line 2: the id 0 is out of range"),
        ("p tw 3 2\n1 2\nn 1 s\n", "line 3: 'n' is not an integer id"),
        ("c no sizes\na 1 2 7\n", "line 2: expected a line such as 'p sp NODES EDGES'"),
        ("p tw 3\n1 2\n", "line 1: expected a line such as"),
        ("p tw -3 1\n1 2\n", "line 1: expected the counts of nodes and edges"),
        (f"p tw {10**30} 1\n1 2\n", "line 1: it declares 10+ nodes; a table holds at most"),
        ("p tw 4000000000 1\n1 2\n", "line 1: it declares 4000000000 nodes, far more than"),
        (f"p tw 3 {10**30}\n1 2\n", "line 1: it declares 10+ edges"),
        (BANNER + "pattern general\n2 9 1\n3 9\n", "line 3: the id 3 is out of range; line 2 declares ids from 1 to 2"),
        (BANNER + "pattern symmetric\n2 3 0\n", "line 2: a symmetric matrix must be square"),
        (BANNER + "pattern general\n1 2\n", "line 2: expected the counts of rows"),
        (BANNER + "pattern general\n", "line 1: no line of sizes follows"),
        (BANNER + "pattern symetric\n2 2 0\n", "line 1: expected 'matrix coordinate'"),
        ("%%MatrixMarket matrix array real general\n1 1\n5\n", "line 1: this is a dense"),
    ],
)
def test_declared_sizes_are_enforced(read, content, message, pieces):
    with pytest.raises(ep.InputError, match=f"a.gr, {message}"):
        read(content, "a.gr")


@pytest.mark.parametrize(
    "array",
    [
        ROWS,
        ROWS[:, :2].astype(">u2"),
        np.asfortranarray(ROWS),
        ROWS[:, :2].T,
        ROWS[:, :2].T.copy(),
        np.array(list(map(tuple, ROWS)), [("a", "i4"), ("b", "u8"), ("w", "f4")]),
    ],
)
def test_arrays_of_any_layout(read, array, pieces):
    assert read(array, "a.npy") == read(gzip.compress(npy_of(array)), "a.npy.gz") == read(array, "nameless") == EDGES


def test_arrays_keep_their_columns_and_types(table, read, given):
    assert read(ROWS[:2], "a.npy", weights=2) == EDGES[:2]
    assert given("weights").tolist() == [7, 8]
    assert read(ROWS[:2, :2], "a.npy") == EDGES[:2]
    assert table(ROWS.astype(np.uint64), "a.npy").key_dtype == np.uint64
    assert read(np.array([["ann", "007"]]), "a.npy") == [("ann", "007")]


def test_parquet(read, given, pieces):
    dates = np.array(["2024-01-31T09:30:00.5"] * 3, "M8[ms]")
    file = parquet_of(a=ROWS[:, 0], b=ROWS[:, 1].astype("u1"), note=[None] * 3, w=[0.5, 1, 2], t=dates)
    assert read(file, "a.parquet", times="t") == EDGES
    assert given("times").tolist() == dates.tolist()
    assert read(lzma.compress(file), "part.xz", src="b", dst="a", weights=3, direction="in") == EDGES
    assert given("weights").tolist() == [0.5, 1, 2]
    names = parquet_of(a=pa.array(["007", "NA", "NA"]).dictionary_encode(), b=[1, 2, 3])
    assert read(names, "a.parquet") == [("007", "1"), ("NA", "2"), ("NA", "3")]
    assert read(parquet_of(a=[decimal.Decimal(2**64 - 1)], b=[1]), "a.parquet") == [(2**64 - 1, 1)]
    assert read(parquet_of(a=[decimal.Decimal(10**20)], b=[1]), "a.parquet") == [(str(10**20), "1")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.mtx", "% no banner\n3 4 1\n1 2\n", "line 2: these seem to be a matrix's sizes"),
        ("a.npy", ROWS / 2, r"row 1: src is 0\.5, which is not an integer"),
        ("a.npy", ROWS.astype(object), "pickled objects"),
        ("a.npy", ROWS[0], r"has the shape \(3,\)"),
        ("a.npy", np.ones((3, 99), int), "save its transpose"),
        ("a.npy", npy_of(ROWS)[:-1], "is cut short"),
        ("a.npy", npy_of(ROWS) * 2, "goes on after its array"),
        ("a.npy", npy_claiming((10**15, 2)), "is cut short"),
        ("a.npy", npy_claiming((2, 10**30)), "absurd"),
        ("a.npy", "1 2\n3 4\n5 6\n", "as a NumPy array"),
        ("a.parquet", parquet_of(a=[1, 2, None], b=[1, 2, 3]), "row 3: src has no value"),
        ("a.parquet", parquet_of(a=[1]), "has no column 1, for dst"),
        ("a.parquet", parquet_of(a=[1], b=[2])[:-5], "as Parquet"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damaged_columns(read, name, content, message, pieces):
    with pytest.raises(ep.InputError, match=message) as error:
        read(content, name)
    assert name in str(error.value)


@pytest.mark.parametrize(
    ("name", "whole"), [("a.npy", npy_of(ROWS)), ("a.parquet", parquet_of(a=[1], b=[2]))], ids=range(2)
)
def test_a_changed_byte_raises_nothing_but_input_errors(table, name, whole):
    rng, refused = random.Random(0), 0
    for _ in range(100):
        damaged = bytearray(whole)
        damaged[rng.randrange(len(whole))] = rng.randrange(256)
        try:
            table(bytes(damaged), name)
        except ep.InputError:
            refused += 1
    assert refused > 10


def test_parts_are_read_in_natural_order_without_markers(table):
    parts = {
        "part-1.csv": "a,b\n",
        "part-10.csv.gz": gzip.compress(b"a,b\n0,3\n"),
        "part-2.csv": "a,b\n0,2\n",
        "part-3.csv": "",
        "day=1/part-0.csv": "a,b\n0,1\n",
        "_SUCCESS": "{}",
        ".part-2.csv.crc": b"crc\0",
    }
    batch = ep.NeighborSampler(table(parts, "parts", edge_ids=True), [-1]).sample([0])
    assert (batch.nodes.tolist(), batch.edge_ids.tolist()) == ([0, 1, 2, 3], [0, 1, 2])


def test_a_part_of_two_rows_is_laid_out_like_the_first(read):
    assert read({"0": ROWS, "1": ROWS[:2]}, "rows") == sorted(EDGES + EDGES[:2])
    assert read({"0": ROWS[:, :2].T, "1": ROWS[:2, :2].T}, "columns") == sorted(EDGES + EDGES[:2])


def test_a_folder_of_konect(read):
    assert read({"out.cats": "% asym\n1 2\n", "meta.cats": "name: Cats\n", "README.cats": "Cats\n"}, "cats") == [(1, 2)]


def test_parts_share_one_dictionary(read):
    assert read({"0": "a,b\nzoe,ann\n", "1": "a,b\n", "2": "a,b\n1,2\n"}, "a", header=True) == [
        ("1", "2"),
        ("zoe", "ann"),
    ]
    assert read({"0": "a,b\n1,2\n", "1": "b,a\n4,3\n"}, "b", src="a", dst="b") == [(1, 2), (3, 4)]


@pytest.mark.parametrize(
    ("parts", "options", "message"),
    [
        (
            {"0": "a,b\n1,2\n", "1": "b,a\n3,4\n"},
            {},
            "1, line 1: the header is 'b, a', but an earlier part's is 'a, b'",
        ),
        ({"0": "a,b\n1,2\n", "1": "3,4\n5,6\n"}, {"header": True}, "1, line 1: the header is '3, 4'"),
        ({"0": "a,b\nann,bob\n", "1": "cy,dee\n"}, {"header": True}, "1, line 1: the header is 'cy, dee'"),
        ({"0": "1,2\n", "1": "ann,bob\ncy,dee\n"}, {"header": False}, "1, line 1: 'ann' is not an integer"),
        ({"0": "1,2\n", "README": "Some edges\n"}, {}, "README, line 1: no edge follows"),
        ({"0": "1,2\n", "0.gz": gzip.compress(b"1,2\n")}, {}, "0.gz seems to be a copy"),
        ({"0": "1,2\n", "old/0": "1,2\n"}, {}, "holds the folder old"),
        ({"0": "1 2\n", "1": BANNER + "pattern symmetric\n2 2 1\n2 1\n"}, {}, "1 does not declare the same"),
        ({"0": parquet_of(a=[1], b=[2]), "1": parquet_of(b=[1], a=[2])}, {}, "1: the header is 'b, a'"),
        ({"0": "a,b,w\n1,2,3\n", "1": parquet_of(w=[9], a=[1], b=[2])}, {}, "1: the header is 'w, a, b'"),
        ({"0": "a,b,w,t\n1,2,3,4\n", "1": "a,b,t,w\n1,2,4,3\n"}, {"src": "a", "dst": "b", "weights": 2}, "header is"),
        ({"0": ROWS[:2, :2], "1": ROWS[:2]}, {}, r"shape \(2, 3\), but the first part was read as \(n, 2\)"),
        ({"_SUCCESS": ""}, {}, "holds no file to read"),
        ({"edge.csv": "0,1\n", "num-node-list.csv": "2\n2\n"}, {}, "line 2: this dataset has several graphs"),
    ],
)
def test_parts_that_do_not_belong_together(read, parts, options, message):
    with pytest.raises(ep.InputError, match=message):
        read(parts, "parts", **options)


def test_a_dataset_of_ogb(table):
    files = {"edge": b"0,1\n", "num-node-list": b"3\n", "num-edge-list": b"1\n", "node-feat": b"5,6\n7,8\n9,9\n"}
    graph = table({f"raw/{name}.csv.gz": gzip.compress(text) for name, text in files.items()}, "arxiv")
    assert (edges_of(graph), graph.num_nodes) == (edges_of(table({}, "arxiv/raw")), 3) == ([(0, 1)], 3)
