"""GraphBuilder: a GraphTable from edges that arrive in chunks."""

import os
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from edgepack.memory._reservation import Reservation
from edgepack.table._build import EdgeOptions
from edgepack.table._graph import GraphTable
from edgepack.table._names import Names


class GraphBuilder:
    def __init__(
        self,
        *,
        direction: str = "out",
        num_nodes: int | None = None,
        nodes: object = None,
        edge_ids: bool = False,
        dedupe: bool = False,
        memory: Reservation | None = None,
        placement: str | None = None,
        stream: object = None,
        host_limit: int | str | None = None,
        temp_dir: str | os.PathLike[str] | None = None,
        progress: bool = True,
    ) -> None:
        self._options: dict[str, Any] = {"direction": direction, "edge_ids": edge_ids, "dedupe": dedupe}
        self._options |= {"num_nodes": num_nodes, "nodes": nodes, "memory": memory, "placement": placement}
        self._chunks: list[Any] = []

    def add(
        self, src: object, dst: object, *, weights: object = None, times: object = None, stream: object = None
    ) -> None:
        self._chunks.append(EdgeOptions("out", False, weights, times).read(src, dst, stream))

    def build(self) -> GraphTable:
        return self._build()

    def _build(self, names: Names | None = None, codes: NDArray[np.uint32] | None = None) -> GraphTable:
        """With ``names``, each id that was added stands for the key ``codes[id]``."""
        chunks = self._chunks or [EdgeOptions("out", False).read([], [], None)]
        kind = np.uint64 if any(np.uint64 in (c.src.dtype, c.dst.dtype) for c in chunks) else np.int64
        src, dst = (np.concatenate([getattr(c, end).astype(kind) for c in chunks]) for end in ("src", "dst"))
        for column in "weights", "times":
            if getattr(chunks[0], column) is not None:
                self._options[column] = np.concatenate([getattr(c, column) for c in chunks])
        if names is not None and codes is not None:
            src, dst, self._options["num_nodes"] = codes[src], codes[dst], len(names)
        graph = GraphTable.from_edges(src, dst, **self._options)
        graph._names = names
        return graph

    def close(self) -> None:
        self._chunks = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
