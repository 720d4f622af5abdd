"""Each instruction that the stand-in knows follows the PTX manual. On a real GPU, this checks our reading of that.

Every test has a kernel in one module. Each thread reads a row of four 64-bit numbers, and writes its results there.
"""

import itertools
import math
import random

import numpy as np
import pytest
from cuda.bindings import driver as cu

import fake_driver
from fake_driver import manual
from fake_driver.ptx import opcodes
from fake_driver.ptx.syntax import PtxError
from fake_driver.ptx.translate import translate
from support import gpu, ptxas

pytestmark = pytest.mark.skipif(bool(fake_driver.SANITIZERS), reason="the stand-in runs no PTX under a sanitizer")

HEADER = ".version 8.0\n.target sm_70\n.address_size 64\n"
KERNEL = """
.visible .entry {name}(
.param .align 8 .b8 op[8]
)
{{
.reg .pred %p<6>;
.reg .b16 %rs<6>;
.reg .b32 %r<10>;
.reg .b64 %rd<10>;
.reg .f32 %f<6>;
.reg .f64 %fd<6>;
.shared .align 16 .b8 tile[8192];
ld.param.u64 %rd8, [op];
mov.u32 %r7, %tid.x;
mov.u32 %r8, %ctaid.x;
mov.u32 %r9, %ntid.x;
mad.lo.s32 %r8, %r8, %r9, %r7;
mad.wide.u32 %rd9, %r8, 32, %rd8;
{body}
ret;
}}
"""
# In each kernel, %r7 is the thread's number in its block, %rd8 the address of all rows, and %rd9 that of its own.
BODIES = {}


def register(kind, number):
    prefixes = {"f32": "f", "f64": "fd", "pred": "p"}
    return f"%{prefixes.get(kind) or {8: 'rs', 16: 'rs', 32: 'r', 64: 'rd'}[manual.width(kind)]}{number}"


def load(kind, column):
    if kind == "pred":
        return f"ld.global.u32 %r6, [%rd9+{8 * column}];\nsetp.ne.u32 %p{column}, %r6, 0;\n"
    stored = kind if kind[0] == "f" else f"u{max(manual.width(kind), 16)}"
    return f"ld.global.{stored} {register(kind, column)}, [%rd9+{8 * column}];\n"


def store(kind, source, column):
    if kind == "pred":
        return f"selp.u32 %r6, 1, 0, {source};\nst.global.u32 [%rd9+{8 * column}], %r6;\n"
    return f"st.global.{kind.replace('b', 'u')} [%rd9+{8 * column}], {source};\n"


def computing_body(opcode, count):
    """One that uses the carry takes it from the last column, and leaves it there."""
    target, sources = manual.signature(opcode, count)
    operands = [register(target, 5), *(register(kind, column) for column, kind in enumerate(sources))]
    work = f"{opcode} {', '.join(operands)};\n"
    if "addc" in opcode or ".cc" in opcode:
        work = f"{load('u32', 3)}add.cc.u32 %r3, %r3, -1;\n{work}addc.u32 %r3, 0, 0;\n{store('u32', '%r3', 3)}"
    return "".join(load(kind, column) for column, kind in enumerate(sources)) + work + store(target, operands[0], 0)


def atomic_body(opcode, count):
    """All threads update the last cell of the first row."""
    kind = opcode[-3:]
    sources = ", ".join(register(kind, column) for column in range(count))
    work = f"{opcode} {register(kind, 5)}, [%rd8+24], {sources};\n"
    return load(kind, 0) + load(kind, 1) + work + store(kind, register(kind, 5), 2)


def vector(kind, count):
    """Registers for values of that type, and so wider ones for bytes."""
    registers = ", ".join(register(kind, number) for number in range(count))
    return (f".v{count}.{kind}", f"{{{registers}}}") if count > 1 else (f".{kind}", registers)


def name_of(key):
    return "test_" + key.replace(".", "_")


VECTORS = [(kind, count) for kind in opcodes.ACCESS_TYPES for count in (1, 2, 4) if manual.width(kind) * count <= 128]
GLOBAL = [name for name, space in opcodes.ACCESSES.items() if space == "global"]

