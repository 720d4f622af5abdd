import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

import edgepack_verify


@pytest.fixture
def machine(stand_in, monkeypatch):
    """machine(faults, gpus=8) sets up the stand-in that the verifier's children will see."""

    def configure(faults="", gpus=8):
        monkeypatch.setenv("STAND_IN_FAULTS", faults)
        monkeypatch.setenv("STAND_IN_GPUS", str(gpus))

    return configure


@pytest.fixture(autouse=True)
def spawned(monkeypatch):
    """The processes that a test starts, directly or through `run_check`. None may outlive it."""
    processes = []

    class Recorded(subprocess.Popen):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            processes.append(self)

    monkeypatch.setattr(subprocess, "Popen", Recorded)
    yield processes
    left = [process for process in processes if process.poll() is None]
    for process in left:
        process.kill()
    assert left == []


@pytest.fixture
def shadow(tmp_path, monkeypatch):
    """shadow(name, source) puts a module before the installed one, for the verifier's children."""

    def write(name, source):
        (tmp_path / f"{name}.py").write_text(source)
        monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])

    return write


@pytest.fixture
def command():
    """The command as it runs from a checkout, or from wherever the package is."""
    return [sys.executable, str(Path(edgepack_verify.__file__).parent)]


class Hangs:
    """The processes that the stand-in has made to hang."""

    def __init__(self, log):
        self.log = log
        log.touch()

    def pids(self):
        return [int(word) for word in self.log.read_text().split()]

    def alive(self):
        return [pid for pid in self.pids() if self.is_running(pid)]

    @staticmethod
    def is_running(pid):
        try:
            return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] not in "ZX"
        except OSError:
            return False

    @staticmethod
    def wait_until(condition):
        limit = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < limit
            time.sleep(0.02)


@pytest.fixture
def hangs(tmp_path, monkeypatch):
    monkeypatch.setenv("STAND_IN_HANG_LOG", os.fspath(tmp_path / "hangs"))
    return Hangs(tmp_path / "hangs")
