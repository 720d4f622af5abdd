"""Each fault is caught, and blamed on the right GPU or pair and on no other."""

import ctypes.util
import functools
import itertools
import sys

import pytest

import edgepack_verify
from edgepack_verify import _children

run_check = functools.partial(edgepack_verify.run_check, timeout=3600)  # No machine is this slow.


def gpu(*ordinals):
    return tuple(f"cuda:{ordinal}" for ordinal in ordinals)


def findings(report, status="failed"):
    return {(c.name, c.devices): (c.finding, c.step) for c in report.checks if c.status == status}


def having(report, name, status):
    return sorted(check.devices for check in report.checks if (check.name, check.status) == (name, status))


def test_a_healthy_machine_passes_whatever_the_users_settings(request, monkeypatch):
    monkeypatch.setenv("EDGEPACK_LIMIT", "1")
    monkeypatch.setenv("EDGEPACK_PLACEMENT", "replicate")
    monkeypatch.setenv("EDGEPACK_THREADS", "nonsense")
    seen = []
    report = run_check(on_check=seen.append)
    assert (report.ok, report.exit_code, bool(report)) == (True, 0, True), str(report)
    assert tuple(seen) == report.checks
    gpus = [check for check in report.checks if check.name == "gpu"]
    assert len({check.data["uuid"] for check in gpus}) == len(gpus) > 0
    assert len(having(report, "attach", "passed")) == 1
    if request.config.getoption("--driver") == "stand-in":
        assert {check.status for check in report.checks} == {"passed"}
        assert having(report, "spill", "passed") == [gpu(ordinal) for ordinal in range(8)]
        assert having(report, "peer", "passed") == list(itertools.permutations(gpu(*range(8)), 2))
        (sharded,) = (check for check in report.checks if check.name == "sharded")
        assert tuple(name for name, nbytes in sharded.data["bytes"].items() if nbytes) == gpu(*range(8))
        assert "PASSED on 8 GPUs and 56 ordered pairs" in str(report)


@pytest.mark.parametrize(
    ("faults", "visible", "check", "finding", "exit_code"),
    [
        ("init=34", None, "driver", "stub-driver", 3),
        ("", "", "driver", "no-gpu", 3),
        ("init=803", None, "driver", "driver-mismatch", 1),
        ("version=11080", None, "driver", "old-driver", 1),
    ],
)
def test_an_unusable_driver(machine, monkeypatch, faults, visible, check, finding, exit_code):
    machine(faults)
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    # --allow-cpu forgives a driver that is absent or old, never one that is broken.
    report = run_check(allow_cpu=finding == "driver-mismatch")
    assert [(c.name, c.finding) for c in report.failures] == [(check, finding)]
    assert (report.ok, report.exit_code) == (False, exit_code)
    assert {c.status for c in report.checks if c.name in ("gpu", "peer", "sharded", "attach")} == {"skipped"}


def test_no_driver_fails_unless_the_cpu_is_allowed(monkeypatch):
    monkeypatch.delenv("LD_LIBRARY_PATH", raising=False)
    if ctypes.util.find_library("cuda"):
        pytest.skip("this machine has a driver")
    report = run_check()
    assert (findings(report), report.exit_code) == ({("driver", ()): ("no-driver", "start the driver")}, 3)
    report = run_check(allow_cpu=True)
    assert report.exit_code == 0
    assert "PASSED on the CPU alone: no GPU was checked" in str(report)
    assert not run_check(allow_cpu=True, expect_gpus=1).ok


@pytest.mark.parametrize(
    ("faults", "warning"),
    [("version=11080", {("driver", ()): "old-driver"}), ("capability=0:61", {("gpu", gpu(0)): "unsupported-gpu"})],
)
def test_a_sound_machine_that_is_too_old_passes_if_the_cpu_is_allowed(machine, faults, warning):
    machine(faults, gpus=1)
    report = run_check(allow_cpu=True)
    assert {check: finding for check, (finding, _) in findings(report, "warning").items()} == warning
    assert report.exit_code == 0
    assert "PASSED on the CPU alone" in str(report)


def test_features_that_a_sound_machine_may_lack_are_warnings(machine):
    """Driver 525 has no host pages, and WSL2 may give no descriptors and few addresses."""
    machine(f"version=12000;handles_refused=0;addresses={2**31}", gpus=1)
    report = run_check()
    warnings = {check.name: check for check in report.checks if check.status == "warning"}
    assert {name: check.finding for name, check in warnings.items()} == {
        "spill": "no-host-pages",
        "attach": "no-sharing",
    }
    assert "SYS_NICE" in warnings["spill"].remedy
    assert (report.exit_code, having(report, "gpu", "passed")) == (0, [gpu(0)])


def test_a_missing_gpu(machine, monkeypatch):
    machine()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1,2,3,4,5,6")
    report = run_check(expect_gpus=8, devices=[6, 7])
    assert findings(report) == {("devices", ()): ("gpu-count", None), ("gpu", gpu(7)): ("gpu-count", None)}
    assert (having(report, "gpu", "passed"), report.exit_code) == ([gpu(6)], 1)


