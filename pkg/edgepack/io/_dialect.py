"""The first step of reading: from the head of a file, and the caller's arguments, to how its rows are written.

Nothing here refuses a row. Where a line is neither a heading nor an edge, the rows start at it, and the parser says
what is wrong with it. ``_doubts`` reports what the head leaves open.
"""

import itertools
import re
from dataclasses import dataclass, field, replace

from edgepack.io._declared_sizes import Sizes, declared_sizes, fixed_columns
from edgepack.io._head import DELIMITERS, MOST_HEADINGS, Head, Line
from edgepack.io._header import (
    NUMBER,
    Header,
    commented_header,
    delimiters_in,
    first_damaged_edge,
    header_among_names,
    header_at,
    likely_titles,
    named_header,
)
from edgepack.io._lines import INTEGER, PLAIN_COMMENT, SPACES, has_ids, ids_in, split, trimmed_width
from edgepack.io._request import Format, Kind, Request

WHOLE_NUMBER = re.compile(r"[+-]?[0-9]{1,400}(\.0*|(\.[0-9]*)?[eE]\+?[0-9]+)?")  # It may be written as a float.
# This matches what a spreadsheet or NumPy makes of an integer, but not an IP address, which is a name.
_FORMATTED_NUMBER = re.compile(
    r"[+-]?([0-9]*+[.,]?[0-9]*+([eE][+-]?[0-9]+)?|[0-9]{1,3}([\s.,'][0-9]{3}){1,2}([.,]0+)?)"
)
_NUMBERED_TITLES = re.compile(r",0,1\b")  # pandas writes this header for a frame made from an array.


@dataclass(frozen=True)
class Dialect:
    """How the rows of one file are written."""

    format: Format
    columns: dict[str, int]  # The keys are "src", "dst", and any of "weights", "times" and "relation".
    ids: Kind = Kind.INTEGERS
    delimiter: str = ""  # Only text has one.
    skip: int = 0  # This many lines lie above the first row.
    titles: list[str] = field(default_factory=list)
    widths: range = range(0)  # A row must have this many cells, unless the range is empty.
    comments: bool | None = None
    attributes: bool = False  # Each row ends in a dictionary, as networkx writes it.
    sizes: Sizes | None = None


def find_dialect(head: Head, request: Request) -> Dialect | None:
    """Returns None if the file has nothing to read."""
    if _holds_lists(head, request):
        return _adjacency_dialect(head, request) if head.rows else None
    if sizes := declared_sizes(head, request):
        columns = fixed_columns(request, head.source.path)
        return Dialect(sizes.format, columns, delimiter=SPACES, skip=sizes.line, sizes=sizes)
    if not head.rows and not (head.comments and request.kind is Kind.NAMES):
        return None

    named = named_header(head, request)
    titles = named.titles if named else request.titles or likely_titles(head, request)
    columns = request.positions(titles, head.source.path)
    table = Dialect(Format.EDGES, columns, titles=named.titles if named else [], comments=request.comments)
    header = any(row.number == named.line for row in head.rows) if named else request.header
    if request.kind is not Kind.NAMES:
        numbers = _integer_dialect(table, head, request, header)
        if request.kind or _starts_with_integers(numbers, head) or not _mostly_names(table, head, request, header):
            return numbers
    return _name_dialect(table, head, request, header, named)


def rows_of(head: Head, dialect: Dialect) -> list[list[str]]:
    """Returns the cells of the head's rows, below any header."""
    table = head.cells(dialect.delimiter, names=dialect.ids is Kind.NAMES)
    return [cells for number, cells in table.items() if number > dialect.skip]


def _holds_lists(head: Head, request: Request) -> bool:
    if request.format is None:
        return head.source.suffix == ".adjlist" and not request.chose_columns
    return request.format is Format.ADJACENCY


def _adjacency_dialect(head: Head, request: Request) -> Dialect:
    """Each line is a node and its neighbours. Such files seldom have a header, so none is assumed above names."""
    marks = (mark for mark in DELIMITERS if any(mark in row.text for row in head.rows))
    delimiter = request.delimiter or next(marks, SPACES)
    among_numbers = SPACES if delimiter == "\t" else delimiter
    rows = [[cell for cell in split(row.text, among_numbers) if cell] for row in head.rows]
    numeric = [all(map(_FORMATTED_NUMBER.fullmatch, cells)) for cells in rows]
    header = request.header
    if header is None and request.kind is not Kind.NAMES:
        header = len(rows) > 1 and all(numeric[1:]) and not any(map(NUMBER.fullmatch, rows[0]))
    if request.kind is Kind.NAMES or (request.kind is None and not all(numeric[bool(header) :][:1])):
        ids = Kind.NAMES
    else:
        ids, delimiter = request.kind or _kind_of_integers(rows[bool(header) :]), among_numbers
    # networkx starts with #script.py, which could be a row of names, but plain comments follow it.
    skip = max((line.number for line in head.comments if PLAIN_COMMENT.match(line.text)), default=0)
    skip = head.rows[0].number if header else skip
    return Dialect(Format.ADJACENCY, {}, ids, delimiter, skip, comments=request.comments)


