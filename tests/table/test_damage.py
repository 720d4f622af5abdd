"""A file that is damaged, or is no table at all, is an InputError that says why."""

import os
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import edgepack as ep
from edgepack.table.saving._container import is_saved_table
from support.saved import Saved
from support.specimens import named

GOLDEN = Path(__file__).parent / "golden" / "v1"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table"


@pytest.fixture
def cpu():
    with ep.Reservation("cpu") as memory:
        yield memory


@pytest.fixture
def whole(path, cpu):
    """A graph, its names, and rows."""
    ep.FeatureTable(named(cpu), np.arange(8, dtype=np.int8), keys=range(8)).save(path)
    return path.read_bytes()


def test_a_flipped_bit_in_any_byte(whole, path, cpu):
    graph = named(cpu)
    with open(path, "r+b", buffering=0) as file:
        for at, byte in enumerate(whole):
            for bit in range(8) if at < 80 else [at % 8]:
                os.pwrite(file.fileno(), bytes([byte ^ 1 << bit]), at)
                assert is_saved_table(path)
                for given in None, graph:
                    with pytest.raises(ep.InputError, match=r"table is (damaged|in format version|a safetensors file)"):
                        ep.load(path, cpu, graph=given)
            os.pwrite(file.fileno(), bytes([byte]), at)
    assert cpu.used == graph.nbytes
    assert ep.load(path, cpu).gather([5]).tolist() == [5]


def test_padding_that_is_still_white_space(whole, path):
    end = 8 + int.from_bytes(whole[:8], "little")
    path.write_bytes(whole[: end - 1] + b"\t" + whole[end:])
    with pytest.raises(ep.InputError, match="its header does not match its checksum"):
        ep.load(path)


