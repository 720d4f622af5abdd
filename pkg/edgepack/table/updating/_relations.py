"""Reads one relation of the old table, for the pipeline to merge with its changes or to copy."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from edgepack._errors import InputError
from edgepack.table import _edge_ops
from edgepack.table._edge_reader import attribute_types, row_degrees
from edgepack.table._edges import Ids, Indices, Words
from edgepack.table._format import COLUMN_PARTS, relation_sections, weight_values_section
from edgepack.table._image import GraphImage
from edgepack.table.pipeline._image import Section
from edgepack.table.pipeline._merger import OldRows
from edgepack.table.pipeline._weights import WeightTable
from edgepack.table.updating._times import TimeType, are_before, converted


class RelationReader:
    """The pipeline's OldRelation. Times come as ``time_type``, and edges from ``before`` that one time have expired."""

    def __init__(self, image: GraphImage, number: int, time_type: TimeType, before: Ids | None, ranks: bool) -> None:
        self._image, self._number, self._time_type, self._before = image, number, time_type, before
        self.relation = image.header.relations[number]
        self.num_targets = image.header.node_types[self.relation.targets].size
        self._dtypes = attribute_types(self.relation) | ({"ranks": "uint32"} if ranks else {})

    def sections(self) -> dict[str, Section]:
        """The bytes stay in the old table until the new one is stored."""
        header, source = self._image.header, _StoredBytes(self._image)
        own = (
            name for name in header.sizes if name.split("/")[1] == str(self._number) and not name.startswith("keys/")
        )
        return {name: Section(source, header.offsets[name], header.sizes[name]) for name in own}

    def degrees(self) -> NDArray[np.uint32]:
        return row_degrees(self._image, self._number)

    def input_times(self, ids: range) -> Ids:
        times = self._image.query(_edge_ops.input_times, None, self._number, ids.start, ids.stop)
        return converted(times.numpy(), self._time_type)

    def numbers(self, name: str, places: range) -> Words:
        """Those of a sequence, or of the row index of the lists or of a column."""
        is_row_index = name == "lists" or name in COLUMN_PARTS
        return self._image.host_sequence(relation_sections(self._number, name), places, ascending=is_row_index)

    def words(self, name: str, start: int, stop: int) -> Words:
        return self._image.host_words(relation_sections(self._number, name)[2], start, stop)

    def weight_table(self) -> WeightTable | None:
        if not (self.relation.weights and (distinct := self.relation.weights.distinct)):
            return None
        numbers = self._image.host_words(weight_values_section(self._number), 0, 2 * distinct).view(np.float64)
        _check_weights(numbers)
        return WeightTable(numbers[distinct:], numbers[:distinct], "weight_codes" in self.relation.columns)

    def rows(self, rows: range | Indices) -> OldRows:
        arrays = self._image.query(_edge_ops.stored_rows, None, self._number, rows, self._dtypes)
        found = {name: array.numpy() for name, array in arrays.items()}
        weights, times, expired = found.get("weights"), found.get("times"), None
        if weights is not None:
            _check_weights(weights)
        if times is not None:
            times = converted(times, self._time_type)
            expired = None if self._before is None else are_before(times, self._before)
        return OldRows(
            found["degrees"], found["neighbors"], found.get("ids"), weights, times, found.get("ranks"), expired
        )


class _StoredBytes:
    def __init__(self, image: GraphImage) -> None:
        self._image = image

    def peek(self, at: int, size: int, dtype: DTypeLike) -> NDArray[Any]:
        self._image.storage.read(at, (values := np.empty(size, dtype)).view(np.uint8))
        return values


def _check_weights(weights: NDArray[np.float64]) -> None:
    """Loading does not check this, and the encoders rely on it."""
    if len(weights) and not 0 <= weights.min() <= weights.max() < np.inf:
        raise InputError("the table is damaged: a weight is negative, or not finite")
