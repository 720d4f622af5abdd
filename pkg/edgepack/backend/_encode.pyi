from typing import Any

import numpy as np
from numpy.typing import NDArray

Words = NDArray[np.uint64]

def drop_repeats(values: Words) -> Words: ...
def pack_edges(
    rows: NDArray[Any],
    neighbors: NDArray[Any],
    keys: Words | None,
    first_key: int,
    num_nodes: int,
    mirror: bool,
    out: Words,
    threads: int,
) -> int: ...
def directory_words(size: int) -> int: ...
def measure_keys(keys: Words) -> int: ...
def encode_keys(keys: Words, groups: Words, differences: Words) -> None: ...

class ListEncoder:
    coding: dict[str, int]
    max_degree: int
    difference_words: int
    list_words: int
    def __init__(self, edges: Words, num_nodes: int, threads: int) -> None: ...
    def write(self, groups: Words, differences: Words, bits: Words) -> None: ...
