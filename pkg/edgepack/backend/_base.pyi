from collections.abc import Callable, Sequence
from typing import Any, Literal, Protocol, type_check_only

import numpy as np
from numpy.typing import NDArray

# Pages are for a heap, for a table, for the part of a table that has spilled, or for a table that is being shared.
PageKind = Literal["heap", "table", "host", "shared"]

@type_check_only
class Fence(Protocol):
    """A point in a stream's work."""

    recorded: bool  # If no event could be recorded, as during capture, the fence stands for all the device's work.
    def passed(self) -> bool: ...
    def wait(self) -> None: ...

class Backend:
    name: str  # "cpu" or "cuda:N"
    uuid: str  # The same in every process, whatever CUDA_VISIBLE_DEVICES is.
    model: str
    dlpack_device: tuple[int, int]
    on_host: bool  # Whether its addresses are the host's own.
    page: int  # Addresses and sizes of mappings are multiples of this.
    address_space: int  # The most addresses that a heap should reserve ahead of need.

    def check_process(self) -> int:
        """Raise if this process, being a forked child, cannot use the device."""
    def is_capturing(self, stream: int) -> bool:
        """Raise unless this process may queue work on ``stream``, and say whether that is being captured."""
    def order(self, first: int, second: int) -> None:
        """Make what is queued next on one stream wait for what is queued on the other."""
    def check_usable(self, stream: int = ...) -> int:
        """Raise unless this process may queue work on ``stream`` and wait for it."""
    def call_in_context(self, function: Callable[..., Any], /, **keywords: Any) -> Any:
        """Call a framework with this GPU's context current."""
    def has_watchdog(self) -> bool:
        """Whether the driver ends a kernel that runs for seconds, as it does on a GPU that drives a display."""
    def memory_info(self) -> tuple[int, int]:
        """Free and total bytes."""
    def can_read(self, uuid: str) -> bool:
        """Whether this device can map the memory of that one."""
    def reserve(self, size: int) -> int: ...
    def unreserve(self, address: int, size: int) -> None: ...
    def create(self, size: int, kind: PageKind) -> int:
        """A handle to new pages, whose content is undefined."""
    def release(self, handle: int) -> None: ...
    def map(self, address: int, size: int, handle: int, readers: Sequence[Backend], writable: bool) -> None: ...
    def unmap(self, address: int, size: int) -> None:
        """The caller must have synchronised every reader."""
    def remap(self, address: int, size: int, old: int, new: int, readers: Sequence[Backend]) -> None:
        """Replace pages by a copy of them, in such a way that other threads' operations do not notice."""
    def export(self, handle: int) -> int | None:
        """A new file descriptor for the pages, or None if they must first move to "shared" ones."""
    def adopt(self, descriptor: int) -> int:
        """A handle for exported pages. The caller still owns the descriptor."""
    def synchronize(self) -> None:
        """Wait for all the device's work."""
    def fence(self, stream: int) -> Fence | None:
        """Mark the work queued on ``stream`` so far, or return None if there can be none. This never raises."""
    def write(self, address: int, data: NDArray[np.uint8]) -> None:
        """Copy from the host, and wait."""
    def read(self, address: int, out: NDArray[np.uint8], stream: int = ...) -> None:
        """Copy to the host, and wait."""
    def transfer(self, target: int, source: int, nbytes: int, *, by_kernel: bool = False) -> None:
        """Copy between addresses that this device can reach, and wait. A kernel copies whole 64-bit words."""

def stream_handle(stream: object) -> int: ...
