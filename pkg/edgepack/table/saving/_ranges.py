"""Finds the bytes that a range of a graph's rows needs, so that they can be loaded without the others."""

import bisect
from collections.abc import Mapping
from dataclasses import replace

from edgepack._sizes import round_up
from edgepack.backend._encode import PADDING_WORDS
from edgepack.table._format import Header, Relation, relation_sections
from edgepack.table.saving._reader import Reader
from edgepack.table.saving._schema import GRAPH
from edgepack.table.saving._upload import IncomingTensor
from edgepack.table.saving._verify import loaded_groups, number_at

_GROUP_BYTES, _PADDING = 16, 8 * PADDING_WORDS


def header_of_ranges(reader: Reader, ranges: Mapping[int, range]) -> Header:
    """The header of an image that has only the rows of these indices, by node type, and all that rows share.

    What is read here is not trusted. If it is wrong, the checks find that a row lies outside the bytes that are loaded.
    """
    header = reader.description.graph
    relations, spans = list(header.relations), dict[str, range]()
    for number, relation in enumerate(relations):
        if (indices := ranges.get(relation.rows)) is None:
            continue
        sizes = relation.sequence_sizes(header.node_types)
        tensors = _peeked(reader, number)
        first, end = (_rows_before(relation, tensors, index) for index in (indices.start, indices.stop))
        relation = relations[number] = replace(relation, loaded=(first, max(first, end)))
        for name in filter(relation.is_by_row, sizes):
            found = _spans(tensors[name], loaded_groups(relation, name, sizes[name]), -(-sizes[name] // 64))
            spans |= zip(relation_sections(number, name), found, strict=True)
    kept = header.sizes | {section: len(span) for section, span in spans.items()}
    skipped = {section: span.start for section, span in spans.items()}
    return replace(header, relations=tuple(relations), sizes=kept, skipped=skipped)


def row_at_share(reader: Reader, node_type: int, share: float) -> int:
    """The first index before which that node type's rows have this share of their bytes, in all relations together."""
    header = reader.description.graph
    relations = [(each, _peeked(reader, n)) for n, each in enumerate(header.relations) if each.rows == node_type]

    def bytes_before(index: int) -> float:
        return sum(_bytes_before(header, relation, tensors, index) for relation, tensors in relations)

    count = header.node_types[node_type].size
    return bisect.bisect_left(range(count), share * bytes_before(count), key=bytes_before) if share else 0


def _bytes_before(header: Header, relation: Relation, tensors: Mapping[str, list[IncomingTensor]], index: int) -> float:
    """A row index is taken to have as many bytes for one row as for another."""
    sizes, row, total = relation.sequence_sizes(header.node_types), _rows_before(relation, tensors, index), 0.0
    for name in filter(relation.is_by_row, sizes if sizes["lists"] else ()):
        groups, differences, *bits = tensors[name]
        total += (groups.size + differences.size) * row / sizes[name]
        if bits:
            total += number_at(groups, differences, row) / 8 if row < sizes[name] else bits[0].size
    return total


def _peeked(reader: Reader, number: int) -> dict[str, list[IncomingTensor]]:
    header = reader.description.graph
    names = header.relations[number].sequence_sizes(header.node_types)
    return {name: [reader.peeked(GRAPH + each) for each in relation_sections(number, name)] for name in names}


def _rows_before(relation: Relation, tensors: Mapping[str, list[IncomingTensor]], index: int) -> int:
    if relation.sparse is None:
        return index
    (filled, width), (groups, differences, lows) = relation.sparse, tensors["rows"]

    def low(number: int) -> int:
        word, shift = divmod(number * width, 64)
        return (int.from_bytes(lows.fetch(8 * word, 16)[:16], "little") >> shift) % (1 << width)

    bucket = index >> width
    begin, end = (min(max(number_at(groups, differences, b) - b, 0), filled) for b in (bucket, bucket + 1))
    return bisect.bisect_left(range(filled), index % 2**width, begin, end, key=low)


def _spans(tensors: list[IncomingTensor], groups: range, all_groups: int) -> list[range]:
    """The bytes of a sequence's sections that those groups need. The group after them says where they end."""
    directory, *others = tensors
    if not groups:
        return [range(0), *(range(_PADDING) for _ in others)]

    def starts(group: int) -> list[int]:
        """The byte at which the group's differences start, and that at which its first row does."""
        if group == all_groups:
            return [each.size for each in others]
        first, packing = directory.fetch(_GROUP_BYTES * group, _GROUP_BYTES)[:_GROUP_BYTES].cast("Q")
        return [8 * (packing >> 8), first // 8][: len(others)]

    spans = [range(_GROUP_BYTES * groups.start, _GROUP_BYTES * min(groups.stop + 1, all_groups))]
    for tensor, start, end in zip(others, starts(groups.start), starts(groups.stop), strict=True):
        begin = min(start - start % 16, tensor.size - _PADDING)
        spans.append(range(begin, min(round_up(max(end + 1, begin), 16) + _PADDING, tensor.size)))
    return spans
