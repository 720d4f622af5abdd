"""What the device itself can do, measured with PyTorch so that none of edgepack's code is in the figure."""

from collections.abc import Callable
from typing import NamedTuple

from bench.common import Context, Rows


class Limits(NamedTuple):
    """For each microsecond. None without PyTorch."""

    reads: float | None = None  # Of 4 bytes, at random.
    copied: float | None = None  # Bytes read plus bytes written.


_measured: dict[str, Limits] = {}


def of_device(context: Context) -> Rows:
    reads, copied = limits(context)
    yield {"M random reads a second": reads and round(reads), "GB copied a second": copied and round(copied / 1000, 1)}


def share_of_reads(context: Context, count: int, us: float | None) -> dict[str, object]:
    """An edge or a step takes one random read at the very least."""
    return {"% of random reads": _share(count, us, limits(context).reads)}


def share_of_copy(context: Context, nbytes: int, us: float | None) -> dict[str, object]:
    return {"% of a copy": _share(nbytes, us, limits(context).copied)}


def _share(count: int, us: float | None, limit: float | None) -> float | None:
    return us and limit and round(100 * count / us / limit, 1)


def limits(context: Context) -> Limits:
    if context.device not in _measured:
        _measured[context.device] = _measure(context) if context.has_peer("torch") else Limits()
    return _measured[context.device]


def _measure(context: Context) -> Limits:
    import torch

    on_gpu = context.device != "cpu"
    size = 2**16 if context.graph_name == "small" else 2**30 if on_gpu else 2**28  # Far past any cache.
    torch.set_num_threads(context.graph.memory.settings.threads)
    words = torch.ones(size, dtype=torch.int32, device=context.device)
    places = torch.randint(size, (size // 64,), device=context.device)
    out = torch.empty_like(places, dtype=torch.int32)

    def finished(work: Callable[[], object], count: int) -> Callable[[int], int]:
        def run(step: int) -> int:
            work()
            if on_gpu:
                torch.cuda.synchronize(context.device)
            return count

        return run

    reading = finished(lambda: torch.take(words, places, out=out), len(places))
    copying = finished(lambda: words[: size // 2].copy_(words[size // 2 :]), words.nbytes)
    return Limits(*(us and count / us for us, count in context.measure(reading, copying)))
