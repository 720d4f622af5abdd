"""Runs tasks in child processes, so that a hang or a crash is an outcome like any other."""

import contextlib
import fcntl
import json
import os
import selectors
import signal
import socket
import subprocess
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic
from typing import Any

from edgepack_verify._check import Check

# The share of the timeout that one step on a GPU may take. A hang then leaves time to check the others.
STEP_SHARE = 1 / 3
# A brief step gets a smaller share, so that there is time for several hung links, each of which is tried twice.
BRIEF_SHARE = 1 / 18
_BRIEF_MIN_SECONDS = 2.0
_POLL_SECONDS = 0.05
# A killed child is given this long to free its contexts, but never more than the overrun past the deadline.
_EXIT_SECONDS = 10.0
_OVERRUN_SECONDS = 1.5

# The multiprocessing module is not used, because it would fork the caller's CUDA state or import its script again.
_BOOTSTRAP = "import sys; sys.path[:] = sys.argv[2:]; from edgepack_verify._serve import serve; serve(int(sys.argv[1]))"


@dataclass(eq=False)
class Job:
    """A task in a child. It ends with ``check`` set."""

    name: str
    devices: tuple[str, ...]
    step_started: float
    step: str = "start Python"
    step_devices: tuple[str, ...] = ()  # A step that uses no GPU is held only to the deadline of the whole run.
    brief: bool = False
    data: dict[str, Any] = field(default_factory=dict)
    check: Check | None = None

    def end(self, summary: str, finding: str | None = None) -> None:
        if finding is None:
            self.check = Check(self.name, "passed", summary, self.devices, data=self.data)
        else:
            blamed = self.step_devices or self.devices
            self.check = Check(self.name, "failed", summary, blamed, finding, self.step, self.data)


class _Child:
    """A process that runs each request in a thread. Each message, in either direction, is a line of JSON."""

    def __init__(self) -> None:
        # The child gets the caller's path, so that it checks the edgepack that the caller would import.
        path = [*map(str, sys.path), str(Path(__file__).parent.parent)]
        environment = {name: value for name, value in os.environ.items() if not name.startswith("EDGEPACK_")}
        self.channel, other = socket.socketpair()
        # If the caller's standard streams are closed, the socket may have a number below 3, which the child's own
        # streams would replace.
        with other:
            theirs = socket.socket(fileno=fcntl.fcntl(other, fcntl.F_DUPFD_CLOEXEC, 3))
        for end in self.channel, theirs:
            end.setblocking(True)  # This overrides any default timeout that the caller has set.
        with theirs:
            try:
                self.process = subprocess.Popen(
                    [sys.executable, "-c", _BOOTSTRAP, str(theirs.fileno()), *path],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    env=environment | {"OPENBLAS_NUM_THREADS": "1"},
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,
                )
            except OSError:
                self.channel.close()
                raise
        assert self.process.stdout
        self.output = self.process.stdout
        os.set_blocking(self.output.fileno(), False)
        self.jobs: list[Job] = []
        self.last_slow_message = 0.0
        self._unread = self._output_tail = b""

    def running(self) -> list[Job]:
        return [job for job in self.jobs if job.check is None]

    def send(self, job: Job, task: str, arguments: dict[str, Any]) -> None:
        request = json.dumps([len(self.jobs), task, arguments]).encode() + b"\n"
        self.jobs.append(job)
        with contextlib.suppress(ConnectionError):  # The child has died, and `receive` will report that.
            self.channel.sendall(request, socket.MSG_NOSIGNAL)

    def receive(self, now: float) -> bool:
        """Handle the messages that have arrived, and say whether the child is still connected."""
        alive = True
        try:
            while chunk := self.channel.recv(1 << 16, socket.MSG_DONTWAIT):
                self._unread += chunk
            alive = False
        except OSError as error:
            alive = isinstance(error, BlockingIOError)
        with contextlib.suppress(BlockingIOError):
            self._output_tail = (self._output_tail + os.read(self.output.fileno(), 1 << 16))[-1000:]
        *lines, self._unread = self._unread.split(b"\n")
        for number, message in map(json.loads, lines):
            job = self.jobs[number]
            job.data |= message["data"]
            if not job.brief:  # A slow step, such as opening a GPU, may have kept the brief ones waiting.
                self.last_slow_message = now
            if "step" in message:
                job.brief = message["brief"]
                job.step, job.step_devices, job.step_started = message["step"], tuple(message["devices"]), now
            else:
                job.end(message["summary"], message["finding"])
        return alive

    def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)  # It is not yet reaped, so the group is still its own.
        self.channel.close()
        self.output.close()

    def describe_exit(self) -> str:
        code = self.process.returncode
        if code is not None and code < 0:
            how = f"was killed by signal {-code} ({signal.strsignal(-code)})"
        else:
            how = f"exited with status {code}"
        last = self._output_tail.decode(errors="replace").strip().rpartition("\n")[2]
        return f"the process {how}" + (f", after printing {last!r}" if last else "")


