"""Adding 1% more edges to a table, beside building it again from arrays."""

import statistics
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import edgepack as ep
from bench.building import Meter, edge_chunks
from bench.common import SHAPES, TEN_YEARS, Context, Rows, bits_an_edge, ratio

_TURNS = 3


def beside_rebuilding(context: Context) -> Rows:
    """The old nodes have even keys. The new ones have odd keys, so nearly every index moves."""
    nodes, edges = SHAPES[context.graph_name]
    ends = np.empty((2, edges + edges // 100), np.int64)
    for row, chunks in zip(ends, zip(*edge_chunks(nodes, ends.shape[1]), strict=True), strict=True):
        np.concatenate(chunks, out=row, casting="unsafe")
    memory = ep.Reservation(context.device)
    yield _row(context, "no new nodes", ends, edges, None, num_nodes=nodes, memory=memory)
    times = np.arange(ends.shape[1]) * TEN_YEARS // ends.shape[1]
    yield _row(
        context, "a log with ids, no new nodes", ends, edges, times, num_nodes=nodes, edge_ids=True, memory=memory
    )
    del times
    ends *= 2
    ends[0, edges :: max(edges // nodes, 1)] += 1
    yield _row(context, "1% new nodes", ends, edges, None, memory=memory)


def _row(
    context: Context, name: str, ends: NDArray[np.int64], stored: int, times: NDArray[Any] | None, **options: Any
) -> dict[str, object]:
    def columns(rows: slice) -> dict[str, Any]:
        return {"src": ends[0, rows], "dst": ends[1, rows], "times": None if times is None else times[rows]}

    old = ep.GraphTable.from_edges(**columns(slice(stored)), **options)
    update = partial(old.updated, add=columns(slice(stored, None)))
    rebuild = partial(ep.GraphTable.from_edges, **columns(slice(None)), **options)
    turns = [[_measured(context, run) for run in (update, rebuild)] for _ in range(_TURNS)]
    ours, theirs = ({key: _median([turn[side][key] for turn in turns]) for key in turns[0][side]} for side in (0, 1))
    return {
        **{"graph": context.graph_name, "update": name, **ours},
        **{f"rebuild's {key}": value for key, value in theirs.items()},
        "share of a rebuild's time": ratio(ours["seconds"], theirs["seconds"]),
    }


def _measured(context: Context, run: Callable[[], ep.GraphTable]) -> dict[str, Any]:
    meter = Meter()
    with meter.timing():
        graph = run()
    figures = meter.figures(context, graph.num_edges)
    return {key: figures[key] for key in ("seconds", "peak bytes an edge")} | {"bits an edge": bits_an_edge(graph)}


def _median(values: list[float | None]) -> float | None:
    return None if None in values else statistics.median(value for value in values if value is not None)
