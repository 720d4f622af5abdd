"""Hiding a batch's links: at which times, and in which relations. Any warning that is not expected is an error."""

import numpy as np
import pytest

import edgepack as ep
from support import oracle, shop
from support.oracle import Oracle, contents, patterns, skewed_edges
from support.shop import BOUGHT, BUYS, FOLLOWS, KEYS

BOUGHT_BY, LIKED_BY = ("item", "bought_by", "user"), ("item", "liked_by", "user")
VIEWS, FOLLOWED_BY = ("user", "views", "item"), ("user", "followed_by", "user")


def rows_seen(graph, exclude, src, dst, times):
    """For each tree, the input rows of its edges."""
    sampler = ep.LinkSampler(graph, [-1], temporal="uniform", exclude_seed_edges=exclude)
    batch = sampler.sample(src, dst, seed_times=times)
    trees = batch.seed_index.numpy()[batch.center.numpy()]
    return [batch.edge_ids.numpy()[trees == tree].tolist() for tree in range(2 * len(src))]


def test_hiding_a_links_history_warns_and_own_time_keeps_it(memory):
    graph = ep.GraphTable.from_edges(
        [1] * 3, [2] * 3, times=[10, 20, 30], direction="both", edge_ids=True, memory=memory
    )
    with pytest.warns(ep.EdgepackWarning, match='exclude_seed_edges="own_time".*"any_time"') as caught:
        assert rows_seen(graph, True, [1], [2], [30]) == [[], []]
    assert [warning.filename for warning in caught] == [__file__]
    assert rows_seen(graph, "any_time", [1], [2], [30]) == [[], []]
    assert rows_seen(graph, "own_time", [1], [2], [30]) == [[0, 1], [0, 1]]
    # The link at 20 is history for the one at 30, although both are in the batch.
    assert rows_seen(graph, "own_time", [1, 2], [2, 1], [30, 20]) == [[0, 1], [0], [0, 1], [0]]


@pytest.mark.parametrize(
    ("stored", "given", "hidden"),
    [
        ([30], [30.0], True),
        ([30], [30.5], False),
        ([30], [np.inf], False),
        ([-30], [-30.0], True),
        ([-30], [-29.5], False),
        ([-30.5], [-30.5], True),
        ([-30.5], [-30], False),
        ([-0.0], [0], True),
        ([np.inf], [np.inf], True),
        ([0.5], np.float32([0.5]), True),
        ([2**53 + 1], [2**53 + 1], True),
        ([2**53 + 1], [2.0**53 + 2], False),
        ([2.0**53], [2**53], True),
        ([2.0**53], [2**53 + 1], False),
        ([2**63 - 1], [2**63], False),
        ([2**63 - 1], np.uint64([2**63 - 1]), True),
        ([-1], [2**64 - 1], False),
        ([2**64 - 1], [2**64 - 1], True),
        ([2**64 - 1], [2.0**64], False),
        (np.array(["2024-01-31"], "M8[s]"), np.array(["2024-01-31"], "M8[D]"), True),
        (np.array(["2024-01-31"], "M8[s]"), np.array(["2024-01-31T12"], "M8[h]"), False),
        (np.array(["2024-01-31"], "M8[D]"), np.array(["2024-01-31T12"], "M8[h]"), True),
    ],
    ids=str,
)
def test_a_links_own_time_is_compared_exactly(memory, stored, given, hidden):
    graph = ep.GraphTable.from_edges([1], [2], times=stored, edge_ids=True, memory=memory)
    assert rows_seen(graph, False, [1], [2], given) == [[0], []]
    assert rows_seen(graph, "own_time", [1], [2], given) == [[] if hidden else [0], []]


def owners(links, k, mode):
    """The link of each tree."""
    return [*range(links)] * 2 + np.arange(links).repeat(k).tolist() * (2 if mode == "binary" else 1)


