"""Merges an old table's rows with the changes to them, a window at a time. Only the changes are sorted."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from edgepack.backend._merge import merge_rows
from edgepack.table._columns import time_codes
from edgepack.table._edges import NO_INDEX, Ids, Indices, Words, cut_rows
from edgepack.table._format import Relation
from edgepack.table.pipeline._keys import KeySet
from edgepack.table.pipeline._records import RUN_ROWS, Edges, records_of
from edgepack.table.pipeline._runs import check_degree
from edgepack.table.pipeline._weights import WeightTable

# A window takes dozens of calls, each of which hands Python's lock to another thread. So it is larger than a run.
WINDOW_WORDS = 2**18


class OldRows(NamedTuple):
    """Some of the old table's rows. Each array but the first has an item for every edge, by entry."""

    degrees: NDArray[np.uint32]
    neighbors: Indices
    ids: Ids | None
    weights: NDArray[np.float64] | None
    times: Ids | None
    ranks: NDArray[np.uint32] | None
    expired: NDArray[np.bool_] | None


class OldRelation(Protocol):
    """The relation that an update starts from. Any thread may read it. A name is one of ``relation_sections``."""

    relation: Relation
    num_targets: int

    def degrees(self) -> NDArray[np.uint32]: ...
    def rows(self, rows: range | Indices) -> OldRows: ...
    def input_times(self, ids: range) -> Ids: ...
    def numbers(self, name: str, places: range) -> Words: ...
    def words(self, name: str, start: int, stop: int) -> Words: ...
    def weight_table(self) -> WeightTable | None: ...


@dataclass(frozen=True)
class Revision:
    """All that an update does to a relation but add edges."""

    old: OldRelation
    row_map: Indices | None  # The new index of each node, or NO_INDEX if it goes. None if all stay where they are.
    neighbor_map: Indices | None
    removed: tuple[Ids, Ids]  # The sources and targets, as keys of the new table.
    is_local: bool  # Whether only the rows of the added and the removed edges change.
    on_repeat: Callable[[], None]  # It is called if an added edge equals another edge.


class Window(NamedTuple):
    """The rows of one run, in each table's own indices."""

    old: range
    new: range


class Merged(NamedTuple):
    """The arguments of ``Forms.arrays``."""

    pairs: Words
    fields: dict[str, Words]
    ranks: NDArray[np.uint32] | None


class Merger:
    """The vectors of ``added`` must be arrays. ``windows`` cover all the new rows, and ``degrees`` are the old ones."""

    def __init__(self, revision: Revision, added: Edges[Any], keys: KeySet, targets: KeySet) -> None:
        self._revision, self._fields, self._dedupe = revision, added.fields, bool(added.dedupe)
        # Where no ids are stored, these only put an added edge after the stored ones that have its time.
        first_id = revision.old.relation.num_inputs if added.edge_ids else NO_INDEX
        records = records_of(added, keys, targets, first_id, *added.vectors)
        self._added = np.sort(records[:, 0])
        self._added_fields = records[records[:, 0].argsort(kind="stable"), 1:] if self._fields else records[:, 1:]
        removed = Edges(*revision.removed, added.direction, False, None, None, False, None)
        self._removed = np.sort(records_of(removed, keys, targets, 0, *removed.vectors)[:, 0])
        self.degrees, self.found_repeats = revision.old.degrees(), False
        self.windows = _windows(
            self.degrees, revision.row_map, self._added, keys.size, WINDOW_WORDS // records.shape[1]
        )

    def may_have_edges(self, window: Window) -> bool:
        return bool(
            self.degrees[window.old.start : window.old.stop].any()
            or len(self._added[_part_in(self._added, window.new)])
        )

    def touched_rows(self, window: Window) -> NDArray[np.bool_]:
        """For each of its new rows, whether an edge is added to it or removed from it."""
        touched = np.zeros(len(window.new), np.bool_)
        for pairs in self._added, self._removed:
            touched[(pairs[_part_in(pairs, window.new)] >> np.uint64(32)).view(np.int64) - window.new.start] = True
        return touched

    def merge(self, window: Window) -> Merged:
        return self._merge(self._revision.old.rows(window.old), window.old.start, self._revision.row_map, window.new)

    def merge_some(self, window: Window, rows: Indices) -> Merged:
        """Leaves out all old rows but these. No index may have moved."""
        return self._merge(self._revision.old.rows(rows), 0, rows, window.new)

    def _merge(self, rows: OldRows, first: int, row_map: Indices | None, new: range) -> Merged:
        added = _part_in(self._added, new)
        pairs, sources, repeats = merge_rows(
            first,
            rows.degrees,
            rows.neighbors,
            rows.expired,
            row_map=row_map,
            neighbor_map=self._revision.neighbor_map,
            removed=self._removed[_part_in(self._removed, new)],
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
        unranked = np.full(added.stop - added.start, NO_INDEX, np.uint32)
        return Merged(pairs, fields, None if rows.ranks is None else np.concatenate([rows.ranks, unranked])[sources])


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


def _windows(
    degrees: NDArray[np.uint32], row_map: Indices | None, added: Words, nodes: int, most_edges: int
) -> list[Window]:
    """Cuts the rows so that a window has a few times ``most_edges`` at most, old and added, unless it is one row."""
    if row_map is None:
        survivors = places = np.arange(len(degrees), dtype=np.uint32)
    else:
        places = row_map[survivors := np.flatnonzero(row_map != NO_INDEX).astype(np.uint32)]
    old_cuts = survivors.searchsorted(cut_rows(degrees, most_edges).astype(np.uint32))
    added_cuts = (added[most_edges::most_edges] >> np.uint64(32)).astype(np.int64)
    cuts: list[Any] = [
        places[old_cuts[old_cuts < len(places)]],
        added_cuts,
        added_cuts + 1,
        np.arange(0, nodes, RUN_ROWS),
    ]
    bounds = np.unique(np.concatenate([*cuts, [nodes]])).astype(np.uint32)
    firsts = places.searchsorted(bounds).tolist()  # The first survivor of each window.
    return [
        Window(range(int(survivors[first]), int(survivors[end - 1]) + 1) if end > first else range(0), range(*rows))
        for rows, (first, end) in zip(itertools.pairwise(bounds.tolist()), itertools.pairwise(firsts), strict=True)
    ]
