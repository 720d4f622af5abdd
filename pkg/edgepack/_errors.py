"""The errors and the warning that edgepack raises. Each is also the built-in that a caller would catch."""

import inspect
import warnings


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


class EdgepackWarning(UserWarning):
    """A call went on, but its result may not be what was meant. The message names the argument that settles it."""


def warn(message: str) -> None:
    """Issue an ``EdgepackWarning`` from the line that called into edgepack, however deep the doubt arose."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").partition(".")[0] == "edgepack":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, EdgepackWarning, stacklevel=level)
