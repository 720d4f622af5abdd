"""Where a rank's requests went."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgepack.memory.arrays._array import Array


class Routed(NamedTuple):
    """The first two have a 32-bit number for each request, as cuda/partition/route.h describes them."""

    buckets: Array
    slots: Array
    counts: NDArray[np.int64]  # For each rank and kind, the number of requests.
