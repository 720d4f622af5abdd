"""Assembles a graph's image in scratch space, and then streams it into a reservation or a file."""

import zlib
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

from edgepack._progress import progress_bar
from edgepack._sizes import round_up
from edgepack.memory._reservation import Reservation
from edgepack.memory.storage._storage import Storage
from edgepack.table._edges import Words
from edgepack.table._format import (
    COLUMN_PARTS,
    PARTS,
    EdgeType,
    Header,
    NodeType,
    Relation,
    key_sections,
    node_time_sections,
)
from edgepack.table.pipeline._context import BuildContext
from edgepack.table.pipeline._keys import KeySet, distinct_keys
from edgepack.table.pipeline._merger import Revision
from edgepack.table.pipeline._node_times import GivenNodeTimes, stored_node_times
from edgepack.table.pipeline._queue import ByteQueue
from edgepack.table.pipeline._records import Edges
from edgepack.table.pipeline._relation import encode_relation, sort_relation
from edgepack.table.pipeline._scratch import BUFFER_BYTES, Bytes
from edgepack.table.pipeline._sections import sequence_sections
from edgepack.table.pipeline._update import update_relation
from edgepack.table.pipeline._vectors import Vector

_ALIGN = 16  # Sections start at multiples of this, because a kernel reads a group with one 16-byte load.
_BYTES_AT_ONCE = 2**21


class ByteSource(Protocol):
    def peek(self, at: int, size: int, dtype: DTypeLike) -> NDArray[Any]: ...


class Section(NamedTuple):
    source: ByteSource
    start: int
    size: int


