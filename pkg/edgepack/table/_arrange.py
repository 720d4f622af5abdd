"""Matches a caller's rows with a graph's nodes or edges, puts them in storage order, and stores or saves them."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgepack._errors import InputError, UnknownKeyError
from edgepack._forks import cached_property
from edgepack._settings import Settings
from edgepack._sizes import round_up
from edgepack.backend import _encode
from edgepack.memory._reservation import Reservation, pool_on, reservation_for
from edgepack.memory.arrays._inputs import host_ids
from edgepack.memory.storage._storage import Storage
from edgepack.table._degrees import degrees
from edgepack.table._edges import Words
from edgepack.table._format import VALUES_ALIGN, RowsHeader
from edgepack.table._schema import schema_of
from edgepack.table._stored import check_graph, contents_of, image_of
from edgepack.table.saving._container import Path
from edgepack.table.saving._save import rows_contents, save

Bytes = NDArray[np.uint8]
Rows = NDArray[np.intp]

_KEYS_AT_ONCE = 2**17  # The keys are read in pieces, which take little of the graph's reservation.


class Destination(NamedTuple):
    """Where a table goes, if it is not a file."""

    memory: Reservation | None
    placement: str | None


class Arrangement:
    def __init__(
        self, graph: object, node_type: object, edge_type: object, to: Destination | None, stream: object
    ) -> None:
        self.graph, self._stream, self._memory = check_graph(graph), stream, None
        if to is not None:
            self._memory = reservation_for(self.graph.memory if to.memory is None else to.memory)
            self._placement = Settings.resolve(placement=to.placement).placement
        self._edges = edge_type is not None
        self._sizes: dict[str, int] = {}
        self._pieces: dict[str, Iterable[Bytes]] = {}  # The bytes of each section, up to its padding.
        self._first_key: int | None = None
        name: object
        if self._edges:
            if node_type is not None:
                raise InputError("give node_type or edge_type, not both")
            self._number = schema_of(self.graph).relation_number(None if edge_type is True else edge_type)
            relation = schema_of(self.graph).relations[self._number]
            self.rows, self._what, name = relation.num_inputs, "input edges", relation.name
        else:
            self._number = schema_of(self.graph).node_type_number(node_type)
            nodes = schema_of(self.graph).node_types[self._number]
            self.rows, self._what, name = nodes.size, "nodes", nodes.name
        self._what += f" of type {name!r}" if schema_of(self.graph).typed else ""

    def sources(self, keys: object, count: int, name: str) -> Rows | None:
        """Which of the ``count`` rows of ``name`` each stored row is. None if they stay as they are."""
        if keys is None and count != self.rows:
            raise InputError(f"{name} has {count} rows, but the graph has {self.rows} {self._what}")
        sources = None if keys is None else self._match(host_ids(keys, "keys", self._stream), count, name)
        if self._edges:
            return sources
        if keys is None:
            advice = "Give each row's key with keys=, which for index order is graph.keys()."
            image_of(self.graph).warn_of_signed_order(self._number, name, advice)
        if self._memory is None:
            return sources
        if self._memory is not self.graph.memory:  # These devices may be unable to read the graph's pages.
            nodes = schema_of(self.graph).node_types[self._number]
            self._first_key = nodes.first_key
            if nodes.codec != "consecutive":
                self.add_ascending("keys", self._keys)
        if self._memory.settings.spill != "host":
            return sources
        by_degree = np.argsort(~self._degrees(), kind="stable")
        self._add("order", 4 * self.rows, [_inverse(by_degree).view(np.uint8)])
        return by_degree if sources is None else sources[by_degree]

    def add_ascending(self, part: str, numbers: Words) -> None:
        groups = np.zeros(_encode.directory_words(len(numbers)), np.uint64)
        differences = np.zeros(_encode.measure_sequence(numbers, True), np.uint64)
        _encode.encode_sequence(numbers, True, groups, differences)
        for name, words in ("groups", groups), ("differences", differences):
            self._add(f"{part}/{name}", words.nbytes, [words.view(np.uint8)])

    def store(self, kind: str, nbytes: int, values: Iterable[Bytes], **fields: Any) -> tuple[RowsHeader, Storage]:
        """``values`` has ``nbytes`` in all. They are drawn only once the table is known to fit."""
        assert self._memory is not None
        header = self._header(nbytes, values, fields)
        storage = Storage(self._memory, kind, header.parts)
        with storage.writing(self._placement, hot=header.offsets["values"]) as write:
            for section, offset in header.offsets.items():
                for piece in self._padded(section):
                    write(offset, piece)
                    offset += len(piece)
        return header, storage

    def save(self, path: Path, progress: bool, kind: str, nbytes: int, values: Iterable[Bytes], **fields: Any) -> None:
        """Writes what ``save(path, graph=False)`` would, without holding the table."""
        header = self._header(nbytes, values, fields)
        readers = {section: _SequentialReader(self._padded(section)) for section in header.sizes}

        def read(section: str, offset: int, out: Bytes) -> None:
            readers[section].fill(out)

        save(path, rows_contents(kind, header, read, contents_of(self.graph), has_graph=False), progress)

    def _header(self, nbytes: int, values: Iterable[Bytes], fields: dict[str, Any]) -> RowsHeader:
        """The values come last, since a table spills from its end."""
        if self._sizes:
            self._sizes[next(reversed(self._sizes))] += -sum(self._sizes.values()) % VALUES_ALIGN
        self._add("values", nbytes, values)
        return RowsHeader(self._edges, self._number, self.rows, self._first_key, self._sizes, **fields)

    def _add(self, section: str, size: int, pieces: Iterable[Bytes]) -> None:
        self._sizes[section], self._pieces[section] = round_up(max(size, 1), 16), pieces

    def _padded(self, section: str) -> Iterator[Bytes]:
        left = self._sizes[section]
        for piece in self._pieces[section]:
            yield piece
            left -= len(piece)
        yield np.zeros(left, np.uint8)

    @cached_property
    def _keys(self) -> Words:
        """The rows' keys, in index order. An edge's key is its id."""
        keys = np.arange(self.rows, dtype=np.uint64)
        if self._edges:
            return keys
        nodes = schema_of(self.graph).node_types[self._number]
        if nodes.codec == "consecutive":
            return keys + np.uint64(nodes.first_key)
        for start in range(0, self.rows, _KEYS_AT_ONCE):
            some = image_of(self.graph).keys(self._number, start, start + _KEYS_AT_ONCE, None)
            keys[start : start + _KEYS_AT_ONCE] = some.numpy().view(np.uint64)
        return keys

    def _degrees(self) -> NDArray[np.uint32]:
        call, view = image_of(self.graph).open(
            pool_on(self.graph.memory), f"{image_of(self.graph).storage.owner} queries", None
        )
        with call:
            counts = degrees(call, view, self._number)
        return counts.numpy()

    def _match(self, keys: NDArray[Any], count: int, name: str) -> Rows:
        if len(keys) != count:
            raise InputError(f"keys has {len(keys)} entries but {name} has {count} rows")
        patterns = keys.astype(np.uint64)
        sources = np.argsort(patterns)
        if np.array_equal(ranked := patterns[sources], self._keys):
            return sources
        if (repeats := ranked[1:] == ranked[:-1]).any():
            first, second = np.flatnonzero(patterns == ranked[repeats.argmax()])[:2]
            raise InputError(f"keys[{first}] and keys[{second}] are both {keys[first]}; a key may have only one row")
        if (unknown := ~np.isin(patterns, self._keys)).any():
            at = int(unknown.argmax())
            message = f"keys[{at}] is {keys[at]}, which is not one of the graph's {self._what}"
            advice = "" if self._edges else "; from_edges takes nodes= for those without an edge"
            raise UnknownKeyError(message + advice, int(keys[at]))
        absent = self._keys[~np.isin(self._keys, patterns)]
        key = absent.astype("int64" if self._edges else schema_of(self.graph).node_types[self._number].key_dtype)[0]
        raise InputError(f"keys lacks {len(absent)} of the graph's {self.rows} {self._what}, the first being {key}")


class _SequentialReader:
    """Gives out the bytes of some pieces in order, in pieces of other sizes."""

    def __init__(self, pieces: Iterator[Bytes]) -> None:
        self._pieces, self._rest = pieces, np.empty(0, np.uint8)

    def fill(self, out: Bytes) -> None:
        while len(out):
            if not len(self._rest):
                self._rest = next(self._pieces)
            count = min(len(out), len(self._rest))
            out[:count], out, self._rest = self._rest[:count], out[count:], self._rest[count:]


def _inverse(permutation: Rows) -> NDArray[np.uint32]:
    inverse = np.empty(len(permutation), np.uint32)
    inverse[permutation] = np.arange(len(permutation), dtype=np.uint32)
    return inverse
