"""Ranks as threads of one process, so that partitioned tables are tested on both targets without a framework."""

import dataclasses
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate

import numpy as np

import edgepack as ep
from edgepack.memory._reservation import pool_on
from edgepack.memory.arrays._array import block_of
from edgepack.partition._channel import Channel
from edgepack.partition._load import load_part
from edgepack.table._kinds import open_graph
from edgepack.table.saving._ranges import header_of_ranges
from edgepack.table.saving._reader import reading


class ThreadTransport:
    """With `direct`, it takes arrays on a GPU, as NCCL does."""

    def __init__(self, rank, barrier, posted, direct):
        self.rank, self.ranks, self.barrier, self.posted, self.direct = rank, barrier.parties, barrier, posted, direct

    def reaches(self, device):
        return self.direct or device == "cpu"

    def trade(self, runs):
        self.posted[self.rank] = runs
        self.barrier.wait()
        received = [np.array(theirs[self.rank]) for theirs in self.posted]
        self.barrier.wait()
        return received

    def send_numbers(self, rows):
        assert (rows.dtype, len(rows)) == (np.int64, self.ranks)
        return np.stack(self.trade(rows))  # It fails unless all ranks send rows of one length, as gloo does.

    def send_bytes(self, outbox, sent, inbox, received):
        assert self.reaches(getattr(outbox, "device", "cpu"))
        assert (len(outbox), len(inbox)) == (sum(sent), sum(received))
        runs = self.trade(np.split(np.asarray(outbox), list(accumulate(sent))))
        assert list(map(len, runs)) == received
        if getattr(inbox, "device", "cpu") == "cpu":
            np.asarray(inbox)[:] = np.concatenate(runs)
        else:
            pool_on(ep.Reservation(inbox.device)).backend.write(block_of(inbox).address, np.concatenate(runs))


@dataclasses.dataclass
class Rank:
    number: int
    channel: Channel
    memory: ep.Reservation

    def load(self, path, graph=None, cache=None):
        return load_part(self.channel, path, self.memory, graph, cache)


def on_ranks(count, device, program, direct=True, limits=None):
    """What `program(rank)` returns on each. Every reservation must be empty afterwards."""
    barrier, posted = threading.Barrier(count, timeout=120), [None] * count

    def run(number):
        channel = Channel(ThreadTransport(number, barrier, posted, direct))
        with ep.Reservation(device, limit=limits and limits[number], preallocate=False) as memory:
            try:
                result = program(Rank(number, channel, memory))
            except BaseException:
                barrier.abort()
                raise
        assert memory.used == 0
        return result

    with ThreadPoolExecutor(count) as threads:
        futures = [threads.submit(run, number) for number in range(count)]
    for future in sorted(futures, key=lambda each: "lost contact" in str(each.exception())):
        future.result()
    return [future.result() for future in futures]


def as_bytes(value):
    """All of a result, in a form that can be compared."""
    if dataclasses.is_dataclass(value):
        return {f.name: as_bytes(getattr(value, f.name)) for f in dataclasses.fields(value) if f.name[0] != "_"}
    if isinstance(value, dict):
        return {kind: as_bytes(each) for kind, each in value.items()}
    return (value.shape, value.dtype, value.numpy().tobytes()) if isinstance(value, ep.Array) else value


def outcome(call, *arguments, **keywords):
    """The class and the message of the error, or else the result."""
    try:
        return as_bytes(call(*arguments, **keywords))
    except ep.EdgepackError as error:
        return type(error), str(error)


def load_row_ranges(path, memory, ranges):
    """A plain graph with only the rows of these indices, by the number of their node type. The others seem empty."""
    with reading(path, False, "loading") as reader:
        header = header_of_ranges(reader, ranges)
        return open_graph(reader.description.graph_kind, header, *reader.graph_image(memory, "shard", header))
