"""tests/memory/test_framework_allocators.py runs the allocator itself on the stand-in driver."""

import gc

import pytest

import edgepack as ep
from support import frameworks, gpu


@pytest.fixture
def cupy(request):
    frameworks.need_real_gpu(request, "CuPy", lambda: True)
    cupy = pytest.importorskip("cupy")
    yield cupy
    cupy.cuda.set_allocator(cupy.get_default_memory_pool().malloc)


def test_arrays_go_in_and_come_out_uncopied_and_outlive_their_reservation(cupy):
    with ep.Reservation("cuda") as memory:
        edges = cupy.array([[1, 2], [1, 3], [3, 2**40]])
        graph = ep.GraphTable.from_edges(edges[:, 0], edges[:, 1], memory=memory)
        batch = ep.NeighborSampler(graph, [2, 2]).sample(edges[:1, 0])
        nodes, out = cupy.from_dlpack(batch.nodes), cupy.zeros(4)
        assert nodes.data.ptr == gpu.address_of(batch.nodes)
        ep.FeatureTable(graph, cupy.arange(4.0)).gather(batch, out=out)
    del batch, graph
    assert (nodes.tolist(), out.tolist()) == ([1, 2, 3, 2**40], [0, 1, 2, 3])


def test_arrays_come_from_the_reservation(cupy):
    from edgepack.integrations.cupy import use_reservation

    with ep.Reservation("cuda", limit="16MiB") as memory:
        use_reservation(memory)
        ones = cupy.ones(2**20)
        assert memory.report().owners == {"CuPy": 2**23}
        with pytest.raises(ep.OutOfMemoryError, match="CuPy needs"):
            cupy.empty(2**21)
        assert ones.sum() == 2**20
        cycle = [ones, cupy.empty(0)]
        cycle.append(cycle)
        del ones, cycle
        gc.collect()
        assert memory.allocate("16MiB").nbytes == 2**24


def test_the_example_trains(cupy, capsys):
    assert any(line.startswith("CuPy") for line in frameworks.train("train_cupy.py", capsys))
