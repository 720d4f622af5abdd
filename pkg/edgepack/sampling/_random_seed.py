"""From a caller's ``random_seed`` to the generator's 64-bit state. C++'s ``RandomSeed`` does so on the device."""

import os
from collections.abc import Sequence

from edgepack._arguments import integer

RandomSeed = int | tuple[int, ...]

_MASK = 2**64 - 1


def _mix(state: int, counter: int) -> int:
    """``Random::operator[]``, after which nearby seeds are unrelated."""
    x = (state + (counter + 1) * 0x9E3779B97F4A7C15) & _MASK
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 & _MASK
    x = (x ^ x >> 27) * 0x94D049BB133111EB & _MASK
    return x ^ x >> 31


def resolve(random_seed: int | Sequence[int] | None) -> tuple[RandomSeed, int]:
    """The seed to record, and the state. Like a key, a part that fits 64 bits counts as its pattern."""
    if type(random_seed) is int and 0 <= random_seed <= _MASK:  # The usual case is worth a short cut.
        return random_seed, _mix(_mix(0, random_seed), ~1)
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
            state, part = _mix(state, part), part >> 64
        state = _mix(state, part)
    return seed, _mix(state, ~len(parts))
