"""Sorts a relation a run at a time, chooses its codings from all the runs, and then encodes each."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgepack._errors import InputError
from edgepack._progress import Advance
from edgepack.backend import _encode
from edgepack.table._columns import stored_columns
from edgepack.table._edges import Words
from edgepack.table._format import MAX_DEGREE, Coding
from edgepack.table.pipeline._context import BuildContext
from edgepack.table.pipeline._queue import ByteQueue
from edgepack.table.pipeline._records import Bucket, Edges, split_into_runs
from edgepack.table.pipeline._sections import StreamWriter
from edgepack.table.pipeline._vectors import Vector, narrowed

_Contents = tuple[range, dict[str, NDArray[Any]]]  # A run's rows, and its arrays by stream.


@dataclass(frozen=True)
class _Run:
    """A sorted run, whose arrays lie one after another in ``queue``, from byte ``start`` on."""

    rows: range
    size: int
    max_degree: int
    dtypes: dict[str, np.dtype[Any]]  # Of the pairs, under "lists", and of each column that is not all zeros.
    queue: ByteQueue
    start: int

    def peek(self) -> _Contents:
        arrays, at = {}, self.start
        for stream, dtype in self.dtypes.items():
            arrays[stream] = self.queue.peek(at, self.size, dtype)
            at += arrays[stream].nbytes
        return self.rows, arrays

    def pop(self) -> _Contents:
        """The runs before it must have been popped."""
        return self.rows, {stream: self.queue.pop(self.size, dtype) for stream, dtype in self.dtypes.items()}


class SortedRelation:
    """``codings`` has the choice for each stream, which is "lists" or a column's name."""

    def __init__(self, edges: Edges[Vector], buckets: list[Bucket], targets: int, context: BuildContext) -> None:
        self._edges, self._context = edges, context
        timed, weighted = edges.times is not None, edges.weights is not None
        wanted = {"edge_ids": edges.edge_ids, "order": timed, "times": timed, "weights": weighted, "zeros": weighted}
        self._lists = _encode.ListCandidates()
        self._columns = {name: _encode.ColumnCandidates() for name, present in wanted.items() if present}
        with context.progress("sorting", sum(map(len, buckets))) as advance:
            sorted_buckets = context.workers.start_all(functools.partial(self._sort, advance), buckets)
            self._runs = [run for runs in sorted_buckets for run in runs]

        self.num_edges = sum(run.size for run in self._runs)
        self.max_degree = max((run.max_degree for run in self._runs), default=0)
        if not any("zeros" in run.dtypes for run in self._runs):
            self._columns.pop("zeros", None)
        candidates = {"lists": self._lists.candidates(targets)}
        candidates |= {name: column.candidates() for name, column in self._columns.items()}
        self.codings = self._smallest([(name, Coding(*each)) for name, some in candidates.items() for each in some])

    def encode(self) -> dict[str, StreamWriter]:
        """Each stream, by name. It consumes the runs, so it can be called only once."""
        streams = {name: StreamWriter(self._context.scratch) for name in self.codings}
        encode = functools.partial(_encoded, list(self.codings.items()))
        with self._context.progress("encoding", self.num_edges) as advance:
            results = self._context.workers.map(encode, map(_Run.pop, self._runs))
            for run, encoded in zip(self._runs, results, strict=True):
                for stream, (starts, words) in zip(streams.values(), encoded, strict=True):
                    stream.append(starts, words)
                advance(run.size)
        return streams

    def _sort(self, advance: Advance, bucket: Bucket) -> list[_Run]:
        runs, queue = [], ByteQueue(self._context.scratch)
        for rows, records in split_into_runs(bucket, self._context):
            pairs, fields = _sorted(rows, records, self._edges.fields, self._edges.dedupe)
            view, start, dtypes = _encode.Rows(pairs, rows.start, len(rows)), queue.stop, {"lists": pairs.dtype}
            self._lists.add(view)
            queue.append(pairs)
            for name, values in stored_columns(view, fields, self._edges.edge_ids).items():
                self._columns[name].add(view, values)
                if name != "zeros" or values.any():
                    queue.append(values := narrowed(values))
                    dtypes[name] = values.dtype
            runs.append(_Run(rows, len(pairs), view.max_degree, dtypes, queue, start))
            advance(len(records))
        return runs

    def _smallest(self, candidates: list[tuple[str, Coding]]) -> dict[str, Coding]:
        """The smallest coding of each stream, and the earliest of equals.

        Where a stream has several, each is measured by encoding with it, so no codec has to predict its own size.
        """
        streams = [stream for stream, _ in candidates]
        rivals = [(stream, coding) for stream, coding in candidates if streams.count(stream) > 1]
        codings = dict(candidates)
        if rivals:
            with self._context.progress("measuring", self.num_edges) as advance:
                words = np.zeros(len(rivals), np.int64)
                results = self._context.workers.map(functools.partial(_measured, rivals), map(_Run.peek, self._runs))
                for run, sizes in zip(self._runs, results, strict=True):
                    words += sizes
                    advance(run.size)
            codings |= (rivals[i] for i in reversed(words.argsort(kind="stable")))  # The best comes last, and stays.
        return codings


def _encoded(codings: list[tuple[str, Coding]], run: _Contents) -> list[tuple[Words, Words]]:
    """For each stream and coding: the bit at which each row starts, and the words."""
    rows, arrays = run
    view, encoded = _encode.Rows(arrays["lists"], rows.start, len(rows)), []
    for stream, coding in codings:
        if stream == "lists":
            encoded.append(view.encode_lists(coding))
        else:
            values = arrays[stream] if stream in arrays else np.zeros_like(arrays["lists"])
            encoded.append(view.encode_column(values.astype(np.uint64, copy=False), coding))
    return encoded


def _measured(codings: list[tuple[str, Coding]], run: _Contents) -> list[int]:
    """The words that each coding takes, with its share of the row index."""
    return [len(words) + _encode.measure_keys(starts) for starts, words in _encoded(codings, run)]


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
