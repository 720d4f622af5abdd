from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pytest

import edgepack as ep
from support.oracle import skewed_edges
from support.walks import assert_follows

USERS, ITEMS = [3, 2**40, -7], [3, 4, 50, 51, 900]


def shop_walks(memory, count, **options):
    """User, item, item, user and so on. Item 900 is a dead end, and item 51 has no edge."""
    edges = {
        ("user", "buys", "item"): ([-7, -7, 3, 3, 2**40, 2**40], [3, 4, 4, 50, 3, 900]),
        ("item", "like", "item"): ([3, 4, 4, 50], [4, 3, 50, 3]),
    }
    graph = ep.TypedGraph.from_edges(edges, reverse={"buys": True}, nodes={"item": ITEMS}, memory=memory)
    walker = ep.RandomWalker(graph, 10, metapath=["buys", "like", "rev_buys"], **options)
    return walker.walk(USERS * count, random_seed=0)


def cells(walks, window):
    """(walk, centre's column, context's column) of every pair."""
    return [
        (walk, center, context)
        for walk, length in enumerate(walks.lengths.tolist())
        for center in range(length)
        for context in range(max(center - window, 0), min(center + window + 1, length))
        if context != center
    ]


def assert_pairs(pairs, rows, wanted):
    assert pairs.center.tolist() == [rows[walk][center] for walk, center, _ in wanted]
    assert pairs.context.tolist() == [rows[walk][context] for walk, _, context in wanted]


@pytest.mark.parametrize(
    ("window", "keys", "dtype"), [(1, True, "int32"), (3, False, "int32"), (10**9, False, "int64")]
)
def test_only_visited_nodes_are_paired(memory, window, keys, dtype):
    src, dst = 2**40 * skewed_edges(0, 100, 250)
    walker = ep.RandomWalker(ep.GraphTable.from_edges(src, dst, memory=memory), 8, missing="empty", index_dtype=dtype)
    walks = walker.walk([5, *dst[:130]], random_seed=0)
    assert {1, 9} < set(walks.lengths.tolist())
    pairs, source = walks.pairs(window, keys=keys), walks.nodes if keys else walks.indices
    assert_pairs(pairs, source.tolist(), cells(walks, window))
    assert (pairs.center.dtype, pairs.negatives, pairs.center_type, pairs.context_type) == (source.dtype, *[None] * 3)
    for starts in [], [5]:
        assert walker.walk(starts).pairs(window, negatives=2).negatives.shape == (0, 2)


@pytest.mark.parametrize(
    "exclude",
    [[], [("user", "item")], [("item", "item"), ("user", "user")], [("item", "user"), ("item", "item")]],
    ids=str,
)
def test_excluded_type_pairs(memory, exclude):
    walks = shop_walks(memory, 10)
    types, pairs = walks.node_types, walks.pairs(4, exclude=exclude)
    wanted = [cell for cell in cells(walks, 4) if (types[cell[1]], types[cell[2]]) not in exclude]
    assert_pairs(pairs, walks.indices.tolist(), wanted)
    assert pairs.center_type.tolist() == [int(types[center] == "item") for _, center, _ in wanted]
    assert pairs.context_type.tolist() == [int(types[context] == "item") for _, _, context in wanted]


def test_each_centre_draws_its_own_radius():
    graph = ep.GraphTable.from_edges(range(30_000), range(1, 30_001), memory=ep.Reservation("cpu"))
    pairs = ep.RandomWalker(graph, 9).walk(range(0, 30_000, 10), random_seed=0).pairs(3, shrink=True, random_seed=0)
    center, context = pairs.center.numpy(), pairs.context.numpy()
    before, after = (np.bincount(center[side], minlength=30_000) for side in (context < center, context > center))
    assert (abs(context - center) <= np.maximum(before, after)[center]).all()
    assert np.array_equal(before[4::10], after[4::10])
    radii = list(zip(before[4::10].tolist(), after[5::10].tolist(), strict=True))
    assert_follows(radii, {(a, b): Fraction(1, 9) for a in (1, 2, 3) for b in (1, 2, 3)})


