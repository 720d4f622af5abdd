"""Files that can be misread: what is read, what is said, and that the argument which is named settles it."""

import inspect
import re

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

import edgepack as ep

NO_HEADER, FIRST_TWO = {"header": False}, {"src": 0, "dst": 1}
TRIANGLE = [(1, 2), (1, 3), (2, 1), (2, 3), (3, 1), (3, 2)]


@pytest.fixture
def doubted(read):
    """doubted(advice, content, ...) reads a file that must give one warning, which holds each piece of advice."""

    def edges(advice, *file, **options):
        with pytest.warns(ep.EdgepackWarning) as caught:
            found = read(*file, **options)
        assert len(caught) == 1
        assert [piece for piece in advice if piece not in str(caught[0].message)] == []
        return found

    return edges


def test_rows_of_several_widths(read, doubted, pieces):
    content, first_two = "1 2 3 4\n2 3\n3 1 4\n", [(1, 2), (2, 3), (3, 1)]
    assert doubted(['format="adjacency"', "src=0, dst=1"], content) == first_two
    assert read(content, **FIRST_TWO) == read(content, format="edges") == first_two
    assert read(content, "a.adjlist", **FIRST_TWO) == first_two
    lists = [(1, 2), (1, 3), (1, 4), (2, 3), (3, 1), (3, 4)]
    assert read(content, format="adjacency") == read(content, "a.adjlist") == lists
    with pytest.raises(ep.InputError, match=r'line 2: expected two ids.*format="adjacency"'):
        read("1 2\n3\n")


def test_long_rows_of_one_width(read, doubted):
    for content in "0 1 1 2 2 3 3 0\n", "0 1 2 3 4 5\n1 2 3 4 5 6\n2 3 4 5 6 7\n":
        assert doubted(['format="adjacency"'], content) == read(content, **FIRST_TWO)
    assert len(read("0 1 2 3 4 5\n0 2 3 4 5 6\n2 3 4 5 6 7\n")) == 3


def test_metis_is_not_taken_for_edges(read, doubted, pieces):
    triangle = "3 3\n2 3\n1 3\n1 2\n"
    assert len(doubted(['format="metis"'], triangle, "t.graph")) == 4
    assert read(triangle, "t.graph", format="metis") == TRIANGLE
    assert len(doubted(['format="metis"'], "4 3\n2 3\n1 3\n1 2\n\n", "isolated.graph")) == 4
    for counts in "4 6", "4 6 000":
        assert len(doubted(['format="metis"'], counts + "\n2 3 4\n1 3 4\n1 2 4\n1 2 3\n", "k4.graph")) == 5
    with pytest.raises(ep.InputError, match='format="metis"'):
        read("3 2\n2\n1 3\n2\n", "path.graph")


def test_counts_as_a_first_line(read, doubted, pieces):
    for counts in "3 2", "3,2", "# nodes edges\n3 2":
        content = counts + "\n0 1\n1 2\n"
        assert len(doubted(["header=True", "header=False"], content)) == len(read(content, header=False)) == 3
        assert read(content, header=True) == [(0, 1), (1, 2)]
    assert len(doubted(["header=True"], "3 3 2\n1 2 0.5\n2 3 0.5\n")) == 3
    with pytest.raises(ep.InputError, match=r"line 1: .*header=True"):
        read("3\n0 1\n1 2\n2 0\n")
    assert read("3\n0 1\n1 2\n2 0\n", header=True) == [(0, 1), (1, 2), (2, 0)]
    with pytest.raises(ep.InputError, match=r"line 1: .*header=True"):
        read("3 3 2\n1 2\n2 3\n", "a.mtx")
    assert read("3 3 2\n1 2\n2 3\n", "a.mtx", header=True) == [(1, 2), (2, 3)]


@pytest.mark.parametrize("options", [{}, {"header": True}])
@pytest.mark.parametrize("title", ["Karate", "My graph\n", "nodes edges"])
def test_counts_below_a_title(read, doubted, title, options):
    content = title + "\n3 2\n0 1\n1 2\n"
    assert doubted(["with #", "src=0, dst=1"], content, **options) == read(content, **options | FIRST_TWO)
    assert read(content.replace("3 2", "#3 2"), **options) == [(0, 1), (1, 2)]
    assert len(read("from to\n3 2\n0 1\n1 2\n", **options)) == 3


