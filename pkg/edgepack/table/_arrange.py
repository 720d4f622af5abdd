"""Matches a caller's rows with a graph's nodes or edges, puts them in storage order, and stores or saves them."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgepack._errors import InputError, UnknownKeyError, warn
from edgepack._forks import cached_property
from edgepack._settings import Settings
from edgepack._sizes import round_up
from edgepack.backend import _encode
from edgepack.memory._reservation import Reservation, reservation_for
from edgepack.memory.storage._storage import Storage
from edgepack.table._dictionary import Text, is_text, read_ids
from edgepack.table._edges import Ids, Words
from edgepack.table._format import VALUES_ALIGN, RowsHeader
from edgepack.table._indices import places_among
from edgepack.table._names import Names, keys_of_text
from edgepack.table._schema import schema_of
from edgepack.table._stored import check_graph, contents_of, image_of
from edgepack.table.saving._container import Path
from edgepack.table.saving._save import rows_contents, save

Bytes = NDArray[np.uint8]
Rows = NDArray[np.intp]

NO_ROW = -1


class Destination(NamedTuple):
    """Where a table goes, if it is not a file."""

    memory: Reservation | None
    placement: str | None


class Arrangement:
    def __init__(
        self, kind: str, graph: object, node_type: object, edge_type: object, to: Destination | None, stream: object
    ) -> None:
        self._kind, self.graph, self._stream, self._memory = kind, check_graph(graph), stream, None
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
            self.number = schema_of(self.graph).relation_number(None if edge_type is True else edge_type)
            relation = schema_of(self.graph).relations[self.number]
            self.rows, self._what, name = relation.num_inputs, "input edges", relation.name
        else:
            self.number = schema_of(self.graph).node_type_number(node_type)
            nodes = schema_of(self.graph).node_types[self.number]
            self.rows, self._what, name = nodes.size, "nodes", nodes.name
        self._what += f" of type {name!r}" if schema_of(self.graph).typed else ""

    def sources(
        self, keys: object, count: int, name: str, *, skips_extra: bool = False, fills_missing: bool = False
    ) -> Rows | None:
        """Which of the ``count`` rows of ``name`` each stored row is, or NO_ROW. None if they stay as they are."""
        return self.in_storage_order(self.match(keys, count, name, skips_extra, fills_missing))

    def match(self, keys: object, count: int, name: str, skips_extra: bool, fills_missing: bool) -> Rows | None:
        """The same in index order."""
        if keys is not None:
            return self._match(read_ids(keys, "keys", self._stream), count, name, skips_extra, fills_missing)
        if count != self.rows:
            problem = f"{name} has {count} rows, but the graph has {self.rows} {self._what}"
            if not (skips_extra if count > self.rows else fills_missing):
                raise InputError(problem)
            if self._names is not None or (self.rows and self._keys[-1] != self.rows - 1):
                raise InputError(f"{problem}, whose ids do not count from 0; say whose row each is with keys=")
            return np.where((rows := np.arange(self.rows)) < count, rows, NO_ROW)
        if not self._edges:
            advice = "Say whose row each is with keys=, which for index order is graph.keys()."
            self.warn_of_name_order(name, count, 0, advice)
            image_of(self.graph).warn_of_signed_order(self.number, name, advice)
        return None

    def warn_of_name_order(self, name: str, count: int, first_index: int, advice: str) -> None:
        """``name`` has ``count`` rows in index order, which a caller may take for the order of their own file."""
        if self._names is not None and count > 1:
            first = self._id_at(first_index)
            warn(f"{name} is taken in the byte order of the names, so its first row goes to {first!r}. {advice}")

    def in_storage_order(self, sources: Rows | None) -> Rows | None:
        """Takes something for each row in index order. It must be called once, and adds the sections that follow."""
        if self._edges or self._memory is None:
            return sources
        if self._memory is not self.graph.memory:  # These devices may be unable to read the graph's pages.
            nodes = schema_of(self.graph).node_types[self.number]
            self._first_key = nodes.first_key
            if nodes.codec != "consecutive":
                self.add_ascending("keys", self._keys)
        if self._memory.settings.spill != "host":
            return sources
        by_degree = np.argsort(~image_of(self.graph).host_edge_counts(self.number), kind="stable")
        self._add("order", 4 * self.rows, [_inverse(by_degree).view(np.uint8)])
        return by_degree if sources is None else sources[by_degree]

    def add_ascending(self, part: str, numbers: Words) -> None:
        groups = np.zeros(_encode.directory_words(len(numbers)), np.uint64)
        differences = np.zeros(_encode.measure_sequence(numbers, True), np.uint64)
        _encode.encode_sequence(numbers, True, groups, differences)
        for name, words in ("groups", groups), ("differences", differences):
            self._add(f"{part}/{name}", words.nbytes, [words.view(np.uint8)])

    def store(self, nbytes: int, values: Iterable[Bytes], **fields: Any) -> tuple[RowsHeader, Storage]:
        """``values`` has ``nbytes`` in all. They are drawn only once the table is known to fit."""
        assert self._memory is not None
        header = self._header(nbytes, values, fields)
        storage = Storage(self._memory, self._kind, header.parts)
        with storage.writing(self._placement, hot=header.offsets["values"]) as write:
            for section, offset in header.offsets.items():
                for piece in self._padded(section):
                    write(offset, piece)
                    offset += len(piece)
        return header, storage

    def save(self, path: Path, progress: bool, nbytes: int, values: Iterable[Bytes], **fields: Any) -> None:
        """Writes what ``save(path, graph=False)`` would, without holding the table."""
        header = self._header(nbytes, values, fields)
        readers = {section: _SequentialReader(self._padded(section)) for section in header.sizes}

        def read(section: str, offset: int, out: Bytes) -> None:
            readers[section].fill(out)

        save(path, rows_contents(self._kind, header, read, contents_of(self.graph), has_graph=False), progress)

    def _header(self, nbytes: int, values: Iterable[Bytes], fields: dict[str, Any]) -> RowsHeader:
        """The values come last, since a table spills from its end."""
        if self._sizes:
            self._sizes[next(reversed(self._sizes))] += -sum(self._sizes.values()) % VALUES_ALIGN
        self._add("values", nbytes, values)
        return RowsHeader(self._edges, self.number, self.rows, self._first_key, self._sizes, **fields)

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
        if self._edges:
            return np.arange(self.rows, dtype=np.uint64)
        return image_of(self.graph).host_keys(self.number).view(np.uint64)

    @property
    def _names(self) -> Names | None:
        schema = schema_of(self.graph)
        return None if self._edges else schema.names.get(schema.node_types[self.number].name)

    @property
    def of_edges(self) -> bool:
        return self._edges

    @property
    def has_names(self) -> bool:
        return self._names is not None

    def _match(self, keys: Ids | Text, count: int, name: str, skips_extra: bool, fills_missing: bool) -> Rows:
        if len(keys) != count:
            raise InputError(f"keys has {len(keys)} entries but {name} has {count} rows")

        def shown(at: int) -> int | str:
            return str(keys[at].as_py()) if is_text(keys) else int(keys[at])

        indices = self._indices(keys)
        known = np.flatnonzero(indices != NO_ROW)
        sources = np.full(self.rows, NO_ROW)
        sources[indices[known]] = known
        if (repeats := sources[indices[known]] != known).any():
            first, second = np.flatnonzero(indices == indices[known[repeats.argmax()]])[:2]
            raise InputError(f"keys[{first}] and keys[{second}] are both {shown(first)!r}; a key may have only one row")
        if len(known) < count and not skips_extra:
            at = int(indices.argmin())
            message = f"keys[{at}] is {shown(at)!r}, which is not one of the graph's {self._what}"
            advice = "" if self._edges else "; from_edges takes nodes= for those without an edge"
            raise UnknownKeyError(message + advice + self._advice("extra='ignore' skips such rows"), shown(at))
        if len(known) < self.rows and not fills_missing:
            problem = f"keys lacks {self.rows - len(known)} of the graph's {self.rows} {self._what}"
            advice = self._advice("missing='empty' gives them zeros")
            raise InputError(f"{problem}, the first being {self._id_at(int(sources.argmin()))!r}{advice}")
        return sources

    def _indices(self, keys: Ids | Text) -> Rows:
        """NO_ROW for an unknown key."""
        if is_text(keys):
            if self._names is None:
                raise InputError(f"keys holds names, such as {keys[0].as_py()!r}, but the {self._what} have none")
            return keys_of_text(self._names, keys)
        return places_among(keys.astype(np.uint64), self._keys)

    def _id_at(self, index: int) -> object:
        if self._names is not None:
            return self._names.decode([index])[0]
        return index if self._edges else image_of(self.graph).keys(self.number, index, index + 1, None).tolist()[0]

    def _advice(self, advice: str) -> str:
        return f"; {advice}" if self._kind == "FeatureTable" else ""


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
