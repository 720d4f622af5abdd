"""The benchmarks run, small. No figure is checked, and none may come from the stand-in."""

import json
import os
import subprocess
import sys
from pathlib import Path


def test_every_suite_runs(device, request):
    options = ["--device", device, "--graph", "small", "--seeds", "4", "--repeats", "1", "--json"]
    environment = {name: value for name, value in os.environ.items() if name != "EDGEPACK_DATA"}
    suites = ["size", "build", "allocate", "spill", "hub", "gather", "walk", "load", "limits", "order", "sweep"]
    suites += ["batches", "attributes", "blocks", "propagate", "links"]
    if device != "cpu" and request.config.getoption("--driver") == "stand-in":
        suites.append("sample")  # On a real GPU, setting the peer up takes minutes.
    if device == "cpu":  # These work on the host, whatever the device.
        suites += ["read", "update"]
    printed = subprocess.check_output(
        [sys.executable, "-m", "bench", *suites, *options], cwd=Path(__file__).parent.parent / "tools", env=environment
    )
    rows = [json.loads(line) for line in printed.splitlines()]
    assert {row["suite"] for row in rows} == {"setup", *suites}
    timed = [row for row in rows if "edges" in row and "us" in row]
    assert {row["us"] is None for row in timed} == {"stand-in" in rows[0]["model"]}
    assert all(row["edges"] > 0 and row["bits an edge"] > 0 for row in timed)
