"""The arrays that describe edges on the host, and checks of a caller's ids."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgepack._errors import InputError

Ids = NDArray[Any]
Words = NDArray[np.uint64]
Indices = NDArray[np.uint32]

MAX_NODES = 2**32 - 1
NO_INDEX = 2**32 - 1


def cut_rows(degrees: NDArray[np.uint32], edges: int) -> NDArray[np.int64]:
    """Where to cut the rows, from 0 to their number, so that each range has at most twice ``edges`` or is one row."""
    ends = np.cumsum(degrees, dtype=np.int64)
    cuts = ends.searchsorted(np.arange(edges, ends[-1] if len(ends) else 0, edges), "right")
    return np.unique(np.concatenate([[0, len(degrees)], cuts, cuts[degrees[cuts] > edges] + 1]))


def check_below(ids: Ids, name: str, num_nodes: int) -> None:
    if len(ids) and not 0 <= int(ids.min()) <= int(ids.max()) < num_nodes:
        at = int(((ids < 0) | (ids >= num_nodes)).argmax())
        raise InputError(f"{name}[{at}] is {ids[at]}, but with num_nodes={num_nodes} ids are 0 to {num_nodes - 1}")


def check_indptr(indptr: Ids, entries: int) -> None:
    if not 0 < len(indptr) <= MAX_NODES + 1:
        raise InputError(f"indptr must have from 1 to {MAX_NODES + 1} entries, not {len(indptr)}")
    if indptr[0] != 0:
        raise InputError(f"indptr[0] must be 0, not {indptr[0]}")
    if (falls := indptr[1:] < indptr[:-1]).any():
        at = int(falls.argmax()) + 1
        raise InputError(f"indptr must not fall, but indptr[{at}] is {indptr[at]}, after {indptr[at - 1]}")
    if int(indptr[-1]) != entries:
        raise InputError(f"indptr ends at {indptr[-1]}, but indices has {entries} entries")
