"""RandomWalker, the walks that it returns, and their skip-gram pairs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import DTypeLike

from edgepack._arguments import tolerates_missing
from edgepack.memory._reservation import new_owner, pool_on, register
from edgepack.memory.allocator._heap import Block
from edgepack.memory.arrays._array import Array
from edgepack.memory.arrays._call import Call
from edgepack.sampling import _random_seed, _walking
from edgepack.sampling._engine import KeptBlocks
from edgepack.sampling._negatives import Negatives, upload_weights
from edgepack.sampling._random_seed import RandomSeed
from edgepack.sampling._walk_plan import plan_pairs, plan_walks, warn_of_watchdog
from edgepack.table._format import EdgeType
from edgepack.table._graph import GraphTable
from edgepack.table._schema import schema_of
from edgepack.table._stored import StoredGraph, check_whole, image_of
from edgepack.table._typed import TypedGraph
from edgepack.table._view import GraphView


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Pairs:
    """Skip-gram pairs, ordered by walk, then by the centre's column, then by the context's.

    Attributes
    ----------
    center, context : Array
        For each pair, the two nodes: indices, or keys if those were asked for.
    negatives : Array or None
        Of shape ``(pairs, k)``: random nodes of the context's type.
    center_type, context_type : Array or None
        For each pair on a ``TypedGraph``, the places of its node types in ``graph.node_types``.
    random_seed : int or tuple of int
        Passing this to ``Walks.pairs`` repeats the radii and the negatives.
    """

    center: Array
    context: Array
    negatives: Array | None
    center_type: Array | None
    context_type: Array | None
    random_seed: RandomSeed

    def __len__(self) -> int:
        return len(self.center)

    def __repr__(self) -> str:
        return f"Pairs({len(self)} pairs, random_seed={self.random_seed}, device={self.center.device!r})"


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Walks:
    """A row for each start. A walk that ends early repeats its last node to the end of its row.

    Attributes
    ----------
    nodes : Array
        Keys, of shape ``(starts, steps + 1)``. They are uint64 if those of any node type on the way are.
    indices : Array
        The index of each of ``nodes`` within its node type, or -1 for an unknown start.
    lengths : Array
        How many nodes each walk really visited, its start included.
    random_seed : int or tuple of int
        Passing this to ``RandomWalker.walk`` repeats the walks.
    """

    nodes: Array
    indices: Array
    lengths: Array
    random_seed: RandomSeed
    _walker: "RandomWalker"

    @property
    def node_types(self) -> list[str] | None:
        """The node type of each column, as far as a row's length; None for a ``GraphTable``."""
        if not isinstance(self._walker.graph, TypedGraph):
            return None
        types = node_types_of(self._walker)
        return [types[column % len(types)] for column in range(self.nodes.shape[1])]

    def pairs(
        self,
        window: int,
        *,
        shrink: bool = False,
        negatives: Negatives | int | None = None,
        exclude: Iterable[tuple[str, str]] | None = None,
        keys: bool = False,
        random_seed: int | Sequence[int] | None = None,
        stream: object = None,
    ) -> Pairs:
        """Pair each node that was really visited with those up to ``window`` steps before and after it.

        It waits for the stream once. Until then it holds memory for every pair that full-length walks would give.

        Parameters
        ----------
        window : int
        shrink : bool
            Draw each centre's radius from ``1..window``, as word2vec and PGLBox do.
        negatives : int or Negatives, optional
            How many nodes of the context's type to draw for each pair, independently. They stand in for the context
            in either ``mode``, and ``true=True`` is refused. A walker reads the ``weights`` of a ``Negatives`` once.
        exclude : list of (str, str), optional
            On a ``TypedGraph``, the ordered ``(centre type, context type)`` pairs to leave out.
        keys : bool
            Return keys rather than indices.
        random_seed, stream
            As for ``RandomWalker.walk``. The walks' own seed may be used again.

        Examples
        --------
        >>> graph = ep.GraphTable.from_edges([10, 20], [20, 30])
        >>> pairs = ep.RandomWalker(graph, 5).walk([10]).pairs(1, negatives=3, keys=True)
        >>> pairs.center.tolist(), pairs.context.tolist(), pairs.negatives.shape
        ([10, 20, 20, 30], [20, 10, 30, 20], (4, 3))
        """
        walker = self._walker
        plan = plan_pairs(schema_of(walker.graph), walker._plan, window, shrink, negatives, exclude, keys)
        recorded, state = _random_seed.resolve(random_seed)
        visited, owner = self.nodes if keys else self.indices, f"{walker._name} pairs"
        call, view = walker._call(stream)
        with call:
            arrays = _walking.pairs(call, view, plan, visited, self.lengths, walker._sums(negatives), state, owner)
            return Pairs(*arrays, recorded)

    def __len__(self) -> int:
        return len(self.nodes)

    def __repr__(self) -> str:
        return f"Walks(shape={self.nodes.shape}, random_seed={self.random_seed}, device={self.nodes.device!r})"


