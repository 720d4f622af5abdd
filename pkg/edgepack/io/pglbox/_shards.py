"""One edge type's lines, with the copies that sharding made taken out again."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgepack._errors import InputError
from edgepack._progress import Advance
from edgepack.io._parts import read_parts
from edgepack.io._request import Chunk, Kind, Request

_ADVICE = "if the files are not sharded by id, set hadoop_shard to False"


class Lines(NamedTuple):
    src: NDArray[Any]
    dst: NDArray[Any]
    weights: NDArray[Any] | None

    def take(self, rows: NDArray[Any]) -> "Lines":
        return Lines(self.src[rows], self.dst[rows], None if self.weights is None else self.weights[rows])

    def weights_or_ones(self) -> NDArray[Any]:
        return np.ones(len(self.src)) if self.weights is None else self.weights


def joined(pieces: Iterable[Lines]) -> Lines:
    pieces = [Lines(np.empty(0, np.uint32), np.empty(0, np.uint32), None), *pieces]
    weighted = any(piece.weights is not None for piece in pieces)
    return Lines(
        np.concatenate([piece.src for piece in pieces]),
        np.concatenate([piece.dst for piece in pieces]),
        np.concatenate([piece.weights_or_ones() for piece in pieces]) if weighted else None,
    )


def read_lines(parts: list[str], shards: list[int] | None, symmetry: bool, weights: bool, advance: Advance) -> Lines:
    if shards is None:
        return joined(lines for _, lines in _chunks(parts, weights, advance))
    count = len(parts)
    crossing: list[Lines] = []
    within: dict[str, Lines] = {}  # Lines with both ends in one part.
    # For each part, a checksum of the lines that lead into it from others: as they have them, and as it does.
    sent, received, copies = np.zeros(count, np.uint64), np.zeros(count, np.uint64), 0
    for path, number in zip(parts, shards, strict=True):
        inner = []
        for chunk, lines in _chunks([path], weights, advance):
            home, away = lines.src % count == number, lines.dst % count == number
            chunk.refuse(~(home | away), lambda _: f"neither id belongs in this one of {count} parts; {_ADVICE}")
            inner.append(lines.take(home & away))
            crossing.append(leaving := lines.take(~away))
            np.add.at(sent, leaving.dst % count, _checksums(leaving))
            received[number : number + 1] += _checksums(lines.take(~home)).sum()
            copies += int((~home).sum())
        within[path] = joined(inner)
    if not copies and (not symmetry or any(len(lines.src) for lines in crossing)):
        return joined([*crossing, *within.values()])
    if (sent != received).any():
        path = parts[shards.index(int((sent != received).argmax()))]
        cause = "a line must stand in the parts of both its ends, so one of them is damaged or incomplete"
        raise InputError(f"{path} and the other parts disagree on the edges that lead into it; {cause}")
    return joined([*crossing, *_halved(within)])


def _chunks(parts: list[str], weights: bool, advance: Advance) -> Iterator[tuple[Chunk, Lines]]:
    columns: dict[str, int | str] = {"src": 0, "dst": 1, "weights": 2} if weights else {"src": 0, "dst": 1}
    request = Request(columns, kind=Kind.INTEGERS, optional_weights=True, advice="")
    with closing(read_parts(parts, request, advance)) as chunks:
        for chunk in chunks:
            chunk.check_ids(0, 2**64 - 1, 2**64 - 1, "PGLBox has")
            src, dst = (end.astype(np.uint32 if end.max() < 2**32 else np.uint64) for end in (chunk.src, chunk.dst))
            yield chunk, Lines(src, dst, chunk.weights)


def _checksums(lines: Lines) -> NDArray[np.uint64]:
    mixed: NDArray[np.uint64] = lines.weights_or_ones().astype(np.float64).view(np.uint64)
    for ids in lines.src, lines.dst:
        mixed = (mixed ^ ids) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(29)
    return mixed


def _halved(within: dict[str, Lines]) -> Iterator[Lines]:
    """PGLBox's tool writes a line of two equal ids once. If all those are in pairs, another tool wrote them twice."""
    loops = []
    for path, lines in within.items():
        same = lines.src == lines.dst
        loops.append(lines.take(same))
        half, odd = _paired(lines.take(~same))
        if odd:
            raise InputError(f"{path}: the edge {odd} has both ends in this part, so it should stand twice; {_ADVICE}")
        yield half
    half, odd = _paired(every := joined(loops))
    yield every if odd else half


def _paired(lines: Lines) -> tuple[Lines, str | None]:
    """One of each two equal lines, and a line that is left over."""
    columns = lines.weights_or_ones(), lines.dst, lines.src
    order = np.lexsort(columns)
    first, second = order[::2], order[1::2]
    unequal = np.arange(len(first)) >= len(second)
    for column in columns:
        unequal[: len(second)] |= column[first[: len(second)]] != column[second]
    odd = first[unequal][:1]
    return lines.take(first), f"{lines.src[odd[0]]} {lines.dst[odd[0]]}" if len(odd) else None
