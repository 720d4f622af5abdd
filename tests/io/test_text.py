import bz2
import gzip
import lzma
import os
import random
import threading

import numpy as np
import pytest

import edgepack as ep
from edgepack.io import _edge_list, _files, _multiline, _text, _tokenize
from edgepack.table._staging import StagedGraph
from fake_driver import SANITIZERS
from support.edges import edges_of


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
        '1,20,"two\r\n\r\n# lines, or ""three""\n",x\n3,4,"and\nmore"',
        '1\t20\t"two\nlines"\n3\t4\n',
        '1\t20\t"stray\n3\t4\tstray"\n',
        '1,20\n# a,"comment\n3,4,5"\n',
        b"# caf\xe9\n1 20\n3 4\n",
    ],
)
def test_ordinary_files_read_like_a_clean_one(read, content, pieces):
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
        ("1.5 2.0\n3 4\n", r"line 1: '1\.5' is not"),
        ("1 2\n1e3 4\n", "line 2: '1e3' is not"),
        ("1,x\n3,4\n", "line 1: 'x' is not"),
        ("1,2,9\n3,,9\n", "line 2: '' is not"),
        ("1\t2\t9\n\t4\t9\n", "line 2: '' is not"),
        ("1\t\t9\n3\t4\t9\n", "line 1: '' is not"),
        ("1,2\n#N/A,4\n", "line 2: '#N/A' is not"),
        ("#REF!\t2\n3\t4\n", "line 1: '#REF!' is not"),
        ("35\t1 033\n3\t4\n", "line 1: '1 033' is not"),
        ("1 033 500;2 000 000\n", "line 1: '1 033 500' is not"),
        ("NA,NA\n1,2\n", "line 1: 'NA' is not"),
        ('1,2,"a\nb"\n3,x\n', "line 3: 'x' is not"),
        ('1,2,"a\n5,6"\n', "line 2: this may be an edge, or part of the text that a quote opens on line 1"),
        ('"from","to"\n"1",5,6\n', "line 1: the first column has no name"),
        ("from,to\n", "line 1: no edge follows"),
        ("a,b\n1,\n3,4\n", "line 2: '' is not"),
        ("1 2\n0x10 4\n", "line 2: '0x10' is not"),
        ("1,2\nNA,4\n", "line 2: 'NA' is not an integer id; if the ids are names, say names=True"),
        ("1,2\nann,bob\nbob,cy\ncy,dee\n", "line 2: 'ann' is not"),
        ("1.000e+04 2.000e+00\n3.000e+00 4.000e+00\n", r"line 1: '1\.000e\+04' is not"),
        ("ann bob\ncy dee\n1 2\n", "line 1: 'ann' is not"),
        ("1 2\n" * 20 + f"1 {2**64}\n", f"line 21: {2**64} does not fit in 64 bits"),
        (",src,dst\n0,5,6\n", "line 1: the first column has no name"),
        ("1 2\n".encode("utf-16"), "line 1: this is not UTF-8 text"),
    ],
)
def test_no_row_is_dropped_or_rounded_in_silence(read, content, message, pieces):
    with pytest.raises(ep.InputError, match=f"edges.txt, {message}"):
        read(content)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ep.InputError, match=r"absent\.txt: No such file"):
        ep.read_edges(tmp_path / "absent.txt")


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("w,to,from\n5,20,1\n6,4,3\n", {"src": "from", "dst": "to"}),
        ("Votes\n\nw\tto\tfrom\nx\t20\t1\n#\t8\t9\n0x\t4\t3\n", {"src": "from", "dst": 1}),
        (",src,dst\n0,1,20\n1,3,4\n", {"src": 1, "dst": 2}),
        ("# Nodes: 4\n# To\tFrom\n20\t1\n4\t3\n", {"src": "From", "dst": "To"}),
        ('"from" "to"\n"1" 1 20\n"2" 3 4\n', {"src": "from", "dst": "to"}),
        ("1::20\n3::4\n", {"delimiter": ":", "dst": 2}),
        ("% bip unweighted\n% 2 2 2\n1 20 \n3 4 \n", {"src": 0, "dst": 1}),
    ],
)
def test_options_pick_the_ids(read, content, options, pieces):
    assert read(content, **options) == [(1, 20), (3, 4)]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a,b,c\n1,2,0.5\n1,3, 2\n1,4,1e-3\n", [0.5, 2, 0.001]),
        ('a;b;c\n1;2;0,5\n1;3;"2,25"\n', [0.5, 2.25]),
        ("a\tb\tc\n1\t2\t0,125\n1\t3\t1234,5\t\n", [0.125, 1234.5]),
        ('a,b,c,note\n1,2,7,"x,\ny",\n1,3,8,z,\n', [7, 8]),
        ("a b c d\n1  2   7 9\n\t1 3  8 9\n", [7, 8]),
    ],
)
def test_weights(table, given, content, expected, pieces):
    for column in 2, "c":
        table(content, weights=column)
        assert given("weights").tolist() == expected


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        ([2**53 + 1, -5, "+7"], np.array([2**53 + 1, -5, 7])),
        (["1289241911.72836", 7], np.array([1289241911.72836, 7])),
        (["2024-01-31", "2024-01-31 09:30"], np.array(["2024-01-31", "2024-01-31T09:30"], "M8[s]")),
        (["2024-01-31T09:30:00.25+01:00", "1500-01-01"], np.array(["2024-01-31T08:30:00.25", "1500-01-01"], "M8[ms]")),
        (["2024-01-31T00:00:00.000000001Z"], np.array(["2024-01-31T00:00:00.000000001"], "M8[ns]")),
    ],
)
def test_times_are_exact(table, given, texts, expected, pieces):
    graph = table("".join(f"0,{node},{text}\n" for node, text in enumerate(texts, 1)), times=2)
    times = given("times")
    assert (times.dtype, times.tolist()) == (expected.dtype, expected.tolist())
    batch = ep.NeighborSampler(graph, [1], temporal="last").sample([0] * len(texts), seed_times=expected)
    assert batch.nodes.tolist()[len(texts) :] == list(range(1, len(texts) + 1))


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("1 2 1\n\n# note\n1 3 -1\n", {"weights": 2}, ", line 4: the weight is -1.0"),
        ("1,2,1\n1,3,nan\n", {"weights": 2}, ", line 2: the weight is nan"),
        ("1,2,1\n1,3,\n1,4,x\n", {"weights": 2}, ", line 2: '' is not a weight"),
        ("1\t2\t1,234\n", {"weights": 2}, ", line 1: '1,234' is not a weight"),
        ("1 2 1\n1 3\n", {"weights": 2}, ", line 2: there is no column 2, for weights"),
        ("1,2,5\n1,3,0x10\n", {"times": 2}, ", line 2: '0x10' is not a time"),
        ("1,2,5\n1,3,nan\n", {"times": 2}, ", line 2: the time is nan"),
        ("1,2,01/02/2024\n", {"times": 2}, ", line 1: '01/02/2024' is not a time"),
        ("1,2,2024-02-30\n", {"times": 2}, ", line 1: '2024-02-30' is not a date"),
        ("1,2,2024-02-03\n1,2,5\n", {"times": 2}, ", line 2: .*date"),
        (f"1,2,0.5\n1,2,{2**53 + 1}\n", {"times": 2}, ", line 2"),
        ("1 2 2024-02-02\n1 2 2024-02-03 10:00\n", {"times": 2}, ", line 2: a space ends a column here"),
        ("a,b,w\n1,2,1\n3,4,1,234.5\n", {"weights": 2}, ", line 3: .* has 4 columns, not 3"),
        ("a,b,w\n1,2,0,5\n", {"weights": "w"}, ", line 2: .* has 4 columns, not 3"),
        ("1 2\n\n2 5\n", {"num_nodes": 5}, ", line 3: the id 5 is out of range; 5 nodes have ids from 0 to 4"),
        ("a,b\n1,2\n", {"weights": "w"}, " has no column named 'w', for weights; its columns are 'a', 'b'"),
        ("1,2\n", {"weights": "w"}, " has no column named 'w', for weights; give a position"),
        ("a,a,b\n1,2,3\n", {"src": "a"}, " has several columns named 'a'"),
        ("a,b\n0,1,2\n", {"src": "a", "dst": "b"}, ", line 2: .* has 3 columns, not 2"),
    ],
)
def test_a_wrong_value_is_placed(read, content, options, message, pieces):
    with pytest.raises(ep.InputError, match=f"edges.txt{message}"):
        read(content, **options)