@pytest.mark.parametrize("weights", [None, [1, 0, 6, 2, 1e-6]])
def test_negatives_are_of_the_contexts_type(weights):
    negatives = ep.Negatives(2, weights={"item": weights}) if weights else 2
    pairs = shop_walks(ep.Reservation("cpu"), 100).pairs(2, negatives=negatives, keys=True, random_seed=0)
    for number, (keys, shares) in enumerate([(USERS, [1] * 3), (ITEMS, weights or [1] * 5)]):
        chance = {key: share / sum(shares) for key, share in zip(keys, shares, strict=True) if share}
        drawn = pairs.negatives.numpy()[pairs.context_type.numpy() == number]
        assert_follows(
            list(map(tuple, drawn.tolist())), {(a, b): chance[a] * chance[b] for a in chance for b in chance}
        )


def test_both_targets_give_the_same_pairs():
    negatives, found = ep.Negatives(3, "triplet", weights={"user": [1, 2, 3]}), []
    for device in "cpu", "cuda:0":
        walks = shop_walks(ep.Reservation(device), 40, index_dtype="int32")
        pairs = walks.pairs(3, shrink=True, negatives=negatives, exclude=[("item", "item")], random_seed=(4, 2))
        fields = pairs.center, pairs.context, pairs.negatives, pairs.center_type, pairs.context_type
        found.append([array.numpy().tobytes() for array in fields])
        assert Counter(zip(fields[3].tolist(), fields[4].tolist(), strict=True)).keys() == {(0, 0), (0, 1), (1, 0)}
    assert found[0] == found[1]
    fresh = walks.pairs(1, negatives=1)
    assert walks.pairs(1, negatives=1, random_seed=fresh.random_seed).negatives.tolist() == fresh.negatives.tolist()
    assert walks.pairs(1, negatives=1).negatives.tolist() != fresh.negatives.tolist()


def test_pairs_keep_only_what_they_need(memory):
    walks = ep.RandomWalker(ep.GraphTable.from_edges([0], [1], memory=memory), 99).walk([0] * 10)
    used, negatives = memory.used, ep.Negatives(1, weights=[0, 1])
    pairs = walks.pairs(5, negatives=negatives)
    assert (pairs.negatives.tolist(), memory.used - used) == ([[1]] * 20, 4 * 256)
    del pairs, negatives
    assert memory.used == used


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"window": 0}, "window must be at least 1"),
        ({"shrink": 1}, "shrink must be True or False"),
        ({"negatives": 0.5}, "negatives.* must be an integer"),
        ({"negatives": ep.Negatives(1, true=True)}, r"cannot honour Negatives\(true=True\)"),
        ({"negatives": ep.Negatives(1, weights=[1, 2, 3])}, "say which node type"),
        ({"negatives": ep.Negatives(1, weights={"user": [1, 2]})}, "has 2 entries, but there are 3 nodes"),
        ({"exclude": ("user", "item")}, "exclude must be a list of .* but it holds 'user'"),
        ({"exclude": [("user", "shelf")]}, "unknown node type 'shelf'; the graph has 'user', 'item'"),
    ],
)
def test_bad_arguments(options, words):
    memory = ep.Reservation("cpu")
    walks = shop_walks(memory, 1)
    used = memory.used
    with pytest.raises(ep.InputError, match=words):
        walks.pairs(**{"window": 2} | options)
    assert memory.used == used


def test_closing_does_not_free_the_weights_under_running_pairs():
    memory = ep.Reservation("cpu")
    graph = ep.GraphTable.from_edges([0, 1], [1, 0], num_nodes=2**20, memory=memory)
    walks, negatives = ep.RandomWalker(graph, 40).walk([0] * 500), ep.Negatives(5, weights=np.arange(2**20) == 7)
    walks.pairs(1, negatives=negatives)
    before = memory.used
    with ThreadPoolExecutor(1) as thread:
        pairs = thread.submit(walks.pairs, 3, negatives=negatives)
        while not pairs.done() and memory.report().owners.get("RandomWalker 1 pairs") is None:
            assert memory.used >= before
        memory.close()
    if isinstance(pairs.exception(), ep.InputError):  # It had not yet taken all its memory.
        assert "is closed" in str(pairs.exception())
    else:
        assert (pairs.result().negatives.numpy() == 7).all()
