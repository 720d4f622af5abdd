import json
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import edgepack as ep
from support import gpu

MiB = 2**20
PAGE = 2 * MiB  # A GPU's, and a multiple of the CPU's.


@pytest.fixture(scope="module")
def edges():
    """About 5 MiB as a table."""
    return np.random.default_rng(0).integers(2**20, size=(2, 1_500_000))


@pytest.mark.parametrize(("preallocate", "reserved"), [(None, 16 * MiB), (True, 16 * MiB), (False, 0)])
def test_a_limit_is_taken_at_once_unless_told_otherwise(device, preallocate, reserved):
    with ep.Reservation(device, limit="16MiB", preallocate=preallocate) as memory:
        assert (memory.limit, memory.reserved, memory.used) == (16 * MiB, reserved, 0)
        whole = memory.allocate(16 * MiB)
        with pytest.raises(ep.OutOfMemoryError):
            memory.allocate(1)
        assert memory.reserved == memory.used == memory.peak == whole.nbytes


def test_growth_moves_nothing(memory):
    first = ep.GraphTable.from_edges([1], [2], memory=memory).keys()
    address = gpu.address_of(first)
    held = [memory.allocate(5 * MiB) for _ in range(4)]
    assert 20 * MiB < memory.reserved <= 20 * MiB + 2 * PAGE
    assert (gpu.address_of(first), first.tolist(), len(held)) == (address, [1, 2], 4)


def test_reserved_is_what_the_card_lost_and_trim_returns_it():
    ep.NeighborSampler(ep.GraphTable.from_edges([1], [2], memory=ep.Reservation("cuda:0")), [1]).sample([1])
    before = gpu.free_bytes()
    memory = ep.Reservation("cuda:0", limit="64MiB")
    graph, held = ep.GraphTable.from_edges([1], [2], memory=memory), memory.allocate(3 * MiB)
    assert before - gpu.free_bytes() == pytest.approx(64 * MiB, abs=PAGE)
    assert memory.trim() == 58 * MiB
    assert before - gpu.free_bytes() == pytest.approx(memory.reserved, abs=PAGE)
    assert (graph.degree([1]).tolist(), held.nbytes) == ([1], 3 * MiB)


def test_a_dropped_table_returns_its_share_of_a_preallocation(device, edges):
    memory = ep.Reservation(device, limit="16MiB")
    graph = ep.GraphTable.from_edges(*edges, num_nodes=2**20, memory=memory)
    assert memory.reserved == 16 * MiB
    del graph
    assert (memory.used, memory.reserved) == (0, 16 * MiB)
    assert memory.allocate(16 * MiB).nbytes == 16 * MiB


def test_scattered_free_pages_serve_one_large_request(device):
    memory = ep.Reservation(device, limit=8 * PAGE)
    held = [memory.allocate(PAGE) for _ in range(8)][::2]
    held.append(memory.allocate(4 * PAGE))
    assert memory.used == memory.reserved == 8 * PAGE


def test_a_table_needs_little_more_than_itself_and_says_how_much(device, edges):
    nbytes = ep.GraphTable.from_edges(*edges, num_nodes=2**20, memory=ep.Reservation("cpu")).nbytes
    roomy = ep.Reservation(device, limit=int(1.1 * nbytes) + PAGE)
    assert ep.GraphTable.from_edges(*edges, num_nodes=2**20, memory=roomy).nbytes == nbytes == roomy.peak

    for limit in nbytes // 2, 100:
        small = ep.Reservation(device, limit=limit)
        reserved = small.reserved
        with pytest.raises(ep.OutOfMemoryError, match=rf"GraphTable 1 needs .* limit is .*\b{limit} bytes") as caught:
            ep.GraphTable.from_edges(*edges, num_nodes=2**20, memory=small)
        assert (small.used, small.peak, small.reserved) == (0, 0, reserved)
    advised = int(re.search(r"at least .*?\((\d+) bytes", str(caught.value))[1])
    assert ep.GraphTable.from_edges(*edges, num_nodes=2**20, memory=ep.Reservation(device, limit=advised))


@pytest.mark.parametrize("request_size", [7 * MiB, 2**70])
def test_a_refusal_explains_itself_and_changes_nothing(device, request_size):
    memory = ep.Reservation(device, limit="10MiB")
    graph, held = ep.GraphTable.from_edges([1], [2], memory=memory), memory.allocate(4 * MiB, owner="features")
    before = memory.report()
    with pytest.raises(MemoryError) as caught:
        memory.allocate(request_size, owner="scores")
    for fact in "scores needs", f"({request_size} bytes)", "limit is 10.00 MiB", " free. ", "raise the limit":
        assert fact in str(caught.value)
    assert "holders: features (4.00 MiB), GraphTable 1 (" in str(caught.value)
    with pytest.raises(ep.OutOfMemoryError, match="NeighborSampler 1 workspace needs"):
        ep.NeighborSampler(graph, [1000], replace=True, batch_size=1000)
    assert memory.report() == before
    assert (graph.degree([1]).tolist(), held.nbytes) == ([1], 4 * MiB)


