"""The command, and the verifier as a guest in someone else's process."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from edgepack_verify import run_check
from edgepack_verify._advice import ADVICE
from edgepack_verify._main import main


def test_one_gpu_as_text(machine, monkeypatch, capsys):
    machine()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,99,2")
    assert main(["--expect-gpus", "1", "--require-peer", "--timeout=3600"]) == 0
    text = capsys.readouterr().out
    assert re.search(r"^WARN +devices +only 1 GPU visible; CUDA_VISIBLE_DEVICES='5,99,2'$", text, re.MULTILINE)
    assert re.search(r"^ok +gpu cuda:0 .*GPU-05.* free of 1.00 GiB$", text, re.MULTILINE)
    assert re.search(r"^skip +peer ", text, re.MULTILINE)
    assert text.splitlines()[-1].startswith("PASSED on 1 GPU: no pair was checked; 1 warning; 2 skipped")
    assert "\x1b" not in text


def test_the_matrix_and_the_advice_on_a_terminal(machine, monkeypatch, capsys):
    machine("drop_writes=2>5")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert main(["--devices", "5,cuda:2", "--min-peer-gbps", "1e9", "--timeout=3600"]) == 1
    text = capsys.readouterr().out
    assert "\x1b[31mFAIL\x1b[0m  peer cuda:2 -> cuda:5" in text
    assert re.search(r" +cuda:2 +cuda:5\n +cuda:2 +- +FAIL\n +cuda:5 +[0-9.]+! +-\n", text)
    assert "corrupt-link: peer cuda:2 -> cuda:5\n  Likely cause: " in text
    assert "slow-link: peer cuda:5 -> cuda:2\n  Likely cause: " in text
    assert text.count("Remedy: ") == 2


def test_json_on_the_standard_library_alone(command):
    done = subprocess.run([command[0], "-I", "-S", command[1], "--json"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "")
    report = json.loads(done.stdout)
    assert (report["schema"], report["ok"], report["exit_code"]) == (1, False, 1)
    first, *others = report["checks"]
    assert (first["name"], first["status"], first["remedy"]) == ("edgepack", "failed", ADVICE["import"].remedy)
    assert {check["status"] for check in others} == {"skipped"}


def test_closed_standard_streams_leave_the_exit_code(machine, command):
    machine("init=100")
    done = subprocess.run(["sh", "-c", '"$@" --timeout=3600 <&- >&-', "sh", *command], stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (3, b"")


@pytest.mark.parametrize(
    "words", ["--devices=gpu0", "--devices=1,1", "--devices=", "--expect-gpus=-1", "--timeout=0", "--min-peer-gbps=nan"]
)
def test_wrong_usage(words, capsys, spawned):
    with pytest.raises(SystemExit, match="2"):
        main([words])
    assert f"error: {words.partition('=')[0]} " in capsys.readouterr().err
    assert spawned == []


@pytest.mark.parametrize("argument", [{"devices": []}, {"devices": [-1]}, {"expect_gpus": 1.5}, {"timeout": None}])
def test_wrong_arguments(argument):
    with pytest.raises(ValueError, match=f"^{next(iter(argument))} "):
        run_check(**argument)


CALLER = """
import sys, edgepack_verify
print("ran", file=open("runs", "a"), flush=True)
report = edgepack_verify.run_check(timeout=3600)
loaded = {"edgepack", "numpy", "cuda.bindings"} & set(sys.modules)
print(report.ok, loaded, "libcuda" in open("/proc/self/maps").read())
"""

# As in a notebook: no file behind __main__, an event loop, output that is no real file, and not the main thread.
NOTEBOOK = f"""
import asyncio, contextlib, io
with contextlib.redirect_stdout(io.StringIO()) as cell:
    asyncio.run(asyncio.to_thread(exec, {CALLER!r}, {{}}))
print(cell.getvalue(), end="")
"""


@pytest.mark.parametrize(
    "words", [["unguarded.py"], ["-c", CALLER], ["-c", NOTEBOOK]], ids=["script", "-c", "notebook"]
)
def test_the_caller_runs_once_and_is_left_alone(machine, command, tmp_path, words):
    machine(gpus=1)
    (tmp_path / "unguarded.py").write_text(CALLER)
    path = os.pathsep.join([str(Path(command[1]).parent), *sys.path])
    done = subprocess.run(
        [sys.executable, *words], cwd=tmp_path, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == ("True set() False\n", "")
    assert (tmp_path / "runs").read_text() == "ran\n"


@pytest.mark.parametrize(("sent", "exit_code"), [(signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)])
def test_no_child_survives_the_command(machine, hangs, command, sent, exit_code):
    machine("hang=0>1", gpus=2)
    process = subprocess.Popen([*command, "--json", "--timeout=3600"], stderr=subprocess.PIPE, text=True)
    hangs.wait_until(hangs.alive)
    process.send_signal(sent)
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode == exit_code
    hangs.wait_until(lambda: not hangs.alive())


def test_the_manual_explains_every_finding():
    manual = Path(__file__).parents[2] / "docs/manual/tasks/verifier.md"
    if not manual.exists():
        pytest.skip("the manual is not beside the tests")
    assert [name for name in ADVICE if f"| `{name}` |" not in manual.read_text()] == []
