"""The other end of ``share``."""

from typing import Any

from edgepack._arguments import instance
from edgepack._errors import InputError
from edgepack._version import __version__
from edgepack.memory._reservation import Reservation, reservation_for
from edgepack.memory._sharing import TableHandle, fetch
from edgepack.memory._storage import Storage
from edgepack.table._format import Header
from edgepack.table._graph import GraphTable
from edgepack.table._typed import TypedGraph


def attach(handle: TableHandle, memory: Reservation | None = None) -> Any:
    """Use a table that was shared on this machine, without copying it.

    ``memory`` says which devices read the table, and holds workspaces and results; the table's own bytes count
    only toward the limit of the reservation that built it. By default it is a private one on the CPU for a CPU
    table, and otherwise on "cuda".

    Examples
    --------
    >>> graph = ep.GraphTable.from_edges([1, 1], [2, 3])
    >>> ep.attach(graph.share()).degree([1]).tolist()
    [2]
    """
    with fetch(instance(handle, "handle", TableHandle)) as parcel:
        table, kind = parcel.description["table"], parcel.description["device"]
        if table["version"] != __version__:
            raise InputError(f"the table was shared by edgepack {table['version']}, and this is {__version__}")
        memory = reservation_for(memory, kind)
        if not memory.devices[0].startswith(kind):
            raise InputError(f"the shared table is on {kind!r}, and cannot be attached on {memory.devices[0]!r}")
        header = Header.from_json(table["header"])
        storage = Storage(memory, table["kind"], header.parts)
        storage.attach(parcel)
    return {"GraphTable": GraphTable, "TypedGraph": TypedGraph}[table["kind"]](header, storage)
