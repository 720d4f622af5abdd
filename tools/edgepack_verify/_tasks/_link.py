"""One GPU's use of another's memory."""

from functools import partial
from time import perf_counter

from edgepack.backend._base import Backend
from edgepack.backend._devices import open_device
from edgepack_verify._tasks import BUDGET, Finding, Result, Step
from edgepack_verify._tasks._bytes import PATTERN_BYTES
from edgepack_verify._tasks._pages import mapped, send_pattern

_LONG_ENOUGH = 250e-6  # Seconds. Beside a copy this long, its launch and the wait for it are small.
_REPEATS = 5


def check(step: Step, devices: list[str]) -> Result:
    step("open the GPUs", *devices)
    gpu, peer = map(open_device, devices)
    step = partial(step, brief=True)
    step("ask for peer access", *devices)
    if not gpu.can_read(peer.uuid):
        raise Finding("no-peer", f"{gpu.name} cannot map the memory of {peer.name}")
    step("map the peer's memory", *devices)
    with mapped(BUDGET, gpu) as local, mapped(BUDGET, peer, gpu) as remote:
        here, there = (gpu, local), (peer, remote)
        step("copy to the peer", *devices)
        send_pattern(gpu, here, there, "corrupt-link")
        step("read the peer by kernel", *devices)
        send_pattern(gpu, there, here, "corrupt-link", by_kernel=True)
        step("copy from the peer", *devices)
        send_pattern(gpu, there, here, "corrupt-link")
        step("time copies", *devices)
        gbps = bandwidth(gpu, remote, local)
        step("release", *devices)
    return f"{gbps:.1f} GB/s", {"gbps": gbps}


def bandwidth(gpu: Backend, target: int, source: int) -> float:
    """The best of several copies, at a size that grows until the link, and not the launch, is what is timed."""

    def seconds(size: int) -> float:
        started = perf_counter()
        gpu.transfer(target, source, size)
        return perf_counter() - started

    size = PATTERN_BYTES
    while (best := min(seconds(size) for _ in range(_REPEATS))) < _LONG_ENOUGH and size < BUDGET:
        size *= 2
    return size / best / 1e9
