"""A loader's seeds as columns on the host, whatever the sampler and wherever they were."""

import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgepack._arguments import instance
from edgepack._errors import InputError
from edgepack.integrations._masks import is_mask, masked_keys
from edgepack.memory.arrays._inputs import host_ids
from edgepack.memory.arrays._lazy import check_host_memory
from edgepack.sampling._options import check_times
from edgepack.sampling._protocols import AnySampler, SamplesLinks, SamplesNodes, TakesWalks
from edgepack.table._schema import schema_of

Rows = NDArray[np.int64]


def _copy(values: object, name: str, *, any_number: bool = False) -> NDArray[Any]:
    array = host_ids(values, name, any_number=any_number)
    check_host_memory(array, name, array.itemsize)
    return np.array(array)


class Seeds:
    """Typed seeds are numbered through, one type after another in the graph's order. All others have the type None.

    They are copied, so that a worker never reads what the caller is changing.
    """

    def __init__(self, sampler: AnySampler, seeds: Any, times: Any) -> None:
        self._sampler = sampler
        schema = schema_of(sampler.graph)
        self.columns: dict[str | None, list[NDArray[Any]]] = {}  # Keys, or sources and destinations.
        self.times: dict[str | None, NDArray[Any]] = {}
        if isinstance(sampler, TakesWalks):
            if times is not None:
                raise InputError("walks ignore time, so they take no seed_times")
            self.columns[None] = [self._keys(seeds, "seeds", schema.node_type_number(sampler.start_type))]
        elif isinstance(sampler, SamplesLinks):
            schema.relation_number(sampler.edge_type)
            self.columns[None] = self._links(seeds)
        elif schema.typed and isinstance(seeds, Mapping):
            if not seeds:
                raise InputError("seeds names no node type")
            numbers = {kind: schema.node_type_number(instance(kind, "a node type", str)) for kind in seeds}
            for kind, number in sorted(numbers.items(), key=lambda each: each[1]):
                self.columns[kind] = [self._keys(seeds[kind], f"seeds[{kind!r}]", number)]
        else:
            only = schema.node_types[schema.node_type_number(None)].name if schema.typed else None
            self.columns[only] = [self._keys(seeds, "seeds", 0)]
        if not isinstance(sampler, TakesWalks):
            self._read_times(sampler, times)

    def __len__(self) -> int:
        return sum(len(columns[0]) for columns in self.columns.values())

    def checksum(self) -> int:
        total = 0
        for kind, columns in self.columns.items():
            total = zlib.crc32(str(kind).encode(), total)
            for column in columns:
                total = zlib.crc32(column.astype("<i8").data, total)
            if kind in self.times:
                total = zlib.crc32(self.times[kind].astype("<f8").data, total)
        return total

    def split(self, rows: Rows) -> dict[str | None, Rows]:
        """For each type, the places of ``rows`` among its own seeds."""
        found, start = {}, 0
        for kind, (keys, *_) in self.columns.items():
            found[kind] = rows[(rows >= start) & (rows < start + len(keys))] - start
            start += len(keys)
        return found

    def arguments(self, rows: Mapping[str | None, Rows]) -> tuple[list[Any], dict[str, Any]]:
        """What the sampler is called with."""
        times = {kind: column[rows[kind]] for kind, column in self.times.items()}
        keywords = {"seed_times": times.get(None, times)} if times else {}
        if None in rows:
            return [column[rows[None]] for column in self.columns[None]], keywords
        return [{kind: keys[rows[kind]] for kind, (keys,) in self.columns.items()}], keywords

    def _keys(self, values: Any, name: str, node_type: int) -> NDArray[Any]:
        if values is not None and not is_mask(values):
            return _copy(values, name)
        return masked_keys(self._sampler.graph, node_type, values, name, None)[0]

    def _links(self, seeds: Any) -> list[NDArray[Any]]:
        try:
            src, dst = seeds
        except (TypeError, ValueError):
            raise InputError("the seeds of a LinkSampler are a pair, (src, dst)") from None
        ends = [_copy(end, name) for name, end in (("src", src), ("dst", dst))]
        if len(ends[0]) != len(ends[1]):
            raise InputError(f"src has {len(ends[0])} entries, but dst has {len(ends[1])}")
        return ends

    def _read_times(self, sampler: SamplesNodes | SamplesLinks, times: Any) -> None:
        by_type = isinstance(times, Mapping) and None not in self.columns
        if by_type and (stray := [kind for kind in times if kind not in self.columns]):
            raise InputError(f"seed_times has {stray[0]!r}, but the seeds are of {', '.join(map(repr, self.columns))}")
        for kind, (keys, *_) in self.columns.items():
            name, given = (f"seed_times[{kind!r}]", times.get(kind)) if by_type else ("seed_times", times)
            if (checked := check_times(schema_of(sampler.graph), bool(sampler.temporal), given, name)) is not None:
                self.times[kind] = _copy(checked, name, any_number=True)
                if len(self.times[kind]) != len(keys):
                    raise InputError(f"{name} has {len(self.times[kind])} entries for {len(keys)} seeds")
