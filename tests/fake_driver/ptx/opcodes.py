"""The instructions that the stand-in knows. `test_instructions.py` checks each against the PTX manual's rule.

To add one that computes a value, list it here, define it in `semantics.h` and give its rule in `manual.py`.
"""

UNSIGNED, SIGNED, BITS = (["u16", "u32", "u64"], ["s16", "s32", "s64"], ["b16", "b32", "b64"])
INTEGERS, FLOATS = UNSIGNED + SIGNED, ["f32", "f64"]
ALL_INTEGERS = ["u8", "s8", *INTEGERS]


def _forms(names, types, sources):
    return {f"{name}.{kind}": sources for name in names.split() for kind in types}


def _pairs(targets, sources):
    return [f"{target}.{source}" for target in targets for source in sources]


# Those that compute one register from others, with the number of their sources. `mul.wide.u32 d, a, b` becomes
# `d = ptx::mul_wide_<u32>(a, b)`.
COMPUTING = {
    **_forms("mov", [*BITS, *INTEGERS, *FLOATS, "pred"], 1),
    **_forms("cvta.to.global", ["u64"], 1),
    **_forms("selp", [*BITS, *INTEGERS, *FLOATS], 3),
    **_forms("add sub mul.lo mul.hi min max", INTEGERS, 2),
    **_forms("mad.lo", INTEGERS, 3),
    **_forms("mul.wide", ["u16", "s16", "u32", "s32"], 2),
    **_forms("mad.wide", ["u16", "s16", "u32", "s32"], 3),
    **_forms("div rem", UNSIGNED, 2),
    **_forms("neg", SIGNED, 1),
    **_forms("add.cc addc addc.cc", ["u32", "s32", "u64", "s64"], 2),
    **_forms("and or xor", [*BITS, "pred"], 2),
    **_forms("not", [*BITS, "pred"], 1),
    **_forms("shl", BITS, 2),
    **_forms("shr", INTEGERS, 2),
    **_forms("shf.l.wrap shf.r.wrap", ["b32"], 3),
    **_forms("popc clz brev", ["b32", "b64"], 1),
    **_forms("bfe", ["u32", "u64"], 3),
    **_forms("bfi", ["b32", "b64"], 4),
    **_forms("setp.eq setp.ne", [*BITS, *INTEGERS, *FLOATS], 2),
    **_forms("setp.lt setp.le setp.gt setp.ge", [*INTEGERS, *FLOATS], 2),
    **_forms("setp.ltu setp.leu setp.gtu setp.geu setp.nan setp.num", FLOATS, 2),
    **_forms("add", ["f32"], 2),
    **_forms("mul add.rn mul.rn div.rn", FLOATS, 2),
    **_forms("neg sqrt.rn", ["f64"], 1),
    **_forms("cvt", [*_pairs(INTEGERS, ALL_INTEGERS), "f64.f32"], 1),
    **_forms("cvt.rn", [*_pairs(FLOATS, INTEGERS), "f32.f64"], 1),
    **_forms("cvt.rzi", _pairs(["u32", "s32", "u64", "s64"], ["f64"]), 1),
}

# Those that act among the lanes of a warp.
SHUFFLES = [f"shfl.sync.{mode}.b32" for mode in ("up", "down", "bfly", "idx")]
BALLOT = "vote.sync.ballot.b32"

# Those that update global memory, with the number of their sources after the address.
ATOMICS = {
    **_forms("atom.global.add atom.global.min atom.global.max", ["u32", "u64"], 1),
    **_forms("atom.global.cas", ["b32", "b64"], 2),
}

# Loads and stores are one of these, then perhaps ".v2" or ".v4", then a type. The stand-in has no caches, so it ignores
# the hints for them. An address with no space is generic, and edgepack's are then all global.
ACCESSES = {
    **dict.fromkeys(["ld", "ld.global", "ld.global.nc", "ld.global.ca", "ld.global.cg", "st", "st.global"], "global"),
    **dict.fromkeys(["ld.shared", "st.shared"], "shared"),
    "ld.param": "param",
}
ACCESS_TYPES = [*ALL_INTEGERS, *FLOATS]
