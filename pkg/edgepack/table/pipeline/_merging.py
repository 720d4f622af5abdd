"""The runs of an updated relation: the old table's rows, merged with the changes to them.

Only the changes are sorted. The runs are not kept either: each pass decodes and merges them again, which is quick, and
takes no memory for each edge.
"""

import functools
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgepack.backend import _encode
from edgepack.backend._merge import merge_rows
from edgepack.table._columns import time_codes
from edgepack.table._edges import NO_INDEX, Ids, Indices, Words, cut_rows
from edgepack.table.pipeline._anchors import fill_gaps
from edgepack.table.pipeline._context import BuildContext
from edgepack.table.pipeline._forms import Forms, RunArrays
from edgepack.table.pipeline._input_times import encode_input_times
from edgepack.table.pipeline._keys import KeySet
from edgepack.table.pipeline._records import RUN_ROWS, RUN_WORDS, Edges, records_of
from edgepack.table.pipeline._runs import Run, RunLoader, SortedRelation, check_degree
from edgepack.table.pipeline._vectors import JoinedVector, Vector
from edgepack.table.pipeline._weights import weight_table

_RUNS_TO_MEASURE = 32  # Of a large relation, at least this many runs are measured, evenly spaced.


class OldRows(NamedTuple):
    """A range of the old table's rows. Each array but the first has an item for every edge, by entry."""

    degrees: NDArray[np.uint32]
    neighbors: Indices
    ids: Ids | None
    weights: NDArray[np.float64] | None
    times: Ids | None
    ranks: NDArray[np.uint32] | None
    expired: NDArray[np.bool_] | None


@dataclass(frozen=True)
class OldRelation:
    """The relation that an update starts from, and what the update takes out of it."""

    num_inputs: int
    degrees: NDArray[np.uint32]
    read: Callable[[range], OldRows]  # Any thread may call it.
    anchors: Words | None  # By the index of the neighbour, if the ids are counted from those.
    input_times: Vector | None  # By edge id, if they are stored so.
    row_map: Indices | None  # The new index of each node, or NO_INDEX if it goes. None if all stay where they are.
    neighbor_map: Indices | None
    removed: tuple[Ids, Ids]  # The sources and targets, as keys of the new table.
    on_repeat: Callable[[], None]  # It is called if an added edge equals another edge.


class _Window(NamedTuple):
    """The rows of one run, in each table's own indices."""

    old: range
    new: range


def merge_relation(
    old: OldRelation, added: Edges[Any], keys: KeySet, targets: KeySet, context: BuildContext
) -> SortedRelation:
    """The vectors of ``added`` must be arrays."""
    merger = _Merger(old, added, keys, targets)
    input_times = table = None
    if old.input_times is not None and added.times is not None:
        input_times = encode_input_times(JoinedVector(old.input_times, added.times), context)
    if added.weights is not None:
        weights = (merger.merge(window)[1]["weights"].view(np.float64) for window in merger.windows)
        table = weight_table(weights, old.num_inputs + len(added.src), added.weight_bits, context)
    forms = Forms(added, _moved_anchors(old, targets.size, context), table)
    relation = _MergedRelation(forms, input_times, keys.size)
    relation.observe_all(merger, context)
    if merger.found_repeats:
        old.on_repeat()
    return relation


