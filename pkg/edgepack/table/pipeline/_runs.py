"""A relation as sorted runs, each of which has been shown to the codecs in every form in which it could be stored."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from edgepack._errors import InputError
from edgepack.backend import _encode
from edgepack.table._edges import Words
from edgepack.table._format import MAX_DEGREE
from edgepack.table.pipeline._forms import Arrays, Forms, RunArrays
from edgepack.table.pipeline._input_times import InputTimes
from edgepack.table.pipeline._records import RUN_ROWS

RunLoader = Callable[[], RunArrays]  # Any thread may call it.


@dataclass(frozen=True)
class Run:
    """A sorted run that has an edge."""

    rows: range
    num_edges: int
    filled: int  # How many of the rows have an edge.
    max_degree: int
    consecutive: frozenset[str]  # The forms of its ids in which those of each row are.
    has_zero_weights: bool
    open: Callable[[bool], RunLoader]  # It is told whether this is the last reading, which may free what it reads.


class SortedRelation:
    """A relation among ``nodes`` rows. ``lists`` and ``columns``, by form, have the codecs' statistics.

    A subclass makes the runs, gives each to ``_observe``, and then all of them in order to ``_set_runs``.
    """

    def __init__(self, forms: Forms, input_times: InputTimes | None, nodes: int) -> None:
        self.forms, self.input_times, self.nodes = forms, input_times, nodes
        self.lists = _encode.ListCandidates()
        self.columns = {form: _encode.ColumnCandidates() for form in forms.columns}

    def runs(self, *, sparse: bool, last: bool = False) -> Iterator[RunLoader]:
        """Unless it is ``sparse``, runs without edges fill the gaps."""
        done = 0
        for run in self._runs:
            yield from () if sparse else _empty_runs(done, run.rows.start)
            yield run.open(last)
            done = run.rows.stop
        yield from () if sparse else _empty_runs(done, self.nodes)

    def runs_to_measure(self, sparse: bool) -> Iterator[RunLoader]:
        """The runs by which rival layouts are compared."""
        return self.runs(sparse=sparse)

    def _observe(self, rows: range, view: _encode.Rows, arrays: Arrays, open: Callable[[bool], RunLoader]) -> Run:
        consecutive = set()
        self.lists.add(view)
        for form, statistics in self.columns.items():
            statistics.add(view, values := self.forms.values(form, view, arrays))
            if form in self.forms.plain_ids and view.is_consecutive(values):
                consecutive.add(form)
        degrees, has_zeros = np.diff(view.offsets), "zeros" in arrays and bool(arrays["zeros"].any())
        return Run(
            rows, len(arrays["pairs"]), len(degrees), int(degrees.max()), frozenset(consecutive), has_zeros, open
        )

    def _set_runs(self, runs: list[Run]) -> None:
        self._runs = runs
        self.num_edges = sum(run.num_edges for run in runs)
        self.filled = sum(run.filled for run in runs)
        self.max_degree = max((run.max_degree for run in runs), default=0)
        self.consecutive = [form for form in self.forms.plain_ids if all(form in run.consecutive for run in runs)]
        if not any(run.has_zero_weights for run in runs):
            self.columns.pop("zeros", None)


def _empty_runs(start: int, stop: int) -> Iterator[RunLoader]:
    nothing: dict[str, Words] = {"pairs": np.empty(0, np.uint64)}
    for at in range(start, stop, RUN_ROWS):
        yield functools.partial(RunArrays, range(at, min(at + RUN_ROWS, stop)), nothing)


def check_degree(size: int) -> None:
    """Only a run of one row can be so large."""
    if size > MAX_DEGREE:
        raise InputError(f"a node has {size} edges; a table holds at most {MAX_DEGREE} a node")