def test_each_block_of_a_large_table(path, memory):
    ep.FeatureTable(named(memory), np.ones((8, 2**19 + 1), np.uint8), keys=range(8)).save(path)
    data = path.read_bytes()
    tensors = Saved(data).tensors
    names = sum(len(tensor) for name, tensor in tensors.items() if name.startswith("names/"))
    last = len(data) - 4 * (sum(-(-len(tensor) // 2**20) for tensor in tensors.values()) + 1) - names - 1
    for at in range(last, 4096, -(2**20)):
        path.write_bytes(data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :])
        with pytest.raises(ep.InputError, match="of rows/values, do not match their checksum") as failure:
            ep.load(path, memory)
        first, final = (int(word.strip(",")) for word in str(failure.value).split("bytes ")[1].split()[0:3:2])
        assert (first <= at <= final, memory.used) == (True, 0)


def test_every_wrong_length(whole, path, cpu):
    path.write_bytes(whole + b"\0")
    with pytest.raises(ep.InputError, match=f"something follows its end: it has {len(whole) + 1} bytes"):
        ep.load(path, cpu)
    for size in reversed(range(len(whole))):
        os.truncate(path, size)
        assert is_saved_table(path) == (size > 8)
        with pytest.raises(ep.InputError, match=f"(cut short: it has|it has only) {size} bytes"):
            ep.load(path, cpu)


def test_a_newer_version_is_refused_by_name(whole, path):
    saved = Saved(whole)
    saved.metadata |= {"version": "3", "writer": "edgepack 9.1", "graph": "something new"}
    saved.write(path, lambda entries: entries.pop("checksums"))
    with pytest.raises(ep.InputError, match=r"format version 3, from 'edgepack 9.1'.* up to version 2; upgrade"):
        ep.load(path)


def test_other_files(path):
    for data in b"1 2\n3 4\n5 6\n", b'"edgepack","format"\n' * 9, b"\x1f\x8b\x08" + bytes(99):
        path.write_bytes(data)
        assert not is_saved_table(path)
        with pytest.raises(ep.InputError, match="is not a saved table: read_edges reads files of edges"):
            ep.load(path)
    safetensors.numpy.save_file({"weight": np.zeros(3)}, path)
    with pytest.raises(ep.InputError, match="a safetensors file, but not a table that edgepack saved"):
        ep.load(path)
    os.mkfifo(path.with_name("pipe"))
    for other, words in ("pipe", "a pipe"), ("absent", "cannot read .*absent: No such file"):
        assert not is_saved_table(path.with_name(other))
        with pytest.raises(ep.InputError, match=words):
            ep.load(path.with_name(other))


@pytest.mark.parametrize(
    ("size", "text", "words"),
    [(2**31, b"{}", "claims a header of"), (10**5, b'{"a":' + b"[" * (10**5 - 5), "not a JSON object")],
    ids=["huge", "deep"],
)
def test_absurd_headers(size, text, words, path):
    path.write_bytes(size.to_bytes(8, "little") + text)
    with pytest.raises(ep.InputError, match=words):
        ep.load(path)


def test_an_absurd_tensor(whole, path, cpu):
    def enlarge(entries):
        start = entries["checksums"]["data_offsets"][0]
        entries["checksums"] |= {"shape": [2**50], "data_offsets": [start, start + 2**50]}

    with pytest.raises(ep.InputError, match=r"cut short: .* its header describes 11258999068\d{5}"):
        ep.load(Saved(whole).write(path, enlarge), cpu)


@pytest.mark.parametrize(
    ("name", "field", "value", "words"),
    [
        ("hubs", "graph.node_types.0.size", 2**32, "size cannot be 4294967296"),
        ("hubs", "graph.node_types.0.size", 2**32 - 1, "keys/0/groups has 32 bytes"),
        ("ring", "graph.node_types.0.size", 10**9, "groups has 48 bytes"),
        ("ring", "graph.node_types.0.first_key", 2**64 - 9, "keys of over 64 bits"),
        ("ring", "graph.node_types.0.codec", "ascending", "lacks graph/keys/0/groups"),
        ("ring", "graph.relations.0.coding.index_width", 33, "index_width cannot be 33"),
        ("ring", "graph.relations.0.coding.relative", True, "relative cannot be True"),
        ("ring", "graph.relations.0.codec", "zip", "codec cannot be 'zip'"),
        ("ring", "graph.relations.0.surprise", 1, "unknown field 'surprise'"),
        ("ring", "graph.relations.0.max_degree", 2, "largest degree of 3, but claims 223 and 2"),
        ("ring", "graph.relations.0.num_edges", 222, "has 223 edges"),
        ("ring", "graph.relations", [], "GraphTable, which has no types"),
        ("hubs", "graph.relations.0.num_inputs", 419, "an edge id is too large"),
        ("hubs", "graph.relations.0.time_dtype", "datetime64[0s]", "time_dtype cannot be"),
        ("hubs", "graph.relations.0.time_dtype", "object", "time_dtype cannot be"),
        ("hubs", "graph.relations.0.columns.times.codec", "frame-of-reference", "unknown field 'codec'"),
        ("hubs", "graph.relations.0.sparse", None, "unknown field 'sparse'"),
        ("hubs", "graph.relations.0.columns.times.base_width", 65, "base_width cannot be 65"),
        ("hubs", "graph.relations.0.columns.order.floor", 1, "an order that is no permutation"),
        ("hubs", "graph.relations.0.columns.zeros.step", 2, "zero weights are miscounted"),
        ("shop", "graph.relations.0.columns.weights.step", 0, "step cannot be 0"),
        ("shop", "graph.relations.1.time_dtype", "datetime64[s]", "has dates, and times of another type"),
        ("shop", "graph.relations.0.reverse", 1, "a reverse that is none"),
        ("shop", "graph.relations.0.reverse", 9, "a reverse that is none"),
        ("shop", "graph.relations.0.direction", "both", "direction cannot be 'both'"),
        ("shop", "graph.relations.0.name.2", "nobody", "does not join two node types"),
        ("shop", "graph.node_types.3.name", "user", "distinct names"),
        ("named", "graph.node_types.0.first_key", 1, "keys count from 0"),
        ("named", "graph.node_types.0.size", 9, "one name for each node"),
        ("features", "rows.shape", [2**40], "rows of 2 GiB or more"),
        ("features", "rows.shape", [-1, -6], "impossible shape"),
        ("features", "rows.shape", [7], "rows/values has 240 bytes"),
        ("features", "rows.dtype", "object", "dtype cannot be 'object'"),
        ("features", "rows.number", 1, "number cannot be 1"),
        ("features-float16", "rows.dtype", "float16", "dtype cannot be 'float16'"),
        ("features-by-degree", "rows.of", "edges", "unknown tensor 'rows/order'"),
        ("slots-narrow", "rows.storage", "int64", "a number is out of range"),
        ("slots-narrow", "rows.storage", "float32", "storage cannot be 'float32'"),
        ("slots-narrow", "rows.slots", [], "distinct names"),
        ("slots-narrow", "rows.slots", ["a", "b", "c"], "must ascend"),
        ("../v2/hubs", "graph.relations.0.columns.times.codec", "zip", "times.codec cannot be 'zip'"),
        ("../v2/hubs", "graph.relations.0.columns.order.codec", "frame-of-reference", "order.codec cannot be"),
        ("../v2/hubs", "graph.relations.0.columns.order.header_width", 7, "runs past its end"),
        ("../v2/log", "graph.relations.0.columns.order.hints", 0, "ids by rank, but no hints"),
        ("../v2/hubs", "graph.relations.0.edge_ids.anchor", "row", "no use for the column edge_ids"),
        ("../v2/hubs", "graph.relations.0.edge_ids.anchor", "neighbor", "lacks graph/edge_ids/0/anchors/groups"),
        ("../v2/hubs", "graph.relations.0.times.source", "neighbor", "no use for the column times"),
        ("../v2/hubs", "graph.relations.0.weights", None, "zeros but no weights"),
        ("../v2/hubs", "graph.relations.0.weights.distinct", 2, "lacks graph/weights/0/values"),
        ("../v2/log", "graph.relations.0.edge_ids.by_rank", False, "no plain ids by rank"),
        ("../v2/log", "graph.relations.0.num_inputs", 999, "an edge id is too large"),
        ("../v2/log", "graph.relations.0.num_inputs", 1024, "in the times of relation 0, "),
        ("../v2/log", "graph.relations.0.num_inputs", 2**38, "too many times by edge id"),
        ("../v2/log", "graph.relations.0.columns.input_times.step", 0, "step cannot be 0"),
        ("../v2/facts", "graph.relations.0.sparse.low_width", 0, "low_width cannot be 0"),
        ("../v2/facts", "graph.relations.0.sparse.low_width", 1, "rows/groups has 16 bytes"),
        ("../v2/facts", "graph.relations.0.sparse.filled", 3, "a number is out of range"),
        ("../v2/facts", "graph.relations.0.sparse.filled", 2**31, "more rows than nodes"),
        ("../v2/facts", "graph.relations.0.coding.relative", 1, "relative to their rows"),
        ("../v2/facts", "graph.relations.2.weights.distinct", 0, "codes of no weights"),
        ("../v2/born", "graph.node_types.1.times", None, "times that its neighbours do not have"),
        ("../v2/born", "graph.node_types.0.names", None, "unknown tensor 'names/0/offsets'"),
        ("../v2/features", "rows.has_graph", False, "unknown tensor 'graph/"),
    ],
)
def test_a_forged_description(name, field, value, words, path, cpu):
    saved = Saved((GOLDEN / f"{name}.edgepack").read_bytes())
    *parents, last = (int(key) if key.isdigit() else key for key in field.split("."))
    holder = saved.metadata
    for key in parents:
        holder = holder[key]
    holder[last] = value
    with pytest.raises(ep.InputError, match=f"table is damaged: .*{words}"):
        ep.load(saved.write(path), cpu)
    assert cpu.reserved == 0


@pytest.mark.parametrize(
    ("offsets", "text", "words"),
    [
        ([0, 1, 2, 3, 4, 5, 6, 7, 8], b"abcdefgg", "key 7 is out of order"),
        ([0, 1, 2, 3, 4, 5, 6, 7, 8], "abcdefé".encode(), "key 7 .* inside a character"),
        ([0, 1, 2, 3, 4, 5, 6, 7, 8], b"abcdefg\xc3", "not UTF-8"),
        ([0, 1, 2, 3, 4, 5, 6, 7, 9], b"abcdefgh", "offsets"),
        ([0, 1, 2, 2**62, 4, 5, 6, 7, 8], b"abcdefgh", "offsets"),
        ([-1, 1, 2, 3, 4, 5, 6, 7, 8], b"abcdefgh", "offsets"),
    ],
)
def test_forged_names(offsets, text, words, whole, path, cpu):
    saved = Saved(whole)
    saved.tensors |= {"names/0/offsets": np.array(offsets, "<i8").tobytes(), "names/0/text": text}
    with pytest.raises(ep.InputError, match=words):
        ep.load(saved.write(path), cpu)
    assert cpu.reserved == 0
