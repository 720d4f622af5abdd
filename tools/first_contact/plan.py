"""What a first run does, most valuable first. The shares add up to 450 seconds."""

import json
import re
from collections import Counter
from typing import Any

from first_contact.steps import Step

# What the stand-in driver can only imitate: real instructions and races, pages, streams, graphs and frameworks.
TESTS = {
    "instructions": (15, ["fake_driver/test_instructions.py"]),
    "batches": (30, ["sampling/test_batches.py", "sampling/test_columns.py", "sampling/test_replay.py"]),
    "links and walks": (25, [f"sampling/test_{name}.py" for name in ("links", "walks", "walk_laws", "walk_pairs")]),
    "features": (10, ["table/test_features.py", "table/test_slots.py"]),
    "streams": (20, ["memory/test_streams.py", "backend/test_capture.py", "sampling/test_buffers.py"]),
    "pages": (30, ["memory/test_placement.py", "memory/test_sharing.py"]),
    "PyTorch": (30, ["integrations/test_torch.py", "integrations/test_pyg_workers.py"]),
    "CuPy and JAX": (30, ["integrations/test_cupy.py", "integrations/test_jax.py"]),
}
# Most of the time of `sample` goes to compiling WholeGraph's C++ allocator.
BENCHMARKS = {"sample": 125, "walk": 35, "gather": 40}


def plan(graph: str) -> list[Step]:
    small = ["--seeds", "4", "--repeats", "1"] if graph == "small" else []
    bench = ["-m", "bench", "--device", "cuda", "--json", "--graph", graph, *small]
    pytest = ["-m", "pytest", "--driver=real", "-v", "--tb=short", "--color=no", "-k", "not cpu"]
    return [
        Step("verify", ["-m", "edgepack_verify", "--json", "--timeout", "57"], 60, _verdict),
        *(Step(suite, [*bench, suite], seconds, _rows, ["--no-peers"]) for suite, seconds in BENCHMARKS.items()),
        *(
            Step(name, [*pytest, *(f"tests/{file}" for file in files)], seconds, _outcomes)
            for name, (seconds, files) in TESTS.items()
        ),
    ]


def _verdict(printed: str) -> Any:
    try:
        verdict = json.loads(printed)
    except json.JSONDecodeError:
        return None
    for check in verdict["checks"]:
        if "gbps" in check["data"] and "stand-in" in printed:
            check.update(summary="unmeasured", data={})
    return verdict


def _rows(printed: str) -> list[dict[str, Any]]:
    """A peer may print lines of its own among them."""
    return [json.loads(line) for line in re.findall(r'^\{"suite": .*\}$', printed, re.MULTILINE)]


def _outcomes(printed: str) -> dict[str, Any]:
    tests = re.findall(r"^(tests/.*::.*) (PASSED|FAILED|ERROR|SKIPPED)\b", printed, re.MULTILINE)
    failures = [test for test, outcome in tests if outcome in ("FAILED", "ERROR")]
    return {"counts": Counter(outcome.lower() for _, outcome in tests), "failures": failures}