class RandomWalker:
    """Draws random walks along a graph's stored lists. It may be used from several threads and streams at once.

    A walk ends at a node that has no edge, or with ``weighted`` no edge of positive weight. Times are ignored.

    Parameters
    ----------
    graph : GraphTable or TypedGraph
    steps : int
        A walk visits up to ``steps + 1`` nodes.
    p, q : float
        node2vec's biases. After a step from ``t``, an edge back to ``t`` counts ``1 / p`` times, one to a neighbour
        of ``t`` once, and any other ``1 / q`` times. They need a single relation.
    restart : float
        The probability that a step goes to the walk's start instead. With a metapath, only its last hop can.
    weighted : bool
        Take edges in proportion to their weights.
    metapath : list of edge types, optional
        On a ``TypedGraph``, the relation of each step. The list repeats until the walk ends.
    missing : {"raise", "empty"}
        With "empty", an unknown start has the index -1 and a walk of length 1.
    index_dtype : {"int64", "int32"}
        The type of indices and lengths.
    device : str, optional
        Which of the reservation's devices walks, and holds the results. By default the first.

    Examples
    --------
    >>> graph = ep.GraphTable.from_edges([10, 20], [20, 30])
    >>> walks = ep.RandomWalker(graph, 3).walk([10, 30])
    >>> walks.nodes.tolist(), walks.lengths.tolist()
    ([[10, 20, 30, 30], [30, 30, 30, 30]], [3, 1])
    """

    def __init__(
        self,
        graph: GraphTable | TypedGraph,
        steps: int,
        *,
        p: float = 1,
        q: float = 1,
        restart: float = 0,
        weighted: bool = False,
        metapath: Sequence[EdgeType | str] | None = None,
        missing: str = "raise",
        index_dtype: DTypeLike = "int64",
        device: str | None = None,
    ) -> None:
        schema = schema_of(self._check_graph(graph))
        self._plan = plan_walks(schema, steps, p, q, restart, weighted, metapath, index_dtype)
        self._graph, self._strict = graph, not tolerates_missing(missing)
        self._pool = pool_on(graph.memory, device)
        self._pool.backend.check_process()
        self._pool.check_open()
        if device is None and self._pool.backend.has_watchdog():
            warn_of_watchdog(schema, self._plan, self.device)
        self._name = new_owner(graph.memory, "RandomWalker")
        self._uploaded = WeakKeyDictionary[Negatives, KeptBlocks]()

    @property
    def graph(self) -> GraphTable | TypedGraph:
        """The table that it walks on."""
        return self._graph

    @property
    def steps(self) -> int:
        """The most steps of a walk."""
        return self._plan.steps

    @property
    def start_type(self) -> str | None:
        """The node type at which walks start; None for a ``GraphTable``."""
        return node_types_of(self)[0] if isinstance(self._graph, TypedGraph) else None

    @property
    def index_dtype(self) -> np.dtype[Any]:
        """The type of indices and lengths."""
        return self._plan.index_dtype

    @property
    def device(self) -> str:
        """Where it walks, and where its results are."""
        return self._pool.backend.name

    def walk(self, starts: object, *, random_seed: int | Sequence[int] | None = None, stream: object = None) -> Walks:
        """Walk once from each of ``starts``, and return when the walks are finished. It waits for the stream once.

        Parameters
        ----------
        starts : integer vector
            Keys, on the host or a GPU, of the type at which the metapath starts. A repeated key walks anew.
        random_seed : int or tuple of int, optional
            The same seed gives the same bytes on every device. By default one is drawn, and recorded in the result.
        stream : int or object with ``__cuda_stream__``, optional
            By default the legacy default stream.
        """
        recorded, state = _random_seed.resolve(random_seed)
        call, view = self._call(stream)
        with call:
            return Walks(*self._launch(call, view, starts, state, f"{self._name} walks"), recorded, self)

    def _check_graph(self, graph: object) -> StoredGraph:
        return check_whole(graph, "edgepack.RandomWalker", has_collective_form=True)

    def _launch(
        self, call: Call, view: GraphView, starts: object, state: int, owner: str
    ) -> tuple[Array, Array, Array]:
        return _walking.walk(call, view, self._plan, starts, state, self._strict, owner)

    def _call(self, stream: object) -> tuple[Call, GraphView]:
        return image_of(self._graph).open(self._pool, f"{self._name} workspace", stream)

    def _sums(self, negatives: object) -> dict[int, Block]:
        """The running sums of weights. They are costly, so they are kept while the walker and the Negatives live."""
        if not isinstance(negatives, Negatives):
            return {}
        if negatives not in self._uploaded:
            kept = KeptBlocks()
            kept.negative_weights = upload_weights(negatives, self._graph, self._pool, f"{self._name} negatives")
            self._uploaded[negatives] = kept
            register(self._graph.memory, kept)
        return self._uploaded[negatives].negative_weights

    def __repr__(self) -> str:
        return f"RandomWalker(steps={self.steps}, device={self.device!r})"


def node_types_of(walker: RandomWalker) -> list[str]:
    """The node type of each column of a walk, until they repeat."""
    return [schema_of(walker.graph).node_types[number].name for number in walker._plan.types]


def check_pairs(
    walker: RandomWalker, window: int, shrink: bool, negatives: object, exclude: object, keys: bool
) -> None:
    """Raise now what ``Walks.pairs`` would raise for these arguments."""
    plan_pairs(schema_of(walker.graph), walker._plan, window, shrink, negatives, exclude, keys)