def test_every_byte_has_an_owner(memory, device):
    graph = ep.GraphTable.from_edges([1], [2], memory=memory)
    sampler = ep.NeighborSampler(graph, [1], batch_size=2)
    held = sampler.sample([1]), graph.keys(), memory.allocate(1000, owner="mine")
    report = memory.report()
    names = {"GraphTable 1", "GraphTable 1 queries", "NeighborSampler 1 workspace", "NeighborSampler 1 batches", "mine"}
    assert report.owners.keys() == names
    assert sum(report.owners.values()) == memory.used
    assert all(name in str(report) for name in names)
    data = json.loads(json.dumps(report.as_dict()))
    figures = {name: getattr(memory, name) for name in ("limit", "reserved", "used", "peak")}
    assert data["devices"] == [{"device": device, **figures}]
    assert {"owner": "mine", "part": None, "location": device, "nbytes": 1024, "attached": False} in data["holdings"]
    del held


def test_close_refuses_work_and_keeps_only_live_results(device):
    memory = ep.Reservation(device, limit="32MiB")
    graph = ep.GraphTable.from_edges([1], [2], memory=memory)
    sampler = ep.NeighborSampler(graph, [1], batch_size=1)
    nodes = sampler.sample([1]).nodes
    memory.close()
    memory.close()
    assert list(memory.report().owners) == ["NeighborSampler 1 batches"]
    assert 0 < memory.reserved <= PAGE
    for work in (
        lambda: sampler.sample([1]),
        lambda: memory.allocate(1),
        lambda: ep.NeighborSampler(graph, [1]),
        lambda: ep.GraphTable.from_edges([1], [2], memory=memory),
        graph.keys,
        graph.share,
    ):
        with pytest.raises(ep.InputError, match="is closed"):
            work()
    assert nodes.tolist() == [1, 2]
    del nodes
    assert memory.reserved == 0


def test_closing_under_other_threads_gives_them_an_error_and_leaks_nothing(device):
    memory = ep.Reservation(device)
    sampler = ep.NeighborSampler(ep.GraphTable.from_edges([1], [2], memory=memory), [1, -1], batch_size=1)

    def work(thread):
        for step in range(10**6):
            if (thread, step) == (0, 20):
                memory.close()
            try:
                assert sampler.sample([1]).nodes.tolist() == [1, 2]
                memory.report()
            except ep.InputError as error:
                return str(error)

    with ThreadPoolExecutor(3) as threads:
        assert set(threads.map(work, range(3))) == {f"the reservation on {device} is closed"}
    assert (memory.used, memory.reserved) == (0, 0)


def test_a_fraction_ignores_other_peoples_memory(stand_in):
    with stand_in.faults(f"taken=3:{300 * MiB}"):
        first, second = ep.Reservation("cuda:3", fraction=0.2), ep.Reservation("cuda:3", fraction=0.2)
        assert first.limit == second.limit == 2**30 // 5
        assert first.reserved == second.reserved > first.limit - PAGE
        with pytest.raises(ep.OutOfMemoryError, match=r"fraction=0\.5 asks for 512\.00 MiB.* has 316\.00 MiB"):
            ep.Reservation("cuda:3", fraction=0.5)


@pytest.mark.parametrize("taken", [0, 512 * MiB, 960 * MiB])
def test_the_default_works_on_any_card_and_leaves_its_last_twentieth(stand_in, taken):
    with stand_in.faults(f"taken=4:{taken}"), ep.Reservation("cuda:4") as memory:
        sampler = ep.NeighborSampler(ep.GraphTable.from_edges([1], [2], memory=memory), [1])
        assert sampler.sample([1]).nodes.tolist() == [1, 2]
        with pytest.raises(ep.OutOfMemoryError, match="is left to others"):
            memory.allocate(2**30 - taken - 40 * MiB)
        assert memory.allocate(8 * MiB).nbytes == 8 * MiB


def test_a_cap_on_address_space_is_no_obstacle(python):
    program = """
        import resource
        size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (size + 2**31, resource.RLIM_INFINITY))
        memory = ep.Reservation("cpu")
        held = [memory.allocate("200MiB") for _ in range(3)]
        try:
            memory.allocate("3GiB")
        except ep.OutOfMemoryError:
            print(memory.used >> 20)
    """
    assert python(program) == "600"


def test_a_refused_table_gets_advice_that_suits_its_device(device):
    graph = ep.GraphTable.from_edges([1], [2], memory=ep.Reservation(device, limit="4MiB"))
    with pytest.raises(ep.OutOfMemoryError) as caught:
        ep.FeatureTable(graph, np.zeros((2, 4 * MiB), np.int8))
    advice = [words in str(caught.value) for words in ("mmap=True", "more GPUs", "spill=")]
    assert advice == [device == "cpu", device != "cpu", device != "cpu"]
