"""The machine's floor for a batch: the time of its random reads alone, with nothing decoded and nothing written."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

import edgepack as ep

_LINE_BYTES = 64
_TURNS = 4  # Sets of places that are taken in turn, so that a step does not find its lines in the cache.


def random_reads(graph: ep.GraphTable, batch: ep.Batch) -> Callable[[int], int]:
    """A run that reads as many cache lines as the batch must, from arrays as large as those in which they lie.

    For each centre and each part of the table, that is a line of the row index, and those lines of the row that its
    draws are expected to fall on, which lie together. For each edge, it is a line of the map of positions.
    """
    rng, draws = np.random.default_rng(0), np.bincount(batch.center.numpy())
    degrees = graph.degree(batch.nodes.numpy()[: len(draws)]).numpy()
    parts = [nbytes for part, nbytes in graph.footprint().items() if part not in ("keys", "row_index")]
    reads = [(4 * graph.num_nodes, np.ones(batch.center.shape[0], np.int64))]
    for nbytes in parts:
        lines = 1 + degrees * nbytes / graph.num_edges / _LINE_BYTES
        touched = np.maximum(np.rint(lines * (1 - (1 - 1 / lines) ** draws)), 1).astype(np.int64)
        reads += [(graph.footprint()["row_index"], np.ones_like(draws)), (nbytes, touched)]

    arrays = [np.ones(nbytes + _LINE_BYTES * int(spans.max()), np.uint8) for nbytes, spans in reads]

    def places(nbytes: int, spans: NDArray[np.int64]) -> NDArray[np.int64]:
        within = np.arange(spans.sum()) - np.repeat(spans.cumsum() - spans, spans)
        return np.array(np.repeat(rng.integers(nbytes, size=len(spans)), spans) + _LINE_BYTES * within)

    turns = [[places(*read) for read in reads] for _ in range(_TURNS)]
    return lambda step: sum(len(array.take(at)) for array, at in zip(arrays, turns[step % _TURNS], strict=True))
