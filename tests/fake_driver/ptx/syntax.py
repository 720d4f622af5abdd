"""Reads as much of PTX's syntax as edgepack's kernels use. Anything else is an error."""

import re
from dataclasses import dataclass, field


class PtxError(Exception):
    """What the driver puts into its JIT log."""


@dataclass
class Instruction:
    line: int
    guard: str | None  # "%p1" or "!%p1"
    opcode: str  # With its modifiers and types, as in "ld.global.nc.u64".
    operands: list[str]


@dataclass
class Label:
    name: str


@dataclass
class Kernel:
    name: str
    parameter: str = ""  # Each kernel takes one struct.
    parameter_size: int = 0
    registers: dict[str, str] = field(default_factory=dict)  # The type of each.
    shared: dict[str, int] = field(default_factory=dict)  # The offset of each variable in shared memory.
    shared_size: int = 0
    body: list[Instruction | Label] = field(default_factory=list)

    def add_shared(self, match):
        alignment = int(match["alignment"])
        self.shared[match["name"]] = offset = -(-self.shared_size // alignment) * alignment
        self.shared_size = offset + int(match["bits"]) // 8 * int(match["count"] or 1)


_VARIABLE = r"\.align (?P<alignment>\d+) \.[bsuf](?P<bits>\d+) (?P<name>[\w$]+)(\[(?P<count>\d+)\])?"
_ENTRY = re.compile(r"\.visible \.entry (\w+)\(")
_PARAMETER = re.compile(r"\.param \.align \d+ \.b8 (\w+)\[(\d+)\]")
_REGISTERS = re.compile(r"\.reg \.(pred|[bf](?:16|32|64)) (%[a-z]+)<(\d+)>;")
_SHARED = re.compile(rf"\.shared {_VARIABLE};")
_LABEL = re.compile(r"([\w$]+):")
_INSTRUCTION = re.compile(r"(?:@(!?%\w+) )?([a-z][\w.]*)(?: (.*))?;")
_OPERAND = re.compile(r"\{[^}]*\}|[^, ]+")
# The driver checks the version and the target. NVRTC declares a global variable for each constexpr one, and uses none:
# an instruction that did would be refused for its unknown operand.
_IGNORED_OUTSIDE = re.compile(rf"\.version \S+|\.target \S+|\.address_size 64|\.global {_VARIABLE}( = .*)?;")
# Hints for ptxas, and the brackets around the parameter and the body.
_IGNORED_INSIDE = re.compile(r'\.maxntid .*|\.minnctapersm \d+|\.pragma "nounroll";|\)|\{')


def parse(text):
    """The kernels of a module."""
    kernels, kernel, shared_by_all = [], None, []
    for number, raw in enumerate(text.splitlines(), 1):
        line = " ".join(raw.partition("//")[0].split())
        if not line or (_IGNORED_INSIDE if kernel else _IGNORED_OUTSIDE).fullmatch(line):
            continue
        if kernel is None and (match := _SHARED.fullmatch(line)):
            shared_by_all.append(match)
        elif kernel is None and (match := _ENTRY.fullmatch(line)):
            kernel = Kernel(match[1])
            for variable in shared_by_all:
                kernel.add_shared(variable)
        elif kernel and line == "}":
            kernels.append(kernel)
            kernel = None
        elif kernel is None or not _add_line(kernel, line, number):
            raise PtxError(f"line {number}: cannot read {line!r}")
    if kernel:
        raise PtxError(f"the module ends inside {kernel.name}")
    return kernels


def _add_line(kernel, line, number):
    if match := _INSTRUCTION.fullmatch(line):
        kernel.body.append(Instruction(number, match[1], match[2], _OPERAND.findall(match[3] or "")))
    elif match := _LABEL.fullmatch(line):
        kernel.body.append(Label(match[1]))
    elif match := _REGISTERS.fullmatch(line):
        kernel.registers |= {f"{match[2]}{i}": match[1] for i in range(int(match[3]))}
    elif match := _SHARED.fullmatch(line):
        kernel.add_shared(match)
    elif not kernel.parameter and (match := _PARAMETER.fullmatch(line)):
        kernel.parameter, kernel.parameter_size = match[1], int(match[2])
    return match is not None
