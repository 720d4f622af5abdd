"""The generated graph of the demo and the benchmarks."""

import numpy as np
from numpy.typing import NDArray


def skewed_graph(nodes: int, edges: int, seed: int = 0) -> tuple[NDArray[np.int64], NDArray[np.uint32]]:
    """A CSR of about ``edges`` edges: log-normal degrees, and targets drawn in proportion to degree.

    It has no locality, which is the worst case for compression.
    """
    rng = np.random.default_rng(seed)
    weights = rng.lognormal(0, 1.1, nodes)
    degrees = np.rint(weights * (edges / weights.sum())).astype(np.int64)
    sources = np.repeat(np.arange(nodes, dtype=np.uint32), degrees)
    targets = np.empty_like(sources)
    for part in np.array_split(targets, len(targets) // 2**22 + 1):
        part[:] = sources[rng.integers(len(sources), size=len(part))]
    return np.concatenate([[0], degrees.cumsum()]), targets
