"""The PTX manual's rule for each instruction that computes a value, on Python's unbounded numbers.

It shares nothing with `ptx/semantics.h`, which it checks. A rule takes the width of the instruction's first type and
then the sources, and its result is cut to the width of the target.
"""

import math
import operator
import re
import struct
from fractions import Fraction

import numpy as np


def width(kind):
    return 1 if kind == "pred" else int(kind[1:])


def decode(kind, bits):
    size = width(kind)
    bits %= 2**size
    if kind[0] == "f":
        return struct.unpack("f" if size == 32 else "d", bits.to_bytes(size // 8, "little"))[0]
    return bits - 2**size if kind[0] == "s" and bits >= 2 ** (size - 1) else bits


def encode(kind, value):
    if kind[0] != "f":
        return int(value) % 2 ** width(kind)
    with np.errstate(over="ignore"):
        return int.from_bytes(np.array(value, f"f{width(kind) // 8}").tobytes(), "little")


def split(opcode):
    """The name and the types: "cvt.rn.f32.u64" has "cvt.rn", and f32 and u64."""
    name, *types = re.split(r"\.(?=[bsuf]\d|pred)", opcode)
    return name, types


def signature(opcode, sources):
    """The type of the target, and those of the sources."""
    name, (kind, *other) = split(opcode)
    wide = f"{kind[0]}{2 * width(kind)}"
    target = {"mul.wide": wide, "mad.wide": wide, "popc": "u32", "clz": "u32"}.get(name, kind)
    irregular = {
        "selp": [kind, kind, "pred"],
        "mad.wide": [kind, kind, wide],
        "shl": [kind, "u32"],
        "shr": [kind, "u32"],
        "bfe": [kind, "u32", "u32"],
        "bfi": [kind, kind, "u32", "u32"],
    }
    return "pred" if name.startswith("setp") else target, other or irregular.get(name, [kind] * sources)


def is_defined(name, values):
    if name in ("bfe", "bfi"):
        return max(values[-2:]) <= 255
    return name not in ("div", "rem") or values[1] != 0


def _bits(size, value):
    """As text, with the lowest bit first."""
    return f"{value:0{size}b}"[::-1]


def _insert(size, field, base, start, length):
    bits = list(_bits(size, base))
    for i in range(min(length, size - start)):
        bits[start + i] = _bits(size, field)[i]
    return int("".join(reversed(bits)), 2)


def _nearest_float(size, whole):
    """Rounded once, with ties to even."""
    unit = 2 ** max(abs(whole).bit_length() - {32: 24, 64: 53}[size], 0)
    return float(round(Fraction(whole, unit)) * unit)


def to_integer(kind, real):
    """The rule of cvt.rzi from f64, which needs the sign of its target."""
    size = width(kind)
    low = -(2 ** (size - 1)) if kind[0] == "s" else 0
    return 2 ** (size - 1) if math.isnan(real) else math.trunc(min(max(real, low), low + 2**size - 1))


def _divide(a, b):
    if b != 0:
        return a / b
    return math.nan if a == 0 or math.isnan(a) else math.copysign(math.inf, a) * math.copysign(1, b)


def _comparison(compare, with_nan):
    return lambda _, a, b: with_nan if math.isnan(a) or math.isnan(b) else compare(a, b)


def _plain(function):
    return lambda _, *sources: function(*sources)


RULES = {
    **dict.fromkeys(["mov", "cvta.to.global", "cvt"], lambda _, a: a),
    **dict.fromkeys(["mul", "mul.rn", "mul.lo", "mul.wide"], _plain(operator.mul)),
    **dict.fromkeys(["mad.lo", "mad.wide"], lambda _, a, b, c: a * b + c),
    "selp": lambda _, a, b, c: a if c else b,
    # A double has so many bits that rounding to it, and then to a float, gives the float nearest to the exact result.
    **dict.fromkeys(["add", "add.rn"], _plain(operator.add)),
    "div.rn": _plain(_divide),
    "sqrt.rn": lambda _, a: math.nan if a < 0 else math.sqrt(a),
    "sub": _plain(operator.sub),
    "neg": _plain(operator.neg),
    "mul.hi": lambda size, a, b: a * b // 2**size,
    "div": _plain(operator.floordiv),
    "rem": _plain(operator.mod),
    "min": _plain(min),
    "max": _plain(max),
    "and": _plain(operator.and_),
    "or": _plain(operator.or_),
    "xor": _plain(operator.xor),
    "not": lambda _, a: -1 - a,
    "shl": lambda size, a, b: a * 2 ** min(b, size),
    "shr": lambda size, a, b: a // 2 ** min(b, size),
    "shf.l.wrap": lambda _, a, b, c: b << c % 32 | a >> 32 - c % 32,
    "shf.r.wrap": lambda _, a, b, c: b << 32 - c % 32 | a >> c % 32,
    "popc": lambda _, a: a.bit_count(),
    "clz": lambda size, a: size - a.bit_length(),
    "brev": lambda size, a: int(_bits(size, a), 2),
    "bfe": lambda size, a, start, length: int(_bits(size, a)[start : start + length][::-1] or "0", 2),
    "bfi": _insert,
    "cvt.rn": lambda size, a: a if isinstance(a, float) else _nearest_float(size, a),
    "setp.nan": _comparison(lambda a, b: False, True),
    "setp.num": _comparison(lambda a, b: True, False),
    **{f"setp.{name}": _comparison(getattr(operator, name), False) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    **{f"setp.{name}u": _comparison(getattr(operator, name), True) for name in ("lt", "le", "gt", "ge")},
}


def compute(opcode, values, carry):
    """The target's value, and the carry afterwards."""
    name, (kind, *_) = split(opcode)
    size = width(kind)
    if name in ("add.cc", "addc", "addc.cc"):
        total = sum(value % 2**size for value in values) + carry * name.startswith("addc")
        return total, total >> size if name.endswith(".cc") else carry
    return to_integer(kind, *values) if name == "cvt.rzi" else RULES[name](size, *values), carry


def shuffle(mode, lane, b, c):
    """The lane whose value `lane` receives, and whether that is the one it asked for."""
    b, clamp, segment = b & 31, c & 31, c >> 8 & 31
    lowest, highest = lane & segment, lane & segment | clamp & ~segment
    source = {"up": lane - b, "down": lane + b, "bfly": lane ^ b, "idx": lowest | b & ~segment}[mode]
    valid = source >= highest if mode == "up" else source <= highest
    return source if valid else lane, valid
