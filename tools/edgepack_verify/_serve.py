"""A child's main loop: run the parent's requests, and tell it of each step before taking it."""

import ctypes
import importlib
import json
import os
import re
import resource
import signal
import socket
import threading
from collections.abc import Callable
from typing import Any

from edgepack_verify._advice import recognise
from edgepack_verify._tasks import Finding

_PR_SET_PDEATHSIG = 1


def serve(descriptor: int) -> None:
    # If the parent is killed, the kernel ends this process, even while a stuck call holds the interpreter.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.set_inheritable(descriptor, False)
    channel, sending = socket.socket(fileno=descriptor), threading.Lock()

    def send(number: int, **message: object) -> None:
        with sending:
            channel.sendall(json.dumps([number, message]).encode() + b"\n")

    try:
        for line in channel.makefile("rb"):
            threading.Thread(target=_run, args=(send, *json.loads(line)), daemon=True).start()
    finally:
        os._exit(1)  # The parent has gone. An orderly exit could wait on the GPU for ever.


def _run(send: Callable[..., None], number: int, task: str, arguments: dict[str, Any]) -> None:
    data: dict[str, Any] = {}

    def step(name: str, *devices: str, brief: bool = False, **facts: object) -> None:
        send(number, step=name, devices=devices, brief=brief, data=facts)

    finding = None
    try:
        step("import")
        module, function = task.split(".")
        run = getattr(importlib.import_module(f"edgepack_verify._tasks._{module}"), function)
        summary, data = run(step, **arguments)
    except Finding as error:
        finding, summary = error.args
    except BaseException as error:
        kind = "" if type(error).__module__.startswith("edgepack.") else f"{type(error).__name__}: "
        # edgepack's errors advise running the verifier, which the reader has just done.
        summary = re.sub(r" Run edgepack-verify[^.]*\.", "", f"{kind}{error}")
        finding = recognise(summary) or ("out-of-memory" if isinstance(error, MemoryError) else "error")
    send(number, summary=" ".join(summary.split()), finding=finding, data=data)
