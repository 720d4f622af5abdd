"""Edges in text: find the dialect, parse a block of lines at a time, and voice any doubt."""

import itertools
from collections.abc import Generator, Iterable, Iterator
from functools import partial

from edgepack._workers import Workers
from edgepack.io._adjacency import read_adjacency, read_metis
from edgepack.io._dialect import find_dialect, rows_of
from edgepack.io._doubts import Sample, note_doubt, refuse_if_ambiguous
from edgepack.io._edge_list import parse_block
from edgepack.io._files import Block, Source
from edgepack.io._head import Head, read_head
from edgepack.io._lines import trimmed_width
from edgepack.io._multiline import join_multiline_rows
from edgepack.io._request import Chunk, Declared, Format, Kind, Request


def read_text(source: Source, request: Request, workers: Workers) -> Generator[Chunk]:
    """``workers`` parse the next blocks while the caller works on an earlier one."""
    blocks, path = source.blocks(), source.path
    head = read_head(source, blocks, request)
    if (dialect := find_dialect(head, request)) is None:
        return
    sample = Sample(path, request, dialect, head, rows_of(head, dialect))
    refuse_if_ambiguous(sample)
    _record_for_later_parts(request, sample, head)

    body = _skip_lines(dialect.skip, itertools.chain(head.blocks, blocks))
    if dialect.format is Format.ADJACENCY:
        chunks = read_adjacency(body, dialect, request, path)
    elif dialect.format is Format.METIS and dialect.sizes:
        chunks = read_metis(body, dialect, dialect.sizes, request, path)
    else:
        parse = partial(parse_block, dialect=dialect, request=request, path=path)
        chunks = workers.map(parse, join_multiline_rows(body, dialect))
    count = 0
    for chunk in dialect.sizes.enforce(chunks, path) if dialect.sizes else chunks:
        count += len(chunk)
        yield chunk
    if count or dialect.sizes:
        note_doubt(sample, count)
    if count and dialect.ids is Kind.NAMES and dialect.format is Format.EDGES:
        request.delimiter = dialect.delimiter  # The names of a later part may hold other marks.


def _record_for_later_parts(request: Request, sample: Sample, head: Head) -> None:
    """Later parts are held to what this one shows. One without rows shows only its header."""
    dialect, path = sample.dialect, sample.path
    if titles := dialect.titles[: trimmed_width(dialect.titles)]:
        request.note_titles(titles, dialect.columns, f"{path}, line {sample.header_line}")
    if sample.rows or dialect.sizes:
        request.declare(dialect.sizes.declared(head.source, request) if dialect.sizes else Declared(), path)
        request.kind = dialect.ids


def _skip_lines(line: int, blocks: Iterable[Block]) -> Iterator[Block]:
    for block in blocks:
        if block.first > line:
            yield block
        elif rest := block.text.split(b"\n", line + 1 - block.first)[-1]:
            yield Block(line + 1, rest)
