"""The first lines of a text file, from which its dialect is found."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from edgepack.io._files import Block, Source
from edgepack.io._lines import BLANK, COMMENT, SPACES, split, split_names
from edgepack.io._request import Kind, Request

MOST_HEADINGS = 10  # Titles and the header, above the first edge.
MARKS = "\t", ",", ";", "|"

_ROWS = 1000
_CHARACTERS = 1 << 20  # Of one line, and of all the rows once there are enough to hold the headings.
_BLANKS_AND_LINE = re.compile(rb'([\s,;|"]*\n)?([^\n]*)\n')
_QUOTED_OR_ATTRIBUTES = re.compile(r'"[^"]*"| \{.*')


class Line(NamedTuple):
    number: int
    text: str


@dataclass
class Head:
    source: Source
    comments: list[Line] = field(default_factory=list)  # Those above the first row.
    rows: list[Line] = field(default_factory=list)  # With any titles and header.
    above_blanks: set[int] = field(default_factory=set)  # The lines that a blank line follows.
    blocks: list[Block] = field(default_factory=list)  # All that was read to find these.
    _cells: dict[tuple[str, bool], dict[int, list[str]]] = field(default_factory=dict)
    _marks: list[str] = field(default_factory=list)

    def cells(self, delimiter: str, *, names: bool) -> dict[int, list[str]]:
        """Those of each row, by its line. For a small file this is much of the work, so it is done once."""
        if (key := (delimiter, names)) not in self._cells:
            self._cells[key] = {
                number: (names and split_names(text, delimiter)) or split(text, delimiter) for number, text in self.rows
            }
        return self._cells[key]

    def commonest_marks(self) -> list[str]:
        """The delimiters that the most rows hold, if that is over half of them; otherwise white space."""
        if not self._marks:
            texts = [_QUOTED_OR_ATTRIBUTES.sub("x", row.text).strip() for row in self.rows]
            counts = {mark: sum(mark in text for text in texts) for mark in MARKS}
            most = max(counts.values())
            self._marks = [mark for mark in MARKS if counts[mark] == most and 2 * most > len(texts)] or [SPACES]
        return self._marks


def read_head(source: Source, blocks: Iterator[Block], request: Request) -> Head:
    """Takes from ``blocks`` until it has a thousand rows, or only a few if the kind of the ids is settled."""
    head, characters, previous = Head(source), 0, 0
    wanted = MOST_HEADINGS + 1 if request.dialect or request.kind is Kind.INTEGERS else _ROWS
    remark, remarks = re.compile("c" if source.suffix == ".gr" else r"\s*c(\s|$)"), 0
    for block in blocks:
        head.blocks.append(block)
        for line in _lines_with_words(block):
            if line.number > previous + 1:
                head.above_blanks.add(previous)
            previous = line.number
            if request.comments is not False and COMMENT.match(line.text):
                if not head.rows:
                    head.comments.append(line)
                continue
            if remarks == len(head.rows) and remark.match(line.text):  # DIMACS starts with any number of these.
                remarks += 1
            else:
                characters += len(line.text)
            head.rows.append(line)
            if len(head.rows) - remarks == wanted or (len(head.rows) > MOST_HEADINGS and characters > _CHARACTERS):
                return head
    return head


def _lines_with_words(block: Block) -> Iterator[Line]:
    """A run of blank lines costs one search, however long it is."""
    number = block.first
    for found in _BLANKS_AND_LINE.finditer(block.text):
        blanks, line = found.groups(b"")
        number += blanks.count(b"\n")
        text = line.decode(errors="surrogateescape").removeprefix("\ufeff")
        if not BLANK.match(text):
            yield Line(number, text if len(text) < _CHARACTERS else text.lstrip()[:_CHARACTERS])
        number += 1
