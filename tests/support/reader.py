"""A second reader of saved tables, which follows docs/format.md and shares no code with the first."""

import math
import struct
from itertools import pairwise

import numpy as np

_SIGN, _MASK = 2**63, 2**64 - 1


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


def _ascending(saved, name, count):
    numbers = []
    for group in range(math.ceil(count / 64)):
        line = _Bits(saved.tensors[f"{name}/groups"], 128 * group)
        first, width, word = line.take(64), line.take(8), line.take(56)
        differences = _Bits(saved.tensors[f"{name}/differences"], 64 * word)
        numbers += [first + j + differences.take(width) for j in range(min(count - 64 * group, 64))]
    return numbers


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


def _column(bits, degree, coding):
    if not degree:
        return []
    width, base = bits.take(7), bits.take(coding["base_width"])
    return [coding["floor"] + coding["step"] * (base + bits.take(width)) & _MASK for _ in range(degree)]


def _time(code, dtype):
    if dtype == "float64":
        return struct.unpack("<d", struct.pack("<Q", code ^ (_SIGN if code & _SIGN else _MASK)))[0]
    return code if dtype == "uint64" else code - _SIGN


def keys(saved, number):
    nodes = saved.metadata["graph"]["node_types"][number]
    if nodes["codec"] == "ascending":
        return _ascending(saved, f"graph/keys/{number}", nodes["size"])
    return range(nodes["first_key"], nodes["first_key"] + nodes["size"])


def edges(saved, number):
    """By the key of each row: "neighbors", and any "edge_ids", "times" and "weights", all in the order of the list."""
    relation = saved.metadata["graph"]["relations"][number]
    types = [nodes["name"] for nodes in saved.metadata["graph"]["node_types"]]
    ends = relation["name"][:: -2 if relation["direction"] == "in" else 2]
    rows, targets = (keys(saved, types.index(end)) for end in ends)

    def stream(name, index_part, part):
        starts = _ascending(saved, f"graph/{index_part}/{number}/{name}", len(rows))
        return [_Bits(saved.tensors[f"graph/{part}/{number}/{name}/bits"], at) for at in starts]

    lists = [_list(bits, i, relation["coding"]) for i, bits in enumerate(stream("lists", "row_index", "lists"))]
    found = [{"neighbors": [targets[index] for index in row]} for row in lists]
    for name, coding in relation["columns"].items():
        part = {"zeros": "weights", "order": "times"}.get(name, name)
        for row, bits in zip(found, stream(name, part, part), strict=True):
            row[name] = _column(bits, len(row["neighbors"]), coding)
    for row in found:
        by_time = {}
        if "weights" in row:
            weights = by_time["weights"] = [after - before for before, after in pairwise([0, *row["weights"]])]
            assert row.pop("zeros", [0] * len(weights)) == np.cumsum(np.equal(weights, 0)).tolist()
        if "times" in row:
            by_time["times"] = [_time(code, relation["time_dtype"]) for code in row["times"]]
            assert by_time["times"] == sorted(by_time["times"])
        order = row.pop("order", range(len(row["neighbors"])))
        for name, values in by_time.items():
            row[name] = [value for _, value in sorted(zip(order, values, strict=True))]
    return dict(zip(rows, found, strict=True))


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
