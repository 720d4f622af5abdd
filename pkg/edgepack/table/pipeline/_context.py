"""What every step of a build works with: scratch space, threads, a size for pieces of work, and a progress bar."""

from contextlib import AbstractContextManager

from edgepack._progress import Advance, progress_bar
from edgepack._workers import Workers
from edgepack.table.pipeline._scratch import Scratch

# In words. A piece takes milliseconds, so Ctrl-C is prompt and temporaries are small.
_SMALLEST_PIECE, _LARGEST_PIECE = 2**16, 2**19
_COPIES_OF_A_PIECE = 4  # So many exist while a thread works on it.
_LIMIT_PER_THREAD = 2**24  # A quarter of these bytes holds a run and all that is made from it.


class BuildContext:
    """``ids`` is roughly how many node ids the build will see. The steps must run inside ``with context.workers``."""

    def __init__(self, scratch: Scratch, threads: int, ids: int, progress: bool) -> None:
        spare_bytes = ids // 2
        if scratch.limit is not None:
            threads = min(threads, scratch.limit // _LIMIT_PER_THREAD)
            spare_bytes = min(spare_bytes, scratch.limit // 4)
        worth_threads = threads > 1 and ids > 2 * _SMALLEST_PIECE
        self.scratch, self.workers = scratch, Workers("edgepack-build", threads if worth_threads else 0)
        affordable = spare_bytes // (8 * _COPIES_OF_A_PIECE * self.workers.in_flight)
        self.piece_size = min(max(affordable, _SMALLEST_PIECE), _LARGEST_PIECE)
        self._progress = progress

    def progress(self, label: str, total: int, unit: str = " edges") -> AbstractContextManager[Advance]:
        return progress_bar(self._progress, label, total, unit)
