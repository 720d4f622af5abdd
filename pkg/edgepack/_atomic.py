"""Writing a file whole or not at all."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: str) -> Iterator[BinaryIO]:
    """What is written takes the name once the block has ended well, and is on the disk by then.

    An old file's permissions are kept, and a link is followed. A pipe or a device is written in place.
    """
    try:
        mode = os.stat(path).st_mode
    except FileNotFoundError:
        mode = None
    if (mode is not None and not stat.S_ISREG(mode)) or not os.path.basename(path):
        with open(path, "wb") as out:
            yield out
        return

    target = Path(os.path.realpath(path))
    partial = target.with_name(f".edgepack-{os.urandom(8).hex()}.partial")
    try:
        nameless = _nameless_file(target.parent)
        with nameless or open(partial, "xb") as file:
            if mode is not None:
                with suppress(OSError):  # Not every file system has permissions.
                    os.fchmod(file.fileno(), stat.S_IMODE(mode))
            with open(file.fileno(), "wb", closefd=False) as out:  # Which the caller may close.
                yield out
            os.fsync(file.fileno())
            if nameless:  # Only with a descriptor, which goes unused, does Python follow the link.
                os.link(f"/proc/self/fd/{file.fileno()}", partial, src_dir_fd=file.fileno())
        partial.replace(target)
    except BaseException:
        with suppress(OSError):
            partial.unlink()
        raise
    with suppress(OSError):  # Nor can every folder be synchronised, or even read.
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _nameless_file(folder: Path) -> BinaryIO | None:
    """Not even a kill leaves this behind. None where the file system has no such files, as with NFS."""
    if os.path.isdir("/proc/self/fd"):
        with suppress(OSError):
            return open(folder, "wb", opener=lambda name, _: os.open(name, os.O_TMPFILE | os.O_WRONLY, 0o666))
    return None
