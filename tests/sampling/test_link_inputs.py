"""What a call gives a LinkSampler beside its links: negatives of its own, ids to hide, and fixed buffers."""

from contextlib import ExitStack

import numpy as np
import pytest

import edgepack as ep
from support import gpu, oracle, shop
from support.oracle import Oracle, contents, patterns, skewed_edges
from support.shop import BOUGHT, BUYS, FOLLOWS, KEYS

EDGES, TIMES = skewed_edges(2, 80, 900) * 3, np.arange(900) % 31
SRC, DST = EDGES[:, :5]
NEGATIVES = np.random.default_rng(0).choice(EDGES[1], (2, 5, 3))


def build(memory, **options):
    return ep.GraphTable.from_edges(*EDGES, times=TIMES, edge_ids=True, memory=memory, **options)


@pytest.mark.parametrize(
    "negatives", [NEGATIVES, NEGATIVES[1], NEGATIVES[1, :, 0], NEGATIVES[0, ::-1, ::2]], ids=np.shape
)
@pytest.mark.parametrize("options", [{}, {"disjoint": True}], ids=str)
def test_own_negatives_are_seeds_in_place_of_drawn_ones(memory, negatives, options):
    sampler = ep.LinkSampler(build(memory), [3, 2], negatives=ep.Negatives(7), **options)
    seeds = [*SRC, *DST, *negatives.ravel()]
    expected = Oracle(*EDGES).sample(
        seeds if options else list(dict.fromkeys(seeds)), [3, 2], 1, edge_ids=True, **options
    )
    for given in negatives, negatives.tolist(), negatives.astype(np.uint16):
        batch = sampler.sample(SRC, DST, negatives=given, random_seed=1)
        assert contents(batch) == expected
        shape = (2, 15) if negatives.ndim == 3 else (5, -1)
        assert batch.nodes.numpy()[batch.neg_index.numpy()].tolist() == negatives.reshape(shape).tolist()


def test_own_negatives_on_the_device_are_of_the_destinations_type(memory):
    graph, (src, dst) = shop.build(memory, "in"), (end[:2] for end in shop.EDGES[BUYS])
    negatives = ep.FeatureTable(graph, KEYS["item"].reshape(60, 1).repeat(3, 1), node_type="user").gather([4, 9])
    batch = ep.LinkSampler(graph, [1], edge_type=BUYS).sample(src, dst, negatives=negatives)
    assert batch.nodes["item"].numpy()[batch.neg_index.numpy()].tolist() == negatives.tolist()


def test_an_unknown_negative_is_named_or_has_no_edges(memory):
    graph = build(memory)
    with pytest.raises(ep.UnknownKeyError, match=r"negatives\[1, 0\] is 1, which is not a key"):
        ep.LinkSampler(graph, [1]).sample([0, 0], [3, 3], negatives=[[0, 3], [1, 2]])
    batch = ep.LinkSampler(graph, [0], missing="empty").sample([0], [3], negatives=[[1, 3]])
    assert (batch.nodes.tolist(), batch.indices.tolist(), batch.neg_index.tolist()) == ([0, 3, 1], [0, 1, -1], [[2, 1]])


@pytest.mark.parametrize("direction", ["out", "both"])
@pytest.mark.parametrize(
    "options",
    [{}, {"weighted": True}, {"exclude_seed_edges": True}, {"temporal": "last", "exclude_seed_edges": "own_time"}],
    ids=str,
)
@pytest.mark.usefixtures("either_policy")
def test_edges_are_hidden_by_id_after_the_draw(memory, direction, options):
    weights, hidden = np.arange(900) % 4 + 1, set(range(0, 900, 3))
    how = {name: value for name, value in options.items() if name != "exclude_seed_edges"}
    times = TIMES[:5] if "temporal" in how else None
    sampler = ep.LinkSampler(
        build(memory, direction=direction, weights=weights), [6, -1 if times is None else 2], **options
    )
    batch = sampler.sample(SRC, DST, exclude_edge_ids=[*hidden, -1, 0], seed_times=times, random_seed=2)

    def hide(_, tree, row):
        links = range(5) if options.get("exclude_seed_edges") is True else [] if times is None else [tree % 5]
        return row in hidden or any(
            {*EDGES[:, row]} == {*EDGES[:, link]} and (times is None or TIMES[row] == times[link]) for link in links
        )

    seeds = [*SRC, *DST] if times is not None else list(dict.fromkeys([*SRC, *DST]))
    table = Oracle(*EDGES, direction=direction, times=TIMES, weights=weights.tolist())
    seed_times = None if times is None else [*times, *times]
    assert contents(batch) == table.sample(
        seeds, sampler.fanouts, 2, seed_times=seed_times, edge_ids=True, hide=hide, **how
    )


