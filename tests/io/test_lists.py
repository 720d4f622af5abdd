"""Text with the neighbours of one node a line: adjacency lists and METIS."""

import itertools
import random

import numpy as np
import pytest

import edgepack as ep
from support.edges import edges_of


def test_a_line_with_only_its_node(table, pieces):
    graph = table("1 2\n3\n", format="adjacency")
    assert (graph.keys().tolist(), edges_of(graph)) == ([1, 2, 3], [(1, 2)])
    graph = table(f"7\n{2**64 - 1}\n", format="adjacency")
    assert (graph.keys().tolist(), graph.num_edges) == ([7, 2**64 - 1], 0)
    graph = table("ann bob cy\ndee\n", format="adjacency", nodes=["eve"])
    assert list(graph.names) == ["ann", "bob", "cy", "dee", "eve"]
    assert edges_of(graph) == [("ann", "bob"), ("ann", "cy")]


@pytest.mark.parametrize(
    "content",
    [
        "1 2 3\n2\n4 1\n",
        "\ufeff# lists\r\n 1  2 3 \r\n\r\n2\r\n4 1",
        "1\t2 3\n2\t\n4\t1\n",
        "node,neighbours\n1,2,3\n2,,\n4,1,\n",
        '"1";"2";"3"\n"2"\n"4";"1"\n',
        "1 2\n4 1\n1 3\n",
    ],
)
def test_lists_read_like_a_clean_file(read, content, pieces):
    assert read(content, "a.adjlist") == [(1, 2), (1, 3), (4, 1)]


def test_lists_take_the_builders_options(table, pieces):
    graph = table({"0": "5 9 7\n3\n", "1": "5 8\n"}, "parts", format="adjacency", edge_ids=True, num_nodes=10)
    batch = ep.NeighborSampler(graph, [-1]).sample([5])
    assert sorted(zip(batch.edge_ids.tolist(), batch.nodes.tolist()[1:], strict=True)) == [(0, 9), (1, 7), (2, 8)]
    assert edges_of(table("1 2 2\n", "a.adjlist", direction="both", dedupe=True)) == [(1, 2), (2, 1)]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("1 2\n\n3 4 x\n", {}, "line 3: 'x' is not an integer id"),
        ("1,2\n,3\n", {}, "line 2: no node starts ',3'"),
        ("1 2\n9\n", {"num_nodes": 5}, "line 2: the id 9 is out of range"),
        ("ann Lee,Bo\n", {}, "line 1: names may end at ',' or at a space"),
        ("ann\tbob cy\n", {}, r"line 1: names may end at '\\t' or at a space"),
        ("1: 2 3\n2: 3\n", {}, "line 1: .* seems to hold a colon or attributes"),
        ("a 1\nb {}\nb 0\n", {}, "line 2: .* seems to hold a colon or attributes"),
        (b"ann bob\nZo\xeb\n", {}, "line 2: this is not UTF-8"),
        (np.array([[1, 2]]), {}, "is not text"),
    ],
)
def test_a_wrong_list_is_placed(read, content, options, message, pieces):
    with pytest.raises(ep.InputError, match=message):
        read(content, format="adjacency", **options)


def test_a_delimiter_settles_marks_among_names(read):
    assert read("ann Lee,Bo\n", "a.adjlist", delimiter=" ") == [("ann", "Lee,Bo")]
    assert read("ann Lee,Bo\n", "a.adjlist", delimiter=",") == [("ann Lee", "Bo")]


@pytest.mark.parametrize(
    ("flags", "node_values"),
    [("", 0), ("0", 0), ("1", 0), ("001", 0), ("10", 1), ("011", 1), ("010 3", 3), ("100", 1), ("111 2", 3)],
)
def test_metis(table, given, flags, node_values, pieces):
    rng, weighted = random.Random(flags), flags.partition(" ")[0].endswith("1")
    pairs = rng.sample(list(itertools.combinations([2, 3, 4, 6, 7], 2)), 7)  # 1, 5 and 8 are isolated.
    weights = {pair: rng.randrange(1, 99) for pair in sorted(pairs)}
    lines = {node: [rng.randrange(9) for _ in range(node_values)] for node in range(1, 9)}
    for pair, weight in weights.items():
        for node, other in pair, pair[::-1]:
            lines[node] += [other, weight] if weighted else [other]
    content = f"% A graph.\n8 7 {flags}\n" + "% A remark.\n".join(
        " ".join(map(str, each)) + "\n" for each in lines.values()
    )

    graph = table(content, format="metis", weights=2 if weighted else None)
    assert (graph.keys().tolist(), graph.direction) == (list(range(1, 9)), "both")
    assert edges_of(graph) == sorted([*pairs, *(pair[::-1] for pair in pairs)])
    if weighted:
        assert given("weights").tolist() == list(weights.values())


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("3\n2\n1\n", {}, "line 1: expected METIS's"),
        ("3 2\n2\n1\n", {}, "line 1: it declares 2 edges, but the file has 1"),
        ("3 1\n2 3\n1\n1\n", {}, "line 2: line 1 declares 1 edges, and this is one more"),
        ("2 1\n1\n0\n", {}, "line 3: the id 0 is out of range"),
        ("2 1\n2\n1\n1\n", {}, "line 4: line 1 declares 2 nodes, and this is one more"),
        ("3 1\n3\n1\n", {}, "lists each edge at both its ends"),
        ("2 1 1\n2 5\n1 6\n", {}, "with one weight"),
        ("2 1 1\n2 5\n1\n", {}, "line 3: '1' lacks one of the weights"),
        ("2 1 10\n5 2\n6 1\n", {"weights": 2}, "line 1: .* declares no weights"),
        ("4000000000 1\n2\n1\n", {}, "far more than a file of this size can name"),
    ],
)
def test_damaged_metis(read, content, options, message, pieces):
    with pytest.raises(ep.InputError, match=message):
        read(content, format="metis", **options)
