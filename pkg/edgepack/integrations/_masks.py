"""Seeds that are given as a mask, or not at all."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgepack._errors import InputError
from edgepack.table._schema import schema_of
from edgepack.table._stored import StoredGraph, image_of
from edgepack.table._tensors import host_values

AT_ONCE = 2**17  # One query gets this many keys, so that reading the seeds takes little of the reservation.


def is_mask(values: Any) -> bool:
    if isinstance(values, list | tuple):
        return bool(values) and all(isinstance(value, bool | np.bool_) for value in values)
    return "bool" in str(getattr(values, "type" if hasattr(values, "to_pylist") else "dtype", "")).lower()


def masked_keys(
    graph: StoredGraph, node_type: int, mask: Any, name: str, stream: object
) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
    """Returns the keys that ``mask`` marks, or without one all keys, and then the mask. Both are on the host."""
    count = schema_of(graph).node_types[node_type].size
    if mask is not None:
        mask, _ = host_values(mask, name, None)
        if mask.shape != (count,):
            raise InputError(
                f"{name} is a mask of shape {mask.shape}, but there are {count} nodes. "
                "Give one entry for each node, in index order, or give the nodes themselves."
            )
        image_of(graph).warn_of_signed_order(
            node_type, name, f"Give the keys themselves as {name}, rather than a mask."
        )
    parts = []
    for start in range(0, max(count, 1), AT_ONCE):
        keys = image_of(graph).keys(node_type, start, start + AT_ONCE, stream).numpy(stream=stream)
        parts.append(keys.copy() if mask is None else keys[mask[start : start + AT_ONCE]])
    return np.concatenate(parts), mask
