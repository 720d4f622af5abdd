"""GraphBuilder: a GraphTable from edges that arrive in chunks."""

import dataclasses
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self, overload

import numpy as np
from numpy.typing import NDArray

from edgepack._arguments import flag, integer
from edgepack._errors import InputError
from edgepack._settings import Settings
from edgepack._sizes import parse_size
from edgepack._weak import WeakList
from edgepack.memory._reservation import Reservation, reservation_for
from edgepack.memory.arrays._inputs import gpu_of
from edgepack.table._build import (
    NAMELESS,
    EdgeOptions,
    NodeOptions,
    any_unsigned,
    check_weight_bits,
    host_scratch,
    read_node_times,
)
from edgepack.table._edges import Ids
from edgepack.table._format import Header
from edgepack.table._graph import GraphTable
from edgepack.table._names import Names
from edgepack.table._time_types import common_time_type
from edgepack.table.pipeline._context import BuildContext
from edgepack.table.pipeline._image import ImageBuilder
from edgepack.table.pipeline._node_times import GivenNodeTimes
from edgepack.table.pipeline._records import Edges
from edgepack.table.pipeline._scratch import Scratch
from edgepack.table.pipeline._vectors import ChunkedVector, RecodedVector, Vector
from edgepack.table.saving._container import Path, file_name
from edgepack.table.saving._save import graph_contents, save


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
        self._options = EdgeOptions(direction, dedupe, edge_ids=edge_ids, weight_bits=check_weight_bits(weight_bits))
        self._nodes = NodeOptions(num_nodes, None)
        self._memory = None if memory is None else reservation_for(memory)
        self._placement = Settings.resolve(placement=placement).placement
        self._stream, self._progress = stream, flag(progress, "progress")
        limit = None if host_limit is None else integer(parse_size(host_limit, "host_limit"), "host_limit", 1)
        if temp_dir is not None and not (isinstance(temp_dir, str | os.PathLike) and os.path.isdir(temp_dir)):
            raise InputError(f"temp_dir must be a folder that exists, not {temp_dir!r}")
        with host_scratch():
            self._node_times = _copied(read_node_times(node_times, "", stream))
            extra = NodeOptions(num_nodes, nodes).extra(self._node_times, stream)
            self._nodes.check(extra)

        self._scratch = Scratch(limit, None if temp_dir is None else os.path.abspath(temp_dir))
        self._lock, self._closed = threading.RLock(), False
        self._vectors: dict[str, ChunkedVector] = {}  # The columns that the first chunk had.
        self._time_extremes: dict[np.dtype[Any], NDArray[Any]] = {}
        self._unsigned, self._gpu = any_unsigned(extra), gpu_of(nodes)
        self._image: ImageBuilder | None = None
        self._names: dict[str, Names] = {}
        self._codes: NDArray[np.uint32] | None = None  # With names, each id that was added stands for `codes[id]`.
        self._extra = ChunkedVector(self._scratch)
        with host_scratch():
            for ids in extra.values():
                self._extra.commit(self._extra.write(ids))
        _builders.add(self)

    def add(
        self, src: object, dst: object, *, weights: object = None, times: object = None, stream: object = None
    ) -> None:
        """Copy a chunk of edges. If one chunk has weights or times, all must. A chunk that is refused is not added."""
        with self._lock, host_scratch():
            self._check_open()
            if self._image is not None:
                raise InputError("the edges have been encoded, so none can be added; call build() again")
            options = dataclasses.replace(self._options, weights=weights, times=times)
            edges = options.read(src, dst, self._stream if stream is None else stream)
            ends = {"src": edges.src, "dst": edges.dst}
            self._nodes.check(ends)
            columns = ends | {name: c for name in ("weights", "times") if (c := getattr(edges, name)) is not None}
            for name in sorted(self._vectors.keys() ^ columns.keys()) if self._vectors else ():
                has, lacks = ("this chunk", "the first") if name in columns else ("the first chunk", "this one")
                raise InputError(f"{has} has {name}, but {lacks} has none")
            extremes = self._time_extremes if edges.times is None else self._with_times(edges.times)

            vectors = self._vectors or {name: ChunkedVector(self._scratch) for name in columns}
            written = {name: vectors[name].write(values) for name, values in columns.items()}
            try:
                for name, spans in written.items():
                    vectors[name].commit(spans)
                self._vectors, self._time_extremes = vectors, extremes
                self._unsigned |= any_unsigned(ends)
            except BaseException:  # Ctrl-C between two columns would leave them of different lengths.
                self.close()
                raise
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
            self._write(to)
            return None
        with self._lock, host_scratch():
            self._check_open()
            near = None if self._gpu is None else f"cuda:{self._gpu}"
            memory = reservation_for(self._memory if memory is None else memory, near)
            with self._finishing(memory.settings.threads) as image:
                stored = image.store(memory, "GraphTable", self._placement, self._progress)
            return GraphTable(*stored, self._names)

    def close(self) -> None:
        """Free the memory and the temporary files."""
        with self._lock:
            self._closed, self._image, self._memory = True, None, None
            self._scratch.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> str:
        raise InputError("a GraphBuilder cannot be pickled; send the chunks to the process that has it")

    def _add_nodes(self, ids: Ids) -> None:
        """Adds to ``nodes``, for a reader that finds isolated nodes among the edges."""
        with self._lock, host_scratch():
            self._check_open()
            self._nodes.check({"nodes": ids})
            self._extra.commit(self._extra.write(ids))
            self._unsigned |= any_unsigned({"nodes": ids})

    def _write(self, path: Path) -> Header:
        with self._lock, host_scratch():
            self._check_open()
            name, settings = file_name(path), Settings.resolve() if self._memory is None else self._memory.settings
            with self._finishing(settings.threads) as image:
                header = image.describe(self._progress)
                save(name, graph_contents("GraphTable", header, image.read, self._names), self._progress)
            return header

    @contextmanager
    def _finishing(self, threads: int) -> Iterator[ImageBuilder]:
        """Yields the encoded image. After an error in the block, other than Ctrl-C, the builder stays open."""
        try:
            self._image = self._image or self._encode(threads)
        except BaseException:  # The edges are partly consumed, so the build cannot be tried again.
            self.close()
            raise
        try:
            yield self._image
        except KeyboardInterrupt:
            self.close()
            raise
        self.close()

    def _encode(self, threads: int) -> ImageBuilder:
        codes = self._codes
        vectors = self._vectors or {"src": ChunkedVector(self._scratch), "dst": ChunkedVector(self._scratch)}
        ids = [vectors["src"], vectors["dst"], self._extra]
        for vector in ids:
            vector.dtype = np.dtype(np.uint32 if vector.narrow else np.uint64)
        if "weights" in vectors:
            vectors["weights"].dtype = np.dtype(np.float64)
        if "times" in vectors:
            vectors["times"].dtype = _time_type(self._time_extremes)
        src, dst = (vector if codes is None else RecodedVector(vector, codes) for vector in ids[:2])
        options, count = self._options, self._nodes.num_nodes if codes is None else len(codes)
        weights, times = vectors.get("weights"), vectors.get("times")
        edges: Edges[Vector] = Edges(
            src,
            dst,
            options.direction,
            bool(options.dedupe),
            weights,
            times,
            bool(options.edge_ids),
            options.weight_bits,
        )
        context = BuildContext(self._scratch, threads, sum(map(len, ids)), self._progress)
        with context.workers:
            image = ImageBuilder(context)
            image.add_nodes("", ids if count is None else count, self._unsigned and codes is None, self._node_times)
            image.add_edges(NAMELESS, edges)
        return image

    def _with_times(self, times: Ids) -> dict[np.dtype[Any], NDArray[Any]]:
        """The least and greatest time of each type, with these among them, if one type holds them all."""
        ends = np.array([times.min(), times.max()]) if len(times) else times.copy()
        ends = np.sort(np.concatenate([self._time_extremes.get(times.dtype, ends), ends]))
        extremes = self._time_extremes | {times.dtype: np.concatenate([ends[:1], ends[-1:]])}
        _time_type(extremes)
        return extremes

    def _check_open(self) -> None:
        if self._closed:
            raise InputError("the GraphBuilder is closed: it has built its table, or was stopped")

    def _after_fork(self) -> None:
        """If another thread was at work on it, the child has that work half done, and nobody to finish it."""
        if self._lock.acquire(blocking=False):
            self._lock.release()
        else:
            self._lock = threading.RLock()
            self.close()