class ImageBuilder:
    """Takes node types and then relations. Reading the image consumes nothing, so it can be tried again."""

    def __init__(self, context: BuildContext) -> None:
        self._context = context
        self._keys: dict[str, KeySet] = {}
        self._node_times: dict[str, Words] = {}
        self._node_types: list[NodeType] = []
        self._node_type_numbers: dict[str, int] = {}
        self._relations: list[Relation] = []
        self._sections: dict[str, Section] = {}
        self._short_sections = ByteQueue(context.scratch)

    def add_nodes(
        self, name: str, ids: int | KeySet | Collection[Vector], unsigned: bool, times: GivenNodeTimes | None = None
    ) -> None:
        """``ids`` is the number of dense keys, the keys, or vectors that hold them, those of ``times`` included."""
        number, described = len(self._keys), None
        ids = KeySet.of_range(0, ids) if isinstance(ids, int) else ids
        keys = ids if isinstance(ids, KeySet) else distinct_keys(ids, self._context)
        if keys.sorted is not None:
            self._add_sequence(key_sections(number), keys.sorted, ascending=True)
        if times is not None:
            described, self._node_times[name] = stored_node_times(times, keys, self._context.scratch)
            self._add_sequence(node_time_sections(number), self._node_times[name], ascending=False)
        codec, dtype = "consecutive" if keys.sorted is None else "ascending", "uint64" if unsigned else "int64"
        self._node_types.append(NodeType(name, keys.size, dtype, keys.first, codec, described))
        self._node_type_numbers[name], self._keys[name] = number, replace(keys, sorted=None)

    def add_edges(
        self, name: EdgeType, edges: Edges[Vector], reverse: int | None = None, revision: Revision | None = None
    ) -> None:
        """``reverse`` is the number of the relation that is this one reversed. A ``revision`` has older edges."""
        row_type, target_type = (name[2], name[0]) if edges.direction == "in" else (name[0], name[2])
        targets = self._node_type_numbers[target_type]
        time_dtype = None if edges.times is None else str(edges.times.dtype)
        if time_dtype is None and (of_neighbors := self._node_types[targets].times):
            edges, time_dtype = replace(edges, neighbor_times=self._node_times[target_type]), of_neighbors.dtype
        keys = self._keys[row_type], self._keys[target_type]
        number = len(self._relations)
        if revision is None:
            encoded = encode_relation(number, sort_relation(edges, *keys, self._context), keys[1].size, self._context)
        else:
            encoded = update_relation(number, revision, edges, *keys, self._context)
        self._add_sections(encoded.sections)
        self._relations.append(
            Relation(
                name=name,
                direction=edges.direction,
                rows=self._node_type_numbers[row_type],
                targets=targets,
                num_edges=encoded.num_edges,
                num_inputs=len(edges.src) + (revision.old.relation.num_inputs if revision else 0),
                max_degree=encoded.max_degree,
                sparse=encoded.layout.sparse,
                lists=encoded.codings["lists"],
                columns={column: encoded.codings[column] for column in COLUMN_PARTS if column in encoded.codings},
                weights=encoded.weights,
                times=encoded.layout.times,
                edge_ids=encoded.layout.edge_ids,
                time_dtype=time_dtype,
                reverse=reverse,
                dedupe=edges.dedupe,
                weight_bits=None if edges.weights is None else edges.weight_bits,
            )
        )

    def copy_relation(self, relation: Relation, sections: Mapping[str, Section]) -> None:
        """Adds a relation of another image as it is. Its number and its node types must be the same in both."""
        self._relations.append(relation)
        self._sections |= sections

    def store(self, memory: Reservation, kind: str, placement: str, progress: bool = False) -> tuple[Header, Storage]:
        """Copies the image into ``memory``."""
        header = self._finish()
        storage = Storage(memory, kind, header.parts)
        with storage.writing(placement, hot=header.parts["keys"] + header.parts["row_index"]) as write:
            return self._stream(header, write, "storing", progress), storage

    def describe(self, progress: bool) -> Header:
        """The header that ``store`` would return. The sections can then be read with ``read``."""
        return self._stream(self._finish(), lambda offset, data: None, "hashing", progress)

    def read(self, section: str, offset: int, out: Bytes) -> None:
        source, start, size = self._sections[section]
        data = source.peek(start + offset, min(size - offset, len(out)), np.uint8)
        out[: len(data)], out[len(data) :] = data, 0

    def _finish(self) -> Header:
        """Frees all but the sections. The header has no checksum yet."""
        self._keys.clear()
        self._node_times.clear()
        self._context.scratch.trim()
        if not self._sections:  # No device maps an empty range.
            self._short_sections.append(np.zeros(_ALIGN, np.uint8))
            self._sections["keys/padding"] = Section(self._short_sections, 0, _ALIGN)
        names = sorted(self._sections, key=lambda name: PARTS.index(name.partition("/")[0]))
        sizes = {name: round_up(self._sections[name].size, _ALIGN) for name in names}
        return Header(tuple(self._node_types), tuple(self._relations), sizes)

    def _stream(self, header: Header, write: Callable[[int, Bytes], None], label: str, progress: bool) -> Header:
        """Writes the image in order, and returns the header with its checksum."""
        checksum = 0
        with progress_bar(progress, label, sum(header.sizes.values()), "B") as advance:
            for name, size in header.sizes.items():
                for at in range(0, size, _BYTES_AT_ONCE):
                    self.read(name, at, data := np.empty(min(size - at, _BYTES_AT_ONCE), np.uint8))
                    write(header.offsets[name] + at, data)
                    checksum = zlib.crc32(data.data, checksum)
                    advance(len(data))
        return replace(header, checksum=checksum)

    def _add_sequence(self, names: list[str], numbers: Words, ascending: bool) -> None:
        queues = sequence_sections(numbers, ascending, self._context.scratch, self._context.piece_size)
        self._add_sections(dict(zip(names, queues, strict=True)))

    def _add_sections(self, sections: Mapping[str, ByteQueue]) -> None:
        """A queue takes whole buffers, so short sections share one queue. Thousands of relations would cost GBs."""
        for name, queue in sections.items():
            if (size := len(queue)) >= BUFFER_BYTES:
                self._sections[name] = Section(queue, 0, size)
            else:
                self._sections[name] = Section(self._short_sections, len(self._short_sections), size)
                self._short_sections.append(queue.pop(size, np.uint8))
