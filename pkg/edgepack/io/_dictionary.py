"""Gives names provisional codes as they arrive, and at the end their ranks."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from edgepack.io._request import Chunk
from edgepack.table._names import Names

BATCH = 1 << 19  # At least this many rows are encoded at once.


class Dictionary:
    def __init__(self, first: list[str]) -> None:
        self._known = pc.unique(pa.array(first, pa.large_string()))

    def encode(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        """Arrow keeps no hash table between calls. Waiting for as many rows as there are names pays for a new one."""
        waiting, rows = [], 0
        for chunk in chunks:
            waiting.append(chunk)
            if (rows := rows + len(chunk)) >= max(BATCH, len(self._known)):
                yield from self._coded(waiting)
                waiting, rows = [], 0
        yield from self._coded(waiting)

    def _coded(self, chunks: list[Chunk]) -> Iterator[Chunk]:
        if not chunks:
            return
        # Codes follow first appearance, so the known names keep theirs.
        ends = [end for chunk in chunks for end in (chunk.src, chunk.dst)]
        coded = pa.chunked_array([self._known, *ends]).dictionary_encode().chunks
        self._known = coded[-1].dictionary
        codes = iter([each.indices.to_numpy() for each in coded[-len(ends) :]])
        for chunk in chunks:
            yield replace(chunk, src=next(codes), dst=next(codes))

    def finish(self) -> tuple[Names, NDArray[np.uint32]]:
        """Returns the names in byte order, and each provisional code's rank."""
        order = pc.sort_indices(self._known)
        ranks = np.empty(len(order), np.uint32)
        ranks[order.to_numpy()] = np.arange(len(order), dtype=np.uint32)
        ranked: Any = self._known.take(order)
        self._known = None
        offsets = np.frombuffer(ranked.buffers()[1], np.int64, len(ranked) + 1)
        return Names(offsets, np.frombuffer(ranked.buffers()[2], np.uint8, offsets[-1])), ranks
