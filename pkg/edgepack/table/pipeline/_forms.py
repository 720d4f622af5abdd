"""The numbers that a relation could store for its sorted edges. Each *form* has one for every edge.

Most forms are the column of the same name. The edge ids have several, among which _layout.py chooses.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgepack.backend._encode import Rows
from edgepack.table._edges import Words
from edgepack.table.pipeline._anchors import anchored_ids
from edgepack.table.pipeline._records import Edges
from edgepack.table.pipeline._vectors import Vector
from edgepack.table.pipeline._weights import WeightTable

IDS, IDS_BY_RANK, ANCHORED_IDS = "ids", "ids_by_rank", "anchored_ids"

Arrays = dict[str, NDArray[Any]]


class RunArrays(NamedTuple):
    """A range of rows, with what ``Forms.arrays`` made for it. An array of zeros may be left out."""

    rows: range
    arrays: Arrays

    def view(self, sparse: bool) -> Rows:
        return Rows(self.arrays["pairs"], self.rows.start, len(self.rows), sparse)


@dataclass(frozen=True)
class Forms:
    edges: Edges[Vector]
    anchors: Words | None
    weight_table: WeightTable | None

    @property
    def plain_ids(self) -> list[str]:
        return [IDS, *[IDS_BY_RANK] * self.edges.has_order] if self.edges.edge_ids else []

    @property
    def columns(self) -> list[str]:
        """The forms that a column codec can store."""
        weighted, table = self.edges.weights is not None, self.weight_table
        wanted = {
            ANCHORED_IDS: self.anchors is not None,
            "times": self.edges.times is not None,
            "weights": weighted,
            "zeros": weighted,
            "weight_codes": table is not None and table.coded,
        }
        return [*self.plain_ids, *(form for form, present in wanted.items() if present)]

    def arrays(
        self, rows: Rows, pairs: Words, fields: dict[str, Words], ranks: NDArray[np.uint32] | None = None
    ) -> dict[str, Words]:
        """All that a run must keep, from the fields of its sorted records. "scales" has a number for each row.

        ``ranks`` are those that the edges had before an update, which spare most of the sorting by time.
        """
        edges, arrays = self.edges, {"pairs": pairs}
        if edges.edge_ids:
            arrays[IDS] = fields["ids"]
        weights = fields.get("weights")
        if edges.has_order:
            of_neighbors = edges.neighbor_times
            times = fields["times"] if of_neighbors is None else of_neighbors[pairs.view(np.uint32)[::2]]
            order = arrays["order"] = rows.order_by_time(times, fields["ids"], ranks)
            if of_neighbors is None:
                arrays["times"] = rows.permute(times, order)
            weights = None if weights is None else rows.permute(weights, order)
        return arrays if weights is None else arrays | self._weight_arrays(rows, weights.view(np.float64))

    def values(self, form: str, rows: Rows, arrays: Arrays) -> Words:
        if form in arrays:
            return arrays[form].astype(np.uint64, copy=False)
        if form == IDS_BY_RANK:
            return rows.permute(self.values(IDS, rows, arrays), self.values("order", rows, arrays))
        if form == ANCHORED_IDS:
            assert self.anchors is not None
            ids = self.values(IDS, rows, arrays)
            return anchored_ids(arrays["pairs"], ids, self.anchors, self.edges.direction == "both")
        return np.zeros_like(arrays["pairs"])

    def _weight_arrays(self, rows: Rows, weights: NDArray[np.float64]) -> dict[str, Words]:
        arrays, table = {}, self.weight_table
        if table is not None:
            # The clip matters only if the input was changed after the table was made.
            codes = table.values.searchsorted(weights).clip(max=len(table.values) - 1)
            if table.coded:
                arrays["weight_codes"] = codes.view(np.uint64)
            else:
                weights = table.levels[codes]
        arrays["weights"], arrays["zeros"], arrays["scales"] = rows.sum_weights(weights, self.edges.weight_bits)
        return arrays
