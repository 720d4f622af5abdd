"""A safetensors file of byte strings, with a version and checksums. docs/format.md specifies it.

The safetensors library wants whole tensors in host memory, so the few lines of its framing are spelled out here.
"""

import hashlib
import json
import os
import stat
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgepack._atomic import replacing
from edgepack._errors import InputError
from edgepack._forks import cached_property
from edgepack._progress import progress_bar
from edgepack._version import __version__
from edgepack.backend._check import crc32c

VERSION = 2
BLOCK = 2**20  # The bytes of a tensor that one checksum covers.

_SIGNATURE = b'{"__metadata__":{"format":"edgepack"'
_CHECKSUMS = "checksums"
_MAX_HEADER = 100_000_000  # The safetensors library has the same limit.

Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]


class DamageError(Exception):
    """What is wrong with a file. ``opened`` makes it an InputError with the file's name."""


class OutgoingTensor(NamedTuple):
    size: int
    read: Callable[[int, NDArray[np.uint8]], None]  # Fills an array from an offset.


def blocks(size: int) -> range:
    """The offsets of the blocks of a tensor of ``size`` bytes."""
    return range(0, size, BLOCK)


def write(path: Path, metadata: Mapping[str, str], tensors: Mapping[str, OutgoingTensor], progress: bool) -> None:
    name = file_name(path)
    sizes = {key: tensor.size for key, tensor in tensors.items()}
    header = _header(metadata, sizes | {_CHECKSUMS: 4 * (sum(len(blocks(size)) for size in sizes.values()) + 1)})
    checksums, buffer = [], np.empty(BLOCK, np.uint8)
    try:
        with replacing(name) as out, progress_bar(progress, "saving", sum(sizes.values()), "B") as advance:
            out.write(header)
            for tensor in tensors.values():
                for offset in blocks(tensor.size):
                    block = buffer[: tensor.size - offset]
                    tensor.read(offset, block)
                    checksums.append(crc32c(block.data))
                    out.write(block.data)
                    advance(len(block))
            out.write(np.array([*checksums, crc32c(header)], "<u4").data)
    except OSError as error:
        raise InputError(f"cannot write {name}: {error.strerror or error}") from error


def _header(metadata: Mapping[str, str], sizes: Mapping[str, int]) -> bytes:
    entries: dict[str, object] = {
        "__metadata__": {"format": "edgepack", "version": str(VERSION), "writer": f"edgepack {__version__}", **metadata}
    }
    for (key, size), end in zip(sizes.items(), accumulate(sizes.values()), strict=True):
        entries[key] = {"dtype": "U8", "shape": [size], "data_offsets": [end - size, end]}
    text = json.dumps(entries, separators=(",", ":")).encode()
    text += b" " * (-(8 + len(text)) % 64)
    if len(text) > _MAX_HEADER:
        raise InputError(f"the table's description takes {len(text)} bytes; a file holds at most {_MAX_HEADER}")
    return len(text).to_bytes(8, "little") + text


def is_saved_table(path: Path) -> bool:
    """Whether ``load`` is the reader to try. Either of two marks will do, so that damage gets its own error."""
    try:
        if not os.path.isfile(path):  # Looking into a pipe would use it up.
            return False
        with open(path, "rb") as file:
            return _is_marked(file.read(8 + len(_SIGNATURE)))
    except OSError:
        return False


def _is_marked(start: bytes) -> bool:
    return start[4:9] == b"\0\0\0\0{" or start[9:] == _SIGNATURE[1:]


@contextmanager
def opened(path: Path) -> Iterator["Container"]:
    name = file_name(path)
    try:
        if not stat.S_ISREG(os.stat(name).st_mode):
            raise InputError(f"{name} is a folder, a pipe or a device; a saved table is a regular file")
        with open(name, "rb", buffering=0) as file:
            yield Container(name, file.fileno())
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror or error}") from error
    except DamageError as error:
        raise InputError(f"{name} is damaged: {error}") from None


