"""The sections of an image, written in order onto tapes."""

import numpy as np

from edgepack.backend import _encode
from edgepack.table._edges import Words
from edgepack.table.pipeline._scratch import Scratch, Tape

_PADDING = np.zeros(_encode.PADDING_WORDS, np.uint64)


class Ascending:
    """Strictly ascending numbers, given in pieces of any size."""

    def __init__(self, scratch: Scratch) -> None:
        self._groups, self._differences = Tape(scratch), Tape(scratch)
        self._rest = np.empty(0, np.uint64)  # Less than a group.

    def append(self, numbers: Words) -> None:
        numbers = np.concatenate([self._rest, numbers])
        whole = len(numbers) - len(numbers) % _encode.GROUP
        self._write(numbers[:whole])
        self._rest = numbers[whole:].copy()

    def finish(self) -> list[Tape]:
        self._write(self._rest)
        self._differences.append(_PADDING)
        return [self._groups, self._differences]

    def _write(self, numbers: Words) -> None:
        groups, differences = np.empty(_encode.directory_words(len(numbers)), np.uint64), np.empty_like(numbers)
        words = _encode.encode_keys(numbers, groups, differences)
        groups[1::2] += len(self._differences) // 8 << 8  # Ascending::Group::packing.
        self._groups.append(groups)
        self._differences.append(differences[:words])


class RowStream:
    """Lists or a column, with its row index."""

    def __init__(self, scratch: Scratch) -> None:
        self._starts, self._bits = Ascending(scratch), Tape(scratch)

    def append(self, starts: Words, words: Words) -> None:
        self._starts.append(starts + np.uint64(8 * len(self._bits)))
        self._bits.append(words)

    def finish(self) -> list[Tape]:
        self._bits.append(_PADDING)
        return [*self._starts.finish(), self._bits]
