"""What goes into a table's file."""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgepack._errors import InputError
from edgepack.memory.storage._storage import Storage
from edgepack.table._format import Header, RowsHeader, Sections
from edgepack.table._names import Names, name_arrays
from edgepack.table.saving import _schema
from edgepack.table.saving._container import VERSION, DamageError, OutgoingTensor, Path, write


class Contents(NamedTuple):
    metadata: dict[str, str]
    tensors: dict[str, OutgoingTensor]


def save(path: Path, contents: Contents, progress: bool) -> None:
    """The description is checked as ``load`` will check it, so that a bad file never replaces a good one."""
    try:
        _schema.Description(contents.metadata, {name: tensor.size for name, tensor in contents.tensors.items()})
    except DamageError as error:
        raise InputError(f"the table does not fit format version {VERSION}: {error}") from None
    write(path, contents.metadata, contents.tensors, progress)


def name_tensors(names: Names | None) -> dict[str, NDArray[np.uint8]]:
    if names is None:
        return {}
    offsets, text = name_arrays(names)
    arrays: dict[str, NDArray[Any]] = {_schema.NAME_OFFSETS: offsets, _schema.NAME_TEXT: text}
    return {name: np.ascontiguousarray(array).view(np.uint8) for name, array in arrays.items()}


def graph_contents(kind: str, header: Header, storage: Storage, names: Names | None) -> Contents:
    tensors = _sections(_schema.GRAPH, header, storage)
    for name, array in name_tensors(names).items():
        tensors[name] = OutgoingTensor(len(array), functools.partial(_read_array, array))
    return Contents({"graph": _schema.describe_graph(kind, header)}, tensors)


def rows_contents(kind: str, header: RowsHeader, storage: Storage, graph: Contents) -> Contents:
    """A table's own copy of the keys is left out: whether it needs one depends on where it is loaded."""
    sections = _sections(_schema.ROWS, header, storage)
    tensors = {name: tensor for name, tensor in sections.items() if not name.startswith(_schema.ROWS + "keys/")}
    return Contents(graph.metadata | {"rows": _schema.describe_rows(kind, header)}, graph.tensors | tensors)


def _sections(prefix: str, header: Sections, storage: Storage) -> dict[str, OutgoingTensor]:
    def read(start: int, offset: int, out: NDArray[np.uint8]) -> None:
        storage.read(start + offset, out)

    return {
        prefix + section: OutgoingTensor(size, functools.partial(read, header.offsets[section]))
        for section, size in header.sizes.items()
    }


def _read_array(array: NDArray[np.uint8], offset: int, out: NDArray[np.uint8]) -> None:
    out[:] = array[offset:][: len(out)]
