"""Paddle: a loader."""

import functools
from typing import Any

import numpy as np

from edgepack.integrations._loader import BaseLoader, Fields
from edgepack.integrations._require import cannot_use_gpu, require
from edgepack.memory.arrays._array import alias

paddle = require("paddle", "paddle")

__all__ = ["Loader"]


class Loader(BaseLoader):
    __doc__ = BaseLoader.__doc__

    def _ranks(self) -> tuple[int, int]:
        return paddle.distributed.get_rank(), paddle.distributed.get_world_size()

    def _side_stream(self, gpu: int) -> object:
        if not paddle.is_compiled_with_cuda():
            raise cannot_use_gpu("Paddle", f"cuda:{gpu}", "Install paddlepaddle-gpu")
        return _side_stream(gpu)

    # Paddle knows an import by its address, and of two at one address it never releases the first. So the rows of
    # edge_index are sliced rather than imported, and an empty array, whose address is null, is made anew.

    def _hand_over(self, fields: Fields, place: Any) -> Any:
        rows = [name for name in ("neighbor", "center") if fields.pop(name, None) is not None]
        batch = super()._hand_over(fields, place)
        for row, name in enumerate(rows):
            edges = batch.edge_index
            setattr(batch, name, {kind: edges[kind][row] for kind in edges} if isinstance(edges, dict) else edges[row])
        return batch

    def _tensor(self, array: Any) -> Any:
        # Paddle computes with neither type. A key is only its 64 bits, and a date is its integer.
        if array.dtype == np.uint64 or array.dtype.kind == "M":
            array = array.view(np.int64) if isinstance(array, np.ndarray) else alias(array, np.dtype(np.int64))
        if not array.nbytes:
            return paddle.to_tensor(np.empty(array.shape, array.dtype), place=array.device.replace("cuda", "gpu"))
        if array.device != "cpu":  # Paddle destroys a stream that nobody holds.
            array.record_stream(paddle.device.current_stream(paddle.CUDAPlace(array.__dlpack_device__()[1])))
        return paddle.from_dlpack(array)


@functools.cache
def _side_stream(gpu: int) -> object:
    return paddle.device.Stream(paddle.CUDAPlace(gpu), priority=1)
