import numpy as np
from numpy.typing import NDArray

_Encoded = tuple[NDArray[np.uint64], NDArray[np.uint64]]  # The bit at which each row starts, and the words.

def merge_rows(
    first: int,
    degrees: NDArray[np.uint32],
    neighbors: NDArray[np.uint32],
    expired: NDArray[np.bool_] | None,
    *,
    row_map: NDArray[np.uint32] | None,
    neighbor_map: NDArray[np.uint32] | None,
    removed: NDArray[np.uint64],
    added: NDArray[np.uint64],
    dedupe: bool,
    with_sources: bool,
) -> tuple[NDArray[np.uint64], NDArray[np.int64], int]:
    """The pairs; where each came from, if that is wanted; and how many added edges were repeats."""

def splice_rows(old: _Encoded, fresh: _Encoded, is_fresh: NDArray[np.bool_]) -> _Encoded:
    """``old`` must also have the start of the row after the last that is taken from it."""
