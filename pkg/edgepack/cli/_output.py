"""Where a command writes its text. A file is written whole or not at all."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO

from edgepack._errors import InputError
from edgepack.io._files import OPENERS


@contextmanager
def writing(name: str | None, source: str) -> Iterator[IO[str]]:
    """The file ``name``, which must not be the command's ``source``; or for None, standard output."""
    try:
        with nullcontext(sys.stdout) if name is None else _replacing(name, source) as out:
            yield out
            out.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        where = "standard output" if name is None else name
        raise InputError(f"cannot write {where}: {error.strerror or error}") from error


@contextmanager
def _replacing(name: str, source: str) -> Iterator[IO[str]]:
    """The text takes the name once the block has ended well. A pipe or a device is written in place."""
    opener, target = OPENERS.get(Path(name).suffix.lower(), open), Path(name)
    if target.exists() and not target.is_file():
        with opener(target, "wt", encoding="utf-8") as out:
            yield out
        return
    if target.exists() and os.path.exists(source) and target.samefile(source):
        raise InputError(f"the output, {name}, would replace the input")
    target = Path(os.path.realpath(target))
    partial = target.with_name(f".edgepack-{os.urandom(8).hex()}.partial")
    try:
        with opener(partial, "xt", encoding="utf-8") as out:
            yield out
        with partial.open("rb") as written:
            os.fsync(written.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
