"""Node lines, ``type id slot:v1,v2 ...``, and the slot tables that they fill."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from edgepack._errors import InputError
from edgepack._progress import Advance
from edgepack.io._files import BadLine, Block, reading
from edgepack.io._values import convert_column, floats, integers, to_mask
from edgepack.io.pglbox._config import Config

Values = tuple[NDArray[np.int64], NDArray[Any]]  # With the line of each, counted among those of its node type.

_EXACT_IN_FLOAT32 = 2**24


def _unsigned(text: Any) -> NDArray[np.uint64]:
    numbers = integers(text)
    if numbers.min(initial=0) < 0:
        raise pa.ArrowInvalid("negative")
    return numbers.astype(np.uint64)


def _finite(text: Any) -> NDArray[np.float32]:
    numbers = floats(text)
    if not (np.abs(numbers) <= np.finfo(np.float32).max).all():
        raise pa.ArrowInvalid("not finite")
    return numbers.astype(np.float32)


class Nodes:
    def __init__(self, config: Config, advance: Advance) -> None:
        self.skipped = Counter[str]()
        self._slots, self._declared_floats = config.slots, set(config.float_slots)
        self._ids: dict[str, list[NDArray[np.uint64]]] = {name: [np.empty(0, np.uint64)] for name in config.node_types}
        self._counts = Counter[str]()
        self._values = defaultdict[tuple[str, str], list[Values]](list)
        self._first_float: dict[str, str] = {}  # By slot, where it is.
        self._first_large: dict[str, str] = {}

        types_in = defaultdict[tuple[str, ...], list[str]](list)
        for name, parts in config.node_files.items():
            types_in[tuple(parts)].append(name)
        for paths, types in types_in.items():
            config.shards(list(paths))
            before = self.skipped.total()
            for path in paths:
                with reading(path, advance) as source:
                    for block in source.blocks():
                        self._read(block, path, types)
            if self.skipped.total() > before and not any(self._counts[name] for name in types):
                raise InputError(f"{paths[0]}: no line is of the type {' or '.join(types)}, as ntype2files expects")
        for slot in self._first_float.keys() & self._first_large.keys():
            mixture = f"the slot {slot} has a fraction, but {self._first_large[slot]} has an integer"
            raise InputError(f"{self._first_float[slot]}: {mixture} that a float would round")

    def ids(self, node_type: str) -> NDArray[np.uint64]:
        """Of each line."""
        self._ids[node_type] = [np.concatenate(self._ids[node_type])]
        return self._ids[node_type][0]

    def tables(self, node_type: str, keys: NDArray[np.uint64]) -> Iterator[tuple[bool, dict[str, Any]]]:
        """Whether they are floats, and the arguments of a SlotTable for ``keys``. A node's first line counts."""
        ids = self.ids(node_type)
        is_first = np.zeros(len(ids), bool)
        is_first[np.unique(ids, return_index=True)[1]] = True
        if repeats := len(ids) - int(is_first.sum()):
            self.skipped[f"repeat a node of the type {node_type}"] = repeats
        floating = self._declared_floats | self._first_float.keys()
        for dtype in np.uint64, np.float32:
            slots = [slot for slot in self._slots if (slot in floating) == (dtype is np.float32)]
            if any((node_type, slot) in self._values for slot in slots):
                rows = np.where(is_first, keys.searchsorted(ids), -1)
                pieces = {slot: self._values.pop((node_type, slot), []) for slot in slots}
                yield dtype is np.float32, {slot: _by_row(pieces.pop(slot), rows, len(keys), dtype) for slot in slots}

    def _read(self, block: Block, path: str, types: list[str]) -> None:
        text = pa.array(block.text.decode(errors="replace").replace('"', "").split("\n"), pa.large_string())
        text = pc.ascii_trim_whitespace(text)
        wanted = to_mask(pc.match_substring_regex(text, "^[^#%]"))
        numbers, words = block.first + np.flatnonzero(wanted), pc.ascii_split_whitespace(text.filter(wanted))
        if (short := pc.list_value_length(words).to_numpy() < 2).any():
            line = words[short.argmax()][0].as_py()
            raise BadLine(numbers[short.argmax()], f"expected a type, a tab and an id, but found {line[:80]!r}")
        kinds, ids = pc.list_element(words, 0), pc.list_element(words, 1)
        ids = convert_column(ids, _unsigned, lambda row: f"{path}, line {numbers[row]}", "an unsigned 64-bit id")
        for kind, count in map(dict.values, pc.value_counts(kinds).to_pylist()):
            if kind not in types:
                self.skipped[f"are of the type {kind}, which ntype2files does not take from their file"] += count
                continue
            mine = to_mask(pc.equal(kinds, kind))
            if self._slots:
                self._read_slots(kind, pc.list_slice(words.filter(mine), 2), numbers[mine], path)
            self._ids[kind].append(ids[mine])
            self._counts[kind] += count

    def _read_slots(self, node_type: str, lists: Any, numbers: NDArray[Any], path: str) -> None:
        entries, lines = lists.flatten(), pc.list_parent_indices(lists).to_numpy()
        if (wrong := ~to_mask(pc.match_substring_regex(entries, "^[^:]+:"))).any():
            entry = entries[wrong.argmax()].as_py()
            raise BadLine(numbers[lines[wrong.argmax()]], f"expected slot:v1,v2,... but found {entry[:80]!r}")
        for slot in self._slots:
            mine = to_mask(pc.starts_with(entries, f"{slot}:"))
            values = pc.split_pattern(pc.utf8_slice_codeunits(entries.filter(mine), len(slot) + 1), ",")
            text, owners = values.flatten(), lines[mine][pc.list_parent_indices(values).to_numpy()]
            if (present := to_mask(pc.not_equal(text, ""))).any():
                found = self._numbers(slot, text.filter(present), numbers[owners[present]], path)
                self._values[node_type, slot].append((owners[present] + self._counts[node_type], found))

    def _numbers(self, slot: str, text: Any, lines: NDArray[Any], path: str) -> NDArray[Any]:
        def where(row: Any) -> str:
            return f"{path}, line {lines[row]}"

        if slot in self._declared_floats:
            return convert_column(text, _finite, where, f"a finite number, for the slot {slot}")
        fractions = to_mask(pc.match_substring_regex(text, "[.eE]"))
        if fractions.any():
            values = convert_column(text, _finite, where, f"a finite number, for the slot {slot}")
            self._first_float.setdefault(slot, where(fractions.argmax()))
        else:
            wanted = f"an unsigned 64-bit value; if the slot {slot} has floats, list it in float_slots"
            values = convert_column(text, _unsigned, where, wanted)
        if (large := ~fractions & (np.abs(values) >= _EXACT_IN_FLOAT32)).any():
            self._first_large.setdefault(slot, where(large.argmax()))
        return values


def _by_row(pieces: list[Values], rows: NDArray[Any], count: int, dtype: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    owners = rows[np.concatenate([np.empty(0, np.int64), *(lines for lines, _ in pieces)])]
    values = np.concatenate([np.empty(0, dtype), *(found.astype(dtype) for _, found in pieces)])
    owners, values = owners[owners >= 0], values[owners >= 0]
    offsets = np.concatenate([[0], np.bincount(owners, minlength=count).cumsum()])
    return offsets, values[np.argsort(owners, kind="stable")]
