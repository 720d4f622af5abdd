"""SlotTable: ragged lists of values for each node or edge, in a reservation."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from edgepack._errors import InputError
from edgepack.memory._kept import BlockCache
from edgepack.memory._reservation import Reservation, pool_on
from edgepack.memory.arrays._array import Array, as_vector
from edgepack.memory.arrays._inputs import host_ids
from edgepack.memory.storage._storage import Storage
from edgepack.table import _gather
from edgepack.table._arrange import Arrangement, Bytes, Destination, Rows
from edgepack.table._build import host_scratch
from edgepack.table._format import RowsHeader
from edgepack.table._graph import GraphTable
from edgepack.table._options import pair_of
from edgepack.table._rows import StoredRows, gathering_device, ids_of, results_owner
from edgepack.table._stored import StoredGraph
from edgepack.table._typed import TypedGraph

Out = TypeVar("Out", bound=tuple[Any, Any])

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

    @overload
    def gather(
        self, keys: object, /, *, out: None = None, missing: str = "raise", stream: object = None
    ) -> tuple[Array, Array]: ...
    @overload
    def gather(self, keys: object, /, *, out: Out, missing: str = "raise", stream: object = None) -> Out: ...
    def gather(self, keys: object, /, *, out: object = None, missing: str = "raise", stream: object = None) -> Any:
        """``(offsets, values)`` for ``n`` keys, or for the ``n`` nodes or edges of a batch, one slot after another.

        Slot ``s`` of item ``i`` is ``values[offsets[s * n + i]:offsets[s * n + i + 1]]``. A batch's unknown seeds and
        padding have empty lists, as unknown keys do with ``missing="empty"``. Without ``out`` it waits for the stream
        twice, since the size of the result is not known beforehand.

        Parameters
        ----------
        out : (offsets, values), optional
            Two contiguous vectors on a device of the table, which are returned: int64 of length ``n * slots + 1``, and
            ``dtype`` of any length. The values past ``offsets[-1]`` are zero. With a batch, or ``missing="empty"``, the
            call does not wait; if the values did not fit, ``offsets[-1]`` is then above their length. With other keys
            that is an ``OutOfMemoryError``. A call that does not wait can be captured, once it has been made outside
            the capture; a table remembers eight such calls.
        """
        if out is None:
            return self._gather(_gather.slots, keys, missing, stream)
        pair = pair_of(out, "out", "(offsets, values)")
        return self._gather(partial(_gather.slots_into, kept=self._workspaces.blocks), keys, missing, stream, pair)

    def _open(self, graph: StoredGraph, header: RowsHeader, storage: Storage) -> None:
        super()._open(graph, header, storage)
        self._workspaces = BlockCache(storage.memory)

    def __repr__(self) -> str:
        return self._describe(f"{self._header.rows} rows, slots={self.slots}, dtype={self.dtype}")


def empty_slots(table: SlotTable, wanted: Any, capacity: int) -> tuple[Array, Array]:
    """An ``out`` with room for so many values, for a gather of these keys or of this batch."""
    pool, ids = pool_on(table.memory, gathering_device(table, wanted)), ids_of(table, wanted)

    def vector(size: int, dtype: np.dtype[Any]) -> Array:
        return as_vector(pool.allocate(size * dtype.itemsize, results_owner(table)), size, dtype)

    return vector(len(ids) * len(table.slots) + 1, np.dtype(np.int64)), vector(capacity, table.dtype)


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
