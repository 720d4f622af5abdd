"""Takes a saved table apart and puts one together, as docs/format.md says, so that tests can forge files."""

import json
from itertools import accumulate

from edgepack.backend._check import crc32c

BLOCK = 2**20


class Saved:
    """`metadata` has "graph" and "rows" parsed; `tensors` are bytearrays, without the checksums."""

    def __init__(self, data):
        start = 8 + int.from_bytes(data[:8], "little")
        entries, body = json.loads(data[8:start]), data[start:]
        self.metadata = {
            k: json.loads(v) if k in ("graph", "rows") else v for k, v in entries.pop("__metadata__").items()
        }
        self.tensors = {name: bytearray(body[slice(*entry["data_offsets"])]) for name, entry in entries.items()}
        del self.tensors["checksums"]

    def write(self, path, edit=lambda entries: None):
        """With checksums that match. `edit` may change the container's own header."""
        sums = [crc32c(data[at : at + BLOCK]) for data in self.tensors.values() for at in range(0, len(data), BLOCK)]
        sizes = {name: len(data) for name, data in self.tensors.items()} | {"checksums": 4 * len(sums) + 4}
        entries = {"__metadata__": {k: v if isinstance(v, str) else json.dumps(v) for k, v in self.metadata.items()}}
        for (name, size), end in zip(sizes.items(), accumulate(sizes.values()), strict=True):
            entries[name] = {"dtype": "U8", "shape": [size], "data_offsets": [end - size, end]}
        edit(entries)
        text = json.dumps(entries, separators=(",", ":")).encode()
        header = len(text).to_bytes(8, "little") + text
        tail = b"".join(crc.to_bytes(4, "little") for crc in [*sums, crc32c(header)])
        path.unlink(missing_ok=True)  # Truncating would make ext4 write the file out.
        path.write_bytes(header + b"".join(self.tensors.values()) + tail)
        return path


def pack(*fields):
    """(value, width) pairs as a number and its count of bits, least significant first."""
    number = bits = 0
    for value, width in fields:
        assert 0 <= value < 1 << width or value == width == 0
        number, bits = number | value << bits, bits + width
    return number, bits


def padded(number, bits):
    return bytearray(number.to_bytes((bits + 256 + 127) // 128 * 16, "little"))


def golomb(value, order=0):
    zeros = ((value >> order) + 1).bit_length() - 1
    return pack((1 << zeros, zeros + 1), (value - ((1 << zeros) - 1 << order), zeros + order))


def block(distances, low_width):
    lows = [(distance % (1 << low_width), low_width) for distance in distances]
    highs = sum(1 << (distance >> low_width) + j for j, distance in enumerate(distances))
    return pack(*lows, (highs, highs.bit_length()))


def ascending(numbers):
    """Its two sections, with differences of 64 bits."""
    groups, differences = [], []
    for at in range(0, len(numbers), 64):
        groups += [(numbers[at], 64), (64, 8), (at, 56)]
        differences += [((number - numbers[at] - j) % 2**64, 64) for j, number in enumerate(numbers[at : at + 64])]
    number, bits = pack(*groups)
    return bytearray(number.to_bytes(bits // 8, "little")), padded(*pack(*differences))
