"""Measures edgepack through its public API, beside whichever peers are installed."""

import argparse
import json
import os
import platform
import re
from pathlib import Path

import edgepack as ep
from bench import (
    batches,
    building,
    epoch,
    features,
    graphbolt,
    limits,
    links,
    loaders,
    loading,
    memory,
    orders,
    partitioning,
    propagation,
    reading,
    sampling,
    subgraphs,
    sweeps,
    tables,
    updating,
    walks,
)
from bench.common import SHAPES, Context
from edgepack.memory._reservation import pool_on

SUITES = {
    "limits": limits.of_device,
    "sample": sampling.beside_peers,
    "batches": batches.beside_pyg_lib,
    "blocks": graphbolt.blocks,
    "propagate": propagation.beside_sparse_products,
    "subgraphs": subgraphs.beside_pyg,
    "loaders": loaders.beside_pyg,
    "links": links.beside_plain_calls,
    "partition": partitioning.beside_whole_table,
    "hub": sampling.hub,
    "sweep": sweeps.sweep,
    "gather": features.gathering,
    "walk": walks.beside_peers,
    "epoch": epoch.beside_pyg,
    "size": tables.sizes,
    "attributes": tables.attributes,
    "order": orders.reordering,
    "build": building.from_arrays,
    "update": updating.beside_rebuilding,
    "scale": building.at_scale,
    "read": reading.from_files,
    "load": loading.beside_reading,
    "allocate": memory.allocating,
    "spill": memory.spilling,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)}; by default all")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--graph", choices=SHAPES, default="products")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1024, 8192], help="batch sizes")
    parser.add_argument("--repeats", type=int, default=40)
    parser.add_argument("--threads", type=int, help="for the CPU back end and the builder")
    parser.add_argument("--host-limit", help="for the builder of `scale`")
    parser.add_argument("--graphbolt", metavar="PYTHON", help="an interpreter that has DGL, for the peer of `blocks`")
    parser.add_argument("--no-peers", action="store_true", help="measure edgepack alone")
    parser.add_argument("--json", action="store_true", help="print one JSON object a row")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"no such suite: {', '.join(sorted(unknown))}")
    if arguments.threads:
        os.environ["EDGEPACK_THREADS"] = str(arguments.threads)

    pool = pool_on(ep.Reservation(arguments.device))
    device, model = pool.backend.name, pool.backend.model
    simulated = "stand-in" in model.lower()
    context = Context(device, simulated, arguments.graph, arguments.seeds, arguments.repeats, arguments.host_limit)
    context.peers, context.graphbolt = not arguments.no_peers, arguments.graphbolt
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    setup = {"edgepack": ep.__version__, "device": device, "model": model, "cpu": cpu[1] if cpu else platform.machine()}

    def show(suite: str, row: dict[str, object]) -> None:
        cells = (f"{k} {'unmeasured' if v is None else v}" for k, v in row.items())
        print(json.dumps({"suite": suite} | row) if arguments.json else f"{suite:<11}" + ", ".join(cells), flush=True)

    show("setup", {**setup, "threads": ep.Settings.resolve().threads})
    for suite in arguments.suites or SUITES:
        for row in SUITES[suite](context):
            show(suite, row)


main()