@pytest.mark.parametrize(
    "options",
    [{"weights": True}, {"times": [1]}, {"src": None}, {"dst": -1}, {"dst": 0}, {"delimiter": "ab"}, {"names": "yes"}],
)
def test_a_wrong_option_is_named(read, options):
    with pytest.raises(ep.InputError, match=next(iter(options))):
        read("1 2\n", **options)


def test_a_file_without_rows_keeps_its_columns(table):
    graph = table("a,b,w\n", weights="w", nodes=[4])
    assert ep.RandomWalker(graph, 1, weighted=True).walk([4]).lengths.tolist() == [1]


@pytest.mark.parametrize("names", [False, True])
def test_arrow_agrees_with_the_exact_reader(read, monkeypatch, given, names):
    rng, fast = random.Random(names), _edge_list.read_table
    odd = [
        "",
        " ",
        "  ",
        "\t",
        '"',
        '""',
        '"5"',
        '"a,b"',
        "#",
        "%",
        "0x1",
        "+",
        "-",
        "NA",
        "é",
        "\xa0",
        "\f",
        "\ufeff",
        ",",
    ]
    taken = []

    def outcome(reader, *file, **options):
        monkeypatch.setattr(_edge_list, "read_table", reader)
        try:
            return read(*file, **options), given("weights").tolist()
        except ep.InputError as error:
            return str(error)

    def counted(*block):
        taken.append((columns := fast(*block)) is not None)
        return columns

    for _ in range(150):
        delimiter = rng.choice("\t, ;")
        rows = [delimiter.join(str(rng.randrange(30)) for _ in range(4)) for _ in range(3)]
        for _ in range(rng.randrange(1, 3)):
            at = rng.choice([0, len(rows[1]), rng.randrange(len(rows[1]))])
            rows[1] = rows[1][:at] + rng.choice(odd) + rows[1][at:]
        options = {"header": False, "names": names, "weights": 2, "delimiter": delimiter}
        assert outcome(counted, "\n".join(rows), **options) == outcome(lambda *_: None, "\n".join(rows), **options), (
            rows
        )
    assert 30 < sum(taken) < len(taken)


