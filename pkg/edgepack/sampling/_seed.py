"""From a caller's ``random_seed`` to the generator's 64-bit state."""

import hashlib
import os
from collections.abc import Sequence

from edgepack._arguments import integer

RandomSeed = int | tuple[int, ...]


def resolve(random_seed: int | Sequence[int] | None) -> tuple[RandomSeed, int]:
    """The seed to record, and the state. Hashing makes nearby seeds unrelated, and takes any size or sign."""
    seed: RandomSeed
    if random_seed is None:
        seed = int.from_bytes(os.urandom(8)) >> 1  # From the system, so that forked workers differ.
    elif isinstance(random_seed, tuple | list):
        seed = tuple([integer(part, "each part of random_seed") for part in random_seed])
    else:
        seed = integer(random_seed, "random_seed")
    text = ",".join(map(hex, seed)) if isinstance(seed, tuple) else hex(seed)
    return seed, int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "little")