def test_bad_gpus_do_not_stop_the_others(machine):
    full, nearly_full = 2**30, 2**30 - 80 * 2**20
    machine(f"taken=1:{full};jit_error=2;wrong_bytes=3;crash=4;no_vmm=6;taken=7:{nearly_full}")
    report = run_check()
    assert findings(report) == {
        ("gpu", gpu(1)): ("out-of-memory", "reserve and map"),
        ("gpu", gpu(2)): ("jit-error", "load the kernels"),
        ("gpu", gpu(3)): ("wrong-bytes", "sample and compare with the CPU"),
        ("gpu", gpu(4)): ("crash", "copy by kernel"),
        ("gpu", gpu(6)): ("unsupported-gpu", "load the kernels"),
    }
    assert all(check.data["uuid"] and check.cause and check.remedy for check in report.failures)
    assert "signal 11" in next(check.summary for check in report.failures if check.finding == "crash")
    assert having(report, "peer", "passed") == list(itertools.permutations(gpu(0, 5, 7), 2))
    assert len(having(report, "peer", "skipped")) == 56 - 6
    assert having(report, "sharded", "passed") == [gpu(0, 5, 7)]
    assert having(report, "sharded", "skipped") == [gpu(1, 2, 3, 4, 6)]


def test_bad_links_are_blamed_in_their_own_direction(machine, hangs, monkeypatch):
    """The clock moves only while a copy hangs, so no healthy step can time out, however slow the machine."""
    machine("no_peer=0>1;drop_writes=2>5;bad_reads=6>3;crash_copy=7>0;hang=4>1")
    now = itertools.accumulate(iter(lambda: bool(hangs.alive()), None))
    monkeypatch.setattr(_children, "monotonic", now.__next__)
    monkeypatch.setattr(_children, "STEP_SHARE", 5 / 1000)
    report = run_check(timeout=1000)
    assert findings(report) == {
        ("peer", gpu(2, 5)): ("corrupt-link", "copy to the peer"),
        ("peer", gpu(6, 3)): ("corrupt-link", "read the peer by kernel"),
        ("peer", gpu(7, 0)): ("crash", "copy to the peer"),
        ("peer", gpu(4, 1)): ("hang", "copy to the peer"),
    }
    assert findings(report, "warning") == {("peer", gpu(0, 1)): ("no-peer", "ask for peer access")}
    assert len(having(report, "peer", "passed")) == 56 - 5
    assert len(having(report, "sharded", "passed")) == len(having(report, "attach", "passed")) == 1
    assert hangs.pids()
    assert not hangs.alive()


def test_two_hung_links_in_one_round_leave_time_for_every_pair(machine, hangs, monkeypatch):
    machine("hang=0>3;hang=1>2", gpus=4)
    watch, now = _children.Children._watch, [0]

    def watch_and_tick(children):
        """Time passes only while every running step is one that hangs."""
        jobs = [(job.devices, job.step) for child in children._children.values() for job in child.running()]
        now[0] += {*jobs} <= {(gpu(0, 3), "copy to the peer"), (gpu(1, 2), "copy to the peer")}
        watch(children)

    monkeypatch.setattr(_children.Children, "_watch", watch_and_tick)
    monkeypatch.setattr(_children, "monotonic", lambda: now[0])
    report = run_check(timeout=90)
    assert findings(report) == {("peer", pair): ("hang", "copy to the peer") for pair in (gpu(0, 3), gpu(1, 2))}
    assert len(having(report, "peer", "passed")) == 10
    assert not hangs.alive()


def test_no_peer_access_is_a_warning_unless_required(machine):
    machine("no_peer=0>1", gpus=2)
    report = run_check()
    assert (report.ok, list(findings(report, "warning"))) == (True, [("peer", gpu(0, 1))])
    assert having(report, "sharded", "skipped") == [()]
    assert list(findings(run_check(require_peer=True))) == [("peer", gpu(0, 1))]


def test_the_deadline_names_what_was_running(machine, hangs, monkeypatch):
    machine("hang=0>1", gpus=2)
    monkeypatch.setattr(_children, "monotonic", lambda: 1000 * bool(hangs.pids()))
    monkeypatch.setattr(_children, "STEP_SHARE", 2)
    monkeypatch.setattr(_children, "BRIEF_SHARE", 2)
    report = run_check(timeout=1000)
    assert [(c.finding, c.summary.partition(" (")[0]) for c in report.failures] == [
        ("deadline", "the 1000 s ran out during peer cuda:0 -> cuda:1")
    ]
    assert having(report, "peer", "skipped") == [gpu(0, 1), gpu(1, 0)]


def test_an_import_that_never_ends_meets_the_real_clock(shadow):
    shadow("edgepack", "import threading; threading.Event().wait()")
    report = run_check(timeout=0.2)
    assert [check.finding for check in report.failures] == ["deadline"]
    assert "passed" not in {check.status for check in report.checks}


@pytest.mark.parametrize(
    ("module", "source", "check", "finding", "words"),
    [
        ("edgepack", "raise OSError('undefined symbol: x')", "edgepack", "import", "OSError: undefined symbol: x"),
        ("cuda", "raise ImportError('half installed')", "cuda-python", "import", "ImportError: half installed"),
        ("edgepack", "import os; os.write(2, b'oh'); os._exit(7)", "edgepack", "crash", "7, after printing 'oh'"),
    ],
)
def test_a_broken_installation(shadow, module, source, check, finding, words):
    if module == "cuda" and "_cuda_bindings_redirector" in sys.modules:
        pytest.skip("these bindings import `cuda` as Python starts, before it can be shadowed")
    shadow(module, source)
    report = run_check(allow_cpu=True)
    (failure,) = report.failures
    assert (failure.name, failure.finding, report.exit_code) == (check, finding, 1)
    assert words in failure.summary


def test_an_interpreter_that_cannot_start(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    (failure,) = run_check().failures
    assert "cannot run" in failure.summary
