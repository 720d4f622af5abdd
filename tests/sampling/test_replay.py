"""From its third batch of one size on, a GPU sampler replays a graph."""

import contextlib
import itertools

import numpy as np
import pytest
from cuda.bindings import driver as cu

import edgepack as ep
from support import gpu
from support.oracle import Oracle, contents, skewed_edges

EDGES = skewed_edges(5, 200, 1500)
ORACLE = Oracle(*EDGES, num_nodes=200)


@pytest.fixture
def graph():
    with ep.Reservation("cuda:0") as memory:
        yield ep.GraphTable.from_edges(*EDGES, num_nodes=200, memory=memory)


def warmed(graph, runs=3):
    sampler = ep.NeighborSampler(graph, [3, 2, 2], batch_size=2)
    for step in range(runs):
        check(sampler, [step, 9], step)
    return sampler


def check(sampler, seeds, random_seed, **options):
    batch = sampler.sample(seeds, random_seed=random_seed, **options)
    assert contents(batch) == ORACLE.sample(seeds, sampler.fanouts, random_seed)
    return batch


@pytest.mark.parametrize("batch_size", [4, None])
@pytest.mark.usefixtures("either_policy")
@pytest.mark.parametrize("fanouts", [[3, 2], [40], [2, -1]])
def test_each_replay_has_its_own_seeds_stream_workspace_and_result(graph, fanouts, batch_size):
    sampler, rng, kept = ep.NeighborSampler(graph, fanouts, batch_size=batch_size), np.random.default_rng(0), []
    with gpu.context(), gpu.Stream() as stream:
        for step in range(12):
            seeds = rng.integers(200, size=4 if step % 4 else 3).tolist()
            kept.append((check(sampler, seeds, step, stream=stream if step % 3 else None), seeds))
            with pytest.raises(ep.UnknownKeyError, match=f"is {200 + step},"):
                sampler.sample([*seeds[1:], 200 + step])
    for step, (batch, seeds) in enumerate(kept):
        assert contents(batch) == ORACLE.sample(seeds, fanouts, step)


def test_replayed_links_equal_launched_ones(graph):
    options = {"negatives": ep.Negatives(2, true=True), "exclude_seed_edges": True}
    used = ep.LinkSampler(graph, [3, 2], **options)
    for step in range(5):
        links = EDGES[:, 4 * step :][:, :4]
        batch, fresh = (
            each.sample(*links, random_seed=step) for each in (used, ep.LinkSampler(graph, [3, 2], **options))
        )
        assert (contents(batch), batch.neg_index.tolist()) == (contents(fresh), fresh.neg_index.tolist())


def test_a_batch_is_one_launch_and_one_wait(stand_in, graph):
    before = stand_in.calls()
    sampler, seeds = warmed(graph), graph.keys_at([5, 6])
    assert (stand_in.calls() - before)["cuGraphAddKernelNode"] == 15
    before = stand_in.calls()
    sampler.sample(seeds)
    calls = stand_in.calls() - before
    assert calls.pop("cuGraphExecKernelNodeSetParams") <= 2  # The seeds, and the result.
    work = {
        name: count
        for name, count in calls.items()
        if not name.startswith(("cuCtx", "cuStreamIsCapturing", "cuThread"))
    }
    assert work == {"cuGraphLaunch": 1, "cuStreamSynchronize": 1}


@pytest.mark.parametrize("code", [2, 999])
def test_each_call_of_the_first_replay_fails_in_turn(stand_in, graph, code):
    graphs, survived = stand_in.live()["graphs"], set()
    for n in itertools.count(1):
        sampler, batch = warmed(graph, 2), None
        with stand_in.fail_call(n, code) as failure, contextlib.suppress(ep.EdgepackError):
            batch = sampler.sample([1, 2], random_seed=0)
        if batch is not None:
            survived.add(failure.name)
            assert contents(batch) == ORACLE.sample([1, 2], sampler.fanouts, 0)
        check(sampler, [3, 4], 1)
        del sampler
        assert stand_in.live()["graphs"] == graphs, failure.name
        if failure.name is None:
            break
    assert survived >= {"cuGraphCreate", "cuGraphAddKernelNode", "cuGraphInstantiateWithFlags"}  # By plain launches.


def test_dropping_a_sampler_does_not_end_a_capture(graph):
    dropped, sampler = warmed(graph), ep.NeighborSampler(graph, [2], batch_size=1)
    buffers, seeds = sampler.buffers(), graph.keys_at([7])
    with gpu.context(), gpu.Stream() as stream:
        gpu.ok(cu.cuStreamBeginCapture(stream.handle, cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL))
        sampler.sample_into(buffers, seeds, random_seed=0, stream=stream)
        del dropped
        captured = gpu.ok(cu.cuStreamEndCapture(stream.handle))
        replay = gpu.ok(cu.cuGraphInstantiate(captured, 0))
        gpu.ok(cu.cuGraphLaunch(replay, stream.handle))
        stream.synchronize()
        gpu.ok(cu.cuGraphExecDestroy(replay))
        gpu.ok(cu.cuGraphDestroy(captured))
        assert buffers.nodes.tolist() == ORACLE.sample([7], [2], 0)["nodes"]
        del buffers, seeds  # Before their stream.


def test_ids_and_time_add_no_launch_to_a_hop(stand_in):
    def launches_of_a_hop(times=None, **options):
        with ep.Reservation("cuda:0") as memory:
            graph = ep.GraphTable.from_edges(*EDGES, num_nodes=200, times=times, memory=memory, **options)
            counts = []
            for hops in 2, 3:
                sampler = ep.NeighborSampler(graph, [3] * hops, temporal=None if times is None else "uniform")
                before = stand_in.calls()["cuLaunchKernel"]
                sampler.sample([0, 9], random_seed=0, seed_times=None if times is None else [900, 1200])
                counts.append(stand_in.calls()["cuLaunchKernel"] - before)
        return counts[1] - counts[0]

    plain = launches_of_a_hop()
    assert launches_of_a_hop(edge_ids=True) == plain
    assert launches_of_a_hop(np.arange(1500), edge_ids=True) == plain + 1  # Trees have their own kernel to insert.
