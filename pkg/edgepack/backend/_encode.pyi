from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

_Words = NDArray[np.uint64]
_Coding = tuple[str, dict[str, int]]  # A codec's name, and its parameters.

GROUP: int
PADDING_WORDS: int
# By each codec's name: the values that each of its parameters may have.
LIST_CODECS: dict[str, dict[str, range]]
COLUMN_CODECS: dict[str, dict[str, range]]
ORDER_CODECS: dict[str, dict[str, range]]

class Ranker:
    @staticmethod
    def of_range(first: int, size: int) -> Ranker: ...
    @staticmethod
    def of_keys(keys: _Words, zeros: Callable[[int, type[np.uint32]], NDArray[np.uint32]]) -> Ranker:
        """``zeros`` allocates its table, which must start on a cache line."""
    def ranks(self, ids: NDArray[Any]) -> NDArray[np.uint32]:
        """An unknown id gets the largest uint32."""
    def unknown(self, ids: NDArray[Any]) -> _Words: ...

class Interner:
    """Gives each distinct name a code, in order of first appearance. Names are offsets into a text."""

    def encode(self, offsets: NDArray[np.int64], text: NDArray[np.uint8]) -> NDArray[np.uint32] | None:
        """Returns None if there would be too many names."""
    def finish(self) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
        """Returns the names by code, and forgets them."""

def drop_repeats(values: _Words) -> _Words: ...
def pack_edges(
    rows: NDArray[Any], neighbors: NDArray[Any], first: Ranker, second: Ranker, mirror: bool, extras: _Words
) -> _Words | None:
    """Returns a matrix with a row for each record, or None if a key is unknown."""

def scatter(records: _Words, first_row: int, shift: int, buckets: int) -> tuple[_Words, list[int]]:
    """The records by bucket, and where each bucket ends."""

def sum_weights(weights: NDArray[np.float64]) -> _Words: ...
def directory_words(size: int) -> int: ...
def measure_sequence(numbers: _Words, ascending: bool) -> int:
    """The words of differences, with their padding."""

def sequence_words(numbers: _Words, ascending: bool) -> int:
    """The words of groups and differences, without padding."""

def encode_sequence(numbers: _Words, ascending: bool, groups: _Words, out: _Words) -> int: ...
def decode_sequence(groups: _Words, differences: _Words, size: int, ascending: bool) -> _Words: ...
def encode_fields(fields: _Words, width: int) -> _Words: ...
def most_list_bits(nodes: float, edges: float) -> float: ...
def most_column_bits(nodes: float, edges: float, width: int) -> float: ...

class Rows:
    def __init__(self, edges: _Words, first_row: int, count: int, sparse: bool = False) -> None: ...
    @property
    def offsets(self) -> NDArray[np.int64]:
        """The first edge of each row that has any, and then the number of edges."""
    def order_by_time(self, times: _Words, ids: _Words, hints: NDArray[np.uint32] | None) -> _Words: ...
    def permute(self, values: _Words, order: _Words) -> _Words: ...
    def is_consecutive(self, values: _Words) -> bool: ...
    def sum_weights(self, weights: NDArray[np.float64], bits: int | None) -> tuple[_Words, _Words, _Words]:
        """The running sums, the running counts of zeros, and the scale of each row that has an edge."""
    def can_encode(self, coding: _Coding, values: _Words | None) -> bool:
        """Whether a coding that was chosen for other rows can store these."""
    def encode(self, coding: _Coding, values: _Words | None) -> tuple[_Words, _Words]:
        """The bit at which each row starts, and the words. Without ``values``, it encodes the lists."""
    def measure(self, coding: _Coding, values: _Words | None) -> int:
        """The number of those words, with those of their row index."""

class ListCandidates:
    def add(self, rows: Rows) -> None: ...
    def candidates(self, targets: int, empty_rows: int, sparse: bool) -> list[_Coding]:
        """The codings that the codecs propose for all the rows that were added."""

class ColumnCandidates:
    def add(self, rows: Rows, values: _Words) -> None: ...
    def candidates(self, searched: bool) -> list[_Coding]: ...
