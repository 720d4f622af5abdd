"""Runs programs in turn within one allowance of time, and keeps what each found even if it fails or hangs."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

_OUTPUT_KEPT = 6000  # Characters, from the end.
_SECONDS_TO_STOP = 2
# How pytest ends if no test ran, as without a framework. Its exit status may then be 0 or 5.
_ALL_SKIPPED = re.compile(r"^=+ \d+ skipped(, \d+ deselected)? in .* =+$", re.MULTILINE)


@dataclass(frozen=True)
class Step:
    name: str
    arguments: list[str]  # Python's.
    seconds: float  # Its share of the time. It also gets what earlier steps have left.
    read: Callable[[str], Any]  # Finds the results in its standard output, which may have been cut short.
    fallback: list[str] | None = None  # Further arguments for a second try, if the first fails.


def run_steps(steps: Iterable[Step]) -> Iterator[dict[str, Any]]:
    """Each step has a process of its own, since a failed kernel spoils its whole context."""
    deadline = time.monotonic()
    for step in steps:
        deadline += step.seconds
        reserve = step.seconds / 4 if step.fallback else 0
        yield (outcome := _run(step, step.arguments, deadline - reserve))
        if step.fallback and outcome["status"] != "passed":
            yield _run(step, [*step.arguments, *step.fallback], deadline)


def _run(step: Step, arguments: list[str], deadline: float) -> dict[str, Any]:
    start = time.monotonic()
    # Files, since a pipe stays open for as long as any of the step's children lives.
    with (
        tempfile.TemporaryFile("w+", errors="replace") as out,
        tempfile.TemporaryFile("w+", errors="replace") as errors,
    ):
        process = subprocess.Popen([sys.executable, "-u", *arguments], stdout=out, stderr=errors, process_group=0)
        try:
            status = "failed" if process.wait(deadline - start) else "passed"
        except subprocess.TimeoutExpired:
            status = "timed out"
            # Interrupted, pytest still explains the failures that it has seen, and Python says where it was.
            process.send_signal(signal.SIGINT)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_SECONDS_TO_STOP)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        with contextlib.suppress(subprocess.TimeoutExpired):  # A process that is stuck in the driver may not die.
            process.wait(1)
        out.seek(0)
        errors.seek(0)
        printed, complaints = out.read(), errors.read()
    if process.returncode in (0, 5) and _ALL_SKIPPED.search(printed):
        status = "skipped"
    return {
        "name": step.name,
        "arguments": arguments,
        "status": status,
        "seconds": round(time.monotonic() - start, 1),
        "results": step.read(printed),
        "output": "" if status in ("passed", "skipped") else (printed + complaints)[-_OUTPUT_KEPT:],
    }
