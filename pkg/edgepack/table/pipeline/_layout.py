"""Chooses how a relation is stored, by measuring every way that suits its input."""

import functools
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from edgepack.backend import _encode
from edgepack.table._edges import Words
from edgepack.table._format import Coding, IdLayout, SparseRows, TimeLayout
from edgepack.table.pipeline._context import BuildContext
from edgepack.table.pipeline._forms import ANCHORED_IDS, IDS, IDS_BY_RANK, Forms, RunArrays
from edgepack.table.pipeline._input_times import InputTimes
from edgepack.table.pipeline._runs import RunLoader, SortedRelation

# A layout that takes more loads to read than the plainest must save this many bits an edge.
_WORTH_A_LOAD = 0.5
# An empty row costs about this many bits in each column, with its share of the row index.
_EMPTY_ROW_BITS = 8
# With so many empty rows for each other one, and so many more, a relation is sparse without being measured.
_MANY_EMPTY_ROWS, _MORE_EMPTY_ROWS = 16, 4096

_PLAINEST_CODEC = next(iter(_encode.COLUMN_CODECS))
_SEARCHED = "weights", "times", IDS_BY_RANK

_ORDER = Coding("permutation", {"header_width": 0, "hints": 1})


class Stored(NamedTuple):
    """One thing that is written for each run. Without a ``coding``, it is the first number of each row."""

    form: str
    coding: Coding | None

    def encode(self, forms: Forms, run: RunArrays, rows: _encode.Rows, sparse: bool) -> tuple[Words, ...]:
        """The arguments of its writer's ``append``."""
        if self.coding is not None:
            return rows.encode(self.coding, self._values(forms, run, rows))
        numbers = forms.values(self.form, rows, run.arrays)
        numbers = numbers if self.form == "scales" else numbers[rows.offsets[:-1]]
        if sparse:
            return (numbers,)
        if not len(numbers):
            return (np.zeros(len(run.rows), np.uint64),)
        # An empty row repeats the number of a row beside it, which keeps their group narrow.
        bounds = row_indices(run, rows)[1:].view(np.int64)
        return (np.repeat(numbers, np.diff(bounds, prepend=run.rows.start, append=run.rows.stop)),)

    def can_encode(self, forms: Forms, run: RunArrays, rows: _encode.Rows) -> bool:
        """Whether a coding that was chosen for other rows can store these."""
        return self.coding is None or rows.can_encode(self.coding, self._values(forms, run, rows))

    def measure(self, forms: Forms, run: RunArrays, rows: _encode.Rows, sparse: bool) -> int:
        if self.coding is None:
            return _encode.sequence_words(self.encode(forms, run, rows, sparse)[0], False)
        return rows.measure(self.coding, self._values(forms, run, rows))

    def _values(self, forms: Forms, run: RunArrays, rows: _encode.Rows) -> Words | None:
        return None if self.form == "lists" else forms.values(self.form, rows, run.arrays)


def row_indices(run: RunArrays, rows: _encode.Rows) -> Words:
    """The indices of the run's rows that have an edge."""
    indices: Words = run.arrays["pairs"][rows.offsets[:-1]] >> np.uint64(32)
    return indices


@dataclass
class Layout:
    """``stored`` is by the names of ``relation_sections``. It leaves out what all rows share."""

    stored: dict[str, Stored] = field(default_factory=dict)
    sparse: SparseRows | None = None
    times: TimeLayout | None = None
    edge_ids: IdLayout | None = None