def test_an_edge_index_saved_as_text(read, doubted, pieces):
    for content in "0 1 2 3 4 5\n1 2 3 4 5 0\n", "0.0,1.0,2.0\n1.0,2.0,0.0\n":
        assert doubted(["edge_index", "src=0, dst=1"], content) == read(content, **FIRST_TWO) == [(0, 1), (1, 2)]


def test_a_dense_matrix(read, doubted):
    for content in "0 1 1\n1 0 0\n1 0 0\n", "0 2 0 0\n2 0 0 7\n0 0 0 0\n0 7 0 0\n", "0 1 0\n1 0 0\n0 0 1\n1 1 0\n":
        assert doubted(["adjacency matrix"], content) == read(content, **FIRST_TWO)
    assert doubted(["adjacency matrix"], "0 5 0\n5 0 2\n0 2 0\n")
    for matrix in 7 * np.eye(5), np.eye(3), np.array([[0, 5, 0], [5, 0, 2], [0, 2, 0]]), np.eye(6, 4, order="F"):
        assert doubted(["adjacency matrix"], matrix, "a.npy") == read(matrix, "a.npy", **FIRST_TWO)
    assert read(np.array([[1, 2, 5], [2, 3, 1], [3, 1, 2]]), "a.npy") == [(1, 2), (2, 3), (3, 1)]


@pytest.mark.parametrize(
    ("header", "src", "dst"),
    [
        ("Id,Source,Target", "Source", "Target"),
        (":START_ID,role,:END_ID", ":START_ID", ":END_ID"),
        ("subject,predicate,object", "subject", "object"),
        ("target,source,x", "source", "target"),
        ("Id,Source Node,Target Node", "Source Node", "Target Node"),
        ("year,node_1,node_2", "node_1", "node_2"),
    ],
)
def test_titled_columns_elsewhere(read, doubted, tmp_path, header, src, dst):
    row = dict(zip(header.split(","), [0, 10, 20], strict=True))
    parquet.write_table(pa.Table.from_pylist([row]), tmp_path / "a.parquet")
    commented = [] if " " in header else [f"# {header}\n0,10,20\n"]  # Words between spaces are a remark.
    for content in f"{header}\n0,10,20\n", *commented, (tmp_path / "a.parquet").read_bytes():
        assert doubted([f'src="{src}", dst="{dst}"'], content) == read(content, **FIRST_TWO) == [(0, 10)]
        assert read(content, src=src, dst=dst) == [(row[src], row[dst])]


def test_choosing_one_end_leaves_the_other_in_doubt(read, doubted):
    assert doubted(['dst="target"'], "source,weight,target\n1,5,2\n", src="source") == [(1, 5)]
    assert read("target,source\n1,2\n", dst="source") == [(1, 2)]


@pytest.mark.parametrize("content", ["  a  b\n0  5  6\n2  7  8\n3  9  1\n", "index,a,b\n0,5,6\n2,7,8\n3,9,1\n"])
def test_row_numbers(read, doubted, content):
    assert doubted(["src=1, dst=2"], content) == read(content, **FIRST_TWO) == [(0, 5), (2, 7), (3, 9)]
    assert read(content, src=1, dst=2) == [(5, 6), (7, 8), (9, 1)]


def test_triples(read, doubted, pieces):
    content, first_two = "a likes b\nb likes c\nc knows a\n", [("a", "likes"), ("b", "likes"), ("c", "knows")]
    assert doubted(["src=0, dst=2"], content, **NO_HEADER) == read(content, **NO_HEADER | FIRST_TWO) == first_two
    assert read(content, header=False, src=0, dst=2) == [("a", "b"), ("b", "c"), ("c", "a")]


def test_names_with_spaces(read, doubted):
    content = "New York Boston\nSan Jose Reno\n"
    assert doubted(["tabs"], content, **NO_HEADER) == read(content, **NO_HEADER | FIRST_TWO)


