"""Sorts a relation's input a run at a time, and keeps the runs in scratch space."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgepack._progress import Advance
from edgepack.backend import _encode
from edgepack.table._edges import Words
from edgepack.table.pipeline._context import BuildContext
from edgepack.table.pipeline._forms import Forms, RunArrays
from edgepack.table.pipeline._input_times import InputTimes
from edgepack.table.pipeline._queue import ByteQueue
from edgepack.table.pipeline._records import Bucket, split_into_runs
from edgepack.table.pipeline._runs import Run, RunLoader, SortedRelation, check_degree
from edgepack.table.pipeline._vectors import narrowed


@dataclass(frozen=True)
class _KeptArrays:
    """A run's arrays, which lie one after another in ``queue``, from byte ``start`` on."""

    rows: range
    shapes: dict[str, tuple[int, np.dtype[Any]]]  # The length and type of each array that is not all zeros.
    queue: ByteQueue
    start: int

    def open(self, last: bool) -> RunLoader:
        """A queue is for one thread, so this reads at once. The ``last`` reading must take the runs in order."""
        arrays, at = {}, self.start
        for name, shape in self.shapes.items():
            arrays[name] = self.queue.pop(*shape) if last else self.queue.peek(at, *shape)
            at += arrays[name].nbytes
        return functools.partial(RunArrays, self.rows, arrays)


class SortedInput(SortedRelation):
    def __init__(
        self, forms: Forms, input_times: InputTimes | None, buckets: list[Bucket], nodes: int, context: BuildContext
    ) -> None:
        super().__init__(forms, input_times, nodes)
        with context.progress("sorting", sum(map(len, buckets))) as advance:
            sorted_buckets = context.workers.start_all(functools.partial(self._sort, context, advance), buckets)
            self._set_runs([run for runs in sorted_buckets for run in runs])

    def _sort(self, context: BuildContext, advance: Advance, bucket: Bucket) -> list[Run]:
        runs, queue, edges = [], ByteQueue(context.scratch), self.forms.edges
        for rows, records in split_into_runs(bucket, context):
            pairs, fields = _sorted(rows, records, edges.fields, bool(edges.dedupe))
            view, start = _encode.Rows(pairs, rows.start, len(rows)), queue.stop
            arrays, shapes = self.forms.arrays(view, pairs, fields), {}
            for name, values in arrays.items():
                if name != "zeros" or values.any():
                    queue.append(kept := values if name == "pairs" else narrowed(values))
                    shapes[name] = len(kept), kept.dtype
            runs.append(self._observe(rows, view, arrays, _KeptArrays(rows, shapes, queue, start).open))
            advance(len(records))
        return runs


def _sorted(rows: range, records: Words, fields: list[str], dedupe: bool) -> tuple[Words, dict[str, Words]]:
    """The pairs, and each other field. Equal pairs stay in the order of the input."""
    pairs = records[:, 0]
    if not fields:
        pairs.sort()
        pairs = _encode.drop_repeats(pairs) if dedupe else pairs
    check_degree(len(pairs))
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
