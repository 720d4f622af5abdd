"""Requests that no machine can meet, made under a cap on the address space."""

import itertools
import resource
from pathlib import Path

import numpy as np

import edgepack as ep

MOST = 2**31 - 1


def zeros(*shape, dtype=np.int64):
    """They take no memory."""
    return np.broadcast_to(dtype(0), shape)


def requests(memory):
    """name: (call, a lower bound on the bytes that it needs)"""
    hub = 2**16
    graph = ep.GraphTable.from_edges(zeros(hub), np.arange(hub) % 2, weights=np.ones(hub), memory=memory)
    typed = ep.TypedGraph.from_edges({("a", "r", "a"): ([0], [0])}, memory=memory)
    features = ep.FeatureTable(graph, np.zeros((2, 2**18), np.float32))
    slots = ep.SlotTable(graph, {"tags": ([0, 2**20, 2**20], np.zeros(2**20, np.int64))})
    walks = ep.RandomWalker(typed, 10**5).walk([0])

    def sampler(fanouts, **options):
        return ep.NeighborSampler(graph, fanouts, **options)

    def links(k, **options):
        return ep.LinkSampler(graph, [1], negatives=ep.Negatives(k), **options)

    found = {
        "fanout": (lambda: sampler([MOST - 1], replace=True).sample([0]), 4 * MOST),
        "fanout of many seeds": (lambda: sampler([MOST], replace=True).sample([0] * 1000), 16_000 * MOST),
        "weighted fanout": (lambda: sampler([2**30], replace=True, weighted=True).sample([0] * 4), 16 * 2**32),
        "second fanout": (lambda: sampler([64, 2**30], replace=True, revisit=True).sample([0] * 2), 16 * 2**31),
        "typed fanout": (lambda: ep.NeighborSampler(typed, [2**30], replace=True).sample({"a": [0] * 4}), 16 * 2**32),
        "every neighbour": (lambda: sampler([-1]).sample(zeros(hub)), 16 * 2**32),
        "fanout past 64 bits": (lambda: sampler([2**70]).sample(zeros(hub)), 16 * 2**32),
        "subgraph": (lambda: ep.induced_subgraph(graph, zeros(hub)), 16 * 2**31),
        "batch size": (lambda: sampler([5, 5], batch_size=MOST), 4 * MOST),
        "batch size of links": (lambda: links(MOST, batch_size=MOST), 8 * MOST**2),
        "buffers": (lambda: sampler([5]).buffers(MOST, MOST), 32 * MOST),
        "buffers for the worst case": (lambda: sampler([8, 2**30], replace=True, batch_size=8).buffers(), 8 * MOST),
        "negatives": (lambda: links(MOST).sample([0], [1]), 16 * MOST),
        "negatives that can be numbered": (lambda: links(2**29).sample([0], [1]), 8 * 2**30),
        "negatives past 64 bits": (lambda: links(MOST).sample(zeros(2**33), zeros(2**33)), 8 * 2**33),
        "steps": (lambda: ep.RandomWalker(graph, MOST - 1).walk([0]), 16 * MOST),
        "steps past 64 bits": (lambda: ep.RandomWalker(graph, MOST - 1).walk(zeros(2**33)), 2**37 * MOST),
        "window": (lambda: walks.pairs(MOST - 1), 16 * 10**10),
        "negatives of pairs": (lambda: walks.pairs(MOST - 1, negatives=MOST), 8 * 10**10 * MOST),
        "lists": (lambda: graph.neighbors(zeros(2**18)), 8 * 2**34),
        "wide rows": (lambda: features.gather(zeros(2**18)), 2**38),
        "long slots": (lambda: slots.gather(zeros(2**16)), 8 * 2**36),
        "bytes": (lambda: memory.allocate(2**64 - 1), 2**64 - 1),
        "a wide table": (lambda: ep.FeatureTable(graph, zeros(2, 2**40)), 2**44),
    }
    by_length = {
        "seeds": sampler([2]).sample,
        "links": lambda ids: links(1).sample(ids, ids),
        "starts": ep.RandomWalker(graph, 2).walk,
        "degree": graph.degree,
        "contains": graph.contains,
        "has_edges": lambda ids: graph.has_edges(ids, ids),
        "keys_at": graph.keys_at,
        "neighbors": graph.neighbors,
        "features": features.gather,
        "slots": slots.gather,
    }
    for (name, call), bits in itertools.product(by_length.items(), [31, 36, 61]):
        ids = zeros(2**bits, dtype=np.int8)
        found[f"{name} of 2**{bits} ids"] = (lambda call=call, ids=ids: call(ids), 2**bits)
    found["endless hops"] = (lambda: sampler(itertools.repeat(1)), 0)
    found["hops"] = (lambda: sampler(range(1, 10**12)), 0)
    return found


def refusals(device, limit):
    """name: (the lower bound, the error's type and message). A process that calls this can grow by 1.5 GiB at most."""
    # Before the reservation is made: pages mapped into address space that it already holds would not count.
    size = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (size + 3 * 2**29, resource.RLIM_INFINITY))
    memory, found = ep.Reservation(device, limit=limit, preallocate=False), {}
    for name, (call, least) in requests(memory).items():
        try:
            call()
            found[name] = least, None, "granted"
        except ep.EdgepackError as error:
            found[name] = least, type(error).__name__, str(error)
    assert memory.peak < 2**25
    assert ep.NeighborSampler(ep.GraphTable.from_edges([1], [2], memory=memory), [1]).sample([1]).edges_per_hop == [1]
    return found
