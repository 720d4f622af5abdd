"""Checks every ordered pair, disjoint ones at the same time, and blames only those at fault.

All pairs are threads of one child, since a child for each GPU would put a context on every other.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from edgepack_verify._check import Check
from edgepack_verify._children import Children
from edgepack_verify._options import Options

MAIN = "main"  # The child that may open every GPU.
Pair = tuple[str, ...]


def rounds(gpus: Sequence[str]) -> Iterator[list[Pair]]:
    """A round-robin schedule, in which each ordered pair comes once and no GPU comes twice in a round."""
    seats = [*gpus, *[""] * (len(gpus) % 2)]
    for _ in seats[1:]:
        pairs: list[Pair] = [(seats[i], seats[~i]) for i in range(len(seats) // 2) if seats[i] and seats[~i]]
        if pairs:
            yield pairs
            yield [pair[::-1] for pair in pairs]
        seats.insert(1, seats.pop())


def check_round(children: Children, pairs: list[Pair], options: Options) -> Iterator[Check]:
    """Check disjoint pairs at once. Those that may have suffered from the others are tried again alone."""
    concurrent = len(pairs) > 1
    broken: list[Check] = []
    slow: list[Pair] = []
    for check in children.finish([children.start(MAIN, "peer", "link.check", pair) for pair in pairs]):
        check = _judge(check, options)
        if _broke(check):
            broken.append(check)
        elif concurrent and check.finding == "slow-link":
            slow.append(check.devices)  # It may only have shared a PCIe switch with another pair.
        else:
            yield check

    if broken:
        children.stop(MAIN)  # After a fault, CUDA may refuse all further work in that process.
    if len(broken) == 1:
        yield broken[0]
    elif broken:  # One pair may have taken the others down with it.
        retries = []
        for check in broken:
            (retry,) = check_round(children, [check.devices], options)
            if retry.status == "skipped" and check.finding == "hang":
                retry = replace(check, summary=f"{check.summary}, beside other pairs; time ran out to try it alone")
            retries.append(retry)
            yield retry
        if not any(map(_broke, retries)):
            gpus = tuple(sorted(gpu for check in broken for gpu in check.devices))
            alone = "time ran out to try each" if retries[-1].status == "skipped" else "none did so"
            summary = f"{broken[0].summary}, while these GPUs' pairs ran at the same time; {alone} alone"
            yield replace(broken[0], name="pairs", devices=gpus, summary=summary)
    for pair in slow:
        yield from check_round(children, [pair], options)


def _broke(check: Check) -> bool:
    """Whether it stopped for a reason that another pair could have caused. Wrong bytes are never retried."""
    return check.finding not in (None, "no-peer", "corrupt-link", "slow-link")


def _judge(check: Check, options: Options) -> Check:
    """Apply the caller's requirements on peer access and bandwidth."""
    if check.finding == "no-peer" and not options.require_peer:
        return replace(check, status="warning")
    if check.status == "passed" and check.data["gbps"] < (options.min_peer_gbps or 0):
        summary = f"{check.summary}, below the required {options.min_peer_gbps:g}"
        return replace(check, status="failed", finding="slow-link", summary=summary)
    return check
