"""Sound machines that lack something: host pages in a container, and descriptors or addresses under WSL2."""

import pytest

import edgepack as ep

MiB, GiB = 2**20, 2**30


def locations(memory):
    return {holding.location for holding in memory.report().holdings if holding.part}


def small_graph(memory):
    return ep.GraphTable.from_edges([1, 1], [2, 3], memory=memory)


@pytest.mark.parametrize("faults", ["version=12020", "no_pages=numa", "pages_refused=numa", "handles_refused=0"])
def test_a_table_spills_to_whichever_host_pages_there_are(stand_in, faults):
    with ep.Reservation("cuda:0", limit="2MiB", spill="host") as memory, stand_in.faults(faults):
        graph = small_graph(memory)
        assert graph.degree([1, 2]).tolist() == [2, 0]
        assert locations(memory) == {"host"}


@pytest.mark.parametrize(
    ("faults", "reason"),
    [
        ("version=12000", "driver 535 or later has them"),
        ("no_pages=numa;no_pages=host", "a container or a virtual machine"),
        ("version=12080;pages_refused=numa", "the driver refuses them"),
    ],
)
def test_without_host_pages_only_spilling_is_refused(stand_in, faults, reason):
    with ep.Reservation("cuda:0", limit="4MiB", spill="host") as memory, stand_in.faults(faults):
        graph = small_graph(memory)
        with pytest.raises(ep.DeviceError, match=f"^cuda:0 cannot spill, .*{reason}.* Raise the limit"):
            memory.allocate("4MiB")
        assert (graph.degree([1, 2]).tolist(), locations(memory)) == ([2, 0], {"cuda:0"})


def test_without_descriptors_only_sharing_is_refused(stand_in):
    with ep.Reservation("cuda:0") as memory, stand_in.faults("handles_refused=0"):
        graph = small_graph(memory)
        with pytest.raises(ep.DeviceError, match=r"gives no file descriptor.* Load a copy in each process"):
            graph.share()
        assert graph.degree([1, 2]).tolist() == [2, 0]


def test_private_reservations_take_addresses_as_they_need_them(stand_in, python):
    """Twice the card for each would be 160 GiB, of the 32 GiB that WSL2 is reported to allow."""
    program = """
        graphs = [ep.GraphTable.from_edges([1], [i]) for i in range(20)]
        degrees = [graph.degree([1]) for graph in graphs]
        print({graph.memory.devices for graph in graphs}, sum(each.tolist()[0] for each in degrees))
    """
    assert python(program, STAND_IN_MEMORY=str(80 * GiB), STAND_IN_FAULTS=f"addresses={32 * GiB}") == "{('cuda:0',)} 20"


def test_a_refused_range_of_addresses_is_tried_smaller(stand_in, python):
    program = """
        memory = ep.Reservation("cuda:0", limit="512MiB", preallocate=False)
        blocks = [memory.allocate("8MiB") for _ in range(3)]
        try:
            memory.allocate("128MiB")
        except ep.OutOfMemoryError:
            print(memory.used // 2**20, memory.allocate(1).nbytes)
    """
    assert python(program, STAND_IN_FAULTS=f"addresses={64 * MiB}") == "24 1"
