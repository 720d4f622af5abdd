"""Takes one relation from its old table and its changes to its sections.

If the old codings still serve, the changed rows are patched in. Otherwise all rows are encoded anew, as in a build.
Their runs are not kept: each pass decodes and merges them again, which is quick, and takes no memory for each edge.
"""

import functools
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgepack.backend import _encode
from edgepack.table._edges import NO_INDEX, Words
from edgepack.table.pipeline._anchors import fill_gaps
from edgepack.table.pipeline._context import BuildContext
from edgepack.table.pipeline._forms import Forms, RunArrays
from edgepack.table.pipeline._input_times import InputTimes, encode_input_times
from edgepack.table.pipeline._keys import KeySet
from edgepack.table.pipeline._merger import Merger, OldRelation, Revision, Window
from edgepack.table.pipeline._patch import keeps_weight_table, patch_relation
from edgepack.table.pipeline._records import Edges
from edgepack.table.pipeline._relation import EncodedRelation, encode_relation
from edgepack.table.pipeline._runs import Run, RunLoader, SortedRelation
from edgepack.table.pipeline._vectors import LazyVector
from edgepack.table.pipeline._weights import WeightTable, weight_table

_RUNS_TO_MEASURE = 32  # Of a large relation, at least this many runs are measured, evenly spaced.


def update_relation(
    number: int, revision: Revision, added: Edges[Any], keys: KeySet, targets: KeySet, context: BuildContext
) -> EncodedRelation:
    old, merger = revision.old, Merger(revision, added, keys, targets)
    anchors, table = _moved_anchors(revision, targets.size, context), old.weight_table()
    may_patch = revision.is_local
    if added.weights is not None and not (may_patch and keeps_weight_table(table, added)):
        old_table, table = table, _new_weight_table(old, added, merger, context)
        may_patch = may_patch and old_table is None and table is None
    forms = Forms(added, anchors, table)
    encoded = patch_relation(number, old, merger, forms, context) if may_patch else None
    if encoded is None:
        relation = _MergedRelation(forms, _input_times(old, added, context), keys.size, merger, context)
        encoded = encode_relation(number, relation, targets.size, context)
    if merger.found_repeats:
        revision.on_repeat()
    return encoded


class _MergedRelation(SortedRelation):
    def __init__(
        self, forms: Forms, input_times: InputTimes | None, nodes: int, merger: Merger, context: BuildContext
    ) -> None:
        super().__init__(forms, input_times, nodes)
        runs = context.workers.map(
            functools.partial(self._run_of, merger), filter(merger.may_have_edges, merger.windows)
        )
        self._set_runs([run for run in runs if run is not None])

    def runs_to_measure(self, sparse: bool) -> Iterator[RunLoader]:
        return itertools.islice(self.runs(sparse=sparse), 0, None, max(len(self._runs) // _RUNS_TO_MEASURE, 1))

    def _run_of(self, merger: Merger, window: Window) -> Run | None:
        forms = self.forms  # A run must not refer to this object, or the cycle would keep the old table alive.
        view, run = _load(forms, merger, window)
        if not len(run.arrays["pairs"]):
            return None
        return self._observe(window.new, view, run.arrays, lambda last: lambda: _load(forms, merger, window)[1])


def _load(forms: Forms, merger: Merger, window: Window) -> tuple[_encode.Rows, RunArrays]:
    merged = merger.merge(window)
    view = _encode.Rows(merged.pairs, window.new.start, len(window.new))
    return view, RunArrays(window.new, forms.arrays(view, *merged))


def _new_weight_table(old: OldRelation, added: Edges[Any], merger: Merger, context: BuildContext) -> WeightTable | None:
    windows = filter(merger.may_have_edges, merger.windows)
    weights = (merger.merge(window).fields["weights"].view(np.float64) for window in windows)
    return weight_table(weights, old.relation.num_inputs + len(added.src), added.weight_bits, context)


class _AllInputTimes(LazyVector):
    """The time of every edge that was ever given, by id."""

    def __init__(self, old: OldRelation, added: NDArray[Any]) -> None:
        self._old, self._added, self.dtype = old, added, added.dtype

    def __len__(self) -> int:
        return self._old.relation.num_inputs + len(self._added)

    def pieces(self, size: int, last: bool) -> Iterator[NDArray[Any]]:
        stored = self._old.relation.num_inputs
        for start in range(0, len(self), size):
            earlier = self._old.input_times(range(min(start, stored), min(start + size, stored)))
            yield np.concatenate([earlier, self._added[max(start - stored, 0) : max(start + size - stored, 0)]])


def _input_times(old: OldRelation, added: Edges[Any], context: BuildContext) -> InputTimes | None:
    """Only a relation that has its times by id knows those of the edges that are gone."""
    if added.times is None or not (old.relation.times and old.relation.times.source == "input"):
        return None
    return encode_input_times(_AllInputTimes(old, added.times), context)


def _moved_anchors(revision: Revision, targets: int, context: BuildContext) -> Words | None:
    ids = revision.old.relation.edge_ids
    if ids is None or ids.anchor not in ("neighbor", "either"):
        return None
    places = np.arange(revision.old.num_targets) if revision.neighbor_map is None else revision.neighbor_map
    anchors, stays = context.scratch.array(targets, np.uint64), places != NO_INDEX
    anchors[places[stays]] = revision.old.numbers("anchors", range(len(places)))[stays] + np.uint64(1)
    fill_gaps(anchors, context.piece_size)
    return anchors