def add_isolated_nodes(builder: GraphBuilder, ids: Ids) -> None:
    builder._add_nodes(ids)


def give_names(builder: GraphBuilder, names: Names, codes: NDArray[np.uint32], node_times: object) -> None:
    """Each id that was added stands for the key ``codes[id]``. The keys of ``node_times`` are final ones."""
    builder._names, builder._codes, builder._node_times = {"": names}, codes, read_node_times(node_times, "", None)


def write_table(builder: GraphBuilder, path: Path) -> Header:
    """Does what ``builder.build(to=path)`` does, and returns what it wrote."""
    return builder._write(path)


def has_names(builder: GraphBuilder) -> bool:
    return bool(builder._names)


def _copied(given: GivenNodeTimes | None) -> GivenNodeTimes | None:
    return given and given._replace(keys=given.keys.copy(), times=given.times.copy())


_builders = WeakList[GraphBuilder]()


def _after_fork() -> None:
    for builder in _builders:
        builder._after_fork()


os.register_at_fork(after_in_child=_after_fork)


def _time_type(extremes: dict[np.dtype[Any], NDArray[Any]]) -> np.dtype[Any]:
    """The type that holds every chunk's times. That of an empty chunk counts only if all chunks are empty."""
    given = [times for times in extremes.values() if len(times)]
    return common_time_type(given, "the chunks' times") if given else next(iter(extremes))
