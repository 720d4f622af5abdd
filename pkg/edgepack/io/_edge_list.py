"""A block with one edge a row, from its cells to a chunk of ids, weights and times."""

import functools
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from edgepack.io._arrow_csv import read_table
from edgepack.io._dialect import Dialect
from edgepack.io._files import Block
from edgepack.io._lines import SPACES, ids_in
from edgepack.io._request import Chunk, Format, Kind, Request
from edgepack.io._tokenize import Rows, split_rows, trim
from edgepack.io._values import Where, from_text, ids_from_text, refuse, signed_if_possible, to_mask

_ATTRIBUTES = 2  # networkx's dictionary starts in this column.
_LISTS = 'if each line lists the neighbours of a node, say format="adjacency" or format="metis"'


def parse_block(block: Block, dialect: Dialect, request: Request, path: str) -> Chunk:
    where = functools.partial(_where, block, dialect, path)
    needed = {name: at for name, at in dialect.columns.items() if name != "weights" or not request.optional_weights}
    wanted = [*dialect.columns.values(), *_lookahead_columns(dialect)]
    columns = read_table(block.text, dialect, wanted)
    if columns is None or not columns.keys() >= set(needed.values()):
        columns = _columns_of(split_rows(block, dialect), dialect, needed, wanted)

    src, dst = (_ids(columns[dialect.columns[end]], dialect, request, where) for end in ("src", "dst"))
    chunk = Chunk(where, src, dst, **_values(columns, dialect, request, where))
    _check_cells(chunk, columns, dialect)
    return chunk


def _where(block: Block, dialect: Dialect, path: str, row: int) -> str:
    """Only an error asks, so the lines are counted only then."""
    return f"{path}, line {split_rows(block, dialect).numbers[row]}"


def _lookahead_columns(dialect: Dialect) -> list[int]:
    """Returns the columns that are not read, but would show that a value was cut at a space."""
    after_times = [dialect.columns["times"] + 1] if dialect.delimiter == SPACES and "times" in dialect.columns else []
    return [*after_times, *[_ATTRIBUTES] * dialect.attributes]


def _columns_of(rows: Rows, dialect: Dialect, needed: dict[str, int], wanted: list[int]) -> dict[int, Any]:
    """Refuses a row that does not fit the dialect."""
    widths, ends = rows.widths, (needed["src"], needed["dst"])
    columns = {at: trim(rows.column(at), dialect) if at in ends else rows.column(at) for at in wanted}

    def too_short(row: int, line: str) -> str:
        cause = f"expected two ids, but found {line}"
        if dialect.format is not Format.EDGES:
            return cause
        if rows.numbers[row] == dialect.skip + 1 and not dialect.titles:
            cause += "; if this line is no edge, start it with #, or if it is the first, say header=True"
            cause += "; if another character separates its ids, give it in delimiter="
        return f"{cause}; {_LISTS}"

    def misfit(row: int, line: str) -> str:
        cause = f"{line} has {widths[row]} columns, not {dialect.widths[-1]}"
        advice = f"; {_LISTS}" if dialect.ids is Kind.NAMES and not dialect.titles else ""
        return f"{cause}; a value that holds the delimiter needs quotes{advice}"

    def lacking(option: str, row: int, line: str) -> str:
        return f"there is no column {needed[option]}, for {option}, in {line}"

    rows.refuse(widths <= max(ends), too_short)
    for at in ends if dialect.ids is Kind.NAMES else ():
        rows.refuse(to_mask(pc.equal(columns[at], "")), lambda _, line: f"an id is missing from {line}")
    if dialect.widths:
        rows.refuse((widths < dialect.widths.start) | _has_extra_cells(rows, dialect), misfit)
    for option, at in needed.items():
        rows.refuse(widths <= at, functools.partial(lacking, option))
        rows.refuse_undecoded(columns[at])
    return columns


def _has_extra_cells(rows: Rows, dialect: Dialect) -> Any:
    """Whether each row has text beyond the columns that it may have. Trailing separators do no harm."""
    surplus_starts = np.minimum(rows.offsets[:-1] + dialect.widths[-1], rows.offsets[1:])
    filled_before = np.concatenate([[0], to_mask(pc.not_equal(trim(rows.cells, dialect), "")).cumsum()])
    return filled_before[rows.offsets[1:]] > filled_before[surplus_starts]


def _ids(column: Any, dialect: Dialect, request: Request, where: Where) -> Any:
    if pa.types.is_integer(column.type):
        return signed_if_possible(column.to_numpy())
    return ids_from_text(column, dialect.ids, where, request.advice if dialect.sizes is None else "")


def _values(columns: dict[int, Any], dialect: Dialect, request: Request, where: Where) -> dict[str, Any]:
    texts = {name: columns[at] for name, at in list(dialect.columns.items())[2:] if at in columns}
    if request.optional_weights and "weights" in texts:
        absent = pc.equal(pc.utf8_trim_whitespace(weights := texts.pop("weights")), "")
        if absent.false_count:
            texts["weights"] = pc.if_else(absent, pa.scalar("1", weights.type), weights)
    semicolons, relations = dialect.delimiter == ";", texts.pop("relation", None)
    values = {name: from_text(name, text, where, request.time_format, semicolons) for name, text in texts.items()}
    return values if relations is None else values | {"relations": trim(relations, dialect)}


def _check_cells(chunk: Chunk, columns: dict[int, Any], dialect: Dialect) -> None:
    """Refuses a row that could be read, but not as it was meant."""
    if dialect.ids is Kind.NAMES and len(titles := ids_in(dialect.titles, dialect.columns)) == 2:
        src, dst = (title.encode(errors="replace").decode() for title in titles)  # A header need not be UTF-8.
        repeats = pc.and_(pc.equal(chunk.src, src), pc.equal(chunk.dst, dst))
        cause = "this repeats the header; remove it, or if it is an edge, give the columns other names"
        refuse(repeats, chunk.where, cause)
    if dialect.attributes and (third := columns.get(_ATTRIBUTES)) and pc.starts_with(third, "{").false_count:
        shifted = pc.match_substring_regex(third, r"^\s*[^\s{]")
        refuse(shifted, chunk.where, "expected attributes after two ids; a name that holds the delimiter needs quotes")
    if dialect.delimiter == SPACES and chunk.times is not None and chunk.times.dtype.kind == "M":
        after = columns.get(dialect.columns["times"] + 1)
        if after is not None:
            cause = "a space ends a column here, so join the date and its time of day with a T"
            refuse(pc.match_substring_regex(after, r"^\d\d?:\d\d"), chunk.where, cause)