BODIES |= {opcode: computing_body(opcode, count) for opcode, count in opcodes.COMPUTING.items()}
BODIES |= {opcode: atomic_body(opcode, count) for opcode, count in opcodes.ATOMICS.items()}
for opcode in opcodes.SHUFFLES:
    BODIES[opcode] = f"""{load("u32", 0)}{load("u32", 1)}{load("u32", 2)}
        {opcode} %r5|%p5, %r0, %r1, %r2, -1;
        {store("u32", "%r5", 0)}{store("pred", "%p5", 1)}"""
for kind, count in VECTORS:
    suffix, registers = vector(kind, count)
    BODIES[f"copy{suffix}"] = f"ld.global{suffix} {registers}, [%rd9];\nst.global{suffix} [%rd9+16], {registers};"
for name in GLOBAL:
    loads, stores = (name, "st.global") if name.startswith("ld") else ("ld.global", name)
    BODIES[name] = f"{loads}.u64 %rd0, [%rd9];\n{stores}.u64 [%rd9+8], %rd0;"
for kind in opcodes.ALL_INTEGERS:
    BODIES[f"widen.{kind}"] = f"ld.global.{kind} %rd0, [%rd9];\nst.global.u64 [%rd9], %rd0;"
BODIES["ballot"] = f"{load('pred', 0)}{opcodes.BALLOT} %r5, %p0, -1;\n{store('u32', '%r5', 0)}"
BODIES["repack"] = """
    ld.global.u64 %rd0, [%rd9];
    mov.b64 {%r0, %r1}, %rd0;
    mov.b32 {%rs0, %rs1}, %r0;
    mov.b32 %r0, {%rs1, %rs0};
    mov.b64 %rd0, {%r1, %r0};
    st.global.u64 [%rd9], %rd0;"""
BODIES["constants"] = """
    mov.u64 %rd0, -2;
    mov.f32 %f0, 0f3FC00000;
    mov.f64 %fd0, 0dC004000000000000;
    mov.u32 %r0, %nctaid.x;
    add.u32 %r0, %r0, 0x10U;
    add.u64 %rd9, %rd9, 32;
    st.global.u64 [%rd9+-32], %rd0;
    st.global.f32 [%rd9+-24], %f0;
    st.global.f64 [%rd9+-16], %fd0;
    st.global.u32 [%rd9+-8], %r0;"""
BODIES["loop"] = """
    ld.global.u32 %r0, [%rd9];
    mov.u32 %r1, 0;
    $again:
    setp.ne.u32 %p0, %r0, 0;
    @!%p0 bra $done;
    @%p0 add.u32 %r1, %r1, %r0;
    sub.u32 %r0, %r0, 1;
    bra.uni $again;
    $done:
    st.global.u32 [%rd9], %r1;"""
for name, barrier, partner in ("block", "bar.sync 0", 255), ("warp", "bar.warp.sync -1", 31):
    BODIES[name] = f"""
        ld.global.u64 %rd0, [%rd9];
        mov.u32 %r0, tile;
        mad.lo.s32 %r1, %r7, 8, %r0;
        st.shared.u64 [%r1], %rd0;
        membar.gl;
        {barrier};
        xor.b32 %r2, %r7, {partner};
        mad.lo.s32 %r1, %r2, 8, %r0;
        ld.shared.u64 %rd0, [%r1];
        st.global.u64 [%rd9], %rd0;"""
MODULE = HEADER + "".join(KERNEL.format(name=name_of(key), body=body) for key, body in BODIES.items())


