import bz2
import gzip
import lzma

import numpy as np
import pytest

import edgepack as ep
from edgepack.io import _files
from support.oracle import lists_of


@pytest.fixture
def read(tmp_path):
    def edges(content, name="edges.txt", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        graph = ep.read_edges(tmp_path / name, memory=ep.Reservation("cpu"), **options)
        keys = graph.keys().numpy().view(np.uint64).tolist()
        return [(key, other) for key, row in zip(keys, lists_of(graph, keys), strict=True) for other in row]

    return edges


@pytest.mark.parametrize(
    "content",
    [
        "1 20\n3 4\n",
        "1\t20\r\n3\t4",
        "1,20\r3,4\r",
        "\ufeff1;20\n3;4\n",
        "  1    20  \n\n \n3\t4\n\n",
        "1|20|\n3|4|\n",
        '"1","20"\n"3", "4"\n',
        '"1" "20"\n"3" "4"\n',
        "# comment\n% another\n1 20\n# between\n3 4\n",
        "source,target\n1,20\n,\n3,4\n,\n",
        "Votes, as of 2024\n\nfrom;to;weight\n1;20;0,5\n3;4;1,5\n",
        "My graph of votes\nfrom\tto\n1\t20\n3 4\n",
        '1,20,"a, b"\n3,4,\n',
        '1,20,"stray\n3,4,x\n',
        "+1 020\n3 4\n",
        b"# caf\xe9\n1 20\n3 4\n",
    ],
)
def test_ordinary_files_read_like_a_clean_one(read, content):
    assert read(content) == [(1, 20), (3, 4)]


@pytest.mark.parametrize(("name", "module"), [("e.gz", gzip), ("e.csv.bz2", bz2), ("E.XZ", lzma)])
def test_compressed_files_read_and_damaged_ones_are_named(read, name, module):
    packed = module.compress(b"1 2\n" * 50)
    assert read(packed, name, dedupe=True, direction="in") == [(2, 1)]
    for damaged in packed[:-9], b"1 2\n":
        with pytest.raises(ep.InputError, match=f"cannot read .*{name}"):
            read(damaged, name)


def test_ids_keep_all_64_bits_across_chunks(read, monkeypatch, tmp_path):
    monkeypatch.setattr(_files, "BLOCK", 8)
    content = f"1 {2**53 + 1}\n2 3\n{2**64 - 1} {2**63}\n"
    expected = [(1, 2**53 + 1), (2, 3), (2**64 - 1, 2**63)]
    assert read(content) == expected
    assert ep.read_edges(tmp_path / "edges.txt").key_dtype == np.uint64
    assert read(content + "-2 5\n") == sorted([*expected, (2**64 - 2, 5)])
    assert ep.read_edges(tmp_path / "edges.txt").key_dtype == np.int64
    with pytest.raises(ep.InputError, match="line 6: 'x'"):
        read(content + "\n4 5\nx 6\n")


def test_header_says_what_the_first_line_is(read):
    assert read("0,1\n5,6\n", header=True) == [(5, 6)]
    assert read("from,to\n", header=True) == read("") == read("# nothing\n") == []
    with pytest.raises(ep.InputError, match="line 1: 'from' is not an integer"):
        read("from,to\n5,6\n", header=False)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1 2\n3\n", "line 2: expected two ids, but found '3'"),
        ("1\n3 4\n", "line 1: expected two ids"),
        ("1 2\n3 4.5\n", r"line 2: '4\.5' is not an integer id"),
        ("1.0 2.0\n3 4\n", r"line 1: '1\.0' is not"),
        ("1 2\n1e3 4\n", "line 2: '1e3' is not"),
        ("1,x\n3,4\n", "line 1: 'x' is not"),
        ("1,2,9\n3,,9\n", "line 2: '' is not"),
        ("1\t2\t9\n\t4\t9\n", "line 2: '' is not"),
        ("1\t\t9\n3\t4\t9\n", "line 1: '' is not"),
        ("1,2\n#N/A,4\n", "line 2: '#N/A' is not"),
        ("#REF!\t2\n3\t4\n", "line 1: '#REF!' is not"),
        ("35\t1 033\n3\t4\n", "line 1: '1 033' is not"),
        ("from,to\n", "line 1: no edge follows"),
        ("a,b\n1,\n3,4\n", "line 2: '' is not"),
        ("from to\nann bob\nbob cy\n", "line 2: 'ann' is not"),
        ("ann bob\ncy dee\n1 2\n", "line 1: 'ann' is not"),
        (f"1 {2**64}\n", f"line 1: {2**64} does not fit in 64 bits"),
        (",src,dst\n0,5,6\n", "line 1: the first column has no name"),
        ("%%MatrixMarket matrix coordinate pattern general\n3 3 1\n1 2\n", "line 1: this is a Matrix Market file"),
        ("1 2\n".encode("utf-16"), "line 1: this is not UTF-8 text"),
    ],
)
def test_no_row_is_dropped_or_rounded_in_silence(read, content, message):
    with pytest.raises(ep.InputError, match=f"edges.txt, {message}"):
        read(content)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ep.InputError, match=r"absent\.txt: No such file"):
        ep.read_edges(tmp_path / "absent.txt")
