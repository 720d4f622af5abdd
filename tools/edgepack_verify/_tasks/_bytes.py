"""Test patterns, and the comparison that turns a difference into a finding."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgepack_verify._tasks import Finding

PATTERN_BYTES = 1 << 20


def fresh_pattern() -> NDArray[np.uint8]:
    """The pattern is new each time, so that what an earlier copy or run left behind cannot pass for it."""
    return np.random.PCG64().random_raw(PATTERN_BYTES // 8).view(np.uint8)


def require_same(found: NDArray[Any], expected: NDArray[Any], what: str, finding: str = "wrong-bytes") -> None:
    if (found.shape, found.dtype) != (expected.shape, expected.dtype):
        raise Finding(
            finding, f"{what} are {found.dtype}{list(found.shape)}, not {expected.dtype}{list(expected.shape)}"
        )
    if (wrong := np.flatnonzero(found != expected)).size:
        raise Finding(finding, f"{wrong.size} of {expected.size} {what} are wrong, the first at {wrong[0]}")
