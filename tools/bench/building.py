"""Edges built a second, and the host memory that it takes."""

import re
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

import edgepack as ep
from bench.common import FANOUTS, SHAPES, Context, Rows, bits_an_edge, sampling_run

_CHUNK = 2**18


class Meter:
    """The seconds spent inside ``timing()``, and how far resident memory has risen since it was made."""

    def __init__(self) -> None:
        Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
        self.seconds, self._before = 0.0, self._status("VmRSS")

    @contextmanager
    def timing(self) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds += time.perf_counter() - start

    def figures(self, context: Context, edges: int) -> dict[str, object]:
        peak = self._status("VmHWM") - self._before
        return {
            "seconds": None if context.simulated else round(self.seconds, 2),
            "million edges a second": None if context.simulated else round(edges / self.seconds / 1e6, 1),
            "peak MiB": round(peak / 2**20),
            "peak bytes an edge": round(peak / edges, 1),
        }

    @staticmethod
    def _status(name: str) -> int:
        return 1024 * int(re.findall(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def edge_chunks(nodes: int, edges: int) -> Iterator[NDArray[np.uint64]]:
    """Like skewed_graph's edges, in random order and never all at once: each end is drawn by a log-normal weight."""
    normal, rng = NormalDist(), np.random.default_rng(0)
    # A node drawn by weight has the log of its weight raised by sigma. The knots are its quantiles, as ranks.
    inner = (nodes * normal.cdf(normal.inv_cdf(k / 2**16) + 1.1) for k in range(1, 2**16))
    knots = np.array([0, *inner, nodes]).astype(np.uint64)
    widths = np.diff(knots)
    for start in range(0, edges, _CHUNK):
        bits = rng.bit_generator.random_raw((2, min(_CHUNK, edges - start)))
        knot = (bits >> 48).view(np.int64)
        ranks = knots[knot] + ((bits & 2**32 - 1) * widths[knot] >> 32)
        yield ranks * 2_654_435_761 % nodes  # A prime, which scatters the ranks.


def from_arrays(context: Context) -> Rows:
    nodes, edges = SHAPES[context.graph_name]
    ends = np.concatenate([chunk.astype(np.uint32) for chunk in edge_chunks(nodes, edges)], axis=1).astype(np.int64)
    for ids in "dense", "dense, found", "random 64-bit":
        if ids == "random 64-bit":
            ends = np.random.default_rng(0).integers(2**63, size=nodes)[ends]
        meter, count = Meter(), nodes if ids == "dense" else None
        with ep.Reservation(context.device) as memory:
            with meter.timing():
                graph = ep.GraphTable.from_edges(ends[0], ends[1], num_nodes=count, memory=memory)
            row = {"graph": context.graph_name, "ids": ids, "bits an edge": bits_an_edge(graph)}
            yield row | meter.figures(context, edges)


def at_scale(context: Context) -> Rows:
    """Builds the graph into a file, from chunks whose making is not timed. Then it maps the file, and loads it."""
    nodes, edges = SHAPES[context.graph_name]
    row: dict[str, object] = {"graph": context.graph_name, "edges": edges, "host limit": context.host_limit or "none"}
    with tempfile.TemporaryDirectory() as folder:
        meter, path = Meter(), Path(folder, "graph")
        with ep.GraphBuilder(num_nodes=nodes, host_limit=context.host_limit) as builder:
            for src, dst in edge_chunks(nodes, edges):
                with meter.timing():
                    builder.add(src, dst)
            with meter.timing():
                builder.build(to=path)
        yield row | {"step": "build", "file MiB": round(path.stat().st_size / 2**20)} | meter.figures(context, edges)

        for step in ["map"] * (context.device == "cpu") + ["load"]:
            with ep.Reservation(context.device) as memory:
                meter = Meter()
                with meter.timing():
                    loaded = ep.load(path, memory, mmap=step == "map")
                assert isinstance(loaded, ep.GraphTable)
                figures, size = meter.figures(context, edges), context.batch_sizes[0]
                run = sampling_run(ep.NeighborSampler(loaded, FANOUTS), context.seeds(size))
                [(microseconds, drawn)] = context.measure(run)
                yield row | {"step": step} | figures | {"seeds": size, "edges a batch": drawn, "us": microseconds}