class Container:
    """An open file whose header has been checked. Any thread may read it."""

    def __init__(self, name: str, descriptor: int) -> None:
        self.name, self.descriptor, self.status = name, descriptor, os.fstat(descriptor)
        self.nbytes = self.status.st_size
        header = self._read_header()
        entries = parse_json(header[8:], "its header")
        self.version, self.metadata = self._check_version(entries.pop("__metadata__", None))
        self.sizes = _tensor_sizes(entries)  # In the file's order.
        if (expected := len(header) + sum(self.sizes.values())) != self.nbytes:
            problem = "it is cut short" if self.nbytes < expected else "something follows its end"
            raise DamageError(f"{problem}: it has {self.nbytes} bytes, and its header describes {expected}")
        self.starts = dict(zip(self.sizes, accumulate(self.sizes.values(), initial=len(header)), strict=False))

        last, size = self.sizes.popitem() if self.sizes else (None, 0)
        *starts, count = accumulate((len(blocks(size)) for size in self.sizes.values()), initial=0)
        if (last, size) != (_CHECKSUMS, 4 * (count + 1)):
            raise DamageError("it does not end in a checksum for each block")
        self._first_blocks = dict(zip(self.sizes, starts, strict=True))
        self._checksums = np.frombuffer(self._bytes(self.nbytes - size, size), "<u4")
        if crc32c(header) != self._checksums[-1]:
            raise DamageError("its header does not match its checksum")

    @cached_property
    def fingerprint(self) -> str:
        """A short hash of the checksums, and so of the whole file."""
        return hashlib.blake2b(self._checksums.data, digest_size=6).hexdigest()

    def read_block(self, tensor: str, offset: int, out: memoryview) -> None:
        self.read_unchecked(tensor, offset, out)
        if not self._matches(tensor, offset, out):
            start = self.starts[tensor] + offset
            raise DamageError(f"bytes {start} to {start + len(out) - 1}, of {tensor}, do not match their checksum")

    def read_unchecked(self, tensor: str, offset: int, out: memoryview) -> None:
        self._read(self.starts[tensor] + offset, out)

    def holds(self, tensor: str, data: memoryview) -> bool:
        """Whether the tensor equals ``data``, going by its size and checksums alone."""
        return self.sizes.get(tensor) == len(data) and all(
            self._matches(tensor, offset, data[offset:][:BLOCK]) for offset in blocks(len(data))
        )

    def _matches(self, tensor: str, offset: int, block: memoryview) -> bool:
        return crc32c(block) == int(self._checksums[self._first_blocks[tensor] + offset // BLOCK])

    def _read_header(self) -> bytes:
        start = self._bytes(0, min(8 + len(_SIGNATURE), self.nbytes))
        if not _is_marked(start):
            what = "read_edges reads files of edges" if len(start) > 8 else f"it has only {len(start)} bytes"
            raise InputError(f"{self.name} is not a saved table: {what}")
        size = int.from_bytes(start[:8], "little")
        if size > _MAX_HEADER:
            raise DamageError(f"it claims a header of {size} bytes")
        if 8 + size > self.nbytes:
            raise DamageError(f"it is cut short: it has {self.nbytes} bytes, and its header alone takes {8 + size}")
        return self._bytes(0, 8 + size)

    def _check_version(self, metadata: object) -> tuple[int, dict[str, Any]]:
        """This is checked first, because a later version is free to change everything else."""
        if not isinstance(metadata, dict) or metadata.get("format") != "edgepack":
            raise InputError(f"{self.name} is a safetensors file, but not a table that edgepack saved")
        version, writer = metadata.get("version"), metadata.get("writer")
        if not (isinstance(version, str) and version.isascii() and version.isdigit() and version[0] != "0"):
            raise DamageError(f"its format version is {version!r:.40}")
        if version not in map(str, range(1, VERSION + 1)):
            raise InputError(
                f"{self.name} is in format version {version:.40}, from {writer!r:.40}, and edgepack {__version__} "
                f"reads up to version {VERSION}; upgrade edgepack"
            )
        return int(version), {
            key: value for key, value in metadata.items() if key not in ("format", "version", "writer")
        }

    def _bytes(self, offset: int, size: int) -> bytes:
        out = bytearray(size)
        self._read(offset, memoryview(out))
        return bytes(out)

    def _read(self, offset: int, out: memoryview) -> None:
        while out:
            if not (count := os.preadv(self.descriptor, [out], offset)):
                raise DamageError("it was cut short while it was being read")
            offset, out = offset + count, out[count:]


def parse_json(text: object, what: str) -> dict[str, Any]:
    try:
        parsed = json.loads(text.decode() if isinstance(text, bytes) else text)  # type: ignore[arg-type]
    except (TypeError, ValueError, RecursionError):
        parsed = None
    if not isinstance(parsed, dict):
        raise DamageError(f"{what} is not a JSON object")
    return parsed


def _tensor_sizes(entries: dict[str, Any]) -> dict[str, int]:
    sizes, end = {}, 0
    for key, entry in entries.items():
        match entry:
            case {"dtype": "U8", "shape": [int(size)], "data_offsets": offsets} if (
                offsets == [end, end + size] and 0 <= size < 2**56
            ):
                sizes[key], end = int(size), end + size
            case _:
                raise DamageError(f"its header misdescribes {key!r:.80}")
    return sizes


def file_name(path: Path) -> str:
    try:
        if "\0" not in (name := os.fsdecode(path)):
            return name
    except TypeError:
        pass
    raise InputError(f"path must be the name of a file, not {path!r}")
