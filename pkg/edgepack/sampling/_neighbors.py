"""NeighborSampler: multi-hop neighbourhoods, as GraphSAGE trains on."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, overload

from numpy.typing import DTypeLike

from edgepack._arguments import flag, instance, integer
from edgepack.sampling import _random_seed
from edgepack.sampling._batch import Batch, TypedBatch
from edgepack.sampling._buffers import BatchBuffers, check_owner, fill, plan_buffers
from edgepack.sampling._compiled import CompiledRecipe, Plan
from edgepack.sampling._engine import BatchEngine
from edgepack.sampling._options import check_fanouts, check_options, check_request, index_bytes, seeds_by_type
from edgepack.sampling._plan import MAX_ITEMS, SeedCounts, first_segment, largest_direct_map, worst_case
from edgepack.sampling._recipe import Options, RelationOptions, make_recipe
from edgepack.sampling._sampler import AnyGraph, Sampler, engine_of
from edgepack.sampling._seeds import NodeSeeds
from edgepack.sampling.methods import method_for
from edgepack.table._edges import MAX_NODES
from edgepack.table._format import MAX_DEGREE
from edgepack.table._graph import GraphTable
from edgepack.table._schema import schema_of
from edgepack.table._typed import TypedGraph


class NeighborSampler(Sampler[AnyGraph]):
    """Draws multi-hop batches from a graph. It may be used from several threads and streams at once.

    Parameters
    ----------
    graph : GraphTable or TypedGraph
    fanouts : sequence of int, or mapping from edge type to one
        For each hop, how many neighbours a node draws: -1 is all of them and 0 is none. An edge type that a
        mapping leaves out is not followed.
    batch_size : int, optional
        The usual number of seeds. The sampler then takes its workspace at once, rather than in each call.
    method : {"neighbor", "labor"}
        How a node chooses among its edges. With "neighbor", each node draws independently of the others. With "labor"
        (Balin and Catalyurek 2023, LABOR-0), a hop has one random number for each neighbour, and each node keeps the
        edges with the smallest. A node's draw is still uniform, but the batch has fewer nodes. It costs the degree
        rather than the fanout, and cannot have ``replace``, ``weighted``, ``temporal`` or ``disjoint``.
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
        ``disjoint``. A relation without times allows all its edges, and "last" draws among them.
    edge_values : bool
        Give batches ``edge_times`` and ``edge_weights``, as far as the table has them. The edges stay the same.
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
        graph: AnyGraph,
        fanouts: Sequence[int] | Mapping[Any, Sequence[int]],
        *,
        batch_size: int | None = None,
        method: str = "neighbor",
        replace: bool = False,
        weighted: bool = False,
        revisit: bool = False,
        disjoint: bool = False,
        temporal: str | None = None,
        edge_values: bool = False,
        missing: str = "raise",
        index_dtype: DTypeLike = "int64",
        device: str | None = None,
    ) -> None:
        request = check_request(method, replace, weighted, temporal, disjoint)
        schema = schema_of(self._check_graph(graph))
        options = check_options(schema, fanouts, request, revisit, index_dtype, edge_values)
        super().__init__(graph, options, batch_size, missing, device, "NeighborSampler")
        if self._batch_size is not None:  # The seeds may be of any type.
            types = tuple(range(len(options.num_nodes)))
            self._engine.take_workspace([(self._engine.recipe(types), SeedCounts((self._batch_size,) * len(types)))])

    @staticmethod
    def estimate_nbytes(
        fanouts: Sequence[int],
        batch_size: int,
        *,
        num_nodes: int = MAX_NODES,
        num_edges: int = 2**56,
        method: str = "neighbor",
        replace: bool = False,
        weighted: bool = False,
        revisit: bool = False,
        disjoint: bool = False,
        edge_ids: bool = False,
        edge_values: bool = False,
        index_dtype: DTypeLike = "int64",
    ) -> int:
        """An upper bound on what a sampler of a GraphTable holds in a call: its workspace, the seeds and a batch.

        It needs no graph. The graph's counts tighten it, and are all that bounds a fanout of -1. For a temporal
        sampler, set ``disjoint``.

        Examples
        --------
        >>> ep.NeighborSampler.estimate_nbytes([15, 10, 5], 1024) // 2**20
        60
        """
        nodes, edges = integer(num_nodes, "num_nodes", 0, MAX_NODES), integer(num_edges, "num_edges", 0)
        seeds, each = integer(batch_size, "batch_size", 1, MAX_ITEMS), check_fanouts(fanouts, replace)
        request = check_request(method, replace, weighted, None, disjoint)
        has_ids, has_values = flag(edge_ids, "edge_ids"), flag(edge_values, "edge_values")
        options = Options(
            num_nodes=(nodes,),
            relations=(RelationOptions(0, 0, edges, min(edges, MAX_DEGREE), each, has_ids, True, True),),
            hops=len(each),
            method=method_for(request),
            revisit=flag(revisit, "revisit"),
            temporal=request.disjoint,  # A temporal batch needs a little more than one that is only disjoint.
            disjoint=request.disjoint,
            edge_values=has_values,
            index_bytes=index_bytes(index_dtype),
        )
        recipe, counts = make_recipe(options, [0]), SeedCounts((seeds,))
        worst = Plan(CompiledRecipe(recipe), counts, worst_case(recipe, counts))
        # A graph with fewer nodes may get a direct map of positions, which can be a little larger than a hashed one.
        fewer = min(nodes, largest_direct_map(worst.segment.capacity.map_entries[0]))
        direct = Plan(CompiledRecipe(make_recipe(options._replace(num_nodes=(fewer,)), [0])), counts, worst.segment)
        workspace_bytes = max(worst.workspace_bytes, direct.workspace_bytes)
        # After a hop is counted first, the batch moves to new arrays, beside the last ones and its first workspace.
        workspaces = 3 if first_segment(recipe, counts).counted_centers else 1
        return workspaces * workspace_bytes + worst.result_bytes + (1 + disjoint) * (8 * seeds + 256)

    @overload
    def sample(
        self: "NeighborSampler[GraphTable]",
        seeds: object,
        *,
        random_seed: int | Sequence[int] | None = None,
        seed_times: object = None,
        stream: object = None,
    ) -> Batch: ...

    @overload
    def sample(
        self: "NeighborSampler[TypedGraph]",
        seeds: object,
        *,
        random_seed: int | Sequence[int] | None = None,
        seed_times: object = None,
        stream: object = None,
    ) -> TypedBatch: ...

    @overload
    def sample(
        self: "NeighborSampler[GraphTable | TypedGraph]",
        seeds: object,
        *,
        random_seed: int | Sequence[int] | None = None,
        seed_times: object = None,
        stream: object = None,
    ) -> Batch | TypedBatch: ...

    def sample(
        self,
        seeds: object,
        *,
        random_seed: int | Sequence[int] | None = None,
        seed_times: object = None,
        stream: object = None,
    ) -> Batch | TypedBatch:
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
        engine = self._engine
        given = seeds_by_type(engine.schema, engine.options, seeds, seed_times)
        call, view = engine.open(stream)
        with call:
            inputs = NodeSeeds(call, view, state, engine.strict, given)
            fields = engine.draw(call, view, inputs, tuple([each.node_type for each in given]))
        return (TypedBatch if engine.schema.typed else Batch)(*engine.batch_arguments(fields, recorded))

    def buffers(
        self, max_nodes: int | Mapping[str, int] | None = None, max_edges: int | Mapping[Any, int] | None = None
    ) -> BatchBuffers:
        """Memory for ``sample_into``, with a workspace of its own.

        For a TypedGraph each capacity is one number for every type, or a mapping. One that is not given is the
        worst case of ``batch_size`` seeds, which cannot overflow.
        """
        engine = self._engine
        plan = _plan_buffers(engine, max_nodes, max_edges)
        engine.pool.backend.check_usable()
        buffers = BatchBuffers(engine, plan)
        empty: object = {} if engine.schema.typed else []
        self.sample_into(buffers, empty, seed_times=empty if engine.options.temporal else None).check()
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
        check_owner(instance(buffers, "buffers", BatchBuffers), self._engine)
        random = _random_seed.state_or_vector(random_seed)
        fill(buffers, seeds_by_type(self._engine.schema, self._engine.options, seeds, seed_times), random, stream)
        return buffers


def _plan_buffers(engine: BatchEngine, max_nodes: object, max_edges: object) -> Plan:
    compiled = engine.recipe(tuple(range(len(engine.schema.node_types))))
    return plan_buffers(engine, compiled, engine.usual[0][1] if engine.usual else None, max_nodes, max_edges)


def buffer_maker(sampler: Any, max_nodes: Any, max_edges: Any) -> Callable[[], BatchBuffers]:
    """``sampler.buffers``, for a caller that fills new buffers with each batch. Ours then need not pad them first."""
    if type(sampler).buffers is not NeighborSampler.buffers:
        return functools.partial(sampler.buffers, max_nodes, max_edges)
    engine = engine_of(sampler)
    return functools.partial(BatchBuffers, engine, _plan_buffers(engine, max_nodes, max_edges))
