"""Where sampling runs, and in which reservation."""

from typing import Any

import torch

from edgepack._errors import DeviceError, InputError
from edgepack._settings import Settings, parse_devices
from edgepack.backend._devices import gpu_is_usable
from edgepack.memory._reservation import Reservation, reservation_for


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
