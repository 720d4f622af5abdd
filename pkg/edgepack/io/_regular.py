"""Blocks of regular rows, read by Arrow. Whatever it might read otherwise than ``Layout.row`` is declined."""

import codecs
import contextlib
import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from edgepack.io._fields import SPACES, Layout
from edgepack.io._request import Kind
from edgepack.io._values import integers, narrowed

_COMMENT = re.compile(rb'\n[\s"]*[#%]')
_PLAIN_COMMENT = re.compile(rb"\n[#%] [^\n]*")
_TEXT = pa.large_string()


def read_regular(text: bytes, layout: Layout) -> list[Any] | None:
    """The wanted columns: integer ids in NumPy, and all else as Arrow's text."""
    if b"\0" in text or (b"\xef" in text and codecs.BOM_UTF8 in text):
        return None
    if layout.comments is not False and (b"#" in text or b"%" in text):
        text = _PLAIN_COMMENT.sub(b"", b"\n" + text)
        if _COMMENT.search(text):
            return None
    if text.isspace():
        return None
    if b'"' in text and not _plainly_quoted(text, layout):
        return None
    if layout.delimiter == SPACES:
        if layout.kind is not Kind.NAMES and not text.isascii():  # It may hold other kinds of space.
            return None
        text = _single_spaced(text)
    if layout.dimacs and not text[:1].isdigit():
        text = (b"\n" + text).replace(b"\na ", b"\n").replace(b"\ne ", b"\n")
    with contextlib.suppress(pa.ArrowInvalid):
        return _columns(text.lstrip(b"\n"), layout)
    if not layout.widths and b'"' not in text and not layout.optional_weights:
        with contextlib.suppress(pa.ArrowInvalid):
            return _columns(_first_columns(text.lstrip(b"\n"), layout), layout)
    return None


def _first_columns(text: bytes, layout: Layout) -> bytes:
    """Arrow wants rows of one length, so cut each after the last column that is wanted."""
    chars = np.frombuffer(text, np.uint8)
    passed, ends = (chars == ord(layout.delimiter)).cumsum(dtype=np.int32), chars == ord("\n")
    column = passed - np.maximum.accumulate(passed * ends)
    kept: bytes = chars[column <= max(layout.columns.values())].tobytes()
    return kept


def _plainly_quoted(text: bytes, layout: Layout) -> bool:
    """Whether each quote opens or closes a whole field within its line."""
    mark = re.escape(layout.delimiter.encode())
    inside = rb'[^"\s]++' if layout.delimiter == SPACES else rb'(?:[^"\n]++|"")*+'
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


def _columns(text: bytes, layout: Layout) -> list[Any] | None:
    width = re.sub(b'"[^"]*"', b"", text[: text.find(b"\n")]).count(layout.delimiter.encode()) + 1
    wanted = [
        at for name, at in layout.columns.items() if at < width or name != "weights" or not layout.optional_weights
    ]
    surplus = range(layout.widths.stop - 1, width) if layout.widths else range(0)  # These must be empty.
    types = dict.fromkeys([*wanted, *surplus], _TEXT)
    if width <= max(wanted) or width < layout.widths.start or len(types) < len(wanted) + len(surplus):
        return None
    direct = layout.kind is Kind.INTEGERS and not (b"x" in text or b"X" in text)  # Arrow would read 0x10.
    id_type = pa.uint64() if direct else _TEXT
    try:
        columns = _parse(text, layout.delimiter, width, types | dict.fromkeys(wanted[:2], id_type))
    except pa.ArrowInvalid:
        if not direct:
            raise
        columns = _parse(text, layout.delimiter, width, types | dict.fromkeys(wanted[:2], pa.int64()))
    if any(pc.max(pc.binary_length(column)).as_py() for column in columns[len(wanted) :]):
        return None
    ids, others = columns[:2], columns[2 : len(wanted)]
    if direct:
        return [*(narrowed(column.to_numpy()) for column in ids), *others]
    if b" " in text or b"\t" in text:
        ids = [pc.ascii_trim(column, " \t") for column in ids]
    if layout.kind is Kind.INTEGERS:
        return [*map(integers, ids), *others]
    checks = map(pc.ascii_is_decimal if layout.kind is Kind.LONG_NUMBERS else pc.binary_length, ids)
    return [*ids, *others] if all(pc.min(check).as_py() for check in checks) else None


def _parse(text: bytes, delimiter: str, width: int, types: dict[int, Any]) -> list[Any]:
    # Arrow lets go of its input on a thread of its own, which must not need an interpreter that may be exiting.
    own = pa.allocate_buffer(len(text))
    memoryview(own).cast("B")[:] = text
    named = {str(column): kind for column, kind in types.items()}
    table = csv.read_csv(
        pa.BufferReader(own),
        csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=list(map(str, range(width)))),
        csv.ParseOptions(delimiter=delimiter, quote_char='"' if b'"' in text else False),
        csv.ConvertOptions(column_types=named, include_columns=list(named), null_values=[]),
    )
    return [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns]
