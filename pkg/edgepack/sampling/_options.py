"""Checks the options that samplers share, and their seeds with their times."""

from collections.abc import Mapping
from itertools import accumulate, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from edgepack._arguments import choice, flag, instance, integer
from edgepack._errors import InputError, warn
from edgepack.memory.arrays._inputs import gpu_of, host_ids
from edgepack.memory.arrays._lazy import check_host_memory
from edgepack.sampling._plan import MAX_ITEMS
from edgepack.sampling._recipe import TIME_KINDS, Options, RelationOptions
from edgepack.sampling.methods import method_for
from edgepack.sampling.methods._method import ALL, Request
from edgepack.table._dates import as_datetime64
from edgepack.table._edge_reader import check_readable_weights
from edgepack.table._schema import Schema

MAX_HOPS = 2**16

_ATTOSECONDS = {name: 1000**power for power, name in enumerate(["as", "fs", "ps", "ns", "us", "ms", "s"])}
_ATTOSECONDS |= {name: seconds * 10**18 for name, seconds in {"m": 60, "h": 3600, "D": 86_400, "W": 604_800}.items()}


def check_fanouts(fanouts: Any, replace: bool, name: str = "fanouts") -> tuple[int, ...]:
    if isinstance(fanouts, str | Mapping | set) or not np.iterable(fanouts):
        raise InputError(f"{name} must be a list with one integer for each hop, not {fanouts!r}")
    if len(fanouts := list(islice(fanouts, MAX_HOPS + 1))) > MAX_HOPS:
        raise InputError(f"{name} must have at most {MAX_HOPS} hops")
    most = MAX_ITEMS if flag(replace, "replace") else None  # Without replacement the degree is the bound.
    return tuple(integer(fanout, f"{name}[{hop}]", ALL, most) for hop, fanout in enumerate(fanouts))


def index_bytes(index_dtype: DTypeLike, num_nodes: int = 0) -> int:
    if index_dtype not in (np.int32, np.int64, "int32", "int64"):
        raise InputError(f"index_dtype must be 'int64' or 'int32', not {index_dtype!r}")
    if np.dtype(index_dtype) == np.int32 and num_nodes > 2**31:
        raise InputError(f"index_dtype 'int32' cannot index the table's {num_nodes} nodes")
    return np.dtype(index_dtype).itemsize


def _fanouts_by_relation(schema: Schema, fanouts: Any, replace: bool) -> tuple[int, dict[int, tuple[int, ...]]]:
    if not (schema.typed and isinstance(fanouts, Mapping)):
        checked = check_fanouts(fanouts, replace)
        return len(checked), dict.fromkeys(range(len(schema.relations)), checked)
    given = {
        schema.relation_number(name): check_fanouts(each, replace, f"fanouts[{name!r}]")
        for name, each in fanouts.items()
    }
    if len(lengths := sorted({len(each) for each in given.values()})) > 1:
        raise InputError(f"every edge type needs a fanout for each hop, but the lists have lengths {lengths}")
    return max(lengths, default=0), given


def check_request(method: str, replace: bool, weighted: bool, temporal: str | None, disjoint: bool) -> Request:
    replace, weighted = flag(replace, "replace"), flag(weighted, "weighted")
    temporal = None if temporal is None else choice(temporal, "temporal", ("uniform", "last"))
    return Request(method, replace, weighted, temporal, flag(disjoint, "disjoint"))


def check_options(
    schema: Schema,
    fanouts: object,
    request: Request,
    revisit: bool = False,
    index_dtype: DTypeLike = "int64",
    edge_values: bool = False,
) -> Options:
    method = method_for(request)
    hops, given = _fanouts_by_relation(schema, fanouts, request.replace)
    columns = dict(method.columns)
    if request.temporal and not any(stored.times for stored in schema.relations):
        columns["times"] = "temporal"
    if request.temporal:
        _warn_of_timeless_reverses(schema, [number for number, each in given.items() if any(each)])
    if flag(edge_values, "edge_values"):
        _check_edge_values(schema, request)
    relations: list[RelationOptions] = []
    first_ids = accumulate((stored.num_inputs for stored in schema.relations), initial=0)
    for number, (stored, first_id) in enumerate(zip(schema.relations, first_ids, strict=False)):
        each = given.get(number, (0,) * hops)
        for column, argument in columns.items():
            if column not in stored.attributes and (not schema.typed or (any(each) and stored.num_edges)):
                where = f"edge type {stored.name!r}" if schema.typed else "the table"
                raise InputError(f"{argument} needs {column}, and {where} was built without {column}=")
        relations.append(
            RelationOptions(
                center_type=stored.rows,
                neighbor_type=stored.targets,
                num_edges=stored.num_edges,
                max_degree=stored.max_degree,
                fanouts=each,
                has_ids=stored.edge_ids is not None,
                has_times=stored.times is not None,
                has_weights=stored.weights is not None,
                time_kind=TIME_KINDS.get(stored.time_dtype or "", 0),
                first_id=relations[stored.reverse or 0].first_id if schema.is_reverse(number) else first_id,
            )
        )
    num_nodes = tuple(node_type.size for node_type in schema.node_types)
    return Options(
        num_nodes=num_nodes,
        relations=tuple(relations),
        hops=hops,
        method=method,
        revisit=flag(revisit, "revisit"),
        temporal=request.temporal is not None,
        disjoint=request.disjoint or request.temporal is not None,
        edge_values=bool(edge_values),
        index_bytes=index_bytes(index_dtype, max(num_nodes)),
    )