@pytest.fixture(scope="module")
def run():
    """run(key, rows) launches that kernel with a thread for each row, and returns the rows afterwards."""
    with gpu.context():
        module = gpu.ok(cu.cuModuleLoadData(MODULE.encode() + b"\0"))

    def launch(key, rows):
        rows = np.array([[*row, 0, 0, 0, 0][:4] for row in rows], np.uint64)
        threads = math.gcd(len(rows), 256)
        with gpu.Tensor(rows) as tensor, gpu.context():
            function = gpu.ok(cu.cuModuleGetFunction(module, name_of(key).encode()))
            parameter = np.array([tensor.address], np.uint64)
            pointers = np.array([parameter.ctypes.data], np.uint64)
            shape = len(rows) // threads, 1, 1, threads, 1, 1
            gpu.ok(cu.cuLaunchKernel(function, *shape, 0, 0, pointers.ctypes.data, 0))
            return tensor.numpy().tolist()

    yield launch
    with gpu.context():
        gpu.ok(cu.cuModuleUnload(module))


def edge_cases(kind):
    """As bits. The odd ones among the integers are ties, or next to ties, when they are rounded to floats."""
    size = manual.width(kind)
    if kind[0] == "f":
        sizes = 0.0, 1e-45, 0.75, 1.0, 2.0**31, 2.0**32, 2.0**63, 2.0**64, 3e38, math.inf
        return [manual.encode(kind, value) for value in (*sizes, *(-each for each in sizes), math.nan)]
    half = 2 ** (size - 1)
    ties = 2**24 + 1, 2**24 + 3, 2**53 + 1, 2**60 + 2**36 + 1
    return sorted(
        {each % 2**size for each in (0, 1, 2, 15, 16, 31, 32, 33, 63, 64, 255, half - 1, half, -2, -1, *ties)}
    )


def cases(name, kinds):
    """Every pair of edge cases as the first two sources, and then random bits. The last column holds a carry."""
    rng, edges = random.Random(0), [edge_cases(kind) for kind in kinds]
    rows = [[*pair, *map(rng.choice, edges[2:])] for pair in itertools.product(*edges[:2])]
    rows += [[rng.getrandbits(rng.randint(1, max(manual.width(kind), 16))) for kind in kinds] for _ in range(128)]
    rows = [[bits % 2 if kind == "pred" else bits for kind, bits in zip(kinds, row, strict=True)] for row in rows]
    return [[*row, *(rng.getrandbits(1) for _ in range(4))][:4] for row in rows if manual.is_defined(name, row)]


def canonical(kind, bits):
    """Which NaN an instruction gives is left to the GPU."""
    return "NaN" if math.isnan(manual.decode(kind, bits)) else bits % 2 ** manual.width(kind)


@pytest.mark.parametrize("name", dict.fromkeys(manual.split(opcode)[0] for opcode in opcodes.COMPUTING))
def test_computing(run, name):
    for opcode in [each for each in opcodes.COMPUTING if manual.split(each)[0] == name]:
        target, kinds = manual.signature(opcode, opcodes.COMPUTING[opcode])
        rows = cases(name, kinds)
        assert len(rows) > 50
        for row, after in zip(rows, run(opcode, rows), strict=True):
            values = list(map(manual.decode, kinds, row))
            value, carry = manual.compute(opcode, values, row[3])
            wanted = canonical(target, manual.encode(target, value)), carry
            assert (canonical(target, after[0]), after[3]) == wanted, (opcode, values)


@pytest.mark.parametrize("opcode", opcodes.SHUFFLES)
def test_shuffles(run, opcode):
    warps = list(itertools.product([0, 1, 5, 16, 31, 37], [0, 31, 20, 0x1000, 0x101F, 0x1807]))
    rows = [[1000 + lane, b, c] for b, c in warps for lane in range(32)]
    wanted = [manual.shuffle(opcode.split(".")[2], lane, b, c) for b, c in warps for lane in range(32)]
    assert [(value - 1000, valid) for value, valid, *_ in run(opcode, rows)] == wanted


def test_a_ballot_has_a_bit_for_each_lane(run):
    masks = [0, 1, 2**31, 0x5A5A00FF, 2**32 - 1]
    rows = [[mask >> lane & 1] for mask in masks for lane in range(32)]
    assert [row[0] for row in run("ballot", rows)] == [mask for mask in masks for _ in range(32)]


