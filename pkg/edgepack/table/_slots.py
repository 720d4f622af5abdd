"""SlotTable: ragged lists of values for each node or edge, in a reservation."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgepack._errors import InputError
from edgepack.memory._reservation import Reservation
from edgepack.memory.arrays._array import Array
from edgepack.memory.arrays._inputs import host_ids
from edgepack.table import _gather
from edgepack.table._arrange import Arrangement, Bytes, Destination, Rows
from edgepack.table._build import host_scratch
from edgepack.table._graph import GraphTable
from edgepack.table._rows import StoredRows
from edgepack.table._typed import TypedGraph

_MAX_CELLS = 2**32 - 2
_ROWS_AT_ONCE = 2**16


class SlotTable(StoredRows):
    """For each node, or each edge, of one type: a list of any length in each of several named slots.

    No slot id is stored with a value. Integers are stored in as few bytes as all of them fit.

    Parameters
    ----------
    graph : GraphTable or TypedGraph
    slots : mapping from str to (offsets, values)
        Row ``i`` has ``values[offsets[i]:offsets[i + 1]]`` in that slot. A table holds either 64-bit patterns,
        which come back as uint64 if an input is uint64 and otherwise as int64, or floats.
    keys, node_type, edge_type, memory, placement, stream
        As for ``FeatureTable``.

    Examples
    --------
    >>> graph = ep.GraphTable.from_edges([10], [20])
    >>> table = ep.SlotTable(graph, {"tags": ([0, 2, 3], [7, 8, 9]), "city": ([0, 0, 1], [44])})
    >>> offsets, values = table.gather([20, 10])
    >>> offsets.tolist(), values.tolist()
    ([0, 1, 3, 4, 4], [9, 7, 8, 44])
    """

    _kind = "SlotTable"

    def __init__(
        self,
        graph: GraphTable | TypedGraph,
        slots: Mapping[str, Any],
        *,
        keys: object = None,
        node_type: str | None = None,
        edge_type: object = None,
        memory: Reservation | None = None,
        placement: str | None = None,
        stream: object = None,
    ) -> None:
        rows = Arrangement(self._kind, graph, node_type, edge_type, Destination(memory, placement), stream)
        if not isinstance(slots, Mapping) or not slots:
            raise InputError("slots must be a mapping with at least one entry, {name: (offsets, values)}")
        if rows.rows * len(slots) > _MAX_CELLS:
            raise InputError(f"a table holds at most {_MAX_CELLS} lists, not {rows.rows} in each of {len(slots)} slots")
        with host_scratch():
            given = [_read(name, pair, stream) for name, pair in slots.items()]
            first, count = given[0].label, len(given[0].lengths)
            for slot in given:
                if len(slot.lengths) != count:
                    raise InputError(f"{first} has {count} rows but {slot.label} has {len(slot.lengths)}")
            dtype, storage = _types(given)
            sources = rows.sources(keys, count, first)
            sources = np.arange(count) if sources is None else sources
            starts = np.zeros(count * len(given) + 1, np.int64)
            np.cumsum(np.stack([slot.lengths[sources] for slot in given], axis=1), out=starts[1:])
            rows.add_ascending("offsets", (starts + np.arange(len(starts))).view(np.uint64))
            stored = rows.store(
                int(starts[-1]) * storage.itemsize,
                _pieces(given, sources, starts, storage),
                dtype=dtype.name,
                storage=storage.name,
                slots=tuple(slots),
            )
        self._open(graph, *stored)

    @property
    def slots(self) -> list[str]:
        """The slots' names, in the order of ``gather``'s result."""
        return list(self._header.slots or ())

    def gather(self, keys: object, /, *, missing: str = "raise", stream: object = None) -> tuple[Array, Array]:
        """``(offsets, values)`` for ``n`` keys, or for the ``n`` nodes or edges of a batch, one slot after another.

        Slot ``s`` of item ``i`` is ``values[offsets[s * n + i]:offsets[s * n + i + 1]]``. A batch's unknown seeds and
        padding have empty lists, as unknown keys do with ``missing="empty"``. It waits for the stream twice, since
        the size of the result is not known beforehand.
        """
        offsets, values = self._gather(_gather.slots, keys, missing, stream)
        return offsets, values

    def __repr__(self) -> str:
        return self._describe(f"{self._header.rows} rows, slots={self.slots}, dtype={self.dtype}")


class _Slot(NamedTuple):
    label: str
    offsets: NDArray[np.int64]
    lengths: NDArray[np.int64]
    values: NDArray[Any]


def _read(name: object, pair: Any, stream: object) -> _Slot:
    label = f"slots[{name!r}]"
    if not isinstance(name, str):
        raise InputError(f"a slot's name must be a str, not {name!r}")
    try:
        offsets, values = pair
    except (TypeError, ValueError):
        raise InputError(f"{label} must be a pair, (offsets, values)") from None
    offsets = host_ids(offsets, f"{label} offsets", stream)
    values = host_ids(values, f"{label} values", stream, any_number=True)
    if values.dtype.kind == "M":
        raise InputError(f"{label} values must be integers or floats, not {values.dtype}")
    if not len(offsets) or offsets[0] != 0 or offsets[-1] != len(values):
        raise InputError(f"{label} offsets must start at 0 and end at {len(values)}, the number of its values")
    if (falls := offsets[1:] < offsets[:-1]).any():
        at = int(falls.argmax()) + 1
        raise InputError(f"{label} offsets must not fall, but entry {at} is {offsets[at]}, after {offsets[at - 1]}")
    offsets = offsets.astype(np.int64, copy=False)
    return _Slot(label, offsets, np.diff(offsets), values)


def _types(slots: list[_Slot]) -> tuple[np.dtype[Any], np.dtype[Any]]:
    """The type in which values are gathered, and the type in which they are stored."""
    floats = [slot for slot in slots if slot.values.dtype.kind == "f"]
    integers = [slot for slot in slots if slot.values.dtype.kind != "f" and len(slot.values)]
    if floats and integers:
        raise InputError(f"{floats[0].label} has floats and {integers[0].label} has integers; make a table for each")
    if floats:
        dtype = np.result_type(*(slot.values for slot in floats))
        return dtype, dtype
    low = min((int(slot.values.min()) for slot in integers), default=0)
    high = max((int(slot.values.max()) for slot in integers), default=0)
    narrow = (np.dtype(name) for name in ("u1", "i1", "u2", "i2", "u4", "i4"))
    dtype = np.dtype(np.uint64 if any(slot.values.dtype == np.uint64 for slot in slots) else np.int64)
    return dtype, next((each for each in narrow if np.iinfo(each).min <= low and high <= np.iinfo(each).max), dtype)


def _pieces(slots: list[_Slot], sources: Rows, starts: NDArray[np.int64], storage: np.dtype[Any]) -> Iterator[Bytes]:
    """A row's lists lie together, so that they share cache lines, and spill together."""
    for start in range(0, len(sources), _ROWS_AT_ONCE):
        rows = sources[start : start + _ROWS_AT_ONCE]
        cells = starts[start * len(slots) :][: len(rows) * len(slots) + 1]
        out = np.empty(cells[-1] - cells[0], storage)
        for number, slot in enumerate(slots):
            begins, lengths, targets = (
                slot.offsets[rows],
                slot.lengths[rows],
                cells[number : -1 : len(slots)] - cells[0],
            )
            places = np.arange(lengths.sum()) + np.repeat(begins - (lengths.cumsum() - lengths), lengths)
            out[places + np.repeat(targets - begins, lengths)] = slot.values[places]
        yield out.view(np.uint8)
