"""From a caller's edges to what the encoder takes: sorted keys, and sorted pairs of indices."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgepack._errors import InputError
from edgepack.backend._encode import drop_repeats, pack_edges, sort_with_ids

Ids = NDArray[Any]
Words = NDArray[np.uint64]

MAX_NODES = 2**32 - 1


@dataclass(frozen=True)
class KeySet:
    size: int
    first: int
    sorted: Words | None  # None where the keys are first, first + 1, ...


def distinct_keys(*columns: Ids) -> KeySet:
    # A column at a time, so that only one is ever copied whole.
    keys = _distinct(
        np.concatenate([np.empty(0, np.uint64), *(_distinct(column.astype(np.uint64)) for column in columns)])
    )
    if len(keys) > MAX_NODES:
        raise InputError(f"the edges have {len(keys)} different keys; a table holds at most {MAX_NODES}")
    first, last = (int(keys[0]), int(keys[-1])) if len(keys) else (0, -1)
    return KeySet(len(keys), first, None if last - first + 1 == len(keys) else keys)


def _distinct(values: Words) -> Words:
    values.sort()
    return drop_repeats(values).copy()


def check_below(ids: Ids, name: str, num_nodes: int) -> None:
    if len(ids) and not 0 <= int(ids.min()) <= int(ids.max()) < num_nodes:
        at = int(((ids < 0) | (ids >= num_nodes)).argmax())
        raise InputError(f"{name}[{at}] is {ids[at]}, but with num_nodes={num_nodes} ids are 0 to {num_nodes - 1}")


def packed_pairs(rows: Ids, neighbors: Ids, keys: KeySet, targets: KeySet, mirror: bool, threads: int) -> Words:
    """``row << 32 | neighbour`` for every edge, and with ``mirror`` then for every reverse edge."""
    pairs = np.empty(len(rows) * (1 + mirror), np.uint64)
    if pack_edges(rows, neighbors, keys, targets, mirror, pairs, threads) < len(rows):
        raise InputError("the edges were changed while the table was being built from them")
    return pairs


def sort_pairs(pairs: Words, dedupe: bool) -> Words:
    """In place."""
    pairs.sort()
    pairs = pairs[: pairs.searchsorted(np.uint64(2**64 - 1))]  # The places of loops' mirror images.
    return drop_repeats(pairs) if dedupe else pairs


def sort_pairs_with_ids(pairs: Words, inputs: int, rows: int, dedupe: bool, threads: int) -> tuple[Words, Words]:
    """With each one's row in the input. Of repeated edges, ``dedupe`` keeps the first."""
    pairs, ids = sort_with_ids(pairs, inputs, rows, threads)
    if dedupe and len(pairs):
        first = np.concatenate([[True], pairs[1:] != pairs[:-1]])
        return pairs[first], ids[first]
    return pairs, ids


def csr_rows(indptr: Ids, entries: int) -> Ids:
    """The row of each entry of a CSR matrix."""
    if not 0 < len(indptr) <= MAX_NODES + 1:
        raise InputError(f"indptr must have from 1 to {MAX_NODES + 1} entries, not {len(indptr)}")
    if indptr[0] != 0:
        raise InputError(f"indptr[0] must be 0, not {indptr[0]}")
    if (falls := indptr[1:] < indptr[:-1]).any():
        at = int(falls.argmax()) + 1
        raise InputError(f"indptr must not fall, but indptr[{at}] is {indptr[at]}, after {indptr[at - 1]}")
    if int(indptr[-1]) != entries:
        raise InputError(f"indptr ends at {indptr[-1]}, but indices has {entries} entries")
    return np.repeat(np.arange(len(indptr) - 1, dtype=np.uint32), np.diff(indptr).astype(np.intp))
