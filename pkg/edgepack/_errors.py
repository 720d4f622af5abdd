"""The errors and the warning that edgepack raises. Each is also the built-in that a caller would catch."""

import errno
import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager


class EdgepackError(Exception):
    """The base of every edgepack error."""


class OutOfMemoryError(EdgepackError, MemoryError):
    """A request does not fit the reservation's limit, or the device."""


class UnknownKeyError(EdgepackError, KeyError):
    """A key is not a node of the table. ``key`` is that key, as the caller wrote it."""

    def __init__(self, message: str, key: int | str | None = None) -> None:
        super().__init__(message)
        self.key = key

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would print the message in quotes.


class InputError(EdgepackError, ValueError):
    """An argument, a setting or a file is wrong."""


class DeviceError(EdgepackError, RuntimeError):
    """A device is missing, broken or no longer usable."""


class HostError(OSError, DeviceError):
    """The operating system refused something that a call needs, such as a file descriptor."""


class EdgepackWarning(UserWarning):
    """A call went on, but its result may not be what was meant. The message names the argument that settles it."""


def warn(message: str) -> None:
    """Issue an ``EdgepackWarning`` from the line that called into edgepack, however deep the doubt arose."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").partition(".")[0] in ("edgepack", "contextlib"):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, EdgepackWarning, stacklevel=level)


@contextmanager
def system_errors(action: str) -> Iterator[None]:
    """Explain a shortage on the host, as "cannot ``action``". The new error is still the built-in that it replaces."""
    try:
        yield
    except EdgepackError:
        raise
    except MemoryError as error:
        raise OutOfMemoryError(f"the host has too little memory to {action}: {error}".removesuffix(": ")) from error
    except OSError as error:
        if type(error) is not OSError:  # A broken pipe or a time-out is no shortage, and callers catch it by its type.
            raise
        advice = "; raise `ulimit -n`" * (error.errno == errno.EMFILE)
        raise HostError(error.errno, f"cannot {action}: {error.strerror or error}{advice}") from error
