"""Replaces PyTorch's CUDA allocator.

A MemPool would not do. It covers one thread, so not the backward pass, and it calls its allocator under a lock that
other threads take while they hold the GIL.
"""

import ctypes
import functools

from edgepack._errors import DeviceError, InputError
from edgepack.integrations import _caching
from edgepack.integrations._allocators import check_gpu_reservation, open_allocators
from edgepack.integrations._require import require
from edgepack.memory._reservation import Reservation

torch = require("torch", "torch")

_OPTIONAL_HOOKS = {
    "set_record_stream_fn": "edgepack_record_stream",
    "set_reset_fn": "edgepack_empty_cache",
    "set_begin_allocate_to_pool": "edgepack_begin_capture",
    "set_end_allocate_to_pool_fn": "edgepack_end_capture",
    "set_release_pool": "edgepack_drop_graph",
}


def use_reservation(memory: Reservation) -> None:
    """From now on, take every CUDA tensor of this process from ``memory``, whose report shows them as "PyTorch".

    The first call must come before PyTorch first uses a GPU. A later one moves on to another reservation.
    """
    check_gpu_reservation(memory, "PyTorch")
    _install()
    _caching.route_torch(list(open_allocators(memory, "PyTorch").values()))


@functools.cache
def _install() -> None:
    if not torch.cuda.is_available():
        raise DeviceError("this PyTorch cannot use a GPU, so it has no allocator to replace. Install a CUDA build.")
    if torch.cuda.is_initialized():
        raise InputError("PyTorch has already used a GPU. Call use_reservation() first, even before set_device().")
    allocator = torch.cuda.memory.CUDAPluggableAllocator(_caching.__file__, "edgepack_allocate", "edgepack_free")
    library = ctypes.CDLL(_caching.__file__)
    for setter, symbol in _OPTIONAL_HOOKS.items():
        getattr(allocator.allocator(), setter)(ctypes.cast(library[symbol], ctypes.c_void_p).value)
    torch.cuda.memory.change_current_allocator(allocator)
