"""Assembles a graph's image in scratch space, and then streams it into a reservation."""

import zlib
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from edgepack._errors import OutOfMemoryError
from edgepack._progress import progress_bar
from edgepack._sizes import exact_size, round_up
from edgepack.memory._reservation import Reservation
from edgepack.memory.storage._storage import Storage
from edgepack.table._format import PARTS, EdgeType, Header, NodeType, Relation, key_sections, stream_sections
from edgepack.table.pipeline._context import BuildContext
from edgepack.table.pipeline._keys import KeySet, distinct_keys
from edgepack.table.pipeline._queue import ByteQueue
from edgepack.table.pipeline._records import Edges, group_by_row
from edgepack.table.pipeline._runs import SortedRelation
from edgepack.table.pipeline._scratch import BUFFER_BYTES
from edgepack.table.pipeline._sections import AscendingWriter
from edgepack.table.pipeline._vectors import Vector, pieces

_ALIGN = 16  # Sections start at multiples of this, because a kernel reads a group with one 16-byte load.
_BYTES_AT_ONCE = 2**21
_FEW_ROWS = 2**24  # So many are quick to encode, and a refusal can then give the table's exact size.


class _Section(NamedTuple):
    queue: ByteQueue
    start: int
    size: int


def check_rows(memory: Reservation, rows: int) -> None:
    """A row costs time and two bits even if it is empty, so too many are refused before any is encoded."""
    if rows > _FEW_ROWS and rows // 4 > memory.limit and memory.settings.spill != "host":
        raise OutOfMemoryError(
            f"a table of {rows} nodes needs at least {exact_size(rows // 4)}, but the limit is "
            f"{exact_size(memory.limit)}. Without num_nodes, only the ids that occur are nodes."
        )


class ImageBuilder:
    """Takes node types and then relations. ``memory`` is where the image will be stored, if that is known yet."""

    def __init__(self, context: BuildContext, memory: Reservation | None = None) -> None:
        self._context, self._memory = context, memory
        self._keys: dict[str, KeySet] = {}
        self._node_types: list[NodeType] = []
        self._node_type_numbers: dict[str, int] = {}
        self._relations: list[Relation] = []
        self._sections: dict[str, _Section] = {}
        self._short_sections = ByteQueue(context.scratch)

    def add_nodes(self, name: str, ids: int | Collection[Vector], unsigned: bool) -> None:
        """``ids`` is the number of dense keys, or the vectors that hold the keys."""
        keys = KeySet.of_range(0, ids) if isinstance(ids, int) else distinct_keys(ids, self._context)
        if keys.sorted is not None:
            writer = AscendingWriter(self._context.scratch)
            for piece in pieces(keys.sorted, self._context.piece_size):
                writer.append(piece)
            self._add_sections(key_sections(len(self._keys)), writer.finish())
        codec = "consecutive" if keys.sorted is None else "ascending"
        self._node_types.append(NodeType(name, keys.size, "uint64" if unsigned else "int64", keys.first, codec))
        self._node_type_numbers[name] = len(self._keys)
        self._keys[name] = replace(keys, sorted=None)

    def add_edges(self, name: EdgeType, edges: Edges[Vector], reverse: int | None = None) -> None:
        row_type, target_type = (name[2], name[0]) if edges.direction == "in" else (name[0], name[2])
        keys, targets = self._keys[row_type], self._keys[target_type]
        if self._memory is not None:
            check_rows(self._memory, keys.size)
        buckets = group_by_row(edges, keys, targets, self._context)
        relation = SortedRelation(edges, buckets, targets.size, self._context)
        for stream, writer in relation.encode().items():
            self._add_sections(stream_sections(len(self._relations), stream), writer.finish())
        self._relations.append(
            Relation(
                name=name,
                direction=edges.direction,
                rows=self._node_type_numbers[row_type],
                targets=self._node_type_numbers[target_type],
                num_edges=relation.num_edges,
                num_inputs=len(edges.src),
                max_degree=relation.max_degree,
                lists=relation.codings["lists"],
                columns={stream: coding for stream, coding in relation.codings.items() if stream != "lists"},
                time_dtype=None if edges.times is None else str(edges.times.dtype),
                reverse=reverse,
            )
        )

    def store(self, memory: Reservation, kind: str, placement: str, progress: bool = False) -> tuple[Header, Storage]:
        """Copies the image into ``memory``. It consumes nothing, so it can be called again after a failure."""
        self._keys.clear()
        self._context.scratch.trim()
        names = sorted(self._sections, key=lambda name: PARTS.index(name.partition("/")[0]))
        sections = {name: self._sections[name] for name in names}
        sizes = {name: round_up(section.size, _ALIGN) for name, section in sections.items()}
        if not sections:  # No device maps an empty range.
            sections, sizes = {"keys/padding": _Section(self._short_sections, 0, 0)}, {"keys/padding": _ALIGN}
        header = Header(tuple(self._node_types), tuple(self._relations), sizes)
        storage, checksum = Storage(memory, kind, header.parts), 0
        with (
            storage.writing(placement, hot=header.parts["keys"] + header.parts["row_index"]) as write,
            progress_bar(progress, "storing", storage.nbytes, "B") as advance,
        ):
            for name, (queue, start, size) in sections.items():
                for at in range(0, sizes[name], _BYTES_AT_ONCE):
                    data = queue.peek(start + at, min(size - at, _BYTES_AT_ONCE), np.uint8)
                    if padding := min(sizes[name] - at, _BYTES_AT_ONCE) - len(data):
                        data = np.concatenate([data, np.zeros(padding, np.uint8)])
                    write(header.offsets[name] + at, data)
                    checksum = zlib.crc32(data.data, checksum)
                    advance(len(data))
        return replace(header, checksum=checksum), storage

    def _add_sections(self, names: list[str], queues: list[ByteQueue]) -> None:
        """A queue takes whole buffers, so short sections share one queue. Thousands of relations would cost GBs."""
        for name, queue in zip(names, queues, strict=True):
            if (size := len(queue)) >= BUFFER_BYTES:
                self._sections[name] = _Section(queue, 0, size)
            else:
                self._sections[name] = _Section(self._short_sections, len(self._short_sections), size)
                self._short_sections.append(queue.pop(size, np.uint8))
