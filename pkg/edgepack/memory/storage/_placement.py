"""Which of a table's pages go to which device. Pure functions, in units of pages."""

from collections.abc import Sequence

# A table that is sharded or may spill has about this many chunks: enough that spilling one moves little, and
# few enough that sharing it, at a file descriptor a chunk, stays cheap.
CHUNKS = 64
# A chunk on the host has to fit in one NUMA node, and a machine may have eight.
HOST_CHUNKS = 16


def even_shares(pages: int, devices: int) -> list[int]:
    return [pages // devices + (device < pages % devices) for device in range(devices)]


def stripe(pages: int, shares: Sequence[int], *, divide: bool) -> list[tuple[int | None, int]]:
    """(device, pages) for each chunk in address order; device None is the host, which takes what is left over.

    Devices take turns, so each holds a part of the table's hot start and a part of its cold end.
    """
    rounds = max(CHUNKS // len(shares), 1) if divide else 1
    step = -(-max(shares) // rounds)
    chunks: list[tuple[int | None, int]] = [
        (device, min(step, share - turn * step))
        for turn in range(rounds)
        for device, share in enumerate(shares)
        if share > turn * step
    ]
    return chunks + [(None, size) for size in even_shares(pages - sum(shares), HOST_CHUNKS) if size]
