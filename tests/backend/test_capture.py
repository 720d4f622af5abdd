"""edgepack's calls beside a capture that is not theirs."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from cuda.bindings import driver as cu

import edgepack as ep
from support import gpu

Mode = cu.CUstreamCaptureMode


def chain():
    graph = ep.GraphTable.from_edges(range(100), range(100, 200), memory=ep.Reservation("cuda:0"))
    return ep.NeighborSampler(graph, [1])


@contextmanager
def capturing(outcome=cu.CUresult.CUDA_SUCCESS):
    """In the global mode, which is PyTorch's default."""
    with gpu.context(), gpu.Stream() as stream:
        gpu.ok(cu.cuStreamBeginCapture(stream.handle, Mode.CU_STREAM_CAPTURE_MODE_GLOBAL))
        try:
            yield
        finally:
            result, graph = cu.cuStreamEndCapture(stream.handle)
        assert result == outcome
        if graph:
            gpu.ok(cu.cuGraphDestroy(graph))


def test_a_thread_samples_while_another_captures():
    def work():
        for step in range(5):  # Launched, then replayed. Each polls the fence of the one before.
            nodes = sampler.sample([step], stream=side).nodes
            nodes.record_stream(side)
            assert nodes.numpy(stream=side).tolist() == [step, 100 + step]
            del nodes

    sampler = chain()
    with gpu.context(), gpu.Stream() as side, capturing(), ThreadPoolExecutor(1) as thread:
        thread.submit(work).result()


def test_the_capturing_thread_may_allocate():
    memory = ep.Reservation("cuda:0", limit="2MiB")
    memory.allocate(8).record_stream(None)
    with capturing():
        assert memory.allocate(8).nbytes == 8


@pytest.mark.parametrize("runs", [0, 3])
def test_the_capturing_thread_is_told_that_it_cannot_wait(runs):
    """What the failed call held is not freed under its kernels, and comes back once the device has been idle."""
    sampler = chain()
    for _ in range(runs):
        sampler.sample([1])
    memory, refusal = sampler.graph.memory, "being captured on another stream. Make this call before"
    with capturing(cu.CUresult.CUDA_ERROR_STREAM_CAPTURE_INVALIDATED), pytest.raises(ep.DeviceError, match=refusal):
        sampler.sample([1])
    assert "NeighborSampler 1 batches" in memory.report().owners
    assert sampler.sample([2]).nodes.tolist() == [2, 102]
    memory.close()
    assert (memory.used, memory.reserved) == (0, 0)


@pytest.mark.parametrize("mode", list(Mode))
def test_the_threads_capture_mode_is_left_as_it_was(mode):
    def work():
        with gpu.context():
            gpu.ok(cu.cuThreadExchangeStreamCaptureMode(mode))
            sampler = chain()
            with gpu.Tensor([1]) as seeds:
                for _ in range(3):
                    sampler.sample(seeds)
            del sampler
            return gpu.ok(cu.cuThreadExchangeStreamCaptureMode(Mode.CU_STREAM_CAPTURE_MODE_GLOBAL))

    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(work).result() == mode
