"""The life of a build whose edges arrive in chunks: its scratch space, its lock, and what a failure leaves of it."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from edgepack._arguments import flag, integer
from edgepack._errors import InputError
from edgepack._settings import Settings
from edgepack._sizes import parse_size
from edgepack._weak import WeakList
from edgepack.memory._reservation import Reservation, reservation_for
from edgepack.memory.storage._storage import Storage
from edgepack.table._build import host_scratch
from edgepack.table._format import Header
from edgepack.table._names import Names
from edgepack.table._staging import StagedGraph
from edgepack.table.pipeline._context import BuildContext
from edgepack.table.pipeline._image import ImageBuilder
from edgepack.table.pipeline._scratch import Scratch
from edgepack.table.saving._container import Path, file_name
from edgepack.table.saving._save import graph_contents, save


class ChunkedBuild:
    """``kind`` is "GraphTable" or "TypedGraph". The keywords are those of GraphBuilder."""

    def __init__(
        self,
        kind: str,
        *,
        memory: Reservation | None,
        placement: str | None,
        host_limit: int | str | None,
        temp_dir: str | os.PathLike[str] | None,
        progress: bool,
    ) -> None:
        self.kind, self._memory = kind, None if memory is None else reservation_for(memory)
        self._placement, self._progress = Settings.resolve(placement=placement).placement, flag(progress, "progress")
        limit = None if host_limit is None else integer(parse_size(host_limit, "host_limit"), "host_limit", 1)
        if temp_dir is not None and not (isinstance(temp_dir, str | os.PathLike) and os.path.isdir(temp_dir)):
            raise InputError(f"temp_dir must be a folder that exists, not {temp_dir!r}")
        self._scratch = Scratch(limit, None if temp_dir is None else os.path.abspath(temp_dir))
        self._lock = threading.RLock()
        self._work: StagedGraph | ImageBuilder | None = StagedGraph(self._scratch, borrows=False)  # None once closed.
        self.names: dict[str, Names] = {}  # These are known once the edges have been encoded.
        _builds.add(self)

    @contextmanager
    def staging(self) -> Iterator[StagedGraph]:
        with self._lock, host_scratch():
            if not isinstance(staged := self._open_work(), StagedGraph):
                raise InputError("the edges have been encoded, so none can be added; call build() again")
            try:
                yield staged
            finally:
                if staged.is_torn:
                    self.close()

    def store(self, memory: Reservation | None, near: str | None = None) -> tuple[Header, Storage, dict[str, Names]]:
        """Without a reservation here or in the constructor, the table gets a private one on the device ``near``."""
        with self._lock, host_scratch():
            self._open_work()
            memory = reservation_for(self._memory if memory is None else memory, near)
            with self._finishing(memory.settings.threads) as image:
                return *image.store(memory, self.kind, self._placement, self._progress), self.names

    def write(self, path: Path) -> Header:
        with self._lock, host_scratch():
            self._open_work()
            name, settings = file_name(path), Settings.resolve() if self._memory is None else self._memory.settings
            with self._finishing(settings.threads) as image:
                header = image.describe(self._progress)
                save(name, graph_contents(self.kind, header, image.read, self.names), self._progress)
            return header

    def close(self) -> None:
        with self._lock:
            self._work, self._memory = None, None
            self._scratch.close()

    def after_fork(self) -> None:
        """If another thread was at work on it, the child has that work half done, and nobody to finish it."""
        if self._lock.acquire(blocking=False):
            self._lock.release()
        else:
            self._lock = threading.RLock()
            self.close()

    @contextmanager
    def _finishing(self, threads: int) -> Iterator[ImageBuilder]:
        """Yields the encoded image. After an error in the block, other than Ctrl-C, the build stays open."""
        try:
            work = self._open_work()
            image = self._work = self._encode(work, threads) if isinstance(work, StagedGraph) else work
        except BaseException:  # The edges are partly consumed, so the build cannot be tried again.
            self.close()
            raise
        try:
            yield image
        except KeyboardInterrupt:
            self.close()
            raise
        self.close()

    def _encode(self, staged: StagedGraph, threads: int) -> ImageBuilder:
        context = BuildContext(self._scratch, threads, staged.num_ids, self._progress)
        with context.workers:
            self.names = staged.encode(image := ImageBuilder(context))
        return image

    def _open_work(self) -> StagedGraph | ImageBuilder:
        if self._work is None:
            raise InputError("the GraphBuilder is closed: it has built its table, or was stopped")
        return self._work


_builds = WeakList[ChunkedBuild]()


def _after_fork() -> None:
    for build in _builds:
        build.after_fork()


os.register_at_fork(after_in_child=_after_fork)
