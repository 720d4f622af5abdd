"""Edges in typed columns: Parquet, and NumPy's ``.npy``."""

import io
import tokenize
from collections.abc import Generator
from contextlib import ExitStack
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.lib import format as npy
from numpy.typing import NDArray

from edgepack._errors import InputError
from edgepack._forks import forks_delayed
from edgepack._progress import Advance
from edgepack.io._dialect import Dialect
from edgepack.io._doubts import Sample, note_doubt
from edgepack.io._files import Source, reading
from edgepack.io._request import Chunk, Declared, Format, Kind, Request
from edgepack.io._values import Where, convert_column, from_text, integers, refuse

ROWS = 1 << 17
_MOST_BYTES = 1 << 24  # No more than this is read from an array at once.
_FEW_COLUMNS = 16
_SAMPLE = 100  # This many rows show whether an array is a dense matrix, or a column holds dates.


def read_parquet(source: Source, request: Request, advance: Advance) -> Generator[Chunk]:
    with forks_delayed:
        from pyarrow import parquet

    names: dict[str, list[str]] = {}
    try:
        # Arrow reads a file of its own without the interpreter's lock.
        plain = isinstance(source.stream, io.BufferedReader)
        with (
            pa.OSFile(source.path) if plain else pa.PythonFile(source.stream, "r") as opened,
            parquet.ParquetFile(opened, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True) as file,
        ):
            titles, total = file.schema_arrow.names, file.metadata.num_rows
            columns = request.positions(titles, source.path, len(titles))
            wanted, done = {name: titles[at] for name, at in columns.items()}, 0
            if any(titles.count(title) > 1 for title in wanted.values()):
                raise InputError(f"{source.path} has several columns of one name: {', '.join(titles)}")
            request.note_titles(titles, columns, source.path)
            request.declare(Declared(), source.path)
            if file.num_row_groups == 0 == total:  # An older PyArrow cannot iterate over such a file.
                return
            for batch in file.iter_batches(ROWS, columns=sorted(set(wanted.values())), use_threads=False):
                found = {name: batch[title] for name, title in wanted.items()}
                yield (chunk := chunk_of_columns(found, done, source.path, request))
                names = names if done else first_names(chunk)
                done += len(batch)
                advance((source.size or 0) * len(batch) // max(total, 1))
            if done != total:
                raise InputError(f"{source.path} declares {total} rows, but has {done}")
    except (pa.ArrowException, UnicodeDecodeError) as error:
        raise InputError(f"cannot read {source.path} as Parquet: {error}") from error
    if total and request.kind:
        dialect = Dialect(Format.PARQUET, columns, request.kind, titles=titles)
        note_doubt(Sample(source.path, request, dialect, names=names), total)


def read_npy(source: Source, request: Request, advance: Advance) -> Generator[Chunk]:
    shape, fortran, dtype = npy_header(source.stream, source.path)
    titles = dtype.names or ()
    if len(shape) != (1 if titles else 2) or min(shape) < 0:
        raise InputError(f"{source.path} has the shape {shape}; edges need (n, 2 or more) or (2, n)")
    rows, width = shape[0], len(titles) or shape[1]
    if not titles and _is_transposed(shape, request, source.path):
        rows, width, fortran = width, rows, not fortran
    columns = request.positions(titles, source.path, width)
    if titles:
        request.note_titles(titles, columns, source.path)
    request.declare(Declared(), source.path)
    by_column = fortran and not titles
    row_bytes = dtype.itemsize * (1 if titles or by_column else width)
    if not 0 < row_bytes <= _MOST_BYTES:
        raise InputError(f"{source.path} declares rows of {row_bytes} bytes")
    start, step = source.stream.tell() if source.size is not None else 0, min(ROWS, _MOST_BYTES // row_bytes)
    end = start + rows * row_bytes * (width if by_column else 1)
    if end >= 2**63 or (by_column and source.size is None):
        raise InputError(f"cannot read {source.path}, of shape {shape}: it is a pipe, or the shape is absurd")

    def read(cursor: Source, count: int) -> NDArray[Any]:
        if len(data := cursor.stream.read(count * row_bytes)) < count * row_bytes:
            raise InputError(f"{source.path} is cut short: it declares the shape {shape}")
        return np.frombuffer(data, dtype)

    first_ids: list[list[str]] = []
    names: dict[str, list[str]] = {}
    with ExitStack() as stack:
        cursors = {name: stack.enter_context(reading(source.path)) for name in columns if by_column}
        for name, cursor in cursors.items():
            cursor.stream.seek(start + columns[name] * rows * row_bytes)
        for done in range(0, rows, step):
            count = min(step, rows - done)
            if by_column:
                found = {name: read(cursor, count) for name, cursor in cursors.items()}
            else:
                table = read(source, count)
                found = {name: table[titles[at]] if titles else table[at::width] for name, at in columns.items()}
            if not done and not titles:
                first_ids = [list(map(str, ids)) for ids in zip(found["src"][:_SAMPLE], found["dst"], strict=False)]
            yield (chunk := chunk_of_arrays(found, done, source.path, request))
            names = names if done else first_names(chunk)
            advance((source.size or 0) * count // rows)
        last = cursors[max(columns, key=columns.__getitem__)] if by_column else source
        if by_column:
            last.stream.seek(end)
        if last.stream.read(1):
            raise InputError(f"{source.path} goes on after its array of shape {shape}")
    if rows and request.kind:
        dialect = Dialect(Format.NPY, columns, request.kind, titles=list(titles))
        note_doubt(Sample(source.path, request, dialect, rows=first_ids, width=width, names=names), rows)


def _is_transposed(shape: tuple[int, ...], request: Request, path: str) -> bool:
    """Two rows may be two edges, or the sources and the targets. The first part settles that for all."""
    rows, width = shape
    if request.shape is None:
        if rows == 2 and width != 2 and set(request.columns.values()) <= {0, 1}:
            request.shape = 2, None
        elif width <= max(rows, _FEW_COLUMNS):
            request.shape = None, width
        else:
            raise InputError(f"{path} has the shape {shape}; for one edge a row, save its transpose")
    if request.shape not in ((rows, None), (None, width)):
        earlier = str(request.shape).replace("None", "n")
        raise InputError(f"{path} has the shape {shape}, but the first part was read as {earlier}")
    return request.shape[1] is None


def npy_header(stream: IO[bytes], name: str) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """Returns the shape, whether the order is Fortran's, and the type."""
    try:
        reader = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        shape, fortran, dtype = reader(stream)
    except (ValueError, TypeError, SyntaxError, tokenize.TokenError) as error:
        raise InputError(f"cannot read {name} as a NumPy array: {error}") from error
    if dtype.hasobject:
        raise InputError(f"{name} holds pickled objects, which are never read; save integers or strings")
    return shape, fortran, dtype


def chunk_of_arrays(columns: dict[str, NDArray[Any]], done: int, path: str, request: Request) -> Chunk:
    """``done`` rows of the file come before these."""
    return chunk_of_columns({name: to_arrow(column, path) for name, column in columns.items()}, done, path, request)


def to_arrow(column: NDArray[Any], path: str) -> Any:
    try:
        column = np.ascontiguousarray(column, column.dtype.newbyteorder("="))
        if column.dtype.kind == "M" and np.datetime_data(column.dtype)[0] in "YMWhm":
            column = column.astype("datetime64[s]")
        return pa.array(column.tolist() if column.dtype.kind in "SU" else column)
    except (pa.ArrowException, UnicodeError) as error:
        raise InputError(f"cannot read a column of {column.dtype} in {path}: {error}") from error


def _is_text(kind: Any) -> bool:
    return str(kind) in ("string", "large_string", "string_view", "binary", "large_binary", "binary_view")


def chunk_of_columns(columns: dict[str, Any], done: int, path: str, request: Request) -> Chunk:
    """The same for Arrow's arrays."""

    def where(row: int) -> str:
        return f"{path}, row {done + row + 1}"

    for name, column in columns.items():
        if pa.types.is_dictionary(column.type):
            column = columns[name] = column.dictionary_decode()
        if column.null_count:
            refuse(column.is_null(), where, f"{name} has no value")
    ends = {name: columns.pop(name) for name in ("src", "dst")}
    if request.kind is None:
        long = [pa.types.is_decimal(each.type) and not _are_integers(each) for each in ends.values()]
        named = any(long) or any(_is_text(each.type) for each in ends.values())
        request.kind = Kind.NAMES if named else Kind.INTEGERS
    src, dst = (_ids(name, column, where, request) for name, column in ends.items())
    relations = _relations(columns.pop("relation"), where) if "relation" in columns else None
    values = {name: _values(name, column, where, request) for name, column in columns.items()}
    return Chunk(where, src, dst, values.get("weights"), values.get("times"), relations)


def first_names(chunk: Chunk) -> dict[str, list[str]]:
    """For each end whose ids are text, the first of them."""
    ends = {"src": chunk.src, "dst": chunk.dst}
    return {end: ids[:_SAMPLE].to_pylist() for end, ids in ends.items() if isinstance(ids, pa.Array)}


def _relations(column: Any, where: Where) -> Any:
    if not (pa.types.is_integer(column.type) or _is_text(column.type)):
        raise InputError(f"{where(0)}: relation is a column of {column.type}, but it must be text or integers")
    return _text(column, where)


def _are_integers(decimals: Any) -> bool:
    low, high = pc.min_max(decimals).as_py().values()
    return low is None or (low >= -(2**63) and high < 2**64)


def _text(column: Any, where: Where) -> Any:
    if _is_text(column.type):  # Arrow checks bytes that it turns into text, but not the text of a Parquet file.
        column = column.cast(pa.large_binary())
    return convert_column(column, lambda some: some.cast(pa.large_string()), where, "UTF-8 text")


def _ids(name: str, column: Any, where: Where, request: Request) -> Any:
    if pa.types.is_floating(column.type):
        column = _whole_floats(name, column.to_numpy(), where)
    kind = column.type
    if not (pa.types.is_integer(kind) or _is_text(kind) or (pa.types.is_decimal(kind) and kind.scale == 0)):
        raise InputError(f"{where(0)}: {name} is a column of {kind}, but ids must be integers or text")
    if request.kind is not Kind.INTEGERS and not (request.named_ends and pa.types.is_integer(kind)):
        names = _text(column, where)
        refuse(pc.equal(pc.binary_length(names), 0), where, f"{name} has no value")
        return names
    if pa.types.is_integer(kind):
        return column.to_numpy()
    return convert_column(_text(column, where), integers, where, f"a 64-bit integer id{request.advice}")


def _whole_floats(name: str, ids: NDArray[Any], where: Where) -> Any:
    """NumPy and pandas turn ids into floats beside a weight or a gap. Those that the type holds exactly are read."""
    exact_below = 2 ** (np.finfo(ids.dtype).nmant + 1)
    if (wrong := ~(np.abs(ids) < exact_below) | (ids != np.floor(ids))).any():
        row = int(wrong.argmax())
        cause = f"a {ids.dtype} that may have been rounded" if ids[row].is_integer() else "which is not an integer"
        raise InputError(f"{where(row)}: {name} is {ids[row]}, {cause}; save the ids from their source as integers")
    return pa.array(ids.astype(np.int64))


def _values(name: str, column: Any, where: Where, request: Request) -> NDArray[Any]:
    kind = column.type
    formatted = name == "times" and request.time_format and pa.types.is_integer(kind)  # 20240131 is a date.
    if _is_text(kind) or pa.types.is_decimal(kind) or formatted:
        return from_text(name, _text(column, where), where, request.time_format)
    dated = name == "times" and (pa.types.is_timestamp(kind) or pa.types.is_date(kind))
    if not (dated or pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)):
        raise InputError(f"{where(0)}: a column of {kind} cannot be the {name}")
    values: NDArray[Any] = column.to_numpy(zero_copy_only=False)
    return values
