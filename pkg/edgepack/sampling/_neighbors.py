"""NeighborSampler: multi-hop neighbourhoods, as GraphSAGE trains on."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from numpy.typing import DTypeLike

from edgepack._arguments import flag, instance, integer
from edgepack._errors import InputError
from edgepack.sampling import _fixed, _random_seed
from edgepack.sampling._batch import Batch, TypedBatch
from edgepack.sampling._buffers import BatchBuffers
from edgepack.sampling._compiled import CompiledRecipe, Plan
from edgepack.sampling._options import check_fanouts, check_options, check_request, index_bytes, seeds_by_type
from edgepack.sampling._plan import MAX_ITEMS, SeedCounts, first_segment, fixed_segment, worst_case
from edgepack.sampling._recipe import Options, RelationOptions, make_recipe
from edgepack.sampling._sampler import Sampler
from edgepack.sampling._seeds import NodeSeeds
from edgepack.sampling.methods import method_for
from edgepack.table._edges import MAX_NODES
from edgepack.table._format import MAX_DEGREE
from edgepack.table._stored import StoredGraph, check_graph


class NeighborSampler(Sampler):
    """Draws multi-hop batches from a graph. It may be used from several threads and streams at once.

    Parameters
    ----------
    graph : GraphTable or TypedGraph
    fanouts : sequence of int, or mapping from edge type to one
        For each hop, how many neighbours a node draws: -1 is all of them and 0 is none. An edge type that a
        mapping leaves out is not followed.
    batch_size : int, optional
        The usual number of seeds. The sampler then takes its workspace at once, rather than in each call.
    method : {"neighbor"}
        How a node chooses among its edges. With "neighbor", each node draws independently of the others.
    replace : bool
        Draw with replacement: exactly ``fanout`` edges for every node that has any. Without, every subset of
        ``fanout`` edges is equally likely.
    weighted : bool
        Draw edges one after another in proportion to their weights. One of weight zero is never drawn.
    revisit : bool
        Expand every node gathered so far at each hop, as DGL does. By default a node is expanded once, in the
        hop after it first appears, as PyG does.
    disjoint : bool
        Give each seed a tree of its own, which shares no position with another's.
    temporal : {"uniform", "last"}, optional
        At every hop, use only edges whose time is at most the seed's; "last" takes the latest of those. It implies
        ``disjoint``.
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
        graph: StoredGraph,
        fanouts: Sequence[int] | Mapping[Any, Sequence[int]],
        *,
        batch_size: int | None = None,
        method: str = "neighbor",
        replace: bool = False,
        weighted: bool = False,
        revisit: bool = False,
        disjoint: bool = False,
        temporal: str | None = None,
        missing: str = "raise",
        index_dtype: DTypeLike = "int64",
        device: str | None = None,
    ) -> None:
        request = check_request(method, replace, weighted, temporal, disjoint)
        options = check_options(check_graph(graph), fanouts, request, revisit, index_dtype)
        super().__init__(graph, options, batch_size, missing, device, graph.memory._owner("NeighborSampler"))
        if self._batch_size is not None:  # The seeds may be of any type.
            types = tuple(range(len(options.num_nodes)))
            self._take_workspace([(self._recipe(types), SeedCounts((self._batch_size,) * len(types)))])

    @staticmethod
    def estimate_nbytes(
        fanouts: Sequence[int],
        batch_size: int,
        *,
        num_nodes: int = MAX_NODES,
        num_edges: int = 2**56,
        replace: bool = False,
        weighted: bool = False,
        revisit: bool = False,
        disjoint: bool = False,
        edge_ids: bool = False,
        index_dtype: DTypeLike = "int64",
    ) -> int:
        """An upper bound on what a sampler of a GraphTable holds in a call: its workspace, the seeds and a batch.

        It needs no graph. The graph's counts tighten it, and are all that bounds a fanout of -1. For a temporal
        sampler, set ``disjoint``.

        Examples
        --------
        >>> ep.NeighborSampler.estimate_nbytes([15, 10, 5], 1024) // 2**20
        59
        """
        nodes, edges = integer(num_nodes, "num_nodes", 0, MAX_NODES), integer(num_edges, "num_edges", 0)
        seeds, each = integer(batch_size, "batch_size", 1, MAX_ITEMS), check_fanouts(fanouts, replace)
        request = check_request("neighbor", replace, weighted, None, disjoint)
        options = Options(
            num_nodes=(nodes,),
            relations=(RelationOptions(0, 0, edges, min(edges, MAX_DEGREE), flag(edge_ids, "edge_ids"), 0, each),),
            hops=len(each),
            method=method_for(request),
            revisit=flag(revisit, "revisit"),
            temporal=request.disjoint,  # A temporal batch needs a little more than one that is only disjoint.
            disjoint=request.disjoint,
            index_bytes=index_bytes(index_dtype),
        )
        recipe, counts = make_recipe(options, [0]), SeedCounts((seeds,))
        worst = Plan(CompiledRecipe(recipe), counts, worst_case(recipe, counts))
        # After a hop is counted first, the batch moves to new arrays, beside the last ones and its first workspace.
        workspaces = 3 if first_segment(recipe, counts).counted_centers else 1
        return workspaces * worst.workspace_bytes + worst.result_bytes + (1 + disjoint) * (8 * seeds + 256)

    def sample(
        self,
        seeds: object,
        *,
        random_seed: int | Sequence[int] | None = None,
        seed_times: object = None,
        stream: object = None,
    ) -> Any:
        """Sample around ``seeds``, and return a finished ``Batch``, or ``TypedBatch``.

        It waits for the stream once, and once more for each hop that is too large to guess at, as one of
        fanout -1 usually is.

        Parameters
        ----------
        seeds : integer vector, or mapping from node type to one
            Keys, on the host or a GPU. A repeated seed keeps its place and draws its own neighbours.
        random_seed : int or tuple of int, optional
            Such as ``(epoch, step, rank)``. The same seed gives the same bytes on every device. By default one
            is drawn, and recorded in the batch.
        seed_times : vector, or mapping from node type to one
            For a temporal sampler. Integers and floats compare exactly with either. Where the table's times are
            dates, so may these be; numbers then count the table's unit.
        stream : int or object with ``__cuda_stream__``, optional
            By default the legacy default stream.
        """
        recorded, state = _random_seed.resolve(random_seed)
        given = seeds_by_type(self._graph, self._options, seeds, seed_times)
        call, view = self._graph._call(self._pool, self._workspace_owner, stream)
        with call:
            inputs = NodeSeeds(call, view, state, self._strict, given)
            fields = self._draw(call, view, inputs, tuple([each.node_type for each in given]))
        return (TypedBatch if self._graph._typed else Batch)(*self._batch_arguments(fields, recorded))

    def buffers(
        self, max_nodes: int | Mapping[str, int] | None = None, max_edges: int | Mapping[Any, int] | None = None
    ) -> BatchBuffers:
        """Memory for ``sample_into``, with a workspace of its own.

        For a TypedGraph each capacity is one number for every type, or a mapping. One that is not given is the
        worst case of ``batch_size`` seeds, which cannot overflow.
        """
        graph, options, plan = self._graph, self._options, self._fixed_plan(max_nodes, max_edges)
        self._pool.backend.check_usable()
        buffers = BatchBuffers(
            self, plan, self._pool.allocate(plan.result_bytes + plan.workspace_bytes, self._batch_owner)
        )
        empty: object = {} if graph._typed else []
        self.sample_into(buffers, empty, seed_times=empty if options.temporal else None).check()
        return buffers

    def sample_into(
        self,
        buffers: BatchBuffers,
        seeds: object,
        *,
        random_seed: Any = None,
        seed_times: object = None,
        stream: object = None,
    ) -> BatchBuffers:
        """Queue the batch that ``sample`` would return into ``buffers``, and return those.

        It never waits. With its inputs on the device it allocates nothing, and can be captured in a CUDA graph;
        each replay then reads the inputs afresh. Faults are left in ``buffers.status``.

        Parameters
        ----------
        random_seed : int, tuple of int, or integer vector, optional
            A vector stands for the tuple of its entries, and one entry for that integer. Only a vector on the
            device can change between replays.

        Examples
        --------
        >>> sampler = ep.NeighborSampler(ep.GraphTable.from_edges([1, 1], [2, 3]), [5])
        >>> buffers = sampler.sample_into(sampler.buffers(max_nodes=4, max_edges=3), [1])
        >>> buffers.indices.tolist(), buffers.center.tolist(), buffers.status.tolist()
        ([0, 1, 2, -1], [0, 0, -1], [0])
        """
        if instance(buffers, "buffers", BatchBuffers)._sampler is not self:
            raise InputError("these buffers were made by another sampler")
        is_vector = hasattr(random_seed, "__dlpack__") and getattr(random_seed, "shape", None) != ()
        random = random_seed if is_vector else _random_seed.resolve(random_seed)[1]
        given, full = seeds_by_type(self._graph, self._options, seeds, seed_times), buffers._plan
        seeded, nodes, edges = tuple([each.node_type for each in given]), full.segment.nodes, full.segment.edges
        call, view = self._graph._call(self._pool, self._workspace_owner, stream, buffers._captured)
        with call:
            inputs = NodeSeeds(call, view, random, self._strict, given)

            def make() -> Plan:
                for node_type, label, *_ in given:
                    if (count := inputs.counts.by_type[node_type]) > nodes[node_type]:
                        raise InputError(f"seeds{label} has {count} entries, but max_nodes is {nodes[node_type]}")
                compiled = self._recipe(seeded)
                return Plan(compiled, full.seeds, fixed_segment(compiled.recipe, inputs.counts, nodes, edges))

            _fixed.launch(call, view, self._plan((inputs.counts, seeded, nodes, edges), make), inputs, buffers._block)
        return buffers

    def _fixed_plan(self, max_nodes: object, max_edges: object) -> Plan:
        """The plan for buffers that are full of seeds, which needs at least as much memory as any other."""
        graph, options = self._graph, self._options
        compiled = self._recipe(tuple(range(len(options.num_nodes))))
        worst = worst_case(compiled.recipe, self._usual[0][1]) if self._usual else None
        nodes = _capacities(max_nodes, "max_nodes", len(options.num_nodes), graph._node_type, worst and worst.nodes)
        edges = _capacities(max_edges, "max_edges", len(options.relations), graph._relation, worst and worst.edges)
        if (items := max(sum(nodes), sum(edges))) > MAX_ITEMS:
            raise InputError(f"buffers hold at most {MAX_ITEMS} nodes, and as many edges, not {items}")
        seeds = SeedCounts(nodes)
        return Plan(compiled, seeds, fixed_segment(compiled.recipe, seeds, nodes, edges))


def _capacities(
    value: Any, name: str, count: int, number_of: Callable[[object], int], worst: tuple[int, ...] | None
) -> tuple[int, ...]:
    given = (
        {number_of(key): size for key, size in value.items()}
        if isinstance(value, Mapping)
        else dict.fromkeys(range(count), value)
    )
    if worst is None and any(given.get(number) is None for number in range(count)):
        raise InputError(f"give {name}{' for every type' * (count > 1)}, or give the sampler a batch_size")
    sizes = (worst[number] if worst and given.get(number) is None else given[number] for number in range(count))
    return tuple(integer(size, name, 0, MAX_ITEMS) for size in sizes)
