"""What goes wrong on one rank is raised on all, and the next call works."""

import threading

import numpy as np
import pytest

import edgepack as ep
from edgepack.memory.arrays._call import Call
from edgepack.partition import _messages
from edgepack.partition._samplers import LinkSampler, NeighborSampler
from edgepack.partition._walker import RandomWalker
from support.partition import as_bytes, on_ranks, outcome


@pytest.fixture
def features(saved, tmp_path):
    ep.FeatureTable(saved("plain")[0], np.arange(300 * 64).reshape(300, 64)).save(tmp_path / "x")
    return tmp_path / "x"


def calls_on(x):
    """Each takes keys."""
    graph = x.graph
    nodes, walker = NeighborSampler(graph, [-1, 3]), RandomWalker(graph, 2, q=2)
    links = LinkSampler(graph, [3], negatives=ep.Negatives(1, true=True), exclude_seed_edges=True)
    return [
        lambda keys: nodes.sample(keys, random_seed=0),
        lambda keys: links.sample(keys, keys, random_seed=0),
        lambda keys: walker.walk(keys, random_seed=0),
        lambda keys: graph.has_edges(keys, keys),
        graph.degree,
        x.gather,
    ]


def test_an_unknown_key_or_a_wrong_argument(features, device):
    def program(rank):
        for call in calls_on(rank.load(features)):
            before = as_bytes(call([1, 299]))
            with pytest.raises(ep.UnknownKeyError, match=r"^on rank 1: \w+\[1\] is 777, which is not a key") as caught:
                call([1, 777 if rank.number == 1 else 2])
            assert caught.value.key == 777
            with pytest.raises(ep.InputError, match=r"^on rank 1: .* must be an integer.*\(2 ranks failed in all\)$"):
                call([1.5] if rank.number else [1])
            assert as_bytes(call([1, 299])) == before

    on_ranks(3, device, program)


def test_a_budget_that_runs_out_at_any_point(features, device):
    """Rank 1 has ever more room, so each call fails at one allocation after another, until it fits."""
    rooms = [int(256 * 1.5**power) for power in range(20)]

    def program(rank):
        x, keys, failures = rank.load(features), np.arange(0, 300, 3), 0
        for call in calls_on(x):
            expected, used = as_bytes(call(keys)), rank.memory.used
            for room in rooms:
                rank.memory.trim()
                free = rank.memory.limit - rank.memory.reserved
                ballast = rank.memory.allocate(free - room if rank.number == 1 else 0)
                try:
                    assert as_bytes(call(keys)) == expected
                    break
                except ep.OutOfMemoryError as error:
                    assert str(error).startswith("on rank 1: ")  # noqa: PT017
                    del ballast
                    assert rank.memory.used == used  # The error is still alive, and holds nothing.
                    failures += 1
                finally:
                    ballast = None
            else:
                pytest.fail("the call never fitted")
        return failures

    first, second = on_ranks(2, device, program, limits=[2**23] * 2)
    assert first == second > 40


def test_ranks_that_make_different_calls(features):
    def program(rank):
        x = rank.load(features)
        sampler = NeighborSampler(x.graph, [2])
        messages = [
            outcome(x.gather if rank.number else sampler.sample, [1]),
            outcome(NeighborSampler(x.graph, [2] * (rank.number + 1)).sample, [1]),
            outcome(NeighborSampler(x.graph, [2], replace=bool(rank.number)).sample, [1]),
        ]
        assert x.gather([1]).tolist() == [list(range(64, 128))]
        return messages

    first, second = on_ranks(2, "cpu", program)
    assert first == second
    for (kind, message), words in zip(first, ["gathering from", "fanouts [2, 2]", "replace=True"], strict=True):
        assert kind is ep.InputError
        assert message.startswith("all ranks must make the same calls in the same order, but rank 0 is in sampling")
        assert words in message.partition("rank 1 is in")[2]


def test_a_sampler_that_one_rank_cannot_make(features):
    def program(rank):
        graph = rank.load(features).graph
        return [
            outcome(NeighborSampler, graph, [50] * 3, batch_size=[1, 10**6][rank.number], disjoint=True),
            outcome(LinkSampler, graph, [[2], [-2]][rank.number]),
            outcome(RandomWalker, graph, 3, p=1 - rank.number),
        ]

    first, second = on_ranks(2, "cpu", program, limits=["16MiB"] * 2)
    assert first == second
    assert [(kind, message[:10]) for kind, message in first] == [
        (kind, "on rank 1:") for kind in (ep.OutOfMemoryError, ep.InputError, ep.InputError)
    ]


