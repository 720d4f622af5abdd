"""What a partitioned table needs of the library that joins its processes."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray


class Transport(Protocol):
    """Both ways of sending are all-to-all collectives, which return when done. Any error from them is final."""

    @property
    def rank(self) -> int: ...

    @property
    def ranks(self) -> int: ...

    def reaches(self, device: str) -> bool:
        """Whether ``send_bytes`` takes arrays on that device. It always takes those of the host."""

    def send_numbers(self, rows: NDArray[np.int64]) -> NDArray[np.int64]:
        """Row r of this matrix goes to rank r, and row r of the result comes from it."""

    def send_bytes(self, outbox: Any, sent: Sequence[int], inbox: Any, received: Sequence[int]) -> None:
        """The boxes are vectors of bytes with DLPack. They have a run for each rank, of the lengths that are given."""
