"""The sections of an image, written in order into queues."""

import numpy as np

from edgepack.backend import _encode
from edgepack.table._edges import Words
from edgepack.table._format import GROUP, SparseRows
from edgepack.table.pipeline._queue import ByteQueue
from edgepack.table.pipeline._scratch import Scratch

_PADDING = np.zeros(_encode.PADDING_WORDS, np.uint64)
_BUCKETS_AT_ONCE = 2**16


class _Groups:
    """Takes numbers in pieces of any size, and gives them back in whole groups."""

    def __init__(self) -> None:
        self.rest = np.empty(0, np.uint64)  # The numbers that do not yet fill a group.

    def filled_by(self, numbers: Words) -> Words:
        numbers = np.concatenate([self.rest, numbers])
        whole = len(numbers) - len(numbers) % GROUP
        self.rest = numbers[whole:].copy()
        return numbers[:whole]


class SequenceWriter:
    """Encodes a sequence of numbers. If it is ``ascending``, it must be strictly so."""

    def __init__(self, scratch: Scratch, ascending: bool) -> None:
        self._groups, self._differences = ByteQueue(scratch), ByteQueue(scratch)
        self._pending, self._ascending = _Groups(), ascending

    def append(self, numbers: Words) -> None:
        self._write(self._pending.filled_by(numbers))

    def finish(self) -> list[ByteQueue]:
        self._write(self._pending.rest)
        self._differences.append(_PADDING)
        return [self._groups, self._differences]

    def _write(self, numbers: Words) -> None:
        groups, differences = np.empty(_encode.directory_words(len(numbers)), np.uint64), np.empty_like(numbers)
        words = _encode.encode_sequence(numbers, self._ascending, groups, differences)
        # A group's second word says, above its low 8 bits, at which word of the whole section its differences start.
        groups[1::2] += len(self._differences) // 8 << 8
        self._groups.append(groups)
        self._differences.append(differences[:words])


class StreamWriter:
    """Joins the encoded runs of the lists or of a column, and writes their row index."""

    def __init__(self, scratch: Scratch) -> None:
        self._starts, self._bits = SequenceWriter(scratch, ascending=True), ByteQueue(scratch)

    def append(self, starts: Words, words: Words) -> None:
        self._starts.append(starts + np.uint64(8 * len(self._bits)))
        self._bits.append(words)

    def finish(self) -> list[ByteQueue]:
        self._bits.append(_PADDING)
        return [*self._starts.finish(), self._bits]


class RowMapWriter:
    """Encodes the ascending indices of a sparse relation's rows, among ``nodes``; see cuda/table/row_map.h."""

    def __init__(self, scratch: Scratch, sparse: SparseRows, nodes: int) -> None:
        self._buckets, self._lows = SequenceWriter(scratch, ascending=True), ByteQueue(scratch)
        self._width, self._nodes, self._pending = sparse.low_width, nodes, _Groups()
        self._rows = self._next_bucket = 0

    def append(self, indices: Words) -> None:
        buckets = indices >> np.uint64(self._width)
        self._count_rows_before(int(buckets[-1]) + 1, buckets)
        lows = self._pending.filled_by(indices & np.uint64(2**self._width - 1))
        self._lows.append(_encode.encode_fields(lows, self._width))
        self._rows += len(indices)

    def finish(self) -> list[ByteQueue]:
        self._count_rows_before((self._nodes >> self._width) + 2, np.empty(0, np.uint64))
        self._lows.append(np.concatenate([_encode.encode_fields(self._pending.rest, self._width), _PADDING]))
        return [*self._buckets.finish(), self._lows]

    def _count_rows_before(self, end: int, coming: Words) -> None:
        """Writes the numbers of the buckets up to ``end``. ``coming`` has the bucket of each new row."""
        for start in range(self._next_bucket, end, _BUCKETS_AT_ONCE):
            buckets = np.arange(start, min(start + _BUCKETS_AT_ONCE, end), dtype=np.uint64)
            self._buckets.append(buckets + (self._rows + coming.searchsorted(buckets)).astype(np.uint64))
        self._next_bucket = end


def sequence_sections(numbers: Words, ascending: bool, scratch: Scratch, at_once: int) -> list[ByteQueue]:
    writer = SequenceWriter(scratch, ascending)
    for start in range(0, len(numbers), at_once):
        writer.append(numbers[start : start + at_once])
    return writer.finish()
