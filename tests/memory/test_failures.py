"""Every driver call fails in turn. The outcome is an edgepack error or success, and never a leak."""

import contextlib
import gc
import itertools
import os
import warnings

import pytest

import edgepack as ep
from support import gpu

MiB = 2**20


def life(held):
    memory = held["memory"] = ep.Reservation(["cuda:0", "cuda:1"], limit="4MiB", spill="host")
    graph = held["graph"] = ep.GraphTable.from_edges([1, 1, 2], [2, 3, 2**40], memory=memory)
    sampler = ep.NeighborSampler(graph, [-1], batch_size=2, device="cuda:1")
    batch = sampler.sample([1])
    assert gpu.numpy_of(batch.nodes, dl_device=(1, 0)).tolist() == [1, 2, 3]
    batch.nodes.__dlpack__()
    del batch, sampler
    memory.allocate(4 * MiB)  # Moves the table to the host.
    assert ep.attach(graph.share(), memory=memory).degree([1]).tolist() == [2]
    memory.trim()
    held.pop("graph")
    memory.close()


def resources(stand_in):
    live = stand_in.live()
    del live["events"]  # The back end keeps its spares.
    return live, len(os.listdir("/proc/self/fd")), stand_in.queued()


def test_each_driver_call_fails_in_turn(stand_in):
    life({})
    gc.collect()
    before, failed = resources(stand_in), set()
    for n in itertools.count(1):
        held = {}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ResourceWarning)  # How a destructor reports.
            with stand_in.fail_call(n, code=2 if n % 2 else 999) as failure, contextlib.suppress(ep.EdgepackError):
                life(held)
        if "graph" in held:
            assert held.pop("graph").degree([1, 2]).tolist() == [2, 1], failure.name
        held.get("memory", ep.Reservation("cpu")).close()
        held.clear()
        assert resources(stand_in) == before, (n, failure.name)
        if failure.name is None:
            break
        failed.add(failure.name)
    expected = "AddressReserve AddressFree Create Release Map Unmap SetAccess ExportToShareableHandle"
    assert failed >= {f"cuMem{name}" for name in expected.split()} | {"cuLaunchKernel", "cuEventRecord"}


def test_opening_a_gpu_can_fail_at_each_call_and_then_succeed(stand_in, python):
    program = """
        import itertools, fake_driver
        driver = fake_driver.load()
        for n in itertools.count(1):
            with driver.fail_call(n) as failure:
                try:
                    memory = ep.Reservation("cuda:0")
                    break
                except ep.DeviceError as error:
                    assert driver.live()["modules"] <= 1 and driver.live()["context_depth"] == 0
        print(n > 40, driver.live()["modules"], ep.GraphTable.from_edges([1], [2], memory=memory).keys().tolist())
    """
    assert python(program) == "True 1 [1, 2]"


def test_a_card_filled_by_others_gives_the_full_explanation(stand_in):
    memory = ep.Reservation("cuda:5", limit="64MiB", preallocate=False)
    with stand_in.faults(f"taken=5:{1020 * MiB}"), pytest.raises(ep.OutOfMemoryError, match=r"has 4\.00 MiB free"):
        memory.allocate(8 * MiB)
    assert memory.reserved == 0
