"""share() and attach(), and forking."""

import os
import pickle
import subprocess
import sys
import threading

import pytest

import edgepack as ep
from support import gpu
from support.graphs import MiB, build, digest, located, reference


def attaching(handle, memory="None"):
    return f"""
        from support.graphs import digest
        graph = ep.attach(ep.TableHandle({handle.name!r}), memory={memory})
        print(digest(graph), graph.memory.devices[0], graph.memory.used)
    """


def test_another_process_samples_the_same_bytes(python, device):
    graph = build(ep.Reservation(device, limit="14MiB", spill="host"))
    assert digest(graph) == reference()[1]
    handle = graph.share()
    assert graph.share() == pickle.loads(pickle.dumps(handle))
    assert len(pickle.dumps(handle)) < 200
    assert python(attaching(handle)) == f"{reference()[1]} {device} 0"
    assert digest(graph) == reference()[1]


def test_shards_are_found_under_other_device_numbers(stand_in, python):
    graph = build(ep.Reservation(["cuda:1", "cuda:2"]))
    program = attaching(graph.share(), "ep.Reservation('cuda:2')")
    assert python(program, CUDA_VISIBLE_DEVICES="2,1,5") == f"{reference()[1]} cuda:2 0"
    program = f"""
        try:
            ep.attach(ep.TableHandle({graph.share().name!r}))
        except ep.DeviceError as error:
            print(error)
    """
    assert "which CUDA_VISIBLE_DEVICES hides" in python(program, CUDA_VISIBLE_DEVICES="1")


def test_attaching_copies_nothing():
    graph = build(ep.Reservation("cuda:0"))
    memory = ep.Reservation("cuda:0", limit="2MiB")
    handle, before = graph.share(), gpu.free_bytes()
    attached = ep.attach(handle, memory=memory)
    assert before - gpu.free_bytes() <= 2 * MiB
    assert located(memory) == {"cuda:0": graph.nbytes}
    assert all(holding.attached for holding in memory.report().holdings)
    assert (attached.footprint(), digest(attached)) == (graph.footprint(), reference()[1])


def test_an_attached_table_can_be_read_back_from_host_pages(tmp_path):
    memory = ep.Reservation("cuda:0", limit="2MiB", spill="host")
    graph = ep.GraphTable.from_edges([1], [2**60], memory=memory)
    memory.allocate("2MiB")
    attached = ep.attach(graph.share())
    assert located(attached.memory) == {"host": graph.nbytes}
    attached.save(tmp_path / "table")
    assert ep.load(tmp_path / "table").keys().tolist() == [1, 2**60]


def test_each_gpu_attaches_its_own_replica(stand_in):
    graph = ep.GraphTable.from_edges([5], [2**60], memory=ep.Reservation(["cuda:0", "cuda:1"]), placement="replicate")
    with stand_in.faults("no_peer=1>0;no_peer=0>1"):
        attached = ep.attach(graph.share(), memory=ep.Reservation("cuda:1"))
    assert (located(attached.memory), attached.keys().tolist()) == ({"cuda:1": graph.nbytes}, [5, 2**60])


@pytest.mark.parametrize("fault", ["no_peer", "bad_reads"])
def test_a_bad_link_is_found_when_attaching(stand_in, fault):
    graph, memory = ep.GraphTable.from_edges([5], [2], memory=ep.Reservation("cuda:0")), ep.Reservation("cuda:1")
    with stand_in.faults(f"{fault}=1>0"), pytest.raises(ep.DeviceError, match=r"^cuda:1 .* of cuda:0"):
        ep.attach(graph.share(), memory=memory)
    assert memory.report().holdings == ()


def test_a_table_outlives_its_maker_while_anyone_holds_it(device):
    program = (
        f"import edgepack as ep; graph = ep.GraphTable.from_edges([1, 1], [2, 9], memory=ep.Reservation({device!r}));"
        "print(graph.share().name, flush=True); input()"
    )
    with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as maker:
        handle = ep.TableHandle(maker.stdout.readline().decode().strip())
        first = ep.attach(handle)
        maker.kill()
    second = ep.attach(handle)
    assert first.share() == handle
    del first
    assert second.neighbors([1])[1].tolist() == [2, 9]
    second.memory.close()
    with pytest.raises(ep.InputError, match="stale"):
        ep.attach(handle)


def test_sharing_leaves_no_descriptor_or_thread(memory):
    def held():
        return len(os.listdir("/proc/self/fd")), threading.active_count()

    ep.GraphTable.from_edges([1], [2], memory=memory).keys()
    before = held()
    graph = ep.GraphTable.from_edges([1], [2], memory=memory)
    attached = ep.attach(graph.share())
    assert held() > before
    del graph, attached
    assert held() == before


