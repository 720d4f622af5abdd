"""Loading a saved table, beside merely reading its file. The file goes where TMPDIR says, which should be a disk."""

import os
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import edgepack as ep
from bench.common import SHAPES, Context, Rows

ROUNDS = 5
FEATURE_BYTES = 2**30  # At most.


def beside_reading(context: Context) -> Rows:
    """Two readers: one keeps the bytes, as any loader must, and one drops them, as `cat >/dev/null` does."""

    def features() -> ep.FeatureTable:
        nodes = min(SHAPES[context.graph_name][0], FEATURE_BYTES // 400)
        graph = ep.GraphTable.from_edges([], [], num_nodes=nodes, memory=ep.Reservation(context.device))
        return ep.FeatureTable(graph, np.broadcast_to(np.arange(100, dtype=np.float32), (nodes, 100)))

    tables = {"graph": lambda: context.graph, "weighted graph": lambda: context.weighted_graph, "features": features}
    for name, make in tables.items():
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "table")
            make().save(path, progress=False)
            for cold in False, True:
                yield {"table": name, "MB": round(path.stat().st_size / 1e6), "cache": "cold" if cold else "warm"} | (
                    compare(path, cold, context)
                )


def compare(path: Path, cold: bool, context: Context) -> dict[str, object]:
    """Medians of rounds in which the three take turns."""
    runs: dict[str, Callable[[], object]] = {
        "load": lambda: ep.load(path, ep.Reservation(context.device), progress=False),
        "read and keep": lambda: np.fromfile(path, np.uint8),
        "read and drop": lambda: scan(path),
    }
    rounds = [[timed(run, path, cold) for run in runs.values()] for _ in range(min(ROUNDS, context.repeats))]
    row: dict[str, object] = {}
    for name, results in zip(runs, zip(*rounds, strict=True), strict=True):
        for unit, seconds in zip(("s", "CPU s"), zip(*results, strict=True), strict=True):
            row[f"{name}, {unit}"] = None if context.simulated else round(statistics.median(seconds), 3)
    return row


def timed(run: Callable[[], object], path: Path, cold: bool) -> tuple[float, float]:
    if cold:
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    else:
        scan(path)
    start, used = time.perf_counter(), time.process_time()
    kept = run()
    result = time.perf_counter() - start, time.process_time() - used
    del kept  # Freeing it is not timed.
    return result


def scan(path: Path) -> None:
    buffer = bytearray(2**20)
    with path.open("rb", buffering=0) as file:
        while file.readinto(buffer):
            pass
