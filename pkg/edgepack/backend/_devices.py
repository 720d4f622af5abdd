"""Opens the back end of a named device. CUDA is not imported until a name asks for it."""

import functools
import os
import threading
from typing import TYPE_CHECKING

from edgepack._errors import DeviceError, system_errors, warn
from edgepack._forks import forks_delayed
from edgepack.backend._base import Backend
from edgepack.backend._cpu import BEST_LEVEL, CpuBackend
from edgepack.backend._limits import UnsupportedGpuError

if TYPE_CHECKING:
    from edgepack.backend._cuda import GpuInfo

_gpus: dict[int, Backend] = {}
_opening = threading.Lock()


def _after_fork() -> None:
    global _opening
    _opening = threading.Lock()


os.register_at_fork(after_in_child=_after_fork)


def visible_gpus() -> "tuple[list[GpuInfo], str]":
    """The visible GPUs, and the reason to give if there is none. A broken driver raises."""
    with forks_delayed, system_errors("look for GPUs"):  # The bindings load the driver under a lock of their own.
        try:
            from edgepack.backend import _cuda
        except ImportError as error:
            raise DeviceError(f"cuda-python cannot be imported: {error}. Run edgepack-verify.") from error
        try:
            return _cuda.list_gpus(), "no GPU is visible"
        except _cuda.NoGpuError as error:
            return [], str(error)


def open_device(name: str, threads: int = 1, cpu_level: str | None = None) -> Backend:
    """``name`` is "auto", "cpu", "cuda" or "cuda:N"; the other arguments matter to the CPU alone."""
    if name == "cpu":
        return CpuBackend(threads, cpu_level or BEST_LEVEL)
    if name == "auto":
        return _open_gpu("cuda") if gpu_is_usable("cuda") else CpuBackend(threads, cpu_level or BEST_LEVEL)
    try:
        return _open_gpu(name)
    except UnsupportedGpuError as error:
        raise UnsupportedGpuError(
            f"cannot use {name!r}: {error}. Ask for 'cpu', or run edgepack-verify to check this machine."
        ) from None


def gpu_is_usable(name: str) -> bool:
    """Whether a GPU that the caller did not insist on can be used. If it is sound but unsupported, this warns."""
    try:
        return bool(visible_gpus()[0] and _open_gpu(name))
    except UnsupportedGpuError as error:
        _warn_once(f"edgepack runs on the CPU, since {error}. Pass devices='cpu', or set EDGEPACK_DEVICES=cpu.")
        return False


_warn_once = functools.cache(warn)


def _open_gpu(name: str) -> Backend:
    visible, absence = visible_gpus()
    if not visible:
        raise DeviceError(f"cannot use {name!r}: {absence}. Ask for 'cpu', or for 'auto' to use what there is.")

    from edgepack.backend import _cuda

    ordinal = int(name.partition(":")[2] or _cuda.current_ordinal())
    if ordinal >= len(visible):
        raise DeviceError(f"there is no {name!r}: the visible GPUs are {', '.join(info.name for info in visible)}")
    with forks_delayed, _opening, system_errors(f"open {name}"):
        if ordinal not in _gpus:
            _gpus[ordinal] = _cuda.CudaBackend(ordinal)
        return _gpus[ordinal]


def gpu(ordinal: int) -> Backend:
    """The back end of the GPU that an input lies on."""
    return _gpus.get(ordinal) or open_device(f"cuda:{ordinal}")