def test_titles_in_another_case(read):
    assert read("W,TARGET,SOURCE\n0,2,1\n", src="source", dst="Target", weights="w") == [(1, 2)]
    assert read("a,A,b\n1,2,3\n", src="A", dst="B") == [(2, 3)]
    with pytest.raises(ep.InputError, match="has several columns named 'ab'"):
        read("Ab,AB,c\n1,2,3\n", src="ab", dst="c")


def test_a_commented_header(read, doubted, pieces):
    options = {"header": True, "comments": True}
    for comment in "#node1\tnode2", "#user\titem":
        assert read(comment + "\na\tb\nc\td\n", **options) == [("a", "b"), ("c", "d")]
    for comment in "#node1\tnode2", "#user\titem", "# Made today\n# FromNodeId\tToNodeId":
        assert read(comment + "\n1\t2\n3\t4\n", header=True) == [(1, 2), (3, 4)]
    assert read("#node1\tnode2\nfrom\tto\na\tb\n", **options) == [("a", "b")]

    # A remark may have as many words as a row.
    content = "# user item\n7 8\n3 4\n"
    assert doubted(["header=False"], content, header=True) == read(content, header=True, **FIRST_TWO) == [(3, 4)]
    assert read(content, header=False) == [(3, 4), (7, 8)]


def test_a_header_below_a_comment_of_titles(read, doubted):
    rows, edges = "\nuser,item\na,b\nb,c\n", [("a", "b"), ("b", "c")]
    assert doubted(["header=False"], "# from,to" + rows, header=True) == edges
    assert read("# from,to" + rows, header=True, **FIRST_TWO) == edges
    assert read("# from,to\na,b\nb,c\n", header=False) == edges

    for comment in "#from,to", "#exported,today":
        found = doubted(['src="user", dst="item"', "header=False"], comment + rows, header=True, comments=True)
        assert found == read(comment + rows, header=False, comments=True) == [*edges, ("user", "item")]
        assert read(comment + rows, header=True, comments=True, src="user", dst="item") == edges
    assert read("#from,to\na,b\nb,c\nc,d\n", header=True, comments=True) == [*edges, ("c", "d")]


def test_konects_declarations(read, doubted, pieces):
    symmetric, bipartite = "% sym unweighted\n% 1 2 2\n1 2\n", "% bip positive\n1 1 3\n"
    assert doubted(['direction="both"'], symmetric) == read(symmetric, direction="out") == [(1, 2)]
    assert read(symmetric, direction="both") == [(1, 2), (2, 1)]
    assert doubted(["bipartite", "src=0, dst=1"], bipartite) == read(bipartite, **FIRST_TWO) == [(1, 1)]


def test_wider_rows(read, doubted, given, pieces):
    content = "u,i,t,label,features\n0,0,1.5,0,0.1,0.2\n1,0,2.5,0,0.3,0.4\n"
    for times in 2, "t":
        assert read(content, times=times) == [(0, 0), (1, 0)]
        assert given("times").tolist() == [1.5, 2.5]
    with pytest.raises(ep.InputError, match="columns, not"):
        read(content + "2,0,1,234.5,0,0.3,0.4\n", times=2)
    commas = "u,i,w,label\n1,2,0,5,1\n"
    assert doubted(['delimiter=","'], commas, weights=2) == read(commas, weights=2, delimiter=",") == [(1, 2)]


def test_networkxs_attributes(read, pieces):
    for options in FIRST_TWO, NO_HEADER, {}:
        assert read("a b {'weight': 3}\nb c {}\n", **options) == [("a", "b"), ("b", "c")]
    assert read("""a b {'note': "it's", 'size': '5"'}\nb c {}\n""") == [("a", "b"), ("b", "c")]
    assert read("1 2 {'weight': 3, 'b': 4}\n2 3 {}\n") == [(1, 2), (2, 3)]


def test_attributes_show_a_name_that_was_split(read):
    with pytest.raises(ep.InputError, match="line 1001: expected attributes after two ids"):
        read("a b {}\n" * 1000 + "New York Boston {}\n")


