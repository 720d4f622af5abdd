"""Ordering. A delayed stream makes a missing wait show on a real GPU; the stand-in delays everything."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from cuda.bindings import driver as cu

import edgepack as ep
from support import gpu
from support.oracle import Oracle, contents, skewed_edges


@pytest.fixture
def side():
    with gpu.context(), gpu.Stream() as stream:
        yield stream


def chain(**options):
    memory = ep.Reservation("cuda:0", **options)
    return ep.NeighborSampler(ep.GraphTable.from_edges(range(100), range(100, 200), memory=memory), [1])


@pytest.mark.parametrize("how", ["default stream", "same stream", "as an integer"])
def test_seeds_are_read_after_their_producer_wrote_them(side, how):
    sampler = chain()
    with gpu.Tensor([1], stream=side) as seeds, gpu.Tensor([2]) as new:
        side.delay()
        side.copy(seeds.address, new.address, 8)
        stream = {"default stream": None, "same stream": side, "as an integer": side.handle}[how]
        assert sampler.sample(seeds, stream=stream).nodes.tolist() == [2, 102]


def test_edges_are_read_after_their_producer_wrote_them(side, memory):
    with gpu.Tensor([1], stream=side) as src, gpu.Tensor([2]) as new:
        side.delay()
        side.copy(src.address, new.address, 8)
        assert ep.GraphTable.from_edges(src, [7], memory=memory).keys().tolist() == [2, 7]


@pytest.mark.parametrize("how", ["exported", "recorded"])
def test_a_dropped_result_is_not_reused_under_its_reader(side, how):
    sampler = chain()
    with gpu.Tensor([0, 0]) as seen:
        nodes = sampler.sample([1]).nodes
        tensor = gpu.consume(nodes, side.handle if how == "exported" else None)
        if how == "recorded":
            nodes.record_stream(side)
        side.delay()
        side.copy(seen.address, tensor.data, 16)
        gpu.delete(tensor)
        del nodes
        later = [sampler.sample([2]) for _ in range(3)]
        side.synchronize()
        assert seen.numpy().tolist() == [1, 101]
        assert later[0].nodes.tolist() == [2, 102]


def test_a_stream_may_end_before_an_array_that_a_call_read_on_it():
    sampler = chain()
    seeds = sampler.graph.keys_at([1])
    with gpu.context(), gpu.Stream() as stream:
        assert sampler.sample(seeds, stream=stream).nodes.tolist() == [1, 101]
    del seeds
    assert sampler.sample([2]).nodes.tolist() == [2, 102]


def test_a_dropped_input_is_not_reused_under_a_call_that_does_not_wait(side):
    sampler = chain()
    buffers, seeds = sampler.buffers(max_nodes=2, max_edges=1), sampler.graph.keys_at([1])
    sampler.sample_into(buffers, seeds, stream=side)
    side.delay()
    sampler.sample_into(buffers, seeds, stream=side)
    del seeds
    later = [sampler.graph.keys_at([2]) for _ in range(3)]
    side.synchronize()
    assert (buffers.nodes.tolist(), later[0].tolist()) == ([1, 101], [2])


def test_a_full_reservation_waits_for_a_reader_rather_than_fail(side):
    memory = ep.Reservation("cuda:0", limit="2MiB")
    first = memory.allocate("2MiB")
    first.record_stream(side)
    side.delay()
    del first
    assert memory.allocate("2MiB").nbytes == 2**21
    assert cu.cuStreamQuery(side.handle)[0] == cu.CUresult.CUDA_SUCCESS


def test_a_capture_is_refused_and_left_intact(side):
    sampler = chain()
    batch = sampler.sample([1], stream=side)
    batch.nodes.record_stream(side)
    gpu.ok(cu.cuStreamBeginCapture(side.handle, cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL))
    with pytest.raises(ep.InputError, match="is being captured"):
        sampler.sample([1], stream=side)
    del batch
    gpu.ok(cu.cuGraphDestroy(gpu.ok(cu.cuStreamEndCapture(side.handle))))
    assert sampler.sample([1], stream=side).nodes.tolist() == [1, 101]


def test_a_stream_of_another_gpu_is_refused(stand_in):
    sampler = chain()
    with gpu.context(1), gpu.Stream() as stream, pytest.raises(ep.InputError, match="does not belong"):
        sampler.sample([1], stream=stream)


def test_a_result_cannot_be_recorded_on_a_stream_of_another_gpu(stand_in):
    array = ep.Reservation("cuda:0").allocate(8)
    with gpu.context(1), gpu.Stream() as stream:
        with pytest.raises(ep.InputError, match="does not belong"):
            array.record_stream(stream)
        with pytest.raises(ep.InputError, match="does not belong"):
            array.__dlpack__(stream=stream.handle)


def test_results_dropped_during_capture_are_reused(side):
    memory = ep.Reservation("cuda:0")
    for _ in range(3):
        array = memory.allocate("2MiB")
        array.record_stream(side)
        gpu.ok(cu.cuStreamBeginCapture(side.handle, cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL))
        del array
        gpu.ok(cu.cuGraphDestroy(gpu.ok(cu.cuStreamEndCapture(side.handle))))
    assert memory.reserved == 2**21


def test_one_sampler_serves_several_threads_and_streams(memory):
    edges = skewed_edges(0, 300, 4000)
    graph, oracle = ep.GraphTable.from_edges(*edges, num_nodes=300, memory=memory), Oracle(*edges, num_nodes=300)
    sampler = ep.NeighborSampler(graph, [4, 3], batch_size=16)

    def work(thread):
        with gpu.context(), gpu.Stream() as stream:
            for step in range(10 * thread, 10 * thread + 10):
                batch = sampler.sample(range(step, step + 16), random_seed=step, stream=stream)
                assert contents(batch) == oracle.sample(range(step, step + 16), [4, 3], step)
                if step % 3 == 0:
                    memory.trim()

    before = memory.used
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(4)))
    assert memory.used == before


@pytest.mark.parametrize(("fanouts", "waits"), [([3, 40, 2], 1), ([-1, 3], 2), ([-1, -1], 3)])
def test_a_warm_batch_waits_as_promised_and_asks_the_driver_for_nothing(stand_in, monkeypatch, fanouts, waits):
    monkeypatch.setattr("edgepack.sampling._plan.GUESSED_EDGES", 0)  # As on a large graph, each -1 is counted first.
    graph = ep.GraphTable.from_edges(*skewed_edges(0, 300, 4000), memory=ep.Reservation("cuda:0"))
    sampler = ep.NeighborSampler(graph, fanouts, batch_size=4)
    for _ in range(4):  # The third makes a CUDA graph.
        before = stand_in.calls()
        sampler.sample([0, 1, 2, 3], random_seed=0).nodes.__dlpack__()
    calls = stand_in.calls() - before
    assert calls["cuStreamSynchronize"] == waits
    assert not [name for name in calls if name.startswith("cuMem") and not name.endswith("Async")]
    assert not calls.keys() & {"cuEventCreate", "cuGraphCreate", "cuCtxSynchronize", "cuEventSynchronize"}
    assert stand_in.queued() == 0
