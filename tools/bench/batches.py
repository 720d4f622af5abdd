"""The batches that people sample: plain, weighted, with ids and with time. On the CPU, each is beside pyg-lib."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import edgepack as ep
from bench import floor
from bench.common import FANOUTS, TEN_YEARS, Context, Rows, bits_an_edge, ratio

Run = Callable[[int], int]


class Case(NamedTuple):
    name: str
    graph: ep.GraphTable
    options: dict[str, Any]  # Those of NeighborSampler.
    peer_arrays: dict[str, NDArray[Any]]  # By the names of pyg-lib's arguments.


def beside_pyg_lib(context: Context) -> Rows:
    for case in _cases(context):
        graphs = context.on_each_thread_count(case.graph)
        for size in context.batch_sizes:
            yield _row(context, case, graphs, size)


def _cases(context: Context) -> Iterator[Case]:
    (indptr, dst), memory = context.csr, context.graph.memory
    csr: dict[str, NDArray[Any]] = {"rowptr": indptr, "col": dst}
    yield Case("plain", context.graph, {}, csr)
    yield Case("weighted", context.weighted_graph, {"weighted": True}, csr | {"edge_weight": context.weights})
    del context.weighted_graph, context.weights
    yield Case("with ids", ep.GraphTable.from_csr(indptr, dst, edge_ids=True, memory=memory), {}, csr)

    # The log has the same edges, in order of time. pyg-lib needs each row in that order.
    rng, nodes = np.random.default_rng(0), len(indptr) - 1
    order, times = rng.permutation(len(dst)), np.sort(rng.integers(TEN_YEARS, size=len(dst)))
    src, dst = np.repeat(np.arange(nodes, dtype=np.uint32), np.diff(indptr))[order], dst[order]
    log = ep.GraphTable.from_edges(src, dst, num_nodes=nodes, times=times, edge_ids=True, memory=memory)
    order = np.sort(src.astype(np.int64) << 32 | np.arange(len(src))) & 2**32 - 1
    csr = {"rowptr": indptr, "col": dst[order], "edge_time": times[order]}
    del order, times
    for strategy in "uniform", "last":
        yield Case(f"temporal, {strategy}, with ids", log, {"temporal": strategy}, csr)
    yield Case("the same, uniform, with its times", log, {"temporal": "uniform", "edge_values": True}, csr)
    del log, csr

    # pyg-lib needs each row in order of its neighbours' times.
    times = rng.integers(TEN_YEARS, size=nodes)
    options: dict[str, Any] = {"num_nodes": nodes, "node_times": (np.arange(nodes), times), "memory": memory}
    graph, by_time = ep.GraphTable.from_edges(src, dst, **options), times.argsort()
    col = by_time[np.sort(src.astype(np.int64) << 32 | by_time.argsort()[dst]) & 2**32 - 1]
    del src, dst
    yield Case(
        "temporal, by node times", graph, {"temporal": "uniform"}, {"rowptr": indptr, "col": col, "node_time": times}
    )


def _row(context: Context, case: Case, graphs: list[ep.GraphTable], size: int) -> dict[str, object]:
    seeds, rng = context.seeds(size), np.random.default_rng(0)
    is_temporal = "temporal" in case.options
    times = [rng.integers(TEN_YEARS // 2, TEN_YEARS, len(each)) if is_temporal else None for each in seeds]
    samplers = [ep.NeighborSampler(graph, FANOUTS, batch_size=size, **case.options) for graph in graphs]

    def ours(sampler: ep.NeighborSampler[ep.GraphTable]) -> Run:
        keys = [sampler.graph.keys_at(indices) for indices in seeds]
        return lambda step: sum(sampler.sample(keys[step], random_seed=step, seed_times=times[step]).edges_per_hop)

    runs = {f"ours {number}": ours(sampler) for number, sampler in enumerate(samplers)}
    peer_bits = None
    if context.device == "cpu":
        runs["floor"] = floor.random_reads(case.graph, samplers[0].sample(seeds[0], seed_times=times[0]))
        if context.has_peer("pyg_lib"):
            runs["peer"], peer_bits = _pyg_lib(case, seeds, times)
    measured = dict(zip(runs, context.measure(*runs.values()), strict=True))
    us, edges = measured["ours 0"]
    others = {name: measured.get(name, (None, None)) for name in ("ours 1", "floor", "peer")}
    return {
        **{"graph": context.graph_name, "batch": case.name, "seeds": size},
        **{"us": us, "edges": edges, "bits an edge": bits_an_edge(case.graph)},
        **{"pyg-lib us": others["peer"][0], "pyg-lib edges": others["peer"][1], "pyg-lib bits an edge": peer_bits},
        "edgepack's speed-up": ratio(others["peer"][0], us),
        "gain from all threads": ratio(us, others["ours 1"][0]),
        "times the floor": ratio(us, others["floor"][0]),
    }


def _pyg_lib(case: Case, seeds: list[NDArray[np.int64]], times: list[Any]) -> tuple[Run, float]:
    """Also returns its bits an edge. Its ids are places in its CSR, so it stores none."""
    import pyg_lib
    import torch

    torch.set_num_threads(1)
    arrays = case.peer_arrays | {"col": case.peer_arrays["col"].astype(np.int64)}
    options: dict[str, Any] = {name: torch.from_numpy(array) for name, array in arrays.items()}
    options |= {"num_neighbors": FANOUTS, "return_edge_id": "edge_ids" in case.graph.footprint()}
    if strategy := case.options.get("temporal"):
        options |= {"temporal_strategy": strategy, "disjoint": True}

    def run(step: int) -> int:
        when = None if times[step] is None else torch.from_numpy(times[step])
        row, _, _, ids, *_ = pyg_lib.sampler.neighbor_sample(
            seed=torch.from_numpy(seeds[step]), seed_time=when, **options
        )
        return len(options["edge_time"][ids] if case.options.get("edge_values") else row)

    return run, round(8 * sum(array.nbytes for array in arrays.values()) / case.graph.num_edges, 2)
