"""Writes PTX as C++: a function for each kernel, a variable for each register and a statement for each instruction."""

import re

from fake_driver.ptx import opcodes
from fake_driver.ptx.syntax import Label, PtxError, parse

_SPECIAL_REGISTERS = {
    "%tid.x": "thread_index",
    "%ntid.x": "grid.threads",
    "%ctaid.x": "block_index",
    "%nctaid.x": "grid.blocks",
}
_TYPE = re.compile(r"[bsuf]\d+|pred")
_ACCESS = re.compile(r"(?P<name>.*?)(\.v(?P<count>[24]))?\.(?P<type>\w+)")


def translate(text):
    kernels = parse(text)
    lines = ['#include "ptx/semantics.h"', "using namespace stand_in;", "using namespace ptx::types;"]
    for kernel in kernels:
        lines += _Function(kernel).lines()
    table = "".join(f'{{"{kernel.name}", {kernel.parameter_size}, run_{kernel.name}}}, ' for kernel in kernels)
    return "\n".join([*lines, f"PTX_KERNELS({table}{{}});", ""])


def _call(opcode, *arguments):
    """The call of the function in `semantics.h`. Its name ends in an underscore, since "and" and "not" are C++'s."""
    words = opcode.split(".")
    name = "".join(f"{word}_" for word in words if not _TYPE.fullmatch(word))
    return f"ptx::{name}<{', '.join(filter(_TYPE.fullmatch, words))}>({', '.join(arguments)})"


def _elements(operand):
    """Those of "{%r1, %r2}", or the one of "%r1"."""
    return [element.strip() for element in operand.strip("{}").split(",")]


class _Function:
    def __init__(self, kernel):
        self.kernel = kernel
        self.labels = {item.name for item in kernel.body if isinstance(item, Label)}
        self.used = {}  # The registers to declare, with their types.

    def lines(self):
        body = [f"{item.name}:;" if isinstance(item, Label) else self.line(item) for item in self.kernel.body]
        return [
            f"static void run_{self.kernel.name}(const void* parameter) {{",
            f"const ptx::Space param{{const_cast<void*>(parameter), {self.kernel.parameter_size}}};",
            f"const ptx::Space shared{{ptx::shared_memory, {self.kernel.shared_size}}};",
            "bool carry = false;",
            *(f"{kind.replace('f', 'b')} {name} = ptx::kUnset;" for name, kind in self.used.items()),
            *body,
            "}",
        ]

    def line(self, instruction):
        try:
            statement = self.statement(instruction.opcode, instruction.operands)
            if guard := instruction.guard:
                return f"if ({'!' * guard.startswith('!')}{self.register(guard.lstrip('!'))}) {{ {statement} }}"
        except PtxError as error:
            raise PtxError(f"line {instruction.line}, in {self.kernel.name}: {error}") from None
        return statement

    def statement(self, opcode, operands):
        access = _ACCESS.fullmatch(opcode)
        match opcode, operands:
            case "ret", []:
                return "return;"
            case "bra" | "bra.uni", [label] if label in self.labels:
                return f"goto {label};"
            case "bar.sync", ["0"]:
                return "sync_threads();"
            case "bar.warp.sync", [mask]:
                return f"ballot({self.value(mask)}, true);"
            case "membar.gl", []:
                return "maybe_yield();"
            case "mov.b32" | "mov.b64", [target, source] if "{" in target + source:
                return self.repack(int(opcode[-2:]), _elements(target), _elements(source))
            case opcodes.BALLOT, [target, predicate, mask]:
                return f"{self.register(target)} = ballot({self.value(mask)}, {self.value(predicate)});"
            case _, [targets, *sources] if opcode in opcodes.SHUFFLES and len(sources) == 4:
                target, _, in_range = targets.partition("|")
                call = _call(opcode, *map(self.value, sources))
                flag = f"{self.register(in_range)} = in_range;" if in_range else ""
                return f"{{ auto [value, in_range] = {call}; {self.register(target)} = value; {flag} }}"
            case _, [target, *sources] if opcodes.COMPUTING.get(opcode) == len(sources):
                carry = ["carry"] * opcode.startswith(("add.cc", "addc"))
                return f"{self.register(target)} = {_call(opcode, *map(self.value, sources), *carry)};"
            case _, [target, address, *sources] if opcodes.ATOMICS.get(opcode) == len(sources):
                return f"{self.register(target)} = {_call(opcode, self.address(address), *map(self.value, sources))};"
            case _, [first, second] if (
                access and access["name"] in opcodes.ACCESSES and access["type"] in opcodes.ACCESS_TYPES
            ):
                return self.load_or_store(access, first, second)
        raise PtxError(f"unknown instruction: {opcode} {', '.join(operands)}")

    def load_or_store(self, access, first, second):
        loads, count = access["name"].startswith("ld"), int(access["count"] or 1)
        values, address = (_elements(first), second) if loads else (_elements(second), first)
        if len(values) != count:
            raise PtxError(f"{access[0]} takes {count} values, not {len(values)}")
        space, kind = opcodes.ACCESSES[access["name"]].replace("global", "ptx::global"), access["type"]
        size = int(kind[1:]) // 8
        steps = [f"u64 at = {self.address(address)};"]
        if count > 1:  # Each element is checked anyway.
            steps.append(f"require_aligned(at, {count * size});")
        for i, value in enumerate(values):
            if loads:
                steps.append(f"{self.register(value)} = {kind}({space}.load(at + {i * size}, {size}));")
            else:
                steps.append(f"{space}.store(at + {i * size}, {size}, {self.value(value)});")
        return f"{{ {' '.join(steps)} }}"

    def repack(self, bits, targets, sources):
        """A `mov` that splits a register into parts or joins them. The first part is the lowest."""
        joined = " | ".join(f"u64({self.value(part)}) << {i * bits // len(sources)}" for i, part in enumerate(sources))
        parts = (f"{self.register(part)} = whole >> {i * bits // len(targets)};" for i, part in enumerate(targets))
        return f"{{ u64 whole = {joined}; {' '.join(parts)} }}"

    def register(self, operand):
        if operand not in self.kernel.registers:
            raise PtxError(f"unknown operand: {operand}")
        name = operand.replace("%", "$")  # Without a prefix, the register %f32 would hide the type.
        self.used[name] = self.kernel.registers[operand]
        return name

    def value(self, operand):
        """An operand's bits. The name of a variable stands for its address within its own space."""
        if operand in _SPECIAL_REGISTERS:
            return _SPECIAL_REGISTERS[operand]
        if operand in self.kernel.shared or operand == self.kernel.parameter:
            return f"u64({self.kernel.shared.get(operand, 0)})"
        if re.fullmatch(r"0[fF][0-9A-Fa-f]{8}|0[dD][0-9A-Fa-f]{16}", operand):
            return f"u64(0x{operand[2:]}u)"
        if re.fullmatch(r"-?(0|[1-9]\d*|0x[0-9A-Fa-f]+)U?", operand):
            return f"u64({int(operand.rstrip('U'), 0) % 2**64}u)"
        return self.register(operand)

    def address(self, operand):
        if not (match := re.fullmatch(r"\[([^+]+)(?:\+(.+))?\]", operand)):
            raise PtxError(f"{operand} is not an address")
        return f"{self.value(match[1])} + {self.value(match[2] or '0')}"
