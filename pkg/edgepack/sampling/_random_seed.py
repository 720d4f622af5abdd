"""From a caller's ``random_seed`` to the generator's 64-bit state. C++'s ``RandomSeed`` does so on the device."""

import os
from collections.abc import Sequence
from typing import Any

from edgepack._arguments import integer
from edgepack.sampling._seeds import mix

RandomSeed = int | tuple[int, ...]

_MASK = 2**64 - 1


def resolve(random_seed: int | Sequence[int] | None) -> tuple[RandomSeed, int]:
    """The seed to record, and the state. Like a key, a part that fits 64 bits counts as its pattern."""
    if type(random_seed) is int and 0 <= random_seed <= _MASK:  # The usual case is worth a short cut.
        return random_seed, mix(mix(0, random_seed), ~1 & _MASK)
    seed: RandomSeed
    if random_seed is None:
        seed = int.from_bytes(os.urandom(8)) >> 1  # The system draws it, so that forked workers differ.
    elif isinstance(random_seed, tuple | list):
        seed = tuple([integer(part, "each part of random_seed") for part in random_seed])
    else:
        seed = integer(random_seed, "random_seed")
    parts, state = seed if isinstance(seed, tuple) else (seed,), 0
    for part in parts:
        while not -(2**63) <= part <= _MASK:
            state, part = mix(state, part & _MASK), part >> 64
        state = mix(state, part & _MASK)
    return seed, mix(state, ~len(parts) & _MASK)


def state_or_vector(random_seed: Any) -> object:
    """For ``sample_into``: the generator's state, unless the seed is a vector, which may lie on the device."""
    is_vector = hasattr(random_seed, "__dlpack__") and getattr(random_seed, "shape", None) != ()
    return random_seed if is_vector else resolve(random_seed)[1]
