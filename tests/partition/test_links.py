"""Links, their negatives and the edges that they hide are those of the whole table."""

import numpy as np
import pytest

import edgepack as ep
from edgepack.partition._samplers import LinkSampler
from support import shop
from support.partition import as_bytes, on_ranks, outcome


def assert_same(whole, path, device, fanouts, options, calls):
    def program(rank):
        return as_bytes(LinkSampler(rank.load(path), fanouts, **options).sample(**calls[rank.number]))

    expected = [as_bytes(ep.LinkSampler(whole, fanouts, **options).sample(**call)) for call in calls]
    assert on_ranks(len(calls), device, program) == expected
    return expected


def real_links(whole, counts, temporal=False, edge_type=None):
    """They are edges of the graph, so there is something to hide."""
    rng, edges, calls = np.random.default_rng(2), whole.edges(edge_type), []
    for rank, count in enumerate(counts):
        rows = rng.integers(len(edges.src), size=count)
        calls.append({"src": edges.src.numpy()[rows], "dst": edges.dst.numpy()[rows], "random_seed": rank})
        if temporal:
            calls[-1]["seed_times"] = (
                rng.integers(100, size=count) if edges.times is None else edges.times.numpy()[rows]
            )
    return calls


WEIGHTS = np.arange(300) % 5
NEGATIVES = [
    None,
    ep.Negatives(2),
    ep.Negatives(3, "triplet", weights=WEIGHTS),
    ep.Negatives(4, true=True, weights=WEIGHTS),
    ep.Negatives(4, "triplet", true=True),
]


@pytest.mark.parametrize("direction", ["in", "out"])
@pytest.mark.parametrize("negatives", NEGATIVES, ids=lambda each: each and f"{each.mode}-{each.true}")
def test_negatives(saved, device, direction, negatives):
    whole, path = saved(direction)
    assert_same(whole, path, device, [3], {"negatives": negatives}, real_links(whole, [40, 0, 7]))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("both", {"exclude_seed_edges": True, "edge_values": True}),
        ("in", {"exclude_seed_edges": "any_time", "temporal": "last"}),
        ("both", {"exclude_seed_edges": "own_time", "temporal": "last", "negatives": ep.Negatives(1)}),
        ("born", {"exclude_seed_edges": "own_time", "temporal": "uniform"}),
    ],
    ids=str,
)
def test_hidden_links(saved, device, name, options):
    whole, path = saved(name)
    calls = real_links(whole, [20, 0, 7], "temporal" in options)
    expected = assert_same(whole, path, device, [40, 2], options, calls)
    shown = ep.LinkSampler(whole, [40, 2], **options | {"exclude_seed_edges": False}).sample(**calls[0])
    assert shown.edges_per_hop[0] > expected[0]["edges_per_hop"][0]


def test_only_some_ranks_hide_ids_or_bring_negatives(saved, device):
    whole, path = saved("both")
    calls = real_links(whole, [9, 8, 7])
    calls[0]["exclude_edge_ids"] = np.arange(0, 6000, 3)
    calls[1]["negatives"] = whole.keys().numpy()[:16].reshape(8, 2)
    assert_same(whole, path, device, [5, 2], {"negatives": ep.Negatives(1, true=True)}, calls)


def test_ranks_may_have_links_of_different_types(saved, device):
    whole, path = saved("shop")
    calls = [real_links(whole, [9], edge_type=kind)[0] | {"edge_type": kind} for kind in (shop.BUYS, shop.FOLLOWS)]
    options = {"negatives": ep.Negatives(2, "triplet", true=True), "exclude_seed_edges": True}
    assert_same(whole, path, device, [5, 2], options, calls)


@pytest.fixture(scope="module", params=["in", "out"])
def crowded(request, tmp_path_factory):
    """Nodes 0 and 1 have an edge to all but two of 3,000 nodes, so that tries mostly fail. Node 2 has one to all."""
    everyone = np.arange(3000)
    targets = [np.delete(everyone, [5, 2900]), np.delete(everyone, [1500, 2999]), everyone]
    edges = np.repeat([0, 1, 2], list(map(len, targets))), np.concatenate(targets)
    whole = ep.GraphTable.from_edges(*edges, direction=request.param, memory=ep.Reservation("cpu"))
    whole.save(path := tmp_path_factory.mktemp("crowded") / "graph")
    return whole, path


@pytest.mark.parametrize("weights", [None, np.arange(3000) + 1])
def test_negatives_that_are_too_rare_for_tries(crowded, device, weights):
    calls = [{"src": src, "dst": [7] * len(src), "random_seed": 1} for src in ([0, 9, 1, 0], [1])]
    options = {"negatives": ep.Negatives(4, "triplet", true=True, weights=weights)}
    assert_same(*crowded, device, [1], options, calls)


def test_a_source_without_a_true_negative_is_named_on_all_ranks(crowded):
    whole, path = crowded
    options = {"negatives": ep.Negatives(1, "triplet", true=True)}
    kind, message = outcome(ep.LinkSampler(whole, [1], **options).sample, [9, 2], [7, 7])

    def program(rank):
        return outcome(LinkSampler(rank.load(path), [1], **options).sample, [9, 2 * rank.number], [7, 7])

    assert on_ranks(2, "cpu", program) == [(kind, f"on rank 1: {message}")] * 2
