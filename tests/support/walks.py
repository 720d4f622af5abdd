"""The law of a walk, enumerated exactly. Nothing here knows how the generator or the draws work."""

import math
from collections import Counter, defaultdict
from fractions import Fraction


def visited(walks):
    """Each walk's keys, without its padding."""
    return [tuple(row[:length]) for row, length in zip(walks.nodes.tolist(), walks.lengths.tolist(), strict=True)]


def walk_law(path, start, steps, *, p=1, q=1, restart=0):
    """The probability of every possible walk. `path` has, for each hop, a list of (source, target, weight)."""
    law = defaultdict(Fraction)

    def extend(walk, previous, chance):
        hop = (len(walk) - 1) % len(path)
        near = {b for a, b, _ in path[hop] if a == previous}
        exits = [
            (b, Fraction(weight) / Fraction(1 if previous is None else p if b == previous else 1 if b in near else q))
            for a, b, weight in path[hop]
            if a == walk[-1] and weight
        ]
        if len(walk) > steps or not exits:
            law[walk] += chance
            return
        back = Fraction(restart if hop == len(path) - 1 else 0)
        if back:
            extend((*walk, start), None, chance * back)
        total = sum(weight for _, weight in exits)
        for node, weight in exits if back < 1 else ():
            extend((*walk, node), walk[-1], chance * (1 - back) * weight / total)

    extend((start,), None, Fraction(1))
    return law


def assert_follows(outcomes, law):
    """Nothing impossible, and a chi-square test at about five standard deviations. Rare outcomes are pooled."""
    counts, size = Counter(outcomes), len(outcomes)
    assert set(counts) <= set(law)
    cells = [(counts[outcome], float(chance * size)) for outcome, chance in law.items() if chance * size >= 10]
    seen, expected = size - sum(cell[0] for cell in cells), max(size - sum(cell[1] for cell in cells), 0)
    if expected >= 10:
        cells.append((seen, expected))
    else:
        assert seen <= expected + 8 * math.sqrt(expected) + (3 if expected > 1e-6 else 0)
    if freedom := len(cells) - 1:
        statistic, variance = sum((seen - mean) ** 2 / mean for seen, mean in cells), 2 / (9 * freedom)
        assert (statistic / freedom) ** (1 / 3) - 1 + variance < 5 * math.sqrt(variance)
