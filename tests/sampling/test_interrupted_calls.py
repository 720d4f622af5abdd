"""Signal handlers run in the midst of long calls on the CPU, and Ctrl-C ends those. No test here reads a clock."""

import contextlib
import gc
import os
import signal
import traceback

import numpy as np
import pytest

import edgepack as ep
from support.oracle import contents

LEAVES = 200_000


@contextlib.contextmanager
def amid_native_code(action, caller):
    """Call `action` from a signal handler, the third time in a row that one finds Python at the same instruction.

    A call that runs no handlers until it returns gives it no chance. Only the function named `caller`, which makes the
    long call, counts: a shorter call before it could end just then, and the third handler would run after its return.
    """
    places = []

    def handler(number, frame):
        places.append((frame, frame.f_lasti))
        if frame.f_code.co_name == caller and places[-3:] == places[-1:] * 3:
            signal.setitimer(signal.ITIMER_PROF, 0)
            action()

    previous = signal.signal(signal.SIGPROF, handler)
    signal.setitimer(signal.ITIMER_PROF, 0.01, 0.01)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)
        places.clear()


def ctrl_c():
    raise KeyboardInterrupt


@pytest.fixture(params=[1, 2], ids="{} threads".format)
def star(request, monkeypatch):
    """Its keys are sparse, so that each look-up is a search."""
    monkeypatch.setenv("EDGEPACK_THREADS", str(request.param))
    leaves = np.arange(1, LEAVES + 1) ** 2
    with ep.Reservation("cpu") as memory:
        yield ep.GraphTable.from_edges(leaves * 0, leaves, weights=leaves % 7 + 1, direction="both", memory=memory)


def many(key, count):
    return np.broadcast_to(key, count)


def rare_negatives(star):
    negatives = ep.Negatives(10**5, "triplet", true=True, weights=np.append([10**9, 0, 1], many(0, LEAVES - 2)))
    return ep.LinkSampler(star, [], negatives=negatives).sample([1], [0])


def pairs(star):
    negatives = ep.Negatives(2**21, weights=np.arange(star.num_nodes))
    return ep.RandomWalker(star, 9).walk([0]).pairs(1, negatives=negatives)


# Each would take seconds or more. The memory that it asks for is mostly never touched.
CALLS = {
    "node2vec walks": lambda star: ep.RandomWalker(star, 80, q=100).walk(many(0, 100_000)),
    "one long walk": lambda star: ep.RandomWalker(star, 2**24, weighted=True).walk([0]),
    "slow steps": lambda star: ep.RandomWalker(star, 30, p=1e-9).walk(many(0, 500)),
    "pairs": pairs,
    "a batch": lambda star: ep.NeighborSampler(star, [50_000], weighted=True).sample(many(0, 150)),
    "negatives": rare_negatives,
    "a subgraph": lambda star: ep.induced_subgraph(star, np.append(many(0, 10**4), np.arange(10**5) ** 2)),
    "a gather": lambda star: ep.FeatureTable(star, np.zeros(star.num_nodes, np.int8)).gather(many(49, 2**27)),
    "a query": lambda star: star.has_edges(many(0, 2**26), many(49, 2**26)),
}
CALLERS = {
    **dict.fromkeys(["node2vec walks", "one long walk", "slow steps"], "_launch"),
    **dict.fromkeys(["a batch", "negatives"], "draw"),
    "pairs": "pairs",
    "a subgraph": "induced_subgraph",
    "a gather": "_gather",
    "a query": "query",
}


@pytest.mark.parametrize("name", CALLS)
def test_ctrl_c_ends_a_long_call_and_leaks_nothing(star, name):
    sampler = ep.NeighborSampler(star, [40, 1], batch_size=1000)
    before, used = contents(sampler.sample(many(0, 1000), random_seed=0)), star.memory.used
    with pytest.raises(KeyboardInterrupt) as caught, amid_native_code(ctrl_c, CALLERS[name]):
        CALLS[name](star)
    assert any(entry.name.endswith("handle_signals") for entry in traceback.extract_tb(caught.tb))
    del caught
    gc.collect()
    assert star.memory.used == used
    assert contents(sampler.sample(many(0, 1000), random_seed=0)) == before


def test_an_interrupted_sampler_keeps_its_workspace_and_its_answers(star):
    sampler = ep.NeighborSampler(star, [50_000], weighted=True, batch_size=150)
    before, used = sampler.sample([0], random_seed=0).nodes.tolist(), star.memory.used
    with contextlib.suppress(KeyboardInterrupt), amid_native_code(ctrl_c, "draw"):
        sampler.sample(many(0, 150))
        pytest.fail("it was not interrupted")
    assert star.memory.used == used
    assert sampler.sample([0], random_seed=0).nodes.tolist() == before


def test_a_handler_that_returns_changes_nothing_and_may_use_edgepack(star):
    degrees, walker = [], ep.RandomWalker(star, 2, p=1e-9)
    for count in 150, 600, 2400:  # A fast machine needs more walks to outlast three signals.
        with amid_native_code(lambda: degrees.append(star.degree(many(0, 50_000)).numpy().sum()), "_launch"):
            walks = walker.walk(many(1, count), random_seed=0)
        assert walks.nodes.tolist() == [[1, 0, 1]] * count
        if degrees:
            break
    assert degrees == [50_000 * LEAVES]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_that_a_handler_forks_gets_an_error_and_not_part_of_a_result(star):
    children, code = [], 1

    def fork():
        children.append(os.fork())
        if children[0]:
            raise KeyboardInterrupt

    try:
        with contextlib.suppress(KeyboardInterrupt), amid_native_code(fork, "_launch"):
            CALLS["slow steps"](star)
    except ep.DeviceError as error:
        code = "forked during this call" not in str(error)
    finally:
        if children == [0]:
            os._exit(code)
    assert os.waitpid(children[0], 0)[1] == 0
