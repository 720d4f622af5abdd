"""Where sampling runs, on which stream, and how its results become tensors."""

from typing import Any

import torch
from torch import Tensor

from edgepack._errors import DeviceError, InputError
from edgepack._settings import Settings, parse_devices
from edgepack.backend._devices import gpu_is_usable
from edgepack.memory._reservation import Reservation, reservation_for
from edgepack.memory.arrays._array import Array


def check_device(device: object) -> str | None:
    """Returns "cpu" or "cuda:N". Like PyTorch, it takes a number for that GPU, and "cuda" for the current one."""
    if device is None:
        return None
    name, *more = parse_devices(f"cuda:{device}" if type(device) is int else device, "device")
    if more:
        raise InputError(f"device must be one device, not {device!r}; for several, pass memory=")
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return "cpu"
    if not torch.cuda.is_available():
        raise DeviceError(
            f"device is {name!r}, but PyTorch cannot use a GPU here. Leave it out to sample on a GPU if there is "
            "one, and get batches on the CPU."
        )
    return name if ":" in name else f"cuda:{torch.cuda.current_device()}"


def private_memory(device: str) -> Reservation:
    return Reservation(device, preallocate=bool(Settings.resolve().preallocate))


def memory_for(data: Any, device: str | None, memory: Reservation | None) -> Reservation:
    """Where the table of a ``Data`` or ``HeteroData`` goes."""
    if memory is None and device is not None:
        return private_memory(device)
    gpus = [
        str(value.device)
        for store in data.stores
        for value in store.values()
        if getattr(value, "is_cuda", None) is True
    ]
    if torch.cuda.is_initialized():
        gpus.append(f"cuda:{torch.cuda.current_device()}")
    if memory is not None or not gpus or Settings.resolve().sources["devices"] != "default":
        return reservation_for(memory)
    # PyTorch runs on older GPUs than we do.
    return reservation_for(None, gpus[0] if gpu_is_usable(gpus[0]) else "cpu")


def current_stream(device: object) -> Any:
    """PyTorch's stream on ``device``, if that is a GPU that it can use."""
    if str(device).startswith("cuda") and torch.cuda.is_available():
        return torch.cuda.current_stream(device).cuda_stream
    return None


def to_tensor(array: Array) -> Tensor:
    """The array as a tensor. It is not copied, unless it is on a GPU and this PyTorch has no CUDA."""
    return torch.from_dlpack(array) if array.device != "cpu" and torch.cuda.is_available() else to_host(array)


def to_host(array: Array) -> Tensor:
    return torch.from_numpy(array.numpy(stream=current_stream(array.device)))


def to_device(value: Any, device: object) -> Any:
    """``value.to(device)``, through a clone if that is from one GPU to another.

    Without peer access, CUDA can copy PyTorch's own memory between GPUs, but not a reservation's pages.
    """
    target = torch.device(device)
    if isinstance(value, Tensor) and value.is_cuda and target.type == "cuda" and value.device != target:
        value = value.clone()
    return value.to(target)
