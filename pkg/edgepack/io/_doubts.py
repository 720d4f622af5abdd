"""The last step of reading: what a file leaves open, or suggests was read wrongly.

Each doubt looks at the head of a file, and names the argument that settles it. A clean file raises none.
"""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import chain, pairwise

from edgepack.io._dialect import WHOLE_NUMBER, Dialect
from edgepack.io._files import BadLine
from edgepack.io._head import DELIMITERS, Head, Line
from edgepack.io._header import NUMBER, comment_above, endpoint_columns, is_common_header
from edgepack.io._lines import INTEGER, NOT_UTF8, SPACES, has_ids, ids_in, split, trimmed_width
from edgepack.io._request import DefaultColumn, Format, Kind, Request
from edgepack.io._tokenize import check_comment

_ZERO = re.compile(r"0(\.0*(e\+00)?)?")
_ZERO_OR_ONE = re.compile(r"[01](\.0*(e\+00)?)?")
_TUPLE = re.compile(r"\([^(),]*+,[^()]*+[()]")
_ROW_NUMBERS = re.compile(r"index|Unnamed: 0|edge_?id", re.IGNORECASE)
_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:.*)?")
_METIS_SUFFIXES = ".graph", ".metis"
_USUAL_COLUMNS = 5  # An edge seldom has more than two ids, a weight, a time and a label.
_FEW_ROWS = 50  # Below this many rows, a first edge may well equal their number by chance.


@dataclass(frozen=True)
class Sample:
    """What the doubts may look at. A file that is not text has no head, and an array's rows hold only its ids."""

    path: str
    request: Request
    dialect: Dialect
    head: Head | None = None
    rows: list[list[str]] = field(default_factory=list)  # These are the first rows below any header.
    width: int = 0  # Only an array sets this, to its number of columns.
    names: dict[str, list[str]] = field(default_factory=dict)  # By end, the first names in typed columns.

    def first_ids(self, end: str) -> list[str]:
        """Those of "src" or of "dst", as far as they are text."""
        if self.head is None:
            return self.names.get(end, [])
        at = self.dialect.columns[end]
        return [row[at] for row in self.rows if len(row) > at]

    @property
    def header_line(self) -> int:
        lines = [*self.head.comments, *self.head.rows] if self.head else []
        return max((line.number for line in lines if line.number <= self.dialect.skip), default=0)

    @property
    def by_name(self) -> bool:
        return any(isinstance(column, str) for column in self.request.columns.values())

    @property
    def layout_is_assumed(self) -> bool:
        """Whether nothing that the caller said shows that a row is one edge."""
        return self.request.format is None and not self.request.chose_columns


class LoneLine(BadLine):
    """A file's only line, which may be a header or an edge. The other parts of a folder can show which."""

    def __init__(self, line: Line) -> None:
        cause = "no edge follows this line; say header=True if it is a header, or else header=False"
        super().__init__(line.number, cause)
        self.titles = [split(line.text, delimiter) for delimiter in (*DELIMITERS, SPACES)]


def refuse_if_ambiguous(sample: Sample) -> None:
    """Raises before a table is parsed, where no reading of it is likelier than another."""
    if sample.head and sample.head.rows:
        for check in _ERRORS.get(sample.dialect.format, ()):
            check(sample, sample.head)


def note_doubt(sample: Sample, count: int) -> None:
    """Once the first part's ``count`` rows are read, gives the request its dialect and the first doubt that applies."""
    request = sample.request
    if request.dialect is None:
        request.dialect = sample.dialect
        messages = (doubt(sample, count) for doubt in _WARNINGS.get(sample.dialect.format, ()))
        request.doubt = next((f"{sample.path}: {message}" for message in messages if message), request.doubt)


def _binary(sample: Sample, head: Head) -> None:
    number, text = head.rows[0]
    if "\0" in text and not (sample.rows and has_ids(sample.rows[0], sample.dialect.columns)):
        raise BadLine(number, NOT_UTF8)


def _lone_line(sample: Sample, head: Head) -> None:
    unsaid = sample.request.header is None and not sample.dialect.titles and sample.dialect.ids is not Kind.NAMES
    if unsaid and len(head.rows) == 1 and not re.search("[0-9]", head.rows[0].text):
        raise LoneLine(head.rows[0])


