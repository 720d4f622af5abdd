"""Assembles a graph's image: everything is measured first, and written once its memory has been granted."""

import functools
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgepack._errors import InputError
from edgepack._sizes import round_up
from edgepack.backend import _encode
from edgepack.memory._reservation import Reservation
from edgepack.memory._storage import Storage
from edgepack.table import _edges
from edgepack.table._columns import stored_columns
from edgepack.table._edges import Ids, KeySet
from edgepack.table._format import (
    MAX_DEGREE,
    PARTS,
    EdgeType,
    Header,
    NodeType,
    Relation,
    key_sections,
    stream_sections,
)

_ALIGN = 16  # Of a directory's entries.


@dataclass(frozen=True)
class Edges:
    """One relation's checked inputs, on the host."""

    src: Ids
    dst: Ids
    direction: str
    dedupe: bool
    weights: NDArray[Any] | None
    times: NDArray[Any] | None
    edge_ids: bool


class Image:
    def __init__(self, memory: Reservation) -> None:
        self._memory, self._threads = memory, memory.settings.threads
        self._keys: dict[str, KeySet] = {}
        self._node_types: list[NodeType] = []
        self._relations: list[Relation] = []
        self._sizes: dict[str, int] = {}
        self._writers: list[tuple[list[str], Callable[..., None]]] = []

    def add_nodes(self, name: str, keys: KeySet, unsigned: bool) -> None:
        if keys.sorted is not None:
            words = _encode.directory_words(keys.size), _encode.measure_keys(keys.sorted)
            self._add(key_sections(len(self._keys)), words, functools.partial(_encode.encode_keys, keys.sorted))
        codec = "consecutive" if keys.sorted is None else "ascending"
        self._node_types.append(NodeType(name, keys.size, "uint64" if unsigned else "int64", keys.first, codec))
        self._keys[name] = keys

    def add_edges(self, name: EdgeType, edges: Edges, reverse: int | None = None) -> None:
        ends = [(name[0], edges.src), (name[2], edges.dst)]
        (row_type, row_ids), (target_type, target_ids) = reversed(ends) if edges.direction == "in" else ends
        keys, targets, threads = self._keys[row_type], self._keys[target_type], self._threads
        pairs = _edges.packed_pairs(row_ids, target_ids, keys, targets, edges.direction == "both", threads)
        ids = None
        if edges.weights is None and edges.times is None and not edges.edge_ids:
            pairs = _edges.sort_pairs(pairs, edges.dedupe)
        else:
            pairs, ids = _edges.sort_pairs_with_ids(pairs, len(row_ids), keys.size, edges.dedupe, threads)
        rows = _encode.Rows(pairs, keys.size, threads)
        lists = _encode.ListEncoder(rows, targets.size)
        if lists.max_degree > MAX_DEGREE:
            raise InputError(f"a node has {lists.max_degree} edges; a table holds at most {MAX_DEGREE} a node")

        values = {} if ids is None else stored_columns(rows, ids, edges.weights, edges.times, edges.edge_ids)
        columns = {column: _encode.ColumnEncoder(rows, numbers) for column, numbers in values.items()}
        for stream, encoder in [("lists", lists), *columns.items()]:
            words = _encode.directory_words(keys.size), encoder.difference_words, encoder.stream_words
            self._add(stream_sections(len(self._relations), stream), words, encoder.write)
        self._relations.append(
            Relation(
                name=name,
                direction=edges.direction,
                rows=list(self._keys).index(row_type),
                targets=list(self._keys).index(target_type),
                num_edges=len(pairs),
                num_inputs=len(row_ids),
                max_degree=lists.max_degree,
                codec="elias-fano-blocks",
                coding=lists.coding,
                columns={column: encoder.coding for column, encoder in columns.items()},
                time_dtype=None if edges.times is None else str(edges.times.dtype),
                reverse=reverse,
            )
        )

    def store(self, kind: str, placement: str) -> tuple[Header, Storage]:
        sizes = dict(sorted(self._sizes.items(), key=lambda item: PARTS.index(item[0].partition("/")[0])))
        sizes = sizes or {"keys/padding": _ALIGN}  # No device maps an empty range.
        header = Header(tuple(self._node_types), tuple(self._relations), sizes)
        storage = Storage(self._memory, kind, header.parts)
        with storage.filling(placement, hot=header.parts["keys"] + header.parts["row_index"]) as image:
            for sections, write in self._writers:
                write(*(image[header.offsets[name] :][: sizes[name]].view(np.uint64) for name in sections))
            return replace(header, checksum=zlib.crc32(image.data)), storage

    def _add(self, sections: list[str], words: tuple[int, ...], write: Callable[..., None]) -> None:
        self._sizes |= {name: round_up(8 * count, _ALIGN) for name, count in zip(sections, words, strict=True)}
        self._writers.append((sections, write))
