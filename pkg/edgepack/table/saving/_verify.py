"""Checks that no image, whoever made it, can lead a kernel out of bounds. cuda/cpu/check.h does the reading."""

import codecs
import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from edgepack._errors import EdgepackError
from edgepack.backend import _check
from edgepack.backend._encode import PADDING_WORDS
from edgepack.table._format import (
    GROUP,
    Header,
    Relation,
    RowsHeader,
    key_sections,
    node_time_sections,
    relation_sections,
)
from edgepack.table._names import Names, name_arrays
from edgepack.table.saving._container import BLOCK, DamageError, blocks
from edgepack.table.saving._upload import IncomingTensor, Task, upload

_TASK_BYTES = 2**23

IncomingImage = Mapping[str, IncomingTensor]  # By section.
_Degrees = tuple[int, int, list[int]]  # Their sum, the largest, and how many have each number of bits.


def upload_graph(header: Header, image: IncomingImage, threads: int) -> list[list[int]]:
    """Returns, for each relation, how many degrees have each number of bits."""
    checks: list[Task] = []
    for number, nodes in enumerate(header.node_types):
        if nodes.codec == "ascending":
            checks += _ascending_checks([image[section] for section in key_sections(number)], nodes.size, 2**64 - 1)
        if nodes.times:
            checks += _packed_checks(
                [image[name] for name in node_time_sections(number)], nodes.size, _groups(nodes.size)
            )
    degree_counts: list[list[_Degrees]] = [[] for _ in header.relations]
    for number, counts in enumerate(degree_counts):
        checks += _relation_checks(header, number, image, counts.append)
    upload(image.values(), checks, threads)
    return [_histogram(header, number, counts) for number, counts in enumerate(degree_counts)]


def _relation_checks(header: Header, number: int, image: IncomingImage, keep: Callable[[_Degrees], None]) -> list[Task]:
    relation, what = header.relations[number], f"relation {number}"
    sizes, codings = relation.sequence_sizes(header.node_types), {"lists": relation.lists, **relation.columns}
    sections = {name: [image[section] for section in relation_sections(number, name)] for name in sizes}
    groups = {name: loaded_groups(relation, name, size) for name, size in sizes.items()}
    streams = {name: (sections[name], coding) for name, coding in codings.items()}
    checks: list[Task] = []
    if relation.sparse:
        # The numbers ascend strictly, so if the last is in range, then no bucket reaches past the rows.
        checks += _ascending_checks(sections["rows"], sizes["rows"], relation.sparse.filled + sizes["rows"] - 1)
    for name in sizes.keys() & {"scales", "anchors"}:
        checks += _packed_checks(sections[name], sizes[name], groups[name])
    if times := streams.pop("input_times", None):
        check = functools.partial(_check.check_sequence_rows, times, sizes["input_times"], relation.num_inputs)
        checks += _split_into_tasks(f"the times of {what}", check, groups["input_times"], times[0])
    bounds = sizes["lists"], header.node_types[relation.targets].size, relation.num_inputs
    anchored, read = "anchors" in sizes, [tensor for tensors, _ in streams.values() for tensor in tensors]
    check_rows = functools.partial(_check.check_rows, streams, *bounds, anchored, relation.sparse is not None)
    return checks + _split_into_tasks(what, check_rows, groups["lists"], read, keep)


