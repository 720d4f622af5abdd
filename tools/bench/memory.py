"""What the allocator costs, and what spilling does."""

import collections
import itertools

import edgepack as ep
from bench.common import FANOUTS, Context, Rows, bits_an_edge, sampling_run
from edgepack.memory._reservation import pool_on


def allocating(context: Context) -> Rows:
    """An allocation and a free, with 100 blocks of mixed sizes live. The loop is in C."""
    sizes = [256 * (1 + i * 7919 % 64) for i in range(10_000)]
    with ep.Reservation(context.device, limit="8MiB") as memory:
        live = collections.deque[object](maxlen=100)

        def run(step: int) -> int:
            live.extend(map(pool_on(memory).allocate, sizes, itertools.repeat("bench")))
            return len(sizes)

        [(us, pairs)] = context.measure(run)
        yield {"ns to allocate and free": us and round(1000 * us / pairs)}


def spilling(context: Context) -> Rows:
    """Ballast on the device pushes the table's lists out to the host, a share at a time."""
    graph = context.graph
    room = ep.NeighborSampler.estimate_nbytes(FANOUTS, max(context.batch_sizes), revisit=True) + 2**24
    with ep.Reservation(context.device, limit=graph.nbytes + room, spill="host") as memory:
        graph = ep.GraphTable.from_csr(*context.csr, memory=memory)
        lists = graph.footprint()["lists"]
        for share in 0, 0.5, 1:
            if share:
                memory.allocate(room + int(share * lists) - 2**22, owner="ballast")
            spilled = sum(h.nbytes for h in memory.report().holdings if (h.part, h.location) == ("lists", "host"))
            for size in context.batch_sizes:
                sampler = ep.NeighborSampler(graph, FANOUTS, revisit=True)
                [(us, edges)] = context.measure(sampling_run(sampler, context.seeds(size)))
                facts = {"us": us, "edges": edges, "bits an edge": bits_an_edge(graph)}
                yield {"graph": context.graph_name, "seeds": size, "lists spilled": round(spilled / lists, 2)} | facts