def test_a_table_counts_toward_its_limit_while_it_is_attached_in_the_same_process(device):
    memory = ep.Reservation(device, limit="8MiB", preallocate=False)
    graph = ep.GraphTable.from_edges([1], [2], memory=memory)
    first = ep.attach(graph.share())
    second, held = ep.attach(first.share()), memory.report()
    del graph, first
    assert memory.report() == held
    with pytest.raises(ep.OutOfMemoryError, match="GraphTable 1"):
        memory.allocate("8MiB")
    del second
    assert memory.allocate("8MiB").nbytes == 8 * MiB


def test_a_shared_table_does_not_spill(device):
    memory = ep.Reservation(device, limit="8MiB", spill="host")
    graph = build(memory)
    graph.share()
    with pytest.raises(ep.OutOfMemoryError, match="before share"):
        memory.allocate(MiB)


def test_wrong_handles_and_devices_are_refused():
    graph = ep.GraphTable.from_edges([1], [2], memory=ep.Reservation("cpu"))
    with pytest.raises(ep.InputError, match="is on 'cpu', and cannot be attached on 'cuda:0'"):
        ep.attach(graph.share(), memory=ep.Reservation("cuda:0"))
    with pytest.raises(ep.InputError, match="handle must be a TableHandle"):
        ep.attach("table")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_only_the_same_user_may_attach(python):
    graph = ep.GraphTable.from_edges([1], [2], memory=ep.Reservation("cpu"))
    program = f"""
        import os, socket, array
        os.setuid(65534)
        try:
            ep.attach(ep.TableHandle({graph.share().name!r}))
        except ep.InputError as error:
            print(error)
        with socket.socket(socket.AF_UNIX) as unchecked:  # The holder must refuse too, not only attach().
            unchecked.connect("\\0{graph.share().name}")
            print(socket.recv_fds(unchecked, 100, 100)[1])
    """
    assert python(program).splitlines() == [
        "the table was shared by another user; only the same user may attach it",
        "[]",
    ]


FORKING = """
        import os, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        def in_child(work):
            if not (pid := os.fork()):
                try:
                    print(work(), flush=True)
                except ep.DeviceError as error:
                    print("spawn" in str(error), flush=True)
                raise SystemExit
            assert os.waitpid(pid, 0)[1] == 0
"""


def test_cpu_tables_work_in_a_forked_child(python):
    program = """
        graph = ep.GraphTable.from_edges(range(50_000), range(1, 50_001), memory=ep.Reservation("cpu"))
        sampler, handle = ep.NeighborSampler(graph, [1, 1], batch_size=20_000), graph.share()
        held = [sampler.sample(range(20_000))]
        in_child(lambda: held.clear() or sampler.sample(range(7, 20_007)).nodes.tolist()[-1])
        in_child(lambda: (ep.attach(handle).num_edges, ep.attach(graph.share()).degree([4]).tolist()))
        print(held[0].nodes.tolist() == list(range(20_002)), ep.attach(handle).num_edges)
    """
    assert python(FORKING + program, EDGEPACK_THREADS="3").splitlines() == ["20008", "(50000, [1])", "True 50000"]


def test_a_child_forked_while_another_thread_shares_can_share(python):
    program = """
        import signal, threading
        graph = ep.GraphTable.from_edges([1], [2], memory=ep.Reservation("cpu"))
        inside, forked = threading.Event(), threading.Event()
        def pause(frame, event, function):
            if event == "c_call" and frame.f_code.co_name == "export":
                inside.set()
                forked.wait()
        threading.setprofile(pause)
        threading.Thread(target=graph.share, daemon=True).start()
        threading.setprofile(None)
        assert inside.wait(100)
        in_child(lambda: signal.alarm(100) or ep.attach(graph.share()).keys().tolist())
    """
    assert python(FORKING + program) == "[1, 2]"


def test_gpu_tables_refuse_in_a_forked_child_and_the_parent_goes_on(python):
    program = """
        in_child(lambda: ep.Reservation("cuda").devices)  # Importing has not started CUDA.
        graph = ep.GraphTable.from_edges([1], [2], memory=ep.Reservation("cuda", limit="8MiB"))
        sampler = ep.NeighborSampler(graph, [1])
        held = [sampler.sample([1]).nodes]
        held[0].__dlpack__()
        for work in lambda: sampler.sample([1]), graph.keys, graph.share, held[0].numpy, ep.Reservation:
            in_child(work)
        in_child(lambda: held.clear() or graph.memory.close())
        print(sampler.sample([1]).nodes.tolist(), held[0].tolist())
    """
    assert python(FORKING + program).splitlines() == ["('cuda:0',)", *["True"] * 5, "None", "[1, 2] [1, 2]"]
