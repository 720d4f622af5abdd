"""A second reader of saved tables, which follows docs/format.md and shares no code with the first."""

import math
import struct
from itertools import chain, pairwise

import numpy as np

_SIGN, _MASK = 2**63, 2**64 - 1
_PARTS = {
    "weights": ("weights", "zeros", "weight_codes"),
    "times": ("times", "input_times", "order"),
    "edge_ids": ("edge_ids",),
}


class _Bits:
    def __init__(self, data, at):
        self.data, self.at = data, at

    def take(self, width):
        start, self.at = self.at, self.at + width
        return int.from_bytes(self.data[start // 8 : self.at // 8 + 1], "little") >> start % 8 & (1 << width) - 1

    def zeros(self):
        """Up to the next one, which is passed."""
        count = 0
        while not self.take(1):
            count += 1
        return count

    def golomb(self, order):
        zeros = self.zeros()
        return self.take(zeros + order) + (2**zeros - 1) * 2**order

    def block(self, first, low_width, size):
        found, high = [first], 0
        for low in [self.take(low_width) for _ in range(size - 1)]:
            high += self.zeros()
            found.append(first + (high << low_width | low))
        return found


def _packed(saved, name, count):
    numbers = []
    for group in range(math.ceil(count / 64)):
        line = _Bits(saved.tensors[f"{name}/groups"], 128 * group)
        first, width, word = line.take(64), line.take(8), line.take(56)
        differences = _Bits(saved.tensors[f"{name}/differences"], 64 * word)
        numbers += [first + differences.take(width) for _ in range(min(count - 64 * group, 64))]
    return numbers


def _ascending(saved, name, count):
    return [number + i % 64 for i, number in enumerate(_packed(saved, name, count))]


def _list(bits, index, coding):
    degree = bits.golomb(coding["degree_order"])
    if degree > 64:
        offset_width, start = bits.take(6), bits.at
        sizes = [min(degree - before, 64) for before in range(0, degree, 64)]
        lines = [(bits.take(coding["index_width"]), bits.take(5), bits.take(offset_width), size) for size in sizes]
        return [n for first, low, at, size in lines for n in _Bits(bits.data, start + at).block(first, low, size)]
    if not degree:
        return []
    first = bits.golomb(coding["first_order"])
    if coding["relative"]:
        first = (index + (-(first + 1) // 2 if first % 2 else first // 2)) % 2**32
    return bits.block(first, bits.take(5), degree) if degree > 1 else [first]


def _frame_of_reference(bits, degree, coding):
    width = coding.get("least_width", 0) + bits.take(coding.get("width_bits", 7))
    base = bits.take(coding["base_width"])
    return [base + bits.take(width) for _ in range(degree)]


def _elias_fano(bits, degree, coding):
    offset_width, sizes = bits.take(6) if degree > 64 else 0, [min(degree - at, 64) for at in range(0, degree, 64)]
    lines = [[bits.take(width) for width in (coding["first_width"], 6, 1, offset_width)] for _ in sizes]
    found = []
    for (first, shift, slack, offset), size in zip(lines, sizes, strict=True):
        block, high = _Bits(bits.data, bits.at + offset), 0
        found.append(first)
        for low in [block.take(shift + slack) for _ in range(size - 1)]:
            high = block.zeros() + (0 if coding["rice"] else high)
            found.append((0 if coding["rice"] else first) + (high - slack << shift) + low)
    return found


def _permutation(bits, degree, coding):
    bits.take(coding.get("header_width", 7))
    entries = [bits.take((degree - 1).bit_length()) for _ in range(degree)]
    if coding.get("hints"):
        hints = [bits.take((degree - 1 >> 8).bit_length()) for _ in range(degree)]
        assert [hints[entry] for entry in entries] == [rank >> 8 for rank in range(degree)]
    return entries


def _column(bits, degree, coding, name):
    if not degree:
        return []
    if name == "order":
        return _permutation(bits, degree, coding)
    decode = _elias_fano if coding.get("codec") == "elias-fano-blocks" else _frame_of_reference
    return [coding["floor"] + coding["step"] * stored & _MASK for stored in decode(bits, degree, coding)]


def _time(code, dtype):
    if dtype == "float64":
        return struct.unpack("<d", struct.pack("<Q", code ^ (_SIGN if code & _SIGN else _MASK)))[0]
    return code if dtype == "uint64" else code - _SIGN


def keys(saved, number):
    nodes = saved.metadata["graph"]["node_types"][number]
    if nodes["codec"] == "ascending":
        return _ascending(saved, f"graph/keys/{number}", nodes["size"])
    return range(nodes["first_key"], nodes["first_key"] + nodes["size"])


def names(saved, number):
    prefix = "names" if saved.metadata["version"] == "1" else f"names/{number}"
    offsets = np.frombuffer(saved.tensors[f"{prefix}/offsets"], "<i8").tolist()
    return [saved.tensors[f"{prefix}/text"][start:end].decode() for start, end in pairwise(offsets)]


def node_times(saved, number):
    """By index, with None for a node that has none."""
    nodes = saved.metadata["graph"]["node_types"][number]
    about, stored = nodes["times"], _packed(saved, f"graph/times/nodes/{number}", nodes["size"])
    steps = [each - about["gaps"] for each in stored]
    return [None if each < 0 else _time(about["floor"] + about["step"] * each, about["dtype"]) for each in steps]


class _Relation:
    def __init__(self, saved, number):
        self.saved, self.number, self.about = saved, number, saved.metadata["graph"]["relations"][number]
        types = [nodes["name"] for nodes in saved.metadata["graph"]["node_types"]]
        ends = self.about["name"][:: -2 if self.about["direction"] == "in" else 2]
        self.keys, self.targets = (keys(saved, types.index(end)) for end in ends)
        self.indices = self.sparse_rows() if self.about.get("sparse") else range(len(self.keys))
        starts = self.stream("lists", "row_index", "lists", len(self.indices))
        self.lists = [_list(bits, i, self.about["coding"]) for i, bits in zip(self.indices, starts, strict=True)]

    def sparse_rows(self):
        name, width = f"graph/row_index/{self.number}/rows", self.about["sparse"]["low_width"]
        before = [n - b for b, n in enumerate(_ascending(self.saved, name, (len(self.keys) >> width) + 2))]
        lows = _Bits(self.saved.tensors[f"{name}/bits"], 0)
        return [b << width | lows.take(width) for b, span in enumerate(pairwise(before)) for _ in range(*span)]

    def stream(self, name, index_part, part, rows):
        starts = _ascending(self.saved, f"graph/{index_part}/{self.number}/{name}", rows)
        return [_Bits(self.saved.tensors[f"graph/{part}/{self.number}/{name}/bits"], at) for at in starts]

    def column(self, name, degrees=None):
        """Its rows, or None if it is absent."""
        if name not in self.about["columns"]:
            return None
        part = next(part for part, held in _PARTS.items() if name in held)
        degrees = list(map(len, self.lists)) if degrees is None else degrees
        rows = zip(self.stream(name, part, part, len(degrees)), degrees, strict=True)
        return [_column(bits, degree, self.about["columns"][name], name) for bits, degree in rows]

    def by_entry(self, rows):
        """Puts rows that are by rank into the order of the lists."""
        orders = self.column("order") or [range(len(row)) for row in rows]
        return [[value for _, value in sorted(zip(*pair, strict=True))] for pair in zip(orders, rows, strict=True)]

    def edge_ids(self):
        layout = self.about.get("edge_ids") or {"by_rank": False, "anchor": None}
        anchor, rows = layout["anchor"], self.column("edge_ids") or [range(len(row)) for row in self.lists]
        rows = self.by_entry(rows) if layout["by_rank"] else rows
        if anchor is None:
            return rows
        count = len(self.indices) if anchor == "row" else len(self.targets)
        anchors = _packed(self.saved, f"graph/edge_ids/{self.number}/anchors", count)

        def id_of(stored, number, neighbor):
            if anchor == "either":
                return anchors[neighbor if stored % 2 else self.indices[number]] + stored // 2
            return anchors[number if anchor == "row" else neighbor] + stored

        return [[id_of(each, n, to) for each, to in zip(row, self.lists[n], strict=True)] for n, row in enumerate(rows)]

    def times(self):
        if (rows := self.column("times")) is not None:
            assert all(row == sorted(row) for row in rows)
            rows = self.by_entry(rows)
        else:
            size = self.about["num_inputs"]
            by_id = list(chain(*self.column("input_times", [min(size - at, 64) for at in range(0, size, 64)])))
            assert self.about["times"]["in_order"] == (by_id == sorted(by_id))
            rows = [[by_id[each] for each in row] for row in self.edge_ids()]
        return [[_time(code, self.about["time_dtype"]) for code in row] for row in rows]

    def weights(self):
        """In version 1, these are only in proportion to what was given."""
        rows = [[after - before for before, after in pairwise([0, *sums])] for sums in self.column("weights")]
        zeros = self.column("zeros") or [[0] * len(row) for row in rows]
        assert zeros == [np.cumsum(np.equal(row, 0)).tolist() for row in rows]
        if not (layout := self.about.get("weights")) or not layout["scaled"]:
            return self.by_entry(rows)
        scales = _packed(self.saved, f"graph/weights/{self.number}/scales", len(rows))
        rows = [
            [math.ldexp(each * (2 * (scale >> 12) + 1), scale % 4096 - 2048) for each in row]
            for row, scale in zip(rows, scales, strict=True)
        ]
        if count := layout["distinct"]:
            table = np.frombuffer(self.saved.tensors[f"graph/weights/{self.number}/values"], "<f8", 2 * count).tolist()
            values = dict(zip(table[:count], table[count:], strict=True))
            rows = [[values[level] for level in row] for row in self.column("weight_codes") or rows]
        return self.by_entry(rows)


def edges(saved, number):
    """By the key of each stored row: "neighbors", and any "edge_ids", "times" and "weights", in the list's order."""
    relation = _Relation(saved, number)
    columns = relation.about["columns"]
    found = {"neighbors": [[relation.targets[index] for index in row] for row in relation.lists]}
    if "edge_ids" in columns or relation.about.get("edge_ids"):
        found["edge_ids"] = relation.edge_ids()
    if columns.keys() & {"times", "input_times"}:
        found["times"] = relation.times()
    if "weights" in columns:
        found["weights"] = relation.weights()
    return {relation.keys[i]: {name: rows[n] for name, rows in found.items()} for n, i in enumerate(relation.indices)}


def rows(saved):
    """By index or edge id: an array of features, or a list of values for each slot."""
    about, graph, values = saved.metadata["rows"], saved.metadata["graph"], bytes(saved.tensors["rows/values"])
    of, field = ("relations", "num_inputs") if about["of"] == "edges" else ("node_types", "size")
    count, storage = graph[of][about["number"]][field], about["storage"]
    if about["kind"] == "SlotTable":
        slots = len(about["slots"])
        starts = [number - c for c, number in enumerate(_ascending(saved, "rows/offsets", count * slots + 1))]
        flat = np.frombuffer(values, storage, starts[-1]).astype(about["dtype"]).tolist()
        cells = [flat[start:end] for start, end in pairwise(starts)]
        stored = [cells[row * slots :][:slots] for row in range(count)]
    else:
        width = math.prod(about["shape"])
        if storage == "int8":
            table = np.frombuffer(values, [("scale", "<f4"), ("bytes", "i1", (math.ceil(width / 4) * 4,))], count)
            flat = table["scale"][:, None] * table["bytes"][:, :width]
        elif storage == "bfloat16":
            flat = (np.frombuffer(values, "<u2", count * width).astype("<u4") << 16).view("<f4")
        else:
            flat = np.frombuffer(values, storage or about["dtype"], count * width)
        stored = flat.astype(about["dtype"]).reshape(count, *about["shape"])
    order = np.frombuffer(saved.tensors["rows/order"], "<u4", count) if "rows/order" in saved.tensors else range(count)
    return [stored[row] for row in order]