@pytest.mark.parametrize("direction", ["out", "in", "both"])
@pytest.mark.parametrize(
    ("mode", "fanouts", "options"),
    [
        ("binary", [-1, 3], {"temporal": "uniform"}),
        ("triplet", [4, -1], {"temporal": "last"}),
        ("triplet", [5, 3], {"temporal": "uniform", "weighted": True}),
        ("binary", [5, 3], {"temporal": "uniform", "replace": True, "revisit": True}),
    ],
    ids=str,
)
def test_own_time_hides_a_link_from_its_own_trees_alone(memory, direction, mode, fanouts, options):
    edges = skewed_edges(4, 9, 160)
    columns = {"direction": direction, "times": np.arange(160) % 4, "weights": (np.arange(160) % 3).tolist()}
    graph = ep.GraphTable.from_edges(*edges, edge_ids=True, memory=memory, **columns)
    (src, dst), times, links = edges[:, :10], columns["times"], owners(10, 2, mode)
    sampler = ep.LinkSampler(graph, fanouts, negatives=ep.Negatives(2, mode), exclude_seed_edges="own_time", **options)
    batch = sampler.sample(src, dst, seed_times=times[:10], random_seed=1)
    hidden_in = set()

    def hide(_, tree, row):
        if is_own := set(edges[:, row]) == set(edges[:, links[tree]]) and times[row] == times[links[tree]]:
            hidden_in.add(tree)
        return is_own

    seeds = [*src, *dst, *batch.nodes.numpy()[batch.neg_index.numpy()].ravel()]
    expected = Oracle(*edges, **columns).sample(
        seeds, fanouts, 1, seed_times=times[links], edge_ids=True, hide=hide, **options
    )
    assert contents(batch) == expected
    assert min(hidden_in) < 20 <= max(hidden_in)  # From trees of links, and of negatives.


