"""GraphBuilder: a GraphTable from edges that arrive in chunks."""

import os
from typing import Self, overload

from edgepack._errors import InputError
from edgepack.memory._reservation import Reservation
from edgepack.memory.arrays._inputs import gpu_of
from edgepack.table._chunked_build import ChunkedBuild
from edgepack.table._graph import GraphTable
from edgepack.table._options import NAMELESS, EdgeOptions, NodeOptions
from edgepack.table.saving._container import Path


class GraphBuilder:
    """Takes edges in chunks, and builds the table that ``GraphTable.from_edges`` would from all of them at once.

    It is a context manager, and is closed once it has built its table.

    Parameters
    ----------
    direction, num_nodes, nodes, weight_bits, node_times, edge_ids, dedupe, memory, placement, stream
        As for ``GraphTable.from_edges``. An edge's id is its place among all that were added.
    host_limit : int or str, optional
        The host memory that it may use, such as ``"4GiB"``. The rest goes to temporary files.
    temp_dir : path, optional
        Their folder, by default that of ``tempfile``. It should be on a disk, which /tmp may not be.
    progress : bool
        Whether steps that take over a second show a bar, if standard error is a terminal.

    Examples
    --------
    >>> with ep.GraphBuilder(direction="both", host_limit="64MiB") as builder:
    ...     builder.add([10, 10], [20, 30], weights=[0.5, 2.0])
    ...     builder.add([30], [40], weights=[1.0])
    ...     graph = builder.build()
    >>> graph.num_nodes, graph.num_edges
    (4, 6)
    """

    def __init__(
        self,
        *,
        direction: str = "out",
        num_nodes: int | None = None,
        nodes: object = None,
        weight_bits: int | None = None,
        node_times: tuple[object, object] | None = None,
        edge_ids: bool = False,
        dedupe: bool = False,
        memory: Reservation | None = None,
        placement: str | None = None,
        stream: object = None,
        host_limit: int | str | None = None,
        temp_dir: str | os.PathLike[str] | None = None,
        progress: bool = True,
    ) -> None:
        edge_options = EdgeOptions(direction, dedupe, edge_ids, weight_bits)
        node_options = NodeOptions(num_nodes, nodes, node_times)
        self._stream, self._gpu = stream, gpu_of(nodes)
        self._build = ChunkedBuild(
            "GraphTable",
            memory=memory,
            placement=placement,
            host_limit=host_limit,
            temp_dir=temp_dir,
            progress=progress,
        )
        try:
            with self._build.staging() as staged:
                staged.add_node_type("", node_options, stream)
                staged.add_relation(NAMELESS, edge_options)
        except BaseException:
            self.close()
            raise

    def add(
        self, src: object, dst: object, *, weights: object = None, times: object = None, stream: object = None
    ) -> None:
        """Copy a chunk of edges. If one chunk has weights or times, all must. A chunk that is refused is not added."""
        with self._build.staging() as staged:
            staged.add_edges(NAMELESS, src, dst, weights, times, self._stream if stream is None else stream)
            self._gpu = next((gpu for gpu in (self._gpu, gpu_of(src), gpu_of(dst)) if gpu is not None), None)

    @overload
    def build(self, *, memory: Reservation | None = None, to: None = None) -> GraphTable: ...
    @overload
    def build(self, *, to: Path) -> None: ...
    def build(self, *, memory: Reservation | None = None, to: Path | None = None) -> GraphTable | None:
        """Sort and encode the edges, and put the table into ``memory``, by default the builder's.

        With ``to``, it goes straight into that file instead, as ``save`` would write it, and nothing is returned. The
        table is then never in memory, so with a ``host_limit`` it may be of any size.

        If the table does not fit or cannot be written, the work is kept, and this can be called again.
        """
        if to is not None:
            if memory is not None:
                raise InputError("give memory or to, not both; ep.load puts a saved table into a reservation")
            self._build.write(to)
            return None
        return GraphTable(*self._build.store(memory, None if self._gpu is None else f"cuda:{self._gpu}"))

    def close(self) -> None:
        """Free the memory and the temporary files."""
        self._build.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> str:
        raise InputError("a GraphBuilder cannot be pickled; send the chunks to the process that has it")
