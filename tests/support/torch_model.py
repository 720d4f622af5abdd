"""What PyTorch does on several GPUs, after its sources, on the driver API alone. The real one needs real GPUs."""

import threading
from contextlib import contextmanager
from types import SimpleNamespace

from cuda.bindings import driver as cu

from support import gpu

_thread = threading.local()


def current_device():
    """`c10::cuda::GetDevice` prefers an index that it keeps for each thread to the current context."""
    return getattr(_thread, "index", 0)


@contextmanager
def _device(device):
    previous, _thread.index = current_device(), device.index
    try:
        yield
    finally:
        _thread.index = previous


cuda = SimpleNamespace(device=_device)


def device(name):
    return SimpleNamespace(type="cuda", index=int(name.removeprefix("cuda:")))


class Tensor(gpu.Tensor):
    is_cuda = True

    @property
    def device(self):
        return device(f"cuda:{self.ordinal}")

    def __dlpack__(self, *, stream):
        if self.ordinal != current_device():
            raise BufferError("Can't export tensors on a different CUDA device index")
        return super().__dlpack__(stream=stream)


class View(Tensor):
    """A tensor over an array's own pages. It frees the copies that were made from it, when it is closed."""

    def __init__(self, array):
        self.host, self.ordinal, self.address = array.numpy(), array.__dlpack_device__()[1], gpu.address_of(array)
        self.copies = []

    def clone(self):
        return self.to(self.device)

    def to(self, device):
        """It is one `cudaMemcpyAsync`, with the source's GPU current."""
        self.copies.append(target := Tensor(0 * self.host, ordinal=device.index))
        with gpu.context(self.ordinal):
            gpu.ok(cu.cuMemcpyAsync(target.address, self.address, self.host.nbytes, 0))
            gpu.ok(cu.cuCtxSynchronize())
        copy = object.__new__(View)
        vars(copy).update(vars(target), copies=self.copies)
        return copy

    def __exit__(self, *exception):
        for copy in self.copies:
            copy.__exit__()