def loaded_groups(relation: Relation, name: str, size: int) -> range:
    """Which groups of one of the relation's sequences are in memory. It has ``size`` numbers."""
    if relation.loaded is None or not relation.is_by_row(name):
        return _groups(size)
    first, end = relation.loaded
    return _groups(end)[first // GROUP :] if first < end else range(0)


def _histogram(header: Header, number: int, parts: list[_Degrees]) -> list[int]:
    """Checks the counts that the description claims, on which the bounds of a batch rest."""
    relation = header.relations[number]
    edges, largest = sum(part[0] for part in parts), max((part[1] for part in parts), default=0)
    within = edges <= relation.num_edges and largest <= relation.max_degree
    if not (within if relation.loaded else (edges, largest) == (relation.num_edges, relation.max_degree)):
        raise DamageError(
            f"relation {number} has {edges} edges and a largest degree of {largest}, "
            f"but claims {relation.num_edges} and {relation.max_degree}"
        )
    histogram = [sum(part[2][bits] for part in parts) for bits in range(33)]
    if relation.sparse:
        histogram[0] += header.node_types[relation.rows].size - relation.sparse.filled
    return histogram


def upload_rows(header: RowsHeader, image: IncomingImage, threads: int, *, with_values: bool = True) -> int:
    """Returns how many values a table of slots holds. No access depends on a value, so they need not be read."""
    checks: list[Task] = []
    if "order" in image:
        checks += [functools.partial(_check_order, image["order"], at, header.rows) for at in blocks(4 * header.rows)]
    if header.slots is not None:
        cells, room = header.rows * len(header.slots), image["values"].size // np.dtype(header.storage).itemsize
        checks += _ascending_checks([image["offsets/groups"], image["offsets/differences"]], cells + 1, cells + room)
    upload([tensor for name, tensor in image.items() if with_values or name != "values"], checks, threads)
    return (
        0 if header.slots is None else number_at(image["offsets/groups"], image["offsets/differences"], cells) - cells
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
    return _split_into_tasks(sections[0].name.removesuffix("/groups"), check, _groups(count), sections)


def _packed_checks(sections: list[IncomingTensor], count: int, groups: range) -> list[Task]:
    """The numbers of such a sequence may be any, so only the places of its differences are checked."""
    directory, differences = sections

    def check(begin: int, end: int) -> None:
        packings = np.frombuffer(directory.fetch(16 * begin, 16 * (end - begin)), "<u8")[1::2][: end - begin]
        words, widths = (packings >> np.uint64(8)).astype(np.int64), (packings & np.uint64(0xFF)).astype(np.int64)
        ends = words + (np.minimum(count - GROUP * np.arange(begin, end), GROUP) * widths + 63) // 64
        limit = differences.span.stop // 8 - PADDING_WORDS
        if widths.max() > 64 or words.min() < differences.span.start // 8 or ends.max() > limit:
            raise ValueError("a group's differences are misplaced, or wider than 64 bits")

    return _split_into_tasks(directory.name.removesuffix("/groups"), check, groups, sections)


def _groups(count: int) -> range:
    return range(-(-count // GROUP))


def _split_into_tasks(
    what: str,
    check: Callable[[int, int], Any],
    groups: range,
    read: Iterable[IncomingTensor],
    keep: Callable[[Any], None] = lambda result: None,
) -> list[Task]:
    """Tasks that between them call ``check(begin, end)`` for all of ``groups``."""

    def run(begin: int, end: int) -> None:
        try:
            keep(check(begin, end))
        except ValueError as error:
            if isinstance(error, EdgepackError):
                raise
            raise DamageError(f"in {what}, {error}") from None

    step = max(len(groups) * _TASK_BYTES // max(sum(tensor.size for tensor in read), 1), 1)
    return [functools.partial(run, begin, min(begin + step, groups.stop)) for begin in groups[::step]]


def _check_order(order: IncomingTensor, offset: int, rows: int) -> None:
    size = min(4 * rows - offset, BLOCK)
    if np.frombuffer(order.fetch(offset, size)[:size], "<u4").max() >= rows:
        raise DamageError(f"{order.name} names a row that there is not")


def number_at(groups: IncomingTensor, differences: IncomingTensor, i: int) -> int:
    """Number ``i`` of an ascending sequence that has been checked, or else any number."""
    first, packing = groups.fetch(i // 64 * 16, 16)[:16].cast("Q")
    width = packing & 0xFF
    word, shift = divmod((packing >> 8) * 64 + i % 64 * width, 64)
    return first + i % 64 + (int.from_bytes(differences.fetch(8 * word, 16)[:16], "little") >> shift) % (1 << width)
