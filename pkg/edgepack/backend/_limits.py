"""What a sound machine may be unable to do. Callers that can do without catch these; users see a DeviceError."""

from edgepack._errors import DeviceError


class UnsupportedGpuError(DeviceError):
    """The driver or the GPU is too old for edgepack, or lacks virtual memory management."""


class CannotSpillError(DeviceError):
    """The driver will not map host pages for a GPU."""


class CannotShareError(DeviceError):
    """A table cannot be reached from another process, or from another GPU."""
