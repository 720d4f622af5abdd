"""Random walks from tensors to tensors, for the classes that PyG builds on them."""

from typing import Any

from torch import Tensor

import edgepack as ep
from edgepack._errors import InputError
from edgepack.integrations._torch_devices import current_stream, to_host
from edgepack.integrations.pyg._devices import memory_for
from edgepack.integrations.pyg._options import Options
from edgepack.integrations.pyg._pickling import pickled
from edgepack.integrations.pyg._random import draw_seed
from edgepack.integrations.pyg._stores import query
from edgepack.integrations.pyg._tables import Source
from edgepack.table._stored import check_whole

_WORKER_KEYWORDS = "num_workers", "persistent_workers", "prefetch_factor", "multiprocessing_context", "timeout"


def outgoing_table(data: Any, edge_ids: bool, memory: ep.Reservation | None) -> Any:
    source = Source(data, Options(edge_ids=edge_ids, sample_direction="backward"))
    return source.table(memory_for(data, None, memory), private=memory is None)


def check_own_table(graph: Any, name: str, memory: object) -> Any:
    if memory is not None:
        raise InputError(f"memory is for edges in tensors; the table given as {name} has its reservation already")
    return check_whole(graph, "a walk model of PyG's")


def loader_keywords(graph: Any, keywords: dict[str, Any]) -> dict[str, Any]:
    """Worker processes cannot share a GPU's context, so there the loop's own process samples."""
    on_host = graph.memory.devices[0] == "cpu"
    return {name: value for name, value in keywords.items() if on_host or name not in _WORKER_KEYWORDS}


class Walker:
    """A RandomWalker that can be pickled. Each call takes its seed from PyTorch's generator."""

    def __init__(self, graph: Any, steps: int, **options: Any) -> None:
        self._walker, self._options = ep.RandomWalker(graph, steps, **options), options

    @property
    def graph(self) -> Any:
        return self._walker.graph

    def with_options(self, steps: int, **options: Any) -> "Walker":
        is_same = (steps, options) == (self._walker.steps, self._options)
        return self if is_same else Walker(self.graph, steps, **options)

    def walk(self, starts: Tensor) -> tuple[Tensor, Tensor]:
        """The indices that are visited from these indices, and each walk's length, on the host."""
        keys = query(self.graph, "keys_at", starts.cpu(), self._walker.start_type)
        walks = self._walker.walk(keys, random_seed=draw_seed(), stream=current_stream(self._walker.device))
        return to_host(walks.indices), to_host(walks.lengths)

    def __reduce__(self) -> tuple[Any, ...]:
        return _walker, (pickled(self.graph), self._walker.steps, self._options)


def _walker(graph: Any, steps: int, options: dict[str, Any]) -> Walker:
    return Walker(graph, steps, **options)
