import random
from collections import defaultdict

import numpy as np
import pytest

import edgepack as ep
from support.edges import typed_edges_of

BUYS, FOLLOWS = ("u", "u2buy2i", "i"), ("u", "u2u", "u")
CONFIG = """
graph_data_local_path: data
etype2files: "u2buy2i:buys, u2u:follows,"
ntype2files: u:nodes,i:nodes
symmetry: True
meta_path: "u2buy2i-i2buy2u;u2u"
walk_len: 24
walk_times: 10
win_size: 3
neg_num: 5
slots: ["1", 010, "3"]  # A comment.
samples: [10, 5]
weighted_sample: False
excluded_train_pair: "u2i;i2i"
warm_start_from: null
"""
NODES = f"u\t1\t1:5,{2**64 - 1}\t010:7\t99:x\nu\t2\n\ni\t1\t3:0.5,2\r\nu\t9 1:6  1:8 010:\nshop\t4\nu\t1\t1:0\n"


@pytest.fixture
def read(tmp_path):
    def box(files=None, more="", **options):
        given = {"buys": "1\t1\n", "follows": "1\t2\n", "nodes": NODES} if files is None else files
        for name, text in given.items():
            (tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "data" / name).write_text(text)
        (tmp_path / "config.yaml").write_text(CONFIG + more)
        return ep.read_pglbox(tmp_path / "config.yaml", **{"memory": ep.Reservation("cpu")} | options)

    return box


def sharded(folder, rows, count, copies="tool"):
    parts = defaultdict(str)
    for src, dst, *weight in rows:
        once = copies == "none" or (copies == "tool" and src == dst)
        for end in (src,) if once else (src, dst):
            parts[end % count] += "\t".join(map(str, (src, dst, *weight))) + "\n"
    return {f"{folder}/part-{number:05}": parts[number] for number in range(count)}


def test_settings_and_slots(read, memory, pieces):
    box = read(memory=memory)
    assert box.metapaths == [[BUYS, ("i", "i2buy2u", "u")], [FOLLOWS]]
    assert (box.steps, box.walks_per_node, box.window, box.negatives, box.fanouts) == (23, 10, 3, 5, [10, 5])
    assert (box.exclude, box.weighted, list(box.skipped.values())) == ([("u", "i"), ("i", "i")], False, [1, 1])
    assert (box.graph.keys("u").tolist(), box.graph.keys("i").dtype) == ([1, 2, 9], np.uint64)
    assert "weights" not in box.graph.footprint()
    assert (list(box.slots), box.slots["u"].slots, list(box.float_slots)) == (["u"], ["1", "010"], ["i"])
    offsets, values = box.slots["u"].gather([9, 2, 1])
    assert (offsets.tolist(), values.tolist()) == ([0, 2, 2, 4, 4, 4, 5], [6, 8, 5, 2**64 - 1, 7])
    assert box.float_slots["i"].gather([1])[1].tolist() == [0.5, 2]
    walks = ep.RandomWalker(box.graph, box.steps, metapath=box.metapaths[1]).walk([1])
    assert walks.nodes.tolist() == [[1, 2] * 12]
    assert len(walks.pairs(box.window, shrink=True, negatives=box.negatives, exclude=box.exclude))


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize(("copies", "symmetry"), [("tool", True), ("tool", False), ("all", True), ("none", False)])
def test_shards_give_each_edge_as_often_as_it_was_written(read, count, copies, symmetry):
    if count == 1 and copies == "tool" and not symmetry:
        copies = "none"  # One part cannot show that it was doubled against the configuration.
    rng, ids = random.Random(count), [*range(1, 7), 2**64 - 1]
    buys, follows = ([(rng.choice(ids), rng.choice(ids), rng.choice([1, 0.5])) for _ in range(90)] for _ in range(2))
    files = sharded("buys", buys, count, copies) | sharded("follows", follows, count, copies) | {"nodes": ""}
    graph = read(files, f"hadoop_shard: True\nnum_part: {count}\nsymmetry: {symmetry}\nmeta_path: ''").graph
    assert typed_edges_of(graph, BUYS) == sorted(row[:2] for row in buys)
    mirrored = [(dst, src) for src, dst, _ in follows if src != dst and symmetry]
    assert typed_edges_of(graph, FOLLOWS) == sorted([row[:2] for row in follows] + mirrored)
    if symmetry:
        assert typed_edges_of(graph, ("i", "i2buy2u", "u")) == sorted((dst, src) for src, dst, _ in buys)


