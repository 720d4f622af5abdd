"""Several GPUs, and spilling."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import edgepack as ep
from edgepack.memory._reservation import pool_on, pools_of
from edgepack.memory.storage._placement import CHUNKS, HOST_CHUNKS, even_shares, stripe
from support import gpu
from support.graphs import MiB, build, digest, located, reference

PAGE = 2 * MiB


@pytest.mark.parametrize("cards", [1, 2, 3, 8])
@pytest.mark.parametrize("pages", [1, 7, 64, 1001, 40_000])
def test_stripes_are_even_and_few(cards, pages):
    chunks = stripe(2 * pages, even_shares(pages, cards), divide=True)
    held = [sum(size for where, size in chunks if where == card) for card in range(cards)]
    spilled = [size for where, size in chunks if where is None]
    assert (sum(held), max(held), sum(spilled), max(spilled)) == (pages, -(-pages // cards), pages, -(-pages // 16))
    assert chunks[-len(spilled) :] == [(None, size) for size in spilled]
    assert len(chunks) <= CHUNKS + HOST_CHUNKS


@pytest.mark.parametrize("placement", ["shard", "replicate"])
@pytest.mark.parametrize("count", [1, 2, 4, 8])
def test_the_same_batch_from_every_gpu(gpus, count, placement):
    memory = ep.Reservation(gpus(count))
    graph = build(memory, placement=placement)
    used = [device.used for device in memory.report().devices]
    if placement == "shard":
        assert sum(used) == graph.nbytes
        assert max(device.reserved for device in memory.report().devices) <= graph.nbytes / count + PAGE
    else:
        assert used == [graph.nbytes] * count
    assert {digest(graph, device=name) for name in memory.devices} == {reference()[1]}


def test_results_are_local_to_the_gpu_that_was_asked(gpus):
    memory = ep.Reservation(gpus(3))
    graph, last = ep.GraphTable.from_edges([1], [2], memory=memory), gpus(3)[-1]
    assert ep.NeighborSampler(graph, [1], device=last).sample([1]).nodes.device == last
    assert ep.NeighborSampler(graph, [1]).device == graph.degree([1]).device == "cuda:0"
    with gpu.Tensor([1], ordinal=int(last.partition(":")[2])) as keys:
        assert graph.degree(keys).device == memory.allocate(1, device=last).device == last


def test_listings_of_one_card_preallocate_equal_parts(stand_in):
    with stand_in.faults(f"taken=2:{950 * MiB}"), ep.Reservation(["cuda:2", "cuda:2"], preallocate=True) as memory:
        assert [device.reserved for device in memory.report().devices] == [10 * MiB, 12 * MiB]


def test_a_card_may_be_listed_twice():
    memory = ep.Reservation(["cuda:0", "cuda:0"], limit="14MiB")
    assert digest(build(memory)) == reference()[1]
    assert [device.reserved for device in memory.report().devices] == [14 * MiB] * 2


@pytest.mark.parametrize(
    ("fault", "words"),
    [("no_peer", "has no peer access to"), ("drop_writes", "loses or corrupts"), ("bad_reads", "gets wrong bytes")],
)
def test_a_bad_link_is_named_and_replicas_avoid_it(stand_in, gpus, fault, words):
    with stand_in.faults(f"{fault}=2>1"), ep.Reservation(gpus(3)) as memory:
        with pytest.raises(ep.DeviceError, match=f"^cuda:2 {words}.* of cuda:1, .*'replicate'"):
            build(memory)
        assert memory.reserved == 0
        assert digest(build(memory, placement="replicate"), device="cuda:2") == reference()[1]


def test_a_card_that_is_too_full_leaves_the_others_as_they_were():
    memory = ep.Reservation(["cuda:0", "cuda:0"], limit="14MiB")
    held = pools_of(memory)[1].allocate(8 * MiB, "features")
    before = memory.report()
    with pytest.raises(ep.OutOfMemoryError, match="features"):
        build(memory)
    assert (memory.report(), held.size) == (before, 8 * MiB)


def test_nothing_spills_that_fits(device):
    memory = ep.Reservation(device, limit="32MiB", spill="host")
    graph = build(memory)
    assert (digest(graph), located(memory)) == (reference()[1], {device: graph.nbytes})


@pytest.mark.parametrize("count", [1, 2])
def test_lists_spill_first_and_only_as_far_as_they_must(gpus, count):
    memory = ep.Reservation(gpus(count), limit=12 * MiB // count, spill="host")
    graph = build(memory)
    assert (memory.used, located(memory)["host"]) == (12 * MiB, graph.nbytes - 12 * MiB)
    # The cards are full, so the sampler's memory comes from moving one more page of lists.
    assert digest(graph) == reference()[1]
    assert located(memory, "lists")["host"] == graph.nbytes - 12 * MiB + PAGE
    assert "host" not in located(memory, "row_index")
    assert memory.reserved <= memory.limit


def test_in_the_end_everything_spills(device):
    memory = ep.Reservation(device, limit="8MiB", spill="host")
    graph = build(memory)
    with pytest.raises(ep.OutOfMemoryError):
        memory.allocate(8 * MiB + 1)
    assert memory.used == 8 * MiB
    memory.allocate(8 * MiB)
    assert (located(memory), digest(graph)) == ({"host": graph.nbytes}, reference()[1])


def test_host_pages_come_from_another_node_if_the_nearest_has_none(stand_in):
    memory = ep.Reservation("cuda:0", limit=PAGE, spill="host")
    graph = ep.GraphTable.from_edges([1], [2], memory=memory)
    with stand_in.faults("empty_node=1"):
        assert graph.keys().tolist() == [1, 2]
    assert located(memory) == {"host": graph.nbytes}


def test_a_second_tables_index_displaces_the_firsts_lists(device):
    memory = ep.Reservation(device, limit="14MiB", spill="host")
    graphs = build(memory), build(memory)
    assert "host" not in located(memory, "row_index")
    assert {digest(graph) for graph in graphs} == {reference()[1]}


def test_pages_spill_under_a_sampling_thread(device):
    memory = ep.Reservation(device, limit="24MiB", spill="host")
    graph, done = build(memory), threading.Event()

    def sample():
        digests = {digest(graph)}
        while not done.is_set():
            digests.add(digest(graph))
        return digests

    with ThreadPoolExecutor(1) as thread:
        digests = thread.submit(sample)
        try:
            held = [memory.allocate(PAGE) for _ in range(9)]
        finally:
            done.set()
    assert digests.result() == {reference()[1]}
    assert located(memory)["host"] >= graph.nbytes - (24 * MiB - len(held) * PAGE)


def test_checking_a_size_takes_and_spills_nothing(device):
    memory = ep.Reservation(device, limit="8MiB", spill="host")
    graph = build(memory)
    before = memory.report()
    pool_on(memory).check_fits(8 * MiB, "a batch")
    with pytest.raises(ep.OutOfMemoryError, match=r"^a batch needs"):
        pool_on(memory).check_fits(8 * MiB + 1, "a batch")
    assert memory.report() == before
    del graph
