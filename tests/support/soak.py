"""Batches without end on several threads, among failed calls and forgotten exports, and what the process then holds."""

import gc
import mmap
import os
import sys
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

import edgepack as ep
from support import gpu

THREADS = 4
NODES = 60
SIZES = 5
PLANS = 3 * SIZES  # Of the three samplers that last.


class Soak:
    """Node i lists the next three, round a ring, and has the feature i."""

    def __init__(self, memory, streams):
        self.memory, self.streams = memory, streams
        nodes = np.arange(NODES)
        src, dst = nodes.repeat(3), (nodes[:, None] + [1, 2, 3]).ravel() % NODES
        graph = self.graph = ep.GraphTable.from_edges(src, dst, memory=memory)
        self.features = ep.FeatureTable(graph, nodes.astype(np.float32))
        self.sampler = ep.NeighborSampler(graph, [2, 2], batch_size=4)
        self.greedy = ep.NeighborSampler(graph, [10**8], replace=True)
        self.links = ep.LinkSampler(graph, [-1], negatives=ep.Negatives(1))
        self.walker = ep.RandomWalker(graph, 3)

    def work(self, thread, steps, handed):
        """One batch a step. `handed` has exports that whichever thread comes next must delete."""
        stream, done = self.streams[thread], Counter()
        for step in steps:
            seeds = [(step + i) % NODES for i in range(1 + step % SIZES)]
            how = {"random_seed": (thread, step), "stream": stream}
            batch = self.sampler.sample(seeds, **how)
            assert batch.edges_per_hop[0] == 2 * len(seeds)
            done["batches"] += 1
            match step % 16:
                case 0:
                    with pytest.raises(ep.UnknownKeyError):
                        self.sampler.sample([*seeds, NODES + step], **how)
                    done["unknown keys"] += 1
                case 1:
                    with pytest.raises(ep.OutOfMemoryError):
                        self.greedy.sample(seeds, **how)
                    done["refusals"] += 1
                case 2 | 3:
                    batch.edge_index.__dlpack__(max_version=(1, 0) if step % 2 else None)
                    done["unconsumed exports"] += 1
                case 4:
                    handed.append(gpu.consume(batch.nodes, stream and stream.handle))
                    gpu.delete(handed.popleft())
                    done["consumed exports"] += 1
                case 5:
                    rows = self.features.gather(batch, stream=stream)
                    assert rows.tolist() == batch.nodes.tolist()
                case 6:
                    assert ep.NeighborSampler(self.graph, [1], batch_size=2).sample([], **how).edges_per_hop == [0]
                case 7:
                    assert len(self.links.sample(seeds, seeds, **how).src_index) == len(seeds)
                case 8:
                    assert len(self.walker.walk(seeds, **how).pairs(1, **how)) == 6 * len(seeds)
        return done

    def run(self, steps):
        """On new threads, so that what a thread leaves behind shows too."""
        handed = deque(gpu.consume(self.graph.keys()) for _ in range(THREADS))
        with ThreadPoolExecutor(THREADS) as pool:
            done = sum(pool.map(lambda thread: self.work(thread, steps, handed), range(THREADS)), Counter())
        while handed:
            gpu.delete(handed.pop())
        return done

    def held(self, driver):
        self.memory.trim()
        gc.collect()
        # Python's cache of attribute lookups slowly fills with 4,096 copies of the names that C code asks for.
        getattr(sys, "_clear_internal_caches", sys._clear_type_cache)()
        return {
            "used": self.memory.used,
            "reserved": self.memory.reserved,
            "descriptors": len(os.listdir("/proc/self/fd")),
            "threads": len(os.listdir("/proc/self/task")),
            "objects": sys.getallocatedblocks(),
            "resident": int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE,
        } | (driver.live() if driver else {})


def soak(device, driver, batches, rounds):
    """What was done, and what was held after each round."""
    with ExitStack() as stack:
        streams = [None] * THREADS
        if device != "cpu":
            stack.enter_context(gpu.context())
            streams[1:] = [stack.enter_context(gpu.Stream()) for _ in streams[1:]]
        job = Soak(stack.enter_context(ep.Reservation(device, limit="16MiB", preallocate=False)), streams)
        done, held, each = Counter(), [], batches // rounds // THREADS
        for first in range(0, rounds * each, each):
            done += job.run(range(first, first + each))
            held.append(job.held(driver))
        return done, held