class _Merger:
    def __init__(self, old: OldRelation, added: Edges[Any], keys: KeySet, targets: KeySet) -> None:
        self._old, self._fields, self._dedupe, self.found_repeats = old, added.fields, bool(added.dedupe), False
        # Where no ids are stored, these only put an added edge after the stored ones that have its time.
        records = records_of(added, keys, targets, old.num_inputs if added.edge_ids else NO_INDEX, *added.vectors)
        self._added = np.sort(records[:, 0])
        self._added_fields = records[records[:, 0].argsort(kind="stable"), 1:] if self._fields else records[:, 1:]
        removed = Edges(*old.removed, added.direction, False, None, None, False, None)
        self._removed = np.sort(records_of(removed, keys, targets, 0, *removed.vectors)[:, 0])
        self.windows = _windows(old, self._added, keys.size, RUN_WORDS // records.shape[1])
        self.most_edges = int(old.degrees.sum(dtype=np.uint64)) + len(self._added)

    def merge(self, window: _Window) -> tuple[Words, dict[str, Words], NDArray[np.uint32] | None]:
        """The arguments of ``Forms.arrays``: the pairs, the other fields of their records, and their old ranks."""
        rows, added = self._old.read(window.old), _part_in(self._added, window.new)
        pairs, sources, repeats = merge_rows(
            window.old.start,
            rows.degrees,
            rows.neighbors,
            rows.expired,
            row_map=self._old.row_map,
            neighbor_map=self._old.neighbor_map,
            removed=self._removed[_part_in(self._removed, window.new)],
            added=self._added[added],
            dedupe=self._dedupe,
            with_sources=bool(self._fields),
        )
        check_degree(len(pairs))
        if repeats:
            self.found_repeats = True
        fields = {
            field: np.concatenate([_old_field(rows, field), self._added_fields[added, word]])[sources]
            for word, field in enumerate(self._fields)
        }
        if rows.ranks is None:
            return pairs, fields, None
        return (
            pairs,
            fields,
            np.concatenate([rows.ranks, np.full(added.stop - added.start, NO_INDEX, np.uint32)])[sources],
        )


class _MergedRelation(SortedRelation):
    def observe_all(self, merger: _Merger, context: BuildContext) -> None:
        runs = []
        with context.progress("merging", merger.most_edges) as advance:
            for run in context.workers.map(functools.partial(self._observe_window, merger), merger.windows):
                if run is not None:
                    runs.append(run)
                    advance(run.num_edges)
        self._set_runs(runs)

    def runs_to_measure(self, sparse: bool) -> Iterator[RunLoader]:
        return itertools.islice(self.runs(sparse=sparse), 0, None, max(len(self._runs) // _RUNS_TO_MEASURE, 1))

    def _observe_window(self, merger: _Merger, window: _Window) -> Run | None:
        view, run = self._load(merger, window)
        if not len(run.arrays["pairs"]):
            return None
        return self._observe(window.new, view, run.arrays, lambda last: lambda: self._load(merger, window)[1])

    def _load(self, merger: _Merger, window: _Window) -> tuple[_encode.Rows, RunArrays]:
        pairs, fields, ranks = merger.merge(window)
        view = _encode.Rows(pairs, window.new.start, len(window.new))
        return view, RunArrays(window.new, self.forms.arrays(view, pairs, fields, ranks))


def _old_field(rows: OldRows, field: str) -> Words:
    """What the records of the old edges would have. Without ids, their ranks keep equal times in their order."""
    values = {"ids": rows.ranks if rows.ids is None else rows.ids, "weights": rows.weights, "times": rows.times}[field]
    assert values is not None
    if field == "times":
        return time_codes(values)
    return values.view(np.uint64) if values.itemsize == 8 else values.astype(np.uint64)


def _part_in(pairs: Words, rows: range) -> slice:
    start, stop = pairs.searchsorted(np.array([rows.start << 32, rows.stop << 32], np.uint64))
    return slice(int(start), int(stop))


def _windows(old: OldRelation, added: Words, nodes: int, most_edges: int) -> list[_Window]:
    """Cuts the rows so that each window has about ``most_edges`` at most, old and added alike, unless it is one row."""
    if old.row_map is None:
        survivors = places = np.arange(len(old.degrees), dtype=np.uint32)
    else:
        places = old.row_map[survivors := np.flatnonzero(old.row_map != NO_INDEX).astype(np.uint32)]
    old_cuts = survivors.searchsorted(cut_rows(old.degrees, most_edges).astype(np.uint32))
    added_cuts = (added[most_edges::most_edges] >> np.uint64(32)).astype(np.int64)
    cuts: list[Any] = [
        places[old_cuts[old_cuts < len(places)]],
        added_cuts,
        added_cuts + 1,
        np.arange(0, nodes, RUN_ROWS),
        [nodes],
    ]
    bounds = np.unique(np.concatenate(cuts))
    windows = []
    for (start, first), (stop, end) in itertools.pairwise(
        zip(bounds.tolist(), places.searchsorted(bounds.astype(np.uint32)).tolist(), strict=True)
    ):
        kept = range(int(survivors[first]), int(survivors[end - 1]) + 1) if end > first else range(0)
        if old.degrees[kept.start : kept.stop].any() or len(added[_part_in(added, range(start, stop))]):
            windows.append(_Window(kept, range(start, stop)))
    return windows


def _moved_anchors(old: OldRelation, targets: int, context: BuildContext) -> Words | None:
    if old.anchors is None:
        return None
    places = np.arange(len(old.anchors)) if old.neighbor_map is None else old.neighbor_map
    anchors, stays = context.scratch.array(targets, np.uint64), places != NO_INDEX
    anchors[places[stays]] = old.anchors[stays] + np.uint64(1)
    fill_gaps(anchors, context.piece_size)
    return anchors
