"""One GPU on its own: its memory, its kernels, and their answers."""

import functools

import edgepack as ep
from edgepack._sizes import format_size
from edgepack.backend import _cuda
from edgepack.backend._devices import open_device
from edgepack_verify._tasks import BUDGET, Finding, Result, Step
from edgepack_verify._tasks._bytes import PATTERN_BYTES, require_same
from edgepack_verify._tasks._pages import mapped, send_pattern
from edgepack_verify._tasks._workload import Answer, Workload, reserve


@functools.cache
def _reference() -> tuple[Workload, list[Answer]]:
    work = Workload()
    with reserve("cpu") as memory:
        return work, list(work.answers(work.build(memory)))


def check(step: Step, devices: list[str]) -> Result:
    (name,) = devices
    step("sample on the CPU")
    work, expected = _reference()
    step("start the driver")
    info = next(info for info in _cuda.list_gpus() if info.name == name)

    step("load the kernels", name, model=info.model, uuid=info.uuid, total_bytes=info.total)
    gpu = open_device(name)
    free, total = gpu.memory_info()
    room = f"{format_size(free)} free of {format_size(total)}"
    step("reserve and map", name, free_bytes=free)
    if free < BUDGET:
        raise Finding("out-of-memory", f"{room}, and the checks need {format_size(BUDGET)}")
    with mapped(BUDGET, gpu) as address:
        first, last = (gpu, address), (gpu, address + BUDGET - PATTERN_BYTES)
        step("write, copy and read", name)
        send_pattern(gpu, first, last, "wrong-bytes")
        step("copy by kernel", name)
        send_pattern(gpu, last, first, "wrong-bytes", by_kernel=True)
        step("release", name)

    step("build a table", name)
    with reserve(name) as memory:
        graph = work.build(memory)
        step("sample and compare with the CPU", name)
        for (what, found), (_, right) in zip(work.answers(graph), expected, strict=True):
            require_same(found, right, what)
        step("release the table", name)
    return f"{info.model}, {info.uuid}, {room}", {}


def spill(step: Step, devices: list[str]) -> Result:
    (name,) = devices
    work, expected = _reference()
    step("build a table", name)
    with ep.Reservation(name, limit=2 * open_device(name).page, preallocate=False, spill="host") as memory:
        graph = work.build(memory)
        step("move it to the host", name)
        memory.allocate(memory.limit)
        if (places := {holding.location for holding in memory.report().holdings}) != {"host"}:
            raise Finding("error", f"the table did not move to the host: it is on {', '.join(sorted(places))}")
        step("read it there and compare with the CPU", name)
        for (what, found), (_, right) in zip(work.queries(graph), expected, strict=False):
            require_same(found, right, what)
        step("release the table", name)
    return "a table that moved to pinned host memory gives the CPU's answers", {}
