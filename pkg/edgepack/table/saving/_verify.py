"""Checks that no image, whoever made it, can lead a kernel out of bounds. cuda/cpu/check.h does the reading."""

import codecs
import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from edgepack._errors import EdgepackError
from edgepack.backend import _check
from edgepack.table._format import Header, RowsHeader, key_sections, stream_sections
from edgepack.table._names import Names, name_arrays
from edgepack.table.saving._container import BLOCK, DamageError, blocks
from edgepack.table.saving._upload import IncomingTensor, Task, upload

_TASK_BYTES = 2**23

IncomingImage = Mapping[str, IncomingTensor]  # By section.


def upload_graph(header: Header, image: IncomingImage, threads: int) -> list[list[int]]:
    """Returns, for each relation, how many degrees have each number of bits."""
    checks: list[Task] = []
    for number, nodes in enumerate(header.node_types):
        if nodes.codec == "ascending":
            checks += _ascending_checks([image[section] for section in key_sections(number)], nodes.size, 2**64 - 1)
    degree_counts: list[list[tuple[int, int, list[int]]]] = [[] for _ in header.relations]
    for number, relation in enumerate(header.relations):
        codings = {"lists": relation.lists, **relation.columns}
        sections = {stream: [image[name] for name in stream_sections(number, stream)] for stream in codings}
        rows, targets = header.node_types[relation.rows].size, header.node_types[relation.targets].size
        streams = {stream: (sections[stream], coding) for stream, coding in codings.items()}
        check = functools.partial(_check.check_rows, streams, rows, targets, relation.num_inputs)
        read = [tensor for tensors in sections.values() for tensor in tensors]
        checks += _split_into_tasks(f"relation {number}", check, rows, read, degree_counts[number].append)
    upload(image.values(), checks, threads)

    for number, (relation, parts) in enumerate(zip(header.relations, degree_counts, strict=True)):
        edges, largest = sum(part[0] for part in parts), max((part[1] for part in parts), default=0)
        if (edges, largest) != (relation.num_edges, relation.max_degree):
            raise DamageError(
                f"relation {number} has {edges} edges and a largest degree of {largest}, "
                f"but claims {relation.num_edges} and {relation.max_degree}"
            )
    return [[sum(part[2][bits] for part in parts) for bits in range(33)] for parts in degree_counts]


def upload_rows(header: RowsHeader, image: IncomingImage, threads: int) -> int:
    """Returns how many values a table of slots holds."""
    checks: list[Task] = []
    if "keys/groups" in image:
        checks += _ascending_checks([image["keys/groups"], image["keys/differences"]], header.rows, 2**64 - 1)
    if "order" in image:
        checks += [functools.partial(_check_order, image["order"], at, header.rows) for at in blocks(4 * header.rows)]
    if header.slots is not None:
        cells, room = header.rows * len(header.slots), image["values"].size // np.dtype(header.storage).itemsize
        checks += _ascending_checks([image["offsets/groups"], image["offsets/differences"]], cells + 1, cells + room)
    upload(image.values(), checks, threads)
    return (
        0 if header.slots is None else _number_at(image["offsets/groups"], image["offsets/differences"], cells) - cells
    )


def check_names(names: Names) -> None:
    offsets, text = name_arrays(names)
    pieces = (offsets[start : start + BLOCK + 1] for start in blocks(len(offsets)))
    if offsets[0] != 0 or offsets[-1] != len(text) or any((piece[1:] < piece[:-1]).any() for piece in pieces):
        raise DamageError("the offsets of its names do not rise from 0 to the end of their text")
    if (key := _check.first_misplaced_name(offsets, text)) < len(names):
        raise DamageError(f"the name of key {key} is out of order, or starts inside a character")
    try:
        for _ in codecs.iterdecode((text[start : start + BLOCK].tobytes() for start in blocks(len(text))), "utf-8"):
            pass
    except UnicodeDecodeError:
        raise DamageError("its names are not UTF-8") from None


def _ascending_checks(sections: list[IncomingTensor], count: int, highest: int) -> list[Task]:
    check = functools.partial(_check.check_ascending, sections[0], sections[1], count, highest)
    return _split_into_tasks(sections[0].name.removesuffix("/groups"), check, count, sections)


def _split_into_tasks(
    what: str,
    check: Callable[[int, int], Any],
    count: int,
    read: Iterable[IncomingTensor],
    keep: Callable[[Any], None] = lambda result: None,
) -> list[Task]:
    """Tasks that between them call ``check(begin, end)`` for the groups of ``count`` items."""

    def run(begin: int, end: int) -> None:
        try:
            keep(check(begin, end))
        except ValueError as error:
            if isinstance(error, EdgepackError):
                raise
            raise DamageError(f"in {what}, {error}") from None

    groups = -(-count // 64)
    step = max(groups * _TASK_BYTES // sum(tensor.size for tensor in read), 1)
    return [functools.partial(run, begin, min(begin + step, groups)) for begin in range(0, groups, step)]


def _check_order(order: IncomingTensor, offset: int, rows: int) -> None:
    size = min(4 * rows - offset, BLOCK)
    if np.frombuffer(order.fetch(offset, size)[:size], "<u4").max() >= rows:
        raise DamageError(f"{order.name} names a row that there is not")


def _number_at(groups: IncomingTensor, differences: IncomingTensor, i: int) -> int:
    """Number ``i`` of an ascending sequence that has been checked."""
    first, packing = groups.fetch(i // 64 * 16, 16)[:16].cast("Q")
    width = packing & 0xFF
    word, shift = divmod((packing >> 8) * 64 + i % 64 * width, 64)
    return first + i % 64 + (int.from_bytes(differences.fetch(8 * word, 16)[:16], "little") >> shift) % (1 << width)
