"""Which files a path stands for, and their bytes."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from edgepack._errors import InputError
from edgepack._progress import Advance

OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
BLOCK = 1 << 20  # Text is read this many bytes at a time.
LONGEST_LINE = 1 << 24


class BadLine(Exception):
    """A line that cannot be read. ``reading`` turns it into an ``InputError`` that names the file."""

    def __init__(self, number: int, cause: str) -> None:
        super().__init__(f"line {number}: {cause}")


class Block(NamedTuple):
    """Whole lines, each of which ends in a line feed."""

    first: int  # Its first line has this number.
    text: bytes

    def lines(self) -> Iterator[tuple[int, str]]:
        # Only ids matter, so a comment in another encoding does no harm.
        return enumerate((line[:-1].decode(errors="surrogateescape") for line in io.BytesIO(self.text)), self.first)


@dataclass(frozen=True)
class Source:
    """An open file, decompressed."""

    path: str
    stream: io.BufferedReader
    size: int | None  # This is the size on disk, or None for a pipe.
    show_progress: Callable[[], None]

    @property
    def compressed(self) -> bool:
        return os.path.splitext(self.path)[1].lower() in OPENERS

    @property
    def suffix(self) -> str:
        """The format's suffix, which for edges.csv.gz is .csv."""
        stem, last = os.path.splitext(self.path.lower())
        return os.path.splitext(stem)[1] if last in OPENERS else last

    def blocks(self) -> Iterator[Block]:
        number, rest = 1, self.stream.read(len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8)
        while more := self.stream.read(BLOCK):
            self.show_progress()
            room = LONGEST_LINE - len(rest)
            if len(more) > room and len(re.split(b"[\r\n]", more, maxsplit=1)[0]) > room:
                cause = f"it is longer than {LONGEST_LINE >> 20} MiB, the limit for a line"
                raise BadLine(number, f"{cause}; write one edge a line")
            # A carriage return at the very end may be half of a line break.
            if end := more.rfind(b"\n") + 1 or more.rfind(b"\r", 0, -1) + 1:
                text, rest = _with_line_feeds(rest + memoryview(more)[:end]), more[end:]
                yield Block(number, text)
                number += int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))
            else:
                rest += more
        if rest:
            yield Block(number, _with_line_feeds(rest + b"\n"))


def _with_line_feeds(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


@contextmanager
def _naming_file(path: str) -> Iterator[None]:
    try:
        yield
    except BadLine as error:
        raise InputError(f"{path}, {error}") from None
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error


@contextmanager
def reading(path: str, advance: Advance = int) -> Iterator[Source]:
    """``advance`` is told of the bytes read from the disk. An error in the ``with`` block names the file."""
    opener = OPENERS.get(Path(path).suffix.lower(), nullcontext)
    with _naming_file(path), open(path, "rb") as raw, opener(raw) as stream:
        size = os.fstat(raw.fileno()).st_size if raw.seekable() else None
        yield Source(path, stream, size, _progress_callback(raw, advance))


def _progress_callback(raw: IO[bytes], advance: Advance) -> Callable[[], None]:
    done = 0

    def follow() -> None:
        nonlocal done
        if raw.seekable() and (position := raw.tell()) > done:
            advance(position - done)
            done = position

    return follow


def file_name(path: object, name: str) -> str:
    if not isinstance(path, str | os.PathLike) or "\0" in os.fsdecode(path):
        raise InputError(f"{name} must be the name of a file, not {path!r}")
    return os.fsdecode(path)


def parts_of(path: str) -> list[str]:
    """Lists the file itself, or a folder's files in natural order, without the markers of Hadoop and Spark."""
    if not os.path.isdir(path):
        return [path]
    if not (parts := list(_files_under(path))):
        raise InputError(f"the folder {path} holds no file to read")
    known = set(parts)
    for part in parts:
        plain, suffix = os.path.splitext(part)
        if suffix.lower() in OPENERS and plain in known:
            raise InputError(f"{part} seems to be a copy of {plain}; remove one, or their rows would be read twice")
    return parts


def is_part(name: str) -> bool:
    """Whether a folder's entry of this name is read."""
    return not name.startswith((".", "_")) and not name.endswith(".crc")


def _files_under(folder: str) -> Iterator[str]:
    with _naming_file(folder):
        names = list(filter(is_part, os.listdir(folder)))
    for name in sorted(names, key=lambda name: (re.sub("[0-9]+", lambda digits: digits[0].zfill(40), name), name)):
        path = os.path.join(folder, name)
        if not os.path.isdir(path):
            yield path
        elif "=" in name:
            yield from _files_under(path)
        else:
            raise InputError(f"{folder} holds the folder {name}, which is not a partition such as day=1")


def total_size(paths: list[str]) -> int | None:
    return sum(os.path.getsize(path) for path in paths if os.path.isfile(path)) or None
