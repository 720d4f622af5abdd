"""One saved table, partitioned over the ranks of torch.distributed."""

from typing import Any

from edgepack.integrations._torch_transport import channel_for, has_nccl, parent_group, torch
from edgepack.memory._reservation import Reservation
from edgepack.partition._channel import Traffic
from edgepack.partition._features import PartitionedFeatures
from edgepack.partition._graph import PartitionedGraph
from edgepack.partition._load import load_part
from edgepack.partition._part import Partition
from edgepack.partition._samplers import LinkSampler, NeighborSampler
from edgepack.partition._walker import RandomWalker
from edgepack.table._stored import StoredGraph
from edgepack.table.saving._container import Path

__all__ = [
    "LinkSampler",
    "NeighborSampler",
    "Partition",
    "PartitionedFeatures",
    "PartitionedGraph",
    "RandomWalker",
    "Traffic",
    "load",
]


def load(
    path: Path,
    *,
    group: object = None,
    memory: Reservation | None = None,
    graph: StoredGraph | None = None,
    cache: int | str | None = None,
) -> Any:
    """Read this rank's part of a saved graph or feature table. Every rank of the group calls this, on the same file.

    The rows are split into one range for each rank, of about equal bytes. A rank reads and checks only its own range,
    and what all rows share, such as the keys. If one rank fails, all raise. Outside ``torchrun``, this process is the
    only rank.

    Parameters
    ----------
    path : str or path
        It may differ between ranks, as long as the files are equal.
    group : ProcessGroup, optional
        The ranks that share the table; by default all. The messages go over a new group of the same ranks and timeout.
    memory : Reservation, optional
        On one device. By default that of ``graph``, or else a private one: on PyTorch's current GPU if the group has
        NCCL, and otherwise on "auto".
    graph : PartitionedGraph, GraphTable or TypedGraph, optional
        For a feature table: its graph, if that is loaded already, whether partitioned or whole. Otherwise the file's
        own copy is partitioned too, as ``.graph``.
    cache : int or str, optional
        For the features of nodes: so many bytes of ``memory``, such as ``"2GiB"``, keep copies of other ranks' rows.
        They are the rows of the nodes with the most edges. While it finds those, the load takes 4 bytes a node
        of ``memory``, and then 5 on the host, or 13 if the table was saved from a reservation that may spill.

    Returns
    -------
    PartitionedGraph or PartitionedFeatures

    Examples
    --------
    >>> ep.GraphTable.from_edges([20, 30], [10, 10], direction="in").save("graph.edgepack")
    >>> graph = load("graph.edgepack")
    >>> NeighborSampler(graph, [5]).sample([10]).nodes.tolist(), graph.partition.rows
    ([10, 20, 30], range(0, 3))
    """
    parent = parent_group(group)
    device = f"cuda:{torch.cuda.current_device()}" if parent is not None and has_nccl(parent) else None
    return load_part(channel_for(parent), path, memory, graph, cache, device)
