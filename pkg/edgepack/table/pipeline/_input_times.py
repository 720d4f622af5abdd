"""Encodes the times of a log by edge id. If it is nearly in order, they lie far closer than those of one row."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from edgepack.backend._encode import ColumnCandidates, Rows
from edgepack.table._columns import time_codes
from edgepack.table._edges import Words
from edgepack.table._format import GROUP, MAX_INPUT_TIMES, Coding
from edgepack.table.pipeline._context import BuildContext
from edgepack.table.pipeline._sections import StreamWriter
from edgepack.table.pipeline._vectors import Vector, pieces

_AT_ONCE = 2**15  # It is fixed, so that the table's bytes do not depend on the limit or the threads.
_WORTH_TRYING = 0.9  # Times in random order take about as much in the best coding as in the plainest.


class InputTimes(NamedTuple):
    coding: Coding
    in_order: bool
    words: int
    writer: StreamWriter


def encode_input_times(times: Vector, context: BuildContext) -> InputTimes | None:
    """Returns None where they cannot beat a column. This must come before the edges are grouped, which uses them up."""
    if not 0 < len(times) <= MAX_INPUT_TIMES:
        return None

    statistics, in_order, last = ColumnCandidates(), True, np.uint64(0)
    for rows, codes in runs_of_times(times):
        statistics.add(rows, codes)
        in_order, last = in_order and bool(last <= codes[0] and (codes[:-1] <= codes[1:]).all()), codes[-1]
    codings = [Coding(*each) for each in statistics.candidates(searched=True)]
    words = np.sum(
        [*context.workers.map(lambda run: [run[0].measure(each, run[1]) for each in codings], runs_of_times(times))], 0
    )
    if words.min() > _WORTH_TRYING * words[0]:
        return None
    best, writer = codings[words.argmin()], StreamWriter(context.scratch)
    for encoded in context.workers.map(lambda run: run[0].encode(best, run[1]), runs_of_times(times)):
        writer.append(*encoded)
    return InputTimes(best, in_order, int(words.min()), writer)


def runs_of_times(times: Vector) -> Iterator[tuple[Rows, Words]]:
    """Cuts them into rows of GROUP, and yields those a run at a time, with their codes."""
    for start, piece in zip(range(0, len(times), _AT_ONCE), pieces(times, _AT_ONCE), strict=True):
        rows = np.arange(start, start + len(piece), dtype=np.uint64) // np.uint64(GROUP)
        view = Rows(rows << np.uint64(32), start // GROUP, -(-len(piece) // GROUP))
        yield view, np.ascontiguousarray(time_codes(piece))
