"""The other end of ``share``."""

from edgepack._arguments import instance
from edgepack._errors import InputError, system_errors
from edgepack._version import __version__
from edgepack.memory._reservation import Reservation, reservation_for
from edgepack.memory._sharing import TableHandle
from edgepack.memory.sharing._socket import SharedTable, fetch
from edgepack.memory.storage._mapped import MappedStorage
from edgepack.memory.storage._storage import Storage
from edgepack.table._format import Header, RowsHeader
from edgepack.table._kinds import GRAPHS, Table, open_graph, open_rows
from edgepack.table._names import names_from_bytes
from edgepack.table._stored import check_graph


def attach(handle: TableHandle, memory: Reservation | None = None) -> Table:
    """Use a table that was shared on this machine, without copying it.

    ``memory`` says which devices read the table, and holds workspaces and results; the table's own bytes count
    only toward the limit of the reservation that built it. By default it is a private one on the CPU for a CPU
    table, and otherwise on "cuda". A feature or slot table brings its graph along, as ``.graph``.

    Examples
    --------
    >>> graph = ep.GraphTable.from_edges([1, 1], [2, 3])
    >>> ep.attach(graph.share()).degree([1]).tolist()
    [2]
    """
    with system_errors("attach the table"), fetch(instance(handle, "handle", TableHandle)) as shared:
        table, kind = shared.description["table"], shared.description["device"]
        if table["version"] != __version__:
            raise InputError(f"the table was shared by edgepack {table['version']}, and this is {__version__}")
        memory = reservation_for(memory, kind)
        if not memory.devices[0].startswith(kind):
            raise InputError(f"the shared table is on {kind!r}, and cannot be attached on {memory.devices[0]!r}")
        if table["kind"] in GRAPHS:
            header, arrays = Header.from_json(table["header"]), iter(shared.arrays())
            names = {node_type: names_from_bytes(next(arrays), next(arrays)) for node_type in table["named"]}
            return open_graph(table["kind"], header, _mapped(shared, memory, header.parts), names)
        alike = table["graph"]["on_host"] == (kind == "cpu")
        graph = check_graph(attach(TableHandle(table["graph"]["handle"]), memory if alike else None))
        rows = RowsHeader.from_json(table["header"])
        return open_rows(table["kind"], graph, rows, _mapped(shared, memory, rows.parts))


def _mapped(shared: SharedTable, memory: Reservation, parts: dict[str, int]) -> Storage:
    kind = MappedStorage if "file" in shared.description else Storage
    storage = kind(memory, shared.description["table"]["kind"], parts)
    storage.attach(shared)
    return storage