def _matrix_without_banner(sample: Sample, head: Head) -> None:
    number, text = head.rows[0]
    if head.source.suffix == ".mtx" and sample.request.header is None and re.fullmatch(r"\s*\d+\s+\d+\s+\d+\s*", text):
        cause = "these seem to be a matrix's sizes, but no %%MatrixMarket line is above them"
        raise BadLine(number, f"{cause}; say header=True to skip them, or header=False if they are an edge")


def _tuples_as_names(sample: Sample, head: Head) -> None:
    if sample.dialect.ids is not Kind.NAMES or sample.request.delimiter or sample.dialect.delimiter == "\t":
        return
    for number, text in head.rows:
        if 0 < text.count("(") == text.count(")") and '"' not in text and _TUPLE.search(text):
            cells = head.cells(sample.dialect.delimiter, names=True)[number]
            ids = ids_in(cells, sample.dialect.columns) if sample.dialect.columns else cells
            if any(each.count("(") > each.count(")") for each in ids):
                cause = f"{text[:80]!r} splits in two ways, since its names are tuples"
                advice = "write it with tabs between the ids, or if the brackets are no tuples, give the mark in"
                raise BadLine(number, f"{cause}; {advice} delimiter=")


def _ambiguous_list_delimiter(sample: Sample, head: Head) -> None:
    """Any text is a name, and a list has any length, so nothing else would show a wrong split."""
    delimiter, request = sample.dialect.delimiter, sample.request
    if sample.dialect.ids is not Kind.NAMES or request.delimiter:
        return
    # One tab a line may only part the node from its list.
    may_be_spaces = delimiter != SPACES and (delimiter != "\t" or max(map(len, sample.rows), default=0) < 3)
    for (number, text), cells in zip(head.rows[len(head.rows) - len(sample.rows) :], sample.rows, strict=True):
        if '"' in text:
            continue
        if may_be_spaces and any(" " in cell for cell in cells):
            raise BadLine(number, f"names may end at {delimiter!r} or at a space; say which in delimiter=")
        if cells[0].endswith(":") or cells[-1].endswith("}"):
            cause = f"{text[:80]!r} seems to hold a colon or attributes, and not just a node and its neighbours"
            raise BadLine(number, f'{cause}; remove them, or if they belong to the names, say delimiter="{delimiter}"')


def _two_delimiters(sample: Sample, head: Head) -> None:
    if sample.dialect.ids is Kind.NAMES and not sample.request.delimiter:
        first, *rivals = head.commonest_delimiters()
        if rivals and first != "\t":
            cause = f"columns may end at {first!r} or at {rivals[0]!r}; say which in delimiter="
            raise BadLine(head.rows[0].number, cause)


def _header_or_names(sample: Sample, head: Head) -> None:
    dialect, (number, text) = sample.dialect, head.rows[0]
    unsaid = sample.request.header is None and not dialect.titles and not dialect.attributes
    if dialect.ids is Kind.NAMES and unsaid and not has_ids(sample.rows[0], dialect.columns):
        cause = f"the ids are names, so {text.strip()[:80]!r} may be a header or an edge"
        raise BadLine(number, f"{cause}; say header=True or header=False")


def _header_or_comment(sample: Sample, head: Head) -> None:
    request = sample.request
    if sample.dialect.ids is Kind.NAMES and request.header and request.comments is None and not sample.by_name:
        for comment in head.comments[-1:]:
            check_comment(*comment, sample.dialect)


def _header_or_title(sample: Sample, head: Head) -> None:
    dialect = sample.dialect
    if dialect.ids is not Kind.NAMES or sample.by_name or is_common_header(ids_in(dialect.titles, dialect.columns)):
        return
    if sample.rows and not sample.request.titles and trimmed_width(dialect.titles) > max(map(len, sample.rows)):
        cause = "this has more columns than any row, so it may be a title and not the header"
        raise BadLine(sample.header_line, f"{cause}; to settle it, choose the columns by name")


def _untitled_row_numbers(sample: Sample, head: Head) -> None:
    titles, columns = sample.dialect.titles, sample.dialect.columns
    if trimmed_width(titles) > 2 and not titles[0] and 0 in (columns["src"], columns["dst"]):
        cause = "the first column has no name, as row numbers have; to skip it say src=1, dst=2"
        raise BadLine(sample.header_line, cause)


