"""One table with pages on every GPU, sampled from each of them and from a second process."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

import edgepack as ep
from edgepack._sizes import format_size
from edgepack.backend._devices import open_device, visible_gpus
from edgepack_verify._tasks import Finding, Result, Step
from edgepack_verify._tasks._workload import fields, reserve

_SEEDS = 512


class _Built(NamedTuple):
    graph: ep.GraphTable
    digest: str


_held: list[_Built] = []  # The table lives on in this process, for another to attach.


def _digest(graph: ep.GraphTable, device: str) -> str:
    """The hash of a batch whose seeds are spread evenly, so that it reads from every page."""
    seeds = np.linspace(0, graph.num_nodes - 1, _SEEDS, dtype=np.int64)
    batch = ep.NeighborSampler(graph, [3, 2], device=device).sample(seeds, random_seed=0)
    return hashlib.sha256(b"".join(values.tobytes() for _, values in fields(batch))).hexdigest()


def _require(digest: str, graph: ep.GraphTable, device: str) -> None:
    if _digest(graph, device) != digest:
        raise Finding("wrong-bytes", f"the batch of {device} differs from the CPU's")


def _random_graph(nbytes: int, devices: str | Sequence[str]) -> ep.GraphTable:
    """A graph of at least ``nbytes``: among 2**16 nodes or more, four random neighbours take at least 7 bytes."""
    nodes = max(nbytes // 7, 2**16)
    indices = np.random.default_rng(0).integers(nodes, size=4 * nodes, dtype=np.int32)
    return ep.GraphTable.from_csr(np.arange(0, len(indices) + 1, 4), indices, memory=reserve(devices))


def build(step: Step, devices: list[str]) -> Result:
    page = 0
    for name in devices:
        step("open the GPU", name)
        page = max(page, open_device(name).page)
    nbytes = (len(devices) - 1) * page  # Any more than this reaches into the last GPU's page.
    step("sample on the CPU")
    digest = _digest(_random_graph(nbytes, "cpu"), "cpu")
    step("build a table", *devices)
    graph = _random_graph(nbytes, devices)
    held = dict.fromkeys(devices, 0)
    for holding in graph.memory.report().holdings:
        held[holding.location] += holding.nbytes
    if not all(held.values()):
        raise Finding("error", f"the table is not on every GPU: they hold {held} bytes")
    for name in devices:
        step("sample", name)
        _require(digest, graph, name)
    _held.append(_Built(graph, digest))
    return f"a table of {format_size(graph.nbytes)} gives the CPU's batch on each GPU", {"bytes": held}


def share(step: Step, devices: list[str]) -> Result:
    step("export the table", *devices)
    graph, digest = _held[-1]
    return "shared", {"handle": graph.share().name, "digest": digest}


def attach(step: Step, devices: list[str], handle: str, digest: str) -> Result:
    (name,) = devices
    step("start the driver")
    visible_gpus()
    step("attach the table", name)
    with reserve(name) as memory:
        graph = ep.attach(ep.TableHandle(handle), memory)
        assert isinstance(graph, ep.GraphTable)
        step("sample", name)
        _require(digest, graph, name)
    return "a second process attached the table, and drew the CPU's batch", {}
