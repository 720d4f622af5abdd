"""Lets loaders over the same edges share one table, for as long as any of them lives."""

import os
import weakref
from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgepack.backend._check import crc32c
from edgepack.table._stored import StoredGraph

_AT_ONCE = 2**18

_tables: "weakref.WeakValueDictionary[Hashable, StoredGraph]" = weakref.WeakValueDictionary()


def fingerprint(vectors: Iterable[NDArray[Any]]) -> Hashable:
    """A checksum for each piece of each vector.

    Contents are compared because identities would mislead: a ``Data`` is often copied, and may be changed in place.
    """

    def checksums(vector: NDArray[Any]) -> Iterable[int]:
        pieces = (np.ascontiguousarray(vector[start : start + _AT_ONCE]) for start in range(0, len(vector), _AT_ONCE))
        return (crc32c(piece.view(np.uint8).data) for piece in pieces)

    return tuple((vector.dtype, len(vector), *checksums(vector)) for vector in vectors)


def shared_table(key: Hashable, build: Callable[[], StoredGraph]) -> StoredGraph:
    """The table that was built for ``key``, if it can still be used, and otherwise a new one."""
    table = _tables.get(key := (os.getpid(), key))  # A forked child cannot use its parent's GPU.
    if table is None or table.memory.closed:
        table = _tables[key] = build()
    return table