def test_a_weight_is_one_unless_given(read, pieces):
    files = {"buys": "1\t5\t0\n1\t6\n2\t5\t0\n", "follows": "1\t2\n", "nodes": ""}
    graph = read(files).graph
    for path, ends in (["u2buy2i"], [6, 2]), (["u2u"], [2, 1]):
        walks = ep.RandomWalker(graph, 1, weighted=True, metapath=path).walk([1, 2] * 20)
        assert walks.nodes.numpy()[:, 1].tolist() == ends * 20
    assert "weights" not in read(files | {"buys": "1\t5\t-1\n"}, weights=False).graph.footprint()


def test_files_for_both_ways_are_merged(read):
    graph = read({"a": "1\t5\n", "b": "6\t2\n", "nodes": ""}, "etype2files: u2i:a,i2u:b\nmeta_path:").graph
    assert typed_edges_of(graph, ("u", "u2i", "i")) == [(1, 5), (2, 6)]
    assert typed_edges_of(graph, ("i", "i2u", "u")) == [(5, 1), (6, 2)]


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("etype2files:", "etype2files is missing"),
        ("etype2files: ui:buys", "has 'ui', but an edge type is"),
        ("etype2files: u2i", "needs each type once, as type:files"),
        ("etype2files: u2i:absent", "absent, which does not exist"),
        ("graph_data_local_path: moved", "there is no folder .*moved; data="),
        ("meta_path: u2i", "has u2i, but the edge types are u2buy2i, u2u, i2buy2u"),
        ("meta_path: u2buy2i-u2u", "u2u cannot follow u2buy2i"),
        ("excluded_train_pair: u2x", "has 'u2x', but the node types are u, i"),
        ("symmetry: maybe", "symmetry must be True or False"),
        ("walk_len: 0", "walk_len needs an integer of at least 1"),
        ("samples: [1", "is not valid YAML"),
    ],
)
def test_a_wrong_configuration(read, more, message):
    with pytest.raises(ep.InputError, match=f"config.yaml.*{message}"):
        read(more=more)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"buys": "1\t2\n-1\t2\n"}, "buys, line 2: the id -1 is out of range"),
        ({"buys": f"1\t{2**64}\n"}, "buys, line 1: .* does not fit in 64 bits$"),
        ({"buys": "1\t2\n1\t2\t-3\n"}, "buys, line 2: the weight is -3"),
        ({"nodes": "u\t1\n\nu\n"}, "nodes, line 3: expected a type, a tab and an id"),
        ({"nodes": "u\t1\nu\t0x2\n"}, "nodes, line 2: '0x2' is not an unsigned"),
        ({"nodes": "u\t1\nu\t2\t5\n"}, "nodes, line 2: expected slot:v1,v2"),
        ({"nodes": f"u\t1\t1:1\ni\t2\t1:3,{2**64}\n"}, "nodes, line 2: .* is not an unsigned 64-bit value"),
        ({"nodes": f"u\t1\t1:{2**40 + 1}\nu\t2\t1:0.5\n"}, "nodes, line 2: .*line 1 has an integer that a float"),
        ({"nodes": "user\t1\n"}, "nodes: no line is of the type u or i"),
        ({"buys/part-00000": "2\t4\n2\t4\n"}, "num_part is 2, but .* lacks part-00001"),
        ({"buys/part-00000": "2\t4\n", "buys/part-00001": ""}, "part-00000: the edge 2 4 .* should stand twice"),
        ({"buys/part-00000": "\n1\t3\n", "buys/part-00001": ""}, "part-00000, line 2: neither id belongs"),
        ({"buys/part-00000": "2\t3\n2\t5\n", "buys/part-00001": "2\t3\n"}, "part-00001 and the other parts disagree"),
    ],
)
def test_damaged_data(read, files, message, pieces):
    rest = {"follows": "", "nodes": ""} | ({"buys": ""} if "nodes" in files else {})
    with pytest.raises(ep.InputError, match=message):
        read(rest | files, "hadoop_shard: True\nnum_part: 2")