@pytest.mark.parametrize("options", [{}, NO_HEADER, {"format": "adjacency"}])
def test_tuples_as_names(read, options):
    for content in "(0, 0) (1, 0)\n(0, 0) (0, 1)\n", "(0, 0) (1, 0) {}\n(0, 0) (0, 1) {}\n":
        with pytest.raises(ep.InputError, match=r"line 1: .* splits in two ways"):
            read(content, **options)
    assert read("(0, 0)\t(1, 0)\n", delimiter="\t", **options | NO_HEADER) == [("(0, 0)", "(1, 0)")]


def test_a_stray_bracket_is_no_tuple(read):
    assert read("from,to\n:-(,x (y)\n", header=True) == [(":-(", "x (y)")]


def test_a_longer_delimiter(read, given, pieces):
    for options in {"delimiter": "::"}, {}:
        assert read("1::20::5::978300760\n3::4::2::978300761\n", times=3, **options) == [(1, 20), (3, 4)]
        assert given("times").tolist() == [978300760, 978300761]
    assert read('a:b -> "c -> d"\nc -> a-b\n', delimiter=" -> ", header=False) == [("a:b", "c -> d"), ("c", "a-b")]
    with pytest.raises(ep.InputError, match="delimiter="):
        read("a::b\nb::c\n", header=False)


def test_ids_written_as_floats(read, pieces):
    for content in "1.0,2.0\n", "1.000e+00 2.000e+00\n", "from,to\n1.0,2\n", "1. 2.\n":
        assert read(content) == [(1, 2)]
    assert read(f"1 2\n{2**53 - 1}.0 1.2345e+04\n{2**64 - 1} 3.0\n") == [(1, 2), (2**53 - 1, 12345), (2**64 - 1, 3)]
    assert read(np.array([[1, 2, 0.5]]), "a.npy", weights=2) == [(1, 2)]
    for rounded in "1.23457e+15", f"{2**53}.0", f"{2.0**60:.18e}":
        for content in f"{rounded} 1\n", f"1 2\n{rounded} 1\n":
            with pytest.raises(ep.InputError, match=re.escape(rounded) + "' is not .* may have been rounded"):
                read(content)
    with pytest.raises(ep.InputError, match=r"row 1: dst is .* a float32 that may have been rounded"):
        read(np.array([[1, 2**24 + 1]], np.float32), "a.npy")
    with pytest.raises(ep.InputError, match="is not an integer id; if the ids are names"):
        read("1 2\n\uff11 2\n")
    with pytest.raises(ep.InputError, match="may group thousands"):
        read("1;2.000\n")


@pytest.mark.parametrize(
    ("written", "time_format", "meant"),
    [
        ("2024/01/31", None, "2024-01-31"),
        ("2024/01/31 09:30", None, "2024-01-31T09:30"),
        ("31.01.2024", "%d.%m.%Y", "2024-01-31"),
        ("1/31/2024", "%m/%d/%Y", "2024-01-31"),
        ("31 Jan 2024 01:05 PM +0100", "%d %b %Y %I:%M %p %z", "2024-01-31T12:05"),
    ],
)
def test_dates(read, given, written, time_format, meant):
    read(f"1,2,{written}\n", times=2, time_format=time_format)
    assert given("times").tolist() == [np.datetime64(meant, "s").item()]
    if time_format:
        with pytest.raises(ep.InputError, match=r"line 1: .*time_format="):
            read(f"1,2,{written}\n", times=2)
        with pytest.raises(ep.InputError, match="line 2: '13/13/2024' is not a date like"):
            read(f"1,2,{written}\n1,2,13/13/2024\n", times=2, time_format=time_format)


def test_a_year_of_two_digits_needs_its_own_code(read, given):
    with pytest.raises(ep.InputError, match=r"line 1: '31\.01\.24' is not a date like"):
        read("1,2,31.01.24\n", times=2, time_format="%d.%m.%Y")
    read("1,2,31.01.24\n", times=2, time_format="%d.%m.%y")
    assert given("times").tolist() == [np.datetime64("2024-01-31", "s").item()]