def _konect(sample: Sample, count: int) -> str | None:
    first = sample.head.comments[0].text if sample.head and sample.head.comments else ""
    if re.match(r"%\s*sym(\s|$)", first) and not sample.request.chose_direction:
        cause = "it declares an undirected graph (% sym), but each edge was stored in one direction"
        return f'{cause}; say direction="both", or direction="out" to keep that'
    if re.match(r"%\s*bip(\s|$)", first) and not (sample.request.chose_ids or sample.request.two_sides):
        cause = "it declares a bipartite graph (% bip), whose two sides each count from 1"
        advice = "name its two node types in edge_type=, or to accept that, say src=0, dst=1"
        return f"{cause}, but they were read as one set of nodes; {advice}"
    return None


def _titled_columns(sample: Sample, count: int) -> str | None:
    dialect, titles = sample.dialect, sample.dialect.titles
    if sample.head and sample.rows and not titles:
        above = comment_above(sample.head, sample.rows[0], dialect.delimiter)
        titles = above.titles if above else []
    read = dialect.columns["src"], dialect.columns["dst"]
    defaults = sum(isinstance(column, DefaultColumn) for column in sample.request.columns.values())
    if not defaults or not (ends := endpoint_columns(titles)) or ends == read or (defaults == 1 and ends == read[::-1]):
        return None
    src, dst = (json.dumps(titles[at], ensure_ascii=False) for at in ends)
    cause = f"the edges were read from {' to '.join(map(repr, ids_in(titles, dialect.columns)))}"
    return f"{cause}; say src={src}, dst={dst} to follow the titles, or src={read[0]}, dst={read[1]} to keep that"


def _row_numbers(sample: Sample, count: int) -> str | None:
    """pandas and R can write a header that leaves the row numbers out, so that each title is one column early."""
    dialect, request = sample.dialect, sample.request
    titles, *rows = [dialect.titles, *sample.rows] if dialect.titles else sample.rows or [[]]
    if dialect.columns["src"] or (request.chose_columns and not sample.by_name):
        return None
    wider = rows and all(trimmed_width(cells) == len(titles) + 1 and INTEGER.fullmatch(cells[0]) for cells in rows)
    rising = wider and all(int(above[0]) < int(below[0]) for above, below in pairwise(rows))
    telling = rising and (len(rows) > 2 or (rows[0][0] == "0" and dialect.delimiter == SPACES))
    if telling and (titles[:2] == ["0", "1"] or (len(dialect.titles) > 1 and not INTEGER.fullmatch(titles[0]))):
        cause = "its rows are one column wider than its header, and seem to start with their numbers"
    elif len(titles) > 2 and _ROW_NUMBERS.fullmatch(titles[0]) and not request.chose_ids:
        cause = f"its first column, {titles[0]!r}, was read as the sources, but seems to hold the numbers of the rows"
    else:
        return None
    header = "" if dialect.titles else "header=True, "
    return f"{cause}; say {header}src=1, dst=2 to skip those, or src=0, dst=1 if they are ids"


def _dates_as_ids(sample: Sample, count: int) -> str | None:
    columns = sample.dialect.columns
    for end, role in ("src", "sources"), ("dst", "targets"):
        cells = sample.first_ids(end)
        if cells and isinstance(sample.request.columns[end], DefaultColumn) and all(map(_DATE.fullmatch, cells)):
            cause = f"the {role} were read from a column of dates, such as {cells[0]!r}"
            return f"{cause}; choose the columns with src= and dst=, or say {end}={columns[end]} if the dates are nodes"
    return None


def _decimal_commas(sample: Sample, count: int) -> str | None:
    dialect, rows = sample.dialect, sample.rows
    if dialect.delimiter != "," or sample.request.delimiter or len(dialect.columns) < 3 or not rows:
        return None
    wider = trimmed_width(rows[0]) > len(dialect.titles) > 0
    if not wider or any("." in cell and NUMBER.fullmatch(cell) for cell in chain(*rows)):
        return None
    cause = "its rows are wider than its header and no number has a point, so a comma may be decimal"
    return f'{cause}; put such numbers in quotes, or if each comma ends a column, say delimiter=","'


