"""Builds a graph on the host and uploads it, so that a device never holds more than the finished table."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from edgepack._arguments import choice, flag, integer
from edgepack._errors import EdgepackError, InputError, OutOfMemoryError
from edgepack._settings import Settings
from edgepack.memory._inputs import gpu_of, host_ids
from edgepack.memory._reservation import Reservation, reservation_for
from edgepack.memory._storage import Storage
from edgepack.table._edges import MAX_NODES, Ids, KeySet, check_below, csr_rows, distinct_keys, sorted_pairs
from edgepack.table._format import Encoder, Header

DIRECTIONS = ("out", "in", "both")


@dataclass
class Build:
    """The keywords that every way of making a graph takes. They are checked before any edge is touched."""

    direction: str
    num_nodes: int | None
    nodes: object
    dedupe: bool
    memory: Reservation | None
    placement: str | None
    stream: object

    def __post_init__(self) -> None:
        choice(self.direction, "direction", DIRECTIONS)
        flag(self.dedupe, "dedupe")
        self._placement = Settings.resolve(placement=self.placement).placement
        if self.num_nodes is not None:
            self.num_nodes = integer(self.num_nodes, "num_nodes", 0, MAX_NODES)

    def from_edges(self, src: object, dst: object) -> tuple[Header, Storage]:
        memory = self._reservation(src, dst)
        with _host_scratch():
            sources, targets = host_ids(src, "src", self.stream), host_ids(dst, "dst", self.stream)
            if len(sources) != len(targets):
                raise InputError(f"src has {len(sources)} entries but dst has {len(targets)}")
            columns = {"src": sources, "dst": targets} | self._extra_nodes()
            keys = distinct_keys(*columns.values()) if self.num_nodes is None else _dense_keys(self.num_nodes, columns)
            return self._encode(sources, targets, keys, columns, memory)

    def from_csr(self, indptr: object, indices: object) -> tuple[Header, Storage]:
        memory = self._reservation(indptr, indices)
        with _host_scratch():
            starts, targets = (
                host_ids(indptr, "indptr", self.stream),
                host_ids(indices, "indices", self.stream),
            )
            sources, rows, extra = csr_rows(starts, len(targets)), len(starts) - 1, self._extra_nodes()
            columns = {"indices": targets} | extra
            if self.num_nodes is None:
                keys = _dense_keys(rows, {"indices": targets})
                keys = distinct_keys(np.arange(rows), *extra.values()) if extra else keys
            elif self.num_nodes < rows:
                raise InputError(f"indptr describes {rows} rows, but num_nodes is {self.num_nodes}")
            else:
                keys = _dense_keys(self.num_nodes, columns)
            return self._encode(sources, targets, keys, columns, memory)

    def _reservation(self, *inputs: object) -> Reservation:
        gpus = (f"cuda:{ordinal}" for ordinal in map(gpu_of, inputs) if ordinal is not None)
        return reservation_for(self.memory, next(gpus, None))

    def _extra_nodes(self) -> dict[str, Ids]:
        return {} if self.nodes is None else {"nodes": host_ids(self.nodes, "nodes", self.stream)}

    def _encode(
        self, src: Ids, dst: Ids, keys: KeySet, columns: dict[str, Ids], memory: Reservation
    ) -> tuple[Header, Storage]:
        threads = memory.settings.threads
        key_dtype = "uint64" if any(ids.dtype == np.uint64 for ids in columns.values()) else "int64"
        pairs = sorted_pairs(src, dst, keys, self.direction, self.dedupe, threads)
        encoder = Encoder(keys, pairs, self.direction, key_dtype, threads)
        storage = Storage(memory, "GraphTable", encoder.header.parts)
        with storage.filling(self._placement) as image:
            encoder.write(image)
        return encoder.header, storage


def _dense_keys(num_nodes: int, columns: dict[str, Ids]) -> KeySet:
    for name, ids in columns.items():
        check_below(ids, name, num_nodes)
    return KeySet(num_nodes, 0, None)


@contextmanager
def _host_scratch() -> Iterator[None]:
    try:
        yield
    except MemoryError as error:
        if isinstance(error, EdgepackError):
            raise
        raise OutOfMemoryError(f"the host has too little memory to build the table: {error}") from error
