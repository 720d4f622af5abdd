import csv
import io
import random

import numpy as np
import pytest

import edgepack as ep
from support.edges import edges_of

EDGES = [("007", "NA"), ("Zoë", "007"), ("ann", "Zoë")]


@pytest.mark.parametrize(
    ("content", "header"),
    [
        ("ann,Zoë\nZoë,007\n007,NA\n", False),
        ("\ufefffrom;to\r\nann;Zoë\r\n;\r\nZoë;007\r\n007;NA", True),
        ("Who follows whom\nfrom\tto\nann\tZoë\nZoë\t007\n007\tNA\n", True),
        ("Who follows whom\n\nfrom to\n ann   Zoë\nZoë\t007 \n007 NA\n", True),
        ('# from,to\n"ann","Zoë"\nZoë, "007"\n#note\n007 , NA,\n', False),
        ("a,b,note\nann,Zoë,\nZoë,007\n007,NA,x y\n", True),
        ('ann,Zoë,"two\nlines, long"\nZoë,007,x\n007,NA,y\n', False),
        ("Friends, 2024\n\nFrom,To\nann,Zoë\nZoë,007\n007,NA\n", True),
        ("Friends of mine\nsource target\nann Zoë\nZoë 007\n007 NA\n", True),
        ("ann Zoë {'a': 1, 'b': 2}\nZoë 007 {'a': 1, 'b': 2}\n007 NA {'a': 1, 'b': 2}\n", False),
    ],
)
def test_ordinary_files_read_like_a_clean_one(read, content, header, pieces):
    assert read(content, header=header) == EDGES


def test_a_column_by_name_implies_the_header(read):
    assert read("to,from\nZoë,ann\n007,Zoë\nNA,007\n", src="from", dst="to") == EDGES
    assert read("Friends, in 2024\nfrom,to\nann,bob\n", src="from") == [("ann", "bob")]


def test_punctuation_can_be_a_name(read, pieces):
    assert read(",\t;\nthe\tcat\n\t\n|\t,\na\tb\n", header=False) == [
        (",", ";"),
        ("a", "b"),
        ("the", "cat"),
        ("|", ","),
    ]


def test_a_dictionary_may_be_empty(table, tmp_path):
    table("", names=True).save(tmp_path / "saved")
    assert list(ep.load(tmp_path / "saved").names) == []


@pytest.mark.parametrize("delimiter", ",\t;")
def test_any_name_comes_back_and_keys_are_ranks(table, delimiter, pieces):
    rng = random.Random(0)
    names = ["Lee, Ann", 'the "boss"', "null", "nan", "1.0", "1", "01", "0x1", "a;b", "中", "😀", "\uffee", "a b", "A"]
    edges = [(rng.choice(names), rng.choice(names)) for _ in range(80)]
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(edges)
    graph = table(text.getvalue(), header=False, nodes=["alone", "A"])
    assert list(graph.names) == sorted([*names, "alone"], key=str.encode)
    assert edges_of(graph) == sorted(edges)


def test_long_numbers_are_names_without_asking(table, pieces):
    graph = table(f"from,to\n{10**20 + 1},{10**20}\n7,{10**20}\n")
    assert edges_of(graph) == [(str(10**20 + 1), str(10**20)), ("7", str(10**20))]
    assert graph.names.encode([10**20, "7"]).tolist() == [0, 2]
    with pytest.raises(ep.InputError, match="line 2: '7x' is not an integer"):
        table(f"{10**20} 1\n7x 1\n")


