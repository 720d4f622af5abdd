"""Updates a relation in its old layout: the rows that change are encoded again, and the others' bits are copied."""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgepack.backend._merge import splice_rows
from edgepack.table._edges import Words
from edgepack.table._format import GROUP, MAX_INPUT_TIMES, USUAL_WEIGHT_BITS, Relation
from edgepack.table.pipeline._context import BuildContext
from edgepack.table.pipeline._forms import ANCHORED_IDS, IDS, IDS_BY_RANK, Forms, RunArrays
from edgepack.table.pipeline._input_times import InputTimes, runs_of_times
from edgepack.table.pipeline._layout import Layout, Stored
from edgepack.table.pipeline._merger import Merger, OldRelation, Window
from edgepack.table.pipeline._records import RUN_ROWS, Edges
from edgepack.table.pipeline._relation import EncodedRelation, assemble_relation, writers_of
from edgepack.table.pipeline._sections import StreamWriter
from edgepack.table.pipeline._weights import WeightTable

_MOST_GROWTH = 1 / 8  # A relation that grows by more is encoded anew, since another layout may then be smaller.
_NO_ROWS = np.empty(0, np.uint64), np.empty(0, np.uint64)


class _Patched(NamedTuple):
    encoded: list[tuple[Words, ...]]  # The arguments of each writer's `append`.
    degrees: NDArray[np.int64]


def keeps_weight_table(table: WeightTable | None, added: Edges[Any]) -> bool:
    """Whether the added weights are as exact with the old table, or without one, as they would be in a build."""
    weights = np.asarray(added.weights, np.float64)
    if table is not None:
        return bool(np.isin(weights, table.values).all())
    return added.weight_bits is None and bool(((weights % 1 == 0) & (weights < 2**USUAL_WEIGHT_BITS)).all())


def patch_relation(
    number: int, old: OldRelation, merger: Merger, forms: Forms, context: BuildContext
) -> EncodedRelation | None:
    """Returns None if the old layout cannot store the changes, or may no longer suit the relation."""
    relation, added = old.relation, forms.edges
    rows = merger.windows[-1].new.stop if merger.windows else 0
    if relation.sparse or (relation.edge_ids and relation.edge_ids.anchor == "row"):
        return None
    if len(added.src) > _MOST_GROWTH * relation.num_edges or rows > (1 + _MOST_GROWTH) * len(merger.degrees):
        return None
    layout, input_times = _layout_of(relation), None
    if relation.times and relation.times.source == "input":
        if (input_times := _extended_times(old, np.asarray(added.times), context)) is None:
            return None
        layout.times = relation.times._replace(in_order=input_times.in_order)

    writers, num_edges, max_degree = writers_of(layout, rows, context), 0, 0
    for patched in context.workers.map(functools.partial(_patch, old, merger, forms, layout), merger.windows):
        if patched is None:
            return None
        for writer, arguments in zip(writers.values(), patched.encoded, strict=True):
            writer.append(*arguments)
        num_edges, max_degree = num_edges + int(patched.degrees.sum()), max(max_degree, int(patched.degrees.max()))
    queues = {name: writer.finish() for name, writer in writers.items()}
    return assemble_relation(number, queues, layout, forms, input_times, num_edges, max_degree, context)


def _layout_of(relation: Relation) -> Layout:
    stored = {"lists": Stored("lists", relation.lists)}
    stored |= {name: Stored(name, coding) for name, coding in relation.columns.items() if name != "input_times"}
    if ids := relation.edge_ids:
        form = ANCHORED_IDS if ids.anchor else IDS_BY_RANK if ids.by_rank else IDS
        stored["edge_ids"] = stored["edge_ids"]._replace(form=form)
    if relation.weights:
        stored["scales"] = Stored("scales", None)
    return Layout(stored, times=relation.times, edge_ids=relation.edge_ids)


def _patch(old: OldRelation, merger: Merger, forms: Forms, layout: Layout, window: Window) -> _Patched | None:
    rows, old_rows = window.new, len(merger.degrees)
    is_fresh = merger.touched_rows(window)
    # The row index does not say where the last old row ends, so that is encoded again too.
    is_fresh[max(old_rows - 1 - rows.start, 0) :] = True
    merged = merger.merge_some(window, np.flatnonzero(is_fresh[: len(window.old)]).astype(np.uint32) + rows.start)
    view = RunArrays(rows, {"pairs": merged.pairs}).view(sparse=False)
    run = RunArrays(rows, forms.arrays(view, *merged))
    if "zeros" in run.arrays and "zeros" not in layout.stored and run.arrays["zeros"].any():
        return None

    encoded: list[tuple[Words, ...]] = []
    for name, stored in layout.stored.items():
        if not stored.can_encode(forms, run, view):
            return None
        fresh = stored.encode(forms, run, view, sparse=False)
        if stored.coding is None:
            fresh[0][~is_fresh] = old.numbers(name, window.old)[~is_fresh[: len(window.old)]]
            encoded.append(fresh)
        else:
            kept = _stored_rows(old, name, range(rows.start, min(rows.stop + 1, old_rows)))
            encoded.append(splice_rows(kept, (fresh[0], fresh[1]), is_fresh))

    degrees = np.zeros(len(rows), np.int64)
    degrees[: len(window.old)] = merger.degrees[window.old.start : window.old.stop]
    degrees[is_fresh] = 0
    degrees[(merged.pairs[view.offsets[:-1]] >> np.uint64(32)).view(np.int64) - rows.start] = np.diff(view.offsets)
    return _Patched(encoded, degrees)


def _stored_rows(old: OldRelation, name: str, rows: range) -> tuple[Words, Words]:
    """The bit at which each of these rows starts, and the words of all but the last."""
    if not len(starts := old.numbers(name, rows)):
        return _NO_ROWS
    first = int(starts[0]) // 64
    return starts - np.uint64(64 * first), old.words(name, first, -(-int(starts[-1]) // 64))


def _extended_times(old: OldRelation, added: NDArray[Any], context: BuildContext) -> InputTimes | None:
    """The times by edge id, with these after them."""
    relation, writer = old.relation, StreamWriter(context.scratch)
    assert relation.times is not None
    if not 0 < relation.num_inputs <= MAX_INPUT_TIMES - len(added):
        return None
    coding, last_row = relation.columns["input_times"], (relation.num_inputs - 1) // GROUP
    for start in range(0, last_row, RUN_ROWS):
        stop = min(start + RUN_ROWS, last_row)
        kept = _stored_rows(old, "input_times", range(start, stop + 1))
        writer.append(*splice_rows(kept, _NO_ROWS, np.zeros(stop - start, np.bool_)))
    tail = np.concatenate([old.input_times(range(last_row * GROUP, relation.num_inputs)), added])
    for view, codes in runs_of_times(tail):
        if not view.can_encode(coding, codes):
            return None
        writer.append(*view.encode(coding, codes))
    in_order = relation.times.in_order and bool((tail[:-1] <= tail[1:]).all())
    return InputTimes(coding, in_order, 0, writer)
