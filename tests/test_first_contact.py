"""`./run first` goes on after a failure, and only a real GPU's report reaches the manual."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from first_contact import plan
from first_contact.record import PAGE, record
from first_contact.steps import Step, run_steps

ROOT = Path(__file__).parent.parent


def test_the_plan_fits_eight_minutes_and_names_tests_that_exist():
    assert sum(step.seconds for step in plan.plan("products")) <= 450
    assert all((ROOT / "tests" / file).exists() for _, files in plan.TESTS.values() for file in files)


def test_steps_go_on_after_a_hang_a_failure_and_a_crash():
    def step(name, code, seconds=600, fallback=None):
        return Step(name, ["-c", f"import os, signal, sys; {code}"], seconds, str.split, fallback)

    steps = [
        step("hangs", "signal.pause()", seconds=0.1),
        step("crashes", "print('half'); os.kill(os.getpid(), signal.SIGKILL)"),
        step("has a broken peer", "print(*sys.argv[1:]) if sys.argv[1:] else sys.exit('no peer')", fallback=["alone"]),
    ]
    hung, *others = run_steps(steps)
    assert (hung["status"], hung["results"]) == ("timed out", [])
    assert [(each["status"], each["results"], each["output"]) for each in others] == [
        ("failed", ["half"], "half\n"),
        ("failed", [], "no peer\n"),
        ("passed", ["alone"], ""),
    ]


def test_a_step_that_runs_out_of_time_may_still_say_what_it_found(monkeypatch):
    """The child inherits the blocked signal, so it cannot miss it however slowly it starts."""
    monkeypatch.setattr("first_contact.steps._SECONDS_TO_STOP", 600)
    code = "import signal; signal.sigwait({signal.SIGINT}); print('found')"
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        [outcome] = run_steps([Step("slow", ["-c", code], 0, str.split)])
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
    assert (outcome["status"], outcome["output"]) == ("timed out", "found\n")


@pytest.mark.parametrize(
    ("code", "status"),
    [
        ("pytest.importorskip('a_missing_framework')", "skipped"),
        ("def test(): pytest.skip()", "skipped"),
        ("def test(): pytest.skip()\ndef test_other(): pass", "passed"),
        ("def test(): pytest.skip()\ndef test_other(): assert 0", "failed"),
    ],
)
def test_a_step_in_which_no_test_ran_has_neither_failed_nor_passed(tmp_path, monkeypatch, code, status):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    Path("test_it.py").write_text(f"import pytest\n{code}\n")
    [outcome] = run_steps([Step("tests", ["-m", "pytest", "-v", "--color=no"], 600, str.split)])
    assert outcome["status"] == status


def test_a_rehearsal_on_the_stand_in_yields_no_figure(stand_in, tmp_path):
    """Its steps get an hour each, so that a slow machine changes nothing."""
    program = """
import runpy
from first_contact import plan
plan.BENCHMARKS = dict.fromkeys(plan.BENCHMARKS, 3600)
plan.TESTS = {"streams": (3600, ["memory/test_streams.py"])}
runpy.run_module("first_contact", run_name="__main__")
"""
    options = ["--graph", "small", "-o", tmp_path / "report", "--only", *plan.BENCHMARKS, "streams"]
    search_path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(ROOT / "tools")]))
    subprocess.run([sys.executable, "-c", program, *options], cwd=ROOT, env=os.environ | {"PYTHONPATH": search_path})
    report = json.loads((tmp_path / "report").read_text())
    *benchmarks, tests = report["steps"]
    assert (report["passed"], report["simulated"]) == (True, True)
    assert tests["results"]["counts"]["passed"] > 0
    assert [{row["us"] for row in step["results"][1:]} for step in benchmarks] == [{None}] * 3
    with pytest.raises(ValueError, match="from the stand-in driver"):
        record(report, PAGE.read_text())


def test_a_report_fills_the_table_and_nothing_else():
    """These figures are made up."""

    def batch(sampler, us, speed_up=None):
        return {"seeds": 1024, "weighted": False, "sampler": sampler, "us": us, "edgepack's speed-up": speed_up}

    suites = {
        "sample": [batch("edgepack", 9), batch("a slow peer", 90, 10), batch("edgepack", 8), batch("a peer", 40, 5)],
        "walk": [
            {"kind": "uniform", "walker": "edgepack", "us": 2, "steps": 3000, "M steps a second": 1500},
            {"kind": "uniform", "walker": "another", "us": 6, "edgepack's speed-up": 3},
        ],
        "gather": [{"seeds": 1024, "width": 100, "storage": "float32", "us": 7, "edgepack's speed-up": None}],
    }
    setup = {"suite": "setup", "model": "a GPU", "cpu": "a CPU"}
    steps = [
        {
            "name": name,
            "status": "passed",
            "results": [setup, *({"suite": name, "graph": "products"} | r for r in rows)],
        }
        for name, rows in suites.items()
    ]
    for name, status in ("PyTorch", "skipped"), ("pages", "timed out"):
        steps.append({"name": name, "status": status, "results": {}})
    report = {"simulated": False, "steps": steps}
    before = PAGE.read_text()
    changed = [
        new for old, new in zip(before.split("\n"), record(report, before).split("\n"), strict=True) if old != new
    ]
    assert [line.rpartition(" | ")[2] for line in changed if not line.endswith("| unmeasured |")] == [
        "1,024 seeds: 8 µs, 5.0 times a peer |",
        "1.50 billion steps a second; 3.0 times another |",
        "100 floats, 1,024 seeds: 7 µs |",
        "Measured on: a GPU, beside a CPU; these steps did not pass: pages; these steps were skipped: PyTorch.",
    ]
    with pytest.raises(ValueError, match="no figure"):
        record(report | {"steps": report["steps"][-1:]}, before)
