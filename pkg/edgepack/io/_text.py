"""Edge lists as text: one edge a line, in the first two columns."""

import bz2
import contextlib
import csv
import gzip
import itertools
import lzma
import os
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from edgepack._arguments import flag
from edgepack._errors import InputError
from edgepack.memory._inputs import host_ids
from edgepack.memory._reservation import Reservation
from edgepack.table._build import Build, EdgeOptions, NodeOptions
from edgepack.table._edges import Ids
from edgepack.table._graph import GraphTable

_OPENERS: dict[str, Callable[..., IO[str]]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
# Blank, an empty spreadsheet row, or a comment; but a spreadsheet's #N/A or #REF! is a damaged id.
_NO_EDGE = re.compile(r'[\s,;|"]*$|[\s"]*(%|#(?!N/A|[A-Z/0]+[!?]))')
_NOT_FOR_SPACES = re.compile(r"|[0-9]{1,3}(\s[0-9]{3})+")
_INTEGER = re.compile(r"[+-]?[0-9]{1,40}")
_NUMBER = re.compile(r"[+-]?[0-9.][0-9.,]*([eE][+-]?[0-9]+)?")
_MOST_HEADINGS = 10
_CHUNK = 1 << 16  # Lines.


class _BadLine(Exception):
    def __init__(self, number: int, cause: str) -> None:
        super().__init__(f"line {number}: {cause}")


def read_edges(
    path: str | os.PathLike[str],
    *,
    header: bool | None = None,
    direction: str = "out",
    num_nodes: int | None = None,
    nodes: object = None,
    edge_ids: bool = False,
    dedupe: bool = False,
    memory: Reservation | None = None,
    placement: str | None = None,
    stream: object = None,
) -> GraphTable:
    """Build a table from a text file whose first two columns are each edge's source and target.

    Ids are 64-bit integers. Columns are separated by white space, commas, semicolons or bars, and further ones
    are ignored. Blank lines, and lines that start with ``#`` or ``%``, are skipped. The other keywords are those
    of ``GraphTable.from_edges``.

    Parameters
    ----------
    path : path
        UTF-8 text, compressed if its name ends in ``.gz``, ``.bz2`` or ``.xz``.
    header : bool, optional
        Whether a line of column names comes first. By default, a first line without numbers is one.

    Examples
    --------
    >>> import pathlib
    >>> _ = pathlib.Path("edges.csv").write_text("from,to\\n1,2\\n1,3\\n")
    >>> ep.read_edges("edges.csv", direction="both").num_edges
    4
    """
    build = Build(
        EdgeOptions(direction, dedupe, edge_ids=edge_ids), NodeOptions(num_nodes, nodes), memory, placement, stream
    )
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"path must be the name of a file, not {path!r}")
    header = None if header is None else flag(header, "header")
    opener = _OPENERS.get(Path(path).suffix.lower(), open)
    try:
        # Only digits matter, so a comment in another encoding does no harm.
        with opener(path, "rt", encoding="utf-8-sig", errors="replace") as lines:
            edges = _parse(lines, header)
    except _BadLine as error:
        raise InputError(f"{os.fspath(path)}, {error}") from None
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"cannot read {os.fspath(path)}: {getattr(error, 'strerror', None) or error}") from error
    return GraphTable(*build.from_edges(edges[:, 0], edges[:, 1]))


def _parse(lines: Iterator[str], header: bool | None) -> Ids:
    chunks: list[Ids] = [np.empty((0, 2), np.int64)]
    if start := _first_edge(lines, header):
        number, first, delimiter = start
        lines = itertools.chain([first], lines)
        while chunk := list(itertools.islice(lines, _CHUNK)):
            chunks.append(_parse_chunk(chunk, number, delimiter))
            number += len(chunk)
    edges = np.concatenate([chunk.view(np.int64) for chunk in chunks])
    signed = [chunk for chunk in chunks if chunk.dtype == np.int64]
    unsigned = len(signed) < len(chunks) and not any((chunk < 0).any() for chunk in signed)
    return edges.view(np.uint64) if unsigned else edges


def _fields(line: str, delimiter: str | None) -> list[str]:
    fields = line.split(delimiter) if delimiter and delimiter in line else line.split()
    if delimiter and delimiter in line and '"' in line:
        with contextlib.suppress(csv.Error):
            fields = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return [field.strip().strip('"') for field in fields]