def test_ids_count_within_a_relation_and_its_reverse(memory):
    fanouts, (src, dst) = dict.fromkeys([BUYS, BOUGHT, FOLLOWS], (9, 3)), (end[:6] for end in shop.EDGES[BUYS])
    sampler = ep.LinkSampler(shop.build(memory), fanouts, edge_type=BUYS)
    seeds = {"user": list(dict.fromkeys(src)), "item": list(dict.fromkeys(patterns(dst))), "tag": []}
    even, low = range(0, 700, 2), range(150)
    for given, hidden in [
        (even, {BUYS: even, BOUGHT: even}),
        ({"rev_buys": even, FOLLOWS: low}, {BUYS: even, BOUGHT: even, FOLLOWS: low}),
        ({"follows": low, BUYS: []}, {FOLLOWS: low}),
        ([], {}),
    ]:
        hide = lambda name, _, row, hidden=hidden: row in hidden.get(name, ())  # noqa: E731
        expected = oracle.sample(shop.relations(fanouts), seeds, 0, edge_ids=True, hide=hide)
        assert contents(sampler.sample(src, dst, exclude_edge_ids=given, random_seed=0)) == expected


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"negatives": [[0], [0], [0]]}, r"shape \(2, k\).* not \(3, 1\)"),
        ({"negatives": np.zeros((2, 0), int)}, r"not \(2, 0\)"),
        ({"negatives": 5}, r"not \(\)"),
        ({"negatives": [[0.5], [1]]}, "negatives must be integers"),
        ({"negatives": ep.Negatives(1)}, "goes to LinkSampler"),
        ({"exclude_edge_ids": [3, 900]}, r"exclude_edge_ids\[1\] is 900, which is not an edge id; those are below 900"),
        ({"exclude_edge_ids": [-2]}, "is -2, which is not an edge id"),
    ],
)
def test_bad_inputs(memory, arguments, words):
    with pytest.raises(ep.EdgepackError, match=words):
        ep.LinkSampler(build(memory), [1]).sample([0, 0], [3, 3], **arguments)


def test_ids_cannot_be_hidden_without_ids():
    with pytest.raises(ep.InputError, match=r"exclude_edge_ids needs edge ids, .* without edge_ids=True"):
        ep.LinkSampler(ep.GraphTable.from_edges([1], [2]), [1]).sample([1], [2], exclude_edge_ids=[0])


def assert_holds(buffers, batch):
    """The buffers have the batch, and then padding."""
    for name in "nodes", "indices", "seed_index", "edge_index", "edge_ids", "src_index", "dst_index", "neg_index":
        padded, real = getattr(buffers, name), getattr(batch, name)
        assert (padded is None) == (real is None)
        pairs = (
            [] if real is None else [(padded[k], real[k]) for k in real] if isinstance(real, dict) else [(padded, real)]
        )
        for whole, part in pairs:
            widths = [(0, full - size) for full, size in zip(whole.shape, part.shape, strict=True)]
            assert whole.tolist() == np.pad(part.numpy(), widths, constant_values=-(name != "nodes")).tolist(), name


@pytest.mark.parametrize("negatives", [None, ep.Negatives(2), ep.Negatives(3, "triplet", true=True)], ids=str)
@pytest.mark.parametrize(
    "options",
    [{"exclude_seed_edges": True, "index_dtype": "int32"}, {"temporal": "last", "exclude_seed_edges": "own_time"}],
)
def test_buffers_hold_the_batch_of_sample(memory, negatives, options):
    sampler = ep.LinkSampler(build(memory), [3, 2], negatives=negatives, batch_size=5, **options)
    buffers = sampler.buffers(max_edge_ids=200)
    assert_holds(buffers, sampler.sample([], [], seed_times=[] if sampler.temporal else None))
    for count, ids in (5, None), (2, range(200)), (4, []):
        call = {
            "random_seed": count,
            "exclude_edge_ids": ids,
            "seed_times": TIMES[:count] if sampler.temporal else None,
        }
        sampler.sample_into(buffers, SRC[:count], DST[:count], **call).check()
        assert_holds(buffers, sampler.sample(SRC[:count], DST[:count], **call))


def test_typed_buffers_with_own_negatives(memory):
    sampler, (src, dst) = ep.LinkSampler(shop.build(memory), [2, 2]), (end[:3] for end in shop.EDGES[BUYS])
    buffers = sampler.buffers(max_links=4, num_negatives=2, edge_type=BUYS)
    call = {"negatives": KEYS["item"][:6].reshape(3, 2), "random_seed": 0}
    assert_holds(sampler.sample_into(buffers, src, dst, **call), sampler.sample(src, dst, edge_type=BUYS, **call))


