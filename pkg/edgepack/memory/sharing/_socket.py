"""Passing a table's file descriptors to other processes of the same user, over a Unix socket.

The socket has an abstract name, so it leaves no file behind. It travels with the descriptors, and everyone
who attaches answers on it too: a handle therefore works for exactly as long as some process holds the table.
"""

import contextlib
import json
import mmap
import os
import secrets
import select
import socket
import struct
import sys
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from edgepack._descriptor import Descriptor, accept, opened_by, pipe, receive
from edgepack._errors import DeviceError, InputError
from edgepack._weak import WeakList
from edgepack.backend._devices import open_device
from edgepack.memory._sharing import TableHandle

_TIMEOUT = 60  # Seconds. Only a stopped process takes this long.
_BATCH = 200  # The most descriptors in one message. Linux allows 253.
_DESCRIPTORS, _DESCRIPTION, _REFUSED = b"+", b"=", b"!"


@dataclass
class SharedTable:
    """All that another process needs to map a table. It owns its descriptors until an ``Export`` takes them over."""

    description: dict[str, Any]
    descriptors: list[Descriptor] = field(default_factory=list)
    listener: Descriptor | None = None  # The socket named by `handle`, once some process serves it.
    handle: TableHandle = field(default_factory=lambda: TableHandle(f"edgepack-{secrets.token_hex(16)}"))

    def add_arrays(self, arrays: Sequence[NDArray[np.uint8]]) -> None:
        """Add bytes that stay on the host, as the last descriptor. All who attach map one copy of them."""
        self.description["arrays"] = [len(array) for array in arrays]
        if arrays:
            self.descriptors.append(opened_by(open_device("cpu").create, sum(map(len, arrays)), "shared"))
            with open(self.descriptors[-1].number, "wb", closefd=False) as out:
                out.writelines(array.data for array in arrays)

    def arrays(self) -> list[NDArray[np.uint8]]:
        """Read-only views of what ``add_arrays`` was given."""
        if not (sizes := self.description["arrays"]):
            return []
        try:
            whole = mmap.mmap(self.descriptors[-1].number, sum(sizes), access=mmap.ACCESS_READ)
        except OSError as error:
            raise DeviceError(f"cannot map the shared table's names: {error}") from error
        return np.split(np.frombuffer(whole, np.uint8), np.cumsum(sizes[:-1]))

    def close(self) -> None:
        while self.descriptors:
            self.descriptors.pop().close()
        if self.listener:
            self.listener.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _peer_user(connection: socket.socket) -> int:
    _, user, _ = struct.unpack("iII", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    return int(user)


def _listen(handle: TableHandle) -> Descriptor:
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"\0{handle.name}")
        listener.listen()
        listener.setblocking(False)
        return opened_by(os.dup, listener.fileno())


class _Server(threading.Thread):
    """Answers requests until the pipe ``wake`` is written to, or its other end is closed."""

    def __init__(self, shared: SharedTable, listener: Descriptor, wake: Descriptor) -> None:
        super().__init__(name="edgepack-share", daemon=True)
        self.shared = replace(shared, listener=listener)
        self.listener, self.wake = listener, wake
        # Whoever takes this lock closes the descriptors: the thread, or `stop` if the thread has not yet begun.
        self.closer = threading.Lock()
        shared.descriptors, shared.listener = [], None

    @property
    def open(self) -> bool:
        return self.wake.number >= 0

    def run(self) -> None:
        if not self.closer.acquire(blocking=False):
            return
        waiting = select.poll()
        waiting.register(self.listener.number, select.POLLIN)
        waiting.register(self.wake.number, select.POLLIN)
        while self.wake.number not in dict(waiting.poll()):
            # Another process that serves this socket may have accepted the connection, or the caller may have gone.
            with contextlib.suppress(OSError), accept(self.listener) as connection:
                connection.settimeout(_TIMEOUT)
                self.answer(connection)
        self.close()

    def answer(self, connection: socket.socket) -> None:
        if _peer_user(connection) != os.geteuid():
            connection.sendall(_REFUSED, socket.MSG_NOSIGNAL)
            return
        numbers = [descriptor.number for descriptor in [self.listener, *self.shared.descriptors]]
        for start in range(0, len(numbers), _BATCH):
            socket.send_fds(connection, [_DESCRIPTORS], numbers[start : start + _BATCH])
        connection.sendall(_DESCRIPTION + json.dumps(self.shared.description).encode(), socket.MSG_NOSIGNAL)

    def stop(self, waker: Descriptor) -> None:
        if self.closer.acquire(blocking=False):
            self.close()
        elif self.open:
            os.write(waker.number, b"x")  # Closing is not enough, since a forked child has a copy.
            if self is not threading.current_thread():
                self.join(_TIMEOUT)

    def close(self) -> None:
        self.shared.close()
        self.wake.close()


class Export:
    """Takes over a table's descriptors, and sends copies to whoever attaches until this object is dropped."""

    def __init__(self, shared: SharedTable) -> None:
        self.handle = shared.handle
        try:
            wake, self._waker = pipe()
            self._server = _Server(shared, shared.listener or _listen(self.handle), wake)
        except OSError as error:
            raise DeviceError(f"cannot open a socket to share the table on: {error}") from error
        _servers.add(self._server)
        self._server.start()

    def __del__(self) -> None:
        """If Ctrl-C cuts this short, the thread ends a little later, when the waker has been dropped."""
        if hasattr(self, "_server") and not sys.is_finalizing():
            self._server.stop(self._waker)

    @property
    def open(self) -> bool:
        """Whether it still answers, which it does not in a forked child."""
        return self._server.open


def fetch(handle: TableHandle) -> SharedTable:
    """Ask a process that holds the table for its descriptors. The caller closes the result."""
    shared = SharedTable({}, handle=handle)
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            # Connect while blocking, so that a crowd of ranks queues rather than fails.
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", _TIMEOUT, 0))
            connection.setblocking(True)
            connection.connect(f"\0{handle.name}")
            connection.settimeout(_TIMEOUT)
            _receive(connection, shared)
    except BaseException as error:
        shared.close()
        if isinstance(error, ConnectionError | json.JSONDecodeError):
            raise InputError(
                "the handle is stale: no process on this machine holds that table any more. "
                "Keep the table alive until the first attach() has returned."
            ) from None
        if isinstance(error, OSError):
            raise DeviceError(f"the process that holds the shared table did not answer: {error}") from error
        raise
    return shared


def _receive(connection: socket.socket, shared: SharedTable) -> None:
    tag = _DESCRIPTORS if _peer_user(connection) == os.geteuid() else _REFUSED
    while tag == _DESCRIPTORS:
        tag, descriptors, flags = receive(connection, _BATCH)
        shared.descriptors += descriptors
        if flags & socket.MSG_CTRUNC:
            raise DeviceError("too many open files to attach the table; raise `ulimit -n`")
    if tag == _REFUSED:
        raise InputError("the table was shared by another user; only the same user may attach it")
    with connection.makefile("rb") as rest:
        shared.description = json.load(rest)
    shared.listener = shared.descriptors.pop(0)


_servers = WeakList[_Server]()


def _after_fork() -> None:
    """The child has no thread to answer with, so it must not keep the socket, or the pages, alive."""
    for server in _servers:
        server.close()


os.register_at_fork(after_in_child=_after_fork)