def test_an_error_that_is_caught_inside_a_loaders_step_leaves_the_ranks_in_step(features):
    def program(rank):
        x = rank.load(features)
        with rank.channel.call("a step"):
            assert "must make the same calls" in outcome(x.gather if rank.number else x.graph.degree, [1])[1]
        return outcome(x.graph.degree, [999 * rank.number])[0], x.gather([1]).shape

    assert on_ranks(2, "cpu", program) == [(ep.UnknownKeyError, (1, 64))] * 2


def test_a_call_that_is_open_does_not_wait_for_work_that_was_submitted_after_it(features):
    def program(rank):
        x = rank.load(features)
        with rank.channel.call("a step"):
            later = rank.channel.submit(x.gather, [2])
            assert x.gather([1]).shape == (1, 64)
        return later.result().tolist()[0][0]

    assert on_ranks(1, "cpu", program) == [128]


class Interrupting:
    def __len__(self):
        raise KeyboardInterrupt

    __array__ = __iter__ = __getitem__ = lambda self, *arguments, **keywords: len(self)


def test_an_error_that_is_not_ours_stays_what_it_is_on_its_own_rank(features):
    def program(rank):
        x = rank.load(features)
        with pytest.raises(KeyboardInterrupt if rank.number else ep.EdgepackError) as caught:
            x.gather(Interrupting() if rank.number else [1])
        return str(caught.value), x.gather([0]).shape

    assert on_ranks(2, "cpu", program) == [("on rank 1: KeyboardInterrupt", (1, 64)), ("", (1, 64))]


def test_after_a_lost_rank_every_call_fails_at_once(features):
    loaded = threading.Barrier(2)

    def program(rank):
        x = rank.load(features)
        loaded.wait()
        if rank.number:
            return rank.channel._transport.barrier.abort()
        with pytest.raises(ep.DeviceError, match="rank 0 lost contact with another in gathering"):
            x.gather([1])
        with pytest.raises(ep.DeviceError, match="can no longer work together"):
            x.graph.degree([1])

    on_ranks(2, "cpu", program)


def test_a_call_waits_for_those_in_the_background(features):
    """Rank 0's worker is late, and its main thread must not overtake it."""

    def program(rank):
        x, order, release = rank.load(features), [], threading.Timer(0.05 * (1 - rank.number), lambda: None)

        def background():
            release.join()
            order.append(x.graph.degree([1]).shape)

        release.start()
        rank.channel.submit(background)
        order.append(x.gather([1]).shape)
        return order

    assert on_ranks(2, "cpu", program) == [[(1,), (1, 64)]] * 2


@pytest.mark.parametrize(("ranks", "kinds"), [(1, 1), (3, 2), (50, 3)])
def test_requests_are_sorted_stably_by_owner_and_kind(memory, ranks, kinds):
    """Rows of 64 bits stand for the edges of a table that no test could hold."""
    rng = np.random.default_rng(0)
    firsts = [np.sort([0, *rng.integers(2**40, size=ranks)]) for _ in range(kinds)]
    rows = [rng.integers(2**40, size=700 * kind + 1) for kind in range(kinds)]
    owners = [each.searchsorted(wanted, "right") - 1 for each, wanted in zip(firsts, rows, strict=True)]
    buckets = np.concatenate([np.where(each < ranks, each * kinds + kind, 2**30) for kind, each in enumerate(owners)])
    requests = np.column_stack([np.concatenate(rows), np.arange(len(buckets))])
    with Call(ep.memory._reservation.pool_on(memory), [], "test", None) as call:
        runs = [(len(wanted), each.tolist()) for wanted, each in zip(rows, firsts, strict=True)]
        ordered, routed = _messages.route(call, _messages.upload(call, requests), 16, 8, runs)
    sent = np.argsort(buckets, kind="stable")[: (buckets < 2**30).sum()]
    assert np.array_equal(ordered.numpy().view(np.int64).reshape(-1, 2), requests[sent])
    assert routed.counts.ravel().tolist() == np.bincount(buckets[sent], minlength=ranks * kinds).tolist()
