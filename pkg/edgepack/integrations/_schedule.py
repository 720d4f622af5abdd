"""Which seeds each rank takes at each step. A pure function of its arguments, so ranks agree without talking."""

from dataclasses import dataclass

import numpy as np
from numpy.random import RandomState
from numpy.typing import NDArray

from edgepack.sampling import _random_seed


@dataclass(frozen=True)
class Schedule:
    """Each step deals the next ``batch_size * world_size`` seeds out to the ranks in turn."""

    num_seeds: int
    batch_size: int
    shuffle: bool
    drop_last: bool
    random_seed: int
    world_size: int

    def __len__(self) -> int:
        steps, rest = divmod(self.num_seeds, self.batch_size * self.world_size)
        return steps + (rest > 0 and not self.drop_last)

    def order(self, epoch: int) -> NDArray[np.int64]:
        if not self.shuffle:
            return np.arange(self.num_seeds)
        _, state = _random_seed.resolve((self.random_seed, epoch))
        # NumPy promises that this generator, unlike its newer ones, gives the same numbers in every release.
        return RandomState(divmod(state, 2**32)).permutation(self.num_seeds)

    def rows(self, order: NDArray[np.int64], step: int, rank: int) -> tuple[NDArray[np.int64], bool]:
        """A rank that a step leaves with nothing repeats one seed, if there is any, and the flag says so."""
        size = self.batch_size * self.world_size
        rows = order[step * size + rank : (step + 1) * size : self.world_size]
        if len(rows) and step < len(self):
            return rows, False
        return order[[rank % len(order)]] if len(order) else order, True
