"""Edges in a table that is in memory: a DataFrame of pandas, or anything that exports a stream of Arrow."""

from collections.abc import Generator, Iterator
from typing import Any

import pyarrow as pa

from edgepack._errors import InputError
from edgepack.io._columnar import ROWS, chunk_of_columns, first_names
from edgepack.io._dialect import Dialect
from edgepack.io._doubts import Sample, note_doubt
from edgepack.io._request import Chunk, Declared, Format, Frame, Request
from edgepack.table._frames import is_pandas


def read_frame(frame: Frame, request: Request) -> Generator[Chunk]:
    """Only the columns that are read are converted, and only a piece of them at a time."""
    if request.format not in (None, Format.EDGES):
        raise InputError(f'{frame.name} is not text, so it cannot be read with format="{request.format}"')
    done, names = 0, dict[str, list[str]]()
    try:
        table = frame.table if is_pandas(frame.table) else pa.RecordBatchReader.from_stream(frame.table)
        titles = [str(title) for title in (table.columns if is_pandas(table) else table.schema.names)]
        columns = request.positions(titles, frame.name, len(titles))
        request.note_titles(titles, columns, frame.name)
        request.declare(Declared(), frame.name)
        for piece in (_pieces_of_pandas if is_pandas(table) else _pieces_of_arrow)(table, columns):
            yield (chunk := chunk_of_columns(piece, done, frame.name, request))
            names = names if done else first_names(chunk)
            done += len(chunk)
    except (pa.ArrowException, UnicodeError, OverflowError) as error:
        raise InputError(f"cannot read {frame.name}: {error}") from error
    if done and request.kind:
        dialect = Dialect(Format.FRAME, columns, request.kind, titles=titles)
        note_doubt(Sample(frame.name, request, dialect, names=names), done)


def _pieces_of_pandas(table: Any, columns: dict[str, int]) -> Iterator[dict[str, Any]]:
    for start in range(0, len(table), ROWS):
        arrays = {option: pa.array(table.iloc[start : start + ROWS, at]) for option, at in columns.items()}
        yield {option: pa.chunked_array(array).combine_chunks() for option, array in arrays.items()}


def _pieces_of_arrow(reader: Any, columns: dict[str, int]) -> Iterator[dict[str, Any]]:
    for batch in reader:
        for start in range(0, len(batch), ROWS):
            yield {option: batch.column(at).slice(start, ROWS) for option, at in columns.items()}
