"""A rank's part of a graph. It has all the keys, and so answers for those alone; it asks others about their lists."""

import functools
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, NoReturn, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from edgepack._arguments import tolerates_missing
from edgepack._errors import InputError
from edgepack._sizes import format_size
from edgepack.memory._reservation import pool_on
from edgepack.memory.arrays._array import Array, as_vector, block_of
from edgepack.memory.arrays._call import Call
from edgepack.memory.storage._storage import Storage
from edgepack.partition import _messages, _query_ops
from edgepack.partition._ask import Sizes, ask_in_order
from edgepack.partition._part import ON_ONE_MACHINE, Membership, Part, Partition, membership_of, refuse
from edgepack.sampling._exclusion import link_ends
from edgepack.table import _queries
from edgepack.table._format import Header
from edgepack.table._graph import GraphTable
from edgepack.table._names import Names, name_bytes
from edgepack.table._schema import schema_of
from edgepack.table._stored import StoredGraph
from edgepack.table._typed import TypedGraph
from edgepack.table._view import GraphView

Initializer = TypeVar("Initializer", bound=Callable[..., None])


class PartitionedGraph(Part, StoredGraph):
    """One rank's part of a saved graph, which ``load`` returns. It is also a ``GraphTable`` or a ``TypedGraph``.

    Its counts, keys and names are those of the whole graph, and need no other rank. ``degree`` and ``has_edges`` are
    collective. ``nbytes`` and ``footprint`` are those of the part.
    """

    _is_whole = False

    def __init__(self, header: Header, storage: Storage, names: Mapping[str, Names], membership: Membership) -> None:
        super().__init__(header, storage, names)
        self._membership = membership

    @property
    def partition(self) -> Partition:
        """Which rows this rank holds, and how many bytes all ranks have a copy of."""
        header, channel = self._header, self._membership.channel
        replicated = Counter[str]()
        for section in (section for section in header.sizes if section not in header.skipped):
            replicated[section.partition("/")[0]] += header.sizes[section]
        own = self.nbytes - replicated.total()
        for names in self._schema.names.values():
            replicated["names"] += sum(map(len, name_bytes(names)))
        rows = {nodes.name: self._membership.own_rows(number) for number, nodes in enumerate(header.node_types)}
        return Partition(channel.rank, channel.ranks, rows if self._typed else rows[""], own, dict(replicated))

    def degree(self, keys: object, edge_type: object = None, *, missing: str = "raise", stream: object = None) -> Array:
        """The length of each key's list, as int64. Every rank calls this, with its own keys."""
        with self._membership.channel.call(f"degree({edge_type!r}) of the graph {self._membership.file}"):
            return self._degree(keys, self._schema.relation_number(edge_type), not tolerates_missing(missing), stream)

    def has_edges(
        self, src: object, dst: object, edge_type: object = None, *, missing: str = "raise", stream: object = None
    ) -> Array:
        """Whether each ``src[i] -> dst[i]`` is an edge. Every rank calls this, with its own pairs."""
        with self._membership.channel.call(f"has_edges({edge_type!r}) of the graph {self._membership.file}"):
            number, strict = self._schema.relation_number(edge_type), not tolerates_missing(missing)
            return self._has_edges(src, dst, number, strict, stream)

    def neighbors(self, *arguments: Any, **keywords: Any) -> NoReturn:
        """A partitioned table refuses this."""
        refuse("neighbors", "A sampler with the fanout -1 gives every neighbour")

    def edges(self, *arguments: Any, **keywords: Any) -> NoReturn:
        """A partitioned table refuses this."""
        refuse("edges", ON_ONE_MACHINE)

    def propagate(self, *arguments: Any, **keywords: Any) -> NoReturn:
        """A partitioned table refuses this."""
        refuse("propagate", ON_ONE_MACHINE)

    def _degree(self, keys: object, relation: int, strict: bool, stream: object) -> Array:
        (channel, _, firsts), rows = self._membership, self._schema.relations[relation].rows
        call, view = self._open(stream)
        with call:
            requests = call.nested(_messages.upload, indices_of(call, view, rows, keys, "keys", strict))
            answer = functools.partial(_query_ops.degrees, view, relation)
            found = ask_in_order(channel, call, requests, firsts[rows], Sizes(4, 8), answer)
        return as_vector(block_of(found), len(found) // 8, np.int64)

    def _has_edges(self, src: object, dst: object, relation: int, strict: bool, stream: object) -> Array:
        source, destination = link_ends(self._schema.relations[relation])
        call, view = self._open(stream)
        with call:
            sources = indices_of(call, view, source, src, "src", strict)
            destinations = indices_of(call, view, destination, dst, "dst", strict)
            if len(sources) != len(destinations):
                raise InputError(f"src has {len(sources)} entries but dst has {len(destinations)}")
            found = are_edges(self, call, view, relation, sources, destinations)
        return as_vector(block_of(found), len(found), np.bool_)

    def _open(self, stream: object) -> tuple[Call, GraphView]:
        return self._image.open(pool_on(self.memory), f"{self._storage.owner} queries", stream)

    def __repr__(self) -> str:
        channel, size = self._membership.channel, f"{format_size(self.nbytes)} on {self.memory.devices[0]}"
        counts = sum(each.size for each in self._schema.node_types), sum(r.num_edges for r in self._schema.relations)
        return f"PartitionedGraph({counts[0]} nodes, {counts[1]} edges, rank {channel.rank} of {channel.ranks}, {size})"


class _PartOfGraphTable(PartitionedGraph, GraphTable):
    pass


class _PartOfTypedGraph(PartitionedGraph, TypedGraph):
    pass


PARTS: dict[str, type[PartitionedGraph]] = {"GraphTable": _PartOfGraphTable, "TypedGraph": _PartOfTypedGraph}


def check_partitioned(graph: object, kind: str) -> PartitionedGraph:
    if not isinstance(graph, PartitionedGraph):
        advice = f"; for a whole table, use edgepack.{kind}" * isinstance(graph, StoredGraph)
        raise InputError(f"graph must come from edgepack.integrations.distributed.load, but it is {graph!r}{advice}")
    return graph


def made_together(initialize: Initializer) -> Initializer:
    """A sampler's constructor as a collective call, so that a wrong argument or a full budget raises on all ranks."""

    @functools.wraps(initialize)
    def together(self: object, graph: object, *arguments: Any, **keywords: Any) -> None:
        with membership_of(check_partitioned(graph, type(self).__name__)).channel.call("making a sampler"):
            initialize(self, graph, *arguments, **keywords)

    return cast(Initializer, together)


def indices_of(
    call: Call, view: GraphView, node_type: int, keys: object, name: str, strict: bool
) -> NDArray[np.uint32]:
    """On the host. An unknown key gets all ones."""
    found = call.nested(_queries.index, view, node_type, keys, strict, name)
    return call.nested(_messages.download, found).astype(np.uint32)


def in_lists(graph: PartitionedGraph, call: Call, view: GraphView, relation: int, requests: Array) -> Array:
    """For each pair of indices in ``requests``, whether the first one's list holds the second. It is collective."""
    channel, _, firsts = membership_of(graph)
    answer = functools.partial(_query_ops.holds, view, relation)
    return ask_in_order(channel, call, requests, firsts[schema_of(graph).relations[relation].rows], Sizes(8, 1), answer)


def are_edges(
    graph: PartitionedGraph,
    call: Call,
    view: GraphView,
    relation: int,
    sources: NDArray[np.uint32],
    destinations: NDArray[np.uint32],
) -> Array:
    """The same for indices on the host, whichever end the edges are stored under."""
    ends = (
        (destinations, sources) if schema_of(graph).relations[relation].direction == "in" else (sources, destinations)
    )
    return in_lists(graph, call, view, relation, call.nested(_messages.upload, np.column_stack(ends)))
