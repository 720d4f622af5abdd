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
import threading
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from edgepack._errors import DeviceError, InputError
from edgepack.backend._devices import open_device
from edgepack.memory._weak import WeakList

_TIMEOUT = 60  # Seconds. Only a stopped process takes this long.
_BATCH = 200  # Descriptors in one message; Linux allows 253.
_DESCRIPTORS, _DESCRIPTION, _REFUSED = b"+", b"=", b"!"


@dataclass(frozen=True)
class TableHandle:
    """Names a shared table on this machine. Pickle it, and give it to ``attach`` in another process."""

    name: str


@dataclass
class Parcel:
    """Owns its descriptors until an Offer takes them."""

    description: dict[str, Any]
    descriptors: list[int] = field(default_factory=list)
    listener: socket.socket | None = None

    def enclose(self, arrays: Sequence[NDArray[np.uint8]]) -> None:
        """Add bytes that stay on the host, as the last descriptor. All who attach map one copy of them."""
        self.description["arrays"] = [len(array) for array in arrays]
        if arrays:
            self.descriptors.append(open_device("cpu").create(sum(map(len, arrays)), "shared"))
            with open(self.descriptors[-1], "wb", closefd=False) as out:
                out.writelines(array.data for array in arrays)

    def arrays(self) -> list[NDArray[np.uint8]]:
        """What was enclosed, read-only."""
        if not (sizes := self.description["arrays"]):
            return []
        try:
            whole = np.frombuffer(mmap.mmap(self.descriptors[-1], sum(sizes), access=mmap.ACCESS_READ), np.uint8)
        except OSError as error:
            raise DeviceError(f"cannot map the shared table's names: {error}") from error
        return np.split(whole, np.cumsum(sizes[:-1]))

    def close(self) -> None:
        while self.descriptors:
            os.close(self.descriptors.pop())
        if self.listener:
            self.listener.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _peer_user(connection: socket.socket) -> int:
    _, user, _ = struct.unpack("iII", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    return int(user)


class _Server(threading.Thread):
    def __init__(self, parcel: Parcel, listener: socket.socket) -> None:
        super().__init__(name="edgepack-share", daemon=True)
        self.listener = listener
        self.wake, self.waker = os.pipe()
        self.parcel = Parcel(parcel.description, parcel.descriptors, listener)
        parcel.descriptors, parcel.listener = [], None
        self.open = True

    def run(self) -> None:
        waiting = select.poll()
        waiting.register(self.listener, select.POLLIN)
        waiting.register(self.wake, select.POLLIN)
        while self.wake not in dict(waiting.poll()):
            # Another holder may have taken the caller, or the caller may have gone.
            with contextlib.suppress(OSError), self.listener.accept()[0] as connection:
                connection.settimeout(_TIMEOUT)
                self.answer(connection)
        self.close()

    def answer(self, connection: socket.socket) -> None:
        if _peer_user(connection) != os.geteuid():
            connection.sendall(_REFUSED, socket.MSG_NOSIGNAL)
            return
        descriptors = [self.listener.fileno(), *self.parcel.descriptors]
        for start in range(0, len(descriptors), _BATCH):
            socket.send_fds(connection, [_DESCRIPTORS], descriptors[start : start + _BATCH])
        connection.sendall(_DESCRIPTION + json.dumps(self.parcel.description).encode(), socket.MSG_NOSIGNAL)

    def stop(self) -> None:
        if self.open:
            os.write(self.waker, b"x")
            if self is not threading.current_thread():
                self.join(_TIMEOUT)

    def close(self) -> None:
        if self.open:
            self.open = False
            self.parcel.close()
            os.close(self.wake)
            os.close(self.waker)


class Offer:
    """Takes over a parcel, and hands out copies of it until it is dropped."""

    def __init__(self, parcel: Parcel) -> None:
        try:
            if parcel.listener is None:
                parcel.listener = socket.socket(socket.AF_UNIX)
                parcel.listener.bind(f"\0edgepack-{secrets.token_hex(16)}")
                parcel.listener.listen()
            parcel.listener.setblocking(False)
            self.handle = TableHandle(parcel.listener.getsockname()[1:].decode())
            self._server = _Server(parcel, parcel.listener)
        except OSError as error:
            raise DeviceError(f"cannot open a socket to share the table on: {error}") from error
        _servers.add(self._server)
        self._server.start()
        weakref.finalize(self, self._server.stop).atexit = False

    @property
    def open(self) -> bool:
        """False in a forked child."""
        return self._server.open


def fetch(handle: TableHandle) -> Parcel:
    """The caller closes the parcel."""
    parcel = Parcel({})
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            # Connect while blocking, so that a crowd of ranks queues rather than fails.
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", _TIMEOUT, 0))
            connection.setblocking(True)
            connection.connect(f"\0{handle.name}")
            connection.settimeout(_TIMEOUT)
            _receive(connection, parcel)
    except BaseException as error:
        parcel.close()
        if isinstance(error, ConnectionError | json.JSONDecodeError):
            raise InputError(
                "the handle is stale: no process on this machine holds that table any more. "
                "Keep the table alive until the first attach() has returned."
            ) from None
        if isinstance(error, OSError):
            raise DeviceError(f"the process that holds the shared table did not answer: {error}") from error
        raise
    return parcel


def _receive(connection: socket.socket, parcel: Parcel) -> None:
    tag = _DESCRIPTORS if _peer_user(connection) == os.geteuid() else _REFUSED
    while tag == _DESCRIPTORS:
        tag, descriptors, flags, _ = socket.recv_fds(connection, 1, _BATCH)
        parcel.descriptors += descriptors
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        if flags & socket.MSG_CTRUNC:
            raise DeviceError("too many open files to attach the table; raise `ulimit -n`")
    if tag == _REFUSED:
        raise InputError("the table was shared by another user; only the same user may attach it")
    with connection.makefile("rb") as rest:
        parcel.description = json.load(rest)
    parcel.listener = socket.socket(fileno=parcel.descriptors.pop(0))


_servers = WeakList[_Server]()


def _after_fork() -> None:
    """The child has no thread to answer with, so it must not keep the socket, or the pages, alive."""
    for server in _servers:
        server.close()


os.register_at_fork(after_in_child=_after_fork)