def test_options_settle_what_is_ambiguous(read):
    assert read("007 7\n", names=True) == [("007", "7")]
    assert read("10.0.0.1 10.0.0.2\n", header=False) == [("10.0.0.1", "10.0.0.2")]
    assert read("#a,b\nc,#a\n", header=False, comments=False) == [("#a", "b"), ("c", "#a")]
    assert read("#a,b\nc,#a\n", header=False, comments=True) == [("c", "#a")]
    assert read("a,b;c\n", header=False, delimiter=";") == [("a,b", "c")]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("from to\nann bob\nbob cy\n", {"header": None}, "line 1: the ids are names, .* say header=True or"),
        ("ann,bob\n1,2\n", {"header": None, "names": True}, "line 1: the ids are names"),
        ("ann,bob\n", {"names": False}, "line 1: 'ann' is not an integer"),
        ("ann,bob\nLee, Ann,bob\n", {}, "line 2: .* has 3 columns, not 2"),
        ("New York Boston\nAlbany Troy\n", {}, "line 2: .* has 2 columns, not 3"),
        ("ann,bob\ncy,dee\n,bob\n", {}, "line 3: an id is missing"),
        ("ann,bob\ncy,dee\neve\n", {}, "line 3: expected two ids"),
        ('ann,bob\ncy,"dee\neve",fay\n', {}, "line 2: the quotes do not pair up"),
        ("ann,bob\n#tag,bob\n", {}, "line 2: '#tag,bob' may be a comment or a row"),
        ("ann\tbob\n%\tof\n", {}, "line 2: .* may be a comment or a row"),
        ("#from,to\nann,bob\ncy,dee\n", {"header": True}, "line 1: '#from,to' may be a comment or a row"),
        ("a,b\nann,bob\na,b\ncy,dee\n", {"header": True}, "line 3: this repeats the header"),
        ("Friends, all, 2024\na,b\nann,bob\n", {"header": True}, "line 1: .* may be a title"),
        ("#tag,bob\nann,bob\n", {}, "line 1: '#tag,bob' may be a comment or a row"),
        ("a,b;c\n", {}, "line 1: columns may end at ',' or at ';'"),
        (b"ann,bob\nZo\xeb,bob\n", {}, "line 2: this is not UTF-8"),
        ("ann,bob\n", {"num_nodes": 2}, "are names, so num_nodes cannot"),
        ("ann,bob\n", {"nodes": "cy"}, "nodes must be a list of names"),
    ],
)
def test_doubt_is_an_error(read, content, options, message, pieces):
    with pytest.raises(ep.InputError, match=message):
        read(content, **{"header": False} | options)


@pytest.mark.parametrize("count", [5, 300])
def test_encode_and_decode(table, count):
    graph = table("".join(f"é{i},é{i + 1}\n" for i in range(400)), header=False)
    ranked, names = sorted(f"é{i}" for i in range(401)), graph.names
    keys = np.random.default_rng(0).integers(401, size=count)
    some = [ranked[key] for key in keys]
    assert names.encode(some).tolist() == names.encode(np.array(some)).tolist() == keys.tolist()
    assert names.decode(keys) == names.decode(graph.keys_at(keys)) == some
    assert names.encode([*some, "é", "😀"], missing="empty").tolist() == [*keys, -1, -1]
    walks = ep.RandomWalker(graph, 1).walk(names.encode(["é7"] * count))
    assert names.decode(walks.nodes) == [["é7", "é8"]] * count
    assert (len(names), "é400" in names, "é401" in names, names.decode([])) == (401, True, False, [])
    with pytest.raises(ep.UnknownKeyError, match=rf"names\[{count}\] is 'e'") as error:
        names.encode([*some, "e"])
    assert error.value.key == "e"
    for key in -1, 401:
        with pytest.raises(ep.UnknownKeyError, match=f"is {key}, but"):
            names.decode([*keys, key])
    for wrong in "é7", [None], [1.5], ["\udce9"]:
        with pytest.raises(ep.InputError):
            names.encode(wrong)


def test_many_names_of_every_length_keep_their_own_keys(tmp_path):
    """Short names are compared whole in the table, and long ones by a hash first. Some differ only in their length."""
    rng = np.random.default_rng(0)
    names = sorted({"n" * length + tail for length in range(1, 30) for tail in ["", "é", *map(str, range(200))]})
    src, dst = rng.choice(names, (2, 20_000)).tolist()
    (tmp_path / "edges.csv").write_text("".join(f"{a},{b}\n" for a, b in zip(src, dst, strict=True)), "utf-8")
    graph = ep.read_edges(tmp_path / "edges.csv", header=False, memory=ep.Reservation("cpu"))
    assert list(graph.names) == sorted({*src, *dst}, key=str.encode)
    assert graph.has_edges(graph.names.encode(src), graph.names.encode(dst)).numpy().all()
