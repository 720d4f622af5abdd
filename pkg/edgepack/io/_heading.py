"""From the first lines of a table in text to its layout: the delimiter, the header, and the kind of its ids."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from edgepack.io._fields import BLANK, COMMENT, NOT_UTF8, SPACES, Layout, filled, fits, split, split_names
from edgepack.io._files import BadLine
from edgepack.io._request import Kind, Request

Line = tuple[int, str]

_SAMPLE = 1000  # Rows.
_MOST_HEADINGS = 10
_DELIMITERS = "\t,;|"
_GROUPED = re.compile(r"[0-9]{1,3}(\s[0-9]{3})+")
_MISSING = re.compile(r"N/?A|NaN|NULL|None|\\N", re.IGNORECASE)
_USUAL_TITLES = ["from", "to"], ["src", "dst"], ["source", "target"], ["source", "destination"]
_NUMBER = re.compile(r"[+-]?[0-9.][0-9.,]*([eE][+-]?[0-9]+)?")
# What a spreadsheet or NumPy makes of an integer. An IP address is a name.
_NO_NAME = re.compile(r"[+-]?([0-9]*[.,]?[0-9]*([eE][+-]?[0-9]+)?|[0-9]{1,3}([\s.,'][0-9]{3}){1,2}([.,]0+)?)")


class NoRows(BadLine):
    """A file's only line, which may be a header or an edge."""

    def __init__(self, number: int, line: str) -> None:
        super().__init__(number, "no edge follows this line; say header=True if it is a header, or else header=False")
        self.titles = [split(line, delimiter) for delimiter in _DELIMITERS + SPACES]


