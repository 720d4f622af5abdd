"""LinkSampler: neighbourhoods of links and of negative examples."""

from collections.abc import Mapping, Sequence
from typing import Any, overload

from numpy.typing import DTypeLike

from edgepack._arguments import instance
from edgepack._errors import InputError
from edgepack.sampling import _random_seed
from edgepack.sampling._batch import LinkBatch, TypedLinkBatch
from edgepack.sampling._exclusion import Exclusion, link_ends
from edgepack.sampling._negatives import Negatives, upload_weights
from edgepack.sampling._options import check_options, check_request, check_times
from edgepack.sampling._sampler import AnyGraph, Sampler
from edgepack.sampling._seeds import LinkSeeds, link_seed_counts
from edgepack.table._graph import GraphTable
from edgepack.table._schema import schema_of
from edgepack.table._stored import check_graph
from edgepack.table._typed import TypedGraph


class LinkSampler(Sampler[AnyGraph]):
    """Draws batches around links, for link prediction. The links need not be edges of the graph.

    The other keywords are those of ``NeighborSampler``; ``batch_size`` counts links.

    Parameters
    ----------
    negatives : Negatives, optional
    exclude_seed_edges : bool, "any_time" or "own_time"
        Hide the links, so that the model cannot see its answers. True and "any_time" drop every sampled edge that
        joins the ends of one of the batch's links, in either direction. "own_time", for a temporal sampler, drops only
        a link's edges at its own time, and only from its own trees, which leaves its history. As in DGL, edges are
        dropped after the draw. On a TypedGraph this covers the links' relation and its reverse: the one made by
        ``reverse=``, named ``"rev_" + relation``, or given as ``reverse_edge_type``.
    edge_type : optional
        On a TypedGraph, the links' type, unless each call says.
    reverse_edge_type : edge type, mapping from edge type to its reverse, or False, optional
        A relation that holds the links in reverse, in which they are hidden too. Without it, there is a warning if a
        sampled relation has the opposite ends. False says that none of those is a reverse.

    Examples
    --------
    >>> graph = ep.GraphTable.from_edges([1, 2], [2, 3], direction="both")
    >>> negatives = ep.Negatives(1, "triplet", true=True)
    >>> batch = ep.LinkSampler(graph, [5], negatives=negatives, exclude_seed_edges=True).sample([1], [2])
    >>> batch.nodes.tolist(), batch.neg_index.tolist(), batch.edge_index.tolist()
    ([1, 2, 3], [[2]], [[2, 1], [1, 2]])
    """

    def __init__(
        self,
        graph: AnyGraph,
        fanouts: Sequence[int] | Mapping[Any, Sequence[int]],
        *,
        negatives: Negatives | None = None,
        exclude_seed_edges: bool | str = False,
        edge_type: object = None,
        reverse_edge_type: object = None,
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
        options = check_options(schema_of(check_graph(graph)), fanouts, request, revisit, index_dtype)
        self._negatives = None if negatives is None else instance(negatives, "negatives", Negatives)
        schema = schema_of(graph)
        relations = range(len(options.relations)) if edge_type is None else [schema.relation_number(edge_type)]
        self._edge_type = edge_type
        self._exclusion = Exclusion(schema, options, exclude_seed_edges, edge_type, reverse_edge_type)
        if edge_type is not None:  # A warning is best given here, and not on a loader's thread.
            self._exclusion.checked_exclusions(relations[0])
        super().__init__(graph, options, batch_size, missing, device, "LinkSampler")
        engine = self._engine
        try:
            if self._negatives is not None:
                weights = upload_weights(self._negatives, graph, engine.pool, engine.workspace_owner)
                engine.kept.negative_weights |= weights
            if self._batch_size is not None and relations:
                usual = []
                for relation in relations:
                    ends = link_ends(schema.relations[relation])
                    seeds = link_seed_counts(len(options.num_nodes), *ends, self._batch_size, self._negatives)
                    usual.append((engine.recipe(ends, self._exclusion.exclusions(relation)), seeds))
                engine.take_workspace(usual)
        except BaseException:
            engine.kept.close()
            raise

    @property
    def edge_type(self) -> object:
        """The links' type, if the sampler was given one."""
        return self._edge_type

    @overload
    def sample(
        self: "LinkSampler[GraphTable]",
        src: object,
        dst: object,
        *,
        edge_type: object = None,
        random_seed: int | Sequence[int] | None = None,
        seed_times: object = None,
        stream: object = None,
    ) -> LinkBatch: ...

    @overload
    def sample(
        self: "LinkSampler[TypedGraph]",
        src: object,
        dst: object,
        *,
        edge_type: object = None,
        random_seed: int | Sequence[int] | None = None,
        seed_times: object = None,
        stream: object = None,
    ) -> TypedLinkBatch: ...

    @overload
    def sample(
        self: "LinkSampler[GraphTable | TypedGraph]",
        src: object,
        dst: object,
        *,
        edge_type: object = None,
        random_seed: int | Sequence[int] | None = None,
        seed_times: object = None,
        stream: object = None,
    ) -> LinkBatch | TypedLinkBatch: ...

    def sample(
        self,
        src: object,
        dst: object,
        *,
        edge_type: object = None,
        random_seed: int | Sequence[int] | None = None,
        seed_times: object = None,
        stream: object = None,
    ) -> LinkBatch | TypedLinkBatch:
        """Sample around the links ``src[i] -> dst[i]``, and return a ``LinkBatch``, or ``TypedLinkBatch``.

        ``seed_times`` has one time for each link, which its negatives share.
        """
        engine, schema, negatives = self._engine, self._engine.schema, self._negatives
        recorded, state = _random_seed.resolve(random_seed)
        relation = schema.relation_number(self._edge_type if edge_type is None else edge_type)
        times = check_times(schema, engine.options.temporal, seed_times, "seed_times")
        ends, exclusions = link_ends(schema.relations[relation]), self._exclusion.checked_exclusions(relation)
        if negatives is not None and not all(engine.options.num_nodes[end] for end in ends):
            raise InputError("there is no node to draw a negative from")
        call, view = engine.open(stream)
        with call:
            weights, needs_set = engine.kept.negative_weights, self._exclusion.mode == "any_time"
            links = relation, src, dst, times, negatives, weights, needs_set
            seeds = LinkSeeds(call, view, engine.options, state, engine.strict, *links)
            fields = engine.draw(call, view, seeds, ends, exclusions)
        return (TypedLinkBatch if schema.typed else LinkBatch)(*engine.batch_arguments(fields, recorded))
