"""How a table travels inside a pickled loader, store or model."""

import tempfile
import weakref
from multiprocessing.context import get_spawning_popen
from pathlib import Path
from typing import Any

from edgepack.backend._devices import gpu_is_usable
from edgepack.integrations.pyg._devices import private_memory
from edgepack.memory._sharing import TableHandle
from edgepack.partition._part import Part
from edgepack.table._attach import attach
from edgepack.table._features import FeatureTable
from edgepack.table._stored import StoredGraph
from edgepack.table.saving._load import load


class _Pickled:
    """Unpickles as the table. A process that is being spawned maps the one copy; any other pickle holds its bytes."""

    def __init__(self, table: StoredGraph | FeatureTable) -> None:
        self._table = table

    def __reduce__(self) -> tuple[Any, ...]:
        table, device = self._table, self._table.memory.devices[0]
        if isinstance(table, Part):
            table.__reduce__()  # It refuses.
        if get_spawning_popen() is not None:
            return _attach, (table.share(), device)
        graph = pickled(table.graph) if isinstance(table, FeatureTable) else None
        with tempfile.TemporaryDirectory() as folder:
            table.save(path := Path(folder, "table"), graph=graph is None, progress=False)
            return _load, (path.read_bytes(), device, graph)

    def __deepcopy__(self, memo: object) -> StoredGraph | FeatureTable:
        return self._table  # It never changes.


# A pickler keeps what it has met, so it writes each table once, however many stores have it.
_in_use: "weakref.WeakValueDictionary[int, _Pickled]" = weakref.WeakValueDictionary()


def pickled(table: StoredGraph | FeatureTable) -> object:
    """What stands for the table in the result of ``__getstate__``."""
    return _in_use.setdefault(id(table), _Pickled(table))


def _attach(handle: TableHandle, device: str) -> Any:
    return attach(handle, private_memory(device))


def _load(saved: bytes, device: str, graph: Any) -> Any:
    device = device if device == "cpu" or gpu_is_usable(device) else "cpu"  # It may be opened on another machine.
    shares_memory = graph is not None and device in graph.memory.devices
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "table")).write_bytes(saved)
        return load(path, graph.memory if shares_memory else private_memory(device), graph=graph, progress=False)
