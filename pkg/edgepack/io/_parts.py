"""The checked rows of a list of files and tables, whatever their formats."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing

import numpy as np
import pyarrow.compute as pc

from edgepack._errors import InputError
from edgepack._progress import Advance
from edgepack._settings import Settings
from edgepack._workers import Workers
from edgepack.io._columnar import read_npy, read_parquet
from edgepack.io._doubts import LoneLine
from edgepack.io._files import Source, reading
from edgepack.io._frames import read_frame
from edgepack.io._request import Chunk, Format, Frame, Kind, Request
from edgepack.io._sparse import read_npz
from edgepack.io._text import read_text
from edgepack.io._unsupported import refuse_unsupported
from edgepack.io._values import ids_from_text, integers_if_plain, refuse, stray_among_integers
from edgepack.table._dictionary import is_text

_MOST_THREADS = 8  # Each holds a few blocks, and one thread feeds them all.
_BINARY_FORMATS = [
    (".npy", b"\x93NUMPY", read_npy),
    (".parquet", b"PAR1\x15", read_parquet),
    (".npz", b"PK\x03\x04", read_npz),
]


def read_parts(parts: Sequence[str | Frame], request: Request, advance: Advance) -> Generator[Chunk]:
    """No chunk is empty. Closing this ends its threads."""
    doubts: list[tuple[str, LoneLine]] = []
    with Workers("edgepack-read", min(Settings.resolve().threads, _MOST_THREADS)) as workers:
        for part in parts:
            if isinstance(part, Frame):
                yield from _checked(read_frame(part, request), request, is_text_file=False)
                continue
            with reading(part, advance) as source:
                read_binary = _binary_reader(source, request)
                chunks = read_binary(source, request, advance) if read_binary else read_text(source, request, workers)
                try:
                    yield from _checked(chunks, request, is_text_file=not read_binary)
                except LoneLine as doubt:
                    doubts.append((part, doubt))
    for path, lone in doubts:  # An empty part still has the header that the others have.
        if request.titles not in lone.titles:
            raise InputError(f"{path}, {lone}")


def _binary_reader(source: Source, request: Request) -> Callable[[Source, Request, Advance], Generator[Chunk]] | None:
    """Returns None for a file of text."""
    start = source.stream.peek(1)  # It gives the whole buffer.
    for suffix, magic, read in _BINARY_FORMATS:
        if source.suffix == suffix or start.startswith(magic):
            if request.format not in (None, Format.EDGES):
                raise InputError(f'{source.path} is not text, so it cannot be read with format="{request.format}"')
            return read
    if request.format is None:
        refuse_unsupported(source, start)
    return None


def _checked(chunks: Generator[Chunk], request: Request, is_text_file: bool) -> Generator[Chunk]:
    with closing(chunks):
        for chunk in filter(len, chunks):
            for end, named in (request.named_ends or {}).items():
                ids = getattr(chunk, end)
                if is_text(ids) and named is False:
                    setattr(chunk, end, ids_from_text(ids, Kind.INTEGERS, chunk.where, ""))
                elif is_text(ids) and named is None and is_text_file:
                    setattr(chunk, end, ids := integers_if_plain(ids))
                    if is_text(ids) and not request.doubt and (row := stray_among_integers(ids)) is not None:
                        request.doubt = (
                            f"{chunk.where(row)}: {ids[row].as_py()[:80]!r} makes names of all the ids of {end}, "
                            "although they look like numbers. Settle that with names={node_type: True}, or False."
                        )
            _check_values(chunk, request)
            yield chunk


def _check_values(chunk: Chunk, request: Request) -> None:
    weights, times = chunk.weights, chunk.times
    if request.num_nodes is not None and request.kind is Kind.INTEGERS:
        last = request.num_nodes - 1
        chunk.check_ids(0, last, last, f"{request.num_nodes} nodes have")
    if weights is not None:
        wrong = ~((weights >= 0) & (weights < np.inf))
        chunk.refuse(wrong, lambda row: f"the weight is {weights[row]}; it must be finite, and not negative")
    if times is not None:
        chunk.refuse(times != times, lambda row: f"the time is {times[row]}; every edge needs one")
    if chunk.relations is not None:
        refuse(pc.equal(chunk.relations, ""), chunk.where, "relation has no value")
