"""Finds a node type's keys among its ids."""

import itertools
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from edgepack._errors import InputError
from edgepack.backend._encode import Ranker, drop_repeats
from edgepack.table._edges import MAX_NODES, Ids, Words
from edgepack.table.pipeline._crew import Crew
from edgepack.table.pipeline._scratch import Scratch
from edgepack.table.pipeline._vectors import Vector, pieces


@dataclass(frozen=True)
class KeySet:
    size: int
    first: int
    sorted: Words | None  # None where the keys are first, first + 1, ...
    ranker: Ranker

    @classmethod
    def of_range(cls, first: int, size: int) -> Self:
        return cls(_checked(size), first, None, Ranker.of_range(first, size))

    @classmethod
    def of_sorted(cls, keys: Words, scratch: Scratch) -> Self:
        first, span = int(keys[0]), int(keys[-1] - keys[0]) + 1
        if span == _checked(len(keys)):
            return cls.of_range(first, span)
        slots = scratch.array(span if span <= 3 * len(keys) else 2 * len(keys), np.uint32)
        return cls(len(keys), first, keys, Ranker.of_keys(keys, slots))


def changed_meanwhile() -> InputError:
    return InputError("the edges were changed while the table was being built from them")


def _checked(size: int) -> int:
    if size > MAX_NODES:
        raise InputError(f"the edges have {size} or more different keys; a table holds at most {MAX_NODES}")
    return size


def distinct_keys(columns: Collection[Vector], scratch: Scratch, crew: Crew) -> KeySet:
    total = sum(map(len, columns))
    if not total:
        return KeySet.of_range(0, 0)
    # The bytes that the search may take at once.
    spare = max(total if scratch.limit is None else min(total, scratch.limit // 8), 2**16)

    with crew.stage("finding nodes", 2 * total, " ids") as advance:

        def ids() -> Iterator[Ids]:
            for column in columns:
                for piece in pieces(column, crew.piece):
                    yield piece
                    advance(len(piece))

        low, high = 2**64, 0
        for least, most in crew.map(_extremes, ids()):
            low, high = min(low, least), max(high, most)
            if high - low >= spare:
                return _gathered(ids(), spare // 16, scratch, crew)
        return _marked(ids(), low, high - low + 1, scratch, crew)


def _extremes(ids: Ids) -> tuple[int, int]:
    patterns = ids if ids.dtype.kind == "u" else ids.astype(np.int64, copy=False).view(np.uint64)
    return int(patterns.min()), int(patterns.max())


def _marked(ids: Iterator[Ids], low: int, span: int, scratch: Scratch, crew: Crew) -> KeySet:
    """Where the ids' range is small: a byte for each number in it."""
    seen = scratch.array(span, np.bool_)

    def mark(piece: Ids) -> None:
        try:
            seen[np.subtract(piece, np.uint64(low), dtype=np.uint64, casting="unsafe").view(np.int64)] = True
        except IndexError:
            raise changed_meanwhile() from None

    for _ in crew.map(mark, ids):
        pass
    if (size := int(np.count_nonzero(seen))) == span:
        return KeySet.of_range(low, span)
    keys, at = scratch.array(size, np.uint64), 0
    for start in range(0, span, crew.piece):
        found = np.flatnonzero(seen[start : start + crew.piece]).view(np.uint64)
        keys[at : at + len(found)], at = found + np.uint64(low + start), at + len(found)
    return KeySet.of_sorted(keys, scratch)


def _gathered(ids: Iterator[Ids], batch: int, scratch: Scratch, crew: Crew) -> KeySet:
    """Collects the ids that are not yet known, and sorts them in whenever there are ``batch`` or half the known."""
    known, keys, size = KeySet.of_range(0, 0), np.empty(0, np.uint64), 0

    def until(full: int) -> Iterator[Ids]:
        while size < full and (piece := next(ids, None)) is not None:
            yield piece

    while (first := next(ids, None)) is not None:
        full = size + max(size // 2, batch)
        found = scratch.array(full - size + crew.in_flight, np.uint64)
        start = size
        for unknown in crew.map(known.ranker.unknown, itertools.chain([first], until(full))):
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
