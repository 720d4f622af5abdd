"""Where a command writes its text. A file is written whole or not at all."""

import io
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from edgepack._atomic import replacing
from edgepack._errors import EdgepackError, InputError
from edgepack.cli._terminal import for_stream
from edgepack.io._files import OPENERS


@contextmanager
def writing(name: str | None) -> Iterator[IO[str]]:
    """Opens the file ``name``, or standard output if it is None."""
    where = "standard output" if name is None else name
    try:
        with _standard_output() if name is None else _text_file(name) as out:
            yield out
    except (BrokenPipeError, EdgepackError):
        raise
    except OSError as error:
        raise InputError(f"cannot write {where}: {error.strerror or error}") from error
    except UnicodeEncodeError as error:
        advice = "; set PYTHONIOENCODING=utf-8, or use --json" * (name is None)
        problem = f"{error.encoding} cannot encode {error.object[error.start]!a}"
        raise InputError(f"cannot write {where}: {problem}{advice}") from error


def check_writable(name: str) -> None:
    """Reading may take hours, so a bad output is refused before it."""
    target = Path(os.path.realpath(name))
    if name == "-" or not os.path.basename(name) or os.path.isdir(target):
        raise InputError(f"the output must be the name of a file, not {name!r}")
    try:
        with suppress(FileNotFoundError):
            if not target.is_file():
                target.stat()  # A pipe or a device needs no room in its folder.
                return
        tempfile.TemporaryFile(dir=target.parent).close()
    except OSError as error:
        raise InputError(f"cannot write {name}: {error.strerror or error}") from error


def print_message(message: str) -> None:
    """Prints one line on standard error. If that fails too, only the exit status is left to tell."""
    if sys.stderr is not None:
        try:
            print(f"edgepack: {for_stream(message, sys.stderr)}", file=sys.stderr, flush=True)
        except OSError:
            discard(sys.stderr)


def print_error(error: EdgepackError, as_json: bool) -> None:
    if as_json:
        with suppress(InputError, BrokenPipeError), writing(None) as out:  # The first error is the one to report.
            print(json.dumps({"error": type(error).__name__, "message": str(error)}), file=out)
    print_message(str(error))


def discard(stream: IO[str]) -> None:
    """Send the rest of a stream nowhere, including what Python flushes on exit."""
    with suppress(OSError), open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


@contextmanager
def _standard_output() -> Iterator[IO[str]]:
    out = sys.stdout
    if out is None or out.closed:
        raise InputError("cannot write standard output: it is closed")
    try:
        if isinstance(out, io.TextIOWrapper) and out.errors == "strict":
            out.reconfigure(errors="surrogateescape")  # The name of a file is any bytes, and goes out as it came in.
        yield out
        out.flush()
    except EdgepackError:
        raise
    except OSError:
        discard(out)
        raise


@contextmanager
def _text_file(name: str) -> Iterator[IO[str]]:
    compressor = OPENERS.get(Path(name).suffix.lower())
    with replacing(name) as file, io.TextIOWrapper(compressor(file, "wb") if compressor else file, "utf-8") as out:
        yield out