def test_a_column_of_integers_can_be_dates(read, given):
    read(np.array([[1, 2, 20240131]]), "a.npy", times=2, time_format="%Y%m%d")
    assert given("times").tolist() == [np.datetime64("2024-01-31", "s").item()]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "gml"}, "format must be"),
        ({"format": "adjacency", "weights": 2}, "there is no column to choose"),
        ({"time_format": "%Y"}, "needs a column of times"),
        ({"time_format": "dd.mm.yyyy", "times": 2}, "time_format must be codes of strptime"),
        ({"time_format": "%S.%f", "times": 2}, "other than %f"),
        ({"delimiter": ""}, "delimiter must be"),
    ],
)
def test_a_wrong_argument_is_named(read, options, message):
    with pytest.raises(ep.InputError, match=message):
        read("1 2 3\n", **options)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("0 1\n1 2\n2 0\n", {}),
        ("1 2\n3 4\n5 6\n", {}),
        ("1 2 5\n2 3 1\n3 1 2\n", {}),
        ("1 2 5\n2 3 1\n", {"weights": 2}),
        ("1,2,,\n2,3,5,\n3,1,,7\n", {}),
        ("Source,Target,Id\n1,2,0\n", {}),
        ("user,item,rating\n1,7,1\n2,8,2\n", {}),
        ("ann,bob,friend\nbob,cy,foe\n", NO_HEADER),
        ("% asym unweighted\n1 2\n", {}),
        ("# My graph\nuser item\n1 2\n", {"header": True}),
    ],
)
def test_a_clean_file_raises_no_doubt(read, recwarn, content, options):
    assert read(content, **options)
    assert recwarn.list == []


def test_a_folder_warns_once_and_from_the_callers_line(tmp_path):
    for part in "01":
        (tmp_path / part).write_text("target,source\n1,2\n")
    with pytest.warns(ep.EdgepackWarning, match=re.escape(str(tmp_path / "0"))) as caught:
        ep.read_edges(tmp_path, memory=ep.Reservation("cpu"))
    assert [each.filename for each in caught] == [__file__]


def test_pglbox_has_no_argument_to_settle_a_doubt_and_raises_none(tmp_path):
    (tmp_path / "clicks").write_text("3\t2\n0\t1\n1\t2\n")
    box = ep.read_pglbox({"etype2files": "a2b:clicks"}, data=tmp_path, memory=ep.Reservation("cpu"))
    assert list(box.graph.num_edges.values()) == [3]


def test_the_defaults_are_still_plain_values():
    defaults = {name: each.default for name, each in inspect.signature(ep.read_edges).parameters.items()}
    assert (defaults["src"], defaults["dst"], defaults["direction"]) == (0, 1, "out")


@pytest.mark.parametrize("date", ["2026-01-31", "2026-01-31 10:00:00"])
def test_dates_in_a_column_that_is_taken_for_ids(read, doubted, date):
    content = f"when,one,other\n{date},a,b\n{date},b,c\n"
    assert len(doubted(["column of dates", "src=0"], content, header=True)) == 2
    assert read(content, header=True, src=0) == read(content, src="when", dst="one")
    assert read(content, src="one", dst="other") == [("a", "b"), ("b", "c")]


@pytest.mark.parametrize("kind", ["Arrow", "Parquet", "NumPy"])
def test_dates_in_a_typed_column_of_text_that_is_taken_for_ids(tmp_path, pieces, kind):
    rows = [("a", "2026-01-30", "b"), ("b", "2026-01-31", "c"), ("c", "2026-01-31", "a")]
    source = pa.table(list(map(list, zip(*rows, strict=True))), names=["one", "when", "other"])
    if kind == "Parquet":
        parquet.write_table(source, source := tmp_path / "a.parquet")
    elif kind == "NumPy":
        np.save(source := tmp_path / "a.npy", np.array(rows))
    memory = ep.Reservation("cpu")
    with pytest.warns(
        ep.EdgepackWarning, match="targets were read from a column of dates, such as '2026-01-30'.*dst=1"
    ):
        doubted = ep.read_edges(source, memory=memory)
    assert list(doubted.names) == list(ep.read_edges(source, dst=1, memory=memory).names)
    assert list(ep.read_edges(source, dst=2, memory=memory).names) == ["a", "b", "c"]