def _delimiters_in(line: str) -> list[str | None]:
    """None is any run of white space; but between tabs, nothing is a missing id and "1 033" may be one id."""
    spaces = [] if "\t" in line and any(map(_NOT_FOR_SPACES.fullmatch, _fields(line.rstrip(), "\t")[:2])) else [None]
    return [*(delimiter for delimiter in "\t,;|" if delimiter in line), *spaces]


def _is_edge(fields: list[str]) -> bool:
    return len(fields) >= 2 and all(map(_INTEGER.fullmatch, fields[:2]))


def _first_edge(lines: Iterable[str], header: bool | None) -> tuple[int, str, str | None] | None:
    """Read up to the first edge: its line's number, that line, and the file's delimiter."""
    headings: list[tuple[int, str]] = []
    for number, line in enumerate(lines, 1):
        if line.startswith("%%MatrixMarket"):
            raise _BadLine(number, "this is a Matrix Market file, not a list of edges")
        if _NO_EDGE.match(line):
            continue
        fitting = [d for d in _delimiters_in(line) if _is_edge(_fields(line, d))]
        if fitting and (headings or not header):
            _check_headings(headings, fitting[0], header)
            return number, line, fitting[0]
        headings.append((number, line))
        if len(headings) > _MOST_HEADINGS:
            break
    if header is None and len(headings) == 1 and not re.search(r"[0-9\0]", headings[0][1]):
        raise _BadLine(headings[0][0], "no edge follows this line; if it is the header of no edges, say header=True")
    if len(headings) > bool(header):
        # With no edge to learn from, blame the first line that cannot be a header.
        number, line = headings[len(headings) > 1 and header is not False and not re.search(r"\d", headings[0][1])]
        raise _not_an_edge(number, line, _delimiters_in(line)[0])
    return None


def _check_headings(headings: list[tuple[int, str]], delimiter: str | None, header: bool | None) -> None:
    """What precedes the first edge must be titles and then a header, so that no damaged edge passes for one."""
    if not headings:
        return
    *titles, (number, line) = headings
    names = _fields(line, delimiter)
    if header is False or (any(map(_NUMBER.fullmatch, names[:2])) and (titles or not header)):
        raise _not_an_edge(number, line, delimiter)
    if len(names) > 2 and not names[0]:
        raise _BadLine(number, "the first column has no name, as row numbers have; save the file without it")
    for number, line in titles:
        words = [word for word in _fields(line, delimiter) if word]
        spread = len(words) == len(names) and (delimiter is None or delimiter in line)
        if spread or _NUMBER.fullmatch(words[0]):
            raise _not_an_edge(number, line, delimiter)


def _not_an_edge(number: int, line: str, delimiter: str | None) -> _BadLine:
    fields = _fields(line, delimiter)
    if "\0" in line:
        return _BadLine(number, "this is not UTF-8 text; a compressed file's name must end in .gz, .bz2 or .xz")
    if len(fields) < 2:
        return _BadLine(number, f"expected two ids, but found {line.strip()[:80]!r}")
    wrong = next((field for field in fields[:2] if not _INTEGER.fullmatch(field)), line.strip())
    return _BadLine(number, f"{wrong[:80]!r} is not an integer id")


def _parse_chunk(lines: list[str], first_number: int, delimiter: str | None) -> Ids:
    rows = len(lines) - sum(map(str.isspace, lines))
    options: dict[str, Any] = {"delimiter": delimiter, "usecols": (0, 1), "comments": None, "quotechar": '"'}
    for dtype in (np.int64, np.uint64) if rows else ():
        with contextlib.suppress(ValueError):
            edges = np.loadtxt(lines, dtype, ndmin=2, **options)
            if len(edges) == rows:  # A stray quote swallows the lines after it.
                return edges
    # NumPy reads only regular rows, and cannot say which line of the file was not one.
    ids = []
    for number, line in enumerate(lines, first_number):
        if _NO_EDGE.match(line):
            continue
        fields = _fields(line, delimiter)
        if not _is_edge(fields):
            raise _not_an_edge(number, line, delimiter)
        for key in map(int, fields[:2]):
            if not -(2**63) <= key < 2**64:
                raise _BadLine(number, f"{key} does not fit in 64 bits")
            ids.append(key)
    return host_ids(ids, "ids").reshape(-1, 2)
