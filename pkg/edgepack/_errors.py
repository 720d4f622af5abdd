"""The errors that edgepack raises. Each is also the built-in that a caller would catch."""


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
