"""NeighborSampler: multi-hop neighbourhoods, as GraphSAGE trains on."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import DTypeLike

from edgepack._arguments import flag, instance, integer, tolerates_missing
from edgepack._errors import InputError
from edgepack.memory._heap import Block
from edgepack.memory._report import Holding
from edgepack.sampling import _hops, _seed
from edgepack.sampling._batch import Batch
from edgepack.sampling._plan import ALL, MAX_ITEMS, Recipe, first_stretch, worst_case
from edgepack.table._edges import MAX_NODES
from edgepack.table._format import MAX_DEGREE
from edgepack.table._graph import GraphTable


class _Workspace:
    """A block kept between calls. A call borrows it; one that finds it gone or too small allocates its own."""

    def __init__(self) -> None:
        self.kept: list[Block] = []

    def close(self) -> None:
        self.kept.clear()

    def holdings(self) -> Iterable[Holding]:
        return ()


class NeighborSampler:
    """Draws multi-hop batches from a graph. It may be used from several threads and streams at once.

    Parameters
    ----------
    graph : GraphTable
    fanouts : sequence of int
        For each hop, how many neighbours a node draws: -1 is all of them and 0 is none.
    batch_size : int, optional
        The usual number of seeds. The sampler then takes its workspace at once, rather than in each call.
    replace : bool
        Draw with replacement: exactly ``fanout`` edges for every node that has any. Without, every subset of
        ``fanout`` edges is equally likely.
    revisit : bool
        Expand every node gathered so far at each hop, as DGL does. By default a node is expanded once, in the
        hop after it first appears, as PyG does.
    missing : {"raise", "empty"}
        With "empty", an unknown seed has no neighbours and the index -1.
    index_dtype : {"int64", "int32"}
        The type of a batch's indices and positions.
    device : str, optional
        Which of the reservation's devices samples, and holds the batches. By default the first.

    Examples
    --------
    >>> graph = ep.GraphTable.from_edges([20, 30, 40], [10, 10, 30], direction="in")
    >>> batch = ep.NeighborSampler(graph, [2, 2]).sample([10], random_seed=0)
    >>> batch.nodes.tolist(), batch.edge_index.tolist()
    ([10, 20, 30, 40], [[1, 2, 3], [0, 0, 2]])
    """

    def __init__(
        self,
        graph: GraphTable,
        fanouts: Sequence[int],
        *,
        batch_size: int | None = None,
        replace: bool = False,
        revisit: bool = False,
        missing: str = "raise",
        index_dtype: DTypeLike = "int64",
        device: str | None = None,
    ) -> None:
        self._graph = instance(graph, "graph", GraphTable)
        self._recipe = _recipe(
            fanouts, replace, revisit, index_dtype, graph.num_nodes, graph.num_edges, graph.max_degree
        )
        if self._recipe.index_bytes == 4 and graph.num_nodes > 2**31:
            raise InputError(f"index_dtype 'int32' cannot index the table's {graph.num_nodes} nodes")
        self._strict = not tolerates_missing(missing)
        self._batch_size = None if batch_size is None else integer(batch_size, "batch_size", 1)
        self._pool = graph.memory._pool(device)
        self._pool.backend.check_process()
        self._pool.check_open()
        name = graph.memory._owner("NeighborSampler")
        self._workspace_owner, self._batch_owner = f"{name} workspace", f"{name} batches"
        self._workspace = _Workspace()
        if self._batch_size is not None:
            nbytes = _hops.workspace_bytes(self._recipe, first_stretch(self._recipe, self._batch_size))
            self._workspace.kept.append(self._pool.allocate(nbytes, self._workspace_owner))
            graph.memory._admit(self._workspace)

    @property
    def graph(self) -> GraphTable:
        return self._graph

    @property
    def fanouts(self) -> list[int]:
        return list(self._recipe.fanouts)

    @property
    def batch_size(self) -> int | None:
        return self._batch_size

    @property
    def device(self) -> str:
        return self._pool.backend.name

    @property
    def max_batch_bytes(self) -> int | None:
        """The most that one batch of up to ``batch_size`` seeds can need; None without a ``batch_size``."""
        if self._batch_size is None:
            return None
        return _hops.batch_bytes(self._recipe, worst_case(self._recipe, self._batch_size))

    @staticmethod
    def estimate_nbytes(
        fanouts: Sequence[int],
        batch_size: int,
        *,
        num_nodes: int = MAX_NODES,
        num_edges: int = 2**56,
        replace: bool = False,
        revisit: bool = False,
        index_dtype: DTypeLike = "int64",
    ) -> int:
        """An upper bound on what a sampler holds during a call: its workspace, the seeds and one batch.

        It needs no graph. The graph's counts tighten it, and are all that bounds a fanout of -1.

        Examples
        --------
        >>> ep.NeighborSampler.estimate_nbytes([15, 10, 5], 1024) // 2**20
        62
        """
        nodes, edges = integer(num_nodes, "num_nodes", 0, MAX_NODES), integer(num_edges, "num_edges", 0)
        recipe = _recipe(fanouts, replace, revisit, index_dtype, nodes, edges, min(edges, MAX_DEGREE))
        seeds = integer(batch_size, "batch_size", 1, MAX_ITEMS)
        worst = worst_case(recipe, seeds)
        # A hop that is counted first moves to a new workspace, beside the last one and the one that is kept.
        workspaces = 1 if first_stretch(recipe, seeds).following is None else 3
        return workspaces * _hops.workspace_bytes(recipe, worst) + _hops.batch_bytes(recipe, worst) + 8 * seeds + 256

    def sample(self, seeds: object, *, random_seed: int | Sequence[int] | None = None, stream: object = None) -> Batch:
        """Sample around ``seeds``, and return when the batch is finished.

        It waits for the stream once, and once more for each hop of fanout -1 or of over 2**26 possible edges.

        Parameters
        ----------
        seeds : integer vector
            Keys, on the host or a GPU. A repeated seed keeps its place and draws its own neighbours.
        random_seed : int or tuple of int, optional
            Such as ``(epoch, step, rank)``. The same seed gives the same bytes on every device. By default one
            is drawn, and recorded in the batch.
        stream : int or object with ``__cuda_stream__``, optional
            By default the legacy default stream.
        """
        recorded, state = _seed.resolve(random_seed)
        call, view = self._graph._call(self._pool, self._workspace_owner, stream)
        with call:
            kept, owner = self._workspace.kept, self._batch_owner
            return Batch(*_hops.sample(call, view, self._recipe, seeds, state, self._strict, kept, owner), recorded)

    def __repr__(self) -> str:
        return f"NeighborSampler(fanouts={self.fanouts}, batch_size={self.batch_size}, device={self.device!r})"


def _recipe(fanouts: Sequence[int], replace: bool, revisit: bool, index_dtype: DTypeLike, *graph_counts: int) -> Recipe:
    if isinstance(fanouts, str | Mapping | set) or not isinstance(fanouts, Iterable):
        raise InputError(f"fanouts must be a list with one integer for each hop, not {fanouts!r}")
    most = MAX_ITEMS if flag(replace, "replace") else None  # Without replacement the degree is the bound.
    checked = tuple(integer(fanout, f"fanouts[{hop}]", ALL, most) for hop, fanout in enumerate(fanouts))
    if index_dtype not in (np.int32, np.int64, "int32", "int64"):
        raise InputError(f"index_dtype must be 'int64' or 'int32', not {index_dtype!r}")
    return Recipe(checked, bool(replace), flag(revisit, "revisit"), np.dtype(index_dtype).itemsize, *graph_counts)
