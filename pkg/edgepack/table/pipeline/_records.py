"""Packs edges into records, and splits those by row, as a radix sort does, until each range of rows is a run.

A run is a range of rows, with all their edges, that is small enough for one thread to sort and encode.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from edgepack.backend import _encode
from edgepack.table._columns import time_codes
from edgepack.table._edges import Words
from edgepack.table.pipeline._context import BuildContext
from edgepack.table.pipeline._keys import KeySet, inputs_changed_error
from edgepack.table.pipeline._queue import ByteQueue
from edgepack.table.pipeline._scratch import Scratch
from edgepack.table.pipeline._vectors import Vector, pieces

V = TypeVar("V", bound=Vector, covariant=True)

# A run is no larger than this, unless it is one row. It then fits a core's cache, and a row, a neighbour and a place in
# the run fit one word. Neither size depends on the limit or on the threads, so the table's bytes do not either.
RUN_WORDS, RUN_ROWS = 2**17, 2**15
_FEWEST_BITS, _MOST_BITS = 4, 8  # One split goes by so many bits of the row's index.


@dataclass(frozen=True)
class Edges(Generic[V]):
    """One relation's checked inputs, on the host."""

    src: V
    dst: V
    direction: str
    dedupe: bool | None  # None in an update of a table that does not record it.
    weights: V | None
    times: V | None
    edge_ids: bool
    weight_bits: int | None
    neighbor_times: Words | None = None  # For edges without times: a number by index, which orders their neighbours.
    reused: bool = False  # Whether the vectors will be read again, for the reverse relation.

    @property
    def has_order(self) -> bool:
        """Whether a row's edges have an order of time."""
        return self.times is not None or self.neighbor_times is not None

    @property
    def vectors(self) -> list[V]:
        """The keys of the rows and of the neighbours, and then any weights and times."""
        ends = [self.dst, self.src] if self.direction == "in" else [self.src, self.dst]
        return [*ends, *(column for column in (self.weights, self.times) if column is not None)]

    @property
    def fields(self) -> list[str]:
        """The names of a record's words after the first, which is the pair ``row << 32 | neighbour``."""
        weighted, timed = self.weights is not None, self.times is not None
        wanted = {"ids": self.edge_ids or self.has_order, "weights": weighted, "times": timed}
        return [name for name, present in wanted.items() if present]

    def reversed(self) -> Self:
        return replace(self, src=self.dst, dst=self.src)


@dataclass(frozen=True)
class Bucket:
    """The records of a range of rows, in the order of the input."""

    rows: range
    width: int
    queue: ByteQueue

    def __len__(self) -> int:
        return len(self.queue) // (8 * self.width)

    def pop(self, most: int) -> Words:
        return self.queue.pop(min(most, len(self)) * self.width, np.uint64).reshape(-1, self.width)


class _Splitter:
    """Cuts ``rows``, which have about ``size`` records, into buckets of about half a run."""

    def __init__(self, rows: range, size: int, width: int, scratch: Scratch) -> None:
        runs = _runs_needed(rows, size, width)
        bits = min(max((2 * runs - 1).bit_length(), _FEWEST_BITS), _MOST_BITS) if runs > 1 else 0
        self._first, self._shift = rows.start, max((len(rows) - 1).bit_length() - bits, 0)
        step = 1 << self._shift
        self.buckets = [Bucket(rows[at : at + step], width, ByteQueue(scratch)) for at in range(0, len(rows), step)]

    def scatter(self, records: Words) -> tuple[Words, list[int]]:
        """Orders records by bucket for ``append``. It changes nothing, so any thread may call it."""
        return _encode.scatter(records, self._first, self._shift, len(self.buckets))

    def append(self, records: Words, ends: list[int]) -> None:
        for bucket, start, end in zip(self.buckets, [0, *ends], ends, strict=False):
            if end > start:
                bucket.queue.append(records[start:end])


def _runs_needed(rows: range, size: int, width: int) -> int:
    return max(-(-size * width // RUN_WORDS), -(-len(rows) // RUN_ROWS))


def group_by_row(edges: Edges[Vector], keys: KeySet, targets: KeySet, context: BuildContext) -> list[Bucket]:
    """The first split. It uses up the lazy vectors of ``edges``, whose scratch space then goes to the buckets."""
    copies, width, total = 1 + (edges.direction == "both"), 1 + len(edges.fields), len(edges.src)
    splitter = _Splitter(range(keys.size), total * copies, width, context.scratch)
    step = context.piece_size // (width * copies)

    def pack(piece: tuple[Any, ...]) -> tuple[Words, list[int]]:
        return splitter.scatter(records_of(edges, keys, targets, *piece))

    inputs = zip(range(0, total, step), *(pieces(v, step, last=not edges.reused) for v in edges.vectors), strict=True)
    with context.progress("grouping", total) as advance:
        for start, scattered in zip(range(0, total, step), context.workers.map(pack, inputs), strict=True):
            splitter.append(*scattered)
            advance(min(step, total - start))
    return splitter.buckets


def records_of(edges: Edges[Vector], keys: KeySet, targets: KeySet, first_id: int, *piece: NDArray[Any]) -> Words:
    """``piece`` has a part of each of ``edges.vectors``. A mirror's record follows that of its edge."""
    rows, neighbors, *others = piece
    extras, given = np.empty((len(rows), len(edges.fields)), np.uint64), iter(others)
    for word, field in zip(extras.T, edges.fields, strict=True):
        if field == "ids":
            word[:] = np.arange(first_id, first_id + len(rows))
        elif field == "weights":
            word.view(np.float64)[:] = next(given)
        else:
            word[:] = time_codes(next(given))
    records = _encode.pack_edges(rows, neighbors, keys.ranker, targets.ranker, edges.direction == "both", extras)
    if records is None:
        raise inputs_changed_error()
    return records


def split_into_runs(bucket: Bucket, context: BuildContext) -> Iterator[tuple[range, Words]]:
    """Yields the rows and records of each run that has any, in order, on the caller's thread. It empties the bucket."""
    context.workers.raise_if_stopped()
    if not len(bucket):
        return
    if len(bucket.rows) == 1 or _runs_needed(bucket.rows, len(bucket), bucket.width) == 1:
        yield bucket.rows, bucket.pop(len(bucket))
        return
    splitter = _Splitter(bucket.rows, len(bucket), bucket.width, context.scratch)
    while len(bucket):
        context.workers.raise_if_stopped()
        splitter.append(*splitter.scatter(bucket.pop(min(context.piece_size, RUN_WORDS) // bucket.width)))
    for smaller in splitter.buckets:
        yield from split_into_runs(smaller, context)