@pytest.mark.parametrize("direction", ["out", "in"])
@pytest.mark.parametrize("edge_type", [BUYS, BOUGHT, FOLLOWS])
def test_own_time_on_a_typed_graph_covers_the_reverse(memory, direction, edge_type):
    original = BUYS if edge_type == BOUGHT else edge_type
    ends, times = [patterns(keys) for keys in shop.EDGES[original]], shop.TIMES[original]
    src, dst = (keys[:12] for keys in (ends[::-1] if edge_type == BOUGHT else ends))
    fanouts = {BUYS: [-1, 2], BOUGHT: [-1, 2], FOLLOWS: [-1, 2]}
    sampler = ep.LinkSampler(shop.build(memory, direction), fanouts, temporal="last", exclude_seed_edges="own_time")
    batch = sampler.sample(src, dst, edge_type=edge_type, seed_times=times[:12], random_seed=3)

    def edge(row):
        return {(original[0], ends[0][row]), (original[2], ends[1][row])}, times[row]

    def hide(name, tree, row):
        return (BUYS if name == BOUGHT else name) == original and edge(row) == edge(tree % 12)

    seeds = {kind: src * (kind == edge_type[0]) + dst * (kind == edge_type[2]) for kind in KEYS}
    how = {"seed_times": {kind: times[:12] * (len(keys) // 12) for kind, keys in seeds.items()}, "temporal": "last"}
    relations, found = shop.relations(fanouts, direction), contents(batch)
    expected = oracle.sample(relations, seeds, 3, edge_ids=True, hide=hide, **how)
    if edge_type == BOUGHT:  # The oracle numbers trees by node type, and a batch of links by end.
        found["seed_index"] = {kind: [(t + 12) % 24 for t in trees] for kind, trees in found["seed_index"].items()}
    assert found == expected != oracle.sample(relations, seeds, 3, edge_ids=True, **how)


def store(memory, *edge_types, **options):
    """In each relation, one edge between user 1 and node 2, which is an item or a user."""
    edges = {name: ([1], [2]) if name in (BUYS, VIEWS, FOLLOWS) else ([2], [1]) for name in edge_types}
    return ep.TypedGraph.from_edges(edges, times={name: [5] for name in edges}, memory=memory, **options)


def leaks(graph, edge_type, fanouts=(2,), exclude_seed_edges=True, **options):
    """The relations in which a batch shows that edge."""
    sampler = ep.LinkSampler(graph, fanouts, exclude_seed_edges=exclude_seed_edges, **options)
    link = ([2], [1]) if edge_type[0] == "item" else ([1], [2])
    batch = sampler.sample(*link, edge_type=edge_type, seed_times=[5] if "temporal" in options else None)
    return {name[1] for name, counts in batch.edges_per_hop.items() if any(counts)}


@pytest.mark.parametrize("direction", ["out", "in", {BUYS: "in"}], ids=str)
@pytest.mark.parametrize("options", [{}, {"exclude_seed_edges": "own_time", "temporal": "last"}], ids=str)
def test_a_reverse_given_by_hand_is_hidden_once_it_is_named(memory, direction, options):
    graph = store(memory, BUYS, BOUGHT_BY, direction=direction)
    with pytest.warns(ep.EdgepackWarning, match="'bought_by'.*reverse_edge_type=, or reverse_edge_type=False"):
        assert leaks(graph, BUYS, **options) == {"bought_by"}
    assert leaks(graph, BUYS, reverse_edge_type=False, **options) == {"bought_by"}
    for name in BOUGHT_BY, "bought_by", {"buys": "bought_by"}, {BOUGHT_BY: BUYS}:
        assert leaks(graph, BUYS, reverse_edge_type=name, batch_size=1, **options) == set()
    assert leaks(graph, BOUGHT_BY, reverse_edge_type="buys", **options) == set()


def test_only_the_reverse_that_is_named_is_hidden(memory):
    graph = store(memory, BUYS, BOUGHT_BY, LIKED_BY, reverse=True)
    with pytest.warns(ep.EdgepackWarning, match=r"'bought_by', 'user'\) and \('item', 'liked_by'"):
        assert leaks(graph, BUYS) == {"bought_by", "rev_bought_by", "liked_by", "rev_liked_by"}
    assert leaks(graph, BUYS, reverse_edge_type="bought_by") == {"liked_by", "rev_liked_by"}
    assert leaks(graph, BOUGHT, reverse_edge_type={BUYS: BOUGHT_BY}) == {"liked_by", "rev_liked_by"}


def test_a_reverse_within_one_node_type(memory):
    graph = store(memory, FOLLOWS, FOLLOWED_BY)
    with pytest.warns(ep.EdgepackWarning, match="followed_by"):
        assert leaks(graph, FOLLOWS) == {"followed_by"}
    assert leaks(graph, FOLLOWS, reverse_edge_type="followed_by") == set()


def test_there_is_no_warning_where_nothing_can_leak(memory):
    both = store(memory, BUYS, VIEWS, reverse=True)
    assert leaks(both, BUYS) == leaks(both, BOUGHT) == {"views", "rev_views"}
    assert leaks(store(memory, BUYS, BOUGHT), BUYS) == set()
    assert leaks(store(memory, BOUGHT, reverse={BOUGHT: "buys"}), BUYS) == set()
    assert leaks(store(memory, BUYS, BOUGHT_BY), BUYS, {BUYS: [2]}) == set()
    assert leaks(store(memory, BUYS, BOUGHT_BY), BUYS, exclude_seed_edges=False) == {"buys", "bought_by"}


def test_the_warning_comes_once_and_as_early_as_the_links_type_is_known(memory):
    graph = store(memory, BUYS, BOUGHT_BY)
    with pytest.warns(ep.EdgepackWarning, match="reverse_edge_type"):
        sampler = ep.LinkSampler(graph, [2], exclude_seed_edges=True, edge_type=BUYS)
    assert sampler.sample([1], [2]).edges_per_hop == {BUYS: [0], BOUGHT_BY: [1]}
    with pytest.warns(ep.EdgepackWarning, match="reverse_edge_type"):
        sampler.sample([2], [1], edge_type=BOUGHT_BY)


def test_bad_exclusions_are_refused(memory):
    graph, plain = store(memory, BUYS, VIEWS, FOLLOWS), ep.GraphTable.from_edges([1], [2], memory=memory)
    for table, options, message in [
        (plain, {"exclude_seed_edges": "own_time"}, "needs temporal="),
        (plain, {"exclude_seed_edges": "own"}, "must be one of 'own_time', 'any_time', not 'own'"),
        (plain, {"exclude_seed_edges": 1}, "must be True or False, not 1"),
        (plain, {"reverse_edge_type": "buys"}, "a GraphTable has no edge type"),
        (graph, {"reverse_edge_type": "sold"}, "unknown edge type 'sold'"),
        (graph, {"reverse_edge_type": True}, "unknown edge type True"),
        (graph, {"reverse_edge_type": "views"}, "no relation has the opposite ends"),
        (graph, {"reverse_edge_type": "views", "edge_type": BUYS}, "does not have the opposite ends"),
        (graph, {"reverse_edge_type": {"buys": "follows"}}, "does not have the opposite ends"),
        (graph, {"reverse_edge_type": "follows", "exclude_seed_edges": False}, "needs exclude_seed_edges"),
    ]:
        with pytest.raises(ep.InputError, match=message):
            ep.LinkSampler(table, [1], **{"exclude_seed_edges": True} | options)
