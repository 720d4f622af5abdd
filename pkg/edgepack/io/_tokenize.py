"""A block of any shape, split into rows of cells. This defines what the lines of a dialect mean."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from edgepack.io._dialect import Dialect
from edgepack.io._files import BadLine, Block
from edgepack.io._lines import (
    BLANK,
    COMMENT,
    NOT_UTF8,
    PLAIN_COMMENT,
    SPACES,
    ids_in,
    split,
    split_names,
    trimmed_width,
)
from edgepack.io._request import Format, Kind
from edgepack.io._values import to_mask

_TEXT = pa.large_string()
_UNDECODED = re.compile("[\udc80-\udcff]")


@dataclass(frozen=True)
class Rows:
    """Bytes that are not UTF-8 stand here as NUL. They do harm only in a cell that is read."""

    numbers: NDArray[np.int64]  # Each row came from the line of this number.
    lines: Any
    cells: Any  # One array holds the cells of all the rows.
    offsets: NDArray[Any]  # Row i has the cells from offsets[i] to offsets[i + 1].
    has_undecoded: bool

    @property
    def widths(self) -> NDArray[Any]:
        return np.diff(self.offsets)

    def column(self, at: int) -> Any:
        """A row that does not reach the column gets an empty string."""
        places, absent = self.offsets[:-1] + at, self.widths <= at
        return self.cells.take(pa.array(places, mask=absent)).fill_null("") if absent.any() else self.cells.take(places)

    def refuse(self, wrong: NDArray[np.bool_], cause: Callable[[int, str], str]) -> None:
        """``cause`` is given the first row that is ``wrong``, and the start of its line in quotes."""
        if wrong.any():
            line = self.lines[row := int(wrong.argmax())].as_py()
            raise BadLine(self.numbers[row], NOT_UTF8 if "\0" in line else cause(row, repr(line.strip()[:80])))

    def refuse_undecoded(self, texts: Any) -> None:
        """Refuses the first row whose entry in ``texts`` was not UTF-8."""
        if self.has_undecoded:
            self.refuse(to_mask(pc.match_substring(texts, "\0")), lambda *_: NOT_UTF8)


def split_rows(block: Block, dialect: Dialect) -> Rows:
    text = block.text[:-1].decode(errors="surrogateescape")
    if not text.isascii():
        text = _UNDECODED.sub("\0", text).removeprefix("\ufeff").replace("\n\ufeff", "\n")
    lines = pc.split_pattern(pa.array([text], _TEXT), "\n").flatten()
    is_row = _are_rows(lines, block.first, dialect)
    numbers, lines = block.first + np.flatnonzero(is_row), lines if is_row.all() else lines.filter(is_row)
    if dialect.format is Format.DIMACS:
        lines = pc.replace_substring_regex(lines, r"^\s*[ae]\s", "")

    if _needs_python(text, lines, dialect):
        numbered = zip(numbers.tolist(), lines.to_pylist(), strict=True)
        lists = pa.array([_split_line(number, line, dialect) for number, line in numbered], pa.list_(_TEXT))
    elif dialect.delimiter == SPACES:
        lists = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
    else:
        lists = pc.split_pattern(lines, dialect.delimiter)
    return Rows(numbers, lines, lists.values, lists.offsets.to_numpy(), "\0" in text)


def trim(cells: Any, dialect: Dialect) -> Any:
    """Only spaces and tabs are taken from around a name."""
    if dialect.delimiter == SPACES and dialect.ids is not Kind.NAMES:
        return cells
    return pc.ascii_trim(cells, " \t") if dialect.ids is Kind.NAMES else pc.utf8_trim_whitespace(cells)


def _needs_python(text: str, lines: Any, dialect: Dialect) -> bool:
    """Arrow's splitting knows no quotes. Among numbers, any white space stands in for a delimiter that a line lacks."""
    if '"' in text:
        return True
    if dialect.ids is Kind.NAMES:
        return "\f" in text or "\v" in text  # To Arrow these are white space, but they can be part of a name.
    if dialect.delimiter == SPACES:
        return not text.isascii()
    undelimited = lines.filter(pc.invert(pc.match_substring(lines, dialect.delimiter)))
    return bool(pc.match_substring_regex(undelimited, r"\S[\s\pZ]+\S").true_count)


def _split_line(number: int, line: str, dialect: Dialect) -> list[str]:
    if dialect.ids is not Kind.NAMES:
        return split(line, dialect.delimiter)
    if dialect.attributes:  # The quotes in them are Python's.
        line = "".join(line.partition(dialect.delimiter + "{")[:2])
    if (cells := split_names(line, dialect.delimiter)) is None:
        raise BadLine(number, f"the quotes do not pair up in {line[:80]!r}")
    return cells


def _are_rows(lines: Any, first: int, dialect: Dialect) -> NDArray[np.bool_]:
    """Arrow settles the usual lines, and leaves those that only look like blanks or comments to ``_is_row``."""
    if dialect.format is Format.METIS:  # A blank line is a node without neighbours.
        return ~to_mask(pc.match_substring_regex(lines, r"^\s*[#%]"))
    remark = r"|^\s*c" if dialect.format is Format.DIMACS else ""
    comment = r"|^[#%] " if dialect.comments is not False else ""
    is_row = ~to_mask(pc.match_substring_regex(lines, r'^[\s\v\pZ,;|"]*([#%]|$)' + remark))
    others = np.flatnonzero(~is_row)
    for at in others[~to_mask(pc.match_substring_regex(lines.take(others), r"^\s*$" + comment + remark))]:
        is_row[at] = _is_row(first + at, lines[at].as_py(), dialect)
    return is_row


def _is_row(number: int, line: str, dialect: Dialect) -> bool:
    named = dialect.ids is Kind.NAMES
    if BLANK.match(line):  # Marks of punctuation can be names.
        cells = split_names(line, dialect.delimiter) or []
        return named and trimmed_width(ids_in(cells, dialect.columns) if dialect.columns else cells) >= 2
    if not COMMENT.match(line) or dialect.comments is False:
        return True
    if named and dialect.comments is None:
        check_comment(number, line, dialect)
    return False


def check_comment(number: int, line: str, dialect: Dialect) -> None:
    """Refuses a comment that would also fit as a row of names, such as ``#tag,ann``."""
    width = trimmed_width(split_names(line, dialect.delimiter) or [])
    if not PLAIN_COMMENT.match(line) and (width in dialect.widths if dialect.widths else width > 1):
        raise BadLine(number, f"{line[:80]!r} may be a comment or a row; say comments=True or comments=False")
