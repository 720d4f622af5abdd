"""Writing a file whole or not at all."""

import os
import stat
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from edgepack._descriptor import Descriptor, opened_by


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
        with closing(nameless or opened_by(os.open, partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)) as file:
            if mode is not None:
                with suppress(OSError):  # Not every file system has permissions.
                    os.fchmod(file.number, stat.S_IMODE(mode))
            with open(file.number, "wb", closefd=False) as out:  # Which the caller may close.
                yield out
            os.fsync(file.number)
            if nameless:  # Only with a descriptor, which goes unused, does Python follow the link.
                os.link(f"/proc/self/fd/{file.number}", partial, src_dir_fd=file.number)
        partial.replace(target)
    except BaseException:
        with suppress(OSError):
            partial.unlink()
        raise
    # Nor can every folder be synchronised, or even read.
    with suppress(OSError), closing(opened_by(os.open, target.parent, os.O_RDONLY)) as folder:
        os.fsync(folder.number)


def _nameless_file(folder: Path) -> Descriptor | None:
    """Not even a kill leaves this behind. None where the file system has no such files, as with NFS."""
    if os.path.isdir("/proc/self/fd"):
        with suppress(OSError):
            return opened_by(os.open, folder, os.O_TMPFILE | os.O_WRONLY, 0o666)
    return None
