"""A table's image: its sections, their sizes, and filling them in. docs/architecture.md draws it."""

import math
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from edgepack._errors import InputError
from edgepack._sizes import round_up
from edgepack.backend import _encode
from edgepack.table._edges import KeySet, Words

MAX_DEGREE = 2**32 - 1

# In address order: the part of footprint() that each section counts under.
SECTIONS = {
    "key_groups": "keys",
    "key_differences": "keys",
    "row_groups": "row_index",
    "row_differences": "row_index",
    "lists": "lists",
}
_ALIGN = 16  # Of a directory's entries.


@dataclass(frozen=True)
class Header:
    """All that is needed to read an image. Plain values only, so that it can travel as JSON."""

    num_nodes: int
    num_edges: int
    max_degree: int
    direction: str
    key_dtype: str
    first_key: int
    codecs: dict[str, str]  # By part.
    coding: dict[str, int]  # The parameters of the lists' codec.
    sizes: dict[str, int]  # In bytes, by section.

    @property
    def offsets(self) -> dict[str, int]:
        return dict(zip(self.sizes, accumulate(self.sizes.values(), initial=0), strict=False))

    @property
    def parts(self) -> dict[str, int]:
        parts = dict.fromkeys(SECTIONS.values(), 0)
        for section, size in self.sizes.items():
            parts[SECTIONS[section]] += size
        return parts


class Encoder:
    """Measures when it is made, so that ``header`` is known before anything is written."""

    def __init__(self, keys: KeySet, pairs: Words, direction: str, key_dtype: str, threads: int) -> None:
        self._keys = keys.sorted
        self._lists = lists = _encode.ListEncoder(pairs, keys.size, threads)
        if lists.max_degree > MAX_DEGREE:
            raise InputError(f"a node has {lists.max_degree} edges; a table holds at most {MAX_DEGREE} a node")
        directory = _encode.directory_words(keys.size)
        key_words = (0, 0) if keys.sorted is None else (directory, _encode.measure_keys(keys.sorted))
        words = *key_words, directory, lists.difference_words, lists.list_words
        self.header = Header(
            num_nodes=keys.size,
            num_edges=len(pairs),
            max_degree=lists.max_degree,
            direction=direction,
            key_dtype=key_dtype,
            first_key=keys.first,
            codecs={
                "keys": "consecutive" if keys.sorted is None else "ascending",
                "row_index": "ascending",
                "lists": "elias-fano-blocks",
            },
            coding=lists.coding,
            sizes={name: round_up(8 * count, _ALIGN) for name, count in zip(SECTIONS, words, strict=True)},
        )

    def write(self, image: NDArray[np.uint8]) -> None:
        """``image`` is zeroed."""
        sections = np.split(image.view(np.uint64), [offset // 8 for offset in self.header.offsets.values()][1:])
        if self._keys is not None:
            _encode.encode_keys(self._keys, *sections[:2])
        self._lists.write(*sections[2:])


def largest_image(nodes: int, edges: int, sparse_keys: bool) -> int:
    """An upper bound on the image of any graph with these counts, from the concavity of each cost."""
    if nodes == 0:
        return 256
    index_bits = (nodes - 1).bit_length()
    groups, rows = math.ceil(nodes / 64), min(nodes, edges)

    # Blocks of a row cover disjoint ranges, and c entries over a range r take at most c * (2 + log2(1 + r / c)).
    entry = 2 + math.log2(1 + rows * nodes / max(edges, 1))
    # The chosen Golomb orders are no worse than order 0 for degrees and index_bits for first neighbours.
    degrees = nodes * (1 + 2 * math.log2(1 + edges / nodes))
    # A block's first entry is in its header instead. Long rows have at most 2 blocks for every 65 edges.
    short_row = max(index_bits + 1 + 5 - entry, 0)
    offset_bits = (64 * edges).bit_length()  # No row reaches 64 bits an edge.
    long_block = max(index_bits + 5 + offset_bits + 3 - entry, 0)
    padding = 64 * math.ceil(nodes / 4096)
    lists = edges * entry + degrees + rows * short_row + 2 * edges / 65 * long_block + padding

    def ascending(span: float) -> float:
        return groups * (128 + 64 * min(1 + math.log2(1 + span / groups), 64))

    bits = lists + ascending(lists) + (ascending(2.0**64) if sparse_keys else 0)
    return math.ceil(bits / 8) + 256  # Padding and alignment.
