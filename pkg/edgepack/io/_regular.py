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
    if layout.kind is not Kind.NAMES and b'"' not in text and not layout.optional_weights:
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
    src, dst, *others = wanted
    if max(wanted) >= width or len(set(wanted)) < len(wanted):
        return None
    if layout.kind is Kind.INTEGERS and not (b"x" in text or b"X" in text):
        types = dict.fromkeys(others, _TEXT)
        try:
            ids = _parse(text, layout.delimiter, width, {src: pa.uint64(), dst: pa.uint64()} | types)
        except pa.ArrowInvalid:
            ids = _parse(text, layout.delimiter, width, {src: pa.int64(), dst: pa.int64()} | types)
        return [narrowed(ids[0].to_numpy()), narrowed(ids[1].to_numpy()), *ids[2:]]

    surplus = range(layout.widths.stop - 1, width) if layout.kind is Kind.NAMES else range(0)
    if width < layout.widths.start or set(surplus) & set(wanted):
        return None
    columns = _parse(text, layout.delimiter, width, dict.fromkeys([*wanted, *surplus], _TEXT))
    if any(pc.max(pc.binary_length(column)).as_py() for column in columns[len(wanted) :]):
        return None
    ids = [pc.ascii_trim(column, " \t") if b" " in text or b"\t" in text else column for column in columns[:2]]
    if layout.kind is Kind.INTEGERS:
        ids = [integers(column) for column in ids]
    elif layout.kind is Kind.LONG_NUMBERS:
        if not all(pc.all(pc.ascii_is_decimal(column)).as_py() for column in ids):
            return None
    elif not all(pc.min(pc.binary_length(column)).as_py() for column in ids):
        return None
    return [*ids, *columns[2 : len(wanted)]]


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
