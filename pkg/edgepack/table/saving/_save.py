"""What goes into a table's file."""

import functools
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgepack._errors import InputError
from edgepack.backend._check import crc32c
from edgepack.memory.storage._storage import Storage
from edgepack.table._format import Header, RowsHeader, Sections
from edgepack.table._names import Names, name_bytes
from edgepack.table.saving import _schema
from edgepack.table.saving._container import VERSION, DamageError, OutgoingTensor, Path, write

# It fills an array from an offset in the section that it is given the name of. Each section is read once, in order.
SectionReader = Callable[[str, int, NDArray[np.uint8]], None]


class Contents(NamedTuple):
    metadata: dict[str, str]
    tensors: dict[str, OutgoingTensor]


def save(path: Path, contents: Contents, progress: bool) -> None:
    """The description is checked as ``load`` will check it, so that a bad file never replaces a good one."""
    try:
        _schema.Description(VERSION, contents.metadata, {name: each.size for name, each in contents.tensors.items()})
    except DamageError as error:
        raise InputError(f"the table does not fit format version {VERSION}: {error}") from None
    # Names come last, since their text may have any length, and a mapped image must be aligned.
    ordered = sorted(contents.tensors.items(), key=lambda item: item[0].startswith(_schema.NAMES))
    write(path, contents.metadata, dict(ordered), progress)


def names_fingerprint(names: Names) -> int:
    offsets, text = name_bytes(names)
    return crc32c(offsets.data) << 32 | crc32c(text.data)


def stored_sections(header: Sections, storage: Storage) -> SectionReader:
    return lambda section, offset, out: storage.read(header.offsets[section] + offset, out)


def graph_contents(kind: str, header: Header, read: SectionReader, names: Mapping[str, Names]) -> Contents:
    if any(relation.loaded for relation in header.relations):
        raise InputError("a table of a partitioned graph cannot be saved; make it for the whole graph")
    tensors = _tensors(_schema.GRAPH, header, read)
    for number, nodes in enumerate(header.node_types):
        if nodes.name in names:
            for name, array in zip(_schema.name_tensors(number, VERSION), name_bytes(names[nodes.name]), strict=True):
                tensors[name] = OutgoingTensor(len(array), functools.partial(_read_array, array))
    fingerprints = {node_type: names_fingerprint(each) for node_type, each in names.items()}
    return Contents({"graph": _schema.describe_graph(kind, header, fingerprints)}, tensors)


def rows_contents(kind: str, header: RowsHeader, read: SectionReader, graph: Contents, has_graph: bool) -> Contents:
    """A table's own copy of the keys is left out: whether it needs one depends on where it is loaded."""
    sections = _tensors(_schema.ROWS, header, read)
    tensors = {name: tensor for name, tensor in sections.items() if not name.startswith(_schema.ROWS + "keys/")}
    metadata = graph.metadata | {"rows": _schema.describe_rows(kind, header, has_graph)}
    return Contents(metadata, graph.tensors | tensors if has_graph else tensors)


def _tensors(prefix: str, header: Sections, read: SectionReader) -> dict[str, OutgoingTensor]:
    return {prefix + name: OutgoingTensor(size, functools.partial(read, name)) for name, size in header.sizes.items()}


def _read_array(array: NDArray[np.uint8], offset: int, out: NDArray[np.uint8]) -> None:
    out[:] = array[offset:][: len(out)]
