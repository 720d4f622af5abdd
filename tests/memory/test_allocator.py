"""The allocator against a model: a list of the intervals that nobody else may be given."""

from contextlib import ExitStack

import numpy as np
import pytest

import edgepack as ep
from edgepack.memory._reservation import pool_on
from support import gpu

LIMIT = 32 * 2**20


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("preallocate", [False, True])
def test_random_work_never_overlaps_or_reuses_early_and_coalesces(stand_in, seed, preallocate):
    rng = np.random.default_rng(seed)
    memory = ep.Reservation("cuda:0", limit=LIMIT, preallocate=preallocate)
    live, unsafe, refusals = {}, [], 0
    with gpu.context(), ExitStack() as stack:
        streams = [stack.enter_context(gpu.Stream()) for _ in range(3)]
        scratch = stack.enter_context(gpu.Tensor([0, 0]))
        for _ in range(600):
            action, stream = rng.random(), streams[rng.integers(3)]
            if action < 0.5:
                size, before = int(2 ** rng.uniform(0, 23)), memory.used
                try:
                    block = pool_on(memory).allocate(size, "model")
                except ep.OutOfMemoryError:
                    assert memory.used == before
                    refusals += 1
                    continue
                start, stop = block.address, block.address + size
                busy = [(a, b) for a, b, marker in unsafe if not gpu.has_passed(marker)]
                assert start % 256 == 0
                assert all(stop <= a or b <= start for a, b in [*live, *busy])
                live[start, stop] = block
                del block
            elif action < 0.9 and live:
                interval = list(live)[rng.integers(len(live))]
                if rng.random() < 0.5:
                    stream.copy(scratch.address, interval[0], 1)
                    live[interval].record_stream(stream.handle)
                    unsafe.append((*interval, stack.enter_context(gpu.marker(stream))))
                del live[interval]
            elif action < 0.98:
                stream.synchronize()
            else:
                memory.trim()
            assert memory.used == sum(-((start - stop) // 256) * 256 for start, stop in live)
            assert memory.used <= memory.reserved <= LIMIT
        live.clear()
    assert refusals < 100
    assert memory.allocate(LIMIT).nbytes == LIMIT
    memory.trim()
    assert memory.reserved == 0


def test_freed_neighbours_coalesce_without_the_driver(device):
    memory = ep.Reservation(device, limit="4MiB")
    pool = pool_on(memory)
    blocks = [pool.allocate(4096, "model") for _ in range(1024)]
    assert not pool.fits(1)
    for i in np.random.default_rng(0).permutation(1024):
        blocks[i] = None
    assert pool.fits(4 * 2**20)
