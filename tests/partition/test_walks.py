"""Walks and their pairs are those of the whole table."""

import numpy as np
import pytest

import edgepack as ep
from edgepack.partition._walker import RandomWalker
from support import shop
from support.partition import as_bytes, on_ranks


def assert_same(whole, path, device, steps, options, starts):
    def walked(walker, rank):
        walks = walker.walk(starts[rank], random_seed=rank)
        return as_bytes(walks), as_bytes(walks.pairs(2, negatives=1, random_seed=rank))

    def program(rank):
        return walked(RandomWalker(rank.load(path), steps, **options), rank.number)

    expected = [walked(ep.RandomWalker(whole, steps, **options), rank) for rank in range(len(starts))]
    assert on_ranks(len(starts), device, program) == expected


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"weighted": True, "restart": 0.3, "index_dtype": "int32"},
        {"p": 2, "q": 0.5, "restart": 0.1},
        {"p": 0.25, "q": 4, "weighted": True},
        {"p": 1e-6, "q": 3},  # Nearly every attempt fails, so most steps scan their row.
        {"p": 1e6, "q": 1e5, "weighted": True},
    ],
    ids=str,
)
def test_every_kind_of_walk(saved, device, options):
    whole, path = saved("out")
    keys = whole.keys().numpy()
    assert_same(whole, path, device, 5, options | {"missing": "empty"}, [keys[:60], [], [*keys[60:70].tolist(), 5]])


@pytest.mark.parametrize("ranks", [1, 4])
@pytest.mark.parametrize("steps", [0, 9])
def test_any_number_of_ranks_and_steps(saved, ranks, steps):
    assert_same(*saved("plain"), "cpu", steps, {"q": 2}, [np.arange(rank, 300, ranks) for rank in range(ranks)])


def test_a_metapath(saved, device):
    options = {"metapath": [shop.BUYS, shop.FOLLOWS, shop.BOUGHT], "restart": 0.2}
    assert_same(*saved("shop"), device, 7, options, [shop.KEYS["item"][:40], shop.KEYS["item"][40:]])
