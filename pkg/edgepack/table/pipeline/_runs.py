"""Sorts a relation a run at a time, chooses its codings from all the runs, and then encodes each."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgepack._errors import InputError
from edgepack._progress import Advance
from edgepack.backend import _encode
from edgepack.table._columns import stored_columns
from edgepack.table._edges import Words
from edgepack.table._format import MAX_DEGREE
from edgepack.table.pipeline._context import BuildContext
from edgepack.table.pipeline._queue import ByteQueue
from edgepack.table.pipeline._records import Bucket, Edges, split_into_runs
from edgepack.table.pipeline._sections import StreamWriter
from edgepack.table.pipeline._vectors import Vector, narrowed


@dataclass(frozen=True)
class _Run:
    """Its pairs and then its columns are next on ``queue``."""

    rows: range
    size: int
    columns: dict[str, np.dtype[Any]]
    queue: ByteQueue


class SortedRelation:
    def __init__(self, edges: Edges[Vector], buckets: list[Bucket], targets: int, context: BuildContext) -> None:
        self._edges, self._context = edges, context
        timed, weighted = edges.times is not None, edges.weights is not None
        wanted = {"edge_ids": edges.edge_ids, "order": timed, "times": timed, "weights": weighted, "zeros": weighted}
        self._lists = _encode.ListSurvey()
        self._surveys = {name: _encode.ColumnSurvey() for name, present in wanted.items() if present}
        with context.progress("sorting", sum(map(len, buckets))) as advance:
            sorted_buckets = context.workers.start_all(functools.partial(self._sort, advance), buckets)
            self._runs = [run for runs in sorted_buckets for run in runs]

        self.num_edges, self.max_degree = sum(run.size for run in self._runs), self._lists.max_degree
        self.coding = self._lists.coding(targets)
        self.columns = {name: survey.coding() for name, survey in self._surveys.items()}
        if not any("zeros" in run.columns for run in self._runs):
            self.columns.pop("zeros", None)

    def encode(self) -> dict[str, StreamWriter]:
        """The lists and each column, by name. It can be called once."""
        streams = {name: StreamWriter(self._context.scratch) for name in ("lists", *self.columns)}
        with self._context.progress("encoding", self.num_edges) as advance:
            for run, encoded in zip(self._runs, self._context.workers.map(self._encode, self._read()), strict=True):
                for stream, (starts, words) in zip(streams.values(), encoded, strict=True):
                    stream.append(starts, words)
                advance(run.size)
        return streams

    def _sort(self, advance: Advance, bucket: Bucket) -> list[_Run]:
        runs, queue = [], ByteQueue(self._context.scratch)
        for rows, records in split_into_runs(bucket, self._context):
            pairs, fields = _sorted(rows, records, self._edges.fields, self._edges.dedupe)
            view = _encode.Rows(pairs, rows.start, len(rows))
            self._lists.add(view)
            queue.append(pairs)
            types = {}
            for name, values in stored_columns(view, fields, self._edges.edge_ids).items():
                self._surveys[name].add(view, values)
                if name != "zeros" or values.any():
                    queue.append(values := narrowed(values))
                    types[name] = values.dtype
            runs.append(_Run(rows, len(pairs), types, queue))
            advance(len(records))
        return runs

    def _read(self) -> Iterator[tuple[range, Words, dict[str, NDArray[Any]]]]:
        for run in self._runs:
            pairs = run.queue.pop(run.size, np.uint64)
            yield run.rows, pairs, {name: run.queue.pop(run.size, dtype) for name, dtype in run.columns.items()}

    def _encode(self, run: tuple[range, Words, dict[str, NDArray[Any]]]) -> list[tuple[Words, Words]]:
        rows, pairs, columns = run
        view = _encode.Rows(pairs, rows.start, len(rows))
        encoded = [view.write_lists(self.coding)]
        for name, coding in self.columns.items():
            values = columns[name].astype(np.uint64, copy=False) if name in columns else np.zeros_like(pairs)
            encoded.append(view.write_column(values, coding))
        return encoded


def _sorted(rows: range, records: Words, fields: list[str], dedupe: bool) -> tuple[Words, dict[str, Words]]:
    """The pairs, and each other field. Equal pairs stay in the order of the input."""
    pairs = records[:, 0]
    if not fields:
        pairs.sort()
        pairs = _encode.drop_repeats(pairs) if dedupe else pairs
    _check_degree(len(pairs))
    if not fields:
        return pairs, {}
    # Sorting words that end in their place is several times faster than a stable argsort.
    place_bits = (len(pairs) - 1).bit_length()
    words = pairs - np.uint64(rows.start << 32) << np.uint64(place_bits) | np.arange(len(pairs), dtype=np.uint64)
    words.sort()
    if dedupe and len(words):
        words = words[np.concatenate([[True], words[1:] ^ words[:-1] >= 1 << place_bits])]
    places = (words & np.uint64((1 << place_bits) - 1)).view(np.int64)
    return pairs[places], {field: records[places, word] for word, field in enumerate(fields, 1)}


def _check_degree(size: int) -> None:
    """Only a run of one row can be so large."""
    if size > MAX_DEGREE:
        raise InputError(f"a node has {size} edges; a table holds at most {MAX_DEGREE} a node")
