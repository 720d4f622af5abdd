"""Files of odd shapes cost work and memory in proportion to their size."""

import gzip
import sys

import pytest

import edgepack as ep
from edgepack.io import _edge_list, _files, _tokenize


def python_calls(action):
    """How many functions this thread calls. Work on a block of bytes, as a whole, counts once."""
    calls, before = [], sys.getprofile()
    sys.setprofile(lambda frame, event, argument: calls.append(None))
    try:
        action()
    finally:
        sys.setprofile(before)
    return len(calls)


@pytest.mark.parametrize(
    "content",
    [
        lambda size: "\n" * size + "1,2\n",
        lambda size: " \r\n,,\n" * size + "1,2\n",
        lambda size: "customer,product\n" * size,
    ],
    ids=["blank lines", "empty rows", "names that start like a remark of DIMACS"],
)
def test_the_head_does_not_grow_with_the_file(table, content):
    table("a,b\n", header=False)  # The first call imports the readers.
    few, many = (python_calls(lambda size=size: table(content(size), header=False)) for size in (2000, 20_000))
    assert many < 1.5 * few


def test_blank_lines_first_are_counted(read):
    with pytest.raises(ep.InputError, match=f"line {2**21 + 2}: 'x'"):
        read("\n" * 2**21 + "1 2\n3 x\n")


def test_a_row_after_megabytes_of_spaces_is_not_taken_for_blank(read):
    assert read(" " * 2**21 + "1 2\n3 4\n") == [(1, 2), (3, 4)]


@pytest.mark.parametrize("above", ["", "1 2\n", "1 2\r"])
def test_the_limit_of_a_line_is_exact(read, monkeypatch, above):
    monkeypatch.setattr(_files, "BLOCK", 7)
    monkeypatch.setattr(_files, "LONGEST_LINE", 100)
    assert (3, 4) in read(above + "3 4".ljust(100) + "\n")
    for end in "\n", "":
        with pytest.raises(ep.InputError, match=f"line {1 + bool(above)}: it is longer than"):
            read(above + "3 4".ljust(101) + end)


def test_a_long_line_is_refused_without_reading_it_all(read):
    # The file is cut short after 20 MB, which only a reader that goes that far would notice.
    with pytest.raises(ep.InputError, match="line 1: it is longer than 16 MiB"):
        read(gzip.compress(b"1 " * 10_000_000, 1)[:-8], "a.gz")


@pytest.mark.footprint
def test_long_lines_fit_under_a_cap_on_memory(python):
    program = """
        import pathlib, re, resource
        read = lambda **options: ep.read_edges(path, memory=ep.Reservation("cpu"), **options).num_edges
        (path := pathlib.Path("line.txt")).write_text("1 2")
        read()
        used = int(re.findall(r"VmData:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[0]) << 10
        resource.setrlimit(resource.RLIMIT_DATA, (used + 2**29, used + 2**29))
        for cells in 2_000_000, 10_000_000:
            path.write_text("1 " * cells)
            try:
                print(read(src=0, dst=1))
            except ep.InputError as error:
                print(error)
    """
    assert python(program, EDGEPACK_THREADS="1").splitlines() == [
        "1",
        "line.txt, line 1: it is longer than 16 MiB, the limit for a line; write one edge a line",
    ]


@pytest.mark.parametrize("row", ["1 2", "-1,2", f"{2**64 - 1}\t2", "1.0,2.0", "+1,2,text", "ann,bob"])
def test_a_table_is_parsed_once_by_arrows_reader(read, monkeypatch, row):
    monkeypatch.delattr(_edge_list, "split_rows")
    assert len(read(f"{row}\n" * 3, header=False)) == 3


def test_rows_of_several_widths_are_not_offered_to_it(read, monkeypatch):
    monkeypatch.delattr("edgepack.io._arrow_csv._parse")
    monkeypatch.delattr(_tokenize, "_split_line")
    assert read("1,2,x\n3,4\n") == [(1, 2), (3, 4)]
