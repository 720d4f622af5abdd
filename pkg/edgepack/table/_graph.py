"""GraphTable: a compressed graph in a reservation."""

from typing import Any, Self

import numpy as np

from edgepack._arguments import choice, flag, integer, tolerates_missing
from edgepack._sizes import format_size
from edgepack.memory._reservation import Reservation
from edgepack.memory.arrays._array import Array
from edgepack.table import _queries
from edgepack.table._build import Build, GivenEdges
from edgepack.table._edges import MAX_NODES
from edgepack.table._estimate import largest_image
from edgepack.table._names import Names
from edgepack.table._options import DIRECTIONS, NAMELESS, EdgeOptions, NodeOptions, check_weight_bits
from edgepack.table._stored import StoredGraph


class GraphTable(StoredGraph):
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

    @classmethod
    def from_edges(
        cls,
        src: object,
        dst: object,
        *,
        direction: str = "out",
        num_nodes: int | None = None,
        nodes: object = None,
        weights: object = None,
        weight_bits: int | None = None,
        times: object = None,
        node_times: tuple[object, object] | None = None,
        edge_ids: bool = False,
        dedupe: bool = False,
        memory: Reservation | None = None,
        placement: str | None = None,
        stream: object = None,
    ) -> Self:
        """Build a table from the edges ``src[i] -> dst[i]``.

        Parameters
        ----------
        src, dst : vectors of integers or of strings
            Integers are any 64-bit patterns. Keys come back as uint64 if an input is uint64, and otherwise as int64.
            Strings are names, whose keys ``graph.names`` gives. Beside those, an integer stands for its digits.
        direction : {"out", "in", "both"}
            Whose neighbours are stored: "out" lists ``dst`` under ``src``, as walks want; "in" is the reverse, as
            message passing wants; "both" stores each edge both ways, and a loop once.
        num_nodes : int, optional
            The keys are ``0..num_nodes-1``.
        nodes : vector, optional
            More keys or names, which need have no edge.
        weights : vector, optional
            Finite and not negative. Whole numbers, and any set of up to 256 values, are kept exactly. Other weights
            are off by at most 2**-30 of their node's largest. Zero stays zero, and nothing else becomes it.
        weight_bits : int, optional
            From 4 to 31. Round each node's weights to integers, of which the largest has this many bits. An edge then
            takes about two bits more than that, and a node that has edges about 40.
        times : vector, optional
            Integers, floats or ``datetime64``, kept exactly.
        node_times : (keys, times), optional
            The times of some or all nodes; each of these keys is a node. Without ``times``, an edge has the time of
            its neighbour, and is always allowed if that has none.
        edge_ids : bool
            Keep each edge's row in the input, for batches to return. With "both", the two ways share it.
        dedupe : bool
            Keep only the first of each repeated edge.
        memory : Reservation, optional
            By default a private one, on the inputs' GPU or else on "auto".
        placement : {"shard", "replicate"}, default "shard"
            With several GPUs: one copy spread over them, or a copy on each.
        stream : optional
            The stream on which GPU inputs are read.
        """
        edges = GivenEdges(EdgeOptions(direction, dedupe, edge_ids, weight_bits), src, dst, weights, times)
        build = Build("GraphTable", memory, placement, stream)
        return cls(*build.from_edges({"": NodeOptions(num_nodes, nodes, node_times)}, {NAMELESS: edges}, {}))

    @classmethod
    def from_csr(
        cls,
        indptr: object,
        indices: object,
        *,
        direction: str = "out",
        num_nodes: int | None = None,
        nodes: object = None,
        weights: object = None,
        weight_bits: int | None = None,
        times: object = None,
        node_times: tuple[object, object] | None = None,
        edge_ids: bool = False,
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
        edges = GivenEdges(EdgeOptions(direction, dedupe, edge_ids, weight_bits), indptr, indices, weights, times)
        build = Build("GraphTable", memory, placement, stream)
        return cls(*build.from_csr(NodeOptions(num_nodes, nodes, node_times), edges))

    @staticmethod
    def estimate_nbytes(
        num_nodes: int,
        num_edges: int,
        *,
        direction: str = "out",
        sparse_keys: bool = False,
        weights: bool = False,
        weight_bits: int | None = None,
        times: bool = False,
        node_times: bool = False,
        edge_ids: bool = False,
    ) -> int:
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
        flags = {"sparse_keys": sparse_keys, "weights": weights, "times": times, "node_times": node_times}
        checked = {name: flag(value, name) for name, value in (flags | {"edge_ids": edge_ids}).items()}
        return largest_image(nodes, edges * ways, check_weight_bits(weight_bits), **checked)

    @property
    def num_nodes(self) -> int:
        """The number of keys, with those of nodes that have no edge."""
        return self._header.node_types[0].size

    @property
    def num_edges(self) -> int:
        """The number of stored edges. With ``direction="both"``, each edge but a loop counts twice."""
        return self._header.relations[0].num_edges

    @property
    def max_degree(self) -> int:
        """The length of the longest list."""
        return self._header.relations[0].max_degree

    @property
    def direction(self) -> str:
        """Whose neighbours are stored, which is "out", "in" or "both"."""
        return self._header.relations[0].direction

    @property
    def key_dtype(self) -> np.dtype[np.int64 | np.uint64]:
        """The type in which keys are returned."""
        return np.dtype(self._header.node_types[0].key_dtype)

    @property
    def time_dtype(self) -> np.dtype[Any] | None:
        """The type of the times, which for dates tells their unit, or None if there are no times."""
        stored = self._header.relations[0].time_dtype
        return np.dtype(stored) if stored else None

    @property
    def names(self) -> Names | None:
        """The dictionary between names and keys, or None if the ids are integers."""
        return self._schema.names.get("")

    def degree(self, keys: object, *, missing: str = "raise", stream: object = None) -> Array:
        """The length of each key's list, as int64."""
        return self._image.query(_queries.degree, stream, 0, keys, not tolerates_missing(missing))

    def neighbors(self, keys: object, *, missing: str = "raise", stream: object = None) -> tuple[Array, Array]:
        """``(offsets, found)``: the list of ``keys[i]`` is ``found[offsets[i]:offsets[i + 1]]``, in no set order.

        It waits for the stream twice, since the size of the result is not known beforehand.

        Examples
        --------
        >>> offsets, found = ep.GraphTable.from_edges([1, 1, 2], [2, 3, 3]).neighbors([2, 3])
        >>> offsets.tolist(), found.tolist()
        ([0, 1, 1], [3])
        """
        return self._image.query(_queries.neighbors, stream, 0, keys, not tolerates_missing(missing))

    def contains(self, keys: object, *, stream: object = None) -> Array:
        """Whether each key is a node, as bool."""
        return self._image.query(_queries.contains, stream, 0, keys)

    def has_edges(self, src: object, dst: object, *, missing: str = "raise", stream: object = None) -> Array:
        """Whether each ``src[i] -> dst[i]`` is an edge as it was given, whichever end it is stored under.

        With ``direction="both"``, its reverse counts too.
        """
        return self._image.query(_queries.has_edges, stream, 0, src, dst, not tolerates_missing(missing))

    def index(self, keys: object, *, missing: str = "raise", stream: object = None) -> Array:
        """Each key's index, as int64."""
        return self._image.query(_queries.index, stream, 0, keys, not tolerates_missing(missing))

    def keys(self, start: int = 0, stop: int | None = None, *, stream: object = None) -> Array:
        """The keys in index order, cut as by the slice ``[start:stop]``."""
        return self._image.keys(0, start, stop, stream)

    def keys_at(self, indices: object, *, stream: object = None) -> Array:
        """The key at each index."""
        return self._image.query(_queries.keys_at, stream, 0, indices)

    def __repr__(self) -> str:
        return (
            f"GraphTable({self.num_nodes} nodes, {self.num_edges} edges, direction={self.direction!r}, "
            f"{format_size(self.nbytes)} on {', '.join(self.memory.devices)})"
        )
