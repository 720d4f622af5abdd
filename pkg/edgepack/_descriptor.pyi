import socket
from collections.abc import Callable
from typing import final, overload

@final
class Descriptor:
    """A file descriptor that is closed when it is dropped, at the latest."""

    number: int  # -1 once closed.
    def close(self) -> None: ...

@overload
def opened_by(function: Callable[..., int], *arguments: object) -> Descriptor:
    """Call a compiled function, and own the descriptor that it returns, if any."""

@overload
def opened_by(function: Callable[..., int | None], *arguments: object) -> Descriptor | None: ...
def pipe() -> list[Descriptor]:
    """The reading end and the writing end."""

def accept(listener: Descriptor) -> socket.socket:
    """Accept from a non-blocking listener. Do not call this on the main thread, where a signal may interrupt it."""

def receive(connection: socket.socket, most: int) -> tuple[bytes, list[Descriptor], int]:
    """One byte, the descriptors that came with it, and the message's flags."""
