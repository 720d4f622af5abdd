"""PyTorch: a loader, propagation with gradients, a table shared by ranks, updated embeddings, and an allocator."""

import itertools
import os
from typing import Any, Self

from edgepack.integrations._loader import BaseLoader, LoadedBatch, converted
from edgepack.integrations._require import cannot_use_gpu, require
from edgepack.integrations._torch_allocator import use_reservation
from edgepack.integrations._torch_devices import to_device
from edgepack.integrations._torch_embedding import update_embedding
from edgepack.integrations._torch_propagate import infer_layerwise, propagate
from edgepack.integrations._torch_ranks import job_store, once_per_machine, ranks

torch = require("torch", "torch")

__all__ = ["Loader", "infer_layerwise", "once_per_machine", "propagate", "update_embedding", "use_reservation"]

# This numbers the loaders that split their seeds, which every rank makes in the same order.
_serials = itertools.count()


class _TensorBatch(LoadedBatch):
    def to(self, device: object, non_blocking: bool = False) -> Self:
        """A batch with every tensor on ``device``. Those that are there already are not copied."""
        moved = converted(vars(self), torch.Tensor, lambda tensor: to_device(tensor, device, non_blocking=non_blocking))
        return type(self)(self._revisit, **moved)

    def __repr__(self) -> str:
        return super().__repr__().replace(type(self).__name__, LoadedBatch.__name__, 1)


class Loader(BaseLoader):
    __doc__ = BaseLoader.__doc__
    _batch_class = _TensorBatch

    def _ranks(self) -> tuple[int, int]:
        return ranks()

    def _first_ranks_value(self, value: str) -> str:
        # This uses the group's store, since a collective would hang if only some ranks made this loader.
        try:
            store = job_store(f"loader/{os.environ.get('TORCHELASTIC_RESTART_COUNT', 0)}")
            return str(store.compare_set(str(next(_serials)), "", value).decode())
        except RuntimeError:  # The rank that served the store may have finished.
            return value

    def _side_stream(self, gpu: int) -> object:
        if not torch.cuda.is_available():
            raise cannot_use_gpu("PyTorch", f"cuda:{gpu}", "Install a CUDA build of it")
        return torch.cuda.Stream(gpu, priority=-1).cuda_stream  # PyTorch's pool of streams is never destroyed.

    def _tensor(self, array: Any) -> Any:
        return torch.from_dlpack(array)
