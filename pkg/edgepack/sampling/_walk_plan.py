"""Checks the arguments of walks and of pairs, and turns them into the integers that the kernels read."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from edgepack._arguments import flag, integer
from edgepack._errors import InputError, warn
from edgepack.memory.arrays._lazy import check_host_memory
from edgepack.sampling._negatives import Negatives
from edgepack.sampling._options import index_bytes
from edgepack.table._schema import Schema

MAX_STEPS = 2**31 - 2  # A walk's length then fits int32.
# A proposal is some tens of dependent loads, so this many in one walk would take a warp seconds.
_PROPOSALS_IN_SECONDS = 2**17


@dataclass(frozen=True)
class WalkPlan:
    steps: int
    path: tuple[int, ...]  # Relations, by number.
    types: tuple[int, ...]  # Column c holds the node type types[c % len(types)].
    weighted: bool
    restart: int
    bias: list[list[int]] | None  # cuda/walks/node2vec.h describes these thresholds.
    key_dtype: np.dtype[Any]
    index_dtype: np.dtype[Any]

    def relation_to(self, column: int) -> int:
        return self.path[(column - 1) % len(self.path)]


@dataclass(frozen=True)
class PairPlan:
    """The fields of SkipGram, in cuda/walks/pairs.h."""

    window: int
    shrink: bool
    k: int
    keys: bool
    typed: bool
    types: NDArray[np.uint32]
    allowed: NDArray[np.uint32] | None


def plan_walks(
    schema: Schema,
    steps: int,
    p: float,
    q: float,
    restart: float,
    weighted: bool,
    metapath: object,
    index_dtype: DTypeLike,
) -> WalkPlan:
    steps, weighted = integer(steps, "steps", 0, MAX_STEPS), flag(weighted, "weighted")
    bias, chance = _bias(p, q), _exact(restart)
    if chance is None or not 0 <= chance <= 1:
        raise InputError(f"restart must be a probability, from 0 to 1, not {restart!r}")

    path = _path(schema, metapath)
    relations = [schema.relations[number] for number in path]
    for hop in range(1, len(path)):
        _check_join(schema, path, hop, "")
    if steps > len(path) or chance:
        _check_join(schema, path, 0, "to restart" if chance else f"to repeat for {steps} steps")
    if bias and (len(set(path)) > 1 or relations[0].rows != relations[0].targets):
        raise InputError("p and q need a walk over one relation within one node type, but the metapath is not that")
    for relation in relations:
        if weighted and not relation.weights:
            subject = repr(relation.name) if schema.typed else "the graph"
            raise InputError(f"weighted=True, but {subject} was built without weights")

    types = [relation.rows for relation in relations]
    if relations[-1].targets != types[0]:
        types.append(relations[-1].targets)
    node_types = [schema.node_types[number] for number in types]
    width = index_bytes(index_dtype, max(node_type.size for node_type in node_types))
    key_dtype = "uint64" if any(node_type.key_dtype == "uint64" for node_type in node_types) else "int64"
    dtypes = np.dtype(key_dtype), np.dtype(f"i{width}")
    return WalkPlan(steps, path, tuple(types), weighted, _threshold(chance), bias, *dtypes)


def warn_of_watchdog(schema: Schema, plan: WalkPlan, device: str) -> None:
    """A node2vec step takes as many proposals as its largest bias is times its smallest, or else scans its row."""
    if plan.bias is None:
        return
    degree, chances = schema.relations[plan.path[0]].max_degree, plan.bias[-1]
    if plan.steps * min(degree, max(chances) // min(chances)) > _PROPOSALS_IN_SECONDS:
        warn(
            f"{device} drives a display, so its driver ends a kernel that runs for seconds. With p and q so far from 1 "
            f"and a node of degree {degree}, these walks may take that long. Use a GPU without a display, or pass "
            f"device={device!r} to go on."
        )


def plan_pairs(
    schema: Schema, walks: WalkPlan, window: int, shrink: bool, negatives: object, exclude: object, keys: bool
) -> PairPlan:
    window, shrink, keys = integer(window, "window", 1, MAX_STEPS), flag(shrink, "shrink"), flag(keys, "keys")
    if isinstance(negatives, Negatives):
        if negatives.true:
            raise InputError("pairs cannot honour Negatives(true=True): a context need not be a neighbour")
        k = negatives.k
    else:
        k = 0 if negatives is None else integer(negatives, "negatives, unless a Negatives,", 0, 2**31 - 1)

    types, allowed = np.array(walks.types, np.uint32), None
    if excluded := _type_pairs(schema, exclude):
        counts = np.ones((len(schema.node_types), len(types) + 1), np.uint32)
        counts[:, 0] = 0
        for center, context in excluded:
            counts[center, 1:][types == context] = 0
        allowed = counts.cumsum(axis=1, dtype=np.uint32).ravel()
    return PairPlan(window, shrink, k, keys, schema.typed, types, allowed)


def _exact(value: Any) -> Fraction | None:
    """Returns None for anything that is not a finite number."""
    if isinstance(value, bool) or not isinstance(value, Real):
        return None
    if isinstance(value, Integral):
        return Fraction(int(value))
    return Fraction(float(value)) if math.isfinite(value) else None


def _threshold(chance: Fraction) -> int:
    """A probability as a count out of 2**63. It is rounded up, so that nothing possible becomes impossible."""
    return math.ceil(chance * 2**63)


def _bias(p: float, q: float) -> list[list[int]] | None:
    biases = []
    for name, value in ("p", p), ("", 1), ("q", q):
        if (number := _exact(value)) is None or number <= 0:
            raise InputError(f"{name} must be a positive, finite number, not {value!r}")
        biases.append(1 / number)
    if len(set(biases)) == 1:
        return None
    sets = [[bias * (kinds >> kind & 1) for kind, bias in enumerate(biases)] for kinds in range(8)]
    return [[_threshold(bias / (max(present) or 1)) for bias in present] for present in sets]


def _path(schema: Schema, metapath: object) -> tuple[int, ...]:
    relations = schema.relations
    if metapath is None:
        if len(relations) != 1:
            known = ", ".join(repr(relation.name) for relation in relations) or "none"
            raise InputError(f"give a metapath, a list of edge types; the graph has {known}")
        return (0,)
    if not schema.typed:
        raise InputError("a metapath needs a TypedGraph; a GraphTable has no edge types")
    check_host_memory(metapath, "metapath")
    if isinstance(metapath, str) or not isinstance(metapath, Sequence) or not metapath:
        raise InputError(f"metapath must be a list of one or more edge types, not {metapath!r}")
    return tuple(schema.relation_number(hop) for hop in metapath)


def _check_join(schema: Schema, path: tuple[int, ...], hop: int, purpose: str) -> None:
    before, after = (schema.relations[path[i]] for i in (hop - 1, hop))
    if before.targets != after.rows:
        end, start = (schema.node_types[number].name for number in (before.targets, after.rows))
        problem = f"the metapath must end where it starts, {purpose}" if purpose else "the metapath's hops do not join"
        hint = " (direction 'in' leads from target to source)" if "in" in (before.direction, after.direction) else ""
        raise InputError(
            f"{problem}: hop {(hop - 1) % len(path)}, {before.name!r}, ends at {end!r}, "
            f"but hop {hop}, {after.name!r}, starts from {start!r}{hint}"
        )


def _type_pairs(schema: Schema, exclude: object) -> list[tuple[int, int]]:
    rule = "exclude must be a list of (centre type, context type) pairs"
    if exclude is None:
        return []
    if isinstance(exclude, str | Mapping) or not isinstance(exclude, Iterable):
        raise InputError(f"{rule}, not {exclude!r}")
    numbers: list[tuple[int, int]] = []
    most = max(len(schema.node_types) ** 2, 2**16)  # The caller's iterable may be endless.
    for pair in exclude:
        if len(numbers) == most:
            raise InputError(f"exclude must have at most {most} pairs")
        if not isinstance(pair, tuple | list) or len(pair) != 2 or not all(isinstance(name, str) for name in pair):
            raise InputError(f"{rule}, but it holds {pair!r}")
        numbers.append((schema.node_type_number(pair[0]), schema.node_type_number(pair[1])))
    return numbers
