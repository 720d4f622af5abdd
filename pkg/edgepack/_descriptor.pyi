import socket
from collections.abc import Callable
from typing import overload

class Descriptor:
    """Closed when it is dropped, at the latest."""

    number: int  # -1 once closed.
    def close(self) -> None: ...

@overload
def opened_by(function: Callable[..., int], *arguments: object) -> Descriptor:
    """What a compiled function opens, if anything."""

@overload
def opened_by(function: Callable[..., int | None], *arguments: object) -> Descriptor | None: ...
def pipe() -> list[Descriptor]:
    """The reading end and the writing end."""

def accept(listener: Descriptor) -> socket.socket:
    """From a listener that does not block. Not for the main thread, where a signal handler may interrupt it."""

def receive(connection: socket.socket, most: int) -> tuple[bytes, list[Descriptor], int]:
    """One byte, the descriptors that came with it, and the message's flags."""