class Children:
    """Named children under one deadline. Each is started when first asked for, and again after it is stopped."""

    def __init__(self, timeout: float) -> None:
        self._deadline = monotonic() + timeout
        self._step_timeout = timeout * STEP_SHARE
        self._brief_timeout = min(self._step_timeout, max(timeout * BRIEF_SHARE, _BRIEF_MIN_SECONDS))
        self._children: dict[str, _Child] = {}
        self.unkillable: list[int] = []
        self.cut_short: list[Check] = []

    def start(self, child: str, name: str, task: str, devices: Iterable[str] = (), **arguments: Any) -> Job:
        """Begin the check ``name`` by calling ``task``, which is "module.function", with ``devices`` if any."""
        job = Job(name, tuple(devices), monotonic())
        if job.step_started >= self._deadline:
            self._skip(job, "the deadline had passed", None)
            return job
        try:
            if child not in self._children:
                self._children[child] = _Child()
        except OSError as error:
            job.end(f"cannot run {sys.executable!r}: {error}", "error")
        else:
            self._children[child].send(job, task, arguments | ({"devices": job.devices} if job.devices else {}))
        return job

    def finish(self, jobs: Iterable[Job]) -> Iterator[Check]:
        """The jobs' checks, as they end."""
        waiting = list(jobs)
        while waiting:
            if not any(job.check for job in waiting):
                self._watch()
            for job in list(waiting):
                if job.check:
                    waiting.remove(job)
                    yield job.check

    def run(self, child: str, name: str, task: str, devices: Iterable[str] = (), **arguments: Any) -> Check:
        return next(self.finish([self.start(child, name, task, devices, **arguments)]))

    def stop(self, *names: str) -> None:
        """Kill those children, and wait until they have let go of their GPUs."""
        stopped = [self._children.pop(name) for name in names if name in self._children]
        for child in stopped:
            child.kill()
        limit = min(monotonic() + _EXIT_SECONDS, self._deadline + _OVERRUN_SECONDS)
        for child in stopped:
            try:
                child.process.wait(max(limit - monotonic(), 0.01))
            except subprocess.TimeoutExpired:
                self.unkillable.append(child.process.pid)

    def close(self) -> None:
        self.stop(*self._children)

    def _skip(self, job: Job, summary: str, step: str | None) -> None:
        job.check = Check(job.name, "skipped", summary, job.devices, step=step)
        self.cut_short.append(job.check)

    def _watch(self) -> None:
        """Wait a moment for messages, then end the jobs of children that are dead, stuck or out of time."""
        with selectors.PollSelector() as selector:
            for child in self._children.values():
                selector.register(child.channel, selectors.EVENT_READ)
                selector.register(child.output, selectors.EVENT_READ)
            selector.select(_POLL_SECONDS)
        now = monotonic()
        dead = {name for name, child in self._children.items() if not child.receive(now)}
        lost = {
            name: child
            for name, child in self._children.items()
            if name in dead or now >= self._deadline or self._stuck(child, now)
        }
        self.stop(*lost)
        for name, child in lost.items():
            stuck, timeout = self._stuck(child, now), self._step_limit(child)[0]
            for job in child.running():
                if name in dead:
                    job.end(child.describe_exit(), "crash")
                elif now < self._deadline or job in stuck:
                    job.end(f"timed out after {timeout:.3g} s", "hang")
                else:
                    self._skip(job, "cut short by the deadline", job.step)

    def _step_limit(self, child: _Child) -> tuple[float, float]:
        """How long a step may take, and the earliest time from which that is counted."""
        if all(job.brief for job in child.running()):
            return self._brief_timeout, child.last_slow_message
        return self._step_timeout, 0.0

    def _stuck(self, child: _Child, now: float) -> list[Job]:
        timeout, start = self._step_limit(child)
        return [job for job in child.running() if job.step_devices and now - max(job.step_started, start) >= timeout]
