"""Packs edges into records, and deals those into ranges of rows until each range is small enough to sort."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from edgepack.backend import _encode
from edgepack.table._columns import time_codes
from edgepack.table._edges import Words
from edgepack.table.pipeline._crew import Crew
from edgepack.table.pipeline._keys import KeySet, changed_meanwhile
from edgepack.table.pipeline._scratch import Scratch, Tape
from edgepack.table.pipeline._vectors import Vector, pieces

V = TypeVar("V", bound=Vector, covariant=True)

# The most in a slab, unless it is one row. It then fits a core's cache; and a row, a neighbour and a place within the
# slab fit one word. Neither depends on the limit or on the threads, so the table's bytes do not.
SLAB_WORDS, SLAB_ROWS = 2**17, 2**15
_FEWEST_BITS, _MOST_BITS = 4, 8  # Of the row, that one dealing settles.


@dataclass(frozen=True)
class Edges(Generic[V]):
    """One relation's checked inputs, on the host."""

    src: V
    dst: V
    direction: str
    dedupe: bool
    weights: V | None
    times: V | None
    edge_ids: bool

    @property
    def fields(self) -> list[str]:
        """The words of a record, after the pair."""
        timed = self.times is not None
        wanted = {"ids": self.edge_ids or timed, "weights": self.weights is not None, "times": timed}
        return [name for name, present in wanted.items() if present]


@dataclass(frozen=True)
class Bucket:
    """The records of a range of rows, in the order of the input."""

    rows: range
    width: int
    tape: Tape

    def __len__(self) -> int:
        return len(self.tape) // (8 * self.width)

    def pop(self, most: int) -> Words:
        return self.tape.pop(min(most, len(self)) * self.width, np.uint64).reshape(-1, self.width)


class _Dealer:
    """Cuts ``rows``, which have about ``size`` records, into buckets of about half a slab."""

    def __init__(self, rows: range, size: int, width: int, scratch: Scratch) -> None:
        slabs = _slabs(rows, size, width)
        bits = min(max((2 * slabs - 1).bit_length(), _FEWEST_BITS), _MOST_BITS) if slabs > 1 else 0
        self._first, self._shift = rows.start, max((len(rows) - 1).bit_length() - bits, 0)
        step = 1 << self._shift
        self.buckets = [Bucket(rows[at : at + step], width, Tape(scratch)) for at in range(0, len(rows), step)]

    def deal(self, records: Words) -> tuple[Words, list[int]]:
        return _encode.deal(records, self._first, self._shift, len(self.buckets))

    def keep(self, records: Words, ends: list[int]) -> None:
        for bucket, start, end in zip(self.buckets, [0, *ends], ends, strict=False):
            if end > start:
                bucket.tape.append(records[start:end])


def _slabs(rows: range, size: int, width: int) -> int:
    return max(-(-size * width // SLAB_WORDS), -(-len(rows) // SLAB_ROWS))


def distribute(edges: Edges[Vector], keys: KeySet, targets: KeySet, scratch: Scratch, crew: Crew) -> list[Bucket]:
    """The last reading of ``edges``."""
    mirror, fields, total = edges.direction == "both", edges.fields, len(edges.src)
    width, ends = 1 + len(fields), [edges.dst, edges.src] if edges.direction == "in" else [edges.src, edges.dst]
    dealer = _Dealer(range(keys.size), total * (1 + mirror), width, scratch)
    step = max(crew.piece // (width * (1 + mirror)), 1)

    def pack(piece: tuple[Any, ...]) -> tuple[Words, list[int]]:
        start, rows, neighbors = piece[:3]
        extras = np.empty((len(rows), len(fields)), np.uint64)
        given: Iterator[NDArray[Any]] = iter(piece[3:])
        for word, field in zip(extras.T, fields, strict=True):
            if field == "ids":
                word[:] = np.arange(start, start + len(rows))
            elif field == "weights":
                word.view(np.float64)[:] = next(given)
            else:
                word[:] = time_codes(next(given))
        records = _encode.pack_edges(rows, neighbors, keys.ranker, targets.ranker, mirror, extras)
        if records is None:
            raise changed_meanwhile()
        return dealer.deal(records)

    vectors = [*ends, *(column for column in (edges.weights, edges.times) if column is not None)]
    inputs = zip(range(0, total, step), *(pieces(vector, step, last=True) for vector in vectors), strict=True)
    with crew.stage("grouping", total) as advance:
        for start, dealt in zip(range(0, total, step), crew.map(pack, inputs), strict=True):
            dealer.keep(*dealt)
            advance(min(step, total - start))
    return dealer.buckets


def slabs_of(bucket: Bucket, scratch: Scratch, crew: Crew) -> Iterator[tuple[range, Words]]:
    """Empties the bucket, on the caller's thread."""
    crew.check()
    if len(bucket.rows) == 1 or _slabs(bucket.rows, len(bucket), bucket.width) == 1:
        yield bucket.rows, bucket.pop(len(bucket))
        return
    dealer = _Dealer(bucket.rows, len(bucket), bucket.width, scratch)
    while len(bucket):
        crew.check()
        dealer.keep(*dealer.deal(bucket.pop(max(crew.piece // bucket.width, 1))))
    for smaller in dealer.buckets:
        yield from slabs_of(smaller, scratch, crew)
