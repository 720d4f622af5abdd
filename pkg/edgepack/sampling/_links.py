"""LinkSampler: neighbourhoods of links and of negative examples."""

from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import DTypeLike

from edgepack._arguments import instance
from edgepack._errors import InputError
from edgepack.sampling import _random_seed
from edgepack.sampling._batch import LinkBatch, TypedLinkBatch
from edgepack.sampling._exclusion import Exclusion, link_ends
from edgepack.sampling._negatives import Negatives, upload_weights
from edgepack.sampling._options import check_options, check_request, check_times
from edgepack.sampling._sampler import Sampler
from edgepack.sampling._seeds import LinkSeeds, link_seed_counts
from edgepack.table._stored import StoredGraph, check_graph


class LinkSampler(Sampler):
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
        graph: StoredGraph,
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
        options = check_options(check_graph(graph), fanouts, request, revisit, index_dtype)
        self._negatives = None if negatives is None else instance(negatives, "negatives", Negatives)
        relations = range(len(options.relations)) if edge_type is None else [graph._relation(edge_type)]
        self._edge_type = edge_type
        self._exclusion = Exclusion(graph, options, exclude_seed_edges, edge_type, reverse_edge_type)
        if edge_type is not None:  # A warning is best given here, and not on a loader's thread.
            self._exclusion.checked_exclusions(relations[0])
        super().__init__(graph, options, batch_size, missing, device, graph.memory._owner("LinkSampler"))
        try:
            if self._negatives is not None:
                self._kept.sums |= upload_weights(self._negatives, graph, self._pool, self._workspace_owner)
            if self._batch_size is not None and relations:
                usual = []
                for relation in relations:
                    ends = link_ends(graph._header.relations[relation])
                    seeds = link_seed_counts(len(options.num_nodes), *ends, self._batch_size, self._negatives)
                    usual.append((self._recipe(ends, self._exclusion.exclusions(relation)), seeds))
                self._take_workspace(usual)
        except BaseException:
            self._kept.close()
            raise

    def sample(
        self,
        src: object,
        dst: object,
        *,
        edge_type: object = None,
        random_seed: int | Sequence[int] | None = None,
        seed_times: object = None,
        stream: object = None,
    ) -> Any:
        """Sample around the links ``src[i] -> dst[i]``, and return a ``LinkBatch``, or ``TypedLinkBatch``.

        ``seed_times`` has one time for each link, which its negatives share.
        """
        graph, negatives = self._graph, self._negatives
        recorded, state = _random_seed.resolve(random_seed)
        relation = graph._relation(self._edge_type if edge_type is None else edge_type)
        times = check_times(graph, self._options, seed_times, "seed_times")
        ends, exclusions = link_ends(graph._header.relations[relation]), self._exclusion.checked_exclusions(relation)
        if negatives is not None and not all(self._options.num_nodes[end] for end in ends):
            raise InputError("there is no node to draw a negative from")
        call, view = graph._call(self._pool, self._workspace_owner, stream)
        with call:
            links = relation, src, dst, times, negatives, self._kept.sums, self._exclusion.mode == "any_time"
            seeds = LinkSeeds(call, view, self._options, state, self._strict, *links)
            fields = self._draw(call, view, seeds, ends, exclusions)
        return (TypedLinkBatch if graph._typed else LinkBatch)(*self._batch_arguments(fields, recorded))
