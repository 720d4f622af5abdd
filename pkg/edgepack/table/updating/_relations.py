"""Reads one relation of the old table, for the pipeline to merge with its changes or to copy."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from edgepack._errors import InputError
from edgepack.table import _edge_ops
from edgepack.table._edge_reader import attribute_types, row_degrees
from edgepack.table._edges import Ids, Indices
from edgepack.table._format import relation_sections
from edgepack.table._image import GraphImage
from edgepack.table.pipeline._image import Section
from edgepack.table.pipeline._merging import OldRelation, OldRows
from edgepack.table.pipeline._vectors import LazyVector
from edgepack.table.updating._times import TimeType, are_before, converted


class RelationReader:
    """``time_type`` is that of the new table's times. Edges from ``before`` that one time have expired."""

    def __init__(self, image: GraphImage, number: int, time_type: TimeType, before: Ids | None) -> None:
        self._image, self._number, self._time_type, self._before = image, number, time_type, before
        self._relation = image.header.relations[number]

    def sections(self) -> dict[str, Section]:
        """The bytes stay in the old table until the new one is stored."""
        header, source = self._image.header, _StoredBytes(self._image)
        own = (
            name for name in header.sizes if name.split("/")[1] == str(self._number) and not name.startswith("keys/")
        )
        return {name: Section(source, header.offsets[name], header.sizes[name]) for name in own}

    def for_merging(
        self,
        has_order: bool,
        moves: tuple[Indices | None, Indices | None],
        removed: tuple[Ids, Ids],
        on_repeat: Callable[[], None],
    ) -> OldRelation:
        """``moves`` are those of the rows and of the neighbours. ``has_order`` is of the new relation."""
        relation, image, anchors, input_times = self._relation, self._image, None, None
        dtypes = attribute_types(relation) | ({"ranks": "uint32"} if has_order else {})
        if relation.edge_ids and relation.edge_ids.anchor in ("neighbor", "either"):
            size = image.header.node_types[relation.targets].size
            anchors = image.host_sequence(relation_sections(self._number, "anchors"), size)
        if relation.times and relation.times.source == "input":
            input_times = _InputTimes(image, self._number, np.dtype(self._time_type))
        degrees = row_degrees(image, self._number)
        return OldRelation(
            relation.num_inputs,
            degrees,
            lambda rows: self._read(rows, dtypes),
            anchors,
            input_times,
            *moves,
            removed,
            on_repeat,
        )

    def _read(self, rows: range, dtypes: dict[str, str]) -> OldRows:
        arrays = self._image.query(_edge_ops.rows, None, self._number, rows.start, rows.stop, dtypes)
        found = {name: array.numpy() for name, array in arrays.items()}
        weights, times, expired = found.get("weights"), found.get("times"), None
        # Loading does not check these, and the encoders rely on them.
        if weights is not None and len(weights) and not 0 <= weights.min() <= weights.max() < np.inf:
            raise InputError("the table is damaged: a weight is negative, or not finite")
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


class _InputTimes(LazyVector):
    """The time of every edge that was ever given, by id."""

    def __init__(self, image: GraphImage, number: int, dtype: np.dtype[Any]) -> None:
        self._image, self._number, self.dtype = image, number, dtype

    def __len__(self) -> int:
        return self._image.header.relations[self._number].num_inputs

    def pieces(self, size: int, last: bool) -> Iterator[NDArray[Any]]:
        for start in range(0, len(self), size):
            times = self._image.query(_edge_ops.input_times, None, self._number, start, min(start + size, len(self)))
            yield converted(times.numpy(), self.dtype)
