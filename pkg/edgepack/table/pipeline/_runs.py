"""Sorts a relation a run at a time, and shows each run to the codecs in every form in which it could be stored."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgepack._errors import InputError
from edgepack._progress import Advance
from edgepack.backend import _encode
from edgepack.table._edges import Words
from edgepack.table._format import MAX_DEGREE
from edgepack.table.pipeline._context import BuildContext
from edgepack.table.pipeline._forms import Forms, RunArrays
from edgepack.table.pipeline._queue import ByteQueue
from edgepack.table.pipeline._records import RUN_ROWS, Bucket, split_into_runs
from edgepack.table.pipeline._vectors import narrowed


@dataclass(frozen=True)
class _Run:
    """A sorted run that has an edge. Its arrays lie one after another in ``queue``, from byte ``start`` on."""

    rows: range
    filled: int  # How many of those have an edge.
    max_degree: int
    consecutive: frozenset[str]  # The forms of its ids in which those of each row are.
    shapes: dict[str, tuple[int, np.dtype[Any]]]  # The length and type of each array that is not all zeros.
    queue: ByteQueue
    start: int

    def peek(self) -> RunArrays:
        arrays, at = {}, self.start
        for name, shape in self.shapes.items():
            arrays[name] = self.queue.peek(at, *shape)
            at += arrays[name].nbytes
        return RunArrays(self.rows, arrays)

    def pop(self) -> RunArrays:
        """The runs before it must have been popped."""
        return RunArrays(self.rows, {name: self.queue.pop(*shape) for name, shape in self.shapes.items()})


class SortedRelation:
    """A relation among ``nodes`` rows. ``lists`` and ``columns``, by form, have the codecs' statistics."""

    def __init__(self, forms: Forms, buckets: list[Bucket], nodes: int, context: BuildContext) -> None:
        self.forms, self.nodes, self._context = forms, nodes, context
        self.lists = _encode.ListCandidates()
        self.columns = {form: _encode.ColumnCandidates() for form in forms.columns}
        with context.progress("sorting", sum(map(len, buckets))) as advance:
            sorted_buckets = context.workers.start_all(functools.partial(self._sort, advance), buckets)
            self._runs = [run for runs in sorted_buckets for run in runs]

        self.num_edges = sum(run.shapes["pairs"][0] for run in self._runs)
        self.filled = sum(run.filled for run in self._runs)
        self.max_degree = max((run.max_degree for run in self._runs), default=0)
        self.consecutive = [form for form in forms.plain_ids if all(form in run.consecutive for run in self._runs)]
        if not any("zeros" in run.shapes for run in self._runs):
            self.columns.pop("zeros", None)

    def runs(self, *, sparse: bool, last: bool = False) -> Iterator[RunArrays]:
        """Unless it is ``sparse``, runs without edges fill the gaps. The ``last`` reading frees what it has read."""
        done = 0
        for run in self._runs:
            yield from () if sparse else _empty_runs(done, run.rows.start)
            yield run.pop() if last else run.peek()
            done = run.rows.stop
        yield from () if sparse else _empty_runs(done, self.nodes)

    def _sort(self, advance: Advance, bucket: Bucket) -> list[_Run]:
        runs, queue, edges = [], ByteQueue(self._context.scratch), self.forms.edges
        for rows, records in split_into_runs(bucket, self._context):
            pairs, fields = _sorted(rows, records, edges.fields, edges.dedupe)
            view, start = _encode.Rows(pairs, rows.start, len(rows)), queue.stop
            arrays, consecutive, shapes = self.forms.arrays(view, pairs, fields), set(), {}
            self.lists.add(view)
            for form, statistics in self.columns.items():
                statistics.add(view, values := self.forms.values(form, view, arrays))
                if form in self.forms.plain_ids and view.is_consecutive(values):
                    consecutive.add(form)
            for name, values in arrays.items():
                if name != "zeros" or values.any():
                    queue.append(kept := values if name == "pairs" else narrowed(values))
                    shapes[name] = len(kept), kept.dtype
            degrees = np.diff(view.offsets)
            runs.append(_Run(rows, len(degrees), int(degrees.max()), frozenset(consecutive), shapes, queue, start))
            advance(len(records))
        return runs


def _empty_runs(start: int, stop: int) -> Iterator[RunArrays]:
    nothing: dict[str, NDArray[Any]] = {"pairs": np.empty(0, np.uint64)}
    return (RunArrays(range(at, min(at + RUN_ROWS, stop)), nothing) for at in range(start, stop, RUN_ROWS))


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