class Heading:
    def __init__(self, lines: Iterator[Line], request: Request, path: str) -> None:
        self._request, self._path, self._header = request, path, request.header
        self._rows: list[Line] = []  # With titles and the header.
        self._comments: list[Line] = []  # Those above the rows.
        self._blanks: set[int] = set()
        self._named_header: int | None = None  # The line that has the names asked for.
        self._header_width = 0
        for number, line in lines:
            if BLANK.match(line):
                self._blanks.add(number)
            elif request.comments is False or not COMMENT.match(line):
                self._rows.append((number, line))
            elif not self._rows:
                self._comments.append((number, line))
            if len(self._rows) == (_MOST_HEADINGS + 1 if request.kind is Kind.INTEGERS else _SAMPLE):
                break

    def layout(self) -> Layout | None:
        """None if there are no rows."""
        request = self._request
        if not self._rows and (request.kind is not Kind.NAMES or not self._comments):
            return None
        columns = request.positions(self._titles() or request.titles, self._path)
        self._blank = Layout(1, SPACES, columns, comments=request.comments, advice=request.advice)
        if request.kind is Kind.NAMES:
            return self._of_names()
        try:
            found = self._of_numbers()
        except BadLine as error:
            if request.kind is None and not isinstance(error, NoRows) and self._mostly_names():
                return self._of_names()
            raise
        if found is None:
            return None
        if request.kind is None:
            request.kind = Kind.LONG_NUMBERS if self._often_too_long(found) else Kind.INTEGERS
        # What follows the first two columns cannot shift them.
        chosen = request.columns != {"src": 0, "dst": 1}
        if chosen and found.delimiter != SPACES and self._header_width > max(columns.values()):
            found = replace(found, widths=range(2, self._header_width + 1))
        return replace(found, kind=request.kind, optional_weights=request.optional_weights)

    def _titles(self) -> list[str]:
        """The header, if a column is asked for by name. SNAP's is its last comment."""
        wanted = {column for column in self._request.columns.values() if isinstance(column, str)}
        if not wanted:
            return []
        rows = [] if self._header is False else self._rows[:_MOST_HEADINGS]
        for number, line in [*rows, *((number, line.lstrip("#% \t")) for number, line in self._comments[-1:])]:
            for delimiter in self._delimiters_in(line):
                if wanted <= set(titles := split(line, delimiter)) and len(titles) > 1:
                    titles = self._with_row_numbers(titles, number, delimiter)
                    self._header, self._named_header, self._header_width = (number, line) in rows, number, len(titles)
                    return titles
        if self._request.titles or not rows:
            return []
        first = next((line for _, line in rows if self._delimiters_in(line) != [SPACES]), rows[0][1])
        titles = split(first, self._delimiters_in(first)[0])
        return [] if all(map(_NUMBER.fullmatch, titles)) else titles

    def _with_row_numbers(self, titles: list[str], number: int, delimiter: str) -> list[str]:
        """R starts each row with its number, in quotes, and gives that column no place in the header."""
        below = next((line for at, line in self._rows if at > number), "")
        numbered = re.match(r'"\d+".(?!"\d)', below) and len(split(below, delimiter)) == len(titles) + 1
        return ["", *titles] if numbered else titles

    def _delimiters_in(self, line: str) -> list[str]:
        """White space is not among them if it would pass over a missing id, or cut "1 033" in two."""
        if self._request.delimiter:
            return [self._request.delimiter]
        marks = [delimiter for delimiter in _DELIMITERS if delimiter in line]
        tabbed = split(line.rstrip(), "\t")[:2] if "\t" in marks else []
        grouped = any(map(_GROUPED.fullmatch, [*tabbed, *split(line, ";")[:1] * (";" in marks)]))
        return marks if grouped or "" in tabbed else [*marks, SPACES]

    def _of_numbers(self) -> Layout | None:
        headings: list[Line] = []
        for number, line in self._rows[: _MOST_HEADINGS + 1]:
            fitting = [each for each in self._delimiters_in(line) if self._blank.has_integers(split(line, each))]
            if fitting and (headings or not self._header):
                if headings:
                    self._check_headings(headings, fitting[0])
                return replace(self._blank, first=number, delimiter=fitting[0])
            headings.append((number, line))
        if self._header is None and len(headings) == 1 and not re.search(r"[0-9\0]", headings[0][1]):
            raise NoRows(*headings[0])
        if len(headings) > bool(self._header):
            # With no edge to learn from, blame the first line that cannot be a header.
            second = len(headings) > 1 and self._header is not False and not re.search(r"\d", headings[0][1])
            number, line = headings[second]
            raise self._blank.not_an_edge(number, line, split(line, self._delimiters_in(line)[0]))
        number, line = headings[0]
        self._note_header(number, split(line, self._delimiters_in(line)[0]))
        return None

    def _check_headings(self, headings: list[Line], delimiter: str) -> None:
        """What precedes the first edge must be titles and then a header, so that no damaged edge passes for one."""
        *above, (number, line) = headings
        titles = split(line, delimiter)
        ids = self._blank.ids(titles)
        damaged = any(map(_NUMBER.fullmatch, ids)) or (len(ids) == 2 and all(map(_MISSING.fullmatch, ids)))
        if self._header is False or (damaged and (above or not self._header)):
            raise self._blank.not_an_edge(number, line, titles)
        for at, title in above:
            words = [word for word in split(title, delimiter) if word]
            spread = len(words) == len(titles) and (delimiter == SPACES or delimiter in title)
            if spread or not words or _NUMBER.fullmatch(words[0]):
                raise self._blank.not_an_edge(at, title, split(title, delimiter))
        self._note_header(number, self._with_row_numbers(titles, number, delimiter))

    def _note_header(self, number: int, titles: list[str]) -> None:
        self._header_width, titles = len(titles), titles[: filled(titles)]
        if len(titles) > 2 and not titles[0] and 0 in (self._blank.columns["src"], self._blank.columns["dst"]):
            raise BadLine(number, "the first column has no name, as row numbers have; to skip it say src=1, dst=2")
        self._request.note_titles(titles, self._blank.columns, f"{self._path}, line {number}")

    def _often_too_long(self, layout: Layout) -> bool:
        """One long number among many short ones is more likely damage, such as a lost line break."""
        rows = [split(line, layout.delimiter) for number, line in self._rows if number >= layout.first]
        long = sum(layout.has_integers(row) and not all(map(fits, layout.ids(row))) for row in rows)
        return 10 * long >= len(rows)

    def _mostly_names(self) -> bool:
        delimiter = self._commonest_delimiters()[0]
        rows = [self._blank.ids(split(line, delimiter)) for _, line in self._rows[self._header is not False :]]
        named = sum(len(ids) == 2 and not all(map(_NO_NAME.fullmatch, ids)) for ids in rows)
        return 2 * named > len(rows)

    def _commonest_delimiters(self) -> list[str]:
        if self._request.delimiter:
            return [self._request.delimiter]
        lines = [re.sub(r'"[^"]*"| \{.*\}$', "x", line).strip() for _, line in self._rows]  # NetworkX adds {...}.
        counts = {delimiter: sum(delimiter in line for line in lines) for delimiter in _DELIMITERS}
        most = max(counts.values())
        return [each for each in _DELIMITERS if counts[each] == most and 2 * most > len(lines)] or [SPACES]

    def _of_names(self) -> Layout | None:
        request, rows = self._request, self._rows
        if not rows:
            return replace(self._blank, delimiter=request.delimiter or ",", kind=Kind.NAMES, widths=range(2, 3))
        delimiter, *rivals = self._commonest_delimiters()
        if "\0" in rows[0][1]:
            raise BadLine(rows[0][0], NOT_UTF8)
        if rivals and delimiter != "\t":
            raise BadLine(rows[0][0], f"columns may end at {delimiter!r} or at {rivals[0]!r}; say which in delimiter=")
        table = {number: split_names(line, delimiter) or split(line, delimiter) for number, line in rows}
        if self._header is None and not self._blank.has_integers(table[rows[0][0]]):
            cause = f"the ids are names, so {rows[0][1].strip()[:80]!r} may be a header or an edge"
            raise BadLine(rows[0][0], f"{cause}; say header=True or header=False")
        request.kind, request.delimiter = Kind.NAMES, delimiter
        layout = replace(self._blank, delimiter=delimiter, kind=Kind.NAMES)
        if not self._header:
            fields = table[rows[0][0]]
            widths = range(filled(fields), max(len(fields), 2) + 1)
            return replace(layout, first=(self._named_header or 0) + 1, widths=widths)
        top = self._named_header or self._below_titles(table)
        self._note_header(top, titles := self._with_row_numbers(table[top], top, delimiter))
        widths = range(filled(titles) if delimiter == SPACES else 2, max(len(titles), 2) + 1)
        ids = tuple(layout.ids(titles))
        layout = replace(layout, first=top + 1, widths=widths, id_titles=ids if len(ids) == 2 else ())
        if self._comments and not self._named_header:
            layout.row(*self._comments[-1])  # Refuses one such as #from,to, which may be the header.
        return layout

    def _below_titles(self, table: dict[int, list[str]]) -> int:
        """The line of the header, among rows of names."""
        usual = Counter(map(filled, table.values())).most_common(1)[0][0]

        def is_title(number: int) -> bool:
            count = filled(table[number])
            return count == 1 or (count != usual and number + 1 in self._blanks)

        top, *below = list(itertools.dropwhile(is_title, table)) or table
        for number in top, *below[:2]:
            if [each.lower() for each in self._blank.ids(table[number])] in _USUAL_TITLES:
                return number
        if below and filled(table[top]) > max(len(table[number]) for number in below):
            cause = "this has more columns than any row, so it may be a title and not the header"
            raise BadLine(top, f"{cause}; to settle it, choose the columns by name")
        return top
