"""True negatives on a partitioned graph.

They are those that cuda/sampling/negatives.h finds in a whole table. But whether a try is an edge must be asked of its
owner, so the tries are made in rounds, before the batch begins.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgepack.memory.allocator._heap import Block
from edgepack.memory.arrays._array import as_vector
from edgepack.memory.arrays._call import Call
from edgepack.memory.arrays._inputs import host_ids
from edgepack.partition import _messages, _query_ops
from edgepack.partition._graph import PartitionedGraph, are_edges, indices_of
from edgepack.partition._part import membership_of
from edgepack.sampling._exclusion import link_ends
from edgepack.sampling._negatives import TRIES, Negatives, no_binary_negative, no_triplet_negative
from edgepack.table import _queries
from edgepack.table._schema import schema_of
from edgepack.table._view import GraphView

Indices = NDArray[np.uint32]

_ROUNDS = [range(0, 1), range(1, 4), range(4, 16), range(16, 64), range(64, 256), range(256, TRIES)]
_SCANNED_AT_ONCE = 2**16


class TrueNegatives:
    """The search of one call, in one relation. ``sums`` has the running weights of some node types."""

    def __init__(
        self, graph: PartitionedGraph, call: Call, view: GraphView, relation: int, sums: dict[int, Block], state: int
    ) -> None:
        self._graph, self._call, self._view, self._relation = graph, call, view, relation
        self._channel, self._sums, self._state = membership_of(graph).channel, sums, state
        self._ends = link_ends(schema_of(graph).relations[relation])

    def find(self, negatives: Negatives, src: object, stream: object) -> NDArray[np.uint64]:
        """Keys, in the shape that ``LinkSampler.sample`` takes. A rank that only answers the others gives no links."""
        call, view, is_triplet = self._call, self._view, negatives.mode == "triplet"
        sources = indices_of(call, view, self._ends[0], src, "src", strict=False)
        pairs = np.zeros((len(sources) * negatives.k, 2), np.uint32)
        pairs[:, 0] = sources.repeat(negatives.k)
        waiting = self._try_in_rounds(pairs, is_triplet)
        if len(waiting) and not is_triplet:
            raise no_binary_negative()
        while self._channel.any(len(waiting) > 0):
            alike = pairs[waiting, 0] == pairs[waiting[:1], 0]
            if not self._scan(pairs, waiting[alike]):
                link = int(waiting[0]) // negatives.k
                raise no_triplet_negative(link, int(host_ids(src, "src", stream)[link]))
            waiting = waiting[~alike]
        keys = [self._keys(self._ends[end], pairs[:, end]) for end in range(is_triplet, 2)]
        return np.reshape(keys, (len(sources), negatives.k) if is_triplet else (2, len(sources), negatives.k))

    def _try_in_rounds(self, pairs: Indices, is_triplet: bool) -> NDArray[np.int64]:
        """Give each negative its first try that is allowed. Returns the numbers of those that have none."""
        waiting = np.arange(len(pairs))
        for tries in _ROUNDS:
            if not self._channel.any(len(waiting) > 0):
                break
            arguments = self._view, self._ends, self._sums, self._state, waiting, tries
            drawn = self._call.nested(_query_ops.list_tries, *arguments)
            if is_triplet:
                drawn[..., 0] = pairs[waiting, :1]
            allowed = self._allowed(drawn[..., 0].ravel(), drawn[..., 1].ravel()).reshape(drawn.shape[:2])
            pairs[waiting] = drawn[np.arange(len(waiting)), allowed.argmax(axis=1)]
            waiting = waiting[~allowed.any(axis=1)]
        return waiting

    def _scan(self, pairs: Indices, waiting: NDArray[np.int64]) -> bool:
        """Draw these negatives, which have one source, among all its destinations. Returns False if it has none."""
        count = schema_of(self._graph).node_types[self._ends[1]].size
        allowed = np.zeros(count, np.bool_)
        for start in range(0, count, _SCANNED_AT_ONCE):
            stop = min(start + _SCANNED_AT_ONCE, count) if len(waiting) else start
            sources = pairs[waiting[:1], 0].repeat(stop - start)
            allowed[start:stop] = self._allowed(sources, np.arange(start, stop, dtype=np.uint32))
        nodes = np.flatnonzero(allowed)
        running = np.cumsum(self._weights(count)[nodes] if len(waiting) else [], dtype=np.uint64)
        if not (len(running) and running[-1]):
            return not len(waiting)
        points = [_query_ops.scan_point(self._state, number, int(running[-1])) for number in waiting.tolist()]
        pairs[waiting, 1] = nodes[running.searchsorted(np.array(points, np.uint64), "right")]
        return True

    def _allowed(self, sources: Indices, destinations: Indices) -> NDArray[np.bool_]:
        found = are_edges(self._graph, self._call, self._view, self._relation, sources, destinations)
        is_edge: NDArray[np.bool_] = self._call.nested(_messages.download, found).view(np.bool_)
        return ~(is_edge | (sources == destinations) if self._ends[0] == self._ends[1] else is_edge)

    def _weights(self, count: int) -> NDArray[np.uint64]:
        if (block := self._sums.get(self._ends[1])) is None:
            return np.ones(count, np.uint64)
        sums = self._call.nested(_messages.download, as_vector(block, count, np.uint64))
        return np.diff(sums, prepend=np.uint64(0))

    def _keys(self, node_type: int, indices: Indices) -> NDArray[Any]:
        keys = self._call.nested(_queries.keys_at, self._view, node_type, indices)
        return self._call.nested(_messages.download, keys).astype(np.uint64)