@pytest.mark.parametrize("row", ["1\t2", "1,2\r", "1 2", '"1";"2";"a;b"', "  1   2 ", "1,2,0x", "-1 2", f"{2**63} 2"])
def test_usual_rows_never_take_the_slow_path(read, monkeypatch, row):
    monkeypatch.delattr(_tokenize, "_split_line")
    assert len(read(f"# comment\n{row}\n\n# another\n{row}\n")) == 2


def test_rows_of_several_lengths_do_not_take_it_either(read, monkeypatch):
    monkeypatch.delattr(_tokenize, "_split_line")
    assert read("1,2,x\n3,4\n5,6,y,z\n") == [(1, 2), (3, 4), (5, 6)]


def test_a_stray_quote_does_not_hold_back_the_rest_of_the_file(read, monkeypatch):
    monkeypatch.setattr(_files, "BLOCK", 64)
    monkeypatch.setattr(_multiline, "_LONGEST_ROW", 100)
    sizes, parse = [], _text.parse_block
    monkeypatch.setattr(
        _text, "parse_block", lambda block, **rest: sizes.append(len(block.text)) or parse(block, **rest)
    )
    assert read('1,2,"stray\n' + "3,4\n" * 500) == [(1, 2)] + [(3, 4)] * 500
    assert max(sizes) < 200


def test_a_point_among_decimal_commas_is_in_doubt(read):
    with pytest.raises(ep.InputError, match=r"line 2: '1\.250' is ambiguous"):
        read("1;2;0,5\n1;3;1.250\n", weights=2)


def test_a_pipe_is_read_once(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    writer = threading.Thread(target=pipe.write_text, args=["from,to\n1,2\n"])
    writer.start()
    assert edges_of(ep.read_edges(pipe, memory=ep.Reservation("cpu"))) == [(1, 2)]
    writer.join()


def test_an_interrupt_leaves_no_thread_and_no_file(table, monkeypatch, tmp_path):
    def interrupting(builder, *chunk, **columns):
        add(builder, *chunk, **columns)
        seen.append(chunk)
        if len(seen) > 3:
            raise KeyboardInterrupt

    add, seen = StagedGraph.add_edges, []
    (tmp_path / "scratch").mkdir()
    table("1 2\n")  # Arrow opens a pipe when it is first used.
    before = threading.active_count(), len(os.listdir("/proc/self/fd"))
    monkeypatch.setattr(_files, "BLOCK", 4096)
    monkeypatch.setattr(StagedGraph, "add_edges", interrupting)
    with pytest.raises(KeyboardInterrupt) as held:
        table("1 2\n" * 20_000, host_limit=1, temp_dir=tmp_path / "scratch")
    assert held.traceback
    assert threading.active_count() == before[0]
    assert len(os.listdir("/proc/self/fd")) <= before[1]
    assert os.listdir(tmp_path / "scratch") == []


@pytest.mark.skipif("-fsanitize=thread" in SANITIZERS, reason="ThreadSanitizer cannot start threads after such a fork")
def test_arrow_is_imported_late_and_survives_a_fork(python):
    program = """
        import os, sys, warnings
        print(sorted({"pyarrow", "yaml", "scipy"} & set(sys.modules)))
        np.savetxt("edges.txt", [[1, 2]] * 3, "%d")
        read = lambda: ep.read_edges("edges.txt", memory=ep.Reservation("cpu")).num_edges
        print(read(), flush=True)
        warnings.simplefilter("ignore", DeprecationWarning)
        if not os.fork():
            os._exit(read())
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert python(program).splitlines() == ["[]", "3", "3"]
