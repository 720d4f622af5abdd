"""A graph's bytes in a reservation, and how a call reads them."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from edgepack._arguments import integer
from edgepack._errors import warn
from edgepack.backend._encode import PADDING_WORDS, decode_sequence
from edgepack.memory._reservation import pool_near, pool_on
from edgepack.memory.arrays._array import Array
from edgepack.memory.arrays._call import Call
from edgepack.memory.budget._pool import Pool
from edgepack.memory.storage._storage import Storage
from edgepack.table import _degrees, _queries
from edgepack.table._columns import times_of_codes
from edgepack.table._edges import Ids, Words
from edgepack.table._format import GROUP, Header, node_time_sections
from edgepack.table._view import GraphView

T = TypeVar("T")

_KEYS_AT_ONCE = 2**17


class GraphImage:
    """Node types and relations are given by number."""

    def __init__(self, header: Header, storage: Storage) -> None:
        self.header, self.storage = header, storage
        self.views = {pool: GraphView(header, storage.region(pool).address) for pool in storage.pools}

    def open(
        self, pool: Pool, owner: str, stream: object, keepalive: list[object] | None = None
    ) -> tuple[Call, GraphView]:
        """A call on that pool's device, which keeps the bytes mapped, and the view through which it reads them."""
        return Call(pool, [self.storage.region(pool)], owner, stream, keepalive), self.views[pool]

    def query(self, run: Callable[..., T], stream: object, number: int, first: object, *more: object) -> T:
        """Run one of `_queries`, on the device that holds its first input."""
        call, view = self.open(pool_near(self.storage.memory, first), f"{self.storage.owner} queries", stream)
        with call:
            return run(call, view, number, first, *more)

    def keys(self, node_type: int, start: int, stop: int | None, stream: object) -> Array:
        everyone = range(self.header.node_types[node_type].size)
        chosen = everyone[integer(start, "start") : None if stop is None else integer(stop, "stop")]
        return self.query(_queries.keys, stream, node_type, chosen.start, chosen.start + len(chosen))

    def host_keys(self, node_type: int) -> Ids:
        """All of them, in index order. They are read in pieces, which take little of the reservation."""
        nodes = self.header.node_types[node_type]
        keys = np.arange(nodes.size, dtype=np.uint64)
        keys += np.uint64(nodes.first_key)
        for start in range(0, nodes.size, _KEYS_AT_ONCE) if nodes.codec != "consecutive" else ():
            some = self.keys(node_type, start, start + _KEYS_AT_ONCE, None)
            keys[start : start + _KEYS_AT_ONCE] = some.numpy().view(np.uint64)
        return keys.view(nodes.key_dtype)

    def host_words(self, section: str, start: int, stop: int) -> Words:
        """Those of its words, as far as it has them."""
        words = np.empty(min(stop, self.header.sizes[section] // 8) - start, np.uint64)
        self.storage.read(self.header.offsets[section] + 8 * start, words.view(np.uint8))
        return words

    def host_sequence(self, sections: list[str], places: range, *, ascending: bool = False) -> Words:
        """Some numbers of a sequence, from the names of its groups and its differences; see docs/format.md."""
        if not places:
            return np.empty(0, np.uint64)
        first, skipped = divmod(places.start, GROUP)
        groups = self.host_words(sections[0], 2 * first, 2 * -(-places.stop // GROUP))
        starts = groups[1::2] >> np.uint64(8)
        groups[1::2] -= starts.min() << np.uint64(8)
        differences = self.host_words(sections[1], int(starts.min()), int(starts.max()) + GROUP + PADDING_WORDS)
        return decode_sequence(groups, differences, skipped + len(places), ascending)[skipped:]

    def host_node_times(self, node_type: int) -> tuple[NDArray[np.bool_], NDArray[Any]]:
        """Whether each node of a type with times has one, and the times of those that do, in index order."""
        nodes = self.header.node_types[node_type]
        assert nodes.times is not None
        numbers = self.host_sequence(node_time_sections(node_type), range(nodes.size))
        has_time, (dtype, floor, step, gaps) = numbers >= nodes.times.gaps, nodes.times
        codes = np.uint64(floor) + np.uint64(step) * (numbers[has_time] - np.uint64(gaps))
        return has_time, times_of_codes(codes, np.dtype(dtype))

    def host_edge_counts(self, node_type: int) -> NDArray[np.uint32]:
        """How many entries of the lists each node has or is named by, which predicts how often it is sampled."""
        call, view = self.open(pool_on(self.storage.memory), f"{self.storage.owner} queries", None)
        with call:
            return np.array(_degrees.degrees(call, view, node_type))

    def degrees(self, relation: int, keys: object) -> Array:
        return self.query(_queries.degree, None, relation, keys, True)

    def warn_of_signed_order(self, node_type: int, name: str, advice: str) -> None:
        """``name`` has an entry for each node in index order, which a caller may take for the order of the keys."""
        nodes = self.header.node_types[node_type]
        if nodes.key_dtype != "int64" or nodes.size < 2 or nodes.first_key >= 2**63:
            return
        if nodes.codec == "consecutive":
            has_negative = nodes.first_key + nodes.size > 2**63
        else:
            has_negative = self.keys(node_type, -1, None, None).tolist()[0] < 0
        if has_negative:
            warn(
                f"{name} is taken in index order, in which the graph's negative keys come after the others: its first "
                f"entry goes to the key {nodes.first_key}, not to the smallest. {advice}"
            )