def _integer_dialect(table: Dialect, head: Head, request: Request, header: bool | None) -> Dialect:
    """The rows start at the first two integers, if only titles and a header lie above them."""
    rows, columns = head.rows[: MOST_HEADINGS + 1], table.columns
    if header is None and _NUMBERED_TITLES.match(rows[0].text):
        header = True
    at, delimiter = _first_edge(rows, columns, request)
    if header and at == 0:
        if commented := commented_header(head, split(rows[0].text, delimiter), delimiter, names=False):
            table = replace(table, titles=commented.titles)
        else:
            at, delimiter = _first_edge(rows, columns, request, start=1)
    if at == len(rows):
        # With no edge to learn from, only the first row can be a header.
        at = int(header or (header is None and len(rows) > 1 and not re.search(r"\d", rows[0].text)))
        delimiter = delimiters_in(rows[min(at, len(rows) - 1)].text, request)[0]
    elif damaged := first_damaged_edge(rows[:at], delimiter, columns, header if at else False):
        return replace(table, delimiter=delimiter, skip=damaged.number - 1)
    if at:
        above = rows[at - 1]
        table = replace(table, titles=header_at(head, above.number, split(above.text, delimiter), delimiter).titles)
    table = replace(table, delimiter=delimiter, skip=rows[at].number - 1 if at < len(rows) else rows[-1].number)

    cells = rows_of(head, table)
    table = replace(table, ids=request.kind or _kind_of_integers(cells, columns))
    # A delimiter within a value would shift the columns after it, which cannot be the first two.
    shiftable = request.columns != {"src": 0, "dst": 1} and delimiter != SPACES
    checked = shiftable and len(table.titles) > max(columns.values())
    return replace(table, widths=_widths_below(table, cells)) if checked else table


def _first_edge(rows: list[Line], columns: dict[str, int], request: Request, start: int = 0) -> tuple[int, str]:
    """Finds the first row with two integer ids, and the delimiter that gives them."""
    for at in range(start, len(rows)):
        for delimiter in delimiters_in(rows[at].text, request):
            if has_ids(split(rows[at].text, delimiter), columns, WHOLE_NUMBER):
                return at, delimiter
    return len(rows), SPACES


def _kind_of_integers(rows: list[list[str]], columns: dict[str, int] | None = None) -> Kind:
    """One long number among many short ones is more likely damage, such as a lost line break."""
    if max(map(len, itertools.chain(*rows)), default=0) < 19:
        return Kind.INTEGERS
    ids = (ids_in(cells, columns) if columns else cells for cells in rows)
    long = sum(any(INTEGER.fullmatch(each) and not -(2**63) <= int(each) < 2**64 for each in row) for row in ids)
    return Kind.LONG_NUMBERS if 10 * long >= len(rows) else Kind.INTEGERS


def _starts_with_integers(dialect: Dialect, head: Head) -> bool:
    return all(has_ids(cells, dialect.columns) for cells in rows_of(head, dialect)[:1])


def _mostly_names(table: Dialect, head: Head, request: Request, header: bool | None) -> bool:
    delimiter = request.delimiter or head.commonest_delimiters()[0]
    below_header = list(head.cells(delimiter, names=False).values())[header is not False :]
    rows = [ids_in(cells, table.columns) for cells in below_header]
    named = sum(len(ids) == 2 and not all(map(_FORMATTED_NUMBER.fullmatch, ids)) for ids in rows)
    return 2 * named > len(rows)


def _name_dialect(table: Dialect, head: Head, request: Request, header: bool | None, named: Header | None) -> Dialect:
    """Any text is a name, so only the caller can tell that there is a header, and the width of every row is checked."""
    if not head.rows:  # Its comments may yet be rows, which the parser will say.
        return replace(table, ids=Kind.NAMES, delimiter=request.delimiter or ",", widths=range(2, 3))
    table = replace(table, ids=Kind.NAMES, delimiter=request.delimiter or head.commonest_delimiters()[0])
    cells = head.cells(table.delimiter, names=True)
    first = cells[head.rows[0].number]
    line = named.line if named else header_among_names(head, cells, table.columns) if header else 0
    if header and not named and (commented := commented_header(head, cells[line], table.delimiter, names=True)):
        header, named = False, commented
    if header:
        table = replace(table, skip=line, titles=header_at(head, line, cells[line], table.delimiter).titles)
        return replace(table, widths=_widths_below(table, rows_of(head, table)))
    if named:
        table = replace(table, skip=named.line, titles=named.titles)
    if max(table.columns.values()) < 2 and all(_ends_in_attributes(row) for row in cells.values()):
        return replace(table, attributes=True)
    return replace(table, widths=range(trimmed_width(first), max(len(first), 2) + 1))


def _ends_in_attributes(cells: list[str]) -> bool:
    return len(cells) > 2 and cells[2].startswith("{") and cells[-1].endswith("}")


def _widths_below(table: Dialect, rows: list[list[str]]) -> range:
    """A row may be no wider than its header, unless the last title, which is not read, stands for several columns."""
    titles, widths = table.titles, set(map(len, rows))
    if len(widths) == 1 and max(map(trimmed_width, rows)) > len(titles) > max(table.columns.values()) + 1:
        return range(len(rows[0]), len(rows[0]) + 1)
    return range(trimmed_width(titles) if table.delimiter == SPACES else 2, max(len(titles), 2) + 1)
