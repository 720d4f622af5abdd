"""Check and measure edgepack on this machine's GPU in under eight minutes, and write one JSON report."""

import argparse
import json
import platform
import re
import sys
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from first_contact.plan import plan
from first_contact.steps import run_steps

_PACKAGES = re.compile(r"edgepack|numpy|cuda-bindings|torch|jax$|cupy|pyg|pylibwholegraph")


def is_simulated(steps: list[dict[str, Any]]) -> bool:
    """The verifier and the benchmarks both name the GPU's model."""
    return any("stand-in" in json.dumps(step["results"]).lower() for step in steps)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./run first", description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=Path("first-contact.json"), help="default %(default)s")
    parser.add_argument("--graph", choices=["products", "small"], default="products", help="small is for a rehearsal")
    parser.add_argument("--only", nargs="+", metavar="STEP", choices=[step.name for step in plan("small")])
    arguments = parser.parse_args()

    packages = {each.name: each.version for each in distributions() if _PACKAGES.match(each.name)}
    report: dict[str, Any] = {"schema": 1, "python": platform.python_version(), "packages": packages, "steps": []}
    chosen = [step for step in plan(arguments.graph) if not arguments.only or step.name in arguments.only]
    for step in run_steps(chosen):
        report["steps"].append(step)
        report["simulated"] = is_simulated(report["steps"])
        report["passed"] = all(step["status"] in ("passed", "skipped") for step in report["steps"])
        arguments.output.write_text(json.dumps(report, indent=1) + "\n")  # Each time, in case the run is cut short.
        print(f"{step['name']:<16} {step['status']} after {step['seconds']:.0f} s", flush=True)
    print(f"The report is {arguments.output}. After a failure it quotes error messages, which may show your paths.")
    return 0 if report["passed"] else 1


sys.exit(main())
