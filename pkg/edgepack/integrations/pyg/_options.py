"""PyG's arguments, checked."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.sampler import NumNeighbors
from torch_geometric.sampler.base import SubgraphType
from torch_geometric.typing import EdgeTypeStr

from edgepack._arguments import choice, flag, instance
from edgepack._errors import InputError, warn
from edgepack.memory.arrays._inputs import host_ids
from edgepack.sampling._options import check_fanouts


def switch(value: object, name: str) -> bool:
    """PyG takes 0 and 1 as flags."""
    return flag(bool(value) if isinstance(value, int | np.integer) and value in (0, 1) else value, name)


def check_is_sorted(is_sorted: object) -> None:
    """It changes nothing, since the builder sorts the edges anyway. PyG takes None too."""
    if is_sorted is not None:
        switch(is_sorted, "is_sorted")


@dataclass(frozen=True)
class Options:
    subgraph_type: str = "directional"
    replace: bool = False
    disjoint: bool = False
    temporal_strategy: str = "uniform"
    time_attr: str | None = None
    weight_attr: str | None = None
    edge_ids: bool = True
    edge_values: bool = False
    sample_direction: str = "forward"

    def __post_init__(self) -> None:
        choice(self.subgraph_type, "subgraph_type", ("directional", "bidirectional", "induced"))
        choice(self.temporal_strategy, "temporal_strategy", ("uniform", "last"))
        choice(self.sample_direction, "sample_direction", ("forward", "backward"))
        for name in "replace", "disjoint", "edge_ids", "edge_values":
            object.__setattr__(self, name, switch(getattr(self, name), name))
        for name in "time_attr", "weight_attr":
            if getattr(self, name) is not None:
                instance(getattr(self, name), name, str)
        if self.temporal_strategy == "last" and self.time_attr is None:
            warn("temporal_strategy='last' is ignored, as in PyG, since there is no time_attr")
            object.__setattr__(self, "temporal_strategy", "uniform")
        if self.temporal_strategy == "last" and (self.replace or self.weight_attr is not None):
            other = "replace" if self.replace else "weight_attr"
            raise InputError(f"temporal_strategy='last' takes the latest edges, so it cannot have {other}")
        if self.edge_values and self.subgraph_type != "directional":
            raise InputError(
                f"edge_values are those of the sampled edges, which subgraph_type={self.subgraph_type!r} changes"
            )
        if self.subgraph_type == "induced" and self.trees:
            raise InputError(f"subgraph_type='induced' cannot have {'disjoint' if self.disjoint else 'time_attr'}")

    @property
    def trees(self) -> bool:
        return self.disjoint or self.time_attr is not None

    def warn_of_differences(self, used: "Options") -> None:
        """Warn of whatever was asked for here that a sampler with the options ``used`` would not do."""
        for field in fields(self):
            asked, has = (
                getattr(self, field.name),
                used.trees if field.name == "disjoint" else getattr(used, field.name),
            )
            if asked not in (field.default, has):
                warn(f"{field.name} is {asked!r}, but that of neighbor_sampler is {has!r}, which is used, as in PyG")


def subgraph_name(subgraph_type: Any, directed: bool = True) -> Any:
    name = subgraph_type.value if isinstance(subgraph_type, SubgraphType) else subgraph_type
    if switch(directed, "directed"):
        return name
    if name not in ("directional", "induced"):
        raise InputError(f"directed=False means subgraph_type='induced', but that is {name!r}")
    warnings.warn("PyG has deprecated directed=False for subgraph_type='induced'", stacklevel=3)
    return "induced"


def read_fanouts(num_neighbors: Any, edge_types: Sequence[Any], replace: bool) -> Any:
    """A list for a graph without types or without edge types, and otherwise one for each edge type."""
    values, default = num_neighbors, None
    if isinstance(num_neighbors, NumNeighbors):
        values, default = num_neighbors.values, num_neighbors.default
    if not isinstance(values, Mapping) or None in edge_types:
        fanouts = list(check_fanouts(values, replace, "num_neighbors"))
        return dict.fromkeys(edge_types, fanouts) if any(edge_types) else fanouts
    given = {edge_type_named(key, edge_types, "num_neighbors"): each for key, each in values.items()}
    by_type = {}
    for kind in edge_types:
        if (each := given.get(kind, default)) is None:
            raise InputError(f"num_neighbors lacks the edge type {kind!r}; zeros say not to follow it")
        by_type[kind] = list(check_fanouts(each, replace, f"num_neighbors[{kind!r}]"))
    if len(lengths := sorted({len(each) for each in by_type.values()})) > 1:
        raise InputError(f"num_neighbors must have as many hops for each edge type, but has lists of lengths {lengths}")
    return by_type


def edge_type_named(name: Any, edge_types: Sequence[Any], argument: str) -> Any:
    """PyG's ways to name one: in full, by its relation, by its two ends, or as "source__relation__target"."""
    wanted = tuple(name) if isinstance(name, list) else name.to_tuple() if isinstance(name, EdgeTypeStr) else name
    for forms in (
        lambda kind: (kind, "__".join(kind)),
        lambda kind: (kind[::2],) * (kind[1] == "to"),
        lambda kind: (kind[1], kind[::2]),
    ):
        if len(named := [kind for kind in edge_types if wanted in forms(kind)]) == 1:
            return named[0]
    raise InputError(f"unknown edge type {name!r} in {argument}; the graph has {', '.join(map(repr, edge_types))}")


def as_vector(values: Any) -> Any:
    """A single column, as ``nonzero()`` and OGB's data sets have them, stands for its entries."""
    return values[:, 0] if isinstance(values, Tensor | np.ndarray) and values.shape[1:] == (1,) else values


def one_each(values: Any, name: str, count: int, unit: str, *, rows: bool = False) -> Tensor | None:
    """``values`` as a tensor with a number, or with ``rows`` a row of any shape, for each of ``count`` ``unit``."""
    if values is None:
        return None
    values = values if rows else as_vector(values)
    if not isinstance(values, Tensor):
        try:  # PyTorch would round a list of times to float32.
            values = torch.tensor(values) if rows else torch.from_numpy(host_ids(values, name, any_number=True).copy())
        except (TypeError, RuntimeError) as error:
            raise InputError(f"{name} must be numbers that a tensor can hold: {error}") from error
    if (values.shape[:1] if rows else values.shape) != (count,):
        raise InputError(f"{name} has the shape {tuple(values.shape)}, but there are {count} {unit}")
    return values if rows else values.detach()
