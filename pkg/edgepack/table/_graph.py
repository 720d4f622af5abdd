"""GraphTable: a compressed graph in a reservation."""

from dataclasses import asdict
from typing import Self

import numpy as np

from edgepack._arguments import choice, flag, integer, tolerates_missing
from edgepack._sizes import format_size
from edgepack._version import __version__
from edgepack.memory._array import Array
from edgepack.memory._call import Call
from edgepack.memory._pool import Pool
from edgepack.memory._reservation import Reservation
from edgepack.memory._sharing import TableHandle
from edgepack.memory._storage import Storage
from edgepack.table import _queries
from edgepack.table._build import DIRECTIONS, Build
from edgepack.table._edges import MAX_NODES
from edgepack.table._format import Header, largest_image
from edgepack.table._view import GraphView


class GraphTable:
    """An immutable graph whose keys, row index and neighbour lists are all compressed, and are read in place.

    Make one with ``from_edges`` or ``from_csr``. A *key* is your 64-bit id for a node; its *index* is its
    unsigned rank among the table's keys.

    Queries take lists, NumPy arrays or anything with DLPack, of any integer type, on the host or a GPU. They
    run on ``stream``, wait for it, and return an ``Array``. An unknown key raises ``UnknownKeyError`` unless
    ``missing="empty"``, which gives it no edges and the index -1.

    Examples
    --------
    >>> graph = ep.GraphTable.from_edges([10, 10, 30], [20, 30, 10])
    >>> graph.num_nodes, graph.num_edges
    (3, 3)
    >>> graph.degree([10, 20]).tolist(), graph.index([30, 99], missing="empty").tolist()
    ([2, 0], [2, -1])
    """

    def __init__(self, header: Header, storage: Storage) -> None:
        if not isinstance(header, Header):
            raise TypeError("make a GraphTable with GraphTable.from_edges or GraphTable.from_csr")
        self._header, self._storage = header, storage
        self._views = {pool: GraphView(header, storage.region(pool).address) for pool in storage.memory._pools}

    @classmethod
    def from_edges(
        cls,
        src: object,
        dst: object,
        *,
        direction: str = "out",
        num_nodes: int | None = None,
        nodes: object = None,
        dedupe: bool = False,
        memory: Reservation | None = None,
        placement: str | None = None,
        stream: object = None,
    ) -> Self:
        """Build a table from the edges ``src[i] -> dst[i]``.

        Parameters
        ----------
        src, dst : integer vectors
            Any 64-bit patterns. Keys come back as uint64 if an input is uint64, and otherwise as int64.
        direction : {"out", "in", "both"}
            Whose neighbours are stored: "out" lists ``dst`` under ``src``, as walks want; "in" is the reverse, as
            message passing wants; "both" stores each edge both ways, and a loop once.
        num_nodes : int, optional
            The keys are ``0..num_nodes-1``.
        nodes : integer vector, optional
            More keys, which need have no edge.
        dedupe : bool
            Keep one of each repeated edge.
        memory : Reservation, optional
            By default a private one, on the inputs' GPU or else on "auto".
        placement : {"shard", "replicate"}, default "shard"
            With several GPUs: one copy spread over them, or a copy on each.
        stream : optional
            The stream on which GPU inputs are read.
        """
        return cls(*Build(direction, num_nodes, nodes, dedupe, memory, placement, stream).from_edges(src, dst))

    @classmethod
    def from_csr(
        cls,
        indptr: object,
        indices: object,
        *,
        direction: str = "out",
        num_nodes: int | None = None,
        nodes: object = None,
        dedupe: bool = False,
        memory: Reservation | None = None,
        placement: str | None = None,
        stream: object = None,
    ) -> Self:
        """Build a table from the edges ``i -> indices[indptr[i]:indptr[i + 1]]``, which need not be sorted.

        The keywords are those of ``from_edges``; ``num_nodes`` defaults to the number of rows.

        Examples
        --------
        >>> ep.GraphTable.from_csr([0, 2, 3, 3], [1, 2, 2], direction="in").degree([0, 1, 2]).tolist()
        [0, 1, 2]
        """
        build = Build(direction, num_nodes, nodes, dedupe, memory, placement, stream)
        return cls(*build.from_csr(indptr, indices))

    @staticmethod
    def estimate_nbytes(num_nodes: int, num_edges: int, *, direction: str = "out", sparse_keys: bool = False) -> int:
        """An upper bound on ``nbytes`` for any graph with this many nodes and input edges.

        Set ``sparse_keys`` unless the keys are consecutive numbers.

        Examples
        --------
        >>> ep.GraphTable.estimate_nbytes(111_059_956, 1_615_685_872) // 2**30
        5
        """
        ways = 2 if choice(direction, "direction", DIRECTIONS) == "both" else 1
        nodes, edges = (
            integer(num_nodes, "num_nodes", 0, MAX_NODES),
            integer(num_edges, "num_edges", 0, 2**56),
        )
        return largest_image(nodes, edges * ways, flag(sparse_keys, "sparse_keys"))

    @property
    def num_nodes(self) -> int:
        return self._header.num_nodes

    @property
    def num_edges(self) -> int:
        """The edges stored: after mirroring, and after ``dedupe``."""
        return self._header.num_edges

    @property
    def max_degree(self) -> int:
        return self._header.max_degree

    @property
    def direction(self) -> str:
        return self._header.direction

    @property
    def key_dtype(self) -> np.dtype[np.int64 | np.uint64]:
        """The type in which keys are returned."""
        return np.dtype(self._header.key_dtype)

    @property
    def memory(self) -> Reservation:
        return self._storage.memory

    @property
    def nbytes(self) -> int:
        """All that one copy of the table holds, before rounding up to pages."""
        return self._storage.nbytes

    def footprint(self) -> dict[str, int]:
        """``nbytes`` split into ``"keys"``, ``"row_index"`` and ``"lists"``."""
        return self._header.parts

    def degree(self, keys: object, *, missing: str = "raise", stream: object = None) -> Array:
        """The length of each key's list, as int64."""
        call, view = self._query(keys, stream)
        with call:
            return _queries.degree(call, view, keys, not tolerates_missing(missing))

    def neighbors(self, keys: object, *, missing: str = "raise", stream: object = None) -> tuple[Array, Array]:
        """``(offsets, found)``: the list of ``keys[i]`` is ``found[offsets[i]:offsets[i + 1]]``, in no set order.

        It waits for the stream twice, since the size of the result is not known beforehand.

        Examples
        --------
        >>> offsets, found = ep.GraphTable.from_edges([1, 1, 2], [2, 3, 3]).neighbors([2, 3])
        >>> offsets.tolist(), found.tolist()
        ([0, 1, 1], [3])
        """
        call, view = self._query(keys, stream)
        with call:
            return _queries.neighbors(call, view, keys, not tolerates_missing(missing))

    def contains(self, keys: object, *, stream: object = None) -> Array:
        """Whether each key is a node, as bool."""
        call, view = self._query(keys, stream)
        with call:
            return _queries.contains(call, view, keys)

    def has_edges(self, src: object, dst: object, *, missing: str = "raise", stream: object = None) -> Array:
        """Whether each ``src[i] -> dst[i]`` is an edge as it was given, whichever end it is stored under.

        With ``direction="both"``, its reverse counts too.
        """
        call, view = self._query(src, stream)
        with call:
            return _queries.has_edges(call, view, src, dst, self.direction == "in", not tolerates_missing(missing))

    def index(self, keys: object, *, missing: str = "raise", stream: object = None) -> Array:
        """Each key's index, as int64."""
        call, view = self._query(keys, stream)
        with call:
            return _queries.index(call, view, keys, not tolerates_missing(missing))

    def keys(self, start: int = 0, stop: int | None = None, *, stream: object = None) -> Array:
        """The keys in index order, cut as by the slice ``[start:stop]``."""
        chosen = range(self.num_nodes)[integer(start, "start") : None if stop is None else integer(stop, "stop")]
        call, view = self._query(None, stream)
        with call:
            return _queries.keys(call, view, chosen.start, chosen.start + len(chosen))

    def keys_at(self, indices: object, *, stream: object = None) -> Array:
        """The key at each index."""
        call, view = self._query(indices, stream)
        with call:
            return _queries.keys_at(call, view, indices)

    def share(self) -> TableHandle:
        """A small, picklable handle with which this user's other processes can ``attach`` this one copy.

        It works for as long as any process holds the table. From now on the table's pages do not spill.
        """
        return self._storage.share({"version": __version__, "header": asdict(self._header)})

    def __repr__(self) -> str:
        return (
            f"GraphTable({self.num_nodes} nodes, {self.num_edges} edges, direction={self.direction!r}, "
            f"{format_size(self.nbytes)} on {', '.join(self.memory.devices)})"
        )

    def __reduce__(self) -> str:
        return self.memory.__reduce__()

    def _query(self, values: object, stream: object) -> tuple[Call, GraphView]:
        return self._call(self.memory._pool_near(values), f"{self._storage.owner} queries", stream)

    def _call(self, pool: Pool, owner: str, stream: object) -> tuple[Call, GraphView]:
        return Call(pool, self._storage.region(pool), owner, stream), self._views[pool]
