"""What the tests of the frameworks share."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "docs/examples"


def need_real_gpu(request, framework, has_gpu):
    if request.config.getoption("--driver") != "real" or not has_gpu():
        pytest.skip(f"needs {framework} on a real GPU: it cannot run on the stand-in driver")


def train(example, capsys):
    """The lines that an example printed before its accuracy. Without the edges, the best possible is 0.56."""
    runpy.run_path(str(EXAMPLES / example), run_name="__main__")
    *lines, last = capsys.readouterr().out.splitlines()
    assert float(last.removeprefix("accuracy ")) > 0.9
    return lines


def torchrun(ranks, *program, **variables):
    """Run so many ranks on loopback, and return what they printed."""
    launch = [
        f"--nproc-per-node={ranks}",
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
        "--local-addr=127.0.0.1",
    ]
    search_path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(Path(__file__).parents[1])]))
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "PYTHONPATH": search_path} | variables
    command = ["timeout", "300", sys.executable, "-m", "torch.distributed.run", *launch, *program]
    return subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout
