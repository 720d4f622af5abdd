"""Gives names provisional codes as they arrive, and at the end their ranks."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from edgepack._errors import InputError
from edgepack.backend._encode import Interner
from edgepack.io._request import Chunk
from edgepack.table._edges import MAX_NODES
from edgepack.table._names import Names


class Dictionary:
    """Arrow keeps no hash table between calls, and looks names up one at a time, so the table is our own."""

    def __init__(self, first: list[str]) -> None:
        self._interner = Interner()
        self._codes(pa.array(first, pa.large_string()))

    def encode(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        return (replace(chunk, src=self._codes(chunk.src), dst=self._codes(chunk.dst)) for chunk in chunks)

    def finish(self) -> tuple[Names, NDArray[np.uint32]]:
        """Returns the names in byte order, and each provisional code's rank."""
        offsets, text = self._interner.finish()
        known = pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(text))
        order = pc.sort_indices(known)
        ranks = np.empty(len(order), np.uint32)
        ranks[order.to_numpy()] = np.arange(len(order), dtype=np.uint32)
        offsets, text = _buffers(known.take(order))
        return Names(offsets, text[: offsets[-1]]), ranks

    def _codes(self, names: Any) -> NDArray[np.uint32]:
        if (codes := self._interner.encode(*_buffers(names))) is None:
            raise InputError(f"the edges have too many different names; a table holds at most {MAX_NODES}")
        return codes


def _buffers(names: Any) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
    """The offsets and the text of an array of large strings."""
    array = names.combine_chunks() if isinstance(names, pa.ChunkedArray) else names
    _, offsets, text = array.buffers()
    return np.frombuffer(offsets, np.int64, len(array) + 1, 8 * array.offset), np.frombuffer(text, np.uint8)
