"""Links and their negatives."""

import itertools
from collections import Counter

import numpy as np
import pytest

import edgepack as ep
from support import oracle, shop
from support.oracle import Oracle, assert_follows, contents, patterns, skewed_edges
from support.shop import BOUGHT, BUYS, FOLLOWS, KEYS

EDGES = skewed_edges(2, 80, 900) * 3


def ends(batch, field, kind=None):
    nodes = batch.nodes if kind is None else batch.nodes[kind]
    return nodes.numpy()[getattr(batch, field).numpy()]


@pytest.mark.parametrize("direction", ["out", "in", "both"])
@pytest.mark.parametrize("options", [{}, {"disjoint": True}, {"temporal": "uniform"}], ids=str)
@pytest.mark.parametrize("mode", ["binary", "triplet"])
@pytest.mark.usefixtures("either_policy")
def test_a_link_batch_is_the_batch_of_its_ends_without_the_links(memory, direction, options, mode):
    times = np.arange(900) % 31
    graph = ep.GraphTable.from_edges(*EDGES, direction=direction, times=times, edge_ids=True, memory=memory)
    (src, dst), link_times = EDGES[:, :12], np.arange(12) * 3 if "temporal" in options else None
    sampler = ep.LinkSampler(
        graph, [-1, 2], negatives=ep.Negatives(2, mode), exclude_seed_edges="any_time", batch_size=12, **options
    )
    batch = sampler.sample(src, dst, seed_times=link_times, random_seed=1)
    assert (ends(batch, "src_index").tolist(), ends(batch, "dst_index").tolist()) == (src.tolist(), dst.tolist())
    assert batch.neg_index.shape == ((2, 24) if mode == "binary" else (12, 2))
    assert memory.report().owners["LinkSampler 1 batches"] <= sampler.max_batch_bytes

    seeds = [*src, *dst, *ends(batch, "neg_index").ravel()]
    seed_times = (
        None if link_times is None else [*link_times, *link_times, *np.tile(link_times.repeat(2), 2)][: len(seeds)]
    )
    links = {frozenset(link) for link in zip(src.tolist(), dst.tolist(), strict=True)}
    expected = Oracle(*EDGES, direction=direction, times=times).sample(
        seeds if options else list(dict.fromkeys(seeds)),
        [-1, 2],
        1,
        seed_times=seed_times,
        edge_ids=True,
        drop=lambda _, *edge: frozenset(edge) in links,
        **options,
    )
    assert contents(batch) == expected


@pytest.mark.parametrize("direction", ["out", "in"])
@pytest.mark.parametrize("edge_type", [BUYS, BOUGHT, FOLLOWS])
def test_typed_links_leave_their_relation_and_its_reverse(memory, direction, edge_type):
    src, dst = (keys[:15] for keys in (shop.EDGES[BUYS][::-1] if edge_type == BOUGHT else shop.EDGES[edge_type]))
    fanouts = {BUYS: [9, 2], BOUGHT: [9, 2], FOLLOWS: [9, 2]}
    negatives = ep.Negatives(1, "triplet", true=True)
    sampler = ep.LinkSampler(
        shop.build(memory, direction), fanouts, negatives=negatives, exclude_seed_edges=True, batch_size=15
    )
    batch = sampler.sample(src, dst, edge_type=edge_type, random_seed=3)
    drawn = ends(batch, "neg_index", edge_type[2]).ravel()
    assert patterns(ends(batch, "src_index", edge_type[0])) == patterns(src)
    assert not sampler.graph.has_edges(src, drawn, edge_type).numpy().any()

    seeds = {kind: [] for kind in KEYS}
    for kind, keys in (edge_type[0], src), (edge_type[2], dst), (edge_type[2], drawn):
        seeds[kind] = list(dict.fromkeys(seeds[kind] + patterns(keys)))
    links = {
        frozenset(zip(edge_type[::2], link, strict=True)) for link in zip(patterns(src), patterns(dst), strict=True)
    }
    relations = shop.relations(fanouts, direction)

    def drop(name, *edge):
        return frozenset(zip(relations[name][:2], edge, strict=True)) in links

    assert contents(batch) == oracle.sample(relations, seeds, 3, edge_ids=True, drop=drop)


def test_links_are_kept_unless_excluded_and_may_be_absent(memory):
    sampler = ep.LinkSampler(ep.GraphTable.from_edges([1], [2], memory=memory), [1], index_dtype="int32")
    batch = sampler.sample([1, 1], [2, 2])
    assert (batch.src_index.tolist(), batch.neg_index, batch.edge_index.tolist()) == ([0, 0], None, [[1], [0]])
    assert batch.dst_index.dtype == np.int32
    empty = ep.LinkSampler(sampler.graph, [-1], negatives=ep.Negatives(2)).sample([], [])
    assert (empty.nodes_per_hop, empty.neg_index.shape) == ([0, 0], (2, 0))


