"""Writing a command's file, whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from edgepack._errors import InputError
from edgepack.io._text import _OPENERS


@contextmanager
def replacing(name: str, source: str) -> Iterator[IO[str]]:
    """Text that takes the name once the block has ended well. A pipe or a device is written in place."""
    opener = _OPENERS.get(Path(name).suffix.lower(), open)
    try:
        if os.path.exists(name) and not os.path.isfile(name):
            with opener(name, "wt", encoding="utf-8") as out:
                yield out
            return
        if os.path.exists(name) and os.path.exists(source) and os.path.samefile(name, source):
            raise InputError(f"the output, {name}, would replace the input")
        target = Path(os.path.realpath(name))
        partial = target.parent / f".edgepack-{os.urandom(8).hex()}.partial"
        try:
            with opener(partial, "xt", encoding="utf-8") as out:
                yield out
            with partial.open("rb") as written:
                os.fsync(written.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"cannot write {name}: {error.strerror or error}") from error
