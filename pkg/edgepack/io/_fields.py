"""One line of text, read exactly. This defines what a row means; Arrow reads the rows on which it must agree."""

import contextlib
import csv
import re
from dataclasses import dataclass

from edgepack.io._files import BadLine
from edgepack.io._request import Kind

SPACES = " "  # As a delimiter, any run of white space.
BLANK = re.compile(r'[\s,;|"]*$')  # Or an empty row of a spreadsheet.
# A spreadsheet's #N/A or #REF! is a damaged id.
COMMENT = re.compile(r'[\s"\ufeff]*(%|#(?!N/A|[A-Z/0]+[!?]))')
INTEGER = re.compile(r"[+-]?[0-9]{1,400}")
_SURELY_A_COMMENT = re.compile(r'[\s"\ufeff]*[#%]+( |$)')
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")
NOT_UTF8 = "this is not UTF-8 text; unpack a .zip or .tar first, and name a compressed file .gz, .bz2 or .xz"


def split(line: str, delimiter: str) -> list[str]:
    """Leniently, since numbers hold neither quotes nor spaces."""
    delimited = delimiter != SPACES and delimiter in line
    fields = line.split(delimiter) if delimited else line.split()
    if delimited and '"' in line:
        with contextlib.suppress(csv.Error):
            fields = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return [field.strip().strip('"') for field in fields]


def split_names(line: str, delimiter: str) -> list[str] | None:
    """None if its quotes do not pair up. Between tabs such quotes are text."""
    line = line.removeprefix("\ufeff")
    if delimiter == SPACES:
        line = line.replace("\t", " ").strip(" ")
    fields = re.split(" +", line) if delimiter == SPACES else line.split(delimiter)
    if '"' in line:
        try:
            fields = next(csv.reader([line.rstrip(" ")], delimiter=delimiter, skipinitialspace=True, strict=True))
        except csv.Error:
            if delimiter != "\t":
                return None
    return [field.strip(" \t") for field in fields]


def filled(fields: list[str]) -> int:
    """How many there are, without trailing separators."""
    return next((at for at in range(len(fields), 0, -1) if fields[at - 1]), 0)


def fits(number: str) -> bool:
    return len(number) < 19 or -(2**63) <= int(number) < 2**64


@dataclass(frozen=True)
class Layout:
    """How the rows of one file are written."""

    first: int  # The line of the first row.
    delimiter: str
    columns: dict[str, int]
    kind: Kind = Kind.INTEGERS
    widths: range = range(0)  # How many fields a row may have, if that is checked.
    id_titles: tuple[str, ...] = ()  # With names, what the header calls the ids.
    comments: bool | None = None
    dimacs: bool = False  # Comments start with "c", and rows may start with "a" or "e".
    optional_weights: bool = False  # A row that leaves its weight out has "" there.
    advice: str = ""  # Follows the refusal of an id.

    def row(self, number: int, line: str) -> list[str] | None:
        """The text in each wanted column, or None for a line that is no row."""
        if self._is_blank(line) or (self.dimacs and line.lstrip().startswith("c")):
            return None
        if COMMENT.match(line) and self._is_comment(number, line):
            return None
        if self.kind is Kind.NAMES:
            fields = self._names(number, line)
        else:
            fields = split(line.removeprefix("\ufeff"), self.delimiter)
            if self.dimacs and fields[0] in ("a", "e"):
                del fields[0]
            if not self.has_integers(fields):
                raise self.not_an_edge(number, line, fields)
        # A delimiter within a value would shift the columns.
        if self.widths and (len(fields) < self.widths.start or filled(fields) >= self.widths.stop):
            cause = f"{line[:80]!r} has {len(fields)} columns, not {self.widths[-1]}"
            raise BadLine(number, f"{cause}; a value that holds the delimiter needs quotes")
        fields += [""] * self.optional_weights
        for option, column in self.columns.items():
            if column >= len(fields):
                raise BadLine(number, f"there is no column {column}, for {option}, in {line.strip()[:80]!r}")
        row = [fields[column] for column in self.columns.values()]
        if self.kind is Kind.INTEGERS and not (fits(row[0]) and fits(row[1])):
            raise BadLine(number, f"{row[fits(row[0])]} does not fit in 64 bits{self.advice}")
        if (not line.isascii() or "\0" in line) and any(map(_NOT_TEXT.search, row)):
            raise BadLine(number, NOT_UTF8)
        return row

    def ids(self, fields: list[str]) -> list[str]:
        """Those that are there."""
        return [fields[at] for at in (self.columns["src"], self.columns["dst"]) if at < len(fields)]

    def has_integers(self, fields: list[str]) -> bool:
        ids = self.ids(fields)
        return len(ids) == 2 and all(map(INTEGER.fullmatch, ids))

    def not_an_edge(self, number: int, line: str, fields: list[str]) -> BadLine:
        if "\0" in line:
            return BadLine(number, NOT_UTF8)
        if len(ids := self.ids(fields)) < 2:
            return BadLine(number, f"expected two ids, but found {line.strip()[:80]!r}")
        wrong = next((each for each in ids if not INTEGER.fullmatch(each)), line.strip())
        return BadLine(number, f"{wrong[:80]!r} is not an integer id{self.advice if wrong else ''}")

    def _is_blank(self, line: str) -> bool:
        """Marks of punctuation can be names."""
        if not BLANK.match(line):
            return False
        return self.kind is not Kind.NAMES or filled(self.ids(split_names(line, self.delimiter) or [])) < 2

    def _is_comment(self, number: int, line: str) -> bool:
        if self.comments is not None:
            return self.comments
        if self.kind is not Kind.NAMES or _SURELY_A_COMMENT.match(line):
            return True
        if filled(split_names(line, self.delimiter) or []) not in self.widths:
            return True
        raise BadLine(number, f"{line[:80]!r} may be a comment or a row; say comments=True or comments=False")

    def _names(self, number: int, line: str) -> list[str]:
        if (fields := split_names(line, self.delimiter)) is None:
            raise BadLine(number, f"the quotes do not pair up in {line[:80]!r}")
        if len(ids := self.ids(fields)) < 2:
            raise self.not_an_edge(number, line, fields)
        if not all(ids):
            raise BadLine(number, f"an id is missing from {line[:80]!r}")
        return fields
