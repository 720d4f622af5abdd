from collections.abc import Callable
from typing import final

import numpy as np
from numpy.typing import NDArray

from edgepack.memory.allocator._heap import Block
from edgepack.memory.arrays._array import Array
from edgepack.memory.arrays._call import Call
from edgepack.partition._engine import RemoteStep
from edgepack.partition._routed import Routed
from edgepack.sampling._batch_run import BatchRun
from edgepack.sampling._compiled import CompiledRecipe
from edgepack.sampling._seeds import Seeds
from edgepack.table._view import GraphView

def request_bytes(temporal: bool) -> int: ...

@final
class RemoteRun(BatchRun):
    def __init__(
        self,
        call: Call,
        table: GraphView,
        seeds: Seeds,
        kept: list[Block],
        owner: str,
        draw_hop: Callable[[RemoteRun, int, list[int]], list[int]],
    ) -> None: ...
    @property
    def random_state(self) -> int: ...
    def list_centers(self, call: Call, steps: list[tuple[int, int]]) -> Array: ...
    def receive(
        self,
        steps: list[RemoteStep],
        kind_sizes: list[int],
        routed: Routed,
        inbox: Array,
        edge_counts: NDArray[np.int64],
    ) -> None: ...

def serve(
    call: Call,
    table: GraphView,
    compiled: CompiledRecipe,
    steps: list[RemoteStep],
    inbox: Array,
    random_states: list[int],
    center_counts: NDArray[np.int64],
) -> tuple[Array, NDArray[np.int64], NDArray[np.int64]]: ...
