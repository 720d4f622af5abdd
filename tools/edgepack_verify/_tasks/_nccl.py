"""One rank of an all-reduce through PyTorch. It needs nothing of edgepack."""

import numpy as np
from numpy.typing import NDArray

from edgepack_verify._tasks import Finding, Result, Step
from edgepack_verify._tasks._bytes import require_same
from edgepack_verify._tasks._packages import load

_VALUES = 1 << 20


def share_of(rank: int) -> NDArray[np.float32]:
    """Small whole numbers, whose sum is exact in any order. None is 0, so a lost share shows in every value."""
    return np.random.default_rng(rank).integers(1, 1024, _VALUES).astype(np.float32)


def check(step: Step, devices: list[str], rank: int, store: str) -> Result:
    torch, distributed = load(step, "torch", "no-torch"), load(step, "torch.distributed", "no-torch")
    device, ranks = devices[rank], len(devices)
    backend = "gloo" if device == "cpu" else "nccl"
    step("look for the back end")
    if not distributed.is_available() or not distributed.is_backend_available(backend):
        raise Finding("no-torch", f"PyTorch {torch.__version__} was built without {backend}")
    try:
        step("copy to the GPU", device)
        if backend == "nccl":
            torch.cuda.set_device(device)
        values = torch.from_numpy(share_of(rank)).to(device)
        step("wait for the other ranks")  # They may still be importing, which is no fault of a GPU.
        meeting = distributed.FileStore(store, ranks)
        meeting.set(f"ready {rank}", "")
        meeting.wait([f"ready {other}" for other in range(ranks)])
        step("all-reduce", *devices)
        distributed.init_process_group(backend, store=meeting, rank=rank, world_size=ranks)
        distributed.all_reduce(values)
        found = values.cpu().numpy()
    except RuntimeError as error:
        raise Finding("nccl", f"{type(error).__name__}: {error}") from error
    step("compare")
    require_same(found, np.sum([share_of(other) for other in range(ranks)], axis=0), f"sums on {device}", "nccl")
    return f"every rank has all {_VALUES} sums right, with PyTorch {torch.__version__}", {"torch": torch.__version__}
