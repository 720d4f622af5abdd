"""Loads each rank's part of one saved table."""

import numpy as np

from edgepack._errors import InputError, system_errors
from edgepack._sizes import parse_size
from edgepack._version import __version__
from edgepack.memory._reservation import Reservation, pool_on, reservation_for
from edgepack.memory.arrays._call import Call
from edgepack.memory.storage._storage import Storage
from edgepack.partition import _messages
from edgepack.partition._busiest import busiest, edge_counts
from edgepack.partition._channel import Channel
from edgepack.partition._features import PartitionedFeatures, rows_that_fit
from edgepack.partition._graph import PARTS, PartitionedGraph
from edgepack.partition._part import Membership, channel_of, refuse
from edgepack.table._stored import StoredGraph, check_graph
from edgepack.table.saving._container import Path
from edgepack.table.saving._ranges import header_of_ranges, row_at_share
from edgepack.table.saving._reader import Reader, reading
from edgepack.table.saving._recognize import require_graph, require_own_graph


def load_part(
    channel: Channel, path: Path, memory: Reservation | None, graph: object, cache: object, device: str | None = None
) -> PartitionedGraph | PartitionedFeatures:
    """``device`` is that of the private reservation, if one is made."""
    loaded: list[Storage] = []
    try:
        with channel.call("loading a table"), reading(path, False, "loading") as reader:
            given = None if graph is None else check_graph(graph)
            cache_bytes = 0 if cache is None else parse_size(cache, "cache")
            memory = reservation_for(given.memory if memory is None and given is not None else memory, device)
            _check_arguments(channel, reader, memory, given, cache_bytes)
            _compare_ranks(channel, reader, memory, given)
            _connect(channel, memory)
            if given is None:
                given = part = _load_graph(channel, reader, memory, loaded)
                if reader.description.rows is None:
                    return part
            return _load_features(channel, reader, memory, given, cache_bytes, loaded)
    except BaseException:
        for storage in loaded:  # This rank may have finished its part before another failed.
            storage.discard()
        raise


def _check_arguments(
    channel: Channel, reader: Reader, memory: Reservation, graph: StoredGraph | None, cache_bytes: int
) -> None:
    rows = reader.description.rows
    if len(memory.devices) > 1:
        raise InputError(f"a rank's part lies on one device, but memory is on {', '.join(memory.devices)}")
    if rows is not None and rows.slots is not None:
        refuse("A SlotTable", "Give every rank the whole of it, with ep.load(path, graph=graph)")
    if cache_bytes and (rows is None or rows.edges):
        has = "a graph" if rows is None else "features of edges"
        raise InputError(f"cache is for the features of nodes, and {reader.file.name} holds {has}")
    if graph is None:
        require_own_graph(reader)
    else:
        require_graph(reader, graph)
    if channel_of(graph) not in (None, channel):
        raise InputError("graph is partitioned over another group of ranks; give both tables the same group=")


def _compare_ranks(channel: Channel, reader: Reader, memory: Reservation, graph: StoredGraph | None) -> None:
    device = memory.devices[0]
    facts = {
        "run the same release of edgepack": (__version__, __version__),
        "open the same file": (reader.file.fingerprint, f"{reader.file.name}, whose hash is {reader.file.fingerprint}"),
        "give the same kind of graph=": (kind := type(graph).__name__.lstrip("_"), repr(graph) if graph else kind),
        "use NCCL, or none of them": (device != "cpu" and channel.reaches(device), f"its memory on {device}"),
    }
    everyone = channel.gather(facts)
    for rule in facts:
        for rank, theirs in enumerate(everyone):
            if theirs[rule][0] != everyone[0][rule][0]:
                first, other = everyone[0][rule][1], theirs[rule][1]
                raise InputError(f"all ranks must {rule}, but rank 0 has {first}, and rank {rank} has {other}")


def _connect(channel: Channel, memory: Reservation) -> None:
    """NCCL connects two ranks when they first send, which may wait for the device. Training must not meet that."""
    with Call(pool_on(memory), [], "messages", None) as call:
        sizes, no_notes = np.ones(channel.ranks, np.int64), np.empty((channel.ranks, 0), np.int64)
        channel.exchange(call, _messages.upload(call, sizes.astype(np.uint8)), sizes, no_notes)


def _load_graph(channel: Channel, reader: Reader, memory: Reservation, loaded: list[Storage]) -> PartitionedGraph:
    """Each rank finds where its own rows start. It reads a few bytes unchecked for that, since any starts would do."""
    node_types = reader.description.graph.node_types
    starts = channel.gather(
        [row_at_share(reader, number, channel.rank / channel.ranks) for number in range(len(node_types))]
    )
    firsts = np.maximum.accumulate([*starts, [nodes.size for nodes in node_types]]).T.tolist()
    membership = Membership(channel, reader.file.fingerprint, firsts)
    header = header_of_ranges(reader, {number: membership.own_rows(number) for number in range(len(node_types))})
    storage, names = reader.graph_image(memory, "shard", header)
    loaded.append(storage)
    return PARTS[reader.description.graph_kind](header, storage, names, membership)


def _load_features(
    channel: Channel, reader: Reader, memory: Reservation, graph: StoredGraph, cache_bytes: int, loaded: list[Storage]
) -> PartitionedFeatures:
    saved = reader.description.rows
    assert saved is not None
    firsts = [saved.rows * rank // channel.ranks for rank in range(channel.ranks + 1)]
    membership = Membership(channel, reader.file.fingerprint, [firsts])
    with system_errors("count the nodes' edges"):  # This comes first, since it takes room in the reservation too.
        counts = edge_counts(graph, saved.number) if channel.any(cache_bytes > 0 and channel.ranks > 1) else None
    header, storage = reader.rows_image(graph, memory, "shard", membership.own_rows(0))
    loaded.append(storage)
    cached = None
    if counts is not None:
        with system_errors("choose the rows to cache"):
            order = np.empty(saved.rows, np.uint32) if "order" in header.sizes else None
            if order is not None:
                storage.read(header.offsets["order"], order.view(np.uint8))
            cached = busiest(
                counts, order, membership.own_rows(0), rows_that_fit(cache_bytes, saved.stride, saved.rows)
            )
    return PartitionedFeatures(graph, header, storage, membership, cached)
