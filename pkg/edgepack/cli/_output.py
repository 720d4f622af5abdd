"""Where a command writes its text. A file is written whole or not at all."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO

from edgepack._atomic import replacing
from edgepack._errors import InputError
from edgepack.io._files import OPENERS


@contextmanager
def writing(name: str | None, source: str = "") -> Iterator[IO[str]]:
    """The file ``name``, which must not be the command's ``source``; or for None, standard output."""
    try:
        with nullcontext(sys.stdout) if name is None else _text_file(name, source) as out:
            yield out
            out.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        where = "standard output" if name is None else name
        raise InputError(f"cannot write {where}: {error.strerror or error}") from error


def check_apart(name: str, source: str) -> None:
    if os.path.isfile(name) and os.path.exists(source) and os.path.samefile(name, source):
        raise InputError(f"the output, {name}, would replace the input")


@contextmanager
def _text_file(name: str, source: str) -> Iterator[IO[str]]:
    check_apart(name, source)
    compressor = OPENERS.get(Path(name).suffix.lower())
    with replacing(name) as file, io.TextIOWrapper(compressor(file, "wb") if compressor else file, "utf-8") as out:
        yield out
