"""A sparse matrix that ``scipy.sparse.save_npz`` wrote, read a piece at a time and without SciPy."""

import zipfile
from collections.abc import Generator, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgepack._errors import InputError
from edgepack._progress import Advance
from edgepack.io._columnar import ROWS, chunk_of_arrays, npy_header
from edgepack.io._declared_sizes import check_nodes, fixed_columns
from edgepack.io._dialect import Dialect
from edgepack.io._doubts import Sample, note_doubt
from edgepack.io._files import Source
from edgepack.io._request import Chunk, Declared, Format, Kind, Request

_WIDEST_ITEM = 64  # A header that declares more bytes for an item is damaged.


class _ArrayReader:
    """One array of the archive, read from its start."""

    def __init__(self, archive: zipfile.ZipFile, name: str, path: str, kinds: str = "iu") -> None:
        self._where = f"the array {name!r} of {path}"
        if f"{name}.npy" not in archive.namelist():
            raise InputError(f"{path} has no array {name!r}; save the matrix again, as matrix.tocsr()")
        self._stream = archive.open(f"{name}.npy")
        shape, _, self._dtype = npy_header(self._stream, self._where)
        self.size = shape[0] if shape else 1
        if (
            len(shape) > 1
            or self.size < 0
            or self._dtype.kind not in kinds
            or not 0 < self._dtype.itemsize <= _WIDEST_ITEM
        ):
            raise InputError(f"{self._where} has the shape {shape} and the type {self._dtype}, which do not fit it")

    def read(self, count: int) -> NDArray[Any]:
        if len(data := self._stream.read(count * self._dtype.itemsize)) < count * self._dtype.itemsize:
            raise InputError(f"{self._where} is cut short")
        return np.frombuffer(data, self._dtype)


def read_npz(source: Source, request: Request, advance: Advance) -> Generator[Chunk]:
    """Each stored entry is an edge from its row to its column."""
    if source.compressed or source.size is None:
        raise InputError(f"{source.path} is a zip archive, which cannot be read compressed or from a pipe; unpack it")
    try:
        with zipfile.ZipFile(source.stream) as archive:
            _check_contents(archive.namelist(), source.path)
            yield from _read_matrix(archive, source, request, advance)
    except (zipfile.BadZipFile, RuntimeError, UnicodeError) as error:  # RuntimeError is for a password or a method.
        raise InputError(f"cannot read {source.path} as SciPy's .npz: {error}") from error


def _check_contents(names: list[str], path: str) -> None:
    if {"format.npy", "shape.npy"} <= set(names):
        return
    if names and all(name.endswith(".npy") for name in names):
        arrays = ", ".join(repr(name.removesuffix(".npy")) for name in names[:10])
        advice = "load it with np.load, and give its edges to np.save or to GraphTable.from_edges"
        raise InputError(f"{path} holds the arrays {arrays}, and not a matrix of scipy.sparse.save_npz; {advice}")
    raise InputError(f"{path} is a zip archive; unpack it first, or if it is a spreadsheet, save it as CSV")


def _read_matrix(archive: zipfile.ZipFile, source: Source, request: Request, advance: Advance) -> Iterator[Chunk]:
    path = source.path
    layout = _ArrayReader(archive, "format", path, "SU").read(1).astype(str)[0]
    shape = _ArrayReader(archive, "shape", path)
    if layout not in ("csr", "csc", "coo") or shape.size != 2:
        raise InputError(f"{path} is not a CSR, CSC or COO matrix of two dimensions; save it as matrix.tocsr()")
    height, width = shape.read(2).tolist()
    columns = fixed_columns(request, path, width=3)
    check_nodes(nodes := range(max(height, width)), path, source, request)
    request.kind = Kind.INTEGERS
    request.declare(Declared(nodes, sides=(range(height), range(width))), path)

    inner = _ArrayReader(archive, "col" if layout == "coo" else "indices", path)
    outer = _ArrayReader(archive, "row" if layout == "coo" else "indptr", path)
    values = _ArrayReader(archive, "data", path, "biuf") if len(columns) > 2 else None
    offsets = None if layout == "coo" else _offsets(outer, width if layout == "csc" else height, inner.size, path)
    if (values and values.size != inner.size) or (offsets is None and outer.size != inner.size):
        raise InputError(f"the arrays of {path} differ in length")
    for done in range(0, inner.size, ROWS):
        count = min(ROWS, inner.size - done)
        major = (
            outer.read(count) if offsets is None else offsets.searchsorted(np.arange(done, done + count), "right") - 1
        )
        src, dst = (inner.read(count), major) if layout == "csc" else (major, inner.read(count))
        others = dict.fromkeys(list(columns)[2:], values.read(count)) if values else {}
        chunk = chunk_of_arrays({"src": src, "dst": dst} | others, done, path, request)
        chunk.check_ids(0, height - 1, width - 1, "its shape declares")
        yield chunk
        advance((source.size or 0) * count // inner.size)
    note_doubt(Sample(path, request, Dialect(Format.NPZ, columns)), inner.size)


def _offsets(indptr: _ArrayReader, lists: int, entries: int, path: str) -> NDArray[np.int64]:
    if lists >= 0 and indptr.size == lists + 1:
        offsets = indptr.read(indptr.size).astype(np.int64)
        if offsets[0] == 0 and offsets[-1] == entries and (offsets[1:] >= offsets[:-1]).all():
            return offsets
    raise InputError(f"the array 'indptr' of {path} should rise from 0 to {entries} in {lists} steps")
