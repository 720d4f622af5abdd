"""What every table has: an image in a reservation, which can be shared and saved."""

from abc import ABC, abstractmethod

from edgepack._arguments import flag
from edgepack._errors import system_errors
from edgepack.memory._reservation import Reservation
from edgepack.memory._sharing import TableHandle
from edgepack.memory.storage._storage import Storage
from edgepack.table.saving._container import Path
from edgepack.table.saving._save import Contents, save


class StoredTable(ABC):
    _kind: str
    _storage: Storage

    @property
    def memory(self) -> Reservation:
        """The reservation that holds the table."""
        return self._storage.memory

    @property
    def nbytes(self) -> int:
        """All that one copy of the table holds, before rounding up to pages."""
        return self._storage.nbytes

    def footprint(self) -> dict[str, int]:
        """``nbytes`` by part.

        A graph has "keys", "row_index" and "lists", and may have "weights", "times" and "edge_ids". A feature or
        slot table has "values", and may have "keys", "order" and "offsets".
        """
        return dict(self._storage.parts)

    def share(self) -> TableHandle:
        """A small, picklable handle with which this user's other processes can ``attach`` this one copy.

        It works for as long as any process holds the table. A feature or slot table's graph is shared with it.
        From now on the pages of neither spill.
        """
        with system_errors("share the table"):
            return self._share()

    def save(self, path: Path, *, graph: bool = True, progress: bool = True) -> None:
        """Write the table to one file, which ``load`` reads, in this release and every later one.

        A file of that name is replaced only once the new one is whole and on the disk. A feature or slot table's
        file includes its graph; with ``graph=False`` it does not, and ``load`` must be given that graph. With
        ``progress``, a long save shows a bar, if standard error is a terminal.
        """
        with system_errors("save the table"):
            save(path, self._contents(flag(graph, "graph")), flag(progress, "progress"))

    def __reduce__(self) -> str:
        return self.memory.__reduce__()

    @abstractmethod
    def _share(self) -> TableHandle: ...

    @abstractmethod
    def _contents(self, graph: bool) -> Contents: ...
