"""Arrow's CSV reader, for a block whose rows have one width. It gives the cells of ``_tokenize`` in half the time."""

import codecs
import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from edgepack.io._dialect import Dialect
from edgepack.io._lines import SPACES
from edgepack.io._request import Format, Kind
from edgepack.io._tokenize import trim

_COMMENT = re.compile(rb'\n[ \t\f\v"]*+[#%]')
_PLAIN_COMMENT = re.compile(rb"\n[#%] [^\n]*")
_TEXT = pa.large_string()
_SAMPLE = 1 << 9  # This many bytes of a block choose its parser.
_MOST_COLUMNS = 1 << 12  # Arrow's reader takes memory for each column, though it is not read.


def read_table(text: bytes, dialect: Dialect, wanted: list[int]) -> dict[int, Any] | None:
    """Returns those of the ``wanted`` columns that the rows reach, as text or for ids as integers.

    A block's first rows decide whether it is a table, and the type of its ids, before anything is parsed. The result is
    None if it is no table, and also if a later row is unlike those, since Arrow does not say which row that is.
    Checking every row beforehand would slow down all the blocks that have no such row.
    """
    text, mark = _as_csv(text, dialect), dialect.delimiter.encode()
    top = text[: text.find(b"\n", _SAMPLE) + 1] or text
    top = re.sub(b'"[^"]*"', lambda quoted: quoted[0].replace(mark, b""), top)
    rows = [line.split(mark, _MOST_COLUMNS) for line in top.split(b"\n") if line]
    if len(set(map(len, rows))) != 1:
        return None
    if (width := len(rows[0])) == dialect.widths.stop:  # Only a trailing separator can make it fit.
        text, width = text.replace(mark + b"\n", b"\n"), width - 1
    src, dst, *values = dialect.columns.values()
    if not max(src, dst) < width <= _MOST_COLUMNS or (dialect.widths and width not in dialect.widths):
        return None
    types = {at: _TEXT for at in wanted if at < width}
    # Arrow would take 0x10 for an integer.
    if dialect.ids is Kind.INTEGERS and not (b"x" in text or b"X" in text or {src, dst} & set(values)):
        types[src], types[dst] = (_type_of([row[at] for row in rows], b"-" in text) for at in (src, dst))
    try:
        columns = _parse(text, dialect.delimiter, width, types)
    except pa.ArrowInvalid:
        return None
    for at in (at for at in (src, dst) if types[at] == _TEXT):
        if dialect.ids is not Kind.NAMES or b" " in text or b"\t" in text:
            columns[at] = trim(columns[at], dialect)
        if not _are_ids(columns[at], dialect):
            return None
    return columns


def _are_ids(cells: Any, dialect: Dialect) -> bool:
    """A cell that is no id may come from a line to be skipped, such as an empty row or a comment of DIMACS."""
    if dialect.ids is Kind.NAMES:
        return bool(pc.min(pc.binary_length(cells)).as_py())
    return not (pc.ascii_is_decimal(cells).false_count and pc.match_substring_regex(cells, r"^[+-]?\d").false_count)


def _type_of(ids: list[bytes], has_minus: bool) -> Any:
    """Integers that are written as floats, or with a plus, are left as text. A block's minus may be that of a date."""
    joined = b"".join(ids)
    if joined.translate(None, b'-0123456789 \t"'):
        return _TEXT
    return pa.int64() if b"-" in joined or (has_minus and max(map(len, ids)) < 19) else pa.uint64()


def _as_csv(text: bytes, dialect: Dialect) -> bytes:
    """Returns only the rows, with one delimiter between cells, or nothing if Arrow might misread the block."""
    if len(dialect.delimiter) > 1 or b"\0" in text or (b"\xef" in text and codecs.BOM_UTF8 in text):
        return b""
    if dialect.comments is not False and (b"#" in text or b"%" in text):
        text = _PLAIN_COMMENT.sub(b"", b"\n" + text)
        if _COMMENT.search(text):
            return b""
    if b'"' in text and not _plainly_quoted(text, dialect.delimiter):
        return b""
    if dialect.delimiter == SPACES:
        if dialect.ids is not Kind.NAMES and (not text.isascii() or b"\f" in text):  # There are other kinds of space.
            return b""
        text = _single_spaced(text)
    if dialect.format is Format.DIMACS and not text[:1].isdigit():
        text = (b"\n" + text).replace(b"\na ", b"\n").replace(b"\ne ", b"\n")
    return text.lstrip(b"\n")


def _plainly_quoted(text: bytes, delimiter: str) -> bool:
    """Whether each quote opens or closes a whole cell within its line."""
    mark = re.escape(delimiter.encode())
    inside = rb'[^"\s]++' if delimiter == SPACES else rb'(?:[^"\n]++|"")*+'
    return bool(re.fullmatch(rb'(?:[^"]++|(?<![^%b\n])"%b"(?=[%b\n]))*+' % (mark, inside, mark), text))


def _single_spaced(text: bytes) -> bytes:
    text = text.replace(b"\t", b" ")
    chars = np.frombuffer(text, np.uint8)
    blank = chars <= ord(" ")
    if not blank[0] and not (blank[1:] & blank[:-1]).any():
        return text
    spaces = chars == ord(" ")
    spaces[1:] &= spaces[:-1] | (chars[:-1] == ord("\n"))
    kept: bytes = chars[~spaces].tobytes()
    return kept.replace(b" \n", b"\n")


def _parse(text: bytes, delimiter: str, width: int, types: dict[int, Any]) -> dict[int, Any]:
    # Arrow lets go of its input on a thread of its own, which must not need an interpreter that may be exiting.
    own = pa.allocate_buffer(len(text))
    memoryview(own).cast("B")[:] = text
    named = {str(at): kind for at, kind in types.items()}
    table = csv.read_csv(
        pa.BufferReader(own),
        csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=list(map(str, range(width)))),
        csv.ParseOptions(delimiter=delimiter, quote_char='"' if b'"' in text else False),
        csv.ConvertOptions(column_types=named, include_columns=list(named), null_values=[]),
    )
    arrays = (column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns)
    return dict(zip(types, arrays, strict=True))
