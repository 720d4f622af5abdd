"""Results, DLPack, and how long memory lives."""

import threading

import numpy as np
import pytest

import edgepack as ep
from support import gpu


@pytest.fixture
def sampler(memory):
    return ep.NeighborSampler(ep.GraphTable.from_edges([1, 1, 2], [2, 3, 3], memory=memory), [-1, 2])


def test_an_array_describes_itself(sampler, device):
    array = sampler.sample([1]).edge_index
    assert (array.shape, array.dtype, array.device, array.nbytes, len(array)) == ((2, 3), np.int64, device, 48, 2)
    assert array.__dlpack_device__() == ((1, 0) if device == "cpu" else (2, 0))
    assert np.asarray(array).tolist() == gpu.numpy_of(array, dl_device=(1, 0)).tolist() == [[1, 2, 2], [0, 0, 1]]
    tensor = gpu.consume(array)
    assert (tensor.shape[:2], tensor.strides[:2], tensor.dtype[:3]) == ([2, 3], [3, 1], [0, 64, 1])
    assert tensor.data % 256 == tensor.byte_offset == 0
    gpu.delete(tensor)


def test_numpy_shares_a_cpu_result():
    graph = ep.GraphTable.from_edges([1], [2], memory=ep.Reservation("cpu"))
    for array in graph.keys(), graph.contains([1, 5]):
        assert np.shares_memory(np.from_dlpack(array), array.numpy())
        assert np.from_dlpack(array).dtype == array.dtype
        copy = gpu.numpy_of(array, copy=True)
        assert copy.tolist() == array.tolist()
        assert not np.shares_memory(copy, array.numpy())


def test_both_capsules_are_offered_and_other_devices_refused(sampler):
    array = sampler.sample([1]).nodes
    assert '"dltensor"' in repr(array.__dlpack__())
    assert '"dltensor_versioned"' in repr(array.__dlpack__(max_version=(1, 3), copy=True))
    with pytest.raises(BufferError):
        array.__dlpack__(dl_device=(2, 7))


@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.1.0", reason="its capsules have no flags")
def test_a_copy_is_flagged(sampler, device):
    array = sampler.sample([1]).nodes
    ways = [{}, {"copy": True}, {"dl_device": (1, 0)}]
    flags = [gpu.flags_of(array.__dlpack__(max_version=(1, 0), **way)) for way in ways]
    assert flags == [0, 2, 0 if device == "cpu" else 2]


def test_an_empty_export_has_no_address_and_holds_nothing(sampler, memory):
    before = memory.used
    tensor = gpu.consume(sampler.sample([3]).edge_index)
    assert (tensor.data, tensor.shape[:2], memory.used) == (None, [2, 0], before)
    gpu.delete(tensor)
    assert gpu.numpy_of(sampler.sample([3]).edge_index, dl_device=(1, 0)).shape == (2, 0)


def test_an_export_holds_memory_until_its_deleter_runs_on_any_thread(sampler, memory):
    before = memory.used
    tensor = gpu.consume(sampler.sample([1]).nodes)
    assert memory.used > before
    thread = threading.Thread(target=gpu.delete, args=[tensor])
    thread.start()
    thread.join()
    assert memory.used == before


def test_a_result_outlives_everything_that_made_it(device):
    memory = ep.Reservation(device, limit="32MiB")
    nodes = ep.NeighborSampler(ep.GraphTable.from_edges([1], [2], memory=memory), [1]).sample([1]).nodes
    del memory
    assert nodes.tolist() == [1, 2]


def test_dropped_batches_leak_nothing(sampler, memory, device):
    before = memory.used
    for step in range(10_000 if device == "cpu" else 150):
        if step % 5 == 4:
            with pytest.raises(ep.UnknownKeyError):
                sampler.sample([1, 9])
            continue
        batch = sampler.sample([1, 2][: step % 3])
        batch.nodes.__dlpack__(max_version=(1, 0) if step % 2 else None)
        if step == 10:
            reserved = memory.reserved
    del batch
    assert (memory.used, memory.reserved) == (before, reserved)


def test_python_may_exit_with_everything_alive(python, device):
    program = f"""
        from support import gpu
        graph = ep.GraphTable.from_edges([1], [2], memory=ep.Reservation({device!r}, limit="8MiB"))
        batch = ep.NeighborSampler(graph, [1], batch_size=1).sample([1])
        held = [gpu.consume(batch.nodes), batch.indices.__dlpack__(), graph, graph.share()]
        held.append(held)
        print(batch.nodes.tolist())
    """
    assert python(program) == "[1, 2]"


def test_truth_and_equality_are_those_of_the_values(sampler):
    graph = sampler.graph
    assert [bool(graph.contains([key])) for key in (1, 99)] == [True, False]
    assert (graph.degree([1, 2]) == 2).tolist() == [True, False]
    assert (graph.degree([1, 2]) != graph.degree([1, 1])).tolist() == [False, True]
    with pytest.raises(ValueError, match="ambiguous"):
        bool(graph.contains([1, 2]))
