"""The sections of an image, written in order into queues."""

import numpy as np

from edgepack.backend import _encode
from edgepack.table._edges import Words
from edgepack.table.pipeline._queue import ByteQueue
from edgepack.table.pipeline._scratch import Scratch

_PADDING = np.zeros(_encode.PADDING_WORDS, np.uint64)


class AscendingWriter:
    """Encodes strictly ascending numbers, which may be given in pieces of any size."""

    def __init__(self, scratch: Scratch) -> None:
        self._groups, self._differences = ByteQueue(scratch), ByteQueue(scratch)
        self._rest = np.empty(0, np.uint64)  # The numbers that do not yet fill a group.

    def append(self, numbers: Words) -> None:
        numbers = np.concatenate([self._rest, numbers])
        whole = len(numbers) - len(numbers) % _encode.GROUP
        self._write(numbers[:whole])
        self._rest = numbers[whole:].copy()

    def finish(self) -> list[ByteQueue]:
        self._write(self._rest)
        self._differences.append(_PADDING)
        return [self._groups, self._differences]

    def _write(self, numbers: Words) -> None:
        groups, differences = np.empty(_encode.directory_words(len(numbers)), np.uint64), np.empty_like(numbers)
        words = _encode.encode_keys(numbers, groups, differences)
        # A group's second word says, above its low 8 bits, at which word of the whole section its differences start.
        groups[1::2] += len(self._differences) // 8 << 8
        self._groups.append(groups)
        self._differences.append(differences[:words])


class StreamWriter:
    """Joins the encoded runs of the lists or of a column, and writes their row index."""

    def __init__(self, scratch: Scratch) -> None:
        self._starts, self._bits = AscendingWriter(scratch), ByteQueue(scratch)

    def append(self, starts: Words, words: Words) -> None:
        self._starts.append(starts + np.uint64(8 * len(self._bits)))
        self._bits.append(words)

    def finish(self) -> list[ByteQueue]:
        self._bits.append(_PADDING)
        return [*self._starts.finish(), self._bits]
