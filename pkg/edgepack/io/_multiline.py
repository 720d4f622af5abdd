"""Rows of CSV that go on for several lines, because a quoted note holds line breaks."""

import csv
from collections.abc import Iterable, Iterator

import numpy as np

from edgepack.io._dialect import WHOLE_NUMBER, Dialect
from edgepack.io._files import BadLine, Block
from edgepack.io._lines import COMMENT, SPACES, has_ids, split
from edgepack.io._request import Kind

_LONGEST_ROW = 1 << 20


def join_multiline_rows(blocks: Iterable[Block], dialect: Dialect) -> Iterator[Block]:
    """Joins each such row into one line, and adds blank lines so that later rows keep their line numbers."""
    is_csv = len(dialect.delimiter) == 1 and dialect.delimiter != SPACES and not dialect.attributes
    if not is_csv or (dialect.delimiter == "\t" and dialect.ids is Kind.NAMES):
        yield from blocks
        return
    held = None  # A row that the next block may end waits here.
    for block in blocks:
        whole, held = _join_rows(Block(held.first, held.text + block.text) if held else block, dialect, last=False)
        if whole.text:
            yield whole
    if held:
        yield _join_rows(held, dialect, last=True)[0]


def _join_rows(block: Block, dialect: Dialect, *, last: bool) -> tuple[Block, Block | None]:
    if b'"' not in block.text or not (starts := _with_odd_quotes(block.text)):
        return block, None
    lines, end, held = [f"{line}\n" for _, line in block.lines()], 0, None
    for start in starts:
        if start < end or (dialect.comments is not False and COMMENT.match(lines[start])):
            continue
        rest = map(lines.__getitem__, range(start, len(lines)))
        reader = csv.reader(rest, delimiter=dialect.delimiter, skipinitialspace=True, strict=True)
        try:
            fields = next(reader)
        except csv.Error:  # The quote is a stray one, unless the text ran out.
            if start + reader.line_num == len(lines) and not last and sum(map(len, lines[start:])) < _LONGEST_ROW:
                lines, held = lines[:start], _block(block.first + start, lines[start:])
                break
            continue
        row = lines[start : start + reader.line_num]
        if _is_one_row(block.first + start, row, fields, dialect):
            end = start + len(row)
            lines[start:end] = ["".join(row)[:-1].replace("\n", " ") + "\n"] + ["\n"] * (len(row) - 1)
    return _block(block.first, lines), held


def _with_odd_quotes(text: bytes) -> list[int]:
    """Returns the lines, counted from 0, that hold an odd number of quotes."""
    chars = np.frombuffer(text, np.uint8)
    odd_so_far = np.logical_xor.accumulate(chars == ord('"'))[chars == ord("\n")]
    lines: list[int] = np.flatnonzero(np.diff(odd_so_far, prepend=False)).tolist()
    return lines


def _is_one_row(number: int, lines: list[str], fields: list[str], dialect: Dialect) -> bool:
    """Two stray quotes must not swallow the edges between them. Between tabs, stray quotes are usual."""
    for at, line in enumerate(lines[1:], number + 1):
        if dialect.ids is not Kind.NAMES and has_ids(split(line, dialect.delimiter), dialect.columns, WHOLE_NUMBER):
            if dialect.delimiter == "\t":
                return False
            raise BadLine(at, f"this may be an edge, or part of the text that a quote opens on line {number}")
    for option, column in dialect.columns.items():
        if column < len(fields) and "\n" in fields[column]:
            raise BadLine(number, f"the quotes do not pair up within the line, so {option} would hold a line break")
    return True


def _block(first: int, lines: list[str]) -> Block:
    return Block(first, "".join(lines).encode(errors="surrogateescape"))