def _header_below_comment(sample: Sample, count: int) -> str | None:
    """``header=True`` may have been meant for a comment such as "# user item", and then it costs an edge."""
    head, dialect, titles = sample.head, sample.dialect, sample.dialect.titles
    if not (head and titles and sample.request.header) or sample.request.chose_ids or endpoint_columns(titles):
        return None
    fits = has_ids(titles, dialect.columns, WHOLE_NUMBER) or dialect.ids is Kind.NAMES
    if not fits or str(count) in titles or sample.header_line != head.rows[0].number:
        return None
    if not (above := comment_above(head, titles, dialect.delimiter)):
        return None
    cause = f"line {sample.header_line} was skipped as the header, but the comment on line {above.line} may be that"
    return f"{cause}; say header=False if it is an edge, or src=0, dst=1 if it is the header"


def _header_read_as_edge(sample: Sample, count: int) -> str | None:
    """A comment such as "#user,item" was taken for the header, but the row below it may be the real one."""
    head, dialect = sample.head, sample.dialect
    commented = head and sample.rows and sample.request.header and 0 < dialect.skip < head.rows[0].number
    if not commented or dialect.ids is not Kind.NAMES or sample.by_name:
        return None
    first, *others = (ids_in(cells, dialect.columns) for cells in sample.rows)
    names = list(chain(*others))
    if len(first) < 2 or set(first) & set(names) or len(set(names)) == len(names):
        return None
    src, dst = (json.dumps(name, ensure_ascii=False) for name in first)
    cause = f"the comment on line {dialect.skip} was taken for the header, but the next row's names do not recur"
    return f"{cause}; say src={src}, dst={dst} if that row is the header, or header=False if it is an edge"


def _counts_first(sample: Sample, count: int) -> str | None:
    """Below a title, header=True already means the title, so only choosing the columns settles this."""
    request, titles = sample.request, sample.dialect.titles
    settled = (request.chose_ids or endpoint_columns(titles)) if titles else request.header is not None
    if settled or len(sample.rows) < 3:
        return None
    first, below = sample.rows[0][: trimmed_width(sample.rows[0])], sample.rows[1:]
    if len(first) not in (2, 3) or not all(map(INTEGER.fullmatch, first)) or int(first[-1]) != count - 1:
        return None
    sizes = [int(cell) for cell in first[:-1]]
    ids = {cell for cells in below for cell in cells[:2]}
    beyond = any(INTEGER.fullmatch(each) and int(each) > max(sizes) for each in ids)
    if len(ids) > sum(sizes) or (beyond and count < _FEW_ROWS):
        return None
    cause = f"its first row, {' '.join(first)!r}, was read as an edge, but it also counts the rows below it"
    if titles:
        return f"{cause}; start that line with # to skip it, or say src=0, dst=1 if it is an edge"
    may_be_metis = sizes[0] == count - 1 or (sample.head and sample.head.source.suffix in _METIS_SUFFIXES)
    metis = ', or format="metis" if those list the neighbours of each node' if may_be_metis else ""
    return f"{cause}; say header=True to skip it{metis}, or header=False if it is an edge"


def _lists(sample: Sample, count: int) -> str | None:
    rows, head = sample.rows, sample.head
    if not (sample.layout_is_assumed and head and rows) or max(widths := set(map(len, rows))) < 3:
        return None
    # Neither trailing separators nor a note in quotes make a row a list.
    uneven = len(widths) > 1 and max(map(trimmed_width, rows)) > max(
        min(map(trimmed_width, rows)), len(sample.dialect.titles), 2
    )
    if uneven and _all_match(INTEGER, rows) and not any('"' in row.text for row in head.rows):
        cause = "its rows are of several widths"
    elif _are_long_lists(sample):
        cause = "its rows are long runs of integers, and no two start alike"
    elif head.source.suffix in _METIS_SUFFIXES and rows[0][0] == str(count - 1):
        cause = "it is named like a file of METIS, and starts with the number of lines below"
    elif any(comment.text.startswith("# GMT ") for comment in head.comments):
        cause = "it starts like an adjacency list of networkx"
    else:
        return None
    advice = 'say format="adjacency" if each is a node and its neighbours, or format="metis" for METIS'
    return f"{cause}, but only the first two ids of each row were read; {advice}, or src=0, dst=1 to keep that"


