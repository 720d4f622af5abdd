"""The order of the checks, and what each one needs to have passed."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import permutations
from time import monotonic

from edgepack_verify._advice import ABSENT, OPTIONAL, UNSUPPORTED
from edgepack_verify._check import Check
from edgepack_verify._children import STEP_SHARE, Children
from edgepack_verify._job import local_rank
from edgepack_verify._options import DEFAULT_TIMEOUT, Options
from edgepack_verify._pairs import MAIN, check_round, rounds
from edgepack_verify._report import Report
from edgepack_verify._text import count, title


def run_check(
    *,
    devices: str | Iterable[int | str] | None = None,
    expect_gpus: int | None = None,
    require_peer: bool = False,
    min_peer_gbps: float | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    allow_cpu: bool = False,
    nccl: bool = False,
    ranks: bool = False,
    on_check: Callable[[Check], object] | None = None,
) -> Report:
    """Check this machine, in child processes. It prints nothing, and does not start CUDA in this process.

    Whatever is wrong with the machine is in the report; only a wrong argument raises, with ``ValueError``.

    Parameters
    ----------
    devices : str or list, optional
        The GPUs to check, such as ``[0, 2]`` or ``"cuda:0,cuda:2"``. By default, all that are visible.
    expect_gpus : int, optional
        Fail unless exactly this many GPUs are visible.
    require_peer : bool
        Fail, rather than warn, if a pair has no peer access.
    min_peer_gbps : float, optional
        Fail if a pair copies fewer gigabytes a second. Implies ``require_peer``.
    timeout : float
        The deadline of the whole run, in seconds. One step on a GPU may take a third of it.
    allow_cpu : bool
        Pass with no driver or no GPU, or with ones that are too old, if the CPU back end works.
    nccl : bool
        Also check the values of an all-reduce through PyTorch.
    ranks : bool
        Also check the collectives between the ranks of a ``torchrun`` job. Every rank then calls this, before it makes
        its process group, and only the first of each machine goes on to check its GPUs.
    on_check : callable, optional
        Called with each check as it ends.
    """
    options = Options(devices, expect_gpus, require_peer, min_peer_gbps, timeout, allow_cpu, nccl, ranks)
    return verify(options, on_check)


def verify(options: Options, on_check: Callable[[Check], object] | None) -> Report:
    started = monotonic()
    with closing(Children(options.timeout)) as children:
        run = _Run(options, children)
        for check in run.stages():
            run.checks.append(check)
            if on_check:
                on_check(check)
    return Report(tuple(run.checks), monotonic() - started)


class _Run:
    """Each stage yields its checks. Once one has been yielded, it is in ``checks``."""

    def __init__(self, options: Options, children: Children) -> None:
        self.options, self.children = options, children
        self.checks: list[Check] = []
        self.gpus: list[str] = []  # The GPUs that were asked for and are visible.

    def stages(self) -> Iterator[Check]:
        machine = self.each_gpu, self.each_pair, self.tables, self.all_reduce
        checks_machine = not (self.options.ranks and local_rank())
        for stage in self.installation, self.between_ranks, *(machine if checks_machine else ()), self.cleanup:
            yield from map(self.downgrade, stage())

    def downgrade(self, check: Check) -> Check:
        """What a sound machine lacks is only a warning, if the caller can do without it."""
        tolerated = OPTIONAL | ABSENT | UNSUPPORTED if self.options.allow_cpu else OPTIONAL
        return replace(check, status="warning") if check.finding in tolerated else check

    def passed(self, name: str, *devices: str) -> bool:
        return any((c.name, c.devices, c.status) == (name, devices, "passed") for c in self.checks)

    def working_gpus(self) -> list[str]:
        return [gpu for gpu in self.gpus if self.passed("gpu", gpu)]

    def on_host(self, name: str, task: str, needs: str | None = None) -> Check:
        if needs and not self.passed(needs):
            return Check(name, "skipped", f"needs the {needs} check to pass")
        return self.children.run(MAIN, name, task)

    def installation(self) -> Iterator[Check]:
        yield self.on_host("edgepack", "packages.core")
        yield self.on_host("cpu", "cpu.check", needs="edgepack")
        yield self.on_host("cuda-python", "packages.bindings", needs="edgepack")
        driver = self.on_host("driver", "driver.start", needs="cuda-python")
        absent = driver.finding in ABSENT | UNSUPPORTED
        yield driver
        yield self.on_host("ptx", "driver.ptx", needs="driver")

        visible, expected = driver.data.get("gpus", []), self.options.expect_gpus
        self.gpus = [gpu for gpu in self.options.gpus or visible if gpu in visible]
        if driver.status == "passed" or (absent and expected):
            yield _visibility(len(visible), expected)
        else:
            yield Check("devices", "skipped", f"needs the driver check to pass; {_describe_variable()}")
        for gpu in self.options.gpus or () if visible else ():
            if gpu not in visible:
                yield Check("gpu", "failed", f"not among the {count(len(visible), 'visible GPU')}", (gpu,), "gpu-count")

    def between_ranks(self) -> Iterator[Check]:
        """It comes early, so that no rank waits while another checks its machine."""
        if self.options.ranks and not self.passed("cpu"):
            yield Check("ranks", "skipped", "needs the cpu check to pass")
        elif self.options.ranks:
            gpus, seconds = self.gpus if self.passed("ptx") else [], self.options.timeout * STEP_SHARE
            yield self.children.run("rank", "ranks", "ranks.check", gpus=gpus, seconds=seconds)
            self.children.stop("rank")

    def each_gpu(self) -> Iterator[Check]:
        if not self.gpus:
            yield Check("gpu", "skipped", "there is no GPU to check")
        elif not (self.passed("ptx") and self.passed("cpu")):
            yield from (Check("gpu", "skipped", "needs the cpu and ptx checks to pass", (gpu,)) for gpu in self.gpus)
        else:
            yield from self.children.finish([self.children.start(gpu, "gpu", "gpu.check", [gpu]) for gpu in self.gpus])
            jobs = [self.children.start(gpu, "spill", "gpu.spill", [gpu]) for gpu in self.working_gpus()]
            yield from self.children.finish(jobs)
            self.children.stop(*self.gpus)

    def each_pair(self) -> Iterator[Check]:
        working = self.working_gpus()
        if len(working) < 2:
            yield Check("peer", "skipped", f"no pair was checked: {count(len(working), 'working GPU')}")
            return
        for pairs in rounds(working):
            yield from check_round(self.children, pairs, self.options)
        for pair in permutations(self.gpus, 2):
            if failed := [gpu for gpu in pair if gpu not in working]:
                yield Check("peer", "skipped", f"{' and '.join(failed)} did not pass", pair)

    def tables(self) -> Iterator[Check]:
        linked = {check.devices for check in self.checks if check.name == "peer" and "gbps" in check.data}
        group = _clique(self.working_gpus(), lambda *pair: pair in linked)
        table = self.children.run(MAIN, "sharded", "tables.build", group) if group else None
        if table and len(group) > 1:
            yield table
            yield from self.left_out("sharded", group)
        else:
            yield Check("sharded", "skipped", "needs two working GPUs with peer access both ways")

        if table and table.status == "passed":
            free = {c.devices[0]: c.data["free_bytes"] for c in self.checks if "free_bytes" in c.data}
            gpu = max(reversed(group), key=free.__getitem__)  # That GPU needs room for a second context.
            shared = self.children.run(MAIN, "attach", "tables.share", group)
            if shared.status == "passed":
                shared = self.children.run("second", "attach", "tables.attach", [gpu], **shared.data)
            # An exclusive compute mode forbids this on purpose.
            yield replace(shared, status="warning") if shared.finding == "busy" else shared
        elif table and len(group) == 1:
            yield replace(table, name="attach")
        else:
            yield Check("attach", "skipped", "there is no table on a working GPU to attach")
        self.children.close()

    def all_reduce(self) -> Iterator[Check]:
        if not self.options.nccl:
            return
        # NCCL can do without peer access, but would use a link that is granted and broken.
        usable = {c.devices for c in self.checks if c.name == "peer" and ("gbps" in c.data or c.finding == "no-peer")}
        if group := _clique(self.working_gpus(), lambda *pair: pair in usable):
            yield all_reduce(self.children, group)
            yield from self.left_out("nccl", group)
        else:
            yield Check("nccl", "skipped", "needs a working GPU")

    def left_out(self, name: str, group: list[str]) -> Iterator[Check]:
        if others := tuple(gpu for gpu in self.gpus if gpu not in group):
            yield Check(name, "skipped", "left out: the GPU, or a link to the others, did not pass", others)

    def cleanup(self) -> Iterator[Check]:
        if cut := self.children.cut_short:
            during = ", ".join(f"{title(check)} ({check.step})" for check in cut if check.step)
            summary = f"the {self.options.timeout:g} s ran out {f'during {during}' if during else 'between checks'}"
            yield Check("deadline", "failed", summary, finding="deadline")
        if pids := self.children.unkillable:
            summary = f"killed, but not yet gone: process {', '.join(map(str, pids))}"
            yield Check("cleanup", "warning", summary, finding="unkillable")


def all_reduce(children: Children, group: Sequence[str]) -> Check:
    """Run each rank in its own process. The first failure ends the check, since the others would wait for it."""
    try:
        folder = tempfile.TemporaryDirectory(prefix="edgepack-verify-")
    except OSError as error:
        return Check("nccl", "failed", f"the ranks have nowhere to meet: {error}", tuple(group), "error")
    with folder, closing(children):
        jobs = [
            children.start(f"rank {rank}", "nccl", "nccl.check", group, rank=rank, store=f"{folder.name}/store")
            for rank in range(len(group))
        ]
        for check in children.finish(jobs):
            if check.status != "passed":
                break
    return replace(check, devices=()) if check.finding == "no-torch" else check


def _clique(gpus: list[str], linked: Callable[[str, str], bool]) -> list[str]:
    """Find a large group of GPUs that are all linked both ways, by dropping the worst connected one at a time."""
    group = list(gpus)
    while unlinked := [gpu for pair in permutations(group, 2) if not linked(*pair) for gpu in pair]:
        group.remove(max(reversed(group), key=unlinked.count))
    return group


def _describe_variable() -> str:
    value = os.environ.get("CUDA_VISIBLE_DEVICES")
    return "CUDA_VISIBLE_DEVICES is not set" if value is None else f"CUDA_VISIBLE_DEVICES={value!r}"


def _visibility(visible: int, expected: int | None) -> Check:
    value = os.environ.get("CUDA_VISIBLE_DEVICES")
    data = {"visible": visible, "CUDA_VISIBLE_DEVICES": value}
    check = Check("devices", "passed", f"{count(visible, 'GPU')} visible; {_describe_variable()}", data=data)
    if expected not in (None, visible):
        return replace(check, status="failed", finding="gpu-count", summary=f"expected {expected}: {check.summary}")
    if value and len(value.strip(", ").split(",")) > visible:
        return replace(check, status="warning", finding="visible-devices", summary=f"only {check.summary}")
    return check
