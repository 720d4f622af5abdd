"""Which of the first rows of a table are titles and its header, and so are no edges."""

import itertools
import re
from collections import Counter
from typing import NamedTuple

from edgepack.io._head import DELIMITERS, MOST_HEADINGS, Head, Line
from edgepack.io._lines import PLAIN_COMMENT, SPACES, ids_in, split, trimmed_width
from edgepack.io._request import Request, matching_titles

NUMBER = re.compile(r"[+-]?[0-9.][0-9.,]*([eE][+-]?[0-9]+)?")

_GROUPED = re.compile(r"[0-9]{1,3}(\s[0-9]{3})+")
_MISSING = re.compile(r"N/?A|NaN|NULL|None|\\N", re.IGNORECASE)
_END = r"({words})([ _.-]?node)?([ _.-]?id)?|(node|id)[ _.-]?{number}|{letter}|\w*:{neo4j}_id(\(.*\))?"
_SOURCE = re.compile(_END.format(words="source|src|from|subject|head", number=1, letter="u", neo4j="start"), re.I)
_TARGET = re.compile(
    _END.format(words="target|dst|destination|to|object|tail", number=2, letter="v", neo4j="end"), re.I
)
_USUAL_TITLES = ["from", "to"], ["src", "dst"], ["source", "target"], ["source", "destination"]


class Header(NamedTuple):
    line: int
    titles: list[str]


def delimiters_in(text: str, request: Request) -> list[str]:
    """Lists the delimiters that may split a line. White space may not if it would skip a missing id or cut "1 033"."""
    if request.delimiter:
        return [request.delimiter]
    marks = [mark for mark in DELIMITERS if mark in text]
    tabbed = split(text.rstrip(), "\t")[:2] if "\t" in marks else []
    grouped = any(map(_GROUPED.fullmatch, [*tabbed, *split(text, ";")[:1] * (";" in marks)]))
    return marks if grouped or "" in tabbed else [*marks, SPACES, *["::"] * ("::" in text)]


def endpoint_columns(titles: list[str]) -> tuple[int, int] | None:
    """Finds the columns that are called something like source and target, if there is one of each."""
    sources, targets = ([at for at, title in enumerate(titles) if end.fullmatch(title)] for end in (_SOURCE, _TARGET))
    return (sources[0], targets[0]) if len(sources) == len(targets) == 1 else None


def is_common_header(ids: list[str]) -> bool:
    """Whether these two cells can only be a header."""
    return [each.lower() for each in ids] in _USUAL_TITLES


def header_at(head: Head, line: int, titles: list[str], delimiter: str) -> Header:
    """R starts each row with its number, in quotes, and gives that column no place in the header."""
    below = next((row.text for row in head.rows if row.number > line), "")
    numbered = re.match(r'"\d+".(?!"\d)', below) and len(split(below, delimiter)) == len(titles) + 1
    return Header(line, ["", *titles] if numbered else titles)


def named_header(head: Head, request: Request) -> Header | None:
    """Finds the line that holds every title that was asked for. In SNAP's files that is the last comment."""
    if not (wanted := [column for column in request.columns.values() if isinstance(column, str)]):
        return None
    rows = [] if request.header is False else head.rows[:MOST_HEADINGS]
    for number, text in [*rows, *map(_uncommented, head.comments[-1:])]:
        for delimiter in delimiters_in(text, request):
            titles = split(text, delimiter)
            if len(titles) > 1 and all(matching_titles(titles, title) for title in wanted):
                return header_at(head, number, titles, delimiter)
    return None


def likely_titles(head: Head, request: Request) -> list[str]:
    """Returns the titles that an error should offer when no line holds the one that was asked for."""
    if request.header is False or not (rows := head.rows[:MOST_HEADINGS]):
        return []
    text = next((row.text for row in rows if delimiters_in(row.text, request) != [SPACES]), rows[0].text)
    titles = split(text, delimiters_in(text, request)[0])
    return [] if all(map(NUMBER.fullmatch, titles)) else titles


def comment_above(head: Head, cells: list[str], delimiter: str) -> Header | None:
    """Returns the comment just above the first row, if it has a word for each of that row's ``cells``."""
    if not head.comments or (comment := head.comments[-1]).number in head.above_blanks:
        return None
    titles = split(_uncommented(comment).text, delimiter)
    words = len(titles) == len(cells) and not any(" " in title for title in titles)
    return Header(comment.number, titles) if words and (delimiter == SPACES or delimiter in comment.text) else None


def commented_header(head: Head, cells: list[str], delimiter: str, *, names: bool) -> Header | None:
    """Returns the comment above the first row, if it is the header that ``header=True`` means.

    ``#user,item`` always is. ``# source target`` is only above integers, since a row of names may be the header itself.
    """
    if endpoint_columns(cells) or not (above := comment_above(head, cells, delimiter)):
        return None
    is_plain = PLAIN_COMMENT.match(head.comments[-1].text)
    if endpoint_columns(above.titles):
        return None if names and is_plain else above
    return None if is_plain or delimiter == SPACES else above


def _uncommented(comment: Line) -> Line:
    return Line(comment.number, comment.text.lstrip("#% \t"))


def first_damaged_edge(above: list[Line], delimiter: str, columns: dict[str, int], header: bool | None) -> Line | None:
    """The rows ``above`` the first two integers must be titles and then a header, so that no edge passes for one."""
    if header is False or not above:
        return next(iter(above), None)
    *title_rows, last = above
    titles = split(last.text, delimiter)
    ids = ids_in(titles, columns)
    damaged = any(map(NUMBER.fullmatch, ids)) or (len(ids) == 2 and all(map(_MISSING.fullmatch, ids)))
    if damaged and (title_rows or not header):
        return last
    for row in title_rows:
        words = [word for word in split(row.text, delimiter) if word]
        fills_the_columns = len(words) == len(titles) and (delimiter == SPACES or delimiter in row.text)
        if fills_the_columns or not words or NUMBER.fullmatch(words[0]):
            return row
    return None


def header_among_names(head: Head, table: dict[int, list[str]], columns: dict[str, int]) -> int:
    """Finds the header's line. A title above it is one cell, or is of an unusual width and has a blank line below."""
    usual_width = Counter(map(trimmed_width, table.values())).most_common(1)[0][0]

    def is_title(number: int) -> bool:
        width = trimmed_width(table[number])
        return width == 1 or (width != usual_width and number in head.above_blanks)

    top = list(itertools.dropwhile(is_title, table))[:3] or list(table)[:3]
    return next((number for number in top if is_common_header(ids_in(table[number], columns))), top[0])