def test_buffers_report_their_faults(memory):
    sampler = ep.LinkSampler(build(memory), [9], batch_size=2)
    buffers = sampler.buffers(max_edges=10, num_negatives=2, max_edge_ids=1)
    fine = {"src": [234], "dst": [234], "negatives": [[234, 234]]}
    for call, error, words in [
        ({"dst": [1]}, ep.UnknownKeyError, r"dst\[0\] is 1, which"),
        ({"negatives": [[3, 7]]}, ep.UnknownKeyError, r"negatives\[0, 1\] is 7, which"),
        ({"exclude_edge_ids": [900]}, ep.UnknownKeyError, r"exclude_edge_ids\[0\] is not an edge id"),
        ({"src": [0], "dst": [3]}, ep.OutOfMemoryError, "hop 1 of the batch did not fit max_edges=10"),
        ({"negatives": None}, ep.InputError, "has no negatives, but the buffers were made for 2 triplet"),
        ({"exclude_edge_ids": [1, 2]}, ep.InputError, "more entries than the max_edge_ids"),
        ({"src": [0] * 3, "dst": [0] * 3, "negatives": [[0, 0]] * 3}, ep.InputError, "3 entries, but max_links is 2"),
    ]:
        with pytest.raises(error, match=words):
            sampler.sample_into(buffers, **fine | call).check()
    with pytest.raises(ep.InputError, match="max_links=2 links can have 4 ends, but max_nodes is 3"):
        sampler.buffers(3)
    with pytest.raises(ep.InputError, match="give max_links, or give the sampler a batch_size"):
        ep.LinkSampler(sampler.graph, [1]).buffers(9, 9)


def test_a_true_negative_that_is_not_found_is_padding(memory):
    graph = ep.GraphTable.from_edges([1, 1], [2, 3], memory=memory)
    sampler = ep.LinkSampler(graph, [0], negatives=ep.Negatives(1, "triplet", true=True), batch_size=2)
    buffers = sampler.sample_into(sampler.buffers(), [2, 1], [3, 2], random_seed=0)
    found, missing = buffers.indices.numpy()[buffers.neg_index.numpy().ravel()]
    assert (buffers.status.tolist(), found in (0, 2), missing) == ([buffers.NO_NEGATIVE], True, -1)
    with pytest.raises(ep.InputError, match="no true negative was found for link 1"):
        buffers.check()


def test_captured_links_replay_with_new_inputs():
    sampler = ep.LinkSampler(build(ep.Reservation("cuda:0")), [4, 2], exclude_seed_edges=True, batch_size=2)
    buffers, later = sampler.buffers(num_negatives=1, max_edge_ids=2), [[0, 3], [6, 9], [12, 0], [5, -1]]
    with gpu.context(), gpu.Stream() as stream, ExitStack() as stack:
        src, dst, negatives, ids = inputs = [stack.enter_context(gpu.Tensor([0, 0])) for _ in later]
        with gpu.captured(stream) as replay:
            sampler.sample_into(
                buffers, src, dst, negatives=negatives, exclude_edge_ids=ids, random_seed=3, stream=stream
            )
        for tensor, values in zip(inputs, later, strict=True):
            stream.copy(tensor.address, stack.enter_context(gpu.Tensor(values)).address, 16)
        replay()
        assert_holds(buffers, sampler.sample(*later[:2], negatives=later[2], exclude_edge_ids=later[3], random_seed=3))


def test_buffers_hold_own_binary_negatives(memory):
    sampler = ep.LinkSampler(ep.GraphTable.from_edges([1, 3], [2, 4], memory=memory), [0])
    buffers = sampler.buffers(max_links=2, num_negatives=1, negatives_mode="binary")
    sampler.sample_into(buffers, [1], [2], negatives=[[[3]], [[4]]]).check()
    assert (buffers.nodes.tolist()[:4], buffers.neg_index.tolist()) == ([1, 2, 3, 4], [[2, -1], [3, -1]])
    for options, words in ({"negatives_mode": "binary"}, "needs num_negatives"), ({"max_edge_ids": 1}, "edge_ids=True"):
        with pytest.raises(ep.InputError, match=words):
            sampler.buffers(max_links=2, **options)


def test_an_edge_that_stays_under_another_id_gets_a_warning():
    both = ep.GraphTable.from_edges([1, 2], [2, 1], direction="both", dedupe=True, edge_ids=True)
    with pytest.warns(ep.EdgepackWarning, match="dedupe=True dropped"):
        ep.LinkSampler(both, [-1]).sample([2], [1], exclude_edge_ids=[1])
    reverse = "item", "rev_buys", "user"
    typed = ep.TypedGraph.from_edges({BUYS: ([1], [2]), reverse: ([2], [1])}, edge_ids=True)
    sampler = ep.LinkSampler(typed, [-1], edge_type=BUYS)
    with pytest.warns(ep.EdgepackWarning, match="which has ids of its own"):
        sampler.sample([1], [2], exclude_edge_ids=[0])
    hidden = sampler.sample([1], [2], exclude_edge_ids={BUYS: [0], reverse: [0]})
    assert [ids.tolist() for ids in hidden.edge_ids.values()] == [[], []]
