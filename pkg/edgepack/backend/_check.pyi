from collections.abc import Mapping, Sequence
from typing import Protocol, type_check_only

import numpy as np
from numpy.typing import NDArray

@type_check_only
class Section(Protocol):
    @property
    def span(self) -> range:
        """The bytes that are loaded."""
    def fetch(self, offset: int, size: int, /) -> memoryview:
        """At least ``size`` bytes from ``offset`` on, in whole words. They must not change."""

# The sections of groups, differences and bits; and the codec's name and parameters.
Stream = tuple[Sequence[Section], tuple[str, Mapping[str, int]]]

def crc32c(data: bytes | memoryview) -> int: ...
def check_ascending(groups: Section, differences: Section, size: int, highest: int, begin: int, end: int) -> None: ...
def check_sequence_rows(stored: Stream, rows: int, size: int, begin: int, end: int) -> None: ...
def check_rows(
    streams: Mapping[str, Stream],
    rows: int,
    targets: int,
    inputs: int,
    anchored: bool,
    sparse: bool,
    begin: int,
    end: int,
) -> tuple[int, int, list[int]]:
    """The sum of the degrees, the largest, and how many have each number of bits."""

def first_misplaced_name(offsets: NDArray[np.int64], text: NDArray[np.uint8]) -> int: ...