class Chooser:
    def __init__(self, relation: SortedRelation, targets: int, context: BuildContext) -> None:
        self._relation, self._forms, self._targets, self._context = relation, relation.forms, targets, context

    def choose(self, input_times: InputTimes | None) -> Layout:
        relation, sparse = self._relation, self._sparse_rows()
        rivals = self._lists(sparse is not None)
        for form, statistics in relation.columns.items():
            rivals += [Stored(form, Coding(*coding)) for coding in statistics.candidates(form in _SEARCHED)]
        if self._forms.edges.has_order:
            rivals.append(Stored("order", _ORDER))
        rivals += [Stored(form, None) for form in relation.consecutive]
        sizes = self._measure(rivals, sparse is not None) if len(rivals) > 1 else [0]

        def words(layout: Layout) -> float:
            total = sum(sizes[rivals.index(stored)] for stored in layout.stored.values())
            return total + self._shared_words(layout, input_times)

        def cost(rival: Stored) -> float:
            """A column that is only read, and not searched, is read fastest in the first codec."""
            is_slower = rival.form in (IDS, ANCHORED_IDS) and rival.coding and rival.coding.codec != _PLAINEST_CODEC
            return sizes[rivals.index(rival)] + self._margin * bool(is_slower)

        # Of rivals that are equal, the earliest is kept.
        best: dict[str, Stored] = {}
        for rival in sorted((each for each in rivals if each.coding), key=cost):
            best.setdefault(rival.form, rival)
        layout = min(self._layouts(best, input_times), key=words)
        layout.sparse = sparse
        if "weights" in best:
            layout.stored["scales"] = Stored("scales", None)
        return layout

    def _layouts(self, best: dict[str, Stored], input_times: InputTimes | None) -> list[Layout]:
        """Each way to store the ids and the times, with the ``best`` coding of each form. The plainest comes first."""
        edges, ids = self._forms.edges, (IDS, IDS_BY_RANK, ANCHORED_IDS)
        common = {form: stored for form, stored in best.items() if form not in ids}
        times = TimeLayout("neighbor" if edges.times is None else "column", False) if edges.has_order else None
        if not edges.edge_ids:
            return [Layout(common, times=times)]

        def layout(form: str, anchor: str | None) -> Layout:
            stored = {"anchors": Stored(form, None)} if anchor == "row" else {"edge_ids": best[form]}
            return Layout(common | stored, times=times, edge_ids=IdLayout(form == IDS_BY_RANK, anchor))

        layouts = [layout(form, None) for form in self._forms.plain_ids]
        layouts += [layout(form, "row") for form in self._relation.consecutive]
        if ANCHORED_IDS in best:
            layouts.append(layout(ANCHORED_IDS, "either" if edges.direction == "both" else "neighbor"))
        if input_times is not None:
            layouts.append(by_id := layout(IDS_BY_RANK, None))
            by_id.times = TimeLayout("input", input_times.in_order)
            del by_id.stored["times"]
        return layouts

    def _shared_words(self, layout: Layout, input_times: InputTimes | None) -> float:
        """The words that all rows share, and what the layout must save to be worth its loads."""
        ids, words = layout.edge_ids, 0.0
        if ids is None:
            return words
        if self._forms.anchors is not None and ids.anchor in ("neighbor", "either"):
            words += _encode.sequence_words(self._forms.anchors, False) + self._margin
        if input_times is not None and layout.times is not None and layout.times.source == "input":
            words += input_times.words
        return words + self._margin * ids.by_rank

    @property
    def _margin(self) -> float:
        return _WORTH_A_LOAD * self._relation.num_edges / 64

    def _lists(self, sparse: bool) -> list[Stored]:
        empty = 0 if sparse else self._relation.nodes - self._relation.filled
        return [
            Stored("lists", Coding(*each)) for each in self._relation.lists.candidates(self._targets, empty, sparse)
        ]

    def _sparse_rows(self) -> SparseRows | None:
        relation = self._relation
        filled, empty = relation.filled, relation.nodes - relation.filled
        if empty <= filled:
            return None
        # This width puts from two to four rows into the average bucket.
        rows = SparseRows(filled, min((relation.nodes // max(filled, 1)).bit_length() + 1, 32))
        if empty > _MANY_EMPTY_ROWS * filled + _MORE_EMPTY_ROWS:
            return rows
        dense, sparse = (min(self._measure(self._lists(each), each)) for each in (False, True))
        edges = self._forms.edges
        columns = edges.edge_ids + edges.has_order + (edges.times is not None) + (edges.weights is not None)
        # The map has a row's low bits, at most four more for its bucket, and three padded sections.
        map_words = filled * (rows.low_width + 4) / 64 + 4 * _encode.PADDING_WORDS
        return rows if sparse + map_words + self._margin < dense + columns * empty * _EMPTY_ROW_BITS / 64 else None

    def _measure(self, rivals: list[Stored], sparse: bool) -> list[int]:
        """The words that each takes. Those are counted by the encoder itself, so no codec predicts its own size."""
        words, seen, total = np.zeros(len(rivals), np.int64), 0, self._relation.num_edges
        measure = functools.partial(_measured, self._forms, rivals, sparse)
        with self._context.progress("measuring", total) as advance:
            for edges, sizes in self._context.workers.map(measure, self._relation.runs_to_measure(sparse)):
                words, seen = words + sizes, seen + edges
                advance(edges)
        return [int(count) * total // seen if seen else int(count) for count in words]


def _measured(forms: Forms, rivals: list[Stored], sparse: bool, load: RunLoader) -> tuple[int, list[int]]:
    rows = (run := load()).view(sparse)
    # Each form is made once, and not once for each of its rivals.
    made = {form: forms.values(form, rows, run.arrays) for form in {rival.form for rival in rivals} - {"lists"}}
    run = RunArrays(run.rows, run.arrays | made)
    return len(run.arrays["pairs"]), [rival.measure(forms, run, rows, sparse) for rival in rivals]
