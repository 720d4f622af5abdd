"""Memory that frameworks borrow from a reservation. PyTorch's hooks are called through their C interface."""

import gc
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cuda.bindings import driver as cu

import edgepack as ep
from edgepack.integrations._allocators import check_gpu_reservation, open_allocators
from edgepack.memory.arrays._array import alias, block_of
from support import gpu, graphs, pluggable
from support.gpu import ok

MiB = 2**20


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return pluggable.build(tmp_path_factory.mktemp("pluggable"))


@pytest.fixture
def memory():
    with gpu.context(), ep.Reservation("cuda:0", limit="16MiB") as reservation:
        yield reservation
    assert (reservation.used, reservation.reserved) == (0, 0)


@pytest.fixture
def torch(library, memory):
    caller = pluggable.Caller(library)
    caller.use(memory)
    return caller


def fill(address, byte, stream):
    ok(cu.cuMemsetD8Async(address, byte, 512, stream))


def first_byte(address):
    ok(cu.cuCtxSynchronize())
    out = np.zeros(1, np.uint8)
    ok(cu.cuMemcpyDtoH(out.ctypes.data, address, 1))
    return int(out[0])


def test_the_report_covers_tensors_and_their_cache(torch, memory):
    graph = ep.GraphTable.from_edges([1], [2], memory=memory)
    tensors = [torch.allocate(size) for size in (1, 513, MiB)]
    assert [address % 256 for address in tensors] == [0, 0, 0]
    assert torch.allocate(0) is None
    torch.release(None)
    for address in tensors[:2]:
        torch.release(address)
    assert memory.report().owners == {"PyTorch": MiB + 1536, "GraphTable 1": graph.nbytes}
    torch.empty_cache()
    assert memory.report().owners["PyTorch"] == MiB
    torch.release(tensors[2])
    memory.trim()
    assert "PyTorch" not in memory.report().owners


def test_a_block_is_reused_at_once_only_on_its_own_stream(torch):
    with gpu.Stream() as first, gpu.Stream() as second:
        address = torch.allocate(10_000, first.handle)
        torch.release(address)
        others = [torch.allocate(10_000, second.handle), torch.allocate(10_000), torch.allocate(5000, first.handle)]
        assert address not in others
        assert torch.allocate(9000, first.handle) == address
        for each in address, *others:
            torch.release(each)


@pytest.mark.parametrize("told", [True, False])
def test_a_late_write_never_lands_in_the_next_owner(torch, memory, told):
    """On the block's own stream, or on one that record_stream named. The block fills the limit, so it is reused."""
    with gpu.Stream() as late, gpu.Stream() as other:
        address = torch.allocate(16 * MiB, (other if told else late).handle)
        if told:
            torch.record_stream(address, late.handle)
        late.delay()
        fill(address, 1, late.handle)
        torch.release(address)
        assert torch.allocate(16 * MiB, other.handle) == address
        fill(address, 2, other.handle)
        assert first_byte(address) == 2
        torch.release(address)


def test_the_per_thread_stream_orders_nothing_between_threads(memory):
    [allocator] = open_allocators(memory, "CuPy").values()
    allocation = allocator.allocate(16 * MiB, 2)
    fill(address := allocation.address, 1, 2)
    del allocation

    def reuse():
        with gpu.context():
            fill((allocation := allocator.allocate(16 * MiB, 2)).address, 2, 2)
        return allocation

    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(reuse).result().address == address
        assert first_byte(address) == 2


def test_an_allocation_ends_when_it_is_collected(memory):
    [allocator] = open_allocators(memory, "CuPy").values()
    cycle = [allocator.allocate(0, 0), allocator.allocate(MiB, 0)]
    cycle.append(cycle)
    memory.trim()
    assert (cycle[0].address, memory.report().owners) == (0, {"CuPy": MiB})
    del cycle
    gc.collect()
    memory.trim()
    assert memory.used == 0


def test_the_cache_gives_way_to_results_and_tables_before_anything_spills(library):
    torch = pluggable.Caller(library)
    with ep.Reservation("cuda:0", limit="16MiB", spill="host") as memory:
        torch.use(memory)
        torch.release(torch.allocate(16 * MiB))
        graph = ep.GraphTable.from_edges([1], [2], memory=memory)
        torch.release(torch.allocate(14 * MiB))
        assert memory.allocate(14 * MiB).nbytes == 14 * MiB
        assert graphs.located(memory) == {"cuda:0": graph.nbytes}


def test_failures_are_thrown_with_their_cause_and_the_next_call_works(torch, memory):
    held = torch.allocate(10 * MiB)
    for size in 7 * MiB, 2**64 - 1:
        with pytest.raises(RuntimeError, match=r"^CUDA out of memory\. PyTorch needs .*PyTorch \(10.00 MiB\)"):
            torch.allocate(size)
    with pytest.raises(RuntimeError, match="cuda:5, which is not a device of its reservation"):
        torch.allocate(1, device=5)
    torch.release(torch.allocate(6 * MiB))
    torch.release(held)
    with pytest.raises(ep.InputError, match="this one is on the CPU"):
        check_gpu_reservation(ep.Reservation("cpu"), "PyTorch")


