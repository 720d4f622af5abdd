"""The times that a table stores for its nodes, as PyG's functions read a tensor of them."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from edgepack._errors import InputError
from edgepack._forks import cached_property
from edgepack.integrations.pyg._stores import node_counts, query
from edgepack.table._schema import schema_of
from edgepack.table._stored import StoredGraph, image_of


class StoredNodeTimes:
    """It is indexed by keys. A node without a time counts as earlier than all others."""

    def __init__(self, graph: StoredGraph, node_type: str | None) -> None:
        self._graph, self._node_type = graph, node_type

    @cached_property
    def _by_index(self) -> tuple[Tensor, Tensor]:
        """Whether each node has a time, and that time."""
        has_time, times = image_of(self._graph).host_node_times(
            schema_of(self._graph).node_type_number(self._node_type)
        )
        if times.dtype.kind == "u":  # PyTorch cannot compare these.
            times = times.astype(np.int64 if times.max(initial=0) < 2**63 else np.float64)
        filled = np.full(len(has_time), -np.inf if times.dtype.kind == "f" else np.iinfo(np.int64).min)
        filled[has_time] = times.view(filled.dtype)
        return torch.from_numpy(has_time), torch.from_numpy(filled)

    def __getitem__(self, keys: Tensor) -> Tensor:
        return self._by_index[1][self._indices(keys)].view(keys.shape)

    def of_seeds(self, keys: Tensor) -> Tensor:
        has_time, times = (each[self._indices(keys)] for each in self._by_index)
        if not has_time.all():
            raise InputError(
                f"the seed {int(keys[~has_time][0])} has no time of its own, so time_attr needs input_time"
            )
        return times

    def argmin(self) -> Tensor:
        return query(self._graph, "keys_at", self._by_index[1].argmin().view(1), self._node_type).view(torch.int64)[0]

    def _indices(self, keys: Tensor) -> Tensor:
        return query(self._graph, "index", keys.reshape(-1), self._node_type)


def stored_node_times(graph: StoredGraph) -> dict[Any, StoredNodeTimes]:
    """For each node type that has any."""
    kinds = zip(node_counts(graph), schema_of(graph).node_types, strict=True)
    return {kind: StoredNodeTimes(graph, kind) for kind, nodes in kinds if nodes.times}
