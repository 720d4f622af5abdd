"""The first lines of a text file, from which its dialect is found."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from edgepack.io._files import Block, Source
from edgepack.io._lines import BLANK, COMMENT, SPACES, split, split_names
from edgepack.io._request import Kind, Request

MOST_HEADINGS = 10  # At most this many lines of titles and header may lie above the first edge.
DELIMITERS = "\t", ",", ";", "|"

_ROWS = 1000
_CHARACTERS = 1 << 20  # This limits each line, and all the rows once they hold the headings.
_BLANKS_AND_LINE = re.compile(rb'([\s,;|"]*\n)?([^\n]*)\n')
_QUOTED_OR_ATTRIBUTES = re.compile(r'"[^"]*"| \{.*')


class Line(NamedTuple):
    number: int
    text: str


@dataclass
class Head:
    source: Source
    comments: list[Line] = field(default_factory=list)  # Only those above the first row are kept.
    rows: list[Line] = field(default_factory=list)  # These include any titles and header.
    above_blanks: set[int] = field(default_factory=set)  # A blank line follows each of these lines.
    blocks: list[Block] = field(default_factory=list)  # The parser starts with these, since they are already read.
    _cells: dict[tuple[str, bool], dict[int, list[str]]] = field(default_factory=dict)
    _delimiters: list[str] = field(default_factory=list)

    def cells(self, delimiter: str, *, names: bool) -> dict[int, list[str]]:
        """Maps each row's line number to its cells. It is cached, since for a small file this is much of the work."""
        if (key := (delimiter, names)) not in self._cells:
            self._cells[key] = {
                number: (names and split_names(text, delimiter)) or split(text, delimiter) for number, text in self.rows
            }
        return self._cells[key]

    def commonest_delimiters(self) -> list[str]:
        """Returns the delimiters that the most rows hold, or white space if none is in over half of the rows."""
        if not self._delimiters:
            texts = [_QUOTED_OR_ATTRIBUTES.sub("x", row.text).strip() for row in self.rows]
            counts = {mark: sum(mark in text for text in texts) for mark in DELIMITERS}
            most = max(counts.values())
            self._delimiters = [mark for mark in DELIMITERS if counts[mark] == most and 2 * most > len(texts)] or [
                SPACES
            ]
        return self._delimiters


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