def test_a_tensor_outlives_its_reservation_and_the_move_to_another(torch, memory):
    kept, dropped = torch.allocate(512), torch.allocate(512)
    fill(kept, 7, 0)
    memory.close()
    torch.release(dropped)
    with pytest.raises(RuntimeError, match="is closed"):
        torch.allocate(512)
    with ep.Reservation("cuda:0") as second:
        torch.use(second)
        torch.release(torch.allocate(512))
        assert (second.used, first_byte(kept)) == (512, 7)
    torch.release(kept)
    torch.empty_cache()
    assert memory.reserved == 0


def test_a_captured_graph_keeps_its_blocks_until_the_last_that_shares_them_is_dropped(torch, memory):
    with gpu.Stream() as stream:
        pending = memory.allocate(512)
        pending.record_stream(stream)
        del pending  # Its event must not be polled during the capture.
        torch.release(torch.allocate(4 * MiB, stream.handle))
        torch.begin_capture(1, stream.handle)
        ok(cu.cuStreamBeginCapture(stream.handle, cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL))
        scratch = torch.allocate(8 * MiB, stream.handle)
        fill(scratch, 9, stream.handle)
        torch.release(scratch)
        assert torch.allocate(8 * MiB, stream.handle) == scratch
        torch.release(scratch)
        with pytest.raises(RuntimeError, match="while a CUDA graph is being captured"):
            torch.allocate(12 * MiB, stream.handle)
        torch.empty_cache()
        graph = ok(cu.cuStreamEndCapture(stream.handle))
        torch.end_capture(1)
        torch.begin_capture(1, stream.handle)
        torch.end_capture(1)

        executable = ok(cu.cuGraphInstantiate(graph, 0))
        for _ in range(2):
            with pytest.raises(RuntimeError, match="out of memory"):
                torch.allocate(9 * MiB, stream.handle)
            ok(cu.cuGraphLaunch(executable, stream.handle))
            torch.drop_graph(1)
        torch.release(torch.allocate(16 * MiB))
        ok(cu.cuGraphExecDestroy(executable))
        ok(cu.cuGraphDestroy(graph))


def test_threads_never_hold_the_same_bytes(torch):
    def churn(seed):
        rng, held = random.Random(seed), []
        with gpu.context(), gpu.Stream() as stream:
            for _ in range(300):
                size = rng.randrange(1, 300_000)
                address = torch.allocate(size, stream.handle)
                assert not [start for start, end in live.copy().items() if start < address + size and address < end]
                live[address] = address + size
                held.append(address)
                if len(held) > 5:
                    del live[(address := held.pop(rng.randrange(5)))]
                    torch.release(address)
        return held

    live = {}
    with ThreadPoolExecutor(4) as threads:
        for held in list(threads.map(churn, range(4))):
            for address in held:
                torch.release(address)


def test_freeing_and_reusing_need_neither_the_gil_nor_python(library, python):
    printed = python(f"""
        import ctypes
        from support import pluggable
        torch = pluggable.Caller({library!r})
        torch.use(ep.Reservation("cuda:0"))
        address = torch.replace_on_a_thread(None, 512)  # A new block, for which that thread takes the GIL.
        with_the_gil = pluggable.Caller({library!r}, ctypes.PyDLL)
        assert with_the_gil.replace_on_a_thread(address, 512) == address
        assert with_the_gil.allocate(512) != address
        torch.use_after_shutdown(address)
    """)
    assert printed == "edgepack cannot allocate after Python has shut down"


def test_what_a_framework_reads_on_an_unnamed_stream_is_not_reused_under_it(memory):
    def lend(array):
        block_of(array).record_unknown_stream()
        return gpu.consume(array)

    with gpu.Stream() as unnamed, gpu.Tensor(np.zeros(512, np.uint8)) as seen:
        tensor = lend(memory.allocate(16 * MiB))
        fill(address := tensor.data, 1, 0)
        ok(cu.cuCtxSynchronize())
        unnamed.delay()
        unnamed.copy(seen.address, address, 512)
        gpu.delete(tensor)
        following = memory.allocate(16 * MiB)
        assert gpu.address_of(following) == address
        fill(address, 2, 0)
        assert first_byte(seen.address) == 1
    del following
    addresses = set()
    for _ in range(1000):
        addresses.add((tensor := lend(memory.allocate(256))).data)
        gpu.delete(tensor)
    assert 256 <= len(addresses) <= 258  # They are held back, and come free a batch at a time.
    tensor = lend(memory.allocate(256))
    memory.close()
    gpu.delete(tensor)
    assert memory.reserved == 0


def test_an_alias_is_a_copy_only_if_it_must_be(device):
    graph = ep.GraphTable.from_edges([1, 1, 1], [2, 3, 4], memory=ep.Reservation(device))
    batch = ep.NeighborSampler(graph, [3]).sample([2, 1])
    assert gpu.address_of(alias(batch.neighbor, alignment=64)) == gpu.address_of(batch.neighbor)
    center = alias(batch.center, alignment=64)
    assert (gpu.address_of(batch.center) % 64, gpu.address_of(center) % 64, center.tolist()) == (24, 0, [1, 1, 1])