def _warn_of_timeless_reverses(schema: Schema, followed: list[int]) -> None:
    timed = [stored for stored in schema.relations if stored.has_own_times]
    for stored in (schema.relations[number] for number in followed):
        source, name, target = stored.name
        for other in timed if stored.num_edges and not stored.times else ():
            is_named_so = name == f"rev_{other.name[1]}" or other.name[1] == f"rev_{name}"
            is_as_large = source != target and other.num_edges == stored.num_edges
            if other.name[::2] == (target, source) and (is_named_so or is_as_large):
                warn(
                    f"edge type {stored.name!r} has no times, so all its edges can be drawn at any time. If it is the "
                    f"reverse of {other.name!r}, that shows the future: give it the same times, or use reverse=."
                )


def _check_edge_values(schema: Schema, request: Request) -> None:
    if not any(stored.times or stored.weights for stored in schema.relations):
        raise InputError("edge_values=True needs times or weights, and the graph was built with neither")
    for stored in schema.relations:
        check_readable_weights(stored)
        if not (request.temporal or stored.finds_ranks):
            raise InputError(
                "edge_values=True needs temporal= on this table, which was first saved in format version 1 and cannot "
                "find the time of any other pick; build it again from its source or from its edges()"
            )


class SeedsOfType(NamedTuple):
    node_type: int
    label: str  # What follows "seeds" in an error that names them.
    keys: object
    times: object


def seeds_by_type(schema: Schema, options: Options, seeds: Any, times: Any) -> list[SeedsOfType]:
    """The seeds of each type that has any, in the graph's order. There is always at least one type."""
    if not (schema.typed or options.temporal) and times is None:
        return [SeedsOfType(0, "", seeds, None)]
    if not (schema.typed and isinstance(seeds, Mapping)):
        return [
            SeedsOfType(
                schema.node_type_number(None), "", seeds, check_times(schema, options.temporal, times, "seed_times")
            )
        ]
    if not isinstance(times, Mapping):
        times = dict.fromkeys(seeds, times)
    if stray := [key for key in times if key not in seeds]:
        raise InputError(f"seed_times has {stray[0]!r}, but the seeds are of {', '.join(map(repr, seeds))}")
    given = []
    for key, keys in seeds.items():
        node_type, label = schema.node_type_number(instance(key, "a node type", str)), f"[{key!r}]"
        checked = check_times(schema, options.temporal, times.get(key), f"seed_times{label}")
        given.append(SeedsOfType(node_type, label, keys, checked))
    return sorted(given, key=lambda each: each.node_type) or [SeedsOfType(0, "", [], [] if options.temporal else None)]


def check_times(schema: Schema, temporal: bool, times: object, name: str) -> object:
    """Dates become counts of the table's unit, rounded down. Kernels compare all other numbers as they are."""
    if (times is None) == temporal:
        raise InputError(f"a temporal sampler needs {name}" if times is None else f"{name} needs temporal=")
    if times is None or gpu_of(times := as_datetime64(times, name)) is not None:
        return times
    values = host_ids(times, name, any_number=True)
    stored = (relation.time_dtype or "" for relation in schema.relations)
    unit = next((dtype for dtype in stored if dtype.startswith("datetime64")), None)
    if values.dtype.kind != "M":
        return values
    if not len(values):
        return []
    if unit is None:
        raise InputError(f"{name} are dates, but the table's times are numbers")
    check_host_memory(values, name)
    if np.isnat(values).any():
        raise InputError(f"{name}[{np.isnat(values).argmax()}] is NaT")
    if np.datetime_data(unit)[0] not in _ATTOSECONDS:  # Months or years, to which NumPy rounds days down.
        days = _ticks(values, "datetime64[D]")
        return days.view("datetime64[D]").astype(unit).view(np.int64)
    return _ticks(values, unit)


def _ticks(dates: NDArray[Any], unit: str) -> NDArray[np.int64]:
    """Rounded down, in integers of any size: NumPy's own casts wrap. Beyond the range lies before or after all."""
    if np.datetime_data(dates.dtype)[0] not in _ATTOSECONDS:
        dates = dates.astype("datetime64[D]")
    if dates.dtype == unit:
        return dates.view(np.int64)
    units = np.datetime_data(dates.dtype), np.datetime_data(unit)
    given, wanted = (_ATTOSECONDS[name] * count for name, count in units)
    ticks = dates.view(np.int64).astype(object) * given // wanted
    return np.array(ticks.clip(-(2**63), 2**63 - 1), np.int64)