@pytest.mark.parametrize("opcode", opcodes.ATOMICS)
def test_atomics_take_effect_one_at_a_time(run, opcode):
    """Each thread's update leads from the value that it saw to a new one. Together they must form one chain."""
    name, size, rng = opcode.split(".")[2], int(opcode[-2:]), random.Random(1)
    start = 2 ** (size - 1)  # To signed arithmetic, the values on its two sides are in the wrong order.
    rows = [[start + rng.randrange(3) if name == "cas" else rng.getrandbits(size), start + i + 1] for i in range(512)]
    rows[0] += [0, start]
    update = {
        "add": lambda old, b, _: (old + b) % 2**size,
        "min": lambda old, b, _: min(old, b),
        "max": lambda old, b, _: max(old, b),
        "cas": lambda old, b, c: c if old == b else old,
    }[name]
    after = run(opcode, rows)
    steps = [(old, update(old, b, c)) for b, c, old, _ in after]
    changes, chain = {old: new for old, new in steps if new != old}, [start]
    while chain[-1] in changes:
        chain.append(changes[chain[-1]])
    assert len(chain) - 1 == sum(old != new for old, new in steps) > 0
    assert {old for old, _ in steps} <= set(chain)
    assert after[0][3] == chain[-1]


def test_loads_and_stores_move_exactly_their_bytes(run):
    before = bytes(range(200, 232))
    row = np.frombuffer(before, np.uint64).tolist()
    for kind, count in VECTORS:
        size = manual.width(kind) // 8 * count
        after = np.array(run(f"copy{vector(kind, count)[0]}", [row]), np.uint64).tobytes()
        assert after == before[:16] + before[:size] + before[16 + size :], (kind, count)
    for name in GLOBAL:
        assert run(name, [row]) == [[row[0], row[0], *row[2:]]], name


@pytest.mark.parametrize("kind", opcodes.ALL_INTEGERS)
def test_a_load_into_a_wider_register_extends_by_its_type(run, kind):
    rows = [[0x8182838485868788], [0x7172737475767778]]
    assert [row[0] for row in run(f"widen.{kind}", rows)] == [manual.decode(kind, bits) % 2**64 for (bits,) in rows]


def test_the_first_part_of_a_packed_register_is_the_lowest(run):
    assert run("repack", [[0x4444_3333_2222_1111]])[0][0] == 0x1111_2222_4444_3333


def test_constants_and_offsets(run):
    wanted = [2**64 - 2, manual.encode("f32", 1.5), manual.encode("f64", -2.5), 16 + 3]
    assert run("constants", [[]] * 3) == [wanted] * 3


def test_guards_and_branches(run):
    assert [row[0] for row in run("loop", [[n] for n in range(5)])] == [0, 1, 3, 6, 10]


@pytest.mark.parametrize(("key", "partner"), [("block", 255), ("warp", 31)])
def test_a_barrier_orders_shared_memory(run, key, partner):
    assert [row[0] for row in run(key, [[i] for i in range(512)])] == [i ^ partner for i in range(512)]


def test_these_kernels_are_valid_ptx():
    assert ptxas.assemble(MODULE, "oldest", "sm_70").count("Compiling entry") == len(BODIES)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("sin.approx.f32 %f0, %f1;", "line 22, in k: unknown instruction: sin.approx.f32 %f0, %f1"),
        ("add.sat.s32 %r0, %r1, %r2;", "unknown instruction"),
        ("add.u32 %r0, %r1;", "unknown instruction"),
        ("ld.local.u32 %r0, [%rd0];", "unknown instruction"),
        ("bar.sync 1;", "unknown instruction"),
        ("bra $nowhere;", "unknown instruction"),
        ("mov.u32 %r0, %tid.y;", "unknown operand: %tid.y"),
        ("ld.global.v2.u32 %r0, [%rd0];", "takes 2 values"),
        (".local .align 8 .b8 stack[8];", "cannot read"),
    ],
)
def test_what_the_translator_does_not_know_is_an_error(line, words):
    with pytest.raises(PtxError, match=words):
        translate(HEADER + KERNEL.format(name="k", body=line))
