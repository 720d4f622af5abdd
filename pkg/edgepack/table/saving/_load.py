"""Reads a saved table into a reservation, or only checks it."""

from typing import NamedTuple

from edgepack._arguments import flag
from edgepack._errors import InputError
from edgepack._settings import Settings
from edgepack.memory._reservation import Reservation, reservation_for
from edgepack.table._graph import GraphTable
from edgepack.table._kinds import Table
from edgepack.table._stored import StoredGraph, check_graph, image_of
from edgepack.table._typed import TypedGraph
from edgepack.table.saving import _verify
from edgepack.table.saving._container import Path
from edgepack.table.saving._reader import reading
from edgepack.table.saving._recognize import require_graph, require_own_graph
from edgepack.table.saving._schema import GRAPH, ROWS, Description


def load(
    path: Path,
    memory: Reservation | None = None,
    *,
    placement: str | None = None,
    graph: GraphTable | TypedGraph | None = None,
    mmap: bool = False,
    progress: bool = True,
) -> Table:
    """Read what a table's ``save`` wrote, straight into a reservation.

    Every byte is checked on the way, and a file that is damaged or forged raises ``InputError``.

    Parameters
    ----------
    path : str or path
    memory : Reservation, optional
        By default that of ``graph``, or else a private one on "auto".
    placement : {"shard", "replicate"}, default "shard"
        With several GPUs: one copy spread over them, or a copy on each.
    graph : GraphTable or TypedGraph, optional
        For a feature or slot table: its graph, if that is in memory already, in any reservation. Otherwise the
        file's own copy is loaded too, as ``.graph``.
    mmap : bool
        Leave the table in its file, and read it from there as it is used. It may then be larger than memory, counts
        toward no limit, and works only on the CPU. A graph is still checked in full, but the values of features and
        slots are not read until they are gathered. The file may be replaced or deleted, but not written over.
    progress : bool
        Whether a long load shows a bar, if standard error is a terminal.

    Examples
    --------
    >>> graph = ep.GraphTable.from_edges([1, 1], [2, 3])
    >>> graph.save("graph.edgepack")
    >>> ep.FeatureTable(graph, [0.5, 1.5, 2.5]).save("features.edgepack")
    >>> loaded = ep.load("graph.edgepack")
    >>> loaded.degree([1]).tolist(), ep.load("features.edgepack", graph=loaded).gather([3]).tolist()
    ([2], [2.5])
    """
    placement = Settings.resolve(placement=placement).placement
    given = None if graph is None else check_graph(graph)
    mapped = flag(mmap, "mmap")
    with reading(path, flag(progress, "progress"), "loading") as reader:
        if given is None:
            require_own_graph(reader)
        else:
            require_graph(reader, given)
        memory = _memory_for(memory, given, mapped)

        def rows(of: StoredGraph) -> Table:
            return reader.mapped_rows(of, memory) if mapped else reader.rows(of, memory, placement)

        if given is not None:
            return rows(given)
        loaded = reader.mapped_graph(memory) if mapped else reader.graph(memory, placement)
        try:
            return loaded if reader.description.rows is None else rows(loaded)
        except BaseException:
            image_of(loaded).storage.discard()
            raise


def _memory_for(memory: Reservation | None, graph: StoredGraph | None, mapped: bool) -> Reservation:
    if memory is None and graph is not None and (not mapped or graph.memory.devices == ("cpu",)):
        memory = graph.memory
    if memory is None and mapped:
        return Reservation("cpu", preallocate=False)
    memory = reservation_for(memory)
    if mapped and memory.devices != ("cpu",):
        raise InputError(f"mmap=True works only on the CPU, but memory is on {', '.join(memory.devices)}")
    return memory


class FileSummary(NamedTuple):
    description: Description
    sizes: dict[str, int]  # Of the file's tensors.
    file_bytes: int
    histograms: list[list[int]]  # For each relation: how many degrees have each number of bits.
    slot_values: int


def check_file(path: Path, progress: bool = True) -> FileSummary:
    """Check a file as ``load`` would, keeping nothing but its names, and those not for long."""
    threads = Settings.resolve().threads
    with reading(path, progress, "checking") as reader:
        described = reader.description
        histograms: list[list[int]] = [[] for _ in described.graph.relations]
        if described.has_graph:
            histograms = _verify.upload_graph(described.graph, reader.discarded(GRAPH), threads)
            reader.names(threads)
        values = 0 if described.rows is None else _verify.upload_rows(described.rows, reader.discarded(ROWS), threads)
        return FileSummary(described, reader.file.sizes, reader.file.nbytes, histograms, values)