@pytest.mark.parametrize("weights", [None, [1, 0, 2.5, 4, 0.5]], ids=["uniform", "weighted"])
@pytest.mark.parametrize("true", [False, True], ids=["any", "true"])
@pytest.mark.parametrize("mode", ["binary", "triplet"])
def test_negatives_follow_their_law_over_real_nodes(memory, weights, true, mode):
    keys, edges = [3, 10, 2**40, 2**50, 2**60], [(3, 2**40), (3, 2**40), (2**50, 3), (10, 2**60)]
    graph = ep.GraphTable.from_edges(*zip(*edges, strict=True), direction="in", memory=memory)
    sampler = ep.LinkSampler(graph, [], negatives=ep.Negatives(50, mode, true=true, weights=weights))
    drawn = ends(sampler.sample([3] * 200, [10] * 200, random_seed=0), "neg_index")
    counts = Counter(
        zip(*drawn.tolist(), strict=True) if mode == "binary" else ((3, key) for key in drawn.ravel().tolist())
    )
    weight = dict(zip(keys, weights or [1] * 5, strict=True))
    pairs = itertools.product(keys if mode == "binary" else [3], keys)
    law = {(a, b): weight[a] * weight[b] for a, b in pairs if not (true and (a == b or (a, b) in edges))}
    law = {pair: p for pair, p in law.items() if p}
    assert counts.keys() == law.keys()
    assert_follows([counts[pair] for pair in law], list(law.values()))


def test_true_negatives_stay_exact_when_rejection_gives_up(memory):
    graph = ep.GraphTable.from_edges([0], [1], num_nodes=4, memory=memory)
    sampler = ep.LinkSampler(graph, [], negatives=ep.Negatives(600, "triplet", true=True, weights=[1, 10**8, 1, 3]))
    counts = np.bincount(ends(sampler.sample([0], [1], random_seed=0), "neg_index")[0])
    assert counts[:2].tolist() == [0, 0]
    assert_follows(counts[2:], [1, 3])


@pytest.mark.parametrize("mode", ["binary", "triplet"])
def test_true_negatives_end_on_a_complete_graph(memory, mode):
    edges, negatives = list(itertools.permutations(range(7), 2)), ep.Negatives(3, mode, true=True)
    nearly = ep.GraphTable.from_edges(*zip(*edges[1:], strict=True), memory=memory)
    drawn = ends(ep.LinkSampler(nearly, [1], negatives=negatives).sample([0], [2], random_seed=0), "neg_index")
    assert drawn.tolist() == [[0] * 3, [1] * 3][mode == "triplet" :]
    complete = ep.GraphTable.from_edges(*zip(*edges, strict=True), memory=memory)
    with pytest.raises(ep.InputError, match="true negative"):
        ep.LinkSampler(complete, [1], negatives=negatives).sample([0], [2])


def test_unknown_ends(memory):
    graph = ep.GraphTable.from_edges([1], [2], memory=memory)
    with pytest.raises(ep.UnknownKeyError, match=r"dst\[1\] is 7,"):
        ep.LinkSampler(graph, [1]).sample([1, 1], [2, 7])
    batch = ep.LinkSampler(graph, [1], missing="empty", exclude_seed_edges=True).sample([9, 1], [2, 7])
    assert (batch.nodes.tolist(), batch.indices.tolist(), batch.edges_per_hop) == ([9, 1, 2, 7], [-1, 0, 1, -1], [1])


def test_bad_links_and_negatives_are_refused(memory):
    graph = ep.GraphTable.from_edges([1], [2], memory=memory)
    for call, message in [
        (lambda: ep.Negatives(0), "k must be at least 1"),
        (lambda: ep.Negatives(1, "pairs"), "mode must be one of"),
        (lambda: ep.LinkSampler(graph, [1], negatives=2), "negatives must be a Negatives"),
        (
            lambda: ep.LinkSampler(graph, [1], negatives=ep.Negatives(1, weights=[1])),
            "1 entries, but there are 2 nodes",
        ),
        (lambda: ep.LinkSampler(graph, [1], negatives=ep.Negatives(1, weights=[0, 0])), "all zero"),
        (lambda: ep.LinkSampler(graph, [1], edge_type=BUYS), "a GraphTable has no edge type"),
        (lambda: ep.LinkSampler(graph, [1]).sample([1], [2, 2]), "src has 1 entries but dst has 2"),
    ]:
        with pytest.raises(ep.InputError, match=message):
            call()
    with pytest.raises(ep.OutOfMemoryError, match="at most 2147483647"):
        ep.LinkSampler(graph, [1], negatives=ep.Negatives(2**30)).sample([1], [2])
    assert memory.used == graph.nbytes
