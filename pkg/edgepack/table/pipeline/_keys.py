"""Finds a node type's keys among its ids."""

import itertools
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from edgepack._errors import InputError
from edgepack.backend._encode import Ranker, drop_repeats
from edgepack.table._edges import MAX_NODES, Ids, Words
from edgepack.table.pipeline._context import BuildContext
from edgepack.table.pipeline._scratch import Scratch
from edgepack.table.pipeline._vectors import Vector, pieces


@dataclass(frozen=True)
class KeySet:
    size: int
    first: int
    sorted: Words | None  # None where the keys are consecutive, or once they have been encoded.
    ranker: Ranker

    @classmethod
    def of_range(cls, first: int, size: int) -> Self:
        return cls(_checked_count(size), first, None, Ranker.of_range(first, size))

    @classmethod
    def of_sorted(cls, keys: Words, scratch: Scratch) -> Self:
        first, span = int(keys[0]), int(keys[-1] - keys[0]) + 1
        if span == _checked_count(len(keys)):
            return cls.of_range(first, span)
        return cls(len(keys), first, keys, Ranker.of_keys(keys, scratch.array))


def inputs_changed_error() -> InputError:
    return InputError("the edges were changed while the table was being built from them")


def _checked_count(size: int) -> int:
    if size > MAX_NODES:
        raise InputError(f"the edges have {size} or more different keys; a table holds at most {MAX_NODES}")
    return size


def distinct_keys(columns: Collection[Vector], context: BuildContext) -> KeySet:
    total, limit = sum(map(len, columns)), context.scratch.limit
    if not total:
        return KeySet.of_range(0, 0)
    spare_bytes = max(total if limit is None else min(total, limit // 8), 2**16)

    with context.progress("finding nodes", 2 * total, " ids") as advance:

        def ids() -> Iterator[Ids]:
            for column in columns:
                for piece in pieces(column, context.piece_size):
                    yield piece
                    advance(len(piece))

        low, high = 2**64, 0
        for least, most in context.workers.map(_extremes, ids()):
            low, high = min(low, least), max(high, most)
            if high - low >= spare_bytes:
                return _keys_by_sorting(ids(), spare_bytes // 16, context)
        return _keys_by_marking(ids(), low, high - low + 1, context)


def _extremes(ids: Ids) -> tuple[int, int]:
    patterns = ids if ids.dtype.kind == "u" else ids.astype(np.int64, copy=False).view(np.uint64)
    return int(patterns.min()), int(patterns.max())


def _keys_by_marking(ids: Iterator[Ids], low: int, span: int, context: BuildContext) -> KeySet:
    """Marks a byte for each id, which is quickest where their range is small."""
    scratch, step = context.scratch, context.piece_size
    seen = scratch.array(span, np.bool_)

    def mark(piece: Ids) -> None:
        try:
            seen[np.subtract(piece, np.uint64(low), dtype=np.uint64, casting="unsafe").view(np.int64)] = True
        except IndexError:
            raise inputs_changed_error() from None

    for _ in context.workers.map(mark, ids):
        pass
    if (size := int(np.count_nonzero(seen))) == span:
        return KeySet.of_range(low, span)
    keys, at = scratch.array(size, np.uint64), 0
    for start in range(0, span, step):
        found = np.flatnonzero(seen[start : start + step]).view(np.uint64)
        keys[at : at + len(found)], at = found + np.uint64(low + start), at + len(found)
    return KeySet.of_sorted(keys, scratch)


def _keys_by_sorting(ids: Iterator[Ids], batch: int, context: BuildContext) -> KeySet:
    """Collects the ids that are not yet known, and sorts them in whenever there are ``batch`` or half the known."""
    scratch, in_flight = context.scratch, context.piece_size * context.workers.in_flight
    known, keys, size = KeySet.of_range(0, 0), np.empty(0, np.uint64), 0

    def until(full: int) -> Iterator[Ids]:
        while size < full and (piece := next(ids, None)) is not None:
            yield piece

    while (first := next(ids, None)) is not None:
        full = size + max(size // 2, batch)
        found = scratch.array(full - size + in_flight, np.uint64)
        start = size
        for unknown in context.workers.map(known.ranker.unknown, itertools.chain([first], until(full))):
            found[size - start :][: len(unknown)], size = unknown, size + len(unknown)
        if size > start:
            del known
            found[: size - start].sort()
            found = drop_repeats(found[: size - start])
            size = start + len(found)
            keys = np.concatenate([keys, found], out=scratch.array(size, np.uint64))
            del found
            keys.sort()
            known = KeySet.of_sorted(keys, scratch)
    return known
