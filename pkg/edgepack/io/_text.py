"""Edges in text, a block of lines at a time."""

import functools
import itertools
import re
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Executor, Future
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from edgepack._errors import InputError
from edgepack.io._fields import SPACES, Layout
from edgepack.io._files import BadLine, Block, Source
from edgepack.io._heading import Heading
from edgepack.io._regular import read_regular
from edgepack.io._request import Chunk, Declared, Kind, Request
from edgepack.io._sized import sized_layout
from edgepack.io._values import from_text
from edgepack.io._wrapped import unwrapped
from edgepack.memory._inputs import host_ids

_TIME_OF_DAY = re.compile(rb"-\d\d[ \t]+\d\d?:\d\d")  # After a date.


def read_text(source: Source, request: Request, pool: Executor, ahead: int) -> Generator[Chunk]:
    """``pool`` parses up to ``ahead`` blocks while the caller works on an earlier one."""
    blocks, seen = source.blocks(), list[Block]()

    def from_the_top() -> Iterator[tuple[int, str]]:
        for block in list(seen):
            yield from block.lines()
        for block in blocks:
            seen.append(block)
            yield from block.lines()

    layout, sizes = sized_layout(from_the_top(), source, request) or (None, None)
    if layout is None:
        if (layout := Heading(from_the_top(), request, source.path).layout()) is None:
            return
        request.declare(Declared(), source.path)
    rows = unwrapped(_from_line(layout.first, itertools.chain(seen, blocks)), layout)
    chunks = _in_order(rows, layout, source.path, pool, ahead)
    yield from sizes.enforce(chunks, source.path) if sizes else chunks


def _from_line(first: int, blocks: Iterable[Block]) -> Iterator[Block]:
    for block in blocks:
        if block.first >= first:
            yield block
        elif rest := block.text.split(b"\n", first - block.first)[-1]:
            yield Block(first, rest)


def _in_order(blocks: Iterable[Block], layout: Layout, path: str, pool: Executor, ahead: int) -> Iterator[Chunk]:
    pending = deque[Future[Chunk]]()
    for block in blocks:
        pending.append(pool.submit(parse_block, block, layout, path))
        if len(pending) > ahead:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def parse_block(block: Block, layout: Layout, path: str) -> Chunk:
    where = functools.partial(_where, block, layout, path)
    src, dst, *others = read_regular(block.text, layout) or _read_exactly(block, layout)
    if layout.id_titles and (repeats := pc.and_(*map(pc.equal, (src, dst), layout.id_titles))).true_count:
        cause = "this repeats the header; remove it, or if it is an edge, give the columns other names"
        raise InputError(f"{where(pc.index(repeats, True).as_py())}: {cause}")
    texts = dict(zip(list(layout.columns)[2:], others, strict=False))
    if layout.optional_weights and "weights" in texts:
        absent = pc.equal(weights := texts.pop("weights"), "")
        if absent.false_count:
            texts["weights"] = pc.if_else(absent, pa.scalar("1", weights.type), weights)
    values = {name: from_text(name, text, where, layout.delimiter == ";") for name, text in texts.items()}
    if layout.delimiter == SPACES and "times" in values and values["times"].dtype.kind == "M":
        _check_times_of_day(block, layout)
    return Chunk(where, src, dst, **values)


def _check_times_of_day(block: Block, layout: Layout) -> None:
    """Between spaces, a date would be read without the time that follows it."""
    for number, line in block.lines() if _TIME_OF_DAY.search(block.text) else ():
        if (row := layout.row(number, line)) and re.search(rf"{re.escape(row[-1])}\s+\d\d?:\d\d", line):
            raise BadLine(number, "a space ends a column here, so join the date and its time of day with a T")


def _read_exactly(block: Block, layout: Layout) -> list[Any]:
    rows = [row for number, line in block.lines() if (row := layout.row(number, line))]
    columns = [pa.array([row[at] for row in rows], pa.large_string()) for at in range(len(layout.columns))]
    if layout.kind is Kind.INTEGERS:
        columns[:2] = (host_ids([int(row[at]) for row in rows], "ids") for at in (0, 1))
    return columns


def _where(block: Block, layout: Layout, path: str, row: int) -> str:
    numbers = (number for number, line in block.lines() if layout.row(number, line))
    return f"{path}, line {next(itertools.islice(numbers, row, None))}"
