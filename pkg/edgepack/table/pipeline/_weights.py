"""Keeps a small set of weights exactly, through a table of their values."""

import math
from collections.abc import Iterable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgepack.table._format import MAX_WEIGHT_VALUES, USUAL_WEIGHT_BITS
from edgepack.table.pipeline._context import BuildContext

Floats = NDArray[np.float64]


class WeightTable(NamedTuple):
    """The distinct ``values`` ascend, and so do their ``levels``, which are whole numbers.

    Where the values are in the ratios of small whole numbers, as 0.1, 0.2 and 0.7 are, those are the levels, and are
    stored in place of the weights. Otherwise the levels count from 0, and each edge is ``coded`` with its own as well.
    """

    values: Floats
    levels: Floats
    coded: bool


def weight_table(
    weights: Iterable[NDArray[Any]], count: int, bits: int | None, context: BuildContext
) -> WeightTable | None:
    """Takes at most ``count`` weights, in pieces.

    Returns None if there are too many values, or if they need no table to stay as exact as was asked for.
    """
    values = np.empty(0)
    for found in context.workers.map(_distinct, weights):
        if len(values := np.union1d(values, found)) > MAX_WEIGHT_VALUES:
            return None
    if not values.any():
        return None
    limit = 2 ** (bits or USUAL_WEIGHT_BITS)
    least = Fraction(values[values > 0][0])
    ratios = [Fraction(value) / least for value in values.tolist()]
    levels = _whole_multiples(ratios, limit)
    # Whole numbers stay exact as long as a row's sum fits, and a mirrored edge counts twice.
    if levels is None and bits is None and (values % 1 == 0).all() and values[-1] < 2**62 / count:
        return None
    levels = levels or _approximate_multiples(ratios, limit)
    if levels is None:
        return WeightTable(values, np.arange(len(values), dtype=np.float64), coded=True) if bits is None else None
    return None if levels == values.tolist() else WeightTable(values, np.array(levels, np.float64), coded=False)


def _distinct(weights: NDArray[np.generic]) -> Floats:
    """It may stop early, once it has found too many."""
    some = np.unique(weights[: 4 * MAX_WEIGHT_VALUES].astype(np.float64))
    return (some if len(some) > MAX_WEIGHT_VALUES else np.unique(weights.astype(np.float64))) + 0.0


def _whole_multiples(ratios: list[Fraction], limit: int) -> list[int] | None:
    """The smallest whole numbers in these ratios, if they are below ``limit``."""
    scale = math.lcm(*(ratio.denominator for ratio in ratios))
    return [int(ratio * scale) for ratio in ratios] if ratios[-1] * scale < limit else None


def _approximate_multiples(ratios: list[Fraction], limit: int) -> list[int] | None:
    """The same for simple fractions that are off by less than a part in 2 * ``limit``, if those are distinct."""
    simple: list[Fraction] = []
    for ratio in ratios:
        nearest = (ratio.limit_denominator(2**width) for width in range(limit.bit_length() + 1))
        simple.append(next(near for near in nearest if abs(near - ratio) * 2 * limit <= ratio))
        if _whole_multiples(simple, limit) is None:
            return None
    return _whole_multiples(simple, limit) if len(set(simple)) == len(simple) else None
