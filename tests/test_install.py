"""What users install: HEAD, built in isolation with no toolkit on PATH. It downloads, so it needs --large."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.mark.large
@pytest.mark.parametrize("source", ["git", "wheel"])
def test_it_installs_and_runs_outside_the_checkout(source, tmp_path):
    environment = {name: value for name, value in os.environ.items() if name not in ("CUDA_HOME", "PYTHONPATH")}
    environment["PATH"] = os.defpath

    def run(*command):
        return subprocess.check_output(command, cwd=tmp_path, env=environment)

    target = f"git+{ROOT.as_uri()}"
    if source == "wheel":  # It is built from the sdist, which is thereby checked too.
        run(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT)
        [target] = tmp_path.glob("*.whl")
    run(sys.executable, "-m", "venv", "venv")
    run("venv/bin/pip", "install", "--no-cache-dir", target)
    installed = {package["name"] for package in json.loads(run("venv/bin/pip", "list", "--format=json"))}
    assert not [name for name in installed if name.startswith(("nvidia", "cuda-toolkit", "torch"))]
    (tmp_path / "edges.txt").write_text("1 2\n2 3\n")
    for device in "cpu", "cuda":
        batch = run("venv/bin/edgepack", "sample", "edges.txt", "--seeds", "1", "--device", device, "--json")
        assert json.loads(batch)["nodes"] == [1, 2, 3]
