"""The stand-in is as strict and as late as the tests that rely on it assume."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pytest
from cuda.bindings import driver as cu

import fake_driver

CHUNK = 2 << 20
LEGACY, PER_THREAD = 1, 2
READ, READ_WRITE = 1, 3
DESCRIPTOR = cu.CUmemAllocationHandleType.CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR
GLOBAL = cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL
BAD_STORE = signal.SIGSEGV if fake_driver.SANITIZERS else signal.SIGABRT  # The source's stores are plain ones.


def status(result):
    return result[0].name.removeprefix("CUDA_").removeprefix("ERROR_")


def ok(result):
    assert status(result) == "SUCCESS"
    return result[1] if len(result) > 1 else None


def properties(device, shareable=False):
    made = cu.CUmemAllocationProp()
    made.type = cu.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
    made.location.type = cu.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
    made.location.id = device
    if shareable:
        made.requestedHandleTypes = DESCRIPTOR
    return made


def grant(address, size, device, rights=READ_WRITE):
    access = cu.CUmemAccessDesc()
    access.location = properties(device).location
    access.flags = cu.CUmemAccess_flags(rights)
    return cu.cuMemSetAccess(address, size, [access], 1)


def read(address, size=1):
    out = np.empty(size, np.uint8)
    ok(cu.cuMemcpyDtoH(out, address, size))
    return out.tolist()


def fill(address, value, size=1, stream=LEGACY):
    return cu.cuMemsetD8Async(address, value, size, stream)


@contextmanager
def current(device):
    ok(cu.cuCtxPushCurrent(ok(cu.cuDevicePrimaryCtxRetain(device))))
    try:
        yield
    finally:
        ok(cu.cuCtxPopCurrent())
        ok(cu.cuDevicePrimaryCtxRelease(device))


def ptx():
    return fake_driver.shipped_ptx().encode() + b"\0"


def launch_copy(function, to, source, words, stream=LEGACY):
    parameter = np.array([source, to, words], np.uint64)
    pointers = np.array([parameter.ctypes.data], np.uint64)
    result = cu.cuLaunchKernel(function, 3, 1, 1, 256, 1, 1, 0, stream, pointers.ctypes.data, 0)
    parameter[:] = 0  # The launch must have taken its own copy.
    return result


class Gpu(ExitStack):
    """Makes device 0 current, and releases what was made through it."""

    def __init__(self):
        super().__init__()
        ok(cu.cuInit(0))
        self.enter_context(current(0))

    def own(self, result, release, *arguments):
        made = ok(result)
        self.callback(lambda: ok(release(made, *arguments)))
        return made

    def chunk(self, device=0, shareable=False):
        return self.own(cu.cuMemCreate(CHUNK, properties(device, shareable), 0), cu.cuMemRelease)

    def range(self, size):
        return int(self.own(cu.cuMemAddressReserve(size, 0, 0, 0), cu.cuMemAddressFree, size))

    def memory(self, *chunks):
        """Map chunks side by side, by default a single new one, for device 0 to read and write."""
        chunks = chunks or [self.chunk()]
        size = len(chunks) * CHUNK
        address = self.range(size)
        for i, chunk in enumerate(chunks):
            ok(cu.cuMemMap(address + i * CHUNK, CHUNK, 0, chunk, 0))
        self.callback(lambda: ok(cu.cuMemUnmap(address, size)))
        ok(grant(address, size, 0))
        return address

    def stream(self, blocking=False):
        return self.own(cu.cuStreamCreate(int(not blocking)), cu.cuStreamDestroy)

    def event(self):
        return self.own(cu.cuEventCreate(0), cu.cuEventDestroy)

    def copy_kernel(self):
        module = self.own(cu.cuModuleLoadData(ptx()), cu.cuModuleUnload)
        return ok(cu.cuModuleGetFunction(module, b"edgepack_Copy"))


@pytest.fixture
def gpu(stand_in):
    before = stand_in.live()
    with Gpu() as gpu:
        yield gpu
        ok(cu.cuCtxSynchronize())
    assert stand_in.violations() == []
    assert stand_in.live() == before


def child(code, pass_fds=(), **environment):
    prelude = "from fake_driver.test_driver import *\n"
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parent.parent), **environment}
    command = [sys.executable, "-c", prelude + code]
    return subprocess.run(command, env=environment, pass_fds=pass_fds, capture_output=True, text=True, timeout=60)


def test_handles_belong_to_a_context_and_die(gpu, stand_in):
    function, stream, event = gpu.copy_kernel(), gpu.stream(), gpu.event()
    with current(1):
        assert status(launch_copy(function, 0, 0, 0)) == "INVALID_HANDLE"
        assert status(cu.cuEventRecord(event, LEGACY)) == "INVALID_HANDLE"
        ok(cu.cuEventRecord(event, stream))
    dead = ok(cu.cuStreamCreate(0))
    ok(cu.cuStreamDestroy(dead))
    assert status(cu.cuStreamSynchronize(dead)) == "INVALID_HANDLE"
    assert stand_in.violations() == ["a dead stream was used"]
    context = ok(cu.cuCtxPopCurrent())
    assert status(cu.cuStreamSynchronize(LEGACY)) == "INVALID_CONTEXT"
    ok(cu.cuCtxPushCurrent(context))


def test_virtual_memory_is_strict(gpu, stand_in):
    address, chunk = gpu.range(2 * CHUNK), gpu.chunk()
    assert status(cu.cuMemCreate(4096, properties(0), 0)) == "INVALID_VALUE"
    assert status(cu.cuMemMap(address + 4096, CHUNK, 0, chunk, 0)) == "INVALID_VALUE"
    assert status(cu.cuMemMap(address, CHUNK, CHUNK, chunk, 0)) == "NOT_SUPPORTED"
    assert status(cu.cuMemExportToShareableHandle(chunk, DESCRIPTOR, 0)) == "INVALID_VALUE"
    ok(cu.cuMemMap(address, CHUNK, 0, chunk, 0))
    assert status(cu.cuMemMap(address, CHUNK, 0, chunk, 0)) == "INVALID_VALUE"
    assert status(fill(address, 0)) == "INVALID_VALUE"
    ok(grant(address, CHUNK, 0, READ))
    assert read(address) != [0]
    assert status(fill(address, 0)) == "INVALID_VALUE"
    ok(grant(address, CHUNK, 0))
    assert status(fill(address + 1, 0, CHUNK)) == "INVALID_VALUE"
    with stand_in.faults("no_peer=1>0"):
        assert [ok(cu.cuDeviceCanAccessPeer(*pair)) for pair in [(1, 0), (0, 1)]] == [0, 1]
        assert status(grant(address, CHUNK, 1)) == "INVALID_DEVICE"
    assert status(cu.cuMemUnmap(address, CHUNK // 2)) == "INVALID_VALUE"
    assert status(cu.cuMemAddressFree(address, 2 * CHUNK)) == "INVALID_VALUE"
    ok(cu.cuMemUnmap(address, CHUNK))


def test_memory_returns_when_handle_and_mapping_are_gone(gpu, stand_in):
    address = gpu.range(CHUNK)
    with stand_in.faults(f"taken=0:{ok(cu.cuMemGetInfo()) - CHUNK}"):
        chunk = ok(cu.cuMemCreate(CHUNK, properties(0), 0))
        ok(cu.cuMemMap(address, CHUNK, 0, chunk, 0))
        ok(cu.cuMemRelease(chunk))
        assert status(cu.cuMemAlloc(1)) == "OUT_OF_MEMORY"
        ok(cu.cuMemUnmap(address, CHUNK))
        assert ok(cu.cuMemGetInfo()) == CHUNK


def test_freeing_under_queued_work_is_a_violation(gpu, stand_in):
    address = ok(cu.cuMemAlloc(100))
    ok(fill(address, 0))
    ok(cu.cuMemFree(address))
    ok(cu.cuCtxSynchronize())
    freed, ran = stand_in.violations()
    assert "cuMemFree" in freed
    assert "taken away" in ran


def test_work_runs_only_when_it_is_waited_for(gpu, stand_in):
    address, first, second, event = gpu.memory(), gpu.stream(), gpu.stream(), gpu.event()
    ok(cu.cuEventRecord(event, first))
    ok(cu.cuEventQuery(event))
    source = np.array([1], np.uint8)
    ok(cu.cuMemcpyHtoDAsync(address, source, 1, first))
    ok(cu.cuEventRecord(event, first))
    ok(fill(address, 3, stream=first))
    source[0] = 2
    assert status(cu.cuEventQuery(event)) == status(cu.cuStreamQuery(first)) == "NOT_READY"
    ok(cu.cuStreamSynchronize(second))
    assert stand_in.queued() == 2
    ok(cu.cuStreamWaitEvent(second, event, 0))
    ok(cu.cuStreamSynchronize(second))
    assert (read(address), stand_in.queued()) == ([2], 1)


def test_the_legacy_stream_orders_against_blocking_streams_only(gpu, stand_in):
    address, blocking = gpu.memory(), gpu.stream(blocking=True)
    ok(fill(address, 0, 3))
    ok(cu.cuStreamSynchronize(LEGACY))
    ok(fill(address, 9, 2))
    for i, stream in enumerate([blocking, PER_THREAD, gpu.stream()]):
        ok(fill(address + i, 1, stream=stream))
    assert (read(address, 3), stand_in.queued()) == ([1, 1, 0], 1)


def test_kernels_and_copies_span_chunks_of_several_gpus(gpu):
    address, out = gpu.memory(gpu.chunk(0), gpu.chunk(1)), gpu.memory()
    data = np.random.default_rng(0).integers(256, size=80_000, dtype=np.uint8)
    start = address + CHUNK - 8000
    ok(cu.cuMemcpyHtoD(start, data, data.size))
    ok(launch_copy(gpu.copy_kernel(), out, start, data.size // 8))
    assert read(out, data.size) == data.tolist()


def test_modules_are_checked(gpu, stand_in):
    with stand_in.faults("version=12000"):
        assert status(cu.cuModuleLoadData(ptx().replace(b".version 8.", b".version 9."))) == "UNSUPPORTED_PTX_VERSION"
    with stand_in.faults("capability=0:61"):
        assert status(cu.cuModuleLoadData(ptx())) == "INVALID_PTX"
    module = gpu.own(cu.cuModuleLoadData(ptx()), cu.cuModuleUnload)
    assert status(cu.cuModuleGetFunction(module, b"edgepack_Nothing")) == "NOT_FOUND"


def test_the_watchdog_counts_the_loads_of_one_thread(gpu, stand_in):
    source, target, function = gpu.memory(), gpu.memory(), gpu.copy_kernel()
    with stand_in.faults("watchdog=0:10"):
        for loads in 10, 11:
            ok(launch_copy(function, target, source, loads * 3 * 256))
            ok(cu.cuCtxSynchronize())
    assert stand_in.violations() == ["the watchdog would have ended edgepack_Copy, in which one thread made 11 loads"]


def test_capture_drops_work_and_is_invalidated_by_waits(gpu, stand_in):
    address, stream = gpu.memory(), gpu.stream(blocking=True)
    ok(cu.cuStreamBeginCapture(stream, GLOBAL))
    ok(fill(address, 1, stream=stream))
    gpu.own(cu.cuStreamEndCapture(stream), cu.cuGraphDestroy)
    assert stand_in.queued() == 0
    for illegal in [
        lambda: cu.cuStreamSynchronize(stream),
        lambda: cu.cuMemAlloc(1),
        lambda: fill(address, 1),
        cu.cuCtxSynchronize,
    ]:
        ok(cu.cuStreamBeginCapture(stream, GLOBAL))
        assert status(illegal()).startswith("STREAM_CAPTURE")
        assert status(cu.cuStreamEndCapture(stream)) == "STREAM_CAPTURE_INVALIDATED"


def test_a_graph_replays_frozen_parameters_on_fresh_memory(gpu, stand_in):
    source, middle, target = gpu.memory(), gpu.memory(), gpu.memory()
    stream, function = gpu.stream(), gpu.copy_kernel()
    ok(cu.cuStreamBeginCapture(stream, GLOBAL))
    ok(launch_copy(function, middle, source, 1, stream=stream))
    ok(cu.cuMemcpyDtoDAsync(target, middle, 1, stream))
    ok(fill(middle, 9, stream=stream))
    graph = ok(cu.cuStreamEndCapture(stream))
    executable = ok(cu.cuGraphInstantiate(graph, 0))
    ok(cu.cuGraphDestroy(graph))
    for value in 1, 2:
        ok(fill(source, value, stream=stream))
        ok(cu.cuGraphLaunch(executable, stream))
        assert stand_in.queued() == 4
        ok(cu.cuStreamSynchronize(stream))
        assert read(target) + read(middle) == [value, 9]
    ok(cu.cuGraphExecDestroy(executable))
    assert status(cu.cuGraphLaunch(executable, stream)) == "INVALID_VALUE"


def test_faulty_links(gpu, stand_in):
    remote, local, function = gpu.memory(gpu.chunk(1)), gpu.memory(), gpu.copy_kernel()
    ok(fill(remote, 4))
    with stand_in.faults("drop_writes=1>0; bad_reads=1>0"):
        assert read(remote) == [4]
    with stand_in.faults("drop_writes=0>1"):
        ok(fill(remote, 8))
        assert read(remote) == [4]
    with stand_in.faults("bad_reads=0>1"):
        ok(launch_copy(function, local, remote, 1))
        assert read(remote) == read(local) == [5]
    with pytest.raises(ValueError, match="cannot parse"), stand_in.faults("hang=0"):
        pass


def test_a_hung_copy_holds_up_only_its_waiter(gpu, stand_in):
    remote, local, stream = gpu.memory(gpu.chunk(1)), gpu.memory(), gpu.stream()
    waiter = threading.Thread(target=cu.cuStreamSynchronize, args=[stream], daemon=True)
    with stand_in.faults("hang=0>1"):
        ok(cu.cuMemcpyDtoDAsync(remote, local, 1, stream))
        waiter.start()
        waiter.join(0.05)
        read(local)
        assert waiter.is_alive()
    waiter.join()


def test_the_nth_call_fails_once_and_does_nothing(gpu, stand_in):
    before = stand_in.calls()
    with stand_in.fail_call(2, code=2) as failure:
        ok(cu.cuDeviceGetCount())
        assert ok(cu.cuGetErrorName(cu.CUresult(2))) == b"CUDA_ERROR_OUT_OF_MEMORY"
        assert status(cu.cuEventCreate(0)) == "OUT_OF_MEMORY"
        gpu.event()
    assert failure.name == "cuEventCreate"
    assert stand_in.calls() - before == {"cuDeviceGetCount": 1, "cuEventCreate": 2}
    with stand_in.fail_call(1) as failure:
        pass
    assert failure.name is None


def test_a_chunk_keeps_its_card_in_another_process(gpu):
    chunk = gpu.chunk(3, shareable=True)
    address = gpu.memory(chunk)
    fd = ok(cu.cuMemExportToShareableHandle(chunk, DESCRIPTOR, 0))
    gpu.callback(os.close, fd)
    code = f"""
