"""LinkSampler: neighbourhoods of links and of negative examples."""

from collections.abc import Mapping, Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import DTypeLike

from edgepack._arguments import choice, instance, integer
from edgepack._errors import InputError
from edgepack.sampling import _random_seed
from edgepack.sampling._batch import LinkBatch, TypedLinkBatch
from edgepack.sampling._buffers import check_owner, plan_buffers
from edgepack.sampling._exclusion import Exclusion, link_ends
from edgepack.sampling._link_buffers import LinkBuffers, fill_links, relation_of
from edgepack.sampling._link_inputs import GivenLinks, LinkShape, check_excluded_ids
from edgepack.sampling._link_seeds import LinkSeeds
from edgepack.sampling._negatives import Negatives, upload_weights
from edgepack.sampling._options import check_options, check_request, check_times
from edgepack.sampling._plan import MAX_ITEMS
from edgepack.sampling._sampler import AnyGraph, Sampler
from edgepack.table._graph import GraphTable
from edgepack.table._schema import schema_of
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
        edge_values: bool = False,
        missing: str = "raise",
        index_dtype: DTypeLike = "int64",
        device: str | None = None,
    ) -> None:
        request = check_request(method, replace, weighted, temporal, disjoint)
        schema = schema_of(self._check_graph(graph))
        options = check_options(schema, fanouts, request, revisit, index_dtype, edge_values)
        self._negatives = None if negatives is None else instance(negatives, "negatives", Negatives)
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
                    seeds = LinkShape.of(self._batch_size, self._negatives).seed_counts(len(options.num_nodes), ends)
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
        negatives: object = None,
        exclude_edge_ids: object = None,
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
        negatives: object = None,
        exclude_edge_ids: object = None,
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
        negatives: object = None,
        exclude_edge_ids: object = None,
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
        negatives: object = None,
        exclude_edge_ids: object = None,
        random_seed: int | Sequence[int] | None = None,
        seed_times: object = None,
        stream: object = None,
    ) -> LinkBatch | TypedLinkBatch:
        """Sample around the links ``src[i] -> dst[i]``, and return a ``LinkBatch``, or ``TypedLinkBatch``.

        Parameters
        ----------
        negatives : array of keys, optional
            Your own negatives, in place of any that the sampler would draw. The shape ``(links, k)`` has destinations,
            as for triplets. The shape ``(2, links, k)`` has the sources and the destinations of binary ones.
        exclude_edge_ids : vector, or mapping from edge type to one, optional
            The ids of edges to hide from the whole batch, with their mirrors and their copies in a ``reverse=``
            relation. A vector has those of the links' own type, and -1 is padding. They are dropped after the draw.
        seed_times : vector, optional
            One time for each link, which its negatives share.
        edge_type, random_seed, stream
            As for the sampler, and for ``NeighborSampler.sample``.
        """
        engine = self._engine
        recorded, state = _random_seed.resolve(random_seed)
        relation = engine.schema.relation_number(self._edge_type if edge_type is None else edge_type)
        given = self._given(relation, src, dst, negatives, exclude_edge_ids, seed_times)
        call, view = engine.open(stream)
        with call:
            seeds = LinkSeeds(call, view, engine.options, state, engine.strict, given, engine.kept.negative_weights)
            fields = engine.draw(call, view, seeds, given.ends, given.exclusions)
        return (TypedLinkBatch if engine.schema.typed else LinkBatch)(*engine.batch_arguments(fields, recorded))

    def buffers(
        self,
        max_nodes: int | Mapping[str, int] | None = None,
        max_edges: int | Mapping[Any, int] | None = None,
        *,
        max_links: int | None = None,
        num_negatives: int | None = None,
        negatives_mode: str = "triplet",
        max_edge_ids: int = 0,
        edge_type: object = None,
    ) -> LinkBuffers:
        """Memory for ``sample_into``, with a workspace of its own.

        Parameters
        ----------
        max_nodes, max_edges : int or mapping, optional
            As for ``NeighborSampler.buffers``. One that is not given is the worst case of ``max_links`` links.
            ``max_nodes`` must hold the ends of so many links and of their negatives, even if all differ.
        max_links : int, optional
            By default the sampler's ``batch_size``.
        num_negatives : int, optional
            The ``k`` of calls that bring their own ``negatives``.
        negatives_mode : {"triplet", "binary"}
            Whether those have the shape ``(links, k)`` or ``(2, links, k)``.
        max_edge_ids : int
            Room for so many entries of a call's ``exclude_edge_ids`` in all. It is rounded up to a power of two.
        edge_type : optional
            That of the links in these buffers, unless the sampler has one.
        """
        engine, types = self._engine, len(self._engine.schema.node_types)
        relation = engine.schema.relation_number(self._edge_type if edge_type is None else edge_type)
        if max_links is None and (max_links := self._batch_size) is None:
            raise InputError("give max_links, or give the sampler a batch_size")
        shape = LinkShape.of(integer(max_links, "max_links", 1, MAX_ITEMS), self._negatives)
        triplet = choice(negatives_mode, "negatives_mode", ("triplet", "binary")) == "triplet"
        if num_negatives is not None:
            shape = shape._replace(k=integer(num_negatives, "num_negatives", 1, MAX_ITEMS), triplet=triplet)
        elif not triplet:
            raise InputError("negatives_mode is that of a call's own negatives, so it needs num_negatives")
        ends, edge_ids = link_ends(engine.schema.relations[relation]), integer(max_edge_ids, "max_edge_ids", 0, 2**30)
        with_ids = [number for number, each in enumerate(engine.options.relations) if each.has_ids and edge_ids]
        if edge_ids and not with_ids:
            raise InputError("max_edge_ids needs edge ids, and the graph was built without edge_ids=True")
        compiled = engine.recipe(ends, self._exclusion.with_ids(self._exclusion.checked_exclusions(relation), with_ids))
        seeds = shape.seed_counts(types, ends, edge_ids)
        plan = plan_buffers(engine, compiled, seeds, max_nodes, max_edges)
        for needed, capacity in zip(seeds.by_type, plan.segment.nodes, strict=True):
            if needed > capacity:
                raise InputError(f"max_links={max_links} links can have {needed} ends, but max_nodes is {capacity}")
        engine.pool.backend.check_usable()
        buffers, times = LinkBuffers(engine, plan, relation, shape), np.empty(0) if engine.options.temporal else None
        sides = () if triplet else (2,)
        no_negatives = None if num_negatives is None else np.empty((*sides, 0, shape.k), np.int64)
        self.sample_into(buffers, [], [], negatives=no_negatives, seed_times=times).check()
        return buffers

    def sample_into(
        self,
        buffers: LinkBuffers,
        src: object,
        dst: object,
        *,
        negatives: object = None,
        exclude_edge_ids: object = None,
        random_seed: Any = None,
        seed_times: object = None,
        stream: object = None,
    ) -> LinkBuffers:
        """Queue the batch that ``sample`` would return into ``buffers``, and return those.

        Like ``NeighborSampler.sample_into``, it never waits, and can be captured.

        Examples
        --------
        >>> sampler = ep.LinkSampler(ep.GraphTable.from_edges([1, 2], [2, 3]), [5])
        >>> buffers = sampler.sample_into(sampler.buffers(6, 4, max_links=2), [1], [2])
        >>> buffers.src_index.tolist(), buffers.dst_index.tolist(), buffers.edges_per_hop.tolist()
        ([0, -1], [1, -1], [2])
        """
        check_owner(instance(buffers, "buffers", LinkBuffers), self._engine)
        given = self._given(relation_of(buffers), src, dst, negatives, exclude_edge_ids, seed_times)
        fill_links(buffers, given, _random_seed.state_or_vector(random_seed), stream)
        return buffers

    def _given(
        self, relation: int, src: object, dst: object, negatives: object, edge_ids: object, seed_times: object
    ) -> GivenLinks:
        schema, options, exclusion = self._engine.schema, self._engine.options, self._exclusion
        times = check_times(schema, options.temporal, seed_times, "seed_times")
        ends, exclusions = link_ends(schema.relations[relation]), exclusion.checked_exclusions(relation)
        if isinstance(negatives, Negatives):
            raise InputError("negatives of a call must be keys; a Negatives says how to draw, and goes to LinkSampler")
        if negatives is None and self._negatives is not None and not all(options.num_nodes[end] for end in ends):
            raise InputError("there is no node to draw a negative from")
        if excluded := check_excluded_ids(schema, relation, edge_ids):
            exclusion.warn_of_copies(by_id := [each.relation for each in excluded])
            exclusions = exclusion.with_ids(exclusions, by_id)
        needs_set = exclusion.mode == "any_time"
        return GivenLinks(relation, ends, src, dst, times, self._negatives, negatives, excluded, exclusions, needs_set)
