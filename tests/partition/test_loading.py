"""Each rank reads, checks and holds only its share of one file."""

import pickle
import threading
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import edgepack as ep
from edgepack.partition._samplers import LinkSampler, NeighborSampler
from edgepack.partition._walker import RandomWalker
from edgepack.table.saving._container import Container
from support import shop
from support.partition import as_bytes, on_ranks, outcome

GOLDEN = Path(__file__).parents[1] / "table/golden/v2"


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """The low keys have most of the edges, so equal ranges of rows would be far from equal in bytes."""
    folder, rng, memory = tmp_path_factory.mktemp("large"), np.random.default_rng(0), ep.Reservation("cpu")
    keys = np.sort(rng.choice(2**40, 2**16, replace=False))
    src, dst = (2**16 * rng.random((2, 3_000_000)) ** [[2], [1]]).astype(np.int64)
    graph = ep.GraphTable.from_edges(keys[src], keys[dst], nodes=keys, edge_ids=True, memory=memory)
    ep.FeatureTable(graph, np.zeros((2**16, 64), np.float32)).save(folder / "features")
    return graph, folder / "features"


def test_shares_are_balanced_by_bytes_and_little_else_is_read(large, device, monkeypatch):
    (whole, path), read, original = large, Counter(), Container._read

    def counted(file, offset, out):
        read[threading.get_ident()] += len(out)
        original(file, offset, out)

    monkeypatch.setattr(Container, "_read", counted)
    monkeypatch.setenv("EDGEPACK_THREADS", "1")

    def program(rank):
        x = rank.load(path)
        assert rank.memory.used < x.nbytes + x.graph.nbytes + 2 * 2**21  # Each is rounded up to pages.
        return x.graph.partition, x.partition, x.graph.nbytes

    graphs, features, sizes = zip(*on_ranks(4, device, program), strict=True)
    keys = whole.footprint()["keys"]
    assert [each.replicated_bytes for each in graphs] == [{"keys": keys}] * 4
    assert [each.own_bytes + keys for each in graphs] == list(sizes)
    assert all(0.24 < each.own_bytes / (whole.nbytes - keys) < 0.265 for each in graphs)
    assert [index for each in graphs for index in each.rows] == list(range(2**16))
    assert len(graphs[3].rows) > 4 * len(graphs[0].rows)
    assert [(each.rank, each.ranks, each.own_bytes) for each in features] == [(rank, 4, 2**22) for rank in range(4)]
    assert read.total() < 1.5 * path.stat().st_size


def test_the_report_counts_names_and_what_rows_share():
    def program(rank):
        return [rank.load(GOLDEN / f"{name}.edgepack").partition for name in ("named", "log", "shop")]

    named, log, typed = on_ranks(2, "cpu", program)[0]
    assert named.replicated_bytes["names"] > 0
    assert log.replicated_bytes["times"] > 0
    assert list(typed.rows) == ep.load(GOLDEN / "shop.edgepack", ep.Reservation("cpu")).node_types


def test_damage_in_one_ranks_range_is_raised_on_all(large, tmp_path):
    data = bytearray(large[1].read_bytes())
    data[-5000] ^= 1
    (tmp_path / "damaged").write_bytes(data)

    def program(rank):
        kind, message = outcome(rank.load, tmp_path / "damaged")
        assert (kind, rank.memory.used) == (ep.InputError, 0)
        assert message.startswith("on rank 2: ")
        assert "do not match their checksum" in message

    on_ranks(3, "cpu", program)


def test_different_files_are_refused_before_any_is_loaded(saved, tmp_path):
    whole = saved("plain")[0]
    for name, value in ("a", 1.0), ("copy", 1.0), ("b", 2.0):
        ep.FeatureTable(whole, np.full(300, value)).save(tmp_path / name)

    def program(rank):
        kind, message = outcome(rank.load, tmp_path / ["a", "copy", "b"][rank.number])
        assert (kind, rank.memory.peak) == (ep.InputError, 0)
        assert f"must open the same file, but rank 0 has {tmp_path / 'a'}" in message
        assert f"and rank 2 has {tmp_path / 'b'}" in message
        assert "on rank 1: cannot read" in outcome(rank.load, tmp_path / ["a", "absent", "a"][rank.number])[1]
        return rank.load(tmp_path / ["a", "copy", "a"][rank.number]).gather([299]).tolist()

    assert on_ranks(3, "cpu", program) == [[1.0]] * 3


def test_keys_need_no_other_rank_and_lists_are_asked_for(saved, device):
    (whole, path), (typed, typed_path) = saved("in"), saved("shop")
    keys, edges = whole.keys().numpy(), whole.edges()

    def queries(graph, other, rank):
        own, dst = [*keys[rank::2].tolist(), 5], np.roll(edges.dst.numpy(), rank)
        users, items = shop.KEYS["user"][rank:], shop.KEYS["item"][rank:]
        found = graph.degree(own, missing="empty"), graph.has_edges(edges.src.numpy(), dst), graph.index(keys[:3])
        return list(map(as_bytes, [*found, other.degree(items, "buys"), other.has_edges(users, items, "buys")]))

    def program(rank):
        graph, other = rank.load(path), rank.load(typed_path)
        assert (isinstance(graph, ep.GraphTable), isinstance(other, ep.TypedGraph)) == (True, True)
        assert (graph.num_edges, other.num_nodes) == (whole.num_edges, typed.num_nodes)
        assert rank.number or graph.contains([5, int(keys[0])]).tolist() == [False, True]
        return queries(graph, other, rank.number)

    assert on_ranks(2, device, program) == [queries(whole, typed, rank) for rank in range(2)]


def test_what_would_take_a_part_for_the_whole_is_refused(saved, tmp_path):
    whole, path = saved("plain")
    ep.FeatureTable(whole, np.zeros(300)).save(tmp_path / "x")

    def program(rank):
        graph = rank.load(path)
        x, labels = rank.load(tmp_path / "x", graph), ep.FeatureTable(graph, np.arange(300))
        assert labels.gather([299, 0]).tolist() == [299, 0]
        refused = {
            "edgepack.integrations.distributed": [
                lambda: ep.NeighborSampler(graph, [1]),
                lambda: ep.LinkSampler(graph, [1]),
                lambda: ep.RandomWalker(graph, 1),
                lambda: NeighborSampler(whole, [1]),
                lambda: LinkSampler(whole, [1]),
                lambda: RandomWalker(whole, 1),
            ],
            "partitioned": [
                *(getattr(graph, name) for name in ("edges", "neighbors", "propagate", "updated", "share", "save")),
                *(getattr(x, name) for name in ("updated", "share", "save")),
                lambda: ep.induced_subgraph(graph, [1]),
                lambda: whole.propagate(x),
                lambda: labels.save(tmp_path / "labels"),
                labels.share,
                lambda: pickle.dumps(x),
                NeighborSampler(graph, [1]).buffers,
                LinkSampler(graph, [1]).sample_into,
                lambda: rank.load(GOLDEN / "slots-wide.edgepack"),
            ],
            "cache is for the features of nodes": [
                lambda: rank.load(path, cache="1MiB"),
                lambda: rank.load(GOLDEN / "features-of-edges.edgepack", cache="1MiB"),
            ],
        }
        for words, calls in refused.items():
            for call in calls:
                with pytest.raises(ep.InputError, match=words):
                    call()

    on_ranks(2, "cpu", program)