with Gpu() as gpu:
    assert ok(cu.cuDeviceGetUuid(1)).bytes == {ok(cu.cuDeviceGetUuid(3)).bytes}
    chunk = ok(cu.cuMemImportFromShareableHandle({fd}, DESCRIPTOR))
    assert ok(cu.cuMemGetAllocationPropertiesFromHandle(chunk)).location.id == 1
    ok(fill(gpu.memory(chunk), 7))
    ok(cu.cuCtxSynchronize())
"""
    assert child(code, [fd], CUDA_VISIBLE_DEVICES="5,3").stderr == ""
    assert read(address) == [7]


def test_initialisation_and_fork(stand_in):
    code = """
print(status(cu.cuDeviceGetCount()), status(cu.cuInit(0)))
os.environ["STAND_IN_FAULTS"] = ""
print(status(cu.cuInit(0)), ok(cu.cuDeviceGetCount()))
if not os.fork():
    os._exit(cu.cuInit(0)[0])
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    done = child(code, STAND_IN_GPUS="2", STAND_IN_FAULTS="init=34")
    assert done.stdout.split() == ["NOT_INITIALIZED", "STUB_LIBRARY", "SUCCESS", "2", "3"]


@pytest.mark.parametrize(
    ("mistake", "death"),
    [
        ("launch_copy(f, a, a, 1); read(a); ctypes.string_at(a, 1)", signal.SIGSEGV),
        ("grant(a, CHUNK, 0, READ); launch_copy(f, a, a, 1)", BAD_STORE),
        ("launch_copy(f, a + CHUNK - 8, a, 2)", BAD_STORE),
        ("launch_copy(f, a, a + CHUNK - 8, 2)", signal.SIGABRT),
        ("launch_copy(f, a, a + 4, 1)", signal.SIGABRT),
        ("launch_copy(f, a, np.zeros(1).ctypes.data, 1)", signal.SIGABRT),
    ],
    ids=["host read", "read-only", "write past the end", "read past the end", "misaligned", "host pointer"],
)
def test_a_bad_access_is_fatal(stand_in, mistake, death):
    code = f"""
import ctypes, resource
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
gpu = Gpu()
a, f = gpu.memory(), gpu.copy_kernel()
{mistake}
cu.cuCtxSynchronize()
"""
    assert child(code).returncode == -death