def _are_long_lists(sample: Sample) -> bool:
    """In a graph of nearest neighbours, every list has one length, so the widths show nothing."""
    rows = sample.rows
    if (
        sample.dialect.titles
        or trimmed_width(rows[0]) <= _USUAL_COLUMNS
        or len({cells[0] for cells in rows}) < len(rows)
    ):
        return False
    return _all_match(INTEGER, rows)


def _matrix(sample: Sample, count: int) -> str | None:
    """A table of numbers that has two long rows, is square, or holds only 0 and 1, is seldom one edge a row."""
    rows, width = sample.rows, trimmed_width(sample.rows[0]) if sample.head and sample.rows else sample.width
    if not sample.layout_is_assumed or sample.dialect.titles or width < 3 or len(set(map(len, rows))) > 1:
        return None
    if count == 2 and sample.head and _all_match(WHOLE_NUMBER, rows):
        cause = "it seems to be an edge_index, a row of sources above a row of targets; save its transpose"
    elif (count == width and _may_be_square_matrix(rows)) or (len(rows) > 2 and _all_match(_ZERO_OR_ONE, rows)):
        cause = "it seems to be a dense adjacency matrix; save np.argwhere(matrix) instead"
    else:
        return None
    return f"{cause}, or say src=0, dst=1 if each row is an edge, as it was read"


def _may_be_square_matrix(rows: list[list[str]]) -> bool:
    """Three weighted edges are square too, so at that size the diagonal must be zero."""
    diagonal = (cells[at] for at, cells in enumerate(rows) if at < len(cells))
    return _all_match(NUMBER, rows) and (len(rows) > 3 or all(map(_ZERO.fullmatch, diagonal)))


def _triples(sample: Sample, count: int) -> str | None:
    if sample.dialect.ids is not Kind.NAMES or sample.request.chose_ids or 2 in sample.dialect.columns.values():
        return None
    triples = [cells for cells in sample.rows if len(cells) > 2]
    first, second, third = ({cells[at] for cells in triples} for at in range(3))
    if first & second or not first & third or endpoint_columns(sample.dialect.titles):
        return None
    cause = "its rows seem to be triples, since the first column's names recur in the third and never in the second"
    return f"{cause}; say src=0, dst=2, or src=0, dst=1 to keep the first two, as they were read"


def _names_with_spaces(sample: Sample, count: int) -> str | None:
    dialect = sample.dialect
    if dialect.ids is not Kind.NAMES or dialect.delimiter != SPACES or dialect.titles or sample.request.chose_columns:
        return None
    if not (cells := next((cells for cells in sample.rows if len(cells) > 2 and cells[2][:1].isalpha()), None)):
        return None
    cause = f"{' '.join(cells)[:80]!r} was read as an edge from {cells[0][:40]!r} to {cells[1][:40]!r}"
    return f"{cause}; if the names hold spaces, write tabs between them, or else say src=0, dst=1"


def _all_match(pattern: re.Pattern[str], rows: list[list[str]]) -> bool:
    return all(pattern.fullmatch(cell) for cell in chain(*rows) if cell)


_ERRORS: dict[Format, list[Callable[[Sample, Head], None]]] = {
    Format.EDGES: [
        _binary,
        _lone_line,
        _matrix_without_banner,
        _tuples_as_names,
        _two_delimiters,
        _header_or_names,
        _header_or_comment,
        _header_or_title,
        _untitled_row_numbers,
    ],
    Format.ADJACENCY: [_tuples_as_names, _ambiguous_list_delimiter],
}
_WARNINGS: dict[Format, list[Callable[[Sample, int], str | None]]] = {
    Format.EDGES: [
        _konect,
        _titled_columns,
        _row_numbers,
        _dates_as_ids,
        _decimal_commas,
        _header_below_comment,
        _header_read_as_edge,
        _counts_first,
        _matrix,
        _lists,
        _triples,
        _names_with_spaces,
    ],
    Format.PARQUET: [_titled_columns, _row_numbers, _dates_as_ids],
    Format.FRAME: [_titled_columns, _row_numbers, _dates_as_ids],
    Format.NPY: [_titled_columns, _row_numbers, _dates_as_ids, _matrix],
}
