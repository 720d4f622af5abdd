"""PyTorch's streams, and how an Array becomes a tensor on the right device."""

from typing import Any

from edgepack.integrations._require import require
from edgepack.memory.arrays._array import Array

torch = require("torch", "torch")


def current_stream(device: object) -> Any:
    """PyTorch's stream on ``device``, if that is a GPU that it can use."""
    if str(device).startswith("cuda") and torch.cuda.is_available():
        return torch.cuda.current_stream(device).cuda_stream
    return None


def to_tensor(array: Array) -> Any:
    """The array as a tensor. It is not copied, unless it is on a GPU and this PyTorch has no CUDA."""
    return torch.from_dlpack(array) if array.device != "cpu" and torch.cuda.is_available() else to_host(array)


def to_host(array: Array) -> Any:
    """A tensor holds no dates, so those become their integers."""
    values = array.numpy(stream=current_stream(array.device))
    return torch.from_numpy(values.view("int64") if values.dtype.kind == "M" else values)


def to_device(value: Any, device: object, **options: bool) -> Any:
    """``value.to(device)``, through a clone if that is from one GPU to another.

    Without peer access, CUDA can copy PyTorch's own memory between GPUs, but not a reservation's pages.
    """
    target = torch.device(device)
    if isinstance(value, torch.Tensor) and value.is_cuda and target.type == "cuda" and value.device != target:
        value = value.clone()
    return value.to(target, **options)
