"""The check that no command writes over its input, or adds a file that the next command would read as input."""

import argparse
import functools
import os
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from edgepack._errors import InputError
from edgepack.cli._input import is_configuration
from edgepack.cli._output import discard
from edgepack.cli._schema_file import is_schema, read_schema
from edgepack.io._datasets import find_edges, is_dataset_file
from edgepack.io._files import is_part, parts_of


class _Folder(NamedTuple):
    """A folder that a reader lists. ``reads`` says whether it takes notice of a file of that name there."""

    path: str
    reads: Callable[[str], bool]


def check_outputs(arguments: argparse.Namespace, *more: str) -> None:
    """Refuse ``--output``, a redirected standard output or any of ``more`` if the command's input would change.

    Files are compared by identity, so neither a link nor another spelling of a path gets past.
    """
    if (source := getattr(arguments, "file", None)) is None:
        return
    names = [name for name in (getattr(arguments, "output", None), *more) if name not in (None, "-")]
    redirected = _redirected_output()
    if not names and redirected is None:
        return
    try:
        files, folders = _inputs(source, getattr(arguments, "data", None))
    except (InputError, OSError):
        return  # The reader meets the same fault before anything is written, and explains it.
    inputs = {identity: file for file in files if (identity := _file_id(file))}
    if redirected in inputs:
        discard(sys.stdout)  # Otherwise --json would write this very error there.
        raise InputError(f"standard output goes to {inputs[redirected]}, which is part of the input")
    for name in names:
        if os.path.isfile(name) and (identity := _file_id(name)) in inputs:
            raise InputError(f"the output, {name}, would replace the input {inputs[identity]}")
        parent, base = os.path.split(os.path.realpath(name))
        for folder in folders:
            if folder.reads(base) and _file_id(folder.path) == _file_id(parent):
                raise InputError(f"the output, {name}, would lie among the parts of the input, in {folder.path}")


def _inputs(source: str, data: str | None) -> tuple[list[str], list[_Folder]]:
    """Lists the files that are read, and the folders in which they are found."""
    if is_configuration(source) and os.path.isfile(source):  # Looking into a pipe would use it up.
        from edgepack.io.pglbox._config import Config

        named = Config(source, data).paths
        files, folders = [source, *named], [folder for path in named for folder in _folders_of_parts(path)]
    elif is_schema(source) and os.path.isfile(source):
        found = [
            _inputs(path, None)
            for table in read_schema(source)[0].values()
            for path in table["path"]
            if not is_schema(path)
        ]
        return [source, *(file for files, _ in found for file in files)], [each for _, some in found for each in some]
    elif (edges := find_edges(source)[0]) != source:
        reads = functools.partial(is_dataset_file, edges=edges)
        files, folders = [edges], [_Folder(source, reads), _Folder(os.path.dirname(edges), reads)]
    else:
        files, folders = [source], list(_folders_of_parts(source))
    for folder in folders:
        files += [os.path.join(folder.path, name) for name in os.listdir(folder.path) if folder.reads(name)]
    return files, folders


def _folders_of_parts(path: str) -> Iterator[_Folder]:
    """Yields the folder and its partitions, empty ones too. A file has none."""
    parts_of(path)  # It refuses any other folder inside, so the walk does not stray.
    for folder, partitions, _ in os.walk(path, followlinks=True):
        partitions[:] = filter(is_part, partitions)
        yield _Folder(folder, is_part)


def _file_id(path: str) -> tuple[int, int] | None:
    with suppress(OSError):
        status = os.stat(path)
        return status.st_dev, status.st_ino
    return None


def _redirected_output() -> tuple[int, int] | None:
    """Returns the device and inode of standard output, if it is a regular file."""
    with suppress(AttributeError, OSError, ValueError):  # It may be closed, or have no descriptor.
        status = os.fstat(sys.stdout.fileno())
        if stat.S_ISREG(status.st_mode):
            return status.st_dev, status.st_ino
    return None
